// SPDX-License-Identifier: GPL-2.0

//! Fuzzes the readers of files, and all that is worked out from a snapshot that they accept.

#![no_main]

use rdmascope::file::{snapshot, Input};
use rdmascope::model::Snapshot;
use rdmascope::select::OwnerFilter;
use rdmascope::{activity, diff, metrics, peer, raw, tree, usage, why, wqe};
use rdmascope_internal::store::{self, snapshot::Contents, Stream};

fn examine(snapshot: &Snapshot) {
    let (sample, everyone) = (&snapshot.sample, OwnerFilter::default());
    let diagnosis = why::diagnose(std::slice::from_ref(snapshot)).ok();
    let families = metrics::gather(snapshot, diagnosis.as_ref(), 10);
    metrics::write(&mut std::io::sink(), &families).expect("a sink takes anything");
    tree::build(sample, &everyone);
    usage::by_owner(sample);
    peer::Peers::find(sample);
    for device in &sample.devices {
        for ring in &device.rings {
            drop(wqe::list(
                device,
                ring.queue,
                ring.id,
                wqe::Slots::Outstanding,
            ));
        }
    }
    if let Some(earlier) = &snapshot.earlier {
        let mut monitor = activity::Monitor::new(earlier.clone());
        monitor.observe(sample.clone());
        monitor.frame(&everyone);
    }
    diff::compare(snapshot, snapshot);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(input) = Input::from_reader("input", bytes) else {
        return;
    };
    drop(raw::from_stock_rdma(&input));
    // The program parses a snapshot as it reads it, and the library once it has.
    let streamed = Stream::new("input", bytes).and_then(store::snapshot::read);
    if let Ok(snapshot) = snapshot::parse(&input) {
        assert!(matches!(streamed, Ok(Contents::Snapshot(_))));
        examine(&snapshot);
    }
});
