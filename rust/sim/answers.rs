// SPDX-License-Identifier: GPL-2.0

//! What the card says about one object. All of it can be changed at any time.

use crate::{
    bindings,
    driver::{
        protocol::Attr,
        Mtu,
        QpAttributes, //
    },
    line,
    netlink::{
        Attributes,
        Writer, //
    },
};
use kernel::{
    prelude::*,
    str::CString,
    sync::Arc,
    time::{
        delay::fsleep,
        Delta, //
    },
};

const PRINT_HEX: u8 = bindings::rdma_nldev_print_type_RDMA_NLDEV_PRINT_TYPE_HEX as u8;

const STATES: &[(&str, u32)] = &[
    ("reset", bindings::ib_qp_state_IB_QPS_RESET),
    ("init", bindings::ib_qp_state_IB_QPS_INIT),
    ("rtr", bindings::ib_qp_state_IB_QPS_RTR),
    ("rts", bindings::ib_qp_state_IB_QPS_RTS),
    ("sqd", bindings::ib_qp_state_IB_QPS_SQD),
    ("sqe", bindings::ib_qp_state_IB_QPS_SQE),
    ("err", bindings::ib_qp_state_IB_QPS_ERR),
];

/// Far more than any netlink message holds.
const MAX_BYTES: usize = 1 << 20;
/// The sleep cannot be interrupted, and removing the QP waits for it.
const MAX_DELAY_MS: u32 = 10_000;

/// Bytes that copies of the answers share.
#[derive(Clone, Default)]
struct Bytes(Option<Arc<KVVec<u8>>>);

impl Bytes {
    fn get(&self) -> Option<&[u8]> {
        self.0.as_deref().map(KVVec::as_slice)
    }

    fn append(&mut self, more: &[u8]) -> Result {
        let old = self.get().unwrap_or_default();
        let len = Some(old.len() + more.len()).filter(|&len| len <= MAX_BYTES);
        let mut new = KVVec::with_capacity(len.ok_or(EINVAL)?, GFP_KERNEL)?;
        new.extend_from_slice(old, GFP_KERNEL)?;
        new.extend_from_slice(more, GFP_KERNEL)?;
        self.0 = Some(Arc::new(new, GFP_KERNEL)?);
        Ok(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Answers {
    attributes: QpAttributes,
    query_error: Option<Error>,
    query_delay_ms: u32,
    subtype: Option<Arc<CString>>,
    /// The attributes inside the driver's table, encoded.
    named: Bytes,
    named_error: Option<Error>,
    raw: Bytes,
    raw_error: Option<Error>,
    /// Whether a hook that fails writes half of its answer first.
    half: bool,
}

impl Answers {
    /// Takes a setting that any object with hooks has.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result {
        match (key, value) {
            ("named", "none") => self.named = Bytes::default(),
            ("named_error", _) => self.named_error = line::error(value)?,
            ("raw", "none") => self.raw = Bytes::default(),
            ("raw", _) => {
                self.raw = Bytes::default();
                self.raw.append(&from_hex(value)?)?;
            }
            ("raw+", _) => self.raw.append(&from_hex(value)?)?,
            ("raw_error", _) => self.raw_error = line::error(value)?,
            ("half", _) => self.half = line::flag(value)?,
            _ => {
                let (kind, name) = key.split_once('.').ok_or(EINVAL)?;
                self.named.append(&encode_named(kind, name, value)?)?;
            }
        }
        Ok(())
    }

    /// Takes a setting of a QP.
    pub(crate) fn set_for_qp(&mut self, key: &str, value: &str) -> Result {
        let qp = &mut self.attributes;
        match key {
            "state" => qp.state = line::named(value, STATES)?,
            "path_mig_state" => qp.path_mig_state = line::number(value)?,
            "path_mtu" => qp.path_mtu = Some(Mtu::new(line::number(value)?)?),
            "dest_qp_num" => qp.dest_qp_num = line::number(value)?,
            "rq_psn" => qp.rq_psn = line::number(value)?,
            "sq_psn" => qp.sq_psn = line::number(value)?,
            "qkey" => qp.qkey = line::number(value)?,
            "access" => qp.access = line::number(value)?,
            "timeout" => qp.timeout = line::number(value)?,
            "retry_cnt" => qp.retry_cnt = line::number(value)?,
            "rnr_retry" => qp.rnr_retry = line::number(value)?,
            "min_rnr_timer" => qp.min_rnr_timer = line::number(value)?,
            "dgid" => qp.dgid = Some(line::gid(value)?),
            "sgid_index" => qp.sgid_index = line::number(value)?,
            "subtype" => self.subtype = line::string(value)?,
            "query_error" => self.query_error = line::error(value)?,
            "query_delay" => self.query_delay_ms = line::up_to(value, MAX_DELAY_MS)?,
            _ => return self.set(key, value),
        }
        Ok(())
    }

    pub(crate) fn query(&self) -> Result<QpAttributes> {
        if self.query_delay_ms != 0 {
            fsleep(Delta::from_millis(self.query_delay_ms.into()));
        }
        self.query_error.map_or(Ok(self.attributes), Err)
    }

    pub(crate) fn put_named(&self, out: &mut Writer) -> Result {
        if let Some(subtype) = &self.subtype {
            // As in mlx5, this overrides the type that nldev has written.
            out.put_str(Attr::Subtype, subtype)?;
            out.put_u8(Attr::Type, bindings::ib_qp_type_IB_QPT_DRIVER as u8)?;
        }
        if let Some(named) = self.part(&self.named, self.named_error) {
            let mut table = out.nest(Attr::Driver)?;
            Attributes(named).try_for_each(|each| table.put_bytes(each.kind, each.payload))?;
            table.end();
        }
        self.named_error.map_or(Ok(()), Err)
    }

    pub(crate) fn put_raw(&self, out: &mut Writer) -> Result {
        if let Some(raw) = self.part(&self.raw, self.raw_error) {
            out.put_bytes(Attr::Raw, raw)?;
        }
        self.raw_error.map_or(Ok(()), Err)
    }

    /// What a hook writes of `bytes` before it returns `error`.
    fn part<'a>(&self, bytes: &'a Bytes, error: Option<Error>) -> Option<&'a [u8]> {
        let bytes = bytes.get()?;
        match error {
            None => Some(bytes),
            Some(_) => bytes.get(..bytes.len() / 2).filter(|_| self.half),
        }
    }
}

