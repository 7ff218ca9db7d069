// SPDX-License-Identifier: GPL-2.0

//! The terminal, taken over and always given back.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};
use signal_hook::consts::{SIGINT, SIGTERM, SIGTSTP};

/// How soon a signal is noticed.
const SIGNAL_LATENCY: Duration = Duration::from_millis(200);
/// Assumed of a terminal that does not know its size, as on a serial console.
const DEFAULT_SIZE: (u16, u16) = (80, 24);

/// What ended a wait.
pub enum Input {
    Due,
    Quit,
    Pause,
    Sort,
    Scroll(isize),
    Redraw,
}

/// The alternate screen in raw mode, until dropped.
pub struct Screen {
    terminated: Arc<AtomicBool>,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let screen = Self {
            terminated: Arc::default(),
        };
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, screen.terminated.clone())?;
        }
        take_over()?;
        Ok(screen)
    }

    /// Columns and rows.
    pub fn size(&self) -> (usize, usize) {
        let size = terminal::window_size().map(|size| (size.columns, size.rows));
        let (columns, rows) = size
            .ok()
            .filter(|&(c, r)| c > 0 && r > 0)
            .unwrap_or(DEFAULT_SIZE);
        (columns.into(), rows.into())
    }

    /// Replaces the screen's contents, in one write and without blanking it first.
    pub fn draw(&mut self, lines: &[String]) -> io::Result<()> {
        let mut frame = Vec::new();
        for (row, line) in (0..).zip(lines) {
            queue!(frame, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine))?;
            frame.extend(line.as_bytes());
        }
        io::stdout().write_all(&frame)?;
        io::stdout().flush()
    }

    /// Waits for a key, a resize, a signal or the time `due`.
    pub fn wait(&mut self, due: Instant) -> io::Result<Input> {
        while !self.terminated.load(Ordering::Relaxed) {
            let left = due.saturating_duration_since(Instant::now());
            if event::poll(left.min(SIGNAL_LATENCY))? {
                return match event::read()? {
                    Event::Key(key) => self.key(key),
                    _ => Ok(Input::Redraw),
                };
            }
            if left.is_zero() {
                return Ok(Input::Due);
            }
        }
        Ok(Input::Quit)
    }

    fn key(&self, key: KeyEvent) -> io::Result<Input> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let page = (self.size().1 / 2).max(1) as isize;
        Ok(match key.code {
            // Raw mode turns off the keys that send signals.
            KeyCode::Char('c') if control => Input::Quit,
            KeyCode::Char('z') if control => {
                give_back()?;
                signal_hook::low_level::raise(SIGTSTP)?;
                take_over()?;
                Input::Redraw
            }
            KeyCode::Char('q') | KeyCode::Esc => Input::Quit,
            KeyCode::Char(' ') => Input::Pause,
            KeyCode::Char('s') => Input::Sort,
            KeyCode::Down | KeyCode::Char('j') => Input::Scroll(1),
            KeyCode::Up | KeyCode::Char('k') => Input::Scroll(-1),
            KeyCode::PageDown => Input::Scroll(page),
            KeyCode::PageUp => Input::Scroll(-page),
            KeyCode::End => Input::Scroll(isize::MAX),
            KeyCode::Home => Input::Scroll(isize::MIN),
            _ => Input::Redraw,
        })
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // This fails only if the terminal has gone.
        let _ = give_back();
    }
}

fn take_over() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)
}

fn give_back() -> io::Result<()> {
    terminal::disable_raw_mode()?;
    execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen)
}
