// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The commands that take a QP from state to state.

use super::{Qp, Requester, State};
use crate::{
    card::Hca,
    field::{Field, Fields},
    ifc::{ads, nop_in, op, qpc, rst2init_qp_in as modify},
    packet::{Psn, Service},
    refusal::{require, Answer, Refusal},
};

const fn path(field: Field) -> Field {
    qpc::PRIMARY_ADDRESS_PATH.then(field)
}

const TO_INIT: &[Field] = &[
    path(ads::PKEY_INDEX),
    path(ads::VHCA_PORT_NUM),
    qpc::Q_KEY,
    qpc::RRE,
    qpc::RWE,
    qpc::RAE,
    qpc::COUNTER_SET_ID,
];
const TO_RTR: &[Field] = &[qpc::MTU, qpc::LOG_MSG_MAX];
/// What only a connected QP takes with that.
const CONNECTION: &[Field] = &[
    qpc::REMOTE_QPN,
    qpc::MIN_RNR_NAK,
    qpc::LOG_RRA_MAX,
    qpc::ATOMIC_MODE,
    path(ads::GRH),
    path(ads::MLID),
    path(ads::RLID),
    path(ads::SRC_ADDR_INDEX),
    path(ads::STAT_RATE),
    path(ads::HOP_LIMIT),
    path(ads::TCLASS),
    path(ads::FLOW_LABEL),
    path(ads::RGID_RIP),
    path(ads::SL),
];
const TO_RTS: &[Field] = &[
    qpc::RETRY_COUNT,
    qpc::RNR_RETRY,
    qpc::LOG_SRA_MAX,
    qpc::LOG_ACK_REQ_FREQ,
    path(ads::ACK_TIMEOUT),
];

/// The bit of a command's mask that asks for each optional field.
const OPTIONAL: [(u32, Field); 9] = [
    (1, qpc::RRE),
    (2, qpc::RAE),
    (3, qpc::RWE),
    (4, path(ads::PKEY_INDEX)),
    (5, qpc::Q_KEY),
    (6, qpc::MIN_RNR_NAK),
    (10, qpc::PM_STATE),
    (16, path(ads::VHCA_PORT_NUM)),
    (25, qpc::COUNTER_SET_ID),
];

impl Qp {
    pub fn modify(&mut self, command: &[u8], hca: &mut Hca) -> Answer {
        let (given, mask) = (
            command.onward(modify::QPC),
            command.number(modify::OPT_PARAM_MASK),
        );
        let mut context = self.context;
        let state = match (command.number(nop_in::OPCODE), self.state) {
            (op::TO_RST_QP, _) => {
                self.reset();
                return Ok(());
            }
            (op::TO_ERR_QP, _) => {
                self.enter(State::Error, hca);
                return Ok(());
            }
            (op::RST2INIT_QP, State::Reset) => {
                context.take_over(given, TO_INIT);
                // The kernel gives it here, and UCX when it makes the QP.
                if given.flag(qpc::PD) {
                    context.take_over(given, &[qpc::PD]);
                }
                hca.pds.get(context.number(qpc::PD))?;
                State::Init
            }
            (op::INIT2RTR_QP, State::Init) => {
                context.take_over(given, TO_RTR);
                if self.service != Service::Datagram {
                    require((1..=5).contains(&given.number(qpc::MTU)), "no such MTU")?;
                    context.take_over(given, CONNECTION);
                }
                self.responder.expected = Psn(given.number(qpc::NEXT_RCV_PSN));
                State::Rtr
            }
            (op::RTR2RTS_QP, State::Rtr) => {
                context.take_over(given, TO_RTS);
                self.requester = Requester::starting(given, self.requester.posted);
                State::Rts
            }
            (op::INIT2INIT_QP, State::Init) | (op::RTS2RTS_QP, State::Rts) => self.state,
            (op::SQERR2RTS_QP, State::SendError) => State::Rts,
            _ => return Err(Refusal::QP_STATE),
        };
        for (_, field) in OPTIONAL
            .into_iter()
            .filter(|(bit, _)| (mask >> bit) & 1 != 0)
        {
            context.take_over(given, &[field]);
        }
        (self.context, self.state) = (context, state);
        self.wake(hca.now);
        Ok(())
    }
}
