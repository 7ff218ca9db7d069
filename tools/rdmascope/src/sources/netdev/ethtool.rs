// SPDX-License-Identifier: GPL-2.0

//! A network device's own statistics, as `ethtool -S` gives them. Only an ioctl has their values.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, OwnedFd};
use std::{io, mem, ptr, slice};

use rustix::mm::{mmap_anonymous, mprotect, munmap, MapFlags, MprotectFlags, ProtFlags};
use rustix::net::{socket, AddressFamily, SocketType};

const GSTRINGS: u32 = 0x1b;
const GSTATS: u32 = 0x1d;
const GSSET_INFO: u32 = 0x37;
const SS_STATS: u32 = 1;
const NAME_BYTES: usize = 32;
/// Room for 131,071 names, and a multiple of any page size. Only what is written is ever backed.
const ROOM: usize = 4 << 20;

/// [`ROOM`] bytes, and as many after them that cannot be touched.
///
/// The kernel writes as many entries as the device has at that moment, whatever the caller expects.
/// Here too many end in `EFAULT`, where they would overrun a `Vec`.
struct Fenced(*mut libc::c_void);

impl Fenced {
    fn new() -> io::Result<Self> {
        let (none, private) = (ProtFlags::empty(), MapFlags::PRIVATE);
        // SAFETY: With no address given, the mapping replaces nothing.
        let this = Self(unsafe { mmap_anonymous(ptr::null_mut(), 2 * ROOM, none, private) }?);
        // SAFETY: That is the first half of the new mapping, to which there is no reference.
        unsafe { mprotect(this.0, ROOM, MprotectFlags::READ | MprotectFlags::WRITE) }?;
        Ok(this)
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: These bytes are mapped, writable and initialised until `self` is dropped, and
        // the only way to them is through `self`, which is borrowed.
        unsafe { slice::from_raw_parts_mut(self.0.cast(), ROOM) }
    }

    /// Sends a command of these `words`, and leaves the answer in their place.
    fn send(&mut self, via: &OwnedFd, name: &str, words: &[u32]) -> io::Result<&[u8]> {
        let command = Vec::from_iter(words.iter().flat_map(|it| it.to_ne_bytes()));
        self.bytes()[..command.len()].copy_from_slice(&command);

        // SAFETY: An `ifreq` is integers and a raw pointer, for which zeros are valid.
        let mut request: libc::ifreq = unsafe { mem::zeroed() };
        for (to, from) in request.ifr_name[..libc::IFNAMSIZ - 1]
            .iter_mut()
            .zip(name.bytes())
        {
            *to = from as libc::c_char;
        }
        request.ifr_ifru.ifru_data = self.0.cast();
        // SAFETY: The kernel uses `request`, and writes upwards from `ifru_data`: into the bytes
        // of `self`, which is borrowed, until it meets the fence.
        if unsafe { libc::ioctl(via.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(self.bytes())
    }

    /// Sends a `header` that ends in a count, and gives that many entries of `size` bytes.
    fn list(
        &mut self,
        via: &OwnedFd,
        name: &str,
        header: &[u32],
        size: usize,
    ) -> io::Result<&[u8]> {
        let (header, entries) = self.send(via, name, header)?.split_at(4 * header.len());
        let count = header.last_chunk().map_or(0, |&it| u32::from_ne_bytes(it));
        let entries = entries.get(..(count as usize).saturating_mul(size));
        entries.ok_or(io::ErrorKind::InvalidData.into())
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: `new` made this mapping, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(self.0, 2 * ROOM) };
    }
}

pub fn statistics(netdev: &str, wanted: fn(&str) -> bool) -> io::Result<Vec<(String, u64)>> {
    let via = socket(AddressFamily::UNIX, SocketType::DGRAM, None)?;
    let (mut names, mut values) = (Fenced::new()?, Fenced::new()?);
    // The kernel logs a warning if it is asked for the statistics of a device that counts 0.
    let mut query = [GSSET_INFO, 0, 0, 0, 0];
    // The low half of a mask of 64 bits.
    query[2 + usize::from(cfg!(target_endian = "big"))] = 1 << SS_STATS;
    if names.send(&via, netdev, &query)?[16..20] == [0; 4] {
        return Ok(Vec::new());
    }
    let names = names.list(&via, netdev, &[GSTRINGS, SS_STATS, 0], NAME_BYTES)?;
    let values = values.list(&via, netdev, &[GSTATS, 0], 8)?;
    if names.len() / NAME_BYTES != values.len() / 8 {
        return Err(io::Error::other(
            "their number changed while they were read",
        ));
    }
    let pairs = names.chunks(NAME_BYTES).zip(values.chunks(8));
    let statistics = pairs.filter_map(|(name, value)| {
        let name = std::str::from_utf8(name.split(|&byte| byte == 0).next()?).ok()?;
        let value = u64::from_ne_bytes(*value.first_chunk()?);
        wanted(name).then(|| (name.into(), value))
    });
    Ok(statistics.collect())
}
