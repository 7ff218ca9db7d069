// SPDX-License-Identifier: GPL-2.0

//! Connection requests that their listener leaves waiting.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Symptom, CLEAR};
use crate::model::{CmId, CmState, DeviceView};

/// A request makes an id in CONNECT, which gets its QPN when the listener accepts.
fn is_unaccepted(id: &CmId) -> bool {
    id.state == CmState::Connect && id.qpn.is_none()
}

pub fn check<'a>(links: &Links<'a>, device: &'a DeviceView<'a>, request: &'a CmId) -> Answer<'a> {
    if !is_unaccepted(request) || !device.earlier(request).is_some_and(is_unaccepted) {
        return CLEAR;
    }
    let listener = request
        .source
        .and_then(|local| links.listener_at(device, request.port_space, local));
    Ok(listener.map(|listener| Symptom::Unaccepted {
        device,
        request,
        listener,
    }))
}
