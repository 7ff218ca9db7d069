// SPDX-License-Identifier: GPL-2.0

//! Keeps the last record of each failed QP and overrun CQ that is destroyed.

use super::store::Store;
use crate::{
    driver::{
        Destroyed,
        Object,
        Process,
        ProcessKey, //
    },
    record::{
        self,
        Listing, //
    },
    wire::{
        failed_file::{
            Destruction,
            Name,
            Summary, //
        },
        MAX_RECORD, //
    },
};
use kernel::{
    new_mutex,
    pid_namespace::PidNamespace,
    prelude::*,
    sync::Mutex,
    time::{
        BootTime,
        ClockSource, //
    },
};

const CAPACITY: usize = 256;
const PER_PROCESS: usize = 16;

struct Kept {
    time_ns: u64,
    device_index: u32,
    device_name: Name<64>,
    owner: Process,
    record: KVec<u8>,
}

/// The latest failures.
#[pin_data]
pub(crate) struct Failed {
    #[pin]
    store: Mutex<Store<ProcessKey, Kept>>,
}

impl Failed {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            store <- new_mutex!(Store::new(CAPACITY, PER_PROCESS)?),
        })
    }

    /// Keeps what is known of `destroyed`, if it has failed.
    pub(crate) fn consider(&self, destroyed: &Destroyed<'_>) {
        if !has_failed(destroyed.object()) {
            return;
        }
        let Ok(record) = last_record(destroyed.object()) else {
            self.store.lock().count_dropped();
            return;
        };
        let owner = destroyed.owner();
        let (device_index, device_name) = destroyed.device();

        let mut store = self.store.lock();
        let kept = Kept {
            // Under the lock, so that the entries are in order of time.
            time_ns: BootTime::ktime_get().try_into().unwrap_or(0),
            device_index,
            device_name,
            owner,
            record,
        };
        store.add(kept.owner.key(), kept);
    }

    /// All of it in the format of [`crate::wire::failed_file`], with the pids of `namespace`.
    pub(crate) fn encode(&self, namespace: &PidNamespace) -> Result<KVVec<u8>> {
        let store = self.store.lock();
        let summary = Summary {
            count: store.entries().len().try_into()?,
            dropped: store.dropped(),
        };
        let mut bytes = KVVec::new();
        bytes.extend_from_slice(&summary.encode()?, GFP_KERNEL)?;
        for kept in store.entries() {
            let destruction = Destruction {
                time_ns: kept.time_ns,
                device_index: kept.device_index,
                device_name: kept.device_name,
                owner: kept.owner.seen_from(namespace),
            };
            bytes.extend_from_slice(&destruction.encode()?, GFP_KERNEL)?;
            bytes.extend_from_slice(&kept.record, GFP_KERNEL)?;
        }
        Ok(bytes)
    }
}

/// A QP that its owner moved to ERR has no first error.
fn has_failed(object: Object<'_>) -> bool {
    match object {
        Object::Qp(qp) => qp.first_error().is_some(),
        Object::Cq(cq) => cq.read(|section, _, _| section.overruns > 0),
        Object::Mr(_) | Object::Srq(_) => false,
    }
}

fn last_record(object: Object<'_>) -> Result<KVec<u8>> {
    let mut buffer = KVec::from_elem(0, MAX_RECORD, GFP_KERNEL)?;
    let length = record::encode(&mut buffer, object, Listing::Oldest)?.len();
    buffer.truncate(length);
    Ok(buffer)
}
