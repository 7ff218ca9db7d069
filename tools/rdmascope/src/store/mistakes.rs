// SPDX-License-Identifier: GPL-2.0

//! Files that people give in place of the one that a command needs, and the way out of each.

use crate::Error;

const TAR_MAGIC_OFFSET: usize = 257;

/// What `text` is, if it is a file that people give by mistake.
pub fn recognize(text: &[u8]) -> Option<Error> {
    if text
        .get(TAR_MAGIC_OFFSET..)
        .is_some_and(|rest| rest.starts_with(b"ustar"))
    {
        return Some(Error::new("this is a tar archive").remedy(
            "unpack it with `tar -xf`, and give a file in it; `why --from` takes a whole directory",
        ));
    }
    // A prompt or a warning may come first.
    text.split(|&byte| byte == b'\n').take(100).find_map(|line| {
        let mut words = line.trim_ascii().splitn(3, |&byte| byte == b' ');
        match (words.next()?, words.next()?) {
            ([first, .., b':'], [b'{', b'"', ..] | [b'[', b'{', ..] | b"{" | b"[") if *first != b'"' => Some(
                Error::new("its lines start with a host's name, as pdsh and clush write them")
                    .remedy("make a file for each host, as with `dshbak -d DIR < FILE`"),
            ),
            (b"link" | b"dev", _) | ([.., b':'], b"link" | b"dev") => Some(Error::new("this is `rdma`'s output as plain text").remedy(
                "save it with `rdma -j -r` for `rdmascope raw`; other commands need `rdmascope snapshot`",
            )),
            _ => None,
        }
    })
}
