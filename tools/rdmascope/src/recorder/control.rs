// SPDX-License-Identifier: GPL-2.0

//! The socket in a history's directory, on which a running recorder answers readers.
//!
//! A reader sends one byte, and gets one JSON value.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{mpsc, Arc};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{counters::Counters, mailbox::Mailbox};
use crate::model::Births;
use crate::{Error, Result};

const SOCKET: &str = "recorder.sock";
const PATIENCE: Duration = Duration::from_secs(20);
const FLUSH: u8 = b'f';
const BIRTHS: u8 = b'b';

/// What a reader wants, with the way back.
pub(super) enum ReaderRequest {
    /// That every event so far be in the files. The answer is why not.
    Flush(mpsc::Sender<Option<String>>),
    Births(mpsc::Sender<Births>),
}

/// Calls `use_path` with a path that is short enough for a socket, however long `directory` is.
fn with_path<T>(directory: &Path, use_path: impl FnOnce(&str) -> io::Result<T>) -> io::Result<T> {
    let open = File::open(directory)?;
    use_path(&format!("/proc/self/fd/{}/{SOCKET}", open.as_raw_fd()))
}

/// Removes the socket. The caller has the history's lock.
pub(super) fn close(directory: &Path) {
    // One that is left is replaced by the next recorder.
    let _ = fs::remove_file(directory.join(SOCKET));
}

/// Answers readers, one at a time, on a thread of its own. The caller has the history's lock.
pub(super) fn serve(
    directory: &Path,
    counters: Arc<Counters>,
    recorder: Mailbox<ReaderRequest>,
) -> Result<()> {
    close(directory);
    let listener = with_path(directory, |path| {
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(listener)
    })
    .map_err(|error| {
        Error::io(
            format_args!("cannot make a socket in {}", directory.display()),
            &error,
        )
    })?;
    let answer = move |mut stream: UnixStream| -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE / 10))?;
        stream.set_write_timeout(Some(PATIENCE / 10))?;
        let mut question = [0];
        stream.read_exact(&mut question)?;
        let json = match question {
            [FLUSH] => {
                // The sampler tells of a failure to read them.
                let _ = counters.read();
                let (back, answer) = mpsc::channel();
                recorder.send(ReaderRequest::Flush(back));
                serde_json::to_vec(&answer.recv().map_err(io::Error::other)?)?
            }
            [BIRTHS] => {
                let (back, answer) = mpsc::channel();
                recorder.send(ReaderRequest::Births(back));
                serde_json::to_vec(&answer.recv().map_err(io::Error::other)?)?
            }
            _ => return Ok(()),
        };
        stream.write_all(&json)
    };
    // A reader that goes away is no failure of the recorder's.
    let listen = move || {
        listener
            .incoming()
            .for_each(|it| drop(it.and_then(&answer)))
    };
    std::thread::Builder::new().spawn(listen)?;
    Ok(())
}

/// `None` if no recorder listens.
fn ask<T: DeserializeOwned>(directory: &Path, question: u8) -> Option<io::Result<T>> {
    let mut stream = with_path(directory, |path| UnixStream::connect(path)).ok()?;
    let mut converse = || {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(&[question])?;
        Ok(serde_json::from_reader(BufReader::new(&stream))?)
    };
    Some(converse())
}

/// Has the recorder in `directory`, if one runs, write all that it has seen. Gives why it has not.
pub fn flush(directory: &Path) -> Option<Option<String>> {
    let silent = |_| {
        Some(format!(
            "the recorder in {} does not answer",
            directory.display()
        ))
    };
    Some(ask(directory, FLUSH)?.unwrap_or_else(silent))
}

/// The births that the recorder in `directory` knows, if one runs and answers.
pub fn births(directory: &Path) -> Option<Births> {
    let mut births: Births = ask(directory, BIRTHS)?.ok()?;
    births.objects.sort_unstable();
    Some(births)
}
