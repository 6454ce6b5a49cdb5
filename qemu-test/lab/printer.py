# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The output of a user's command, passed on as it comes."""

import errno
import math
import os
import select
import threading
import time

LONGEST_LINE = 1 << 20

_one_at_a_time = threading.Lock()


class Printer:
    """With a label it passes on only whole lines, so that those of several nodes do not mix."""

    def __init__(self, label: str) -> None:
        self._label = label.encode()
        self._unfinished = {1: b"", 2: b""}
        self._error: OSError | None = None
        self.deadline = math.inf  # after which it waits for no reader

    def __call__(self, fd: int, data: bytes) -> None:
        if self._label:
            *lines, rest = (self._unfinished[fd] + data).split(b"\n")
            if len(rest) > LONGEST_LINE:
                lines, rest = [*lines, rest], b""
            self._unfinished[fd] = rest
            data = b"".join(self._label + line + b"\n" for line in lines)
        try:
            with _one_at_a_time:
                self._write(fd, memoryview(data))
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), fd)
            # After `| head` nothing was lost, and the command's status still counts.
            if not isinstance(error, BrokenPipeError):
                self._error = OSError(f"the command's output is lost: {error.strerror}")

    def _write(self, fd: int, data: memoryview) -> None:
        while data:
            if select.select([], [fd], [], 0.2)[1]:
                data = data[os.write(fd, data[:select.PIPE_BUF]):]
            elif time.monotonic() > self.deadline:
                raise OSError(errno.ETIMEDOUT, "it was not read within the time limit")

    def close(self) -> None:
        for fd, rest in self._unfinished.items():
            if rest:
                self(fd, b"\n")
        if self._error:
            raise self._error