fn from_hex(text: &str) -> Result<KVec<u8>> {
    let mut bytes = KVec::with_capacity(text.len() / 2, GFP_KERNEL)?;
    let mut digits = text.chars().map(|digit| digit.to_digit(16));
    while let Some(high) = digits.next() {
        let (high, low) = high.zip(digits.next().flatten()).ok_or(EINVAL)?;
        bytes.push(((high << 4) | low) as u8, GFP_KERNEL)?;
    }
    Ok(bytes)
}

/// The attributes that `rdma_nl_put_driver_*()` writes for one name and value.
fn encode_named(kind: &str, name: &str, value: &str) -> Result<KVec<u8>> {
    let mut out = KVec::new();
    let mut put = |kind: Attr, payload: &[u8]| -> Result {
        let len = u16::try_from(4 + payload.len())?;
        for part in [&len.to_ne_bytes(), &u16::from(kind).to_ne_bytes(), payload] {
            out.extend_from_slice(part, GFP_KERNEL)?;
        }
        Ok(out.resize(out.len().next_multiple_of(4), 0, GFP_KERNEL)?)
    };
    let string = |text| line::string(text)?.ok_or(EINVAL);

    put(Attr::DriverString, string(name)?.to_bytes_with_nul())?;
    if matches!(kind, "x32" | "x64") {
        put(Attr::DriverPrintType, &[PRINT_HEX])?;
    }
    match kind {
        "u32" | "x32" => put(Attr::DriverU32, &line::number::<u32>(value)?.to_ne_bytes()),
        "u64" | "x64" => put(Attr::DriverU64, &line::number::<u64>(value)?.to_ne_bytes()),
        "text" => put(Attr::DriverString, string(value)?.to_bytes_with_nul()),
        _ => Err(EINVAL),
    }?;
    Ok(out)
}
