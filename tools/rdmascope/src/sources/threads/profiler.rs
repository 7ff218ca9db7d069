// SPDX-License-Identifier: GPL-2.0

//! Where a thread runs. A rank that spins in MPI looks like one that computes, but for that.

use std::collections::BTreeMap;

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, SampleFlag, Sampler};
use procfs::process::{MMapPath, MemoryMaps};

use crate::model::Profile;
use crate::sources::files::read_proc;
use crate::sources::proc::memory::unless_it_blocks;

/// The thread's CPU time between samples. It is no divisor of a round time.
const PERIOD_NS: u64 = 4_730_000;
const BUFFER_BYTES: usize = 8192;
const PAGE_MASK: u64 = 0xfff;

/// How the names of the libraries begin in which a rank waits for messages.
const COMMUNICATING: [&str; 10] = [
    "libfabric",
    "libgloo",
    "libibverbs",
    "libmlx",
    "libmpi",
    "libnccl",
    "libopen-pal",
    "libpsm",
    "librccl",
    "libuc",
];
/// These serve waiting and computing alike. A GPU that is waited for may be doing either.
const NEUTRAL: [&str; 7] = [
    "ld-",
    "libamdhip",
    "libc.",
    "libc-",
    "libcuda",
    "libhsa",
    "libpthread",
];

pub struct Profiler {
    sampler: Sampler,
    /// How many samples fell into each page.
    pages: BTreeMap<u64, u32>,
}

/// Whether code from this file communicates. Nothing, if it does not tell.
fn communicates(path: &MMapPath) -> Option<bool> {
    let name = match path {
        MMapPath::Path(path) => path.file_name()?.to_string_lossy(),
        MMapPath::Vdso | MMapPath::Vsyscall => return None,
        _ => return Some(false),
    };
    let is_among = |names: &[&str]| names.iter().any(|it| name.starts_with(it));
    // A provider of libibverbs, or a component of Open MPI.
    let is_plugin = name.contains("-rdmav") || name.starts_with("mca_");
    (!is_among(&NEUTRAL)).then(|| is_plugin || is_among(&COMMUNICATING))
}

impl Profiler {
    /// Nothing, if the kernel does not allow it.
    pub fn start(thread: u32) -> Option<Self> {
        let counter = Builder::new(Software::CPU_CLOCK)
            .observe_pid(thread as i32)
            .sample(SampleFlag::IP)
            .sample_period(PERIOD_NS)
            .enabled(true)
            .build();
        Some(Self {
            sampler: counter.ok()?.sampled(BUFFER_BYTES).ok()?,
            pages: BTreeMap::new(),
        })
    }

    pub fn drain(&mut self) {
        while let Some(record) = self.sampler.next_record() {
            if let Ok(Record::Sample(sample)) = record.parse_record() {
                let page = sample.ip().unwrap_or(0) & !PAGE_MASK;
                *self.pages.entry(page).or_default() += 1;
            }
        }
    }

    /// All the samples so far, by the mappings that the process `pid` has now.
    pub fn profile(&mut self, pid: u32) -> Option<Profile> {
        self.drain();
        let maps: MemoryMaps = unless_it_blocks(pid, move |_| read_proc(pid, "maps"))??;
        let mut profile = Profile::default();
        for map in maps.iter().filter(|it| it.address.0 < it.address.1) {
            let inside = self.pages.range(map.address.0..map.address.1);
            let count: u32 = inside.map(|it| it.1).sum();
            match communicates(&map.pathname) {
                Some(true) => profile.communicating += count,
                Some(false) => profile.computing += count,
                None => {}
            }
        }
        Some(profile)
    }
}

#[test]
fn a_file_is_known_by_its_name() {
    let of = |path: &str| communicates(&MMapPath::Path(path.into()));
    for path in [
        "/l/libmpich.so.12",
        "/l/ucx/libuct_ib.so",
        "/l/librxe-rdmav34.so",
    ] {
        assert_eq!(of(path), Some(true), "{path}");
    }
    for path in ["/libmpi/solver", "/l/libblas.so.3", "/usr/bin/python3"] {
        assert_eq!(of(path), Some(false), "{path}");
    }
    assert_eq!(of("/l/libc.so.6"), None);
}
