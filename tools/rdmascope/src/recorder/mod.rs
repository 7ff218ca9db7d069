// SPDX-License-Identifier: GPL-2.0

//! The sources' events and those of periodic samples, as one stream, and the histories of it.

mod budget;
pub mod control;
mod counters;
pub mod daemon;
mod facts;
pub mod history;
mod mailbox;
pub mod remains;
mod sampler;
mod stalls;

use std::os::fd::OwnedFd;
use std::sync::{mpsc, Arc};
use std::time::{Duration, Instant};

use rustix::event::{eventfd, poll, EventfdFlags, PollFd, PollFlags};

use crate::model::{Births, Call, Ending, Event, EventKind, Gap, Recording, Topic};
use crate::rules::refused;
use crate::sources::{self, DeviceFilter, Watch};
use crate::{Error, Result};
use counters::Counters;
use mailbox::Mailbox;
use sampler::Sampler;
use stalls::Stillness;

/// How often it looks for a module that it has probes for.
const MODULE_PAUSE: Duration = Duration::from_millis(500);

/// Takes each event, and whether its process is known to descend from this one.
pub trait Sink: FnMut(Event, bool) {}
impl<F: FnMut(Event, bool)> Sink for F {}

pub struct Recorder {
    pub recording: Recording,
    counters: Arc<Counters>,
    stillness: Arc<Stillness>,
    devices: DeviceFilter,
    watches: Vec<Box<dyn Watch>>,
    looked_for_modules: Instant,
    bell: Arc<OwnedFd>,
    sampled: mpsc::Receiver<Event>,
    /// Asks the sampler to read the counters soon.
    nudge: mpsc::SyncSender<()>,
}

impl Recorder {
    /// Samples come every `period`, unless they would take more than `cpu_share` of a CPU.
    pub fn start(devices: &DeviceFilter, period: Duration, cpu_share: f64) -> Result<Self> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        let bell = Arc::new(eventfd(0, flags).map_err(std::io::Error::from)?);
        let (events, sampled) = Mailbox::new(&bell);
        let host = sources::this_host();
        let (watches, mut unwatched) = sources::watch(&host);
        let counters = Arc::new(Counters::new(devices.clone(), events.clone()));
        match counters.read() {
            Err(error) if devices.only.is_some() => return Err(error),
            Err(error) => {
                let gap = Gap::new(Topic::Devices, error.to_string(), false);
                unwatched.push(gap.in_watching("counters and states"));
            }
            Ok(()) => {}
        }
        let (nudge, nudged) = mpsc::sync_channel(1);
        let stillness = Arc::<Stillness>::default();
        let sampler = Sampler::new(
            counters.clone(),
            stillness.clone(),
            events,
            !watches.iter().any(|it| it.sees_calls()),
        );
        std::thread::Builder::new().spawn(move || sampler.run(period, cpu_share, &nudged))?;
        let began = sources::now();
        Ok(Self {
            recording: Recording {
                host,
                began,
                unwatched,
            },
            counters,
            stillness,
            looked_for_modules: Instant::now(),
            devices: devices.clone(),
            watches,
            bell,
            sampled,
            nudge,
        })
    }

    /// A mailbox whose mail ends [`Recorder::wait`].
    pub fn mailbox<T>(&self) -> (Mailbox<T>, mpsc::Receiver<T>) {
        Mailbox::new(&self.bell)
    }

    pub fn has_probes(&self) -> bool {
        self.watches.iter().any(|it| it.sees_calls())
    }

    /// Waits for events or mail, but for no longer than `limit`, and gives `sink` every event up to
    /// that moment.
    pub fn wait(&mut self, limit: Option<Duration>, mut sink: impl Sink) -> Result<()> {
        let pause = self
            .watches
            .iter()
            .any(|it| it.is_waiting())
            .then_some(MODULE_PAUSE);
        let limit = limit
            .into_iter()
            .chain(pause)
            .min()
            .and_then(|it| it.try_into().ok());
        let rings = Vec::from_iter(self.watches.iter().map(|it| it.descriptor()));
        let mut ready = vec![PollFd::new(&self.bell, PollFlags::IN)];
        ready.extend(rings.iter().map(|ring| PollFd::new(ring, PollFlags::IN)));
        match poll(&mut ready, limit.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(Error::io("cannot wait for events", &errno.into())),
        }
        // It has nothing to read if the ring alone was ready.
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        self.catch_up(&mut sink);
        if self.looked_for_modules.elapsed() >= MODULE_PAUSE {
            self.look_for_modules(sink);
        }
        Ok(())
    }

    fn look_for_modules(&mut self, mut sink: impl Sink) {
        let events = self.watches.iter_mut().flat_map(|it| it.look_again());
        events.for_each(|event| sink(event, false));
        self.looked_for_modules = Instant::now();
    }

    /// Gives `sink` every event up to now.
    pub fn catch_up(&mut self, mut sink: impl Sink) {
        // Taken first, so that they follow the probes' events of the same things.
        let sampled = Vec::from_iter(self.sampled.try_iter());
        let now = sources::now().boot_ns;
        for watch in &mut self.watches {
            let mut is_last = false;
            while !is_last {
                let batch = watch.take();
                is_last = batch.last().is_none_or(|it| it.0.at.boot_ns > now);
                for (mut event, is_descendant) in batch {
                    match &mut event.what {
                        EventKind::CallFailed(failure) if failure.call == Call::GetDeviceList => {
                            let facts = failure.facts.get_or_insert_default();
                            facts.drivers = self.counters.drivers();
                            if !facts.lacks_a_provider() {
                                continue;
                            }
                        }
                        EventKind::CallFailed(failure) => refused::judge(failure),
                        EventKind::Exited { ending, facts } if *ending != Ending::SUCCESS => {
                            let process = event.process.as_ref();
                            facts.still_ns = process.and_then(|it| self.stillness.of(it.key()));
                            let _ = self.nudge.try_send(());
                        }
                        EventKind::QpModified { change, .. } => {
                            let port = event.device.as_deref().zip(change.port);
                            change.slid =
                                port.and_then(|(device, port)| self.counters.lid(device, port));
                        }
                        _ => {}
                    }
                    if event
                        .device
                        .as_deref()
                        .is_none_or(|it| self.devices.includes(it))
                    {
                        sink(event, is_descendant);
                    }
                }
            }
        }
        sampled.into_iter().for_each(|event| sink(event, false));
    }

    /// Reads the counters once more, and gives `sink` every event to the end of the recording.
    pub fn finish(mut self, mut sink: impl Sink) {
        // The sampler has told of any failure to read them.
        let _ = self.counters.read();
        self.catch_up(&mut sink);
        self.look_for_modules(&mut sink);
        sink(Event::new(sources::now(), EventKind::RecordingEnded), false);
    }

    fn births(&self) -> Births {
        let births = self.watches.iter().find_map(|it| it.births());
        births.unwrap_or_default()
    }
}
