# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's packages that this machine does not install, and guests use."""

import functools
import shlex
from pathlib import Path

from . import host
from .errors import LabError
from .guest import Guest
from .paths import BUILD, ROOT

_STORAGE = BUILD / "guest-packages/storage"
_LIBRARIES = "usr/lib/x86_64-linux-gnu"


def unpack_storage_tools(guest: Guest) -> None:
    """nfs-utils and open-iscsi, which scripts/setup has fetched."""
    if not (_STORAGE / "complete").exists():
        raise LabError("the tools for NFS and iSER are missing: run scripts/setup test")
    guest.run(f"""
        [ ! -e /run/storage-tools ] || exit 0
        shopt -s nullglob
        for package in {shlex.quote(str(_STORAGE))}/*.deb; do
            dpkg-deb --fsys-tarfile $package |
                tar -x -C / --keep-directory-symlink --exclude=./usr/share
        done
        touch /run/storage-tools""", timeout=120)


@functools.cache
def new_rdma_core() -> Path:
    """The root of rdma-core 45 or later. The first use fetches it."""
    return Path(host.run(ROOT / "scripts/new-rdma-core", show_errors=True).strip())


def with_new_rdma_core(command: str) -> str:
    """A guest's command, run with those libraries. libibverbs has its providers' path built in."""
    bind = shlex.join(["mount", "--bind", f"{new_rdma_core()}/{_LIBRARIES}", f"/{_LIBRARIES}"])
    return shlex.join(["unshare", "--mount", "sh", "-ec", f"{bind}; exec {command}"])
