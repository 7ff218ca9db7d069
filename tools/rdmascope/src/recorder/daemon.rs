// SPDX-License-Identifier: GPL-2.0

//! A recorder that writes a history, and answers its readers, until a signal stops it.

use std::path::Path;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::control::{self, ReaderRequest};
use super::Recorder;
use crate::model::{Event, EventKind, Recording};
use crate::sources::{proc::family, DeviceFilter};
use crate::store::history::Writer;
use crate::{Error, Result};

const CPU_SHARE: f64 = 0.005;

pub enum Progress<'a> {
    /// No event will be missed from now on, but for the recording's gaps.
    Ready(&'a Recording),
    Failing(&'a Error),
}

/// Records into `directory`, which it keeps under `limit` bytes, with a sample every `period`.
pub fn run(
    directory: &Path,
    limit: u64,
    devices: &DeviceFilter,
    period: Duration,
    mut report: impl FnMut(Progress) -> Result<()>,
) -> Result<()> {
    // With SIGXFSZ caught, a limit on the size of files is an error like a full disk.
    let signals = [SIGHUP, SIGINT, SIGTERM, SIGXFSZ].into_iter();
    let mut signals = Signals::new(signals.filter(|&it| !family::ignores(it)))?;
    let mut writer = Writer::open(directory, limit)?;
    let mut recorder = Recorder::start(devices, period, CPU_SHARE)?;
    let recording = recorder.recording.clone();
    writer.begin(recording.clone());
    writer.append(&Event::new(recording.began, EventKind::RecordingBegan));
    writer.flush();
    writer.failure().map_or(Ok(()), Err)?;

    let (mailbox, questions) = recorder.mailbox();
    control::serve(directory, recorder.counters.clone(), mailbox)?;
    let (mailbox, stop) = recorder.mailbox();
    let mut watch = move || signals.forever().find(|&it| it != SIGXFSZ);
    std::thread::Builder::new().spawn(move || mailbox.send(watch()))?;

    report(Progress::Ready(&recording))?;

    let mut was_failing = false;
    while stop.try_recv().is_err() {
        recorder.wait(None, |event, _| writer.append(&event))?;
        for question in questions.try_iter() {
            recorder.catch_up(|event, _| writer.append(&event));
            writer.flush();
            // The one who asked may have given up.
            let _ = match question {
                ReaderRequest::Flush(back) => {
                    back.send(writer.failure().map(|it| it.to_string())).is_ok()
                }
                ReaderRequest::Births(back) => back.send(recorder.births()).is_ok(),
            };
        }
        writer.flush();
        let failure = writer.failure();
        if let (Some(error), false) = (&failure, was_failing) {
            report(Progress::Failing(error))?;
        }
        was_failing = failure.is_some();
    }
    control::close(directory);
    recorder.finish(|event, _| writer.append(&event));
    writer.flush();
    writer.failure().map_or(Ok(()), Err)
}
