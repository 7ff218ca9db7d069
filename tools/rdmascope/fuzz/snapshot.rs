// SPDX-License-Identifier: GPL-2.0

//! Fuzzes the readers of files, and all that is worked out from a snapshot that they accept.

#![no_main]

use std::slice;

use rdmascope::cli::{metrics, top::monitor::Monitor};
use rdmascope::diagnosis::diagnose;
use rdmascope::drivers::rxe::listing::{self, Slots};
use rdmascope::drivers::{self, Basis};
use rdmascope::model::Snapshot;
use rdmascope::store::snapshot::{self, Contents};
use rdmascope::store::{saved_rdma, Earlier, Input, Stream};
use rdmascope::views::{diff, tree, usage};
use rdmascope::world::{peers::Peers, select::OwnerFilter};

fn examine(snapshot: &Snapshot) {
    let (sample, everyone) = (&snapshot.sample, OwnerFilter::default());
    let mut registry = metrics::series::gather(snapshot, 10);
    let window = drivers::window(slice::from_ref(snapshot), Basis::Records);
    if let Ok(diagnosis) = diagnose(&window, &everyone) {
        serde_json::to_string(&diagnosis).expect("any diagnosis can be shown");
        metrics::diagnosis::add_diagnosis(&mut registry, &diagnosis);
    }
    metrics::registry::write(&mut std::io::sink(), &registry.families())
        .expect("a sink takes anything");

    let window = drivers::listed(snapshot);
    tree::build(sample, &everyone);
    usage::by_owner(&window);
    let peers = Peers::new(&window);
    window.all().for_each(|qp| drop(peers.describe(qp)));
    for device in &sample.devices {
        for ring in &device.rings {
            drop(listing::list(
                device,
                ring.queue,
                ring.id,
                Slots::Outstanding,
            ));
        }
    }
    Monitor::new(snapshot.clone()).with_frame(&everyone, |_| ());
    diff::compare(&window, &window, &everyone);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(input) = Input::from_reader("input", bytes) else {
        return;
    };
    drop(saved_rdma::records(&input));
    // A snapshot is parsed as it is read only if its label comes first. Both ways must agree.
    let streamed =
        Stream::new("input", bytes).and_then(|it| snapshot::read(it, &Earlier::Whole.into()));
    if let Ok(snapshot) = snapshot::parse(&input) {
        assert!(matches!(streamed, Ok(Contents::Snapshot(_))));
        examine(&snapshot);
    }
});
