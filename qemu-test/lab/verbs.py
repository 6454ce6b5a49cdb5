# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our own verbs programs, from qemu-test/verbs."""

import functools
import re
import shutil
from contextlib import AbstractContextManager

from . import host, packages
from .errors import LabError
from .guest import Guest
from .paths import BUILD, ROOT
from .topology import End

TREE = BUILD / "verbs"


@functools.cache
def configure(new_rdma_core: bool = False) -> None:
    """With `new_rdma_core`, also for the programs that need it, which means fetching it."""
    options = [f"-DNEW_RDMA_CORE={packages.new_rdma_core()}"] if new_rdma_core else []
    with _locked():
        host.configure(ROOT / "qemu-test/verbs", TREE, *options)


def _locked() -> AbstractContextManager[None]:
    TREE.mkdir(parents=True, exist_ok=True)
    return host.locked(TREE, "another build of the verbs programs")


@functools.cache
def _build(name: str) -> None:
    configure()
    with _locked():
        host.run("ninja", "-C", TREE, name)


def install(name: str, *guests: Guest) -> str:
    """Put a program on the guests' path. They may have cached an older build directory."""
    _build(name)
    for guest in guests:
        shutil.copy(TREE / "bin" / name, guest.shared)
        guest.run(f"[ -e /usr/bin/{name} ] || cp /run/shared/{name} /usr/bin")
    return name


def between(name: str, ends: list[End]) -> str:
    """The start of a command line for a program that opens two devices of one guest."""
    for end in ends:
        end.guest.gid_index(end.address, end.device, end.prefix)
    return " ".join([install(name, ends[0].guest), *(end.device for end in ends)])


def test(ends: list[End], pattern: str, before: str = ":", timeout: float = 120) -> None:
    """Run the GoogleTest cases that match, in the shell that has just run `before`."""
    command = f"{between('verbs_test', ends)} --gtest_brief=1 '--gtest_filter={pattern}'"
    report = ends[0].guest.run(f"{before}\n{command}", timeout).stdout
    if not re.search(r"PASSED +\] [1-9]", report):
        raise LabError(f"no test matches {pattern}")
