// SPDX-License-Identifier: GPL-2.0

//! What `record` and `run` share: the probes' events and the samples', as one stream.

pub mod control;
mod counters;
pub mod remains;
mod sampler;

use std::os::fd::OwnedFd;
use std::sync::{mpsc, Arc};
use std::time::Duration;

use rustix::event::{eventfd, poll, EventfdFlags, PollFd, PollFlags};

use super::source::Source;
use crate::collect::{self, Watch};
use crate::model::{Births, Ending, Event, Recording, Unwatched, What};
use crate::{Error, Result};
pub use counters::Counters;
use sampler::Sampler;

/// Takes each event, and whether its process is known to descend from this one.
pub trait Sink: FnMut(Event, bool) {}
impl<F: FnMut(Event, bool)> Sink for F {}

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
    fn new(bell: &Arc<OwnedFd>) -> (Self, mpsc::Receiver<T>) {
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

/// A recording in progress.
pub struct Recorder {
    pub recording: Recording,
    pub counters: Arc<Counters>,
    source: Source,
    watch: Option<Watch>,
    bell: Arc<OwnedFd>,
    sampled: mpsc::Receiver<Event>,
    /// Asks the sampler to read the counters soon.
    nudge: mpsc::SyncSender<()>,
}

impl Recorder {
    /// Samples take at most one part in `thrift` of a CPU, and come every `period` if that allows.
    pub fn start(source: &Source, period: Duration, thrift: u32) -> Result<Self> {
        if !source.is_live() {
            return Err(Error::new("only this machine can be recorded").remedy("leave out --from"));
        }
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        let bell = Arc::new(eventfd(0, flags).map_err(std::io::Error::from)?);
        let (events, sampled) = Mailbox::new(&bell);
        let host = collect::this_host();
        let (watch, mut unwatched) = Watch::start(&host);
        let counters = Arc::new(Counters::new(source.clone(), events.clone()));
        match counters.read() {
            Err(error) if source.device.is_some() => return Err(error),
            Err(error) => unwatched.push(Unwatched {
                what: "counters and states".into(),
                reason: error.to_string(),
                curable: true,
            }),
            Ok(()) => {}
        }
        let (nudge, nudged) = mpsc::sync_channel(1);
        let sampler = Sampler::new(source.clone(), counters.clone(), events);
        std::thread::Builder::new().spawn(move || sampler.run(period, thrift, &nudged))?;
        let began = collect::moment();
        Ok(Self {
            recording: Recording {
                host,
                began,
                unwatched,
            },
            counters,
            source: source.clone(),
            watch,
            bell,
            sampled,
            nudge,
        })
    }

    /// A mailbox whose mail ends [`Recorder::wait`].
    pub fn mailbox<T>(&self) -> (Mailbox<T>, mpsc::Receiver<T>) {
        Mailbox::new(&self.bell)
    }

    /// Waits for events or mail, and gives `sink` every event up to that moment.
    pub fn wait(&mut self, sink: impl Sink) -> Result<()> {
        let ring = self.watch.as_ref().map(Watch::descriptor);
        let mut ready = vec![PollFd::new(&self.bell, PollFlags::IN)];
        ready.extend(ring.iter().map(|ring| PollFd::new(ring, PollFlags::IN)));
        match poll(&mut ready, None) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(Error::io("cannot wait for events", &errno.into())),
        }
        // It has nothing to read if the ring alone was ready.
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        self.catch_up(sink);
        Ok(())
    }

    /// Gives `sink` every event up to now.
    pub fn catch_up(&mut self, mut sink: impl Sink) {
        // Taken first, so that they follow the probes' events of the same things.
        let sampled = Vec::from_iter(self.sampled.try_iter());
        let now = collect::moment().boot_ns;
        while let Some(batch) = self.watch.as_mut().map(Watch::take) {
            let is_last = batch.last().is_none_or(|it| it.0.at.boot_ns > now);
            for (event, is_descendant) in batch {
                if matches!(event.what, What::Exited { ending } if ending != Ending::Status(0)) {
                    let _ = self.nudge.try_send(());
                }
                if event
                    .device
                    .as_deref()
                    .is_none_or(|it| self.source.includes(it))
                {
                    sink(event, is_descendant);
                }
            }
            if is_last {
                break;
            }
        }
        sampled.into_iter().for_each(|event| sink(event, false));
    }

    /// When the objects were made that the probes have seen.
    pub fn births(&self) -> Births {
        let births = self.watch.as_ref().and_then(|watch| watch.births().ok());
        births.unwrap_or_default()
    }
}
