// SPDX-License-Identifier: GPL-2.0

//! What mlx5's rings tell, in the cases that a guest cannot stage quickly.

use rdmascope::drivers::mlx5::rings::{History, Place, Sends};

const QPN: u8 = 9;
const CQ: Place = Place {
    address: 64,
    record: 0,
    entries: 4,
    stride: 64,
};
const SQ: Place = Place {
    address: 512,
    record: 8,
    entries: 8,
    stride: 64,
};

struct Owner {
    memory: [u8; 1024],
    posted: u16,
    completions: u32,
}

impl Owner {
    fn new() -> Self {
        let mut memory = [0; 1024];
        memory[64..320].chunks_mut(64).for_each(|it| it[63] = 0xf0);
        Self {
            memory,
            posted: 0,
            completions: 0,
        }
    }

    /// A send of 16 inline bytes.
    fn post(&mut self, is_signalled: bool) -> u16 {
        let (index, [high, low]) = (self.posted, self.posted.to_be_bytes());
        let block = &mut self.memory[512 + usize::from(index % 8) * 64..][..64];
        block[..12].copy_from_slice(&[
            0,
            high,
            low,
            0x0a,
            0,
            0,
            QPN,
            3,
            0,
            0,
            0,
            u8::from(is_signalled) << 3,
        ]);
        block[16..36].copy_from_slice(b"\x80\0\0\x10secretsecretsecr");
        self.posted = index.wrapping_add(1);
        self.memory[14..16].copy_from_slice(&self.posted.to_be_bytes());
        index
    }

    fn complete_and_poll(&mut self, qpn: u8, index: u16) {
        let entry = &mut self.memory[64 + self.completions as usize % 4 * 64..][..64];
        let ([high, low], lap) = (index.to_be_bytes(), (self.completions / 4 % 2) as u8);
        entry[56..].copy_from_slice(&[0x0a, 0, 0, qpn, high, low, 0, lap]);
        self.completions += 1;
        self.memory[..4].copy_from_slice(&self.completions.to_be_bytes());
    }

    fn look<T>(&self, at: impl Fn(&Sends, Option<&History>) -> T) -> T {
        let memory = |address: u64, out: &mut [u8]| {
            out.copy_from_slice(&self.memory[address as usize..][..out.len()]);
            Some(())
        };
        let sends = Sends {
            place: SQ,
            memory: &memory,
            qpn: QPN.into(),
            is_datagram: false,
            posted: self.posted,
        };
        at(&sends, History::read(&CQ, &memory, Some(false)).as_ref())
    }

    /// How many sends are certainly outstanding, and how many more may be.
    fn sends(&self) -> Option<(u32, u32)> {
        self.look(|sends, history| {
            sends
                .facts(history)
                .map(|(it, _)| (it.depth, it.unsignalled))
        })
    }
}

#[test]
fn an_unsignalled_send_is_outstanding_only_before_a_signalled_one() {
    let mut owner = Owner::new();
    owner.post(false);
    assert_eq!(owner.sends(), Some((0, 1)));
    let signalled = owner.post(true);
    owner.post(false);
    assert_eq!(owner.sends(), Some((2, 1)));
    owner.complete_and_poll(QPN, signalled);
    assert_eq!(owner.sends(), Some((0, 1)));
}

#[test]
fn the_depth_holds_as_both_rings_and_the_index_come_round() {
    let mut owner = Owner::new();
    for _ in 0..65_600 {
        let index = owner.post(true);
        assert_eq!(owner.sends(), Some((1, 0)), "{index}");
        owner.complete_and_poll(QPN, index);
    }
    assert_eq!(owner.sends(), Some((0, 0)));
}

#[test]
fn a_qp_whose_completions_were_overwritten_by_anothers_has_no_depth() {
    let mut owner = Owner::new();
    let index = owner.post(true);
    owner.complete_and_poll(QPN, index);
    (0..4).for_each(|index| owner.complete_and_poll(QPN + 1, index));
    assert_eq!(owner.sends(), None);
}

#[test]
fn inline_data_is_not_listed() {
    let mut owner = Owner::new();
    owner.post(true);
    let listing = owner.look(|sends, history| sends.listing(history)).unwrap();
    let has = |text: &[u8]| listing.windows(text.len()).any(|it| it == text);
    assert!(has(&16u32.to_le_bytes()) && !has(b"secr") && !has(b"rces"));
}
