# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Commands and locks on the host."""

import fcntl
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import LabError
from .paths import BUILD, ROOT

# kmod's tools are in sbin, which is not on an ordinary user's path. A parent make's
# variables and job server are not meant for the builds that we start.
ENVIRONMENT = {**os.environ, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "MAKEFLAGS": ""}
CPUS = len(os.sched_getaffinity(0))


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def within(root: Path | None, *argv: str | Path, folder: Path | None = None) -> list[str | Path]:
    """A command line that runs among the programs of a suite's root, or else of this machine."""
    if not root:
        return ["env", "-C", folder, *argv] if folder else [*argv]
    for needed in BUILD, root:
        if needed.is_relative_to("/usr"):
            raise LabError(f"a suite's /usr would hide {needed}: move it out of /usr")
    place: list[str | Path] = ["--in", folder] if folder else []
    return [ROOT / "scripts/in-root", root, *place, *argv]


def run(*argv: str | Path, show_errors: bool = False, root: Path | None = None,
        folder: Path | None = None, watch: Callable[[str], None] = lambda line: None) -> str:
    """Return what a command prints; a failure carries that too. No part of it outlives us."""
    output = ""
    with subprocess.Popen(within(root, *argv, folder=folder), env=ENVIRONMENT, text=True,
                          process_group=0, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=None if show_errors else subprocess.STDOUT) as process:
        try:
            for line in process.stdout or ():
                output += line
                watch(line)
            process.wait()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGTERM)
            raise
    if process.returncode:
        raise LabError(f"{shlex.join(map(str, argv))} failed:\n{output}".removesuffix(":\n"))
    return output


def configure(source: Path, tree: Path, *options: str, root: Path | None = None) -> None:
    """Make a CMake build tree. Through ccache, a new clone reuses the objects of the last."""
    launcher = f"env;CCACHE_BASEDIR={ROOT};CCACHE_NOHASHDIR=1;ccache"
    run("cmake", "-S", source, "-B", tree, "-GNinja", f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}",
        *options, root=root)


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    """Hold an advisory lock on an existing file or directory."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for {holder} to end")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
