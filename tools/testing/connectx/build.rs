// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Turns the kernel's `mlx5_ifc.h`, which `MLX5_IFC` names, into constants: a module for each
//! structure with the place of each field, and the commands' opcodes.

use std::{collections::HashMap, env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::var("MLX5_IFC")
        .map_err(|_| "set MLX5_IFC to the path of Linux's include/linux/mlx5/mlx5_ifc.h")?;
    println!("cargo::rerun-if-env-changed=MLX5_IFC");
    println!("cargo::rerun-if-changed={path}");
    let header = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let header = without_comments(&header);
    let code = structures(&header)? + &opcodes(&header)?;
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("ifc.rs"),
        code,
    )?)
}

fn without_comments(text: &str) -> String {
    let code = text
        .split("/*")
        .map(|part| part.split_once("*/").map_or(part, |(_, code)| code));
    code.collect()
}

fn number(text: &str) -> Option<usize> {
    match text.strip_prefix("0x") {
        Some(digits) => usize::from_str_radix(digits, 16).ok(),
        None if text.is_empty() => Some(0),
        None => text.parse().ok(),
    }
}

/// The name and width of a member such as `u8 gid[16][0x8]`. In this header a `u8` is one bit.
fn member<'a>(text: &'a str, widths: &HashMap<&str, usize>) -> Option<(&'a str, Option<usize>)> {
    let (unit, declarator) = match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["u8", declarator] => (Some(1), declarator),
        ["struct" | "union", kind, declarator] => (widths.get(kind).copied(), declarator),
        _ => return None,
    };
    let mut parts = declarator.split('[');
    let name = parts.next()?;
    let count: Option<usize> = parts
        .map(|part| number(part.trim_end_matches(']')))
        .product();
    Some((name, unit.zip(count).map(|(unit, count)| unit * count)))
}

/// A structure is followed as far as its members are plain, and has a size only if all are.
fn structures(header: &str) -> Result<String, std::fmt::Error> {
    let (mut code, mut widths) = (String::new(), HashMap::new());
    for definition in header.split("\n};") {
        let Some((keyword, rest)) = ["\nstruct ", "\nunion "]
            .into_iter()
            .find_map(|keyword| Some((keyword.trim(), definition.split_once(keyword)?.1)))
        else {
            continue;
        };
        let Some((kind, body)) = rest.split_once(" {") else {
            continue;
        };
        let Some(name) = kind
            .strip_prefix("mlx5_ifc_")
            .and_then(|name| name.strip_suffix("_bits"))
        else {
            continue;
        };
        writeln!(code, "pub mod {} {{ use super::Field;", name.to_lowercase())?;
        let (mut end, mut all) = (Some(0), String::new());
        for text in body.split(';').filter(|text| !text.trim().is_empty()) {
            let (Some((name, width)), Some(before)) = (member(text, &widths), end) else {
                end = None;
                break;
            };
            let bit = if keyword == "union" { 0 } else { before };
            end = width.map(|width| before.max(bit + width));
            if !name.starts_with("reserved") {
                let (constant, width) = (name.to_uppercase(), width.unwrap_or(0));
                writeln!(
                    code,
                    "pub const {constant}: Field = Field::bits({bit}, {width});"
                )?;
                write!(all, "({name:?}, {constant}),")?;
            }
        }
        if let Some(end) = end {
            widths.insert(kind, end);
            writeln!(code, "pub const SIZE_IN_BYTES: usize = {};", end / 8)?;
        }
        writeln!(code, "pub const BY_NAME: &[(&str, Field)] = &[{all}]; }}")?;
    }
    Ok(code)
}

fn opcodes(header: &str) -> Result<String, std::fmt::Error> {
    let (mut code, mut all) = (String::from("pub mod op {\n"), String::new());
    for line in header
        .lines()
        .filter_map(|line| line.trim().strip_prefix("MLX5_CMD_OP_"))
    {
        let Some((name, value)) = line.split_once('=') else {
            continue;
        };
        let (name, value) = (name.trim(), value.trim().trim_end_matches(','));
        let constant = name
            .strip_prefix('2')
            .map_or(name.into(), |rest| format!("TO_{rest}"));
        writeln!(code, "pub const {constant}: u32 = {value};")?;
        write!(all, "({name:?}, {constant}),")?;
    }
    writeln!(code, "pub const BY_NAME: &[(&str, u32)] = &[{all}]; }}")?;
    Ok(code)
}
