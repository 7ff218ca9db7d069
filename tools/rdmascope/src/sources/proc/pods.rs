// SPDX-License-Identifier: GPL-2.0

//! The names of pods, which the kubelet gives to the folders of their logs.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs;
use std::path::Path;

use crate::model::Process;

/// Each pod's `NAMESPACE/NAME` by its UID. A folder is `NAMESPACE_NAME_UID`, and no part has a `_`.
fn by_uid(logs: &Path) -> HashMap<String, String> {
    let parse = |folder: fs::DirEntry| {
        let folder = folder.file_name().into_string().ok()?;
        let (namespace, rest) = folder.split_once('_')?;
        let (name, uid) = rest.split_once('_')?;
        Some((uid.into(), format!("{namespace}/{name}")))
    };
    let folders = fs::read_dir(logs).into_iter().flatten().flatten();
    folders.filter_map(parse).collect()
}

pub fn name(processes: &mut [Process]) {
    let names = LazyCell::new(|| by_uid(Path::new("/var/log/pods")));
    for process in processes {
        process.pod = process.pod_uid().and_then(|uid| names.get(&uid).cloned());
    }
}
