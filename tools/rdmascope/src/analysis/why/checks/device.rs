// SPDX-License-Identifier: GPL-2.0

//! Whether a device is wholly in view, and its ports are up.

use crate::analysis::why::inference::owners_of_unlisted_queues;
use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{DeviceView, Port, QpState, QpType};

pub fn check_lists<'a>(device: &DeviceView) -> Answer<'a> {
    if !device.lists_are_whole() {
        return Err(Fact::Objects);
    }
    match owners_of_unlisted_queues(device).is_empty() {
        true => CLEAR,
        false => Err(Fact::UnlistedQueues),
    }
}

/// Every device has a port. An older snapshot does not say which could not be queried.
pub fn check_has_ports<'a>(device: &DeviceView) -> Answer<'a> {
    let device = device.now.device;
    match device.ports.is_empty() || !device.unread_ports.is_empty() {
        true => Err(Fact::PortState),
        false => CLEAR,
    }
}

/// A port with no cable and no users is how many healthy hosts are built, so it is let pass.
pub fn check_port<'a>(view: &'a DeviceView<'a>, port: &Port) -> Answer<'a> {
    let device = view.now.device;
    // The kernel keeps datagram QPs on every port.
    let in_use = || {
        device.qps.iter().any(|qp| {
            qp.port == Some(port.number)
                && qp.state != QpState::Reset
                && (!qp.owner.is_kernel() || qp.qp_type == QpType::Rc)
        })
    };
    let before = view
        .before
        .as_ref()
        .and_then(|it| it.device.port(port.number));
    let unmanaged = port.awaits_manager() && before.is_some_and(Port::awaits_manager);
    let out =
        unmanaged || device.failed_gsi(port.number).is_some() || (!port.is_active() && in_use());
    Ok(out.then_some(Symptom::PortOutage(view, port.number)))
}
