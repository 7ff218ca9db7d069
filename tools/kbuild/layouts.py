#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""layouts.py VMLINUX MODULES: checks that MODULES/updates changes no other module's structures.

BTF has every structure that a module embeds or reaches, as it was compiled. A structure that
one of ours lays out anew must be known only to the modules that are replaced.
"""

import lzma
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

type Layouts = set[tuple[str, str]]


def layouts(path: Path, base: Path | None = None) -> Layouts:
    """The name and the text of each structure and union, with its members' offsets and sizes."""
    with tempfile.NamedTemporaryFile() as plain:
        plain.write(lzma.open(path).read() if path.suffix == ".xz" else path.read_bytes())
        plain.flush()
        command = ["pahole", "-F", "btf", *([f"--btf_base={base}"] if base else []), plain.name]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    found = re.finditer(r"^((?:struct|union) \w+) \{$.*?^\}", text, re.MULTILINE | re.DOTALL)
    return {(match[1], match[0]) for match in found}


def of_modules(paths: list[Path], vmlinux: Path) -> dict[str, Layouts]:
    with ProcessPoolExecutor() as pool:
        names = (path.name.split(".")[0] for path in paths)
        return dict(zip(names, pool.map(layouts, paths, repeat(vmlinux)), strict=True))


def main() -> None:
    vmlinux, modules = map(Path, sys.argv[1:])
    builtin = layouts(vmlinux)
    ours = of_modules(list(modules.glob("updates/*.ko")), vmlinux)
    stock = of_modules(list(modules.glob("kernel/**/*.ko*")), vmlinux)
    changed = set()
    for name in ours.keys() & stock.keys():
        before = stock[name] | builtin
        anew = {kind for kind, _ in ours[name] - before}
        changed |= {layout for layout in before if layout[0] in anew}

    staying = {name: own - builtin for name, own in stock.items() if name not in ours}
    staying["vmlinux"] = builtin
    if not changed or "mlx5_ib" not in staying:
        sys.exit("layouts.py: the modules' BTF was not read")
    faults = [
        f"{kind} has changed, and {', '.join(users[:3])} would use the old one"
        for kind, text in sorted(changed)
        if (users := [name for name, known in staying.items() if (kind, text) in known])
    ]
    print(f"{len(changed)} structures differ from Debian's; {len(staying) - 1} modules stay")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
