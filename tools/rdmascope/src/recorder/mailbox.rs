// SPDX-License-Identifier: GPL-2.0

//! Messages to the recorder's thread, which sleeps in `poll`.

use std::os::fd::OwnedFd;
use std::sync::{mpsc, Arc};

/// Lets other threads send to the recorder's, and wakes that.
pub struct Mailbox<T> {
    sender: mpsc::Sender<T>,
    bell: Arc<OwnedFd>,
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Self {
            sender: self.sender.clone(),
            bell: self.bell.clone(),
        }
    }
}

impl<T> Mailbox<T> {
    pub(super) fn new(bell: &Arc<OwnedFd>) -> (Self, mpsc::Receiver<T>) {
        let (sender, receiver) = mpsc::channel();
        let bell = bell.clone();
        (Self { sender, bell }, receiver)
    }

    /// It is not delivered if the recorder has ended.
    pub fn send(&self, mail: T) {
        if self.sender.send(mail).is_ok() {
            // It fails only if it has been rung 2^64 times.
            let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
        }
    }
}
