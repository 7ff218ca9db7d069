// SPDX-License-Identifier: GPL-2.0

//! Turning values, and text that others chose, into text that is safe to show.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

/// Whether a terminal would act on `c`, or reorder or hide text because of it.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}'
                | '\u{200b}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}'
                | '\u{feff}'
        )
}

/// Spells out every character of `text` that [`is_active`], as `\n` or `\u{1b}`.
///
/// A process chooses its own name, and any string in a snapshot may have been edited. Applying
/// this twice changes nothing more.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_active(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// A size in binary units, as `512B`, `4.0KiB` or `1.5GiB`.
pub fn size(bytes: u64) -> String {
    if bytes < 1024 {
        return format!("{bytes}B");
    }
    let mut value = bytes as f64 / 1024.0;
    for unit in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
        // Anything above this would be rounded to 1024.0.
        if value < 1023.95 {
            return format!("{value:.1}{unit}");
        }
        value /= 1024.0;
    }
    format!("{value:.1}EiB")
}

/// Nanoseconds since 1970, as `2026-01-31T12:00:00.000Z`.
pub fn time(time_ns: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(time_ns);
    humantime::format_rfc3339_millis(time).to_string()
}

/// A length of time in its largest unit, as `40ms`, `3.2s` or `5h`.
pub fn span(ns: u64) -> String {
    match ns / 1_000_000_000 {
        0 => format!("{}ms", ns / 1_000_000),
        1..10 => format!("{:.1}s", ns as f64 / 1e9),
        seconds @ 10..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// What the system calls the error `number`.
pub fn errno(number: i32) -> String {
    // The kernel's own, which drivers let out and the C library has no words for.
    const ENOTSUPP: i32 = 524;

    if number == ENOTSUPP {
        return "Operation is not supported (ENOTSUPP)".into();
    }
    crate::Error::from(std::io::Error::from_raw_os_error(number)).to_string()
}

/// A count with its noun, as `1 QP` or `2 QPs`.
pub fn plural(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// A count with its digits in threes, as `2,000`.
pub fn thousands(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}

/// The text in a field that is padded with NULs.
pub fn from_c(field: &[u8]) -> String {
    let text = field.split(|&byte| byte == 0).next().unwrap_or(field);
    String::from_utf8_lossy(text).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn active_characters_are_spelled_out() {
        let escaped = safe("a\n\t\x1b[2J\u{9b}\u{202e}\x7f");
        assert_eq!(escaped, r"a\n\t\u{1b}[2J\u{9b}\u{202e}\u{7f}");
        assert_eq!(safe(&escaped), escaped);
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        assert_eq!(safe("\"né\" 数据"), "\"né\" 数据");
    }

    #[test]
    fn sizes_use_the_largest_unit_that_fits() {
        assert_eq!(size(1023), "1023B");
        assert_eq!(size(1024), "1.0KiB");
        assert_eq!(size((1 << 20) - 1), "1.0MiB");
        assert_eq!(size(3 << 29), "1.5GiB");
        assert_eq!(size(u64::MAX), "16.0EiB");
    }
}
