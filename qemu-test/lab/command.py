# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rxepp-lab: a user's command, or a shell, in guests that have rxe0 and ib0."""

import argparse
import math
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from . import host, terminal, topology
from .cluster import boot
from .errors import CommandTimedOut, LabError
from .guest import Guest
from .job import Listener
from .options import parse

NOT_FOUND = 127
PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


def _printer(label: bytes) -> Listener:
    """Pass output on as it comes, with the label at the start of each line."""
    streams = {1: sys.stdout.buffer, 2: sys.stderr.buffer}
    mid_line = {1: False, 2: False}

    def write(fd: int, data: bytes) -> None:
        try:
            for line in data.splitlines(keepends=True):
                streams[fd].write(line if mid_line[fd] else label + line)
                mid_line[fd] = not line.endswith(b"\n")
            streams[fd].flush()
        except BrokenPipeError:  # as after `| head`: the command's status still counts
            os.dup2(os.open(os.devnull, os.O_WRONLY), fd)

    return write


def _as_the_user(guest: Guest, peer: Guest, command: list[str]) -> str:
    """A script that runs the command in the user's folder, with the user's environment."""
    environment = {**os.environ, "PATH": PATH, "NODE": guest.node,
                   "ADDRESS": guest.ipv4, "PEER": peer.ipv4,
                   "IB_ADDRESS": topology.ib0_address(guest), "IB_PEER": topology.ib0_address(peer)}
    return shlex.join(["exec", "env", f"--chdir={os.getcwd()}", "--",
                       *(f"{name}={value}" for name, value in environment.items()),
                       # env would take a command with `=` in its name for one more variable.
                       "nice", "--adjustment=0", "--", *command])


@contextmanager
def _lab(options: argparse.Namespace) -> Iterator[list[Guest]]:
    with ExitStack() as stack:
        guests = stack.enter_context(boot(
            options.kernel, options.drivers, cpus=options.cpus, memory=options.memory,
            pclmul=options.pclmul, append=options.append))
        if options.pcap:
            stack.enter_context(guests[0].capture(options.pcap.resolve()))
        for guest in guests:
            guest.run(f"ip link set eth0 mtu {options.mtu}")
            if not options.bare:
                guest.add_rxe()
                if guest.driver == "ours":
                    topology.add_ib0(guest)
            if options.loss or options.delay:
                guest.run(topology.netem(f"loss {options.loss:f}% delay {options.delay:f}ms",
                                         options.mtu))
        try:
            yield guests
        finally:
            # One node's crash is the likely reason that the other timed out.
            for guest in guests:
                guest.check()
        for guest in guests:
            # What the command left running would keep the stock driver from unloading.
            guest.run("kill -KILL -1 || true")


def _run(options: argparse.Namespace) -> int:
    if not shutil.which(options.command[0], path=PATH):
        host.say(f"{options.command[0]}: command not found")
        return NOT_FOUND
    with _lab(options) as guests:
        jobs = [guest.start(_as_the_user(guest, peer, options.command), options.timeout,
                            _printer(b"" if peer is guest else f"{guest.name}: ".encode()))
                for guest, peer in zip(guests, reversed(guests))]
        for job in jobs:
            job.title = shlex.join(options.command)  # the environment may hold secrets
            job.keeps_output = False
        try:
            return max([job.wait(check=False).status for job in jobs])
        except CommandTimedOut as error:
            error.add_note("--timeout gives it longer")
            raise


def _shell(options: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise LabError("shell needs a terminal; without one, use run")
    with _lab(options) as guests:
        columns, rows = os.get_terminal_size()
        job = guests[0].start(f"""
            exec <>{terminal.DEVICE} >&0 2>&0
            stty rows {rows} columns {columns}
            {_as_the_user(guests[0], guests[-1], ["bash", "-i"])}""", math.inf)
        job.title = "bash"
        with terminal.attached(guests[0].terminal):
            return job.wait(check=False).status


def main() -> int:
    options = parse()
    return _run(options) if options.verb == "run" else _shell(options)
