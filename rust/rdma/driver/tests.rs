// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the abstraction, against the real core.

use super::*;
use crate::{
    bindings,
    netlink::{
        Attributes,
        NetlinkSkBuff,
        Writer, //
    },
};
use core::net::Ipv6Addr;
use kernel::{
    error::to_result,
    kvec,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
};

const RC: u32 = bindings::ib_qp_type_IB_QPT_RC;

/// Each object's data is a reference to `alive`, so its count tells how many exist.
struct Card {
    alive: Arc<()>,
    next_qp: Atomic<u32>,
    port_error: Option<Error>,
}

#[vtable]
impl Operations for Card {
    type Cq = Arc<()>;
    type Mr = Arc<()>;
    type Qp = (u32, Arc<()>);
    type Srq = Arc<()>;

    fn query_port(&self, port: u32) -> Result<PortAttributes> {
        let attributes = PortAttributes {
            lid: (10 * port).try_into()?,
            ..Default::default()
        };
        self.port_error.map_or(Ok(attributes), Err)
    }

    fn create_cq(&self, _entries: u32) -> Result<Self::Cq> {
        Ok(self.alive.clone())
    }

    fn create_mr(&self) -> Result<(Region, Self::Mr)> {
        Ok((Region::default(), self.alive.clone()))
    }

    fn create_qp(&self) -> Result<(u32, Self::Qp)> {
        let number = self.next_qp.load(Relaxed);
        Ok((number, (number, self.alive.clone())))
    }

    fn create_srq(&self) -> Result<Self::Srq> {
        Ok(self.alive.clone())
    }

    fn query_qp(&self, qp: &Self::Qp) -> Result<QpAttributes> {
        Ok(QpAttributes {
            dest_qp_num: qp.0 + 1,
            path_mtu: Some(Mtu::new(1024)?),
            dgid: Some(Ipv6Addr::LOCALHOST),
            ..Default::default()
        })
    }

    fn fill_raw(&self, object: Object<'_, Self>, out: &mut Writer) -> Result {
        match object {
            Object::Qp(qp) => out.put_u32(1u16, qp.0),
            _ => Err(EIO),
        }
    }

    fn read_counters(&self, scope: Scope, values: Values<'_>) -> Result {
        values.set(if scope == Scope::Device {
            &[7]
        } else {
            &[1, 2, 3]
        });
        Ok(())
    }
}

fn card(port_error: Option<Error>) -> Result<Arc<Card>> {
    let (alive, next_qp) = (Arc::new((), GFP_KERNEL)?, Atomic::new(5));
    Ok(Arc::new(
        Card {
            alive,
            next_qp,
            port_error,
        },
        GFP_KERNEL,
    )?)
}

fn register(
    name: &CStr,
    card: &Arc<Card>,
    description: Description,
) -> Result<Arc<Registration<Card>>> {
    Registration::new(name, description, kvec![None, None]?, card.clone())
}

type Parents = (Arc<Pd<Card>>, Arc<Cq<Card>>);

fn parents(device: &Arc<Registration<Card>>) -> Result<Parents> {
    let pd = Arc::new(Pd::new(device)?, GFP_KERNEL)?;
    Ok((pd, Arc::new(Cq::new(device, 1)?, GFP_KERNEL)?))
}

fn queues(cq: &Arc<Cq<Card>>) -> QpQueues<Card> {
    QpQueues {
        send_cq: cq.clone(),
        recv_cq: cq.clone(),
        srq: None,
    }
}

/// Whether neither the card nor any object's data is still held elsewhere.
fn is_released(card: Arc<Card>) -> bool {
    let alive = card.alive.clone();
    drop(card);
    Arc::into_unique_or_drop(alive).is_some()
}

fn query(qp: &Qp<Card>) -> Result<bindings::ib_qp_attr> {
    let (mut attr, mut init) = Default::default();
    // SAFETY: The QP is valid, and both structures are writable.
    to_result(unsafe { bindings::ib_query_qp(qp.as_raw(), &mut attr, 0, &mut init) })?;
    Ok(attr)
}

#[kunit_tests(rdma_driver)]
mod suite {
    use super::*;

    #[test]
    fn objects_keep_their_device_and_then_all_is_released() -> Result {
        let card = card(None)?;
        let device = register(c"kunit0", &card, Description::default())?;
        let (pd, cq) = parents(&device)?;
        assert!(!pd.is_used());
        let srq = Arc::new(Srq::new(&pd, SrqType::Xrc(cq.clone()))?, GFP_KERNEL)?;
        let mr = Mr::new(&pd)?;
        let qp = Qp::new(
            &pd,
            RC,
            2,
            QpQueues {
                srq: Some(srq.clone()),
                ..queues(&cq)
            },
        )?;
        assert!(pd.is_used() && cq.is_used() && srq.is_used());
        assert_eq!((qp.id(), qp.port(), qp.data().0), (5, 2, 5));

        drop((device, pd, cq, srq, mr));
        assert!(register(c"kunit0", &card, Description::default()).err() == Some(EEXIST));
        drop(qp);
        drop(register(c"kunit0", &card, Description::default())?);
        assert!(is_released(card));
        Ok(())
    }

