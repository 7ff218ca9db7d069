// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The work request that changes a key. It registers user memory, binds windows and invalidates.

use crate::{
    field::{Field, Fields},
    ifc::mkc,
    key::{Access, Keys, Span, User, ANY_QP},
};

const INLINE: Field = Field::bits(0, 1);
const MUST_BE_VALID: Field = Field::bits(1, 1);
const MUST_BE_FREE: Field = Field::bits(2, 1);
const HAS_OFFSET: Field = Field::bits(3, 1);
const MUST_BE_BOUND_HERE: Field = Field::bits(4, 1);
const OCTOWORDS: Field = Field::bytes(4, 2);
const OFFSET_LOW: Field = Field::bytes(6, 2);
const MASK: Field = Field::bytes(8, 8);
const OFFSET_HIGH: Field = Field::bytes(16, 4);
const CONTEXT: Field = Field::bytes(48, 64);
const TRANSLATIONS: Field = Field::bytes(112, 0);

/// The bit of the mask that asks for each field.
const CHANGES: [(u32, Field); 13] = [
    (0, mkc::LEN),
    (1, mkc::LOG_PAGE_SIZE),
    (6, mkc::START_ADDR),
    (7, mkc::PD),
    (8, mkc::EN_RINVAL),
    (13, mkc::MKEY_7_0),
    (14, mkc::QPN),
    (17, mkc::LR),
    (18, mkc::LW),
    (19, mkc::RR),
    (20, mkc::RW),
    (21, mkc::A),
    (29, mkc::FREE),
];

impl Keys {
    /// `request` is what follows the control segment. Only the driver's own QP is `privileged` to
    /// change the keys of other protection domains.
    pub fn change(&mut self, key: u32, request: &[u8], user: User, privileged: bool) -> Option<()> {
        let mut translations = vec![0; 16 * request.number(OCTOWORDS) as usize];
        if request.flag(INLINE) {
            translations.put(Field::bytes(0, 0), request.onward(TRANSLATIONS));
        } else if !translations.is_empty() {
            let list = Span::parse(request.onward(TRANSLATIONS));
            // Linux 5.10 keeps the list in another protection domain than its QP's.
            let pd = match privileged {
                true => self
                    .by_index
                    .get(list.key >> 8)
                    .ok()?
                    .context
                    .number(mkc::PD),
                false => user.pd,
            };
            self.read(
                list,
                Access::LocalRead,
                User { pd, ..user },
                &mut translations,
            )?;
        }

        let key = self.by_index.get_mut(key >> 8).ok()?;
        let context = &mut key.context;
        let forbidden = if context.flag(mkc::FREE) {
            MUST_BE_VALID
        } else {
            MUST_BE_FREE
        };
        let allowed = context.flag(mkc::UMR_EN)
            && !request.flag(forbidden)
            && (privileged || context.number(mkc::PD) == user.pd)
            && (!request.flag(MUST_BE_BOUND_HERE)
                || [ANY_QP, user.qpn].contains(&context.number(mkc::QPN)));
        let offset = match request.flag(HAS_OFFSET) {
            true => (request.wide(OFFSET_HIGH) << 16) | request.wide(OFFSET_LOW),
            false => 0,
        };
        // The list is padded to 64 bytes, which the key need not have room for.
        let end = 16 * offset as usize + translations.len();
        if !allowed || end > key.translations.0.len().next_multiple_of(64) {
            return None;
        }
        key.translations
            .0
            .put(Field::bytes(16 * offset as usize, 0), &translations);
        for (_, field) in CHANGES
            .into_iter()
            .filter(|(bit, _)| (request.wide(MASK) >> bit) & 1 != 0)
        {
            context.take_over(request.onward(CONTEXT), &[field]);
        }
        Some(())
    }
}
