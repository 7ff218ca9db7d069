// SPDX-License-Identifier: GPL-2.0

//! The output of stock `rdma -j -r res show KIND`, saved to a file.

use serde::Deserialize;

use super::Input;
use crate::model::Bytes;
use crate::Result;

/// A device's name, and the bytes that its driver gave for one object.
pub type SavedRecord = (String, Bytes);

#[derive(Deserialize)]
#[serde(expecting = "an entry of `rdma -j -r res show`")]
struct Entry {
    ifname: Option<String>,
    data: Option<Vec<u8>>,
}

/// The records in `input`, which may hold the output of several commands.
pub fn records(input: &Input) -> Result<Vec<SavedRecord>> {
    let mut entries: Vec<Entry> = Vec::new();
    for document in input.documents()? {
        match document.strip_prefix('[').map(str::trim_start) {
            // Some versions of iproute2 make a list for each netlink message.
            Some(rest) if rest.starts_with('[') => {
                let lists: Vec<Vec<Entry>> = input.parse(document)?;
                entries.extend(lists.into_iter().flatten());
            }
            Some(_) => entries.extend(input.parse::<Vec<Entry>>(document)?),
            // What `jq '.[]'` leaves.
            None => entries.push(input.parse(document)?),
        }
    }

    let records: Vec<SavedRecord> = entries.into_iter().filter_map(record).collect();
    if records.is_empty() {
        return Err(input
            .error("the file is not a snapshot, and holds no raw record")
            .remedy(
                "save one as root with `rdma -j -r res show qp link rxe0/1` (or cq, mr, srq)",
            ));
    }
    Ok(records)
}

fn record(entry: Entry) -> Option<SavedRecord> {
    Some((
        entry.ifname.unwrap_or_else(|| "?".into()),
        Bytes(entry.data?.into()),
    ))
}
