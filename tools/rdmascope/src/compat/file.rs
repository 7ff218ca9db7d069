// SPDX-License-Identifier: GPL-2.0

//! Files: reading them as people save them, and writing them whole or not at all.

pub use rdmascope_internal::store::{json, write_atomically, Input, SIZE_LIMIT};

/// The snapshot file: a snapshot in JSON, behind a format name and a version.
pub mod snapshot {
    use std::io::{self, Write};
    use std::path::Path;

    use rdmascope_internal::store::snapshot as current;
    pub use rdmascope_internal::store::snapshot::{is_snapshot, VERSION};

    use super::Input;
    use crate::convert::Released;
    use crate::model::Snapshot;
    use crate::Result;

    /// Reads the snapshot in `path`, or on standard input for `-`.
    pub fn load(path: &Path) -> Result<Snapshot> {
        Ok(Snapshot::released(&current::load(path)?))
    }

    /// Reads the snapshot in `input`.
    pub fn parse(input: &Input) -> Result<Snapshot> {
        Ok(Snapshot::released(&current::parse(input)?))
    }

    /// Writes `snapshot` to a stream. Fails where it would be too large to read back.
    pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
        current::write(out, &snapshot.current())
    }

    /// Saves `snapshot` as `path`, for its owner alone, compressed if that ends in `.gz`.
    pub fn save(path: &Path, snapshot: &Snapshot) -> Result<()> {
        current::save(path, &snapshot.current())
    }
}
