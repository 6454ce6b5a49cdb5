# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The folder of --output. QEMU keeps guests inside it; this is for what they leave there."""

import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SET_ID = stat.S_ISUID | stat.S_ISGID


def leads_out(folder: Path, path: Path) -> bool:
    """Whether the path enters the folder and leaves it again, as by a link of an earlier run's."""
    inside = folder.resolve()
    return (not path.resolve().is_relative_to(inside)
            and any(step.resolve().is_relative_to(inside) for step in path.absolute().parents
                    if ".." not in path.absolute().relative_to(step).parts))


@contextmanager
def lent(folder: Path) -> Iterator[None]:
    """Once the guests have ended, no program that they have written runs as its owner."""
    folder.mkdir(parents=True, exist_ok=True)
    began = time.time() - 1
    try:
        yield
    finally:
        for file in folder.rglob("*"):
            found = file.lstat()
            if stat.S_ISREG(found.st_mode) and found.st_mode & SET_ID and found.st_ctime >= began:
                file.chmod(stat.S_IMODE(found.st_mode) & ~SET_ID)
