# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a guest runs on: QEMU, or User-Mode Linux."""

import os
import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .kernel import Kernel

KERNEL_ARGUMENTS = (
    "loglevel=5", "panic=-1", "oops=panic", "cryptomgr.notests",
    # Emulated, code at a new address is translated anew, which would triple a program's start.
    "norandmaps",
)


@dataclass(frozen=True)
class Machine:
    """What the guests of one run have in common."""

    kernel: Kernel
    cpus: int
    memory: int  # MiB
    pclmul: bool  # emulate carry-less multiplication, slow as that is
    kvm: bool  # use it, if it is there
    append: str  # to the kernel's command line
    initramfs: Path
    shared: Path
    logs: Path
    nvdimm: int = 0  # MiB of persistent memory
    output: Path | None = None  # a folder that the guests may write, under the same path
    crowding: int = 1  # how many times longer things take, for want of CPUs
    disk: int = 0  # MiB of /dev/vda, which has an empty ext4


class Process(ABC):
    """The host's process that is one guest. It inherits `sockets`."""

    agent: socket.socket
    terminal: socket.socket

    def __init__(self, argv: list[str], log: Path, sockets: list[socket.socket]) -> None:
        self.log = log
        # Or else root's guests could give their files away, and make devices among them.
        limits = ["--bounding-set=-chown,-mknod", "--inh-caps=-all"] if os.geteuid() == 0 else []
        with log.open("a") as output:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *limits, *argv], stdin=subprocess.DEVNULL,
                stdout=output, stderr=output, start_new_session=True,
                pass_fds=[end.fileno() for end in sockets])
        self.pid = self._process.pid

    @abstractmethod
    def command(self, name: str, arguments: dict[str, str] | None = None) -> None:
        """Execute a QMP command."""

    @abstractmethod
    def panic(self) -> None:
        """End a kernel that has hung, with a word on where, if it can give one."""

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self.terminal.close()
