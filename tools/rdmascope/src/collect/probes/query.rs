// SPDX-License-Identifier: GPL-2.0

//! Loads `query.bpf.c`, and reads its records.

use std::fs;
use std::net::Ipv6Addr;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;

use libbpf_rs::{Link, MapCore, Object, ObjectBuilder, RingBuffer, RingBufferBuilder};

use super::Seen;
use crate::model::{mtu_bytes, Queried};
use crate::{Error, Result};

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/query.bpf.o"));
const WORDS: usize = 20;

/// The program, loaded, and attached while there is a link.
pub struct Watcher {
    link: Option<Link>,
    ring: RingBuffer<'static>,
    records: mpsc::Receiver<Seen>,
    object: Object,
}

impl From<libbpf_rs::Error> for Error {
    fn from(error: libbpf_rs::Error) -> Self {
        Error::new(error.to_string())
    }
}

impl Watcher {
    pub fn load() -> Result<Self> {
        libbpf_rs::set_print(None);
        let namespace = fs::metadata("/proc/self/ns/pid")?;
        let reader = [namespace.dev(), namespace.ino(), std::process::id().into()];
        // The ELF parser wants its input aligned, as a `Vec`'s is.
        let mut open = ObjectBuilder::default().open_memory(&Vec::from(PROGRAM))?;
        for mut map in open.maps_mut() {
            if map.name().as_encoded_bytes().ends_with(b".bss") {
                map.set_initial_value(reader.map(u64::to_ne_bytes).as_flattened())?;
            }
        }
        let object = open.load()?;

        let (sender, records) = mpsc::channel();
        let map = object.maps().find(|map| map.name() == "records");
        let map = map.ok_or_else(|| Error::new("the program has no ring"))?;
        let mut builder = RingBufferBuilder::new();
        builder.add(&map, move |bytes| {
            parse(bytes).map(|seen| sender.send(seen));
            0
        })?;
        Ok(Self {
            link: None,
            ring: builder.build()?,
            records,
            object,
        })
    }

    pub fn attach(&mut self) -> Result<()> {
        if let (None, Some(program)) = (&self.link, self.object.progs_mut().next()) {
            self.link = Some(program.attach_trace()?);
        }
        Ok(())
    }

    pub fn detach(&mut self) {
        self.link = None;
    }

    /// What it has seen since the last call.
    pub fn take(&self) -> impl Iterator<Item = Seen> + '_ {
        // It fails only if the callback does.
        let _ = self.ring.consume();
        self.records.try_iter()
    }
}

fn parse(bytes: &[u8]) -> Option<Seen> {
    let (words, gids) = bytes.split_at_checked(4 * WORDS)?;
    let mut words = words.chunks(4).filter_map(<[u8]>::first_chunk);
    // Struct expressions are evaluated as they are written, which is the record's order.
    let mut next = || Some(u32::from_ne_bytes(*words.next()?)).filter(|&word| word != u32::MAX);
    let gid = |gid: &[u8; 16]| Some(Ipv6Addr::from(*gid)).filter(|gid| !gid.is_unspecified());
    let (device, qpn, port) = (next()?, next()?, next()?);
    let cqs = [(); 2].map(|()| (next(), next().map(|word| word != 0)));
    let queried = Queried {
        send_cq: cqs[0].0,
        recv_cq: cqs[1].0,
        srq: next(),
        sgid_index: next().and_then(|index| index.try_into().ok()),
        netdev_mtu: next().filter(|&mtu| mtu != 0),
        dlid: next().map(|lid| lid as u16).filter(|&lid| lid != 0),
        path_mtu: next().and_then(mtu_bytes),
        access: next().unwrap_or(0),
        timeout: next()? as u8,
        retry_cnt: next()? as u8,
        rnr_retry: next()? as u8,
        max_rd_atomic: next()? as u8,
        max_dest_rd_atomic: next()? as u8,
        max_send_wr: next().unwrap_or(0),
        max_recv_wr: next().unwrap_or(0),
        sgid: gid(gids.first_chunk()?),
        dgid: gid(gids.last_chunk()?),
    };
    Some(Seen {
        device,
        key: (qpn, if qpn <= 1 { port } else { 0 }),
        queried,
        cq_errors: cqs.map(|cq| cq.1),
    })
}
