#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""imports.py FILE...: prints those files, and the modules below this directory that they import."""

import modulefinder
import os
import sys


def main() -> None:
    files = set(sys.argv[1:])
    for script in sys.argv[1:]:
        finder = modulefinder.ModuleFinder(path=[".", os.path.dirname(script)])
        finder.run_script(script)
        files |= {path for it in finder.modules.values() if (path := vars(it)["__file__"])}
    print(*sorted(set(map(os.path.relpath, files))), sep="\n")


if __name__ == "__main__":
    main()
