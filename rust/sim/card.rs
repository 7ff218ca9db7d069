// SPDX-License-Identifier: GPL-2.0

//! The simulated hardware, which answers the RDMA core.
//!
//! Its locks are innermost. None is held while the core is called, or while a query sleeps.

use crate::{
    answers::Answers,
    driver::{
        self,
        Operations,
        PortAttributes,
        QpAttributes,
        Region,
        Scope,
        Values, //
    },
    netlink::Writer,
    port::Port, //
};
use core::net::Ipv6Addr;
use kernel::{
    new_mutex,
    prelude::*,
    rbtree::RBTree,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        Mutex, //
    },
};

/// What the card keeps of a CQ, an MR, a QP or an SRQ.
#[pin_data]
pub(crate) struct Object {
    #[pin]
    pub(crate) answers: Mutex<Answers>,
    /// The counter set that a QP is bound to, or 0. It changes under the lock of [`State`].
    set: Atomic<u32>,
}

impl Object {
    pub(crate) fn new(answers: Answers) -> Result<Arc<Self>> {
        let object = pin_init!(Self { answers <- new_mutex!(answers), set: Atomic::new(0) });
        Arc::pin_init(object, GFP_KERNEL)
    }

    pub(crate) fn answers(&self) -> Answers {
        self.answers.lock().clone()
    }
}

/// The object that is being made. The verbs have no argument that could carry it to the driver.
pub(crate) struct Order {
    pub(crate) object: Arc<Object>,
    pub(crate) qp_number: u32,
    pub(crate) region: Region,
}

/// How many calls there have been that a real card would pass on to its firmware.
#[derive(Clone, Copy, Default)]
pub(crate) struct Commands {
    pub(crate) query_port: u64,
    pub(crate) query_qp: u64,
    pub(crate) raw: u64,
    pub(crate) counters: u64,
}

pub(crate) struct State {
    pub(crate) ports: KVec<Port>,
    pub(crate) order: Option<Order>,
    pub(crate) commands: Commands,
    /// A scope that is not here has only zeros.
    pub(crate) counters: RBTree<Scope, KVec<u64>>,
}

impl State {
    pub(crate) fn port(&mut self, number: u32) -> Result<&mut Port> {
        self.ports
            .get_mut(number.wrapping_sub(1) as usize)
            .ok_or(EINVAL)
    }

    /// Where a QP on that port counts. It holds for as long as `self` is locked.
    pub(crate) fn scope_of(&self, qp: &Object, port: u32) -> Scope {
        match qp.set.load(Relaxed) {
            0 => Scope::Port(port),
            set => Scope::Set(set),
        }
    }
}

#[pin_data]
pub(crate) struct Card {
    #[pin]
    pub(crate) state: Mutex<State>,
}

impl Card {
    /// A card with one port.
    pub(crate) fn new() -> Result<Arc<Self>> {
        let state = State {
            ports: kernel::kvec![Port::default()]?,
            order: None,
            commands: Commands::default(),
            counters: RBTree::new(),
        };
        Arc::pin_init(pin_init!(Self { state <- new_mutex!(state) }), GFP_KERNEL)
    }

    fn take_order(&self) -> Result<Order> {
        self.state.lock().order.take().ok_or(EOPNOTSUPP)
    }

    fn count(&self, command: impl FnOnce(&mut Commands) -> &mut u64) {
        let mut state = self.state.lock();
        let count = command(&mut state.commands);
        *count = count.saturating_add(1);
    }
}

fn answers_of(object: driver::Object<'_, Card>) -> Answers {
    use driver::Object::{
        Cq,
        Mr,
        Qp,
        Srq, //
    };

    let (Cq(object) | Mr(object) | Qp(object) | Srq(object)) = object;
    object.answers()
}

#[vtable]
impl Operations for Card {
    type Cq = Arc<Object>;
    type Mr = Arc<Object>;
    type Qp = Arc<Object>;
    type Srq = Arc<Object>;

    fn query_port(&self, port: u32) -> Result<PortAttributes> {
        self.count(|commands| &mut commands.query_port);
        let mut state = self.state.lock();
        let port = state.port(port)?;
        port.error.map_or(Ok(port.attributes), Err)
    }

    fn query_gid(&self, port: u32, index: usize) -> Result<Ipv6Addr> {
        let gid = self.state.lock().port(port)?.gids().get(index).copied();
        Ok(gid.unwrap_or(Ipv6Addr::UNSPECIFIED))
    }

    fn create_cq(&self, _entries: u32) -> Result<Self::Cq> {
        Ok(self.take_order()?.object)
    }

    fn create_mr(&self) -> Result<(Region, Self::Mr)> {
        self.take_order().map(|order| (order.region, order.object))
    }

    fn create_qp(&self) -> Result<(u32, Self::Qp)> {
        self.take_order()
            .map(|order| (order.qp_number, order.object))
    }

    fn create_srq(&self) -> Result<Self::Srq> {
        Ok(self.take_order()?.object)
    }

    fn query_qp(&self, qp: &Self::Qp) -> Result<QpAttributes> {
        let answers = qp.answers();
        self.count(|commands| &mut commands.query_qp);
        answers.query()
    }

    fn fill_named(&self, object: driver::Object<'_, Self>, out: &mut Writer) -> Result {
        answers_of(object).put_named(out)
    }

    fn fill_raw(&self, object: driver::Object<'_, Self>, out: &mut Writer) -> Result {
        self.count(|commands| &mut commands.raw);
        answers_of(object).put_raw(out)
    }

    fn read_counters(&self, scope: Scope, values: Values<'_>) -> Result {
        self.count(|commands| &mut commands.counters);
        values.set(
            self.state
                .lock()
                .counters
                .get(&scope)
                .map_or(&[], |values| values),
        );
        Ok(())
    }

    fn bind_counters(&self, qp: &Self::Qp, set: Option<u32>) {
        let _state = self.state.lock();
        qp.set.store(set.unwrap_or(0), Relaxed);
    }

    fn release_counters(&self, set: u32) {
        self.state.lock().counters.remove(&Scope::Set(set));
    }
}
