# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Commands and locks on the host."""

import fcntl
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import LabError

# kmod's tools are in sbin, which is not on an ordinary user's path. A parent make's
# variables and job server are not meant for the builds that we start.
ENVIRONMENT = {**os.environ, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "MAKEFLAGS": ""}


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run(*argv: str | Path) -> str:
    """Return all that a command prints; a failure carries that too."""
    done = subprocess.run(argv, env=ENVIRONMENT, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise LabError(f"{shlex.join(map(str, argv))} failed:\n{done.stdout}")
    return done.stdout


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
