# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""clang-tidy, which takes minutes, with a memory of the input that it has passed."""

import functools
import hashlib
import shlex
import shutil
from pathlib import Path

from lab import ROOT, LabError, host
from lab.paths import CACHE

PASSED = CACHE / "clang-tidy"  # an empty file for each digest


@functools.cache
def _version() -> bytes:
    return hashlib.sha256(Path(shutil.which("clang-tidy") or "").read_bytes()).digest()


def _digest(command: dict[str, str], checks: Path) -> str:
    """Of all that decides the verdict. It is the same in every checkout."""
    argv = shlex.split(command["command"])
    del argv[argv.index("-o"):argv.index("-o") + 2]
    _, *sources = shlex.split(host.run(*argv, "-M").replace("\\\n", " "))
    digest = hashlib.sha256(_version())
    digest.update(shlex.join([*argv, *sources]).replace(str(ROOT), "").encode())
    for file in checks, *map(Path, sources):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def findings(tree: Path, command: dict[str, str], checks: Path) -> str:
    """For an entry of the tree's compile_commands.json."""
    try:
        stamp = PASSED / _digest(command, checks)
        if not stamp.exists():
            host.run("clang-tidy", "--quiet", f"--config-file={checks}", "-p", tree,
                     command["file"])
            PASSED.mkdir(parents=True, exist_ok=True)
            stamp.touch()
    except LabError as error:
        return str(error)
    return ""
