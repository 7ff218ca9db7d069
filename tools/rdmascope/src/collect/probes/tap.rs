// SPDX-License-Identifier: GPL-2.0

//! Loads `recorder.bpf.c`, with as many of its probes as this kernel takes.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc;

use libbpf_rs::{
    Link, MapCore, MapFlags, MapHandle, Object, ObjectBuilder, ProgramInput, RingBuffer,
    RingBufferBuilder,
};

use super::decode::{Record, Words};
use crate::model::Unwatched;
use crate::{Error, Result};

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.bpf.o"));
/// The one program that is run, and not attached.
const IDENTIFY: &str = "identify";
/// A kernel without one of these functions has nothing there to miss.
const OPTIONAL: [&str; 3] = [
    "ib_rdmacg_try_charge",
    "ib_uverbs_handler_UVERBS_METHOD_REG_MR",
    "rdma_restrack_commit_del",
];
/// How many records are taken before the caller gets to do something else.
const BATCH: usize = 1024;

/// The probes, attached.
pub struct Tap {
    _links: Vec<Link>,
    ring: RingBuffer<'static>,
    records: mpsc::Receiver<Record>,
    ring_map: MapHandle,
    births: MapHandle,
    globals: MapHandle,
    _object: Object,
}

/// Why each probe is left out, by the function or tracepoint that it is for.
type Refusals = BTreeMap<String, (String, bool)>;

fn target(section: &std::ffi::OsStr) -> Option<String> {
    Some(section.to_str()?.split_once('/')?.1.into())
}

fn absence(target: &str) -> (String, bool) {
    let module = match target {
        "cm_event_handler" => "rdma_cm",
        _ if target.contains("uverbs") || target == "ib_init_ucontext" => "ib_uverbs",
        _ => "ib_core",
    };
    let has = |directory| std::path::Path::new(directory).join(module).exists();
    match (has("/sys/module"), has("/sys/kernel/btf")) {
        (false, _) => (format!("{module} was not loaded"), true),
        (true, false) => (format!("{module} has no BTF"), false),
        (true, true) => ("this kernel has no such function".into(), false),
    }
}

/// Loads the probes that are `wanted` and whose targets exist. The others join `absent`.
fn load(wanted: impl Fn(&str) -> bool, absent: &mut Refusals) -> Result<Object> {
    // The ELF parser wants its input aligned, as a `Vec`'s is.
    let mut open = ObjectBuilder::default().open_memory(&Vec::from(PROGRAM))?;
    for mut program in open.progs_mut() {
        let Some(target) = target(program.section()) else {
            continue;
        };
        if !wanted(&target) {
            program.set_autoload(false);
        } else if program.set_attach_target(0, Some(target.clone())).is_err() {
            program.set_autoload(false);
            absent.insert(target.clone(), absence(&target));
        }
    }
    Ok(open.load()?)
}

/// One probe that the verifier refuses fails the whole load, so then each is tried alone.
fn load_the_most(refusals: &mut Refusals) -> Result<Object> {
    if let Ok(object) = load(|_| true, refusals) {
        return Ok(object);
    }
    let bare = load(|_| false, refusals)?;
    for suspect in bare.progs().filter_map(|it| target(it.section())) {
        if let Err(error) = load(|target| target == suspect, refusals) {
            refusals.insert(suspect, (format!("the kernel refused it: {error}"), false));
        }
    }
    load(
        |target| !refusals.contains_key(target),
        &mut Refusals::new(),
    )
}

impl Tap {
    /// Attaches the probes, and names those that it cannot.
    pub fn open() -> Result<(Self, Vec<Unwatched>)> {
        libbpf_rs::set_print(None);
        let mut refusals = Refusals::new();
        let object = load_the_most(&mut refusals)?;
        for program in object.progs_mut().filter(|it| it.name() == IDENTIFY) {
            program.test_run(ProgramInput::default())?;
        }
        let mut links = Vec::new();
        // The probes that forget a thing are attached before those that remember it.
        let programs = Vec::from_iter(object.progs_mut().filter(|it| it.autoload()));
        for program in programs.iter().rev() {
            let Some(target) = target(program.section()) else {
                continue;
            };
            match program.attach_trace() {
                Ok(link) => links.push(link),
                Err(error) => {
                    let reason = format!("the kernel would not attach it: {error}");
                    refusals.insert(target, (reason, false));
                }
            }
        }

        let map = |suffix: &str| -> Result<MapHandle> {
            let mut maps = object.maps();
            let map = maps.find(|map| map.name().to_string_lossy().ends_with(suffix));
            let map = map.ok_or_else(|| Error::new(format!("the program has no {suffix}")))?;
            Ok(MapHandle::try_from(&map)?)
        };
        let (ring_map, births, globals) = (map("records")?, map("births")?, map(".bss")?);
        let (sender, records) = mpsc::channel();
        let mut builder = RingBufferBuilder::new();
        builder.add(&ring_map, move |bytes| {
            Record::parse(bytes).map(|record| sender.send(record));
            0
        })?;
        let tap = Self {
            _links: links,
            ring: builder.build()?,
            records,
            ring_map,
            births,
            globals,
            _object: object,
        };
        let matters = |(target, _): &(String, _)| !OPTIONAL.contains(&target.as_str());
        let unwatched = refusals.into_iter().filter(matters);
        let unwatched = unwatched.map(|(what, (reason, curable))| Unwatched {
            what,
            reason,
            curable,
        });
        Ok((tap, unwatched.collect()))
    }

    /// It is readable while there are records.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.ring_map.as_fd()
    }

    /// Some of the oldest records that have not been taken.
    pub fn take(&self) -> Vec<Record> {
        self.ring.consume_raw_n(BATCH);
        self.records.try_iter().collect()
    }

    /// How many records have found no room, and whether any birth has.
    pub fn losses(&self) -> (u64, bool) {
        let value = self.globals.lookup(&0u32.to_ne_bytes(), MapFlags::ANY);
        let value = value.ok().flatten().unwrap_or_default();
        let mut words = Words(&value);
        (words.u64().unwrap_or(0), words.u64() != Some(0))
    }

    /// Gives `each` every `struct birth`.
    pub fn births(&self, mut each: impl FnMut(&[u8])) -> Result<()> {
        let any = MapFlags::ANY;
        for (_, value) in self.births.lookup_batch(BATCH as u32, any, any)? {
            each(&value);
        }
        Ok(())
    }
}
