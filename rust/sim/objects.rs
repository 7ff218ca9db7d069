// SPDX-License-Identifier: GPL-2.0

//! The objects on a device that is on, each under the label that the test gave it.

use crate::{
    answers::Answers,
    bindings,
    card::{
        Card,
        Object,
        Order, //
    },
    driver::{
        Cq,
        Mr,
        Pd,
        Qp,
        QpQueues,
        Region,
        Registration,
        Srq,
        SrqType, //
    },
    line, //
};
use kernel::{
    prelude::*,
    rbtree::{
        RBTree,
        RBTreeNodeReservation, //
    },
    sync::Arc, //
};

const QP_TYPES: &[(&str, u32)] = &[
    ("smi", bindings::ib_qp_type_IB_QPT_SMI),
    ("gsi", bindings::ib_qp_type_IB_QPT_GSI),
    ("rc", bindings::ib_qp_type_IB_QPT_RC),
    ("uc", bindings::ib_qp_type_IB_QPT_UC),
    ("ud", bindings::ib_qp_type_IB_QPT_UD),
    ("raw_packet", bindings::ib_qp_type_IB_QPT_RAW_PACKET),
    ("xrc_ini", bindings::ib_qp_type_IB_QPT_XRC_INI),
    ("xrc_tgt", bindings::ib_qp_type_IB_QPT_XRC_TGT),
    ("driver", bindings::ib_qp_type_IB_QPT_DRIVER),
];

const SRQ_TYPES: &[(&str, u32)] = &[
    ("basic", bindings::ib_srq_type_IB_SRQT_BASIC),
    ("xrc", bindings::ib_srq_type_IB_SRQT_XRC),
    ("tm", bindings::ib_srq_type_IB_SRQT_TM),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Pd,
    Cq,
    Mr,
    Srq,
    Qp,
}

impl Kind {
    fn set(self, answers: &mut Answers, key: &str, value: &str) -> Result {
        match self {
            Self::Pd => Err(EINVAL),
            Self::Qp => answers.set_for_qp(key, value),
            Self::Cq | Self::Mr | Self::Srq => answers.set(key, value),
        }
    }
}

enum Handle {
    Pd(Arc<Pd<Card>>),
    Cq(Arc<Cq<Card>>),
    Mr(Mr<Card>),
    Srq(Arc<Srq<Card>>),
    Qp(Qp<Card>),
}

impl Handle {
    fn id(&self) -> u32 {
        match self {
            Self::Pd(pd) => pd.id(),
            Self::Cq(cq) => cq.id(),
            Self::Mr(mr) => mr.id(),
            Self::Srq(srq) => srq.id(),
            Self::Qp(qp) => qp.id(),
        }
    }

    fn object(&self) -> Option<&Object> {
        match self {
            Self::Pd(_) => None,
            Self::Cq(cq) => Some(cq.data()),
            Self::Mr(mr) => Some(mr.data()),
            Self::Srq(srq) => Some(srq.data()),
            Self::Qp(qp) => Some(qp.data()),
        }
    }

    fn is_used(&self) -> bool {
        match self {
            Self::Pd(pd) => pd.is_used(),
            Self::Cq(cq) => cq.is_used(),
            Self::Srq(srq) => srq.is_used(),
            Self::Mr(_) | Self::Qp(_) => false,
        }
    }
}

/// The settings that can be given only when an object is made. Other objects are named by label.
#[derive(Default)]
struct Shape {
    pd: Option<u32>,
    cq: Option<u32>,
    recv_cq: Option<u32>,
    srq: Option<u32>,
    type_: Option<u32>,
    port: Option<u32>,
    /// A QP's number, or an MR's key.
    number: Option<u32>,
    entries: Option<u32>,
    length: u64,
}

