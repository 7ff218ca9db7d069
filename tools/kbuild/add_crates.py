#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""add_crates.py SOURCE OBJECTS: adds our modules to the rust-project.json on standard input.

The kernel's generator finds only crates that sit beside their Kbuild file.
"""

import json
import re
import sys
from pathlib import Path


def main() -> None:
    source, objects = map(Path, sys.argv[1:])
    project = json.load(sys.stdin)
    crates = project["crates"]
    index = {crate["display_name"]: number for number, crate in enumerate(crates)}
    # Each Kbuild file, and where its build puts what it generates.
    builds = {"Kbuild": objects / "rust/bindings", "rust/Kbuild": objects / "sim/bindings"}
    modules = [
        (module, name, generated)
        for kbuild, generated in builds.items()
        for module, name in re.findall(r"rust_module,(\w+),(\w+)", (source / kbuild).read_text())
    ]
    for module, name, generated in modules:
        crates.append(
            {
                "display_name": module,
                "root_module": str(source / "rust" / name / f"{module}.rs"),
                "source": {
                    "include_dirs": [str(source / "rust"), str(objects)],
                    "exclude_dirs": [],
                },
                "is_workspace_member": True,
                "edition": crates[index["kernel"]]["edition"],
                "cfg": crates[index["kernel"]]["cfg"],
                "deps": [{"crate": index[n], "name": n} for n in ("core", "kernel", "pin_init")],
                "env": {
                    "RUST_MODFILE": module,
                    "RUST_MOD_BINDINGS": str(source / "rust/bindings/declare.rs"),
                    "RUST_BINDINGS": str(generated / f"{name}_generated.rs"),
                    "RUST_DOCTESTS": str(generated / f"{name}_doctests_generated.rs"),
                },
            }
        )
    json.dump(project, sys.stdout, indent=1)


if __name__ == "__main__":
    main()
