// SPDX-License-Identifier: GPL-2.0

//! Loads `control_path.bpf.c`, with as many of its probes as this kernel takes.

use std::collections::BTreeMap;

use libbpf_rs::{Link, MapCore, MapFlags, MapHandle, Object, ProgramInput};

use super::record::{bpf, Record};
use crate::model::{Gap, Topic};
use crate::sources::bpf::program::{self, Records};
use crate::Result;

/// The one program that is run, and not attached.
const IDENTIFY: &str = "identify";
/// A kernel without one of these functions has nothing there to miss.
const OPTIONAL: [&str; 3] = [
    "ib_rdmacg_try_charge",
    "ib_uverbs_handler_UVERBS_METHOD_REG_MR",
    "rdma_restrack_commit_del",
];
const BIRTHS_AT_ONCE: u32 = 1024;

pub struct Probes {
    _links: Vec<Link>,
    pub records: Records<Record>,
    births: MapHandle,
    globals: MapHandle,
    _object: Object,
}

/// Why each probe is left out, by the function or tracepoint that it is for.
type Refusals = BTreeMap<String, Gap>;

fn target(section: &std::ffi::OsStr) -> Option<String> {
    Some(section.to_str()?.split_once('/')?.1.into())
}

pub fn permanent(reason: impl Into<String>) -> Gap {
    Gap::new(Topic::Probes, reason, true)
}

fn absence(target: &str) -> Gap {
    let module = match target {
        "cm_event_handler" => "rdma_cm",
        _ if target.contains("uverbs") || target == "ib_init_ucontext" => "ib_uverbs",
        _ => "ib_core",
    };
    let has = |directory| std::path::Path::new(directory).join(module).exists();
    match (has("/sys/module"), has("/sys/kernel/btf")) {
        (false, _) => Gap::new(Topic::Probes, format!("{module} was not loaded"), false),
        (true, false) => permanent(format!("{module} has no BTF")),
        (true, true) => permanent("this kernel has no such function"),
    }
}

/// Loads the probes that are `wanted` and whose targets exist. The others join `absent`.
fn load(wanted: impl Fn(&str) -> bool, absent: &mut Refusals) -> Result<Object> {
    let mut open = program::open(bpf::OBJECT)?;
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
            refusals.insert(
                suspect,
                permanent(format!("the kernel refused it: {error}")),
            );
        }
    }
    load(
        |target| !refusals.contains_key(target),
        &mut Refusals::new(),
    )
}

impl Probes {
    /// Attaches the probes, and adds a gap for each that it cannot.
    pub fn attach(gaps: &mut Vec<Gap>) -> Result<Self> {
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
                    refusals.insert(target, permanent(reason));
                }
            }
        }
        let probes = Self {
            _links: links,
            records: Records::new(&object, Record::parse)?,
            births: program::map(&object, "births")?,
            globals: program::map(&object, ".bss")?,
            _object: object,
        };
        refusals.retain(|target, _| !OPTIONAL.contains(&target.as_str()));
        gaps.extend(
            refusals
                .into_iter()
                .map(|(target, gap)| gap.in_watching(target)),
        );
        Ok(probes)
    }

    /// How many records have found no room, and whether any birth has.
    pub fn losses(&self) -> Option<bpf::losses> {
        program::read(&self.globals.lookup(&[0; 4], MapFlags::ANY).ok()??)
    }

    pub fn births(&self) -> Option<impl Iterator<Item = bpf::birth> + '_> {
        let all = self
            .births
            .lookup_batch(BIRTHS_AT_ONCE, MapFlags::ANY, MapFlags::ANY);
        Some(all.ok()?.filter_map(|(_, value)| program::read(&value)))
    }
}
