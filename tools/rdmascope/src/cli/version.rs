// SPDX-License-Identifier: GPL-2.0

//! What `--version` prints after the program's name.

use std::sync::LazyLock;

use crate::store::{history, snapshot};
use crate::wire;

/// The first line is all that `-V` prints. A format's number is the newest that can be read.
pub(super) static LONG: LazyLock<String> = LazyLock::new(|| {
    let commit = option_env!("RDMASCOPE_COMMIT").filter(|it| !it.is_empty());
    format!(
        "{}\n{}features: {}\nformats: snapshot {}, history {}, raw record {}",
        env!("CARGO_PKG_VERSION"),
        commit.map_or(String::new(), |it| format!("commit: {it}\n")),
        match cfg!(feature = "probes") {
            true => "probes",
            false => "none",
        },
        snapshot::VERSION,
        history::VERSION,
        wire::VERSION,
    )
});
