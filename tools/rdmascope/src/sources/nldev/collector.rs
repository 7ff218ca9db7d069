// SPDX-License-Identifier: GPL-2.0

//! What the queries of one sample share.

use super::netlink::Netlink;
use crate::model::Host;
use crate::sources::{
    qp_query::Probe,
    request::{Request, Rings},
    source::Gaps,
};

pub struct Collector<'a> {
    pub nldev: Netlink,
    pub host: &'a Host,
    pub request: &'a Request,
    pub rings: Rings,
    pub gaps: &'a mut Gaps,
    pub probe: &'a mut Probe,
}
