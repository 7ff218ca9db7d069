// SPDX-License-Identifier: GPL-2.0

//! Why a responder failed, where only its peer got a completion that says so.

use super::World;
use crate::model::*;

fn operation(opcode: Opcode) -> (RemoteOperation, Option<u32>) {
    match opcode {
        Opcode::RdmaWrite | Opcode::RdmaWriteWithImm => (RemoteOperation::RdmaWrite, Some(0x2)),
        Opcode::RdmaRead | Opcode::RdmaReadWithInv => (RemoteOperation::RdmaRead, Some(0x4)),
        Opcode::AtomicCmpAndSwp | Opcode::AtomicFetchAndAdd => (RemoteOperation::Atomic, Some(0x8)),
        Opcode::Flush => (RemoteOperation::Flush, None),
        Opcode::AtomicWrite => (RemoteOperation::AtomicWrite, None),
        _ => (RemoteOperation::Send, None),
    }
}

impl<'a> World<'a> {
    /// The first error of `qp`, if its origin is known. What its driver has not kept of a refusal
    /// is taken from the request that its peer was refused, and from its own settings.
    pub fn first_error(&self, qp: QpView<'a>) -> Option<FirstError> {
        let own = qp.first_error_with_origin().copied();
        let is_open = qp.state() == QpState::Err
            && !qp.counts_its_retries()
            && own.is_none_or(|it| it.origin == Some(ErrorOrigin::Responder));
        is_open.then(|| self.refusal(qp, own)).flatten().or(own)
    }

    fn refusal(&self, qp: QpView<'a>, own: Option<FirstError>) -> Option<FirstError> {
        use CompletionStatus::*;
        let peer = self.peers.peer_of(qp)?;
        let sent = peer
            .first_error_with_origin()
            .filter(|it| matches!(it.status, RemInvReqErr | RemAccessErr | RemOpErr))?;
        let (request, flag) = operation(sent.work.opcode?);
        let fetches = matches!(request, RemoteOperation::RdmaRead | RemoteOperation::Atomic);
        let limit = qp.now.responder.max_dest_rd_atomic.filter(|_| fetches);
        let is_forbidden = flag
            .zip(qp.now.access)
            .is_some_and(|(flag, all)| all.0 & flag == 0);
        let mtus = qp.now.path.mtu.zip(peer.now.path.mtu);
        let fault = match sent.status {
            _ if is_forbidden && qp.device.quirks.hides_no_reads && limit == Some(1) => None,
            _ if is_forbidden => Some(ResponderFault::OperationNotAllowed),
            RemInvReqErr if limit == Some(0) => Some(ResponderFault::NoResponderResources),
            RemInvReqErr
                if mtus.is_some_and(|(a, b)| a != b && sent.work.length > Some(a.min(b))) =>
            {
                Some(ResponderFault::BadLength)
            }
            RemAccessErr => Some(ResponderFault::RkeyViolation),
            _ => own.and_then(|it| it.fault),
        };
        let theirs = FirstError {
            work: WorkRequest::default(),
            vendor_syndrome: None,
            ..*sent
        };
        Some(FirstError {
            origin: Some(ErrorOrigin::Responder),
            request: Some(request),
            fault,
            ..own.unwrap_or(theirs)
        })
    }
}
