// SPDX-License-Identifier: GPL-2.0

//! The kernel's neighbours and routes.

use std::io;
use std::net::IpAddr;

use netlink_packet_core::{NetlinkMessage, NetlinkPayload, NLM_F_DUMP, NLM_F_REQUEST};
use netlink_packet_route::neighbour::{
    NeighbourAddress, NeighbourAttribute, NeighbourMessage, NeighbourState,
};
use netlink_packet_route::route::{RouteAddress, RouteAttribute, RouteMessage, RouteType};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};
use netlink_sys::{protocols::NETLINK_ROUTE, Socket};

pub struct Rtnetlink(Socket);

/// An address, the index of its netdev, and its MAC address unless it does not answer.
pub type Entry = (IpAddr, u32, Option<Vec<u8>>);

#[derive(Default)]
pub struct Route {
    pub netdev: Option<u32>,
    pub gateway: Option<IpAddr>,
}

fn entry(it: NeighbourMessage) -> Option<Entry> {
    let (mut address, mut mac) = (None, None);
    for attribute in it.attributes {
        match attribute {
            NeighbourAttribute::Destination(NeighbourAddress::Inet(it)) => {
                address = Some(it.into())
            }
            NeighbourAttribute::Destination(NeighbourAddress::Inet6(it)) => {
                address = Some(it.into())
            }
            NeighbourAttribute::LinkLocalAddress(it) => mac = Some(it),
            _ => {}
        }
    }
    let is_silent = matches!(
        it.header.state,
        NeighbourState::Incomplete | NeighbourState::Failed
    );
    let is_real = it.header.state != NeighbourState::Noarp && (is_silent || mac.is_some());
    is_real.then_some((address?, it.header.ifindex, mac.filter(|_| !is_silent)))
}

impl Rtnetlink {
    pub fn open() -> io::Result<Self> {
        Socket::new(NETLINK_ROUTE).map(Self)
    }

    fn ask(&self, question: Message, flags: u16) -> Option<Vec<Message>> {
        let mut request = NetlinkMessage::from(question);
        request.header.flags = NLM_F_REQUEST | flags;
        request.finalize();
        let mut bytes = vec![0; request.buffer_len()];
        request.serialize(&mut bytes);
        self.0.send(&bytes, 0).ok()?;

        let mut answers = Vec::new();
        loop {
            let (bytes, _) = self.0.recv_from_full().ok()?;
            let mut rest = bytes.as_slice();
            while !rest.is_empty() {
                let reply = NetlinkMessage::<Message>::deserialize(rest).ok()?;
                rest = rest
                    .get((reply.header.length as usize).next_multiple_of(4)..)
                    .unwrap_or_default();
                match reply.payload {
                    NetlinkPayload::InnerMessage(it) => answers.push(it),
                    _ => return Some(answers),
                }
            }
            if flags != NLM_F_DUMP {
                return Some(answers);
            }
        }
    }

    pub fn neighbours(&self) -> impl Iterator<Item = Entry> {
        let answers = self.ask(Message::GetNeighbour(Default::default()), NLM_F_DUMP);
        answers.into_iter().flatten().filter_map(|it| match it {
            Message::NewNeighbour(it) => entry(it),
            _ => None,
        })
    }

    /// The route to another host, on the netdev `through` or on any.
    pub fn route(&self, from: IpAddr, to: IpAddr, through: Option<u32>) -> Option<Route> {
        let mut question = RouteMessage::default();
        let header = &mut question.header;
        (header.address_family, header.source_prefix_length) = match to {
            IpAddr::V4(_) => (AddressFamily::Inet, 32),
            IpAddr::V6(_) => (AddressFamily::Inet6, 128),
        };
        header.destination_prefix_length = header.source_prefix_length;
        question.attributes = vec![
            RouteAttribute::Source(from.into()),
            RouteAttribute::Destination(to.into()),
        ];
        question.attributes.extend(through.map(RouteAttribute::Oif));

        let Message::NewRoute(answer) = self.ask(Message::GetRoute(question), 0)?.pop()? else {
            return None;
        };
        let mut route = Route::default();
        for attribute in answer.attributes {
            match attribute {
                RouteAttribute::Oif(index) => route.netdev = Some(index),
                RouteAttribute::Gateway(RouteAddress::Inet(it)) => route.gateway = Some(it.into()),
                RouteAttribute::Gateway(RouteAddress::Inet6(it)) => route.gateway = Some(it.into()),
                _ => {}
            }
        }
        (answer.header.kind == RouteType::Unicast).then_some(route)
    }
}
