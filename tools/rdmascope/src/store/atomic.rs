// SPDX-License-Identifier: GPL-2.0

//! Replacing a file in one step.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{linkat, AtFlags, CWD};

use crate::{Error, Result};

/// Makes `path` hold what `fill` writes, with permissions `mode`, or leaves it as it was.
///
/// A device or a pipe, such as `/dev/stdout`, is simply written to.
pub fn write_atomically(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let written = match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => {
            File::create(path).and_then(|file| buffered(&file, fill))
        }
        // Replace what a symbolic link points to, not the link.
        Ok(_) => fs::canonicalize(path).and_then(|target| replace(&target, mode, fill)),
        Err(_) => replace(path, mode, fill),
    };
    written.map_err(|error| Error::io(format_args!("cannot write {}", path.display()), &error))
}

fn buffered(file: &File, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    fill(&mut out)?;
    out.flush()
}

fn replace(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty());
    let dir = dir.unwrap_or(Path::new("."));
    fs::metadata(dir)?;
    let complete = |file: &File| {
        buffered(file, fill)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()
    };
    let mut names = tempfile::Builder::new();
    names.prefix(".rdmascope-").suffix(".tmp");

    let temporary = match unnamed(dir) {
        // The file gets a name only once it is whole, so not even SIGKILL leaves half of it.
        Some((file, link)) => {
            complete(&file)?;
            let name = |name: &Path| Ok(linkat(CWD, &link, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
            names.make_in(dir, name)?.into_temp_path()
        }
        None => {
            let named = names.tempfile_in(dir)?;
            complete(named.as_file())?;
            named.into_temp_path()
        }
    };
    Ok(temporary.persist(path)?)
}

/// A file in `dir` that has no name, and the path to link it from, where both can be had.
fn unnamed(dir: &Path) -> Option<(File, String)> {
    let mut options = File::options();
    options
        .write(true)
        .mode(0o600)
        .custom_flags(libc::O_TMPFILE);
    let file = options.open(dir).ok()?;
    let link = format!("/proc/self/fd/{}", file.as_raw_fd());
    Path::new(&link).exists().then_some((file, link))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("out");
        fs::write(&path, "old").unwrap();
        let error = write_atomically(&path, 0o600, |out| {
            out.write_all(&[0; 1 << 20])?;
            Err(io::Error::from_raw_os_error(libc::ENOSPC))
        });
        assert!(error
            .unwrap_err()
            .to_string()
            .ends_with("out: No space left on device"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_symbolic_link_is_written_through() {
        let dir = tempfile::tempdir().unwrap();
        let (target, link) = (dir.path().join("target"), dir.path().join("link"));
        fs::write(&target, "old").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        write_atomically(&link, 0o640, |out| out.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), "new");
        assert_eq!(
            fs::metadata(&target).unwrap().permissions().mode() & 0o777,
            0o640
        );
    }
}
