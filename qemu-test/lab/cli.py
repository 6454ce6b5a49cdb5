# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run a command in throw-away guests that have rxe0 on eth0, and return its status."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from . import host
from .cluster import boot
from .errors import LabError
from .guest import Guest
from .job import Listener
from .kernel import KERNELS

DRIVERS = ("ours", "stock")
LAB_FAILED = 125
INTERRUPTED = 130


def exit_with(main: Callable[[], int]) -> NoReturn:
    """Run a program of the lab; a failure is a message, not a traceback."""
    try:
        sys.exit(main())
    except LabError as error:
        host.say("\n".join([str(error), *getattr(error, "__notes__", ())]))
        sys.exit(LAB_FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kernel", choices=KERNELS, default=KERNELS[0])
    add("--driver", choices=DRIVERS, default="ours")
    add("--nodes", type=int, choices=(1, 2), default=1,
        help="run the command on each; it finds NODE, ADDRESS and PEER in its environment")
    add("--peer-driver", choices=DRIVERS, help="the second node's, if it differs")
    add("--bare", action="store_true", help="load no module and add no device")
    add("--cpus", type=int, default=2)
    add("--memory", type=int, default=1024, metavar="MIB")
    add("--pclmul", action="store_true", help="emulate PCLMULQDQ, which real CPUs have")
    add("--append", default="", metavar="ARGUMENTS", help="to the kernel's command line")
    add("--pcap", type=Path, metavar="FILE", help="capture the wire between the nodes")
    add("--timeout", type=float, default=120, metavar="SECONDS")
    add("command", nargs="+")
    options = parser.parse_args()
    if (options.peer_driver or options.pcap) and options.nodes == 1:
        parser.error("--peer-driver and --pcap need --nodes 2")
    if options.kernel == "debug" and "stock" in (options.driver, options.peer_driver) \
            and not options.bare:
        parser.error("the debug kernel has no stock driver")
    return options


def _printer(label: bytes) -> Listener:
    """Pass output on as it comes, with the label at the start of each line."""
    streams = {1: sys.stdout.buffer, 2: sys.stderr.buffer}
    mid_line = {1: False, 2: False}

    def write(fd: int, data: bytes) -> None:
        for line in data.splitlines(keepends=True):
            streams[fd].write(line if mid_line[fd] else label + line)
            mid_line[fd] = not line.endswith(b"\n")
        streams[fd].flush()

    return write


def _script(guest: Guest, peer: Guest, command: list[str]) -> str:
    return (f"cd {shlex.quote(os.getcwd())}; "
            f"NODE={guest.node} ADDRESS={guest.ipv4} PEER={peer.ipv4} {shlex.join(command)}")


def main() -> int:
    options = _parse()
    drivers = [options.driver, options.peer_driver or options.driver][:options.nodes]
    with ExitStack() as stack:
        guests = stack.enter_context(boot(options.kernel, drivers, cpus=options.cpus,
                                          memory=options.memory, pclmul=options.pclmul,
                                          append=options.append))
        if options.pcap:
            stack.enter_context(guests[0].capture(options.pcap.resolve()))
        if not options.bare:
            for guest in guests:
                guest.add_rxe()
        jobs = [guest.start(_script(guest, peer, options.command), options.timeout,
                            _printer(f"{guest.name}: ".encode() if peer is not guest else b""))
                for guest, peer in zip(guests, reversed(guests))]
        try:
            statuses = [job.wait(check=False).status for job in jobs]
        finally:
            # One node's crash is the likely reason that the other timed out.
            for guest in guests:
                guest.check()
    return max(statuses)
