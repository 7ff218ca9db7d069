// SPDX-License-Identifier: GPL-2.0

//! The directory of each device, and its files.

use crate::{
    card::{
        Card,
        Commands, //
    },
    line,
    objects::Kind,
    simulator::Simulator, //
};
use kernel::{
    configfs::{
        AttributeOperations,
        Group,
        GroupOperations,
        Subsystem, //
    },
    configfs_attrs,
    fmt::{
        Arguments,
        Write, //
    },
    new_mutex,
    page::PAGE_SIZE,
    prelude::*,
    str::Formatter,
    sync::{
        Arc,
        Mutex, //
    },
};

pub(crate) fn subsystem() -> impl PinInit<Subsystem<Root>, Error> {
    let item_type = configfs_attrs! {
        container: Subsystem<Root>,
        data: Root,
        child: Directory,
        attributes: [],
    };
    Subsystem::new(c"rdma_sim", item_type, try_pin_init!(Root {}))
}

#[pin_data]
pub(crate) struct Root {}

#[vtable]
impl GroupOperations for Root {
    type Child = Directory;

    fn make_group(&self, name: &CStr) -> Result<impl PinInit<Group<Directory>, Error>> {
        let item_type = configfs_attrs! {
            container: Group<Directory>,
            data: Directory,
            attributes: [
                power: 0,
                commands: 1,
                device: 2,
                port: 3,
                counters: 4,
                pd: 5,
                cq: 6,
                mr: 7,
                srq: 8,
                qp: 9,
            ],
        };
        let card = Card::new()?;
        let simulator = Simulator::new(name, card.clone())?;
        let directory = try_pin_init!(Directory { simulator <- new_mutex!(simulator), card });
        Ok(Group::new(name.try_into()?, item_type, directory))
    }
}

/// Removing the directory drops the simulator, and with it the device.
#[pin_data]
pub(crate) struct Directory {
    /// Held while the core is called, so the card must never take it.
    #[pin]
    simulator: Mutex<Simulator>,
    card: Arc<Card>,
}

/// configfs cuts a write to this length, so one that has it may have lost its end.
const CUT: usize = 4095;

fn text(page: &[u8]) -> Result<&str> {
    if page.len() >= CUT {
        return Err(EINVAL);
    }
    Ok(core::str::from_utf8(page)?.trim_ascii())
}

fn show(page: &mut [u8], text: Arguments<'_>) -> Result<usize> {
    let mut out = Formatter::new(page);
    out.write_fmt(text)?;
    Ok(out.bytes_written())
}

#[vtable]
impl AttributeOperations<0> for Directory {
    type Data = Self;

    fn show(this: &Self, page: &mut [u8; PAGE_SIZE]) -> Result<usize> {
        show(page, fmt!("{}\n", u8::from(this.simulator.lock().is_on())))
    }

    fn store(this: &Self, page: &[u8]) -> Result {
        this.simulator.lock().set_power(line::flag(text(page)?)?)
    }
}

#[vtable]
impl AttributeOperations<1> for Directory {
    type Data = Self;

    fn show(this: &Self, page: &mut [u8; PAGE_SIZE]) -> Result<usize> {
        let Commands {
            query_port,
            query_qp,
            raw,
            counters,
        } = this.card.state.lock().commands;
        show(
            page,
            fmt!("query_port={query_port} query_qp={query_qp} raw={raw} counters={counters}\n"),
        )
    }

    fn store(this: &Self, page: &[u8]) -> Result {
        if text(page)? != "0" {
            return Err(EINVAL);
        }
        this.card.state.lock().commands = Commands::default();
        Ok(())
    }
}

/// Files that are only written. `kernel::configfs` makes every file readable.
macro_rules! settings {
    ($($id:literal => $set:ident,)*) => {$(
        #[vtable]
        impl AttributeOperations<$id> for Directory {
            type Data = Self;

            fn show(_: &Self, _: &mut [u8; PAGE_SIZE]) -> Result<usize> {
                Ok(0)
            }

            fn store(this: &Self, page: &[u8]) -> Result {
                this.simulator.lock().$set(text(page)?)
            }
        }
    )*};
}

settings! {
    2 => set_device,
    3 => set_port,
    4 => set_counters,
}

/// The file of each kind of object. Reading gives the id of the one that was last written.
macro_rules! objects {
    ($($id:literal => $kind:ident,)*) => {$(
        #[vtable]
        impl AttributeOperations<$id> for Directory {
            type Data = Self;

            fn show(this: &Self, page: &mut [u8; PAGE_SIZE]) -> Result<usize> {
                let id = this.simulator.lock().latest(Kind::$kind);
                id.map_or(Ok(0), |id| show(page, fmt!("{id}\n")))
            }

            fn store(this: &Self, page: &[u8]) -> Result {
                this.simulator.lock().set_object(Kind::$kind, text(page)?)
            }
        }
    )*};
}

objects! {
    5 => Pd,
    6 => Cq,
    7 => Mr,
    8 => Srq,
    9 => Qp,
}
