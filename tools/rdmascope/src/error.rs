// SPDX-License-Identifier: GPL-2.0

//! The one error type: a cause and, where there is one, its remedy.

use std::{fmt, io};

pub type Result<T> = std::result::Result<T, Error>;

/// A failure, worded for the person who ran the command.
#[derive(Debug)]
pub struct Error {
    cause: String,
    remedy: Option<String>,
    errno: Option<i32>,
    /// Whether all that is wrong is that there is no RDMA device to look at.
    pub is_for_no_device: bool,
}

impl Error {
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: None,
            errno: None,
            is_for_no_device: false,
        }
    }

    pub fn no_device(cause: impl Into<String>) -> Self {
        Self {
            is_for_no_device: true,
            ..Self::new(cause)
        }
    }

    /// A failed system call, after what it was meant to do ("cannot read x").
    pub fn io(action: impl fmt::Display, error: &io::Error) -> Self {
        Self::from(error).context(action)
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// Puts `subject`, such as a file's name, in front of the cause.
    pub fn context(mut self, subject: impl fmt::Display) -> Self {
        self.cause = format!("{subject}: {}", self.cause);
        self
    }

    /// The system's error number, if a system call failed.
    pub fn errno(&self) -> Option<i32> {
        self.errno
    }
}

impl From<&io::Error> for Error {
    fn from(error: &io::Error) -> Self {
        let text = error.to_string();
        let cause = text.split(" (os error").next().unwrap_or(&text);
        Self {
            errno: error.raw_os_error(),
            ..Self::new(cause)
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::from(&error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        match &self.remedy {
            Some(remedy) => write!(f, "; {remedy}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
