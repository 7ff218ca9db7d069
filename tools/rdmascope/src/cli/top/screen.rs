// SPDX-License-Identifier: GPL-2.0

//! The terminal, taken over and always given back.

use std::io::{self, Stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::{cursor, execute, terminal};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::widgets::Paragraph;
use ratatui::{text, Frame, Terminal, TerminalOptions, Viewport};
use signal_hook::consts::{SIGINT, SIGTERM, SIGTSTP};

use super::view::Line;
use crate::cli::print::Style;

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
    terminal: Terminal<CrosstermBackend<Stdout>>,
    terminated: Arc<AtomicBool>,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        // Fixed, and resized here, because ratatui would believe a size of 0.
        let viewport = Viewport::Fixed(area());
        let backend = CrosstermBackend::new(io::stdout());
        let screen = Self {
            terminal: Terminal::with_options(backend, TerminalOptions { viewport })?,
            terminated: Arc::default(),
        };
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, screen.terminated.clone())?;
        }
        take_over()?;
        Ok(screen)
    }

    pub fn rows(&self) -> usize {
        area().height.into()
    }

    /// Shows `lines` from the top, and `keys` on the last row.
    pub fn draw(&mut self, lines: Vec<Line>, keys: String, colour: bool) -> io::Result<()> {
        let area = area();
        if area != self.terminal.get_frame().area() {
            self.terminal.resize(area)?;
        }
        self.terminal
            .draw(|frame| render(frame, lines, keys, colour))
            .map(drop)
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

    fn key(&mut self, key: KeyEvent) -> io::Result<Input> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let page = (self.rows() / 2).max(1) as isize;
        Ok(match key.code {
            // Raw mode turns off the keys that send signals.
            KeyCode::Char('c') if control => Input::Quit,
            KeyCode::Char('z') if control => {
                give_back()?;
                signal_hook::low_level::raise(SIGTSTP)?;
                take_over()?;
                self.terminal.clear()?;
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

fn area() -> Rect {
    let size = terminal::window_size().map(|size| (size.columns, size.rows));
    let (columns, rows) = size
        .ok()
        .filter(|&(c, r)| c > 0 && r > 0)
        .unwrap_or(DEFAULT_SIZE);
    Rect::new(0, 0, columns, rows)
}

fn render(frame: &mut Frame, lines: Vec<Line>, keys: String, colour: bool) {
    let styled = |(line, style): Line| {
        let line = text::Line::raw(crate::text::safe(&line).into_owned());
        match style.filter(|_| colour) {
            None => line,
            Some(Style::Heading) => line.bold(),
            Some(Style::Faint) => line.dim(),
            Some(Style::Good) => line.green(),
            Some(Style::Warning) => line.yellow(),
            Some(Style::Bad) => line.red(),
        }
    };
    let [body, foot] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    frame.render_widget(
        Paragraph::new(Vec::from_iter(lines.into_iter().map(styled))),
        body,
    );
    frame.render_widget(styled((keys, Some(Style::Faint))), foot);
}

fn take_over() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)
}

fn give_back() -> io::Result<()> {
    terminal::disable_raw_mode()?;
    execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen)
}

#[cfg(test)]
mod tests {
    use ratatui::backend::TestBackend;

    use super::*;

    #[test]
    fn clipping_counts_columns_not_characters() {
        let mut terminal = Terminal::new(TestBackend::new(4, 3)).unwrap();
        let lines = ["a数据b", "ab", "hidden"].map(|line| (line.into(), None));
        terminal
            .draw(|frame| render(frame, lines.into(), "q quit".into(), false))
            .unwrap();
        terminal
            .backend()
            .assert_buffer_lines(["a数 ", "ab  ", "q qu"]);
    }
}
