# SPDX-License-Identifier: GPL-2.0
"""libibverbs and the PD library in this process, for tests that watch a single system call."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int, c_uint32, c_void_p
from typing import Any

from lib import guest


class _Context(ctypes.Structure):
    """The start of struct ibv_context."""

    _fields_ = (("device", c_void_p), ("ops", c_void_p * 32), ("cmd_fd", c_int))


class _Pd(ctypes.Structure):
    """struct ibv_pd."""

    _fields_ = (("context", c_void_p), ("handle", c_uint32))


_library = ctypes.CDLL("librdma-pd-share.so.1", use_errno=True)


def _declare(name: str, result: Any, *arguments: Any) -> Any:
    """A function that raises OSError where C returns NULL or -1."""

    def check(value: Any, *_: object) -> Any:
        if value is None or value == -1:
            raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
        return value

    function = getattr(_library, name)
    function.restype, function.argtypes, function.errcheck = result, arguments, check
    return function


_device_list = _declare("ibv_get_device_list", POINTER(c_void_p), c_void_p)
_device_name = _declare("ibv_get_device_name", c_char_p, c_void_p)
_open = _declare("ibv_open_device", c_void_p, c_void_p)
_close = _declare("ibv_close_device", c_int, c_void_p)
alloc_pd = _declare("ibv_alloc_pd", c_void_p, c_void_p)
export_pd = _declare("rdma_pd_export", c_int, c_void_p)
import_pd = _declare("rdma_pd_import", c_void_p, c_void_p, c_int)
release_pd = _declare("rdma_pd_release", c_int, c_void_p)


@contextlib.contextmanager
def context(device: str = guest.DEVICE) -> Iterator[int]:
    """A struct ibv_context, which is closed after the block with all that it holds."""
    devices, index = _device_list(None), 0
    while devices[index] and _device_name(devices[index]) != device.encode():
        index += 1
    if not devices[index]:
        raise AssertionError(f"no RDMA device named {device}")
    opened = _open(devices[index])
    try:
        yield opened
    finally:
        _close(opened)


def command_fd(opened: int) -> int:
    """The file that takes a context's ioctls."""
    return int(_Context.from_address(opened).cmd_fd)


def handle(pd: int) -> int:
    """The kernel's name for a PD, within its context."""
    return int(_Pd.from_address(pd).handle)