impl Shape {
    /// Returns whether the setting is one of these.
    fn set(&mut self, kind: Kind, key: &str, value: &str) -> Result<bool> {
        let number = || line::number(value).map(Some);
        match (kind, key) {
            (Kind::Mr | Kind::Srq | Kind::Qp, "pd") => self.pd = number()?,
            (Kind::Srq | Kind::Qp, "cq") => self.cq = number()?,
            (Kind::Qp, "recv_cq") => self.recv_cq = number()?,
            (Kind::Qp, "srq") => self.srq = number()?,
            (Kind::Qp, "type") => self.type_ = Some(line::named(value, QP_TYPES)?),
            (Kind::Srq, "type") => self.type_ = Some(line::named(value, SRQ_TYPES)?),
            (Kind::Qp, "port") => self.port = number()?,
            (Kind::Qp, "number") | (Kind::Mr, "key") => self.number = number()?,
            (Kind::Cq, "entries") => self.entries = number()?,
            (Kind::Mr, "length") => self.length = line::number(value)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

pub(crate) struct Objects {
    pub(crate) device: Arc<Registration<Card>>,
    handles: RBTree<(Kind, u32), Handle>,
    /// For each kind, the id of the object that was last made or changed.
    latest: [Option<u32>; 5],
}

impl Objects {
    pub(crate) fn new(device: Arc<Registration<Card>>) -> Self {
        Self {
            device,
            handles: RBTree::new(),
            latest: [None; 5],
        }
    }

    pub(crate) fn latest(&self, kind: Kind) -> Option<u32> {
        self.latest[kind as usize]
    }

    /// Makes, changes or removes the object that the line starts with.
    pub(crate) fn write(&mut self, card: &Card, kind: Kind, text: &str) -> Result {
        let (label, settings) = line::split(text);
        let label = line::number(label)?;
        let id = match (self.handles.get(&(kind, label)), settings.trim_ascii()) {
            (Some(handle), "remove") if handle.is_used() => return Err(EBUSY),
            (Some(_), "remove") => {
                self.handles.remove(&(kind, label));
                return Ok(());
            }
            (Some(handle), _) => {
                let mut answers = handle.object().map(Object::answers).unwrap_or_default();
                line::each(settings, |key, value| kind.set(&mut answers, key, value))?;
                if let Some(object) = handle.object() {
                    *object.answers.lock() = answers;
                }
                handle.id()
            }
            (None, _) => self.add(card, kind, label, settings)?,
        };
        self.latest[kind as usize] = Some(id);
        Ok(())
    }

    fn add(&mut self, card: &Card, kind: Kind, label: u32, settings: &str) -> Result<u32> {
        let (mut shape, mut answers) = (Shape::default(), Answers::default());
        line::each(settings, |key, value| {
            match shape.set(kind, key, value)? {
                true => Ok(()),
                false => kind.set(&mut answers, key, value),
            }
        })?;

        let node = RBTreeNodeReservation::new(GFP_KERNEL)?;
        let number = shape.number.unwrap_or(label);
        let order = Order {
            object: Object::new(answers)?,
            qp_number: number,
            region: Region {
                key: number,
                length: shape.length,
            },
        };
        card.state.lock().order = Some(order);
        let handle = self.create(kind, &shape);
        card.state.lock().order = None;

        let handle = handle?;
        let id = handle.id();
        self.handles.insert(node.into_node((kind, label), handle));
        Ok(id)
    }

    fn create(&self, kind: Kind, shape: &Shape) -> Result<Handle> {
        Ok(match kind {
            Kind::Pd => Handle::Pd(Arc::new(Pd::new(&self.device)?, GFP_KERNEL)?),
            Kind::Cq => {
                let cq = Cq::new(&self.device, shape.entries.unwrap_or(1))?;
                Handle::Cq(Arc::new(cq, GFP_KERNEL)?)
            }
            Kind::Mr => Handle::Mr(Mr::new(self.pd(shape.pd)?)?),
            Kind::Srq => {
                let kind = match shape.type_.unwrap_or(bindings::ib_srq_type_IB_SRQT_BASIC) {
                    bindings::ib_srq_type_IB_SRQT_BASIC if shape.cq.is_none() => SrqType::Basic,
                    bindings::ib_srq_type_IB_SRQT_XRC => SrqType::Xrc(self.cq(shape.cq)?),
                    bindings::ib_srq_type_IB_SRQT_TM => SrqType::TagMatching(self.cq(shape.cq)?),
                    _ => return Err(EINVAL),
                };
                Handle::Srq(Arc::new(Srq::new(self.pd(shape.pd)?, kind)?, GFP_KERNEL)?)
            }
            Kind::Qp => {
                let queues = QpQueues {
                    send_cq: self.cq(shape.cq)?,
                    recv_cq: self.cq(shape.recv_cq.or(shape.cq))?,
                    srq: shape.srq.map(|label| self.srq(label)).transpose()?,
                };
                let kind = shape.type_.unwrap_or(bindings::ib_qp_type_IB_QPT_RC);
                Handle::Qp(Qp::new(
                    self.pd(shape.pd)?,
                    kind,
                    shape.port.unwrap_or(1),
                    queues,
                )?)
            }
        })
    }

    fn pd(&self, label: Option<u32>) -> Result<&Arc<Pd<Card>>> {
        match self.handles.get(&(Kind::Pd, label.unwrap_or(1))) {
            Some(Handle::Pd(pd)) => Ok(pd),
            _ => Err(EINVAL),
        }
    }

    fn cq(&self, label: Option<u32>) -> Result<Arc<Cq<Card>>> {
        match self.handles.get(&(Kind::Cq, label.unwrap_or(1))) {
            Some(Handle::Cq(cq)) => Ok(cq.clone()),
            _ => Err(EINVAL),
        }
    }

    fn srq(&self, label: u32) -> Result<Arc<Srq<Card>>> {
        match self.handles.get(&(Kind::Srq, label)) {
            Some(Handle::Srq(srq)) => Ok(srq.clone()),
            _ => Err(EINVAL),
        }
    }

    pub(crate) fn qp(&self, label: u32) -> Result<&Qp<Card>> {
        match self.handles.get(&(Kind::Qp, label)) {
            Some(Handle::Qp(qp)) => Ok(qp),
            _ => Err(EINVAL),
        }
    }
}
