// SPDX-License-Identifier: GPL-2.0

//! Ports that are down, and what a link that went down leaves behind.

use crate::analysis::why::causes::device;
use crate::analysis::why::finding::{Chain, Observation};
use crate::model::{DeviceView, QpView};

pub fn outage<'a>(view: &'a DeviceView<'a>, port: u32) -> Option<Chain<'a>> {
    let unmanaged = device::unmanaged(view, port).map(Observation::root);
    let down = device::port_down(view, port).map(|down| down.because(unmanaged));
    match device::gsi_error(view, port) {
        Some(gsi) => Some(gsi.because(down)),
        None => down,
    }
}

pub fn outage_under(qp: QpView) -> Option<Chain> {
    outage(qp.device, qp.object.port?)
}

pub fn down_under(qp: QpView) -> Option<Observation> {
    device::port_down(qp.device, qp.object.port?)
}
