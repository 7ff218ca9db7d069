// SPDX-License-Identifier: GPL-2.0

//! A device's limits, from nldev's summary. Asking the device itself would take a verbs context.

use std::collections::BTreeMap;

use super::collector::Collector;
use super::netlink::{Attr, Fields, Query};
use super::uapi::{attr, cmd};
use crate::model::{Charge, Device, ObjectKind};
use crate::Result;

impl Collector<'_> {
    pub(super) fn limits(&mut self, device: &mut Device) -> Result<()> {
        let summary = self.summary(device);
        device.limits = summary.map_err(|error| error.context("cannot read its limits"))?;
        // An older kernel gives no maximum.
        device.limits.retain(|_, charge| charge.limit.is_some());
        Ok(())
    }

    /// How many objects of each kind `device` has. Counting them asks nothing of the card.
    pub(super) fn summary(&mut self, device: &Device) -> Result<BTreeMap<String, Charge>> {
        let query = Query::new(cmd::RES_GET).u32(attr::DEV_INDEX, device.index);
        let mut summary = BTreeMap::new();
        self.nldev.get(&query.with_private_qps(), |reply| {
            summary = parse(reply)?;
            Ok(())
        })?;
        Ok(summary)
    }
}

fn parse(reply: Attr<'_>) -> Result<BTreeMap<String, Charge>> {
    let mut charges = BTreeMap::new();
    for entry in Fields::parse(reply)?.table(attr::RES_SUMMARY) {
        let (mut name, mut used, mut limit) = (None, None, None);
        for field in entry?.children() {
            let field = field?;
            match field.kind {
                attr::RES_SUMMARY_ENTRY_NAME => name = Some(field.string().replace("cm_id", "cm")),
                attr::RES_SUMMARY_ENTRY_CURR => used = Some(field.u64()?),
                attr::RES_SUMMARY_ENTRY_MAX => limit = Some(field.u64()?),
                _ => {}
            }
        }
        let is_kind = |name: &String| ObjectKind::ALL.iter().any(|kind| kind.name() == name);
        if let (Some(name), Some(used)) = (name.filter(is_kind), used) {
            charges.insert(name, Charge { used, limit });
        }
    }
    Ok(charges)
}

#[cfg(test)]
mod tests {
    use netlink_packet_core::{DefaultNla, Emitable};

    use super::*;

    fn nest(kind: u16, children: &[DefaultNla]) -> DefaultNla {
        let mut value = vec![0; children.buffer_len()];
        children.emit(&mut value);
        DefaultNla::new(kind, value)
    }

    fn entry(name: &str, used: u64, limit: Option<u64>) -> DefaultNla {
        let number = |kind, value: u64| DefaultNla::new(kind, value.to_ne_bytes().into());
        let mut fields = vec![
            DefaultNla::new(attr::RES_SUMMARY_ENTRY_NAME, format!("{name}\0").into()),
            number(attr::RES_SUMMARY_ENTRY_CURR, used),
        ];
        fields.extend(limit.map(|limit| number(attr::RES_SUMMARY_ENTRY_MAX, limit)));
        nest(attr::RES_SUMMARY + 1, &fields)
    }

    #[test]
    fn each_known_kind_has_its_count_and_any_maximum() {
        let entries = [
            entry("qp", 3, Some(10)),
            entry("cm_id", 4, None),
            entry("comp_cntr", 0, Some(8)),
        ];
        let summary = nest(attr::RES_SUMMARY, &entries);
        let mut reply = vec![0; summary.buffer_len()];
        summary.emit(&mut reply);
        let charge = |used, limit| Charge { used, limit };
        assert_eq!(
            parse(Attr::nest(&reply)).unwrap(),
            [
                ("qp".into(), charge(3, Some(10))),
                ("cm".into(), charge(4, None))
            ]
            .into()
        );
    }
}
