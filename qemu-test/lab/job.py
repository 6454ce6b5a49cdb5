# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A command in a guest, seen from the host."""

import queue
import re
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .errors import CommandFailed, CommandTimedOut

if TYPE_CHECKING:
    from .channel import Channel

Listener = Callable[[int, bytes], None]  # is given 1 or 2, and what the command wrote there

SECONDS_TO_DIE = 20


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    output: str  # both, in the order of arrival


class Job:
    def __init__(self, channel: "Channel", number: int, script: str, timeout: float,
                 listener: Listener | None) -> None:
        self.title = script.strip()
        self.status: int | None = None
        self.keeps_output = True
        self.appetite: queue.SimpleQueue[bool] = queue.SimpleQueue()  # after each input
        self._channel = channel
        self._number = number
        self._started = time.monotonic()
        self.deadline = self._started + timeout
        self._listener = listener
        self._chunks: list[tuple[int, bytes]] = []

    def received(self, fd: int, data: bytes) -> None:
        if self.keeps_output:
            self._chunks.append((fd, data))
        if self._listener:
            self._listener(fd, data)

    def feed(self, data: bytes) -> bool:
        """Give it input, or with none the end. Once it has taken that: whether it wants more."""
        self._channel.send(job=self._number, input=data.decode("latin-1"))
        return bool(data) and self.appetite.get()

    @property
    def output(self) -> str:
        return self._text(1, 2)

    def wait(self, check: bool = True) -> Result:
        """Wait for the end, which with `check` must be a success."""
        self._await(self._ended, self.deadline)
        result = self._result()
        if check and result.status:
            raise CommandFailed(self._describe(f"ended with status {result.status}"))
        return result

    def poll(self) -> int | None:
        """The status, or None while it runs within its time limit."""
        self._await(lambda: self._ended() or time.monotonic() < self.deadline, self.deadline)
        return self.status

    def expect(self, pattern: str, deadline: float | None = None) -> re.Match[str]:
        """Wait until the output matches a regular expression, or until a deadline."""
        self._await(lambda: self._ended() or bool(re.search(pattern, self.output)),
                    deadline or self.deadline)
        if match := re.search(pattern, self.output):
            return match
        raise CommandFailed(self._describe(f"ended without printing {pattern!r}"))

    def stop(self, how: signal.Signals = signal.SIGKILL) -> Result:
        """Signal the command's process group and wait for the end, whatever its status."""
        if not self._ended():
            self._channel.send(job=self._number, signal=how)
        if not self._channel.wait(self._ended, time.monotonic() + SECONDS_TO_DIE):
            raise self._channel.hung(self._describe(f"outlived {how.name}"))
        return self._result()

    def _await(self, condition: Callable[[], bool], deadline: float) -> None:
        if not self._channel.wait(condition, deadline):
            self.stop()
            limit = round(deadline - self._started, 1)
            raise CommandTimedOut(self._describe(f"overran its {limit:g} s"))

    def _ended(self) -> bool:
        return self.status is not None

    def _text(self, *fds: int) -> str:
        return b"".join(data for fd, data in self._chunks if fd in fds).decode(errors="replace")

    def _result(self) -> Result:
        assert self.status is not None
        return Result(self.status, self._text(1), self._text(2), self.output)

    def _describe(self, fate: str) -> str:
        shown = "" if self._listener else self.output
        return f"{self._channel.name}: `{self.title}` {fate}\n{shown}".rstrip()
