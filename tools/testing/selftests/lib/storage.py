# SPDX-License-Identifier: GPL-2.0
"""The kernel's own NVMe target and NFS server, over RDMA."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lib import guest

NFS_PORT = 20049


def _mount(stack: contextlib.ExitStack, *arguments: str) -> None:
    guest.run("mount", *arguments)
    stack.callback(guest.run, "umount", arguments[-1])


@contextlib.contextmanager
def nvme_target(address: str, backing: str = "/dev/ram0") -> Iterator[Path]:
    """Serves `backing` as the subsystem "disk". Gives the link that puts that on its port."""
    with contextlib.ExitStack() as stack:

        def make(path: Path, **settings: str) -> Path:
            path.mkdir()
            stack.callback(path.rmdir)
            for name, value in settings.items():
                (path / name).write_text(value)
            return path

        if not os.path.ismount("/sys/kernel/config"):
            _mount(stack, "-t", "configfs", "none", "/sys/kernel/config")
        config = Path("/sys/kernel/config/nvmet")
        subsystem = make(config / "subsystems/disk", attr_allow_any_host="1")
        is_file = str(int(os.path.isfile(backing)))
        make(subsystem / "namespaces/1", device_path=backing, buffered_io=is_file, enable="1")
        port = make(
            config / "ports/1",
            addr_trtype="rdma",
            addr_adrfam="ipv4",
            addr_traddr=address,
            addr_trsvcid="4420",
        )
        link = port / "subsystems/disk"
        link.symlink_to(subsystem)
        stack.callback(link.unlink, missing_ok=True)
        yield link


@contextlib.contextmanager
def nvme_controller(address: str, *options: str) -> Iterator[str]:
    """Connects to that subsystem, and gives its block device."""
    guest.run("nvme", "connect", "-t", "rdma", "-a", address, "-s", 4420, "-n", "disk", *options)
    try:
        guest.wait_until(Path("/dev/nvme0n1").exists, "the namespace")
        yield "/dev/nvme0n1"
    finally:
        guest.run("nvme", "disconnect", "-n", "disk")


def start_nfsd() -> None:
    """Starts the server's threads, which `rpc.nfsd 0` stops."""
    guest.run("rpc.nfsd", "-N", "3", "--grace-time=10", f"--rdma={NFS_PORT}", "1")


@contextlib.contextmanager
def nfs_mount(address: str) -> Iterator[tuple[Path, Path]]:
    """Gives a directory that is exported, and where it is mounted."""
    with contextlib.ExitStack() as stack:
        exported, mounted = (stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(2))
        _mount(stack, "-t", "tmpfs", "none", "/var/lib/nfs")
        _mount(stack, "-t", "tmpfs", "none", exported)
        _mount(stack, "-t", "nfsd", "none", "/proc/fs/nfsd")
        Path("/var/lib/nfs/etab").touch()
        guest.run("exportfs", "-io", "rw,fsid=0,insecure,no_root_squash", f"*:{exported}")
        stack.callback(guest.run, "exportfs", "-ua")
        # It complains that there is no rpcbind, which version 4 does without.
        mountd = subprocess.Popen(["rpc.mountd", "-F", "-N", "3"], stderr=subprocess.DEVNULL)
        stack.callback(stack.enter_context(mountd).kill)
        start_nfsd()
        stack.callback(guest.run, "rpc.nfsd", "0")
        _mount(stack, "-t", "nfs4", "-o", f"rdma,port={NFS_PORT},retry=0", f"{address}:/", mounted)
        yield Path(exported), Path(mounted)
