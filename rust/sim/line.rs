// SPDX-License-Identifier: GPL-2.0

//! The words of a line that is written to configfs. Every fault is `EINVAL`.

use core::net::Ipv6Addr;
use kernel::{
    prelude::*,
    str::CString,
    sync::Arc, //
};

/// The first word, and the rest.
pub(crate) fn split(line: &str) -> (&str, &str) {
    line.split_once(|c: char| c.is_ascii_whitespace())
        .unwrap_or((line, ""))
}

/// Gives each `key=value` to `set`, and logs the first that is refused.
pub(crate) fn each(settings: &str, mut set: impl FnMut(&str, &str) -> Result) -> Result {
    for word in settings.split_ascii_whitespace() {
        let result = word
            .split_once('=')
            .ok_or(EINVAL)
            .and_then(|(key, value)| set(key, value));
        if result == Err(EINVAL) {
            pr_info!(
                "bad setting: {}\n",
                kernel::str::BStr::from_bytes(shortened(word))
            );
        }
        result?;
    }
    Ok(())
}

fn shortened(word: &str) -> &[u8] {
    word.as_bytes().get(..80).unwrap_or(word.as_bytes())
}

/// A number that fits `T`, in decimal or with `0x`.
pub(crate) fn number<T: TryFrom<u64>>(text: &str) -> Result<T> {
    let (digits, radix) = text
        .strip_prefix("0x")
        .map_or((text, 10), |digits| (digits, 16));
    let number = u64::from_str_radix(digits, radix).map_err(|_| EINVAL)?;
    number.try_into().map_err(|_| EINVAL)
}

/// A number of at most `max`.
pub(crate) fn up_to(text: &str, max: u32) -> Result<u32> {
    Some(number(text)?)
        .filter(|&number| number <= max)
        .ok_or(EINVAL)
}

pub(crate) fn flag(text: &str) -> Result<bool> {
    Ok(up_to(text, 1)? == 1)
}

/// One of `names`, or any number.
pub(crate) fn named<T: TryFrom<u64>>(text: &str, names: &[(&str, u32)]) -> Result<T> {
    match names.iter().find(|(name, _)| *name == text) {
        Some(&(_, value)) => u64::from(value).try_into().map_err(|_| EINVAL),
        None => number(text),
    }
}

/// An errno that user space knows, or 0 for none.
pub(crate) fn error(text: &str) -> Result<Option<Error>> {
    let errno = up_to(text, kernel::bindings::EHWPOISON)? as c_int;
    Ok((errno != 0).then(|| Error::from_errno(-errno)))
}

/// The members of a list with commas. An empty text has none.
pub(crate) fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(move |_| !text.is_empty())
}

pub(crate) fn gid(text: &str) -> Result<Ipv6Addr> {
    text.parse().map_err(|_| EINVAL)
}

/// A C string, unless the text is empty.
pub(crate) fn string(text: &str) -> Result<Option<Arc<CString>>> {
    if text.is_empty() {
        return Ok(None);
    }
    Ok(Some(Arc::new(
        CString::try_from_fmt(fmt!("{text}"))?,
        GFP_KERNEL,
    )?))
}
