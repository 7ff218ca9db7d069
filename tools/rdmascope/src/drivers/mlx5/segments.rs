// SPDX-License-Identifier: GPL-2.0

//! A resource dump: a run of segments, one of which holds the object's context.

use std::iter;

const COMMAND: u16 = 0xfffa;
const END: u16 = 0xfffb;
const ERROR: u16 = 0xfffc;
/// A resource's payload, and an error's text, start here.
const PAYLOAD: usize = 16;

fn at<const N: usize>(segment: &[u8], offset: usize) -> Result<[u8; N], Box<str>> {
    let bytes = segment.get(offset..).and_then(<[u8]>::first_chunk);
    bytes.copied().ok_or("a segment is cut short".into())
}

/// Each segment's type and bytes, up to the one that ends the dump.
fn segments(mut rest: &[u8]) -> impl Iterator<Item = Result<(u16, &[u8]), Box<str>>> {
    iter::from_fn(move || {
        let mut next = || {
            let length = 4 * usize::from(u16::from_be_bytes(at(rest, 0)?));
            let kind = u16::from_be_bytes(at(rest, 2)?);
            let split = rest.split_at_checked(length).filter(|_| length > 0);
            let (segment, after) = split.ok_or("its segments' lengths do not add up")?;
            rest = after;
            Ok((kind, segment))
        };
        Some(next()).filter(|segment| !matches!(segment, Ok((END, _))))
    })
}

/// The index of the resource in `dump`, and the output of the firmware's query of it.
pub fn resource(dump: &[u8]) -> Result<(u32, &[u8]), Box<str>> {
    let (mut wanted, mut found) = (None, None);
    for segment in segments(dump) {
        let (kind, segment) = segment?;
        let payload = segment.get(PAYLOAD..).unwrap_or_default();
        match kind {
            // Firmware chooses the type, and only the command that it echoes says which.
            COMMAND => wanted = Some(u16::from_be_bytes(at(segment, 4)?)),
            ERROR => {
                let text = payload.split(|&byte| byte == 0).next().unwrap_or_default();
                return Err(format!("the firmware says: {}", String::from_utf8_lossy(text)).into());
            }
            _ if Some(kind) == wanted && found.is_none() => {
                found = Some((u32::from_be_bytes(at(segment, 8)?), payload));
            }
            _ => {}
        }
    }
    match found {
        Some((_, [0, ..])) | None => found.ok_or("it has no segment of the resource".into()),
        Some(_) => Err("the firmware's query failed".into()),
    }
}

pub fn dump(index: u32, output: &[u8]) -> Vec<u8> {
    const RESOURCE: u16 = 1;
    let head = |bytes: usize, kind: u16| [(bytes / 4) as u16, kind].map(u16::to_be_bytes).concat();
    [
        &head(8, COMMAND)[..],
        &RESOURCE.to_be_bytes(),
        &[0; 2],
        &head(PAYLOAD + output.len(), RESOURCE),
        &[0, index, 0].map(u32::to_be_bytes).concat(),
        output,
        &head(4, END),
    ]
    .concat()
}
