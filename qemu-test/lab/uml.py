# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One User-Mode Linux: a kernel that runs on the real CPU, as an ordinary process.

It has one CPU and no NIC. Its links to the world are Unix sockets, and this machine's files.
"""

import os
import select
import socket
from pathlib import Path

from .errors import LabError
from .machine import KERNEL_ARGUMENTS, Machine, Process

BOOT_SECONDS = 60


class UserModeLinux(Process):
    def __init__(self, machine: Machine, console: Path) -> None:
        self.agent, agent = socket.socketpair()
        self.terminal, terminal = socket.socketpair()
        # Each of the guest's processes is one of the host's. On one core, they wake each other
        # without an interrupt.
        core = max(os.sched_getaffinity(0))
        argv = [
            "taskset", "--cpu-list", str(core), str(machine.kernel.image),
            f"mem={machine.memory}M", "seccomp=on", f"initrd={machine.initramfs}",
            f"uml_dir={machine.initramfs.parent}", "con=null", "con0=null,fd:1", "ssl=null",
            f"ssl0=fd:{agent.fileno()}", f"ssl1=fd:{terminal.fileno()}",
            *KERNEL_ARGUMENTS, *machine.append.split(),
        ]
        with agent, terminal:
            super().__init__(argv, console, [agent, terminal])
        # Until init sends a byte, the line would echo what it is sent.
        if not (select.select([self.agent], [], [], BOOT_SECONDS)[0] and self.agent.recv(1)):
            self.kill()
            raise LabError(f"User-Mode Linux did not boot:\n{console.read_text()}")

    def command(self, name: str, arguments: dict[str, str] | None = None) -> None:
        raise LabError(f"User-Mode Linux cannot {name}")

    def panic(self) -> None:
        self.kill()
