# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""clang-tidy, which takes minutes, with a memory of the input that it has passed."""

import functools
import hashlib
import shlex
from pathlib import Path

from lab import ROOT, LabError, host
from lab.paths import CACHE

PASSED = CACHE / "clang-tidy"  # an empty file for each digest


@functools.cache
def _version(root: Path) -> bytes:
    return bytes.fromhex(host.run("sha256sum", "/usr/bin/clang-tidy", root=root).split()[0])


def _read(file: Path, root: Path) -> bytes:
    return (root / file.relative_to("/") if file.is_relative_to("/usr") else file).read_bytes()


def _digest(command: dict[str, str], checks: Path, root: Path) -> str:
    """Of all that decides the verdict. It is the same in every checkout."""
    argv = shlex.split(command["command"])
    del argv[argv.index("-o"):argv.index("-o") + 2]
    _, *sources = shlex.split(host.run(*argv, "-M", root=root).replace("\\\n", " "))
    digest = hashlib.sha256(_version(root))
    digest.update(shlex.join([*argv, *sources]).replace(str(ROOT), "").encode())
    for file in checks, *map(Path, sources):
        digest.update(_read(file, root))
    return digest.hexdigest()


def findings(tree: Path, command: dict[str, str], checks: Path, root: Path) -> str:
    """For an entry of the tree's compile_commands.json, with the tools of that root."""
    try:
        stamp = PASSED / _digest(command, checks, root)
        if not stamp.exists():
            host.run("clang-tidy", "--quiet", f"--config-file={checks}", "-p", tree,
                     command["file"], root=root)
            PASSED.mkdir(parents=True, exist_ok=True)
            stamp.touch()
    except LabError as error:
        return str(error)
    return ""
