# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The user's standard input, on its way to the command on each node."""

import errno
import os
import select
import signal
import sys
import tempfile
import threading

from .job import Job

CHUNK = 1 << 14  # escaped, it still fits a socket's buffer, so a hung guest blocks no sender


class Feeder:
    """Each job gets all of it, at its own pace. It is read only as fast as the quickest takes it,
    and kept in a file that has no name for the others."""

    def __init__(self, jobs: list[Job]) -> None:
        # In the background, reading the terminal then fails. It would stop the run.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        self._kept = tempfile.TemporaryFile() if len(jobs) > 1 else None
        self._read = 0
        self._ended = sys.stdin is None
        self._error: OSError | None = None
        self._reading = threading.Lock()
        for job in jobs:
            threading.Thread(target=self._feed, args=(job,), daemon=True).start()

    def check(self) -> None:
        if self._error:
            raise OSError(f"the command's input is lost: {self._error.strerror}")

    def _feed(self, job: Job) -> None:
        offset = 0
        try:
            while (data := self._chunk_at(offset)) and job.feed(data):
                offset += len(data)
        except OSError as error:
            self._error = error
        if not self._error:
            job.feed(b"")

    def _chunk_at(self, offset: int) -> bytes:
        # Whoever is behind must not wait for one who waits for more.
        while offset == self._read and not self._ended:
            if self._reading.acquire(timeout=0.05):
                try:
                    if offset == self._read and not self._ended:
                        return self._more()
                finally:
                    self._reading.release()
        if not self._kept:
            return b""
        return os.pread(self._kept.fileno(), min(CHUNK, self._read - offset), offset)

    def _more(self) -> bytes:
        select.select([sys.stdin], [], [])  # it may be non-blocking
        try:
            data = os.read(sys.stdin.fileno(), CHUNK)
        except OSError as error:
            # From a terminal while in the background, and under nohup.
            if error.errno not in (errno.EIO, errno.EBADF):
                raise
            data = b""
        if self._kept:
            self._kept.write(data)
            self._kept.flush()
        self._read += len(data)
        self._ended = not data
        return data
