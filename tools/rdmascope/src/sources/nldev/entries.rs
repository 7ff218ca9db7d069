// SPDX-License-Identifier: GPL-2.0

//! From the entries of a dump to objects.

use netlink_packet_core::{parse_i32, parse_i64};

use super::netlink::Fields;
use super::uapi::{attr, cmd};
use crate::model::{Attributes, CmId, Context, Cq, Mr, Object, Owner, Pd, Qp, Sharer, Srq};
use crate::sources::sockaddr;
use crate::Result;

/// A kind of object as nldev dumps it.
pub trait Entry: Object {
    const COMMAND: u16;
    const TABLE: u16;
    const ID: u16;

    /// Reads one entry. Its owner is still a thread, or [`Owner::Unknown`].
    fn parse(fields: &Fields<'_>) -> Result<Self>;
}

fn owner(fields: &Fields<'_>) -> Result<Owner> {
    if let Some(name) = fields.get(attr::RES_KERN_NAME) {
        let module = name.string().into();
        return Ok(Owner::Kernel { module, user: None });
    }
    // Older kernels send 0 where newer ones leave the attribute out.
    Ok(match fields.u32(attr::RES_PID)? {
        None | Some(0) => Owner::Unknown,
        Some(pid) => Owner::Process { pid },
    })
}

/// Reads the driver's table: a name, perhaps a print type, then a value, over and over.
fn driver(fields: &Fields<'_>) -> Result<Attributes> {
    Attributes::build(|list| {
        let mut name = None;
        for item in fields.table(attr::DRIVER) {
            let item = item?;
            let Some(known) = name else {
                name = (item.kind == attr::DRIVER_STRING).then(|| item.text());
                continue;
            };
            match item.kind {
                attr::DRIVER_STRING => list.name(known).text(item.text()),
                attr::DRIVER_U32 => list.name(known).number(item.u32()?.into()),
                attr::DRIVER_U64 => list.name(known).number(item.u64()?),
                attr::DRIVER_S32 => list.name(known).signed(parse_i32(item.value)?.into()),
                attr::DRIVER_S64 => list.name(known).signed(parse_i64(item.value)?),
                _ => continue,
            }
            name = None;
        }
        Ok(())
    })
}

impl Entry for Context {
    const COMMAND: u16 = cmd::RES_CTX_GET;
    const TABLE: u16 = attr::RES_CTX;
    const ID: u16 = attr::RES_CTXN;

    fn parse(fields: &Fields<'_>) -> Result<Self> {
        Ok(Self {
            id: fields.required(Self::ID)?.u32()?,
            owner: owner(fields)?,
            unlisted_qps: None,
        })
    }
}

impl From<Context> for Sharer {
    fn from(Context { id, owner, .. }: Context) -> Self {
        Self { context: id, owner }
    }
}

impl Entry for Pd {
    const COMMAND: u16 = cmd::RES_PD_GET;
    const TABLE: u16 = attr::RES_PD;
    const ID: u16 = attr::RES_PDN;

    fn parse(fields: &Fields<'_>) -> Result<Self> {
        let sharers = fields
            .table(attr::RES_CTX)
            .map(|entry| Ok(Context::parse(&Fields::parse(entry?)?)?.into()))
            .collect::<Result<_>>()?;
        Ok(Self {
            id: fields.required(Self::ID)?.u32()?,
            owner: owner(fields)?,
            context: fields.u32(attr::RES_CTXN)?,
            users: fields.required(attr::RES_USECNT)?.u64()?,
            sharers,
            local_dma_lkey: fields.u32(attr::RES_LOCAL_DMA_LKEY)?,
            unsafe_global_rkey: fields.u32(attr::RES_UNSAFE_GLOBAL_RKEY)?,
        })
    }
}

impl Entry for Qp {
    const COMMAND: u16 = cmd::RES_QP_GET;
    const TABLE: u16 = attr::RES_QP;
    const ID: u16 = attr::RES_LQPN;

