# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our own verbs programs, from qemu-test/verbs."""

import functools
import re
import shutil
from pathlib import Path

from . import host
from .errors import LabError
from .guest import Guest
from .paths import BUILD, ROOT
from .topology import End

SOURCE = ROOT / "qemu-test/verbs"


@functools.cache
def built(name: str, system: Path | None) -> Path:
    """Each suite builds its own, against its own rdma-core."""
    tree = BUILD / (f"verbs-{system.parent.name}" if system else "verbs")
    tree.mkdir(parents=True, exist_ok=True)
    with host.locked(tree, "another build of the verbs programs"):
        if not (tree / "build.ninja").exists():
            host.configure(SOURCE, tree, root=system)
        host.run("ninja", "-C", tree, name, root=system)
    return tree / "bin" / name


def install(name: str, *guests: Guest) -> str:
    """Put a program on the guests' path. They may have cached an older build directory."""
    for guest in guests:
        shutil.copy(built(name, guest.kernel.system), guest.shared)
        guest.run(f"[ -e /usr/bin/{name} ] || cp /run/shared/{name} /usr/bin")
    return name


def between(name: str, ends: list[End]) -> str:
    """The start of a command line for a program that opens two devices of one guest."""
    for end in ends:
        if not end.by_lid:
            end.guest.gid_index(end.address, end.device, end.prefix)
    return " ".join([install(name, ends[0].guest), *(end.device for end in ends)])


def test(ends: list[End], pattern: str, before: str = ":", timeout: float = 120) -> None:
    """Run the GoogleTest cases that match, in the shell that has just run `before`."""
    command = f"{between('verbs_test', ends)} --gtest_brief=1 '--gtest_filter={pattern}'"
    report = ends[0].guest.run(f"{before}\n{command}", timeout).stdout
    if not re.search(r"PASSED +\] [1-9]", report):
        raise LabError(f"no test matches {pattern}")
