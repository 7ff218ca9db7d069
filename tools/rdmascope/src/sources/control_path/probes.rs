// SPDX-License-Identifier: GPL-2.0

//! Loads `control_path.bpf.c`, with as many of its probes as this kernel takes, and those of a
//! module that is loaded later when it comes. Where none can be put into the RDMA core, the calls
//! are read as they return to user space.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsFd;
use std::path::Path;

use libbpf_rs::{Link, MapCore, MapFlags, MapHandle, Object, ProgramInput};

use super::record::{bpf, Record};
use crate::model::{Gap, Topic};
use crate::sources::bpf::lack_of_types;
use crate::sources::bpf::program::{self, Records};
use crate::sources::files::read_text;
use crate::{Error, Result};

/// The one program that is run, and not attached.
const IDENTIFY: &str = "identify";
/// A kernel without one of these functions has nothing there to miss.
const OPTIONAL: [&str; 3] = [
    "ib_rdmacg_try_charge",
    "ib_uverbs_handler_UVERBS_METHOD_REG_MR",
    "rdma_restrack_commit_del",
];
/// The maps that probes share with those that were loaded before them.
const SHARED_MAPS: [&str; 6] = [
    "records",
    "processes",
    "transitions",
    "births",
    "cqs",
    "cq_numbers",
];
/// The probe of `abi.h`, and one of those that it stands in for.
const OF_ABI: &str = "sys_exit";
const OF_CALLS: &str = "ib_init_ucontext";
/// `abi.h` stands in for these too, which are in the kernel itself.
const OF_FILES: [&str; 2] = ["do_sys_openat2", "vfs_fstatat"];
/// The one kprobe, which only mlx5 needs.
const OF_EXITS: &str = "do_group_exit";
/// What is lost with the probes in the RDMA core.
const BEYOND_ABI: &str = "asynchronous events";
const BIRTHS_AT_ONCE: u32 = 1024;

/// Probes that were loaded together.
struct Batch {
    _links: Vec<Link>,
    globals: MapHandle,
    object: Object,
}

pub struct Probes {
    batches: Vec<Batch>,
    pub records: Records<Record>,
    births: MapHandle,
    /// The functions and tracepoints whose modules are not loaded yet.
    awaited: BTreeSet<String>,
    reads_abi: bool,
}

/// Why each probe is left out, by the function or tracepoint that it is for.
type Refusals = BTreeMap<String, String>;

fn target(section: &std::ffi::OsStr) -> Option<String> {
    Some(section.to_str()?.split_once('/')?.1.into())
}

pub fn permanent(reason: impl Into<String>) -> Gap {
    Gap::new(Topic::Probes, reason, true)
}

/// Nothing, if it is in the kernel itself.
fn module_of(target: &str) -> Option<&'static str> {
    Some(match target {
        _ if OF_FILES.contains(&target) => return None,
        OF_ABI | OF_EXITS | "sched_process_exit" | "signal_generate" => return None,
        "ucma_write" => "rdma_ucm",
        "cm_event_handler" => "rdma_cm",
        _ if target.contains("uverbs") || target == OF_CALLS => "ib_uverbs",
        _ => "ib_core",
    })
}

/// Whether `module` is built in, or has been loaded and has started.
fn is_loaded(module: &str) -> bool {
    let directory = Path::new("/sys/module").join(module);
    directory.exists() && read_text(directory.join("initstate")).is_none_or(|it| it == "live")
}

/// Loads the probes that are `wanted` and whose targets exist. The others join `absent`.
fn load(
    wanted: &dyn Fn(&str) -> bool,
    first: Option<&Object>,
    absent: &mut Refusals,
) -> Result<Object> {
    let mut open = program::open(bpf::OBJECT)?;
    for mut map in open.maps_mut() {
        let name = map.name().to_string_lossy().into_owned();
        if let Some(first) = first.filter(|_| SHARED_MAPS.contains(&name.as_str())) {
            map.reuse_fd(program::map(first, &name)?.as_fd())?;
        }
    }
    for mut program in open.progs_mut() {
        let Some(target) = target(program.section()) else {
            continue;
        };
        if !wanted(&target) {
            program.set_autoload(false);
        } else if target != OF_EXITS && program.set_attach_target(0, Some(target.clone())).is_err()
        {
            program.set_autoload(false);
            let module = module_of(&target).unwrap_or("vmlinux");
            let reason = match Path::new("/sys/kernel/btf").join(module).exists() {
                true => "this kernel has no such function".into(),
                false => format!("{module} has no BTF"),
            };
            absent.insert(target, reason);
        }
    }
    Ok(open.load()?)
}

/// One probe that the verifier refuses fails the whole load, so then each is tried alone.
fn load_the_most(
    wanted: &dyn Fn(&str) -> bool,
    first: Option<&Object>,
    refusals: &mut Refusals,
) -> Result<Object> {
    if let Ok(object) = load(wanted, first, refusals) {
        return Ok(object);
    }
    let bare = load(&|_| false, first, refusals)?;
    let suspects = bare.progs().filter_map(|it| target(it.section()));
    for suspect in suspects.filter(|it| wanted(it)) {
        if let Err(error) = load(&|target| target == suspect, first, refusals) {
            refusals.insert(suspect, format!("the kernel refused it: {error}"));
        }
    }
    load(
        &|it| wanted(it) && !refusals.contains_key(it),
        first,
        &mut Refusals::new(),
    )
}

