// SPDX-License-Identifier: GPL-2.0

//! A directory with a snapshot of each host, written whole or not at all.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::{TempDir, TempPath};

use super::replace::{kind_of, may_replace, Kind};
use super::snapshot;
use crate::model::Snapshot;
use crate::{Error, Result};

/// The first file of a redacted set.
const FIRST_STAND_IN: &str = "host1.json.gz";
const REDACT_TOGETHER: &str =
    "save every host's with `rdmascope snapshot DIR/`, and then run `rdmascope snapshot --redact \
     --from DIR/ NEW/`";

/// The files in `directory`, by name. It leaves out hidden ones, directories, pipes and devices.
pub fn files_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |error| Error::io(format_args!("cannot read {}", directory.display()), &error);
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        // A link that leads nowhere may be all that is left of a host's snapshot.
        let is_special = fs::metadata(entry.path()).is_ok_and(|it| !it.is_file());
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && !is_special {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// A host chooses its own name, which must not lead out of the directory or hide the file.
fn file_name(host: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let is_unfit = |it: char| !(it.is_alphanumeric() || "-_.".contains(it));
    let stem = match host.trim_start_matches('.') {
        "" => "_".into(),
        name => name.replace(is_unfit, "_"),
    };
    // A set may have one for each network namespace of a host.
    let (mut name, mut count) = (format!("{stem}.json.gz"), 1);
    while is_taken(&name) {
        count += 1;
        name = format!("{stem}+{count}.json.gz");
    }
    name
}

/// Snapshots that wait out of sight until [`NewSet::publish`].
pub struct NewSet<'a> {
    directory: &'a Path,
    staging: TempDir,
    is_redacted: bool,
    /// Each file's name, and whether it may replace one that is there.
    files: BTreeMap<String, bool>,
}

impl<'a> NewSet<'a> {
    /// Makes `directory`, which must not hold any of the `inputs`: a new file could replace one.
    pub fn new(directory: &'a Path, inputs: &[PathBuf]) -> Result<Self> {
        let name = directory.display();
        let made = fs::create_dir_all(directory).and_then(|()| fs::canonicalize(directory));
        let made = made.map_err(|error| Error::io(format_args!("cannot make {name}"), &error))?;
        let is_inside = |it| fs::canonicalize(it).is_ok_and(|it| it.parent() == Some(&made));
        if inputs.iter().any(is_inside) {
            let error = Error::new(format!("{name} holds the snapshots that are read"));
            return Err(error.remedy("name another directory"));
        }
        let staging = TempDir::with_prefix_in(".rdmascope-", directory);
        Ok(Self {
            staging: staging
                .map_err(|it| Error::io(format_args!("cannot write in {name}"), &it))?,
            directory,
            is_redacted: false,
            files: BTreeMap::new(),
        })
    }

    /// Gives the path that `new` will have.
    pub fn add(&mut self, new: &Snapshot) -> Result<PathBuf> {
        let name = file_name(&new.host.name, |it| self.files.contains_key(it));
        let path = self.directory.join(&name);
        may_replace(&path, Kind::Snapshot, "rdmascope why")?;
        self.is_redacted |= new.host.redacted.is_some();
        // Stand-ins repeat from one redaction to the next, so a name does not tell whose a file is.
        let replaces = new.host.redacted.is_none()
            || snapshot::load(&path).is_ok_and(|old| old.is_of_the_moment_of(new));
        snapshot::save(&self.staging.path().join(&name), new)?;
        self.files.insert(name, replaces);
        Ok(path)
    }

    fn of_another_redaction(&self) -> Error {
        let name = self.directory.display();
        Error::new(format!(
            "{name} holds a redacted snapshot of something else"
        ))
        .remedy(REDACT_TOGETHER)
    }

    /// Fails if the directory would have redacted snapshots beside others.
    fn check_neighbours(&self) -> Result<()> {
        let replaced = self.files.iter().filter(|it| *it.1);
        let replaced = HashSet::<_>::from_iter(replaced.map(|it| self.directory.join(it.0)));
        // A thousand hosts may be writing here, so each opens no more than it must.
        let neighbours = match self.is_redacted {
            true => files_in(self.directory)?,
            false => vec![self.directory.join(FIRST_STAND_IN)],
        };
        for path in neighbours.iter().filter(|&it| !replaced.contains(it)) {
            if !matches!(kind_of(path), Ok(Some(Kind::Snapshot))) {
                continue;
            }
            if snapshot::load(path).is_ok_and(|it| it.host.redacted.is_some()) {
                return Err(self.of_another_redaction());
            }
            if self.is_redacted {
                let name = self.directory.display();
                return Err(
                    Error::new(format!("{name} holds snapshots that are not redacted")).remedy(
                        format!(
                            "to redact those, run `rdmascope snapshot --redact --from {name} NEW/`"
                        ),
                    ),
                );
            }
        }
        Ok(())
    }

    pub fn publish(self) -> Result<()> {
        self.check_neighbours()?;
        // Each is removed again when it is dropped.
        let mut added = Vec::new();
        for (name, &replaces) in &self.files {
            let path = self.directory.join(name);
            let (staged, is_new) = (
                TempPath::try_from_path(self.staging.path().join(name))?,
                !path.exists(),
            );
            let moved = match replaces {
                true => staged.persist(&path),
                false => staged.persist_noclobber(&path),
            };
            moved.map_err(|it| match it.error.kind() {
                std::io::ErrorKind::AlreadyExists => self.of_another_redaction(),
                _ => Error::io(format_args!("cannot write {}", path.display()), &it.error),
            })?;
            added.extend(is_new.then(|| TempPath::try_from_path(path)).transpose()?);
        }
        added.iter_mut().for_each(|it| it.disable_cleanup(true));
        Ok(())
    }
}

#[test]
fn a_hosts_name_makes_one_visible_file_of_its_own() {
    let mut names: Vec<String> = Vec::new();
    for host in ["n1.example", "../a/b", "", "n1.example"] {
        names.push(file_name(host, |name| names.iter().any(|it| it == name)));
    }
    assert_eq!(
        names.join(" "),
        "n1.example.json.gz _a_b.json.gz _.json.gz n1.example+2.json.gz"
    );
}