    fn parse(fields: &Fields<'_>) -> Result<Self> {
        Ok(Self {
            id: fields.required(Self::ID)?.u32()?,
            owner: owner(fields)?,
            probed: None,
            port: fields.u32(attr::PORT_INDEX)?,
            pd: fields.u32(attr::RES_PDN)?,
            qp_type: fields.required(attr::RES_TYPE)?.u32()?.into(),
            state: fields.required(attr::RES_STATE)?.u32()?.into(),
            subtype: fields.string(attr::RES_SUBTYPE).map(Into::into),
            queried: None,
            remote_qpn: fields.u32(attr::RES_RQPN)?,
            sq_psn: fields.u32(attr::RES_SQ_PSN)?,
            rq_psn: fields.u32(attr::RES_RQ_PSN)?,
            driver: driver(fields)?,
            raw: None,
        })
    }
}

impl Entry for Cq {
    const COMMAND: u16 = cmd::RES_CQ_GET;
    const TABLE: u16 = attr::RES_CQ;
    const ID: u16 = attr::RES_CQN;

    fn parse(fields: &Fields<'_>) -> Result<Self> {
        Ok(Self {
            id: fields.required(Self::ID)?.u32()?,
            owner: owner(fields)?,
            probed: None,
            context: fields.u32(attr::RES_CTXN)?,
            cqe: fields.required(attr::RES_CQE)?.u32()?,
            users: fields.required(attr::RES_USECNT)?.u64()?,
            poll_context: fields.u32(attr::RES_POLL_CTX)?.map(Into::into),
            raised_error: None,
            driver: driver(fields)?,
            raw: None,
        })
    }
}

impl Entry for Mr {
    const COMMAND: u16 = cmd::RES_MR_GET;
    const TABLE: u16 = attr::RES_MR;
    const ID: u16 = attr::RES_MRN;

    fn parse(fields: &Fields<'_>) -> Result<Self> {
        Ok(Self {
            id: fields.required(Self::ID)?.u32()?,
            owner: owner(fields)?,
            pd: fields.u32(attr::RES_PDN)?,
            length: fields.required(attr::RES_MRLEN)?.u64()?,
            lkey: fields.u32(attr::RES_LKEY)?,
            rkey: fields.u32(attr::RES_RKEY)?,
            driver: driver(fields)?,
            raw: None,
        })
    }
}

impl Entry for Srq {
    const COMMAND: u16 = cmd::RES_SRQ_GET;
    const TABLE: u16 = attr::RES_SRQ;
    const ID: u16 = attr::RES_SRQN;

    fn parse(fields: &Fields<'_>) -> Result<Self> {
        let mut qps = Vec::new();
        for entry in fields.table(attr::RES_QP) {
            let range = Fields::parse(entry?)?;
            qps.push(match range.u32(attr::RES_LQPN)? {
                Some(qpn) => (qpn, qpn),
                None => (
                    range.required(attr::MIN_RANGE)?.u32()?,
                    range.required(attr::MAX_RANGE)?.u32()?,
                ),
            });
        }
        let listed = qps
            .iter()
            .map(|&(first, last)| u64::from(last.saturating_sub(first)) + 1)
            .sum();
        Ok(Self {
            id: fields.required(Self::ID)?.u32()?,
            owner: owner(fields)?,
            probed: None,
            pd: fields.u32(attr::RES_PDN)?,
            srq_type: fields.required(attr::RES_TYPE)?.u32()?.into(),
            cq: fields.u32(attr::RES_CQN)?,
            qp_count: fields.u64(attr::RES_SUMMARY_ENTRY_CURR)?.unwrap_or(listed),
            qps,
            driver: driver(fields)?,
            raw: None,
        })
    }
}

impl Entry for CmId {
    const COMMAND: u16 = cmd::RES_CM_ID_GET;
    const TABLE: u16 = attr::RES_CM_ID;
    const ID: u16 = attr::RES_CM_IDN;

    fn parse(fields: &Fields<'_>) -> Result<Self> {
        let address = |kind| fields.get(kind).and_then(|it| sockaddr::parse(it.value));
        Ok(Self {
            id: fields.required(Self::ID)?.u32()?,
            owner: owner(fields)?,
            port: fields.u32(attr::PORT_INDEX)?,
            state: fields.required(attr::RES_STATE)?.u32()?.into(),
            port_space: fields.required(attr::RES_PS)?.u32()?.into(),
            qpn: fields.u32(attr::RES_LQPN)?,
            source: address(attr::RES_SRC_ADDR),
            destination: address(attr::RES_DST_ADDR).filter(|peer| !peer.ip().is_unspecified()),
            driver: driver(fields)?,
        })
    }
}
