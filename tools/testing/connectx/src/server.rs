// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The model's threads: one for each card's vfio-user socket, one for each client of the control
//! socket, and one for the timers. They share one lock.

use crate::{
    card::Card,
    fabric::{Fabric, NAMES},
    pci::{BAR_SIZE, CONFIG_SIZE, VECTORS},
    Time,
};
use std::{
    error::Error,
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    sync::{mpsc, Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Instant,
};
use vfio_bindings::bindings::vfio::*;
use vfio_user::{DmaMapFlags, DmaUnmapFlags, IrqInfo, Server, ServerBackend, ServerRegion};

struct Shared {
    powered_on: Instant,
    /// The model, and the time until which the timers' thread sleeps.
    state: Mutex<(Fabric, Time)>,
    earlier: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, (Fabric, Time)> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.0.set_time(self.powered_on.elapsed());
        state
    }

    /// What a change sets off starts on this thread, which saves a doorbell a switch of threads.
    fn change<T>(&self, change: impl FnOnce(&mut Fabric) -> T) -> T {
        let (fabric, alarm) = &mut *self.lock();
        let result = change(fabric);
        if let Some(due) = fabric.run().filter(|due| due < alarm) {
            *alarm = due;
            self.earlier.notify_one();
        }
        result
    }

    fn keep_time(&self) {
        // The lock is not fair, so it is left free for a moment even when there is work.
        const PAUSE: Time = Time::from_micros(20);
        loop {
            let mut state = self.lock();
            state.1 = state.0.run().unwrap_or(Time::MAX);
            let sleep = state.1.saturating_sub(self.powered_on.elapsed()).max(PAUSE);
            drop(self.earlier.wait_timeout(state, sleep));
        }
    }

    fn obey(&self, mut client: &UnixStream) -> io::Result<()> {
        const LONGEST_LINE: u64 = 1024;
        let (mut lines, mut line) = (BufReader::new(client), Vec::new());
        while lines
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)?
            > 0
        {
            let answer = match line.ends_with(b"\n") {
                true => self.change(|fabric| fabric.control(&String::from_utf8_lossy(&line))),
                false => lines
                    .skip_until(b'\n')
                    .map(|_| Err("the line is too long".into()))?,
            };
            match answer {
                Ok(text) => writeln!(client, "ok {text}")?,
                Err(text) => writeln!(client, "error {text}")?,
            }
            line.clear();
        }
        Ok(())
    }
}

struct Function {
    shared: Arc<Shared>,
    index: usize,
}

impl Function {
    fn card<T>(&self, change: impl FnOnce(&mut Card) -> T) -> io::Result<T> {
        Ok(self
            .shared
            .change(|fabric| change(&mut fabric.cards[self.index])))
    }
}

impl ServerBackend for Function {
    fn region_read(&mut self, region: u32, offset: u64, data: &mut [u8]) -> io::Result<()> {
        self.card(|card| match region {
            VFIO_PCI_CONFIG_REGION_INDEX => {
                card.config
                    .read(offset as usize, data, card.hca.settings.lanes)
            }
            _ => card.read_bar(offset % BAR_SIZE, data),
        })
    }

    fn region_write(&mut self, region: u32, offset: u64, data: &[u8]) -> io::Result<()> {
        self.card(|card| match region {
            VFIO_PCI_CONFIG_REGION_INDEX => card.config.write(offset as usize, data),
            _ => card.write_bar(offset, data),
        })
    }

    fn dma_map(
        &mut self,
        flags: DmaMapFlags,
        offset: u64,
        address: u64,
        size: u64,
        file: Option<File>,
    ) -> io::Result<()> {
        // ROMs and other devices' registers are out of the card's reach.
        let Some(file) = file.filter(|_| flags.contains(DmaMapFlags::READ_WRITE)) else {
            return Ok(());
        };
        self.card(|card| {
            let mut memory = card.hca.memory.clone();
            memory
                .map(address, size as usize, Some((file, offset)))
                .map(|()| card.use_memory(memory))
        })?
    }

    fn dma_unmap(&mut self, flags: DmaUnmapFlags, address: u64, size: u64) -> io::Result<()> {
        self.card(|card| {
            let mut memory = card.hca.memory.clone();
            match flags.contains(DmaUnmapFlags::UNMAP_ALL) {
                true => memory = Default::default(),
                false => memory.unmap(address, size),
            }
            card.use_memory(memory);
        })
    }

    fn reset(&mut self) -> io::Result<()> {
        self.card(Card::reset)
    }

    fn set_irqs(
        &mut self,
        kind: u32,
        _: u32,
        start: u32,
        count: u32,
        files: Vec<File>,
    ) -> io::Result<()> {
        let (start, count) = match (kind, count) {
            (VFIO_PCI_MSIX_IRQ_INDEX, 0) => (0, VECTORS),
            (VFIO_PCI_MSIX_IRQ_INDEX, _) => (start as usize, count as usize),
            _ => return Ok(()),
        };
        let mut files = files.into_iter();
        self.card(|card| {
            for vector in (start..VECTORS).take(count) {
                card.hca.events.interrupts.connect(vector, files.next());
            }
        })
    }
}

fn listen(path: &Path) -> Result<Server, vfio_user::Error> {
    let interrupts = (0..VFIO_PCI_NUM_IRQS).map(|index| IrqInfo {
        index,
        flags: VFIO_IRQ_INFO_EVENTFD,
        count: match index {
            VFIO_PCI_MSIX_IRQ_INDEX => VECTORS as u32,
            // It is never raised, but QEMU warns if there is none.
            VFIO_PCI_ERR_IRQ_INDEX => 1,
            _ => 0,
        },
    });
    let regions = (0..VFIO_PCI_NUM_REGIONS).map(|index| {
        let size = match index {
            VFIO_PCI_BAR0_REGION_INDEX => BAR_SIZE,
            VFIO_PCI_CONFIG_REGION_INDEX => CONFIG_SIZE as u64,
            _ => 0,
        };
        let region_info = vfio_region_info {
            argsz: size_of::<vfio_region_info>() as u32,
            flags: if size > 0 {
                VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE
            } else {
                0
            },
            index,
            size,
            ..Default::default()
        };
        ServerRegion {
            region_info,
            sparse_areas: Vec::new(),
            mmap_fd: None,
        }
    });
    Server::new(path, true, interrupts.collect(), regions.collect())
}

/// Makes a socket for each card in `directory`, and lastly `control`. Returns when QEMU leaves.
pub fn serve(directory: &Path) -> Result<(), Box<dyn Error>> {
    let shared = Arc::new(Shared {
        powered_on: Instant::now(),
        state: Mutex::default(),
        earlier: Condvar::new(),
    });
    let (report, ended) = mpsc::channel();
    for (index, name) in NAMES.into_iter().enumerate() {
        let (server, report) = (listen(&directory.join(name))?, report.clone());
        let mut function = Function {
            shared: shared.clone(),
            index,
        };
        thread::spawn(move || {
            report.send(server.run(&mut function).map_err(|error| error.to_string()))
        });
    }
    let (control, timers) = (
        UnixListener::bind(directory.join("control"))?,
        shared.clone(),
    );
    thread::spawn(move || timers.keep_time());
    thread::spawn(move || {
        for client in control.incoming().flatten() {
            let shared = shared.clone();
            thread::spawn(move || shared.obey(&client));
        }
    });
    Ok(ended.recv()??)
}
