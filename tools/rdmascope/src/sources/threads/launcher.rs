// SPDX-License-Identifier: GPL-2.0

//! The number that a launcher gave a process. Nothing else of an environment is kept.

use std::fs::File;
use std::io::Read;

use crate::sources::proc::family::ancestors;
use crate::sources::proc::memory::unless_it_blocks;

/// A launcher can run under another, so the innermost comes first.
const VARIABLES: [&str; 4] = ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];
const MOST_BYTES: u64 = 1 << 20;
/// How many scripts may stand between a launcher and its rank.
const MOST_WRAPPERS: usize = 8;

#[derive(Clone, Copy)]
pub struct Launch {
    pub rank: u32,
    /// The nearest ancestor that was not given the same rank.
    pub launcher: u32,
}

/// The variable that gives the rank, and its value.
fn find(environment: &[u8]) -> Option<(&'static str, u32)> {
    VARIABLES.into_iter().find_map(|name| {
        let mut entries = environment.split(|&byte| byte == 0);
        let value = entries.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some((name, std::str::from_utf8(value).ok()?.parse().ok()?))
    })
}

fn rank_of(pid: u32) -> Option<(&'static str, u32)> {
    let mut environment = Vec::new();
    let file = File::open(format!("/proc/{pid}/environ")).ok()?;
    file.take(MOST_BYTES).read_to_end(&mut environment).ok()?;
    find(&environment)
}

pub fn of(pid: u32) -> Option<Launch> {
    unless_it_blocks(pid, move |_| {
        let given = rank_of(pid)?;
        let mut above = ancestors(pid).take(MOST_WRAPPERS);
        Some(Launch {
            rank: given.1,
            launcher: above.find(|&it| rank_of(it) != Some(given)).unwrap_or(0),
        })
    })?
}

#[test]
fn the_innermost_launcher_gives_the_rank() {
    assert_eq!(find(b"SLURM_PROCID=1\0RANK=9\0"), Some(("RANK", 9)));
    assert_eq!(find(b"RANK=\xff\0PMI_RANK=2"), Some(("PMI_RANK", 2)));
    assert_eq!(find(b"LOCAL_RANK=1\0RANKS=4\0RANK=-1\0A=RANK=3"), None);
}