impl Batch {
    fn attach(
        wanted: &dyn Fn(&str) -> bool,
        first: Option<&Object>,
        refusals: &mut Refusals,
    ) -> Result<Self> {
        let object = load_the_most(wanted, first, refusals)?;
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
            match program.attach() {
                Ok(link) => links.push(link),
                Err(error) => drop(
                    refusals.insert(target, format!("the kernel would not attach it: {error}")),
                ),
            }
        }
        let is_moot =
            |it: &str| OPTIONAL.contains(&it) || (it == OF_EXITS && !is_loaded("mlx5_ib"));
        refusals.retain(|target, _| !is_moot(target));
        Ok(Self {
            _links: links,
            globals: program::map(&object, ".bss")?,
            object,
        })
    }
}

/// The probes for a kernel that takes them in the RDMA core, and those that await their modules.
fn in_the_core(refusals: &mut Refusals) -> Result<(Batch, BTreeSet<String>)> {
    if let Some(gap) = lack_of_types() {
        return Err(Error::new(gap.message));
    }
    let open = program::open(bpf::OBJECT)?;
    let targets = open.progs().filter_map(|it| target(it.section()));
    let is_absent = |it: &String| module_of(it).is_some_and(|it| !is_loaded(it));
    let mut awaited = BTreeSet::from_iter(targets.filter(is_absent));

    let batch = Batch::attach(&|it| it != OF_ABI, None, refusals)?;
    // A module that is built in need not have a directory.
    let is_attached = |name: &String| {
        let mut programs = batch.object.progs_mut().filter(|it| it.autoload());
        programs.any(|it| target(it.section()).as_ref() == Some(name))
    };
    awaited.retain(|it| !is_attached(it));
    refusals.retain(|target, _| !awaited.contains(target));
    match refusals.get(OF_CALLS) {
        Some(why) => Err(Error::new(format!("no probe fits {OF_CALLS}: {why}"))),
        None => Ok((batch, awaited)),
    }
}

impl Probes {
    /// Attaches the probes, and adds a gap for each that it never can.
    pub fn attach(gaps: &mut Vec<Gap>) -> Result<Self> {
        let mut refusals = Refusals::new();
        let (batch, awaited, obstacle) = match in_the_core(&mut refusals) {
            Ok((batch, awaited)) => (batch, awaited, None),
            Err(obstacle) => {
                refusals.clear();
                let batch = Batch::attach(
                    &|it| module_of(it).is_none() && !OF_FILES.contains(&it),
                    None,
                    &mut refusals,
                )?;
                if let Some(why) = refusals.get(OF_ABI) {
                    let reason = format!("{obstacle}, and for the end of a system call {why}");
                    return Err(Error::new(reason));
                }
                (batch, BTreeSet::new(), Some(obstacle))
            }
        };
        let reads_abi = obstacle.is_some();
        refusals.extend(obstacle.map(|it| (BEYOND_ABI.into(), it.to_string())));
        let gap = |(target, why)| permanent(why).in_watching(target);
        gaps.extend(refusals.into_iter().map(gap));
        Ok(Self {
            records: Records::new(&batch.object, Record::parse)?,
            births: program::map(&batch.object, "births")?,
            batches: vec![batch],
            awaited,
            reads_abi,
        })
    }

    pub fn awaits_modules(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// Attaches the probes of modules that have come. Nothing, if none has; else whether all went well.
    pub fn attach_late(&mut self) -> Option<bool> {
        let mut modules = BTreeSet::from_iter(self.awaited.iter().filter_map(|it| module_of(it)));
        modules.retain(|it| is_loaded(it));
        modules.first()?;
        let has_come = |it: &str| module_of(it).is_some_and(|it| modules.contains(it));
        let (first, mut refusals) = (Some(&self.batches[0].object), Refusals::new());
        let is_due = |it: &str| self.awaited.contains(it) && has_come(it);
        let is_typed = lack_of_types().is_none();
        let mut batch = is_typed.then(|| Batch::attach(&is_due, first, &mut refusals));
        self.reads_abi = !is_typed || refusals.contains_key(OF_CALLS);
        if self.reads_abi {
            batch = Some(Batch::attach(&|it| it == OF_ABI, first, &mut refusals));
        }
        let went_well = refusals.is_empty() && !self.reads_abi;
        self.awaited.retain(|it| !self.reads_abi && !has_come(it));
        Some(batch?.map(|it| self.batches.push(it)).is_ok() && went_well)
    }

    /// How many records have found no room, and whether any birth has.
    pub fn losses(&self) -> Option<bpf::losses> {
        self.batches
            .iter()
            .try_fold(bpf::losses::default(), |sum, batch| {
                let own: bpf::losses =
                    program::read(&batch.globals.lookup(&[0; 4], MapFlags::ANY).ok()??)?;
                Some(bpf::losses {
                    records: sum.records + own.records,
                    births: sum.births + own.births,
                })
            })
    }

    pub fn births(&self) -> Option<impl Iterator<Item = bpf::birth> + '_> {
        let all = self
            .births
            .lookup_batch(BIRTHS_AT_ONCE, MapFlags::ANY, MapFlags::ANY);
        Some(
            all.ok()
                .filter(|_| !self.reads_abi)?
                .filter_map(|(_, value)| program::read(&value)),
        )
    }
}
