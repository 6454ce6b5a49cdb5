# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The host's end of the link to a guest's agent. Whoever waits on it also watches the kernel."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from .console import Console
from .errors import GuestHung, KernelComplaint, LabError
from .job import Job, Listener
from .machine import Process

POLL_SECONDS = 0.5
REPORT_SECONDS = 2  # for the kernel to finish a report that it has begun
PANIC_SECONDS = 15


class Channel:
    def __init__(self, name: str, process: Process, console: Console) -> None:
        self.name = name
        self.jobs: list[Job] = []
        self.failure: LabError | None = None  # once set, the guest is of no more use
        self._process = process
        self._console = console
        self._changed = threading.Condition()
        self._sending = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def start(self, script: str, timeout: float, listener: Listener | None, fed: bool) -> Job:
        number = len(self.jobs)
        self.jobs.append(Job(self, number, script, timeout, listener))
        self.send(job=number, script=script, fed=fed)
        return self.jobs[number]

    def send(self, **message: int | str) -> None:
        with self._sending, suppress(OSError):  # check() says why the guest is gone
            self._process.agent.sendall(json.dumps(message).encode() + b"\n")

    def wait(self, condition: Callable[[], bool], deadline: float) -> bool:
        """Whether the condition came true in time."""
        while True:
            with self._changed:
                met = self._changed.wait_for(condition, POLL_SECONDS)
            self.check()
            if met or time.monotonic() > deadline:
                return met

    def check(self) -> None:
        """Raise if the kernel has complained or the guest is gone."""
        if self.failure:
            raise self.failure
        if self._console.complaint():
            time.sleep(REPORT_SECONDS)
            self.failure = KernelComplaint(f"{self.name}: the kernel complained "
                                           f"({self._console.path}):\n{self._console.complaint()}")
            raise self.failure
        if not self._process.running:
            self.failure = LabError(f"{self.name}: the guest ended\n"
                                    f"{self._process.log.read_text()}{self._console.tail()}")
            raise self.failure

    def hung(self, symptom: str) -> GuestHung:
        """Make the kernel panic, so that the error can show where it was stuck."""
        self._process.panic()
        self._reader.join(PANIC_SECONDS)
        report = self._console.complaint() or self._console.tail()
        self.failure = GuestHung(f"{symptom}\n{self.name}: the guest hung "
                                 f"({self._console.path}):\n{report}")
        return self.failure

    def _read(self) -> None:
        agent = self._process.agent
        with agent, agent.makefile("rb") as lines, suppress(ConnectionError):
            for line in lines:
                if line.endswith(b"\n"):
                    self._deliver(line)

    def _deliver(self, line: bytes) -> None:
        message = json.loads(line)
        job = self.jobs[message["job"]]
        if "status" in message:
            job.status = message["status"]
        elif "hungry" in message:
            job.appetite.put(message["hungry"])
        else:
            job.received(message["fd"], message["data"].encode("latin-1"))  # which may block
        with self._changed:
            self._changed.notify_all()
