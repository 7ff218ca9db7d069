// SPDX-License-Identifier: GPL-2.0

//! Loads the probe's programs, and tells its records apart.

use std::fs;
use std::os::unix::fs::MetadataExt;

use libbpf_rs::{Link, MapCore, MapFlags, Object};

use crate::sources::bpf::program::{self, include_bpf, read, Records};
use crate::sources::request::Rings as Wanted;
use crate::Result;

include_bpf!("qp_query", head, record, ring, slots, rxe, mlx5, devx);

/// Each program that is for one driver, and that driver's module.
const DRIVERS: [(&str, &str); 4] = [
    ("rdmascope_rxe", "rdma_rxe"),
    ("rdmascope_siw", "siw"),
    ("rdmascope_mlx5", "mlx5_ib"),
    ("rdmascope_devx", "mlx5_ib"),
];

pub enum Record {
    Query(bpf::record),
    /// The bytes of slots, from that one on, of the next ring.
    Slots(u32, Vec<u8>),
    Ring(bpf::ring),
    Rxe(bpf::rxe),
    Mlx5(bpf::mlx5),
    Devx(bpf::devx),
}

fn parse(bytes: &[u8]) -> Option<Record> {
    Some(match read::<bpf::head>(bytes)?.kind {
        bpf::kind::QUERY => Record::Query(read(bytes)?),
        bpf::kind::SLOTS => Record::Slots(
            read::<bpf::slots>(bytes)?.first,
            bytes[size_of::<bpf::slots>()..].into(),
        ),
        bpf::kind::RING => Record::Ring(read(bytes)?),
        bpf::kind::RXE => Record::Rxe(read(bytes)?),
        bpf::kind::MLX5 => Record::Mlx5(read(bytes)?),
        _ => Record::Devx(read(bytes)?),
    })
}

pub struct Program {
    pub records: Records<Record>,
    object: Object,
}

impl Program {
    /// With `drivers`, also the programs of those whose structures the kernel describes.
    fn with(drivers: bool) -> Result<Self> {
        let mut open = program::open(bpf::OBJECT)?;
        for mut it in open.progs_mut() {
            if let Some((_, module)) = DRIVERS.iter().find(|driver| it.name() == driver.0) {
                it.set_autoload(drivers && crate::sources::bpf::describes(module));
            }
        }
        let object = open.load()?;
        Ok(Self {
            records: Records::new(&object, parse)?,
            object,
        })
    }

    /// A driver that has changed beyond what its program knows costs only the rings.
    pub fn load() -> Result<(Self, Option<crate::Error>)> {
        Self::with(true)
            .map(|it| (it, None))
            .or_else(|error| Ok((Self::with(false)?, Some(error))))
    }

    pub fn attach(&mut self, wanted: Wanted) -> Result<Vec<Link>> {
        let namespace = fs::metadata("/proc/self/ns/pid")?;
        let id = match wanted {
            Wanted::Of(id) => id.into(),
            _ => u64::MAX,
        };
        let reader = [
            namespace.dev(),
            namespace.ino(),
            std::process::id().into(),
            (wanted == Wanted::All).into(),
            id,
            0,
            0,
        ];
        let globals = program::map(&self.object, ".bss")?;
        globals.update(
            &[0; 4],
            reader.map(u64::to_ne_bytes).as_flattened(),
            MapFlags::ANY,
        )?;
        let programs = self.object.progs_mut().filter(|it| it.autoload());
        Ok(programs
            .map(|it| it.attach_trace())
            .collect::<libbpf_rs::Result<_>>()?)
    }
}
