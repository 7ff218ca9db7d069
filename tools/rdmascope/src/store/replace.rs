// SPDX-License-Identifier: GPL-2.0

//! What a file that is about to be replaced holds, by its first bytes.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use super::{snapshot, stream};
use crate::{Error, Result};

const HEAD_BYTES: u64 = 256;
/// How the file of `events --trace` starts.
pub const TRACE_START: &str = r#"{"otherData":{"writer":"rdmascope"},"traceEvents":["#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Snapshot,
    Metrics,
    /// The JSON of `why` or `run`.
    Diagnosis,
    Trace,
    Other,
}

/// Nothing, if writing to `path` would lose nothing: it is absent, empty, a device or a pipe.
pub fn kind_of(path: &Path) -> Result<Option<Kind>> {
    if !fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0) {
        return Ok(None);
    }
    let action = format!("cannot tell what {} holds", path.display());
    let file = File::open(path).map_err(|error| Error::io(action, &error))?;
    let mut head = Vec::new();
    // What is damaged or packed otherwise is still of the kind that it starts as, or of another.
    let _ = stream::text(file, u64::MAX).map(|it| it.take(HEAD_BYTES).read_to_end(&mut head));
    let starts = |text: &str| head.starts_with(text.as_bytes());
    Ok(Some(if snapshot::starts_with_label(&head) {
        Kind::Snapshot
    } else if starts("# HELP rdmascope_") || starts(r#"[{"name":"rdmascope_"#) {
        Kind::Metrics
    } else if starts(r#"{"findings":["#) {
        Kind::Diagnosis
    } else if starts(TRACE_START) {
        Kind::Trace
    } else {
        Kind::Other
    }))
}

/// Fails if `path` holds anything but a `new` one's kind. `reading` is the command that was
/// probably meant if it holds a snapshot, without the file's name.
pub fn may_replace(path: &Path, new: Kind, reading: &str) -> Result<()> {
    let (name, other_name) = (path.display(), "name another file, or remove that one");
    let (what, remedy) = match kind_of(path)?.filter(|&old| old != new) {
        None => return Ok(()),
        Some(Kind::Snapshot) => ("a snapshot", format!("to read it, run `{reading} {name}`")),
        Some(Kind::Metrics) => ("metrics", other_name.into()),
        Some(Kind::Diagnosis) => ("a diagnosis", other_name.into()),
        Some(Kind::Trace) => ("a trace", other_name.into()),
        Some(Kind::Other) => ("something else", other_name.into()),
    };
    Err(Error::new(format!("{name} holds {what}, and is not replaced")).remedy(remedy))
}
