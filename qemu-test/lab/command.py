# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rxepp-lab: a user's command, or a shell, in guests that have rxe0 and ib0."""

import argparse
import math
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from . import host, terminal, topology
from .cluster import boot
from .errors import CommandTimedOut, LabError
from .guest import Guest
from .job import Job
from .kernel import for_this_machine
from .options import parse
from .paths import BUILD
from .printer import Printer

NOT_EXECUTABLE = 126
NOT_FOUND = 127
GRACE_SECONDS = 20  # for one node to end after the other has failed
PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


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
def _own_logs() -> Iterator[Path]:
    """A folder that is kept if the run fails, since the message may name a file in it."""
    (BUILD / "logs").mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="run-", dir=BUILD / "logs"))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, logs)
        try:
            yield logs
        except LabError:
            stack.pop_all()
            raise


@contextmanager
def _lab(options: argparse.Namespace) -> Iterator[list[Guest]]:
    with ExitStack() as stack:
        guests = stack.enter_context(boot(
            for_this_machine(options.kernel), options.drivers, cpus=options.cpus,
            memory=options.memory, pclmul=options.pclmul, kvm=not options.no_kvm,
            append=options.append, logs=stack.enter_context(_own_logs())))
        if options.pcap:
            stack.enter_context(guests[0].capture(options.pcap.resolve()))
        for guest in guests:
            guest.run(f"ip link set eth0 mtu {options.mtu}")
            wire = topology.make_eth0_nic_like(guest, options.mtu) if options.nic_like else "eth0"
            if not options.bare:
                guest.add_rxe()
                if guest.driver == "ours":
                    topology.add_ib0(guest)
            if options.loss or options.delay:
                guest.run(topology.netem(f"loss {options.loss:f}% delay {options.delay:f}ms",
                                         options.mtu, wire))
        try:
            yield guests
        finally:
            # One node's crash is the likely reason that the other timed out.
            for guest in guests:
                guest.check()
        for guest in guests:
            # What the command left running would keep the stock driver from unloading.
            guest.run("kill -KILL -1 || true")


def _status(jobs: list[Job]) -> int:
    """The highest. A server would wait for ever for a client that has failed."""
    give_up = math.inf
    while None in (statuses := [job.poll() for job in jobs]):
        if any(statuses):
            give_up = min(give_up, time.monotonic() + GRACE_SECONDS)
        if time.monotonic() > give_up:
            host.say(f"stopping node{statuses.index(None) + 1}, since the other has failed")
            break
        time.sleep(0.1)
    return max(status or 0 for status in statuses)


def _run(options: argparse.Namespace) -> int:
    program = options.command[0]
    if not shutil.which(program, path=PATH):
        exists = "/" in program and os.path.exists(program)
        host.say(f"{program}: {'not executable' if exists else 'command not found'}")
        return NOT_EXECUTABLE if exists else NOT_FOUND
    with ExitStack() as printers, _lab(options) as guests:
        jobs = []
        for guest, peer in zip(guests, reversed(guests)):
            printer = Printer("" if peer is guest else f"{guest.name}: ")
            job = guest.start(_as_the_user(guest, peer, options.command), options.timeout,
                              printers.enter_context(closing(printer)))
            job.title = shlex.join(options.command)  # the environment may hold secrets
            job.keeps_output = False
            jobs.append(job)
        try:
            status = _status(jobs)
        except CommandTimedOut as error:
            error.add_note("--timeout gives it longer")
            raise
    return status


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
