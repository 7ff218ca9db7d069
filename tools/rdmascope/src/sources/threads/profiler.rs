// SPDX-License-Identifier: GPL-2.0

//! Where a thread runs. A rank that spins in MPI looks like one that computes, but for that.

use std::collections::{BTreeMap, HashMap};

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, SampleFlag, Sampler};
use procfs::process::{MMapPath, MemoryMaps};

use crate::model::Profile;
use crate::sources::files::read_proc;
use crate::sources::proc::memory::unless_it_blocks;

/// The time between samples. It is no divisor of a round time.
const PERIOD_NS: u64 = 4_730_000;
/// Each takes a descriptor.
const MOST_TIMERS: usize = 256;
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

/// What a timer samples.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Cpu(usize),
    /// This takes less privilege, but the kernel sets the timer anew at each switch to the thread.
    Thread(u32),
}

#[derive(Default)]
pub struct Profiler {
    /// Nothing where the kernel did not allow one.
    timers: HashMap<Target, Option<Sampler>>,
    /// For each thread that is followed, how many samples fell into each page.
    pages: HashMap<u32, BTreeMap<u64, u32>>,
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

fn start(target: Target) -> Option<Sampler> {
    let mut builder = Builder::new(Software::CPU_CLOCK);
    match target {
        Target::Cpu(cpu) => builder.any_pid().one_cpu(cpu),
        Target::Thread(tid) => builder.observe_pid(tid as i32),
    };
    let counter = builder
        .sample(SampleFlag::IP | SampleFlag::TID)
        .sample_period(PERIOD_NS)
        .enabled(true)
        .build();
    counter.ok()?.sampled(BUFFER_BYTES).ok()
}

impl Profiler {
    /// Samples the thread `tid` from now on. It has just been seen to run on `cpu`.
    pub fn follow(&mut self, tid: u32, cpu: usize) {
        if self.has_timer(Target::Cpu(cpu)) || self.has_timer(Target::Thread(tid)) {
            self.pages.entry(tid).or_default();
        }
    }

    /// Starts the timer of `target`, unless that has been tried.
    fn has_timer(&mut self, target: Target) -> bool {
        if !self.timers.contains_key(&target) {
            let has_room = self.timers.values().flatten().count() < MOST_TIMERS;
            let timer = has_room.then(|| start(target)).flatten();
            self.timers.insert(target, timer);
        }
        self.timers[&target].is_some()
    }

    /// A CPU's samples of other threads are thrown away.
    pub fn drain(&mut self) {
        for timer in self.timers.values_mut().flatten() {
            while let Some(record) = timer.next_record() {
                let Ok(Record::Sample(sample)) = record.parse_record() else {
                    continue;
                };
                if let Some(pages) = sample.tid().and_then(|it| self.pages.get_mut(&it)) {
                    let page = sample.ip().unwrap_or(0) & !PAGE_MASK;
                    *pages.entry(page).or_default() += 1;
                }
            }
        }
    }

    /// The samples of the first thread of `pid` that have been drained, by its mappings now.
    pub fn profile(&self, pid: u32) -> Option<Profile> {
        let pages = self.pages.get(&pid)?;
        let maps: MemoryMaps = unless_it_blocks(pid, move |_| read_proc(pid, "maps"))??;
        let mut profile = Profile::default();
        for map in maps.iter().filter(|it| it.address.0 < it.address.1) {
            let inside = pages.range(map.address.0..map.address.1);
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
