// SPDX-License-Identifier: GPL-2.0

//! Raw records and named attributes. What the reader does not know, it cannot vouch for, and drops.

use std::convert::Infallible;

use super::stand_ins::StandIns;
use crate::drivers::{context::Listed, Driver};
use crate::model::{AttributeValue, Attributes, Bytes};
use crate::wire::{Header, RawSection, Record, Refusal, Value};

/// The one field that is shown in hexadecimal and is no secret.
const SYNDROME: &str = "aeth_syndrome";
/// Where the MR of a [`Refusal`] is said to begin.
const MR_START: u64 = 1 << 44;

/// The attributes that `driver` reads, with stand-ins for the addresses.
pub fn attributes(driver: &dyn Driver, all: &Attributes, stand_ins: &mut StandIns) -> Attributes {
    let Ok(kept) = Attributes::build(|builder| {
        for (name, value) in all.iter().filter(|it| driver.reads_attribute(it.0)) {
            let builder = builder.name(name.as_bytes());
            match value {
                AttributeValue::Number(number) => builder.number(number),
                AttributeValue::Negative(number) => builder.signed(number),
                AttributeValue::Text(text) => match text.parse() {
                    Ok(address) => builder.text(stand_ins.address(address).to_string().as_bytes()),
                    Err(_) => builder.text(text.as_bytes()),
                },
            }
        }
        Ok::<_, Infallible>(())
    });
    kept
}

/// The known fields of a card's record, or an empty one if it is not believed.
pub fn card(driver: &dyn Driver, object: Listed, stand_ins: &mut StandIns) -> Option<Bytes> {
    let record = match driver.context(object)? {
        Ok(context) => driver.record(
            object,
            context.known(|gid| stand_ins.gid(gid)),
            context.index,
        ),
        Err(_) => Vec::new(),
    };
    Some(Bytes(record.into()))
}

/// A record of rxe's with stand-ins, or an empty one if it cannot be decoded.
pub fn rxe(raw: &[u8], stand_ins: &mut StandIns) -> Bytes {
    let Ok(record) = Record::parse(raw) else {
        return Bytes::default();
    };
    let mut bytes = raw[..Header::SIZE].to_vec();
    for section in record.sections() {
        let length = section.bytes.len();
        bytes.extend(section.id.to_le_bytes());
        bytes.extend((length as u16).to_le_bytes());
        let end = bytes.len() + length;
        fields(section, stand_ins, &mut bytes);
        bytes.resize(end, 0);
    }
    Bytes(bytes.into())
}

fn fields(section: RawSection, stand_ins: &mut StandIns, to: &mut Vec<u8>) {
    // The distance from the MR is what tells by how much an access has missed it.
    let mr_start = section.get::<Refusal>().and_then(|it| it.mr_iova);
    let mut rest = section.bytes;
    for (field, value) in section.fields() {
        let Some((bytes, after)) = rest.split_at_checked(field.size) else {
            return;
        };
        rest = after;
        // An optional field starts with a byte that says whether it has a value.
        let (flag, content) = bytes.split_at(field.type_name.starts_with("Option").into());
        to.extend(flag);
        match value {
            Value::Absent => to.resize(to.len() + content.len(), 0),
            Value::Gid(gid) => to.extend(stand_ins.gid(gid.0.into()).octets()),
            Value::Hex(secret) if field.name != SYNDROME => {
                let stand_in = match (field.name, mr_start) {
                    ("addr" | "mr_iova", Some(start)) if secret.abs_diff(start) < MR_START / 16 => {
                        MR_START.wrapping_add(secret.wrapping_sub(start))
                    }
                    _ => stand_ins.secret(secret),
                };
                to.extend(&stand_in.to_le_bytes()[..content.len()]);
            }
            _ => to.extend(content),
        }
    }
}
