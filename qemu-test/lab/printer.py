# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The output of a user's command, passed on as it comes."""

import os
import sys

LONGEST_LINE = 1 << 20


class Printer:
    """With a label it passes on only whole lines, so that those of several nodes do not mix."""

    def __init__(self, label: str) -> None:
        self._label = label.encode()
        self._unfinished = {1: b"", 2: b""}
        self._error: OSError | None = None

    def __call__(self, fd: int, data: bytes) -> None:
        if self._label:
            *lines, rest = (self._unfinished[fd] + data).split(b"\n")
            if len(rest) > LONGEST_LINE:
                lines, rest = [*lines, rest], b""
            self._unfinished[fd] = rest
            data = b"".join(self._label + line + b"\n" for line in lines)
        stream = (sys.stdout if fd == 1 else sys.stderr).buffer
        try:
            stream.write(data)
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), fd)
            # After `| head` nothing was lost, and the command's status still counts.
            if not isinstance(error, BrokenPipeError):
                self._error = OSError(f"the command's output is lost: {error.strerror}")

    def close(self) -> None:
        for fd, rest in self._unfinished.items():
            if rest:
                self(fd, b"\n")
        if self._error:
            raise self._error
