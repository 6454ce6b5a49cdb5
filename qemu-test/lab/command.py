# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rxepp-lab: a user's command, or a shell, in guests that have an RDMA device and ib0."""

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
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import faults, host, output, session, subnet, terminal, topology
from .cluster import boot
from .errors import CommandTimedOut, LabError, WrongUsage
from .feeder import Feeder
from .guest import Guest, on_each
from .job import Job
from .kernel import for_this_machine
from .options import parse
from .paths import BUILD
from .printer import Printer
from .session import Session
from .switch import switched

NOT_EXECUTABLE = 126
NOT_FOUND = 127
GRACE_SECONDS = 20  # for the other nodes to end after one has failed


@contextmanager
def _own_logs() -> Iterator[Path]:
    """A folder that is kept if the run fails, since the message may name a file in it."""
    (BUILD / "logs").mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="run-", dir=BUILD / "logs"))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, logs)
        try:
            yield logs
        except LabError as error:
            if not isinstance(error, WrongUsage):
                stack.pop_all()
            raise


def _equip(options: argparse.Namespace, guest: Guest) -> None:
    guest.run(f"ip link set eth0 mtu {options.mtu}")
    if options.nic_like:
        topology.make_eth0_nic_like(guest, options.mtu)
    if not options.bare and options.fabric == "roce":
        guest.add_rxe()
        if guest.driver == "ours":
            topology.add_ib0(guest)


def _report_faults(guests: list[Guest]) -> None:
    for line in faults.never_fired(guests):
        host.say(line)


@contextmanager
def _lab(options: argparse.Namespace) -> Iterator[tuple[list[Guest], Session]]:
    kernel = for_this_machine(options.kernel)
    if options.programs:
        kernel = replace(kernel, system=options.programs)
    with ExitStack() as stack:
        if options.output:
            stack.enter_context(output.lent(options.output))
        # Two nodes that need nothing of a switch are quicker without one.
        needs_switch = options.nodes > 2 or options.loss or options.delay or options.pcap
        switch, wires = (stack.enter_context(switched(options.nodes, options.pcap))
                         if needs_switch else (None, []))
        guests = stack.enter_context(boot(
            kernel, options.drivers, cpus=options.cpus, memory=options.memory,
            pclmul=options.pclmul, kvm=not options.no_kvm, append=options.append,
            logs=stack.enter_context(_own_logs()), wires=wires, output=options.output))
        on_each(guests, partial(_equip, options))
        if options.fabric == "infiniband":
            ports = {end.guest: end for end in subnet.build(topology.ends(guests)).ends}
            on_each(guests, lambda guest: subnet.ib0(ports[guest]))
        users = Session(guests, options.seed, options.output)
        users.prepare(with_ssh=options.nodes > 1 or getattr(options, "lead", False))
        if not options.bare:
            faults.set_rules(guests, options.fault, options.seed)
        if switch:
            switch.impair(options.loss, options.delay, options.seed)
        try:
            yield guests, users
        except CommandTimedOut:
            _report_faults(guests)
            raise
        finally:
            # One node's crash is the likely reason that another timed out.
            for guest in guests:
                guest.check()
        _report_faults(guests)
        # What the command left running would keep the stock driver from unloading.
        on_each(guests, lambda guest: guest.run("kill -KILL -1 || true"))


def _status(jobs: dict[Guest, Job], guests: list[Guest], users: Session) -> int:
    """The highest. A server would wait for ever for a client that has failed."""
    feeder = Feeder(list(jobs.values()))
    running, highest, give_up = dict(jobs), 0, math.inf
    while running and time.monotonic() < give_up:
        time.sleep(0.1)
        feeder.check()
        for guest in guests:
            guest.check()
        for guest, job in list(running.items()):
            if (status := job.poll()) is not None:
                del running[guest]
                users.mark_ended(guest)
                highest = max(highest, status)
        if highest:
            give_up = min(give_up, time.monotonic() + GRACE_SECONDS)
    if running:
        host.say(f"stopping {', '.join(guest.name for guest in running)}, since another has failed")
    return highest


def _unrunnable(program: str) -> int:
    """Zero, or the status that a shell would give, without the wait for a boot."""
    if shutil.which(program, path=f"{session.PATH}:{session.COMMANDS}"):
        return 0
    exists = "/" in program and os.path.exists(program)
    host.say(f"{program}: {'not executable' if exists else 'command not found'}")
    return NOT_EXECUTABLE if exists else NOT_FOUND


def _run(options: argparse.Namespace) -> int:
    with ExitStack() as printers, _lab(options) as (guests, users):
        speakers = guests[:1] if options.lead else guests
        jobs = {}
        for guest in speakers:
            printer = Printer(f"{guest.name}: " if len(speakers) > 1 else "")
            job = guest.start_for_user(users.as_the_user(guest, options.command), options.timeout,
                                       printers.enter_context(closing(printer)))
            job.title = shlex.join(options.command)  # the environment may hold secrets
            job.keeps_output = False
            printer.deadline = job.deadline
            jobs[guest] = job
        try:
            status = _status(jobs, guests, users)
        except CommandTimedOut as error:
            error.add_note("--timeout gives it longer")
            raise
    return status


def _shell(options: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise LabError("shell needs a terminal; without one, use run")
    with _lab(options) as (guests, users):
        columns, rows = os.get_terminal_size()
        job = guests[0].start(f"""
            exec <>{terminal.DEVICE} >&0 2>&0
            stty rows {rows} columns {columns}
            {users.as_the_user(guests[0], ["bash", "-i"])}""", math.inf)
        job.title = "bash"
        with terminal.attached(guests[0].terminal):
            return job.wait(check=False).status


def main() -> int:
    options = parse()
    if options.verb == "shell":
        return _shell(options)
    if status := 0 if options.programs else _unrunnable(options.command[0]):
        return status
    hint = f"--seed {options.seed} repeats this run's losses and faults"
    try:
        status = _run(options)
    except LabError as error:
        if not isinstance(error, WrongUsage):
            error.add_note(hint)
        raise
    if status:
        host.say(hint)
    return status
