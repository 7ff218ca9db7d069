// SPDX-License-Identifier: GPL-2.0

//! Where a command's data comes from: this machine, or files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use indicatif::ProgressBar;

use super::{parallel, progress};
use crate::model::{Snapshot, Topic};
use crate::sources::{DeviceFilter, Request};
use crate::store::{Earlier, Keep, Stream};
use crate::{look, store, Error, Result};

/// The options `--from`, `--device` and `--exclude-device`.
#[derive(Clone)]
pub struct Source {
    /// The snapshots to read; none for this machine.
    pub files: Vec<PathBuf>,
    /// The files that were not named, but found in a directory.
    found: HashSet<PathBuf>,
    pub devices: DeviceFilter,
    keep: Keep,
}

fn files_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let files = store::set::files_in(directory)?;
    if files.is_empty() {
        let name = directory.display();
        return Err(Error::new(format!("{name}: the directory holds no file"))
            .remedy("put a snapshot of each host in it"));
    }
    Ok(files)
}

impl Source {
    /// Reads `paths`, each a file or a directory of them.
    pub fn new(
        paths: Vec<PathBuf>,
        device: Option<String>,
        excluded: Vec<Pattern>,
    ) -> Result<Self> {
        let (mut files, mut found) = (Vec::new(), HashSet::new());
        for path in &paths {
            match path.is_dir() {
                true => files.extend(files_in(path)?),
                false => files.push(path.clone()),
            }
        }
        found.extend(files.iter().cloned());
        paths.iter().for_each(|path| _ = found.remove(path));
        Ok(Self {
            files,
            found,
            devices: DeviceFilter {
                only: device,
                excluded,
            },
            keep: Earlier::Whole.into(),
        })
    }

    /// The same, for a command that needs less than all of a file.
    pub fn keeping(&self, keep: impl Into<Keep>) -> Self {
        Self {
            keep: keep.into(),
            ..self.clone()
        }
    }

    pub fn is_live(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has_directory(&self) -> bool {
        !self.found.is_empty()
    }

    /// The devices that a recorder is to watch.
    pub fn to_record(&self) -> Result<&DeviceFilter> {
        match self.is_live() {
            true => Ok(&self.devices),
            false => {
                Err(Error::new("only this machine can be recorded").remedy("leave out --from"))
            }
        }
    }

    /// One snapshot that has at least one device. A file gives all it has, whatever `request` says.
    pub fn load(&self, request: Request) -> Result<Snapshot> {
        let snapshot = self.load_even_if_empty(request)?;
        if !snapshot.sample.devices.is_empty() {
            return Ok(snapshot);
        }
        if !self.devices.excluded.is_empty() {
            return Err(Error::no_device("--exclude-device leaves no RDMA device"));
        }
        if let Some(omission) = snapshot.omission(Topic::Devices) {
            return Err(
                Error::no_device("no RDMA device is visible here").remedy(&omission.message)
            );
        }
        Err(match self.is_live() {
            true => Error::no_device("no RDMA device is visible here").remedy(
                "load its driver, or make one with `rdma link add rxe0 type rxe netdev INTERFACE`",
            ),
            false => Error::no_device(format!("{} had no RDMA device", snapshot.host.name))
                .remedy("take the snapshot where `rdma link` shows one"),
        })
    }

    /// As [`Source::load`], for a command that has something to say without a device.
    pub fn load_even_if_empty(&self, request: Request) -> Result<Snapshot> {
        match self.files.as_slice() {
            [] => look::take(&request.on(&self.devices)),
            [path] => self.read(path),
            _ => Err(Error::new("this command reads one snapshot")
                .remedy("give --from one file, or use `why` or `diff` for several")),
        }
    }

    /// What `keep` leaves of each file, and why any in a directory could not be read.
    pub fn read_all<T: Send>(&self, keep: fn(Snapshot) -> T) -> Result<(Vec<T>, Vec<Error>)> {
        let bar = progress::of_reading(&self.files);
        let results = parallel::map(&self.files, |path| self.read_with(path, &bar).map(keep));
        let (mut snapshots, mut errors) = (Vec::new(), Vec::new());
        for (path, result) in self.files.iter().zip(results) {
            match result {
                Ok(kept) => snapshots.push(kept),
                Err(error) if self.found.contains(path) => errors.push(error),
                Err(error) => return Err(error),
            }
        }
        match snapshots.is_empty() && !errors.is_empty() {
            true => Err(errors.swap_remove(0).context("no file can be read")),
            false => Ok((snapshots, errors)),
        }
    }

    /// The snapshot in `path`, with only the chosen device.
    pub fn read(&self, path: &Path) -> Result<Snapshot> {
        self.read_with(path, &progress::of_reading(&[path]))
    }

    fn read_with(&self, path: &Path, bar: &ProgressBar) -> Result<Snapshot> {
        let stream = Stream::open_with(path, |file| bar.wrap_read(file))?;
        let mut snapshot = store::snapshot::load_from(stream, &self.keep)?;
        if let Some(name) = &self.devices.only {
            let kept = snapshot.sample.keep_device(name);
            kept.map_err(|error| error.context(path.display()))?;
            if let Some(earlier) = &mut snapshot.earlier {
                earlier.devices.retain(|device| device.name == *name);
            }
        }
        for sample in snapshot.earlier.iter_mut().chain([&mut snapshot.sample]) {
            sample.keep_devices(|name| !self.devices.excludes(name));
        }
        Ok(snapshot)
    }
}
