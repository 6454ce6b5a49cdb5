# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The command line of rxepp-lab."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

from . import kernel

DRIVERS = ("ours", "stock")
KERNELS = f"{', '.join(kernel.KERNELS)}, an installed release, or the tree of a built kernel"
WRONG_USAGE = 2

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
    add("--nodes", type=int, choices=(1, 2), default=1, help="two are joined by a wire")
    add("--peer-driver", choices=DRIVERS, help="the second node's, if it differs")
    add("--loss", type=_between(float, 0, 100), default=0, metavar="PERCENT",
        help="of the packets on the wire, each way")
    add("--delay", type=_between(float, 0, 10000), default=0, metavar="MS", help="each way")
    add("--nic-like", action="store_true",
        help="give eth0 two transmit queues, chosen by CPU, and GRO")
    add("--mtu", type=_between(int, 1280, 9000), default=1500, help="of eth0")
    add("--pcap", type=Path, metavar="FILE", help="capture the wire")
    add("--bare", action="store_true", help="load no module and add no device")
    add("--cpus", type=_between(int, 1, 255), default=2)
    add("--memory", type=_between(int, 512, 1 << 20), default=1024, metavar="MIB")
    add("--no-kvm", action="store_true", help="emulate, though KVM seems to be there")
    add("--pclmul", action="store_true", help="emulate PCLMULQDQ, which real CPUs have")
    add("--append", default="", metavar="ARGUMENTS", help="to the kernel's command line")
    return parser


def parse() -> argparse.Namespace:
    parser = Parser(prog="rxepp-lab", description="Throw-away guests that see your files, and "
                    "have the RDMA device rxe0 and the IPoIB interface ib0.")
    verbs = parser.add_subparsers(dest="verb", required=True)
    run = verbs.add_parser("run", parents=[_guests()], help="run a command on each node")
    run.add_argument("--timeout", type=_between(float, 0.1, math.inf), default=600,
                     metavar="SECONDS")
    run.add_argument("command", nargs="+", help="put -- before it")
    verbs.add_parser("shell", parents=[_guests()], help="open a shell on the first node")

    options = parser.parse_args()
    for name in "peer_driver", "loss", "delay", "nic_like", "pcap":
        if getattr(options, name) and options.nodes == 1:
            parser.error(f"--{name.replace('_', '-')} needs --nodes 2")
    options.drivers = [options.driver, options.peer_driver or options.driver][:options.nodes]
    if options.kernel in kernel.DEBUG_KERNELS and "stock" in options.drivers and not options.bare:
        parser.error("the debug kernel has no stock driver")
    if options.pcap and not options.pcap.parent.is_dir():
        parser.error(f"--pcap: there is no folder {options.pcap.parent}")
    return options
