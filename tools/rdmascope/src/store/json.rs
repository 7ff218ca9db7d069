// SPDX-License-Identifier: GPL-2.0

//! Writing JSON.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Writes `value` as one line of printable ASCII.
///
/// JSON lets a string hold DEL, C1 controls and direction marks as they are, and a terminal acts
/// on those. Pure ASCII also survives a tool that guesses a file's encoding wrongly.
pub fn write(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut out, Ascii))?;
    out.write_all(b"\n")
}

struct Ascii;

impl Formatter for Ascii {
    #[inline]
    fn write_string_fragment<W>(&mut self, out: &mut W, fragment: &str) -> io::Result<()>
    where
        W: Write + ?Sized,
    {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        escape(out, fragment)
    }
}

#[cold]
fn escape<W: Write + ?Sized>(out: &mut W, fragment: &str) -> io::Result<()> {
    fragment.encode_utf16().try_for_each(|unit| match unit {
        ..0x7f => out.write_all(&[unit as u8]),
        _ => write!(out, "\\u{unit:04x}"),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_string_becomes_printable_ascii_and_comes_back() {
        let name = "a\"\n\x1b\x7f\u{9b}é🦀";
        let mut out = Vec::new();
        super::write(&mut out, &name).unwrap();
        let expected = r#""a\"\n\u001b\u007f\u009b\u00e9\ud83e\udd80""#;
        assert_eq!(out, format!("{expected}\n").as_bytes());
        assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), name);
    }
}