    #[test]
    fn a_failed_registration_leaves_nothing() -> Result {
        let card = card(Some(EIO))?;
        for _ in 0..2 {
            assert!(register(c"kunit0", &card, Description::default()).err() == Some(EIO));
        }
        for name in [c"", c"..", c"a/b", c"a%s", c"a b"] {
            assert!(register(name, &card, Description::default()).err() == Some(EINVAL));
        }
        let iwarp = Description {
            link: Link::Iwarp,
            ..Default::default()
        };
        assert!(register(c"kunit0", &card, iwarp).err() == Some(EINVAL));
        let portless = Registration::new(c"kunit0", Description::default(), kvec![], card.clone());
        assert!(portless.err() == Some(EINVAL));
        assert!(is_released(card));
        Ok(())
    }

    #[test]
    fn what_the_core_would_warn_of_or_misuse_is_refused() -> Result {
        let card = card(None)?;
        {
            let device = register(c"kunit0", &card, Description::default())?;
            let (pd, cq) = parents(&device)?;
            let (_, foreign) = parents(&register(c"kunit1", &card, Description::default())?)?;
            let refused =
                |kind, port, cq| Qp::new(&pd, kind, port, queues(cq)).err() == Some(EINVAL);

            assert!(refused(RC, 1, &foreign) && refused(RC, 3, &cq) && refused(0x100, 1, &cq));
            assert!(Srq::new(&pd, SrqType::Xrc(foreign.clone())).err() == Some(EINVAL));
            assert!(Cq::new(&device, 0).is_err() && Cq::new(&device, u32::MAX).is_err());
            assert!(device.announce(3, PortEvent::Active) == Err(EINVAL));

            let _first = Qp::new(&pd, RC, 1, queues(&cq))?;
            assert!(refused(RC, 1, &cq));
            card.next_qp.store(1 << 24, Relaxed);
            assert!(refused(RC, 1, &cq));
        }
        assert!(is_released(card));
        Ok(())
    }

    #[test]
    fn the_core_reaches_the_driver_and_its_data() -> Result {
        let raw = Kinds {
            qp: true,
            ..Default::default()
        };
        let device = register(
            c"kunit0",
            &card(None)?,
            Description {
                raw,
                ..Default::default()
            },
        )?;
        let (pd, cq) = parents(&device)?;
        let qp = Qp::new(&pd, RC, 1, queues(&cq))?;

        let mut port = bindings::ib_port_attr::default();
        // SAFETY: The device is registered, and `port` is writable.
        to_result(unsafe { bindings::ib_query_port(device.as_raw(), 2, &mut port) })?;
        assert_eq!((port.lid, port.gid_tbl_len), (20, 8));

        let attr = query(&qp)?;
        assert_eq!(
            (attr.dest_qp_num, attr.path_mtu),
            (6, bindings::ib_mtu_IB_MTU_1024)
        );
        // SAFETY: Any bytes are a `raw`.
        let dgid = unsafe { attr.ah_attr.grh.dgid.raw };
        assert_eq!(dgid, Ipv6Addr::LOCALHOST.octets());

        // SAFETY: The device is registered, so its operations are fixed.
        let ops = unsafe { &(*device.as_raw()).ops };
        assert!(ops.fill_res_cq_entry_raw.is_none() && ops.fill_res_qp_entry.is_none());
        let (hook, mut buffer) = (
            ops.fill_res_qp_entry_raw.ok_or(ENOENT)?,
            NetlinkSkBuff::with_default_size()?,
        );
        // SAFETY: The QP is the device's, and the buffer is ours.
        to_result(unsafe { hook(buffer.writer().as_raw(), qp.as_raw()) })?;
        assert!(Attributes(buffer.bytes()).map(|a| a.u32()).eq([Ok(5)]));
        Ok(())
    }

    #[test]
    fn a_device_can_lack_query_qp() -> Result {
        let description = Description {
            query_qp: false,
            ..Default::default()
        };
        let (pd, cq) = parents(&register(c"kunit0", &card(None)?, description)?)?;
        assert!(query(&Qp::new(&pd, RC, 1, queues(&cq))?).err() == Some(EOPNOTSUPP));
        Ok(())
    }

    #[test]
    fn values_fill_the_counters_and_no_more() -> Result {
        let names = Some(Arc::new(CounterNames::new(["a", "b"])?, GFP_KERNEL)?);
        let description = Description {
            device_counters: names.clone(),
            port_counters: names,
            ..Default::default()
        };
        let device = register(c"kunit0", &card(None)?, description)?;
        // SAFETY: The device is registered, so its operations are fixed.
        let ops = unsafe { &(*device.as_raw()).ops };
        assert!(ops.counter_bind_qp.is_none());
        let (new, read) = ops
            .alloc_hw_port_stats
            .zip(ops.get_hw_stats)
            .ok_or(ENOENT)?;
        // SAFETY: The device is registered and has that port.
        let stats = unsafe { new(device.as_raw(), 1) };
        assert!(!stats.is_null());
        // SAFETY: `stats` is ours, and has two values.
        let found = [1, 0].map(|port| unsafe {
            let count = read(device.as_raw(), stats, port, 0);
            (count, (&raw const (*stats).value).cast::<[u64; 2]>().read())
        });
        // SAFETY: `stats` is ours.
        unsafe { bindings::rdma_free_hw_stats_struct(stats) };
        assert_eq!(found, [(2, [1, 2]), (2, [7, 0])]);
        Ok(())
    }
}
