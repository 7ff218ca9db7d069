// SPDX-License-Identifier: GPL-2.0

//! A process's own view: the device nodes, the providers and the addresses of its namespaces.

pub mod addresses;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use glob::Pattern;
use procfs::process::Status;

use crate::model::{Access, Node, Route, Sample};
use crate::sources::files::{read_proc, read_text};
use crate::sources::source::{Scan, Source};
use crate::{Error, Result};

const CAP_DAC_OVERRIDE: u64 = 1 << 1;
const PREFIXES: [&str; 3] = ["", "/usr", "/usr/local"];
/// Where distributions keep libraries, below a prefix.
const LIBRARIES: [&str; 3] = ["lib", "lib64", "lib/*-linux-*"];

/// The files of one process.
struct Root {
    path: String,
    /// Its credentials, unless it is this one, which can simply try.
    status: Option<Status>,
}

impl Root {
    fn of(pid: u32) -> Result<Self> {
        if pid == std::process::id() {
            return Ok(Self {
                path: String::new(),
                status: None,
            });
        }
        let path = format!("/proc/{pid}/root");
        fs::metadata(&path).map_err(|error| {
            let error = Error::io(format_args!("cannot look into pid {pid}"), &error);
            error.remedy("give a process that exists, and run as its user or as root")
        })?;
        Ok(Self {
            path,
            status: read_proc(pid, "status"),
        })
    }

    fn node(&self, name: &str) -> Node {
        let path = format!("/dev/infiniband/{name}");
        let may_use = |status: &Status, it: fs::Metadata| {
            let is_in_group = status.fgid == it.gid() || status.groups.contains(&(it.gid() as _));
            let shift = if status.fuid == it.uid() {
                6
            } else {
                3 * u32::from(is_in_group)
            };
            (it.mode() >> shift) & 6 == 6 || status.capeff & CAP_DAC_OVERRIDE != 0
        };
        let errno = match &self.status {
            None => fs::File::options()
                .read(true)
                .write(true)
                .open(&path)
                .map(|_| None),
            Some(status) => fs::metadata(format!("{}{path}", self.path))
                .map(|it| (!may_use(status, it)).then_some(libc::EACCES)),
        };
        let errno = errno.unwrap_or_else(|error| error.raw_os_error());
        Node { path, errno }
    }

    fn matching(&self, pattern: &str) -> impl Iterator<Item = std::path::PathBuf> {
        let found = glob::glob(&format!("{}{pattern}", self.path));
        found.into_iter().flatten().flatten()
    }

    fn has_library(&self, provider: &str) -> bool {
        let name = Pattern::escape(provider);
        let folders = PREFIXES
            .iter()
            .flat_map(|it| LIBRARIES.map(|below| format!("{it}/{below}")));
        let files = folders.flat_map(|it| {
            [
                format!("{it}/libibverbs/lib{name}"),
                format!("{it}/lib{name}"),
            ]
        });
        let mut files = files.chain(provider.starts_with('/').then(|| name.clone()));
        files.any(|it| self.matching(&format!("{it}-rdmav*.so")).next().is_some())
    }

    /// libibverbs loads those that its files of configuration name.
    fn providers(&self) -> BTreeSet<String> {
        let files = PREFIXES
            .iter()
            .flat_map(|it| self.matching(&format!("{it}/etc/libibverbs.d/*")));
        let is_small = |it: &std::path::PathBuf| {
            it.metadata()
                .is_ok_and(|it| it.is_file() && it.len() < 1 << 16)
        };
        let texts = Vec::from_iter(files.filter(is_small).filter_map(read_text));
        let lines = texts.iter().flat_map(|it| it.lines());
        let names = lines.filter_map(|it| Some(it.trim().strip_prefix("driver")?.trim()));
        let base = |it: &str| it.rsplit_once("/lib").map_or(it, |it| it.1).to_owned();
        names.filter(|it| self.has_library(it)).map(base).collect()
    }
}

#[derive(Default)]
pub(super) struct OwnView;

impl Source for OwnView {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        let Some((pid, peer)) = scan.request.access.filter(|_| !scan.is_earlier) else {
            return Ok(());
        };
        let root = Root::of(pid)?;
        if peer.is_some() && !addresses::shares_our_network(pid) {
            let error = Error::new(format!(
                "pid {pid} has another network namespace, and so other routes"
            ));
            return Err(error.remedy(format!(
                "put `nsenter --net --target {pid}` before the command"
            )));
        }
        let nodes = fs::read_dir("/sys/class/infiniband_verbs")
            .into_iter()
            .flatten()
            .flatten();
        let node = |it: fs::DirEntry| {
            Some((
                read_text(it.path().join("ibdev"))?,
                root.node(it.file_name().to_str()?),
            ))
        };
        sample.access = Some(Box::new(Access {
            pid,
            nodes: nodes.filter_map(node).collect(),
            cm_node: fs::exists("/sys/class/misc/rdma_cm")?.then(|| root.node("rdma_cm")),
            providers: root.providers(),
            addresses: addresses::of(pid).unwrap_or_default(),
            route: peer.map(|peer| Route {
                peer,
                source: addresses::source_for(peer),
            }),
        }));
        Ok(())
    }
}

#[test]
fn a_provider_takes_a_line_of_configuration_and_a_library() {
    let tree = crate::sources::sysfs::tests::tree(&[
        (
            "etc/libibverbs.d/all",
            "# ours\ndriver rxe\r\n  driver\tmlx5\ndriver /opt/libefa\ndriver siw",
        ),
        ("usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav34.so", ""),
        ("usr/lib64/libmlx5-rdmav25.so", ""),
        ("usr/lib64/libibverbs/libhns-rdmav34.so", ""),
        ("opt/libefa-rdmav34.so", ""),
    ]);
    let path = Pattern::escape(tree.path().to_str().unwrap());
    let found = Root { path, status: None }.providers();
    assert_eq!(Vec::from_iter(found), ["efa", "mlx5", "rxe"]);
}
