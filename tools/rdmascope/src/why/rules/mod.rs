// SPDX-License-Identifier: GPL-2.0

//! The rules. Several can arrive at one cause, and always describe it through the same function.

mod answer;
mod completion;
mod device;
mod failure;
mod idle;
mod mtu;
mod receive;
mod ring;
mod send;

use super::finding::Chain;
use super::scene::Scene;

/// Looks for every symptom.
pub(super) fn apply(scene: &Scene) -> Vec<Chain> {
    let mut chains = Vec::new();
    for end in &scene.ends {
        chains.extend(failure::failed(scene, end));
        chains.extend(send::stuck(scene, end));
        chains.extend(receive::refusing(end));
        chains.extend(idle::peer_gone(scene, end));
        chains.extend(ring::of_qp(end));
    }
    for site in &scene.sites {
        chains.extend(device::outages(site));
        chains.extend(failure::failed_without_record(scene, site));
        chains.extend(completion::troubled(scene, site));
        chains.extend(idle::not_accepted(scene, site));
        chains.extend(ring::of_shared_queues(site));
    }
    chains
}
