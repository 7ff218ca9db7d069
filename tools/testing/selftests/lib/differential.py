# SPDX-License-Identifier: GPL-2.0
"""Runs programs on the unpatched modules and on ours, and compares what they see."""

import functools
import unittest
from collections.abc import Callable
from typing import Any

from lib import guest

type Program = Callable[..., object]
type Programs = type[unittest.TestCase]


def sees(
    expected: object, *, on_stock: object = None, **arguments: Any
) -> Callable[[Program], Program]:
    """Declares what a method returns for those arguments, on both stacks.

    `on_stock` declares a correction, which its patch and Documentation/differences.rst must name.
    """

    def declare(program: Program) -> Program:
        run = arguments, expected, expected if on_stock is None else on_stock
        vars(program).setdefault("runs", []).append(run)
        return program

    return declare


def _test(name: str, arguments: dict[str, Any], expected: object) -> Program:
    return lambda self: self.assertEqual(getattr(self, name)(**arguments), expected)


def _case(programs: Programs, stock: bool) -> Programs:
    members: dict[str, object] = {"__module__": programs.__module__}
    for name, program in vars(programs).items():
        for arguments, patched, unpatched in getattr(program, "runs", ()):
            label = "_".join(["test", name, *map(str, arguments.values())])
            members[label] = _test(name, arguments, unpatched if stock else patched)
    if stock:
        members["setUpClass"] = classmethod(
            lambda case: case.enterClassContext(guest.stock_stack())
        )
    return type("Stock" if stock else "Patched", (programs,), members)


def _load(programs: Programs, loader: unittest.TestLoader, *_: object) -> unittest.TestSuite:
    # The debug kernel would report the unpatched modules' own faults.
    stacks = [False] if guest.DEBUG else [False, True]
    return unittest.TestSuite(loader.loadTestsFromTestCase(_case(programs, it)) for it in stacks)


def on_both_stacks(programs: Programs) -> Callable[..., unittest.TestSuite]:
    """A module's `load_tests`, which makes two tests of each declaration."""
    return functools.partial(_load, programs)
