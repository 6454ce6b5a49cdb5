# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The command line of rxepp-lab."""

import argparse
import math
import os
import random
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

from . import faults, kernel, output
from .cli import WRONG_USAGE

DRIVERS = ("ours", "stock")
KERNELS = f"{', '.join(kernel.KERNELS)}, an installed release, or the tree of a built kernel"
MOST_NODES = 16
SEEDS = 1 << 32
MOST_MEMORY, ALL_MEMORY = 1024, 8192  # MiB by default: for a node, and for them all

Number = TypeVar("Number", int, float)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(WRONG_USAGE, f"{self.prog}: {message}\n")


def _between(kind: type[Number], least: float, most: float) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = kind(text)
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most}")
        return value

    return number


def _kernel(name: str) -> str:
    if not kernel.exists(name):
        raise argparse.ArgumentTypeError(f"invalid choice: {name!r} (choose from {KERNELS})")
    return name


def _guests() -> Parser:
    parser = Parser(add_help=False)
    add = parser.add_argument
    add("--kernel", type=_kernel, default=kernel.MAIN, help=KERNELS)
    add("--driver", choices=DRIVERS, default="ours", help="the stock one gives no ib0")
    add("--nodes", type=_between(int, 1, MOST_NODES), default=1, help="on one switched segment")
    add("--fabric", choices=("roce", "infiniband"), default="roce",
        help="infiniband gives rxi0 in place of rxe0, with a switch and opensm on the first node")
    add("--peer-driver", choices=DRIVERS, help="the second node's, if it differs")
    add("--loss", type=_between(float, 0, 100), default=0, metavar="PERCENT",
        help="of the packets on the wire, each way")
    add("--delay", type=_between(float, 0, 10000), default=0, metavar="MS", help="each way")
    add("--nic-like", action="store_true",
        help="give eth0 two transmit queues, chosen by CPU, and GRO")
    add("--mtu", type=_between(int, 1280, 9000), default=1500, help="of eth0")
    add("--pcap", type=Path, metavar="FILE", help="capture the wire")
    add("--fault", type=faults.rule, action="append", default=[], metavar="RULE",
        help="inject a fault on every node, or after `node2:` on that one; may be repeated")
    add("--seed", type=_between(int, 0, SEEDS - 1), default=random.randrange(SEEDS),
        help="repeat the choices of --loss and of faults")
    add("--output", type=Path, metavar="DIR", help="keep what the guests write there, in $OUTPUT")
    add("--programs", type=Path, default=os.environ.get("RXEPP_LAB_PROGRAMS"), metavar="ROOT",
        help="take /usr and /etc from this unpacked root file system")
    add("--bare", action="store_true", help="load no module and add no device")
    add("--cpus", type=_between(int, 1, 255), default=2)
    add("--memory", type=_between(int, 512, 1 << 20), metavar="MIB", help="of each node")
    add("--no-kvm", action="store_true", help="emulate, though KVM seems to be there")
    add("--pclmul", action="store_true", help="emulate PCLMULQDQ, which real CPUs have")
    add("--append", default="", metavar="ARGUMENTS", help="to the kernel's command line")
    return parser


def _mistake(options: argparse.Namespace) -> str | None:
    for name in "peer_driver", "loss", "delay", "nic_like", "pcap":
        if getattr(options, name) and options.nodes == 1:
            return f"--{name.replace('_', '-')} needs --nodes 2 or more"
    if options.kernel in kernel.DEBUG_KERNELS and "stock" in options.drivers and not options.bare:
        return "the debug kernel has no stock driver"
    if options.pcap and not (options.pcap.parent.is_dir() or options.pcap.parent == options.output):
        return f"--pcap: there is no folder {options.pcap.parent}"
    if options.pcap and options.output and output.leads_out(options.output, options.pcap):
        return f"--pcap: a link in {options.output} leads out of that folder"
    if options.output and options.output.exists() and not options.output.is_dir():
        return f"--output: {options.output} is not a folder"
    if options.output and Path("/run/shared").is_relative_to(options.output.resolve()):
        return f"--output: the guests need their own {options.output}"
    if options.programs and not (options.programs / "usr/bin").is_dir():
        return f"--programs: there is no folder {options.programs}/usr/bin"
    if options.fabric == "infiniband" and (options.bare or "stock" in options.drivers):
        return "--fabric infiniband needs our driver on every node, and so not --bare"
    programs = options.programs or Path("/")
    if options.fabric == "infiniband" and not shutil.which("opensm", path=programs / "usr/sbin"):
        return f"--fabric infiniband needs {programs / 'usr/sbin/opensm'}, of the package opensm"
    ours = [node for node, driver in enumerate(options.drivers, start=1) if driver == "ours"]
    for rule in options.fault:
        if not rule.text.strip():
            return "--fault needs a rule"
        if options.bare or not ours or rule.node not in (None, *ours):
            where = "no node has" if rule.node is None else f"there is no node{rule.node} with"
            return f"--fault: {where} a device of our driver"
    return None


def parse() -> argparse.Namespace:
    parser = Parser(prog="rxepp-lab", description="Throw-away guests that see your files, and "
                    "have an RDMA device and the IPoIB interface ib0.")
    verbs = parser.add_subparsers(dest="verb", required=True)
    run = verbs.add_parser("run", parents=[_guests()], help="run a command on each node")
    run.add_argument("--timeout", type=_between(float, 0.1, math.inf), default=600,
                     metavar="SECONDS")
    run.add_argument("--lead", action="store_true", help="run it on the first node alone")
    run.add_argument("command", nargs="+", help="put -- before it")
    verbs.add_parser("shell", parents=[_guests()], help="open a shell on the first node")

    options = parser.parse_args()
    options.drivers = [options.peer_driver or options.driver if node == 2 else options.driver
                       for node in range(1, options.nodes + 1)]
    options.memory = options.memory or min(MOST_MEMORY, ALL_MEMORY // options.nodes)
    if mistake := _mistake(options):
        parser.error(mistake)
    if options.output:
        options.output = options.output.resolve()
    return options
