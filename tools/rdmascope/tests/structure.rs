// SPDX-License-Identifier: GPL-2.0

//! The folders keep to what each may know.

use std::fs;
use std::path::{Path, PathBuf};

/// Each folder, and the others that it may use.
const LAYERS: [(&str, &[&str]); 8] = [
    ("model", &[]),
    ("store", &["model"]),
    ("drivers", &["model", "wire"]),
    ("sources", &["model", "drivers", "wire"]),
    ("world", &["model"]),
    ("analysis", &["model", "world"]),
    ("redact", &["model", "drivers", "wire"]),
    (
        "cli",
        &[
            "model", "store", "drivers", "sources", "analysis", "redact", "wire", "world",
        ],
    ),
];

fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![(path.into(), fs::read_to_string(path).unwrap())],
    }
}

fn folder(name: &str) -> Vec<(PathBuf, String)> {
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

#[test]
fn imports_point_one_way() {
    for (name, allowed) in LAYERS {
        for (path, text) in folder(name)
            .iter()
            .filter(|(path, _)| !path.ends_with("tests.rs"))
        {
            // What follows `crate::`: one name, or a list in braces.
            let used = text.split("crate::").skip(1).flat_map(|rest| {
                let list = rest
                    .strip_prefix('{')
                    .and_then(|list| list.split('}').next());
                list.unwrap_or(rest)
                    .split(',')
                    .take(list.map_or(1, str::len))
            });
            for import in used {
                let first = import
                    .trim()
                    .split(|c: char| !c.is_alphanumeric())
                    .next()
                    .unwrap();
                let is_layer = first == "wire" || LAYERS.iter().any(|layer| layer.0 == first);
                assert!(
                    !is_layer || first == name || allowed.contains(&first),
                    "{path:?} uses {first}"
                );
            }
        }
    }
}

#[test]
fn the_analysis_names_no_driver() {
    for (path, text) in ["analysis", "world"].into_iter().flat_map(folder) {
        let text = text.to_lowercase();
        let mut words = text.split(|c: char| !c.is_alphanumeric());
        assert_eq!(
            words.find(|word| ["rxe", "wire", "siw", "mlx5", "hns"].contains(word)),
            None,
            "{path:?}"
        );
    }
}
