// SPDX-License-Identifier: GPL-2.0

//! The folders keep to what each may know, and no imports go round.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each folder, and the others that it may use.
const LAYERS: &[(&str, &str)] = &[
    ("model", ""),
    ("store", "model"),
    ("drivers", "model wire ring slot completions"),
    ("sources", "model drivers wire ring slot"),
    ("redact", "model drivers wire"),
    ("world", "model"),
    ("views", "model world"),
    ("rules", "model world"),
    ("diagnosis", "model world rules"),
    ("look", "model drivers sources world diagnosis"),
    (
        "recorder",
        "model store drivers sources world rules diagnosis look",
    ),
];

/// The path of a module or an item, from the root of the crate.
type Name = Vec<String>;

/// The words and signs of each module, without its comments and its tests.
fn modules() -> BTreeMap<Name, Vec<String>> {
    fn add(path: &Path, mut name: Name, all: &mut BTreeMap<Name, Vec<String>>) {
        if let Ok(entries) = fs::read_dir(path) {
            for path in entries.map(|entry| entry.unwrap().path()) {
                let stem = path.file_stem().unwrap().to_string_lossy().into_owned();
                if !["tests", "scene", "story", "bin", "lib", "main"].contains(&stem.as_str()) {
                    add(&path, [name.clone(), vec![stem]].concat(), all);
                }
            }
        } else if path.extension().is_some_and(|it| it == "rs") {
            name.retain(|segment| segment != "mod");
            all.insert(name, tokens(&fs::read_to_string(path).unwrap()));
        }
    }

    let mut all = BTreeMap::new();
    add(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        Name::new(),
        &mut all,
    );
    all
}

/// A word may have hyphens, as the identifier of a cause does.
fn tokens(text: &str) -> Vec<String> {
    let lines = text
        .lines()
        .take_while(|&line| line != "mod tests {" && line != "#[test]");
    let code = lines.filter(|line| !line.trim_start().starts_with("//"));
    let chars = Vec::from_iter(code.flat_map(|line| line.chars().chain([' '])));
    let is_word = |c: &char| c.is_alphanumeric() || "_-".contains(*c);
    let runs = chars.chunk_by(|a, b| (is_word(a) && is_word(b)) || (*a, *b) == (':', ':'));
    runs.map(String::from_iter).filter(|it| it != " ").collect()
}

/// Adds the paths of the tree of imports that `rest` begins with, and steps over it.
fn paths(rest: &mut &[String], mut path: Name, found: &mut Vec<Name>) {
    while let [first, tail @ ..] = *rest {
        *rest = tail;
        match first.as_str() {
            "{" => {
                while rest[0] != "}" {
                    paths(rest, path.clone(), found);
                    let end = rest.iter().position(|it| it == "," || it == "}").unwrap();
                    *rest = &rest[end + usize::from(rest[end] == ",")..];
                }
                *rest = &rest[1..];
                return;
            }
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            _ => path.push(first.clone()),
        }
        match *rest {
            [colons, tail @ ..] if colons == "::" => *rest = tail,
            _ => break,
        }
    }
    found.push(path);
}

/// Each module, and one that it uses. A name that is exported again counts where it is declared.
fn imports() -> BTreeSet<(Name, Name)> {
    let modules = modules();
    let declares = |module: &Name, item: &String| {
        let kinds = ["struct", "enum", "trait", "type", "fn", "const"];
        modules[module]
            .windows(2)
            .any(|it| kinds.contains(&it[0].as_str()) && it[1] == *item)
    };
    let mut imports = BTreeSet::new();
    for (module, tokens) in &modules {
        let (mut rest, mut found) = (tokens.as_slice(), Vec::new());
        while let [first, second, ..] = rest {
            match ["crate", "super"].contains(&first.as_str()) && second == "::" {
                true => paths(&mut rest, module.clone(), &mut found),
                false => rest = &rest[1..],
            }
        }
        for path in found.into_iter().filter(|path| !path.is_empty()) {
            let known = (1..=path.len()).rfind(|&end| modules.contains_key(&path[..end]));
            let (named, item) = path.split_at(known.unwrap_or(1));
            let mut below = modules.keys().filter(|it| it.starts_with(named));
            let home = item
                .first()
                .and_then(|item| below.find(|it| declares(it, item)));
            imports.insert((module.clone(), home.map_or(named.to_vec(), Name::clone)));
        }
    }
    imports
}

#[test]
fn imports_point_one_way() {
    let is_layer =
        |name: &str| ["wire", "cli"].contains(&name) || LAYERS.iter().any(|it| it.0 == name);
    for (user, used) in imports().into_iter().filter(|it| it.0[0] != it.1[0]) {
        if let Some((_, allowed)) = LAYERS.iter().find(|layer| layer.0 == user[0]) {
            let is_allowed = allowed.split(' ').any(|it| it == used[0]);
            assert!(is_allowed || !is_layer(&used[0]), "{user:?} uses {used:?}");
        }
    }
}

#[test]
fn the_modules_of_a_folder_import_each_other_in_no_cycle() {
    let among_siblings = imports().into_iter().filter_map(|(user, used)| {
        let fork = user.iter().zip(&used).position(|(a, b)| a != b)?;
        Some((user[..=fork].join("/"), used[..=fork].join("/")))
    });
    let mut edges = BTreeSet::from_iter(among_siblings);
    assert!(edges.len() > 100, "{edges:?}");
    // What nothing uses is in no cycle, and neither is what uses nothing.
    loop {
        let (users, used): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let count = edges.len();
        edges.retain(|edge| used.contains(&edge.0) && users.contains(&edge.1));
        if edges.len() == count {
            break;
        }
    }
    assert!(edges.is_empty(), "{edges:?}");
}

#[test]
fn a_family_of_causes_uses_no_other() {
    let is_family = |name: &Name| name[0] == "rules" && name.get(1).is_some_and(|it| it != "base");
    for (user, used) in imports().into_iter().filter(|it| is_family(&it.1)) {
        let is_own = user.get(..2) == used.get(..2);
        assert!(
            is_own || !["rules", "diagnosis"].contains(&user[0].as_str()),
            "{user:?} uses {used:?}"
        );
    }
}

#[track_caller]
fn never_say(folders: &[&str], words: &[&str]) {
    for (module, tokens) in modules()
        .iter()
        .filter(|it| folders.contains(&it.0[0].as_str()))
    {
        let said = tokens
            .iter()
            .find(|it| words.contains(&it.to_lowercase().as_str()));
        assert_eq!(said, None, "{module:?}");
    }
}

#[test]
fn what_reasons_from_facts_names_no_driver() {
    never_say(
        &["world", "views", "rules", "diagnosis"],
        &["rxe", "siw", "mlx5", "hns"],
    );
}

#[test]
fn only_the_rules_name_a_cause() {
    // The identifiers of one word are also plain English.
    let ids = rdmascope::rules::causes().map(|cause| cause.id);
    let ids = Vec::from_iter(ids.filter(|id| id.contains('-')));
    never_say(
        &["model", "store", "drivers", "sources", "world", "diagnosis"],
        &ids,
    );
}

#[test]
fn no_rule_reads_a_sentence() {
    for (module, tokens) in modules().iter().filter(|it| it.0[0] == "rules") {
        let reads = |it: &[String]| {
            it[0] == "." && ["summary", "starts_with", "ends_with"].contains(&it[1].as_str())
        };
        assert!(!tokens.windows(2).any(reads), "{module:?}");
    }
}
