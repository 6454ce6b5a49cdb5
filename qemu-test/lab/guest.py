# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A running guest: commands, drivers, captures and the final verdict."""

import ipaddress
import json
import shlex
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from . import host
from .channel import Channel
from .console import Console
from .errors import KernelComplaint, LabError
from .job import Job, Listener, Result
from .machine import Machine
from .qemu import Qemu, mac_address
from .uml import UserModeLinux

DEFAULT_SECONDS = 60
DEBUG_SLOWDOWN = 3  # time limits are this much longer on the debug kernel
MODULES = ("eth_ipoib", "ib_ipoib", "rdma_rxe")  # upper layers first
MODPROBE_RULES = "/run/modprobe.d/rxepp.conf"
ONE_CPU_FIRST = "maxcpus=1"  # a kernel argument: the others stay offline until use_cpus()
KMEMLEAK = "/sys/kernel/debug/kmemleak"

Outcome = TypeVar("Outcome")


class Guest:
    def __init__(self, machine: Machine, node: int, wire: socket.socket | None,
                 modprobe_rules: dict[str, dict[str, str]]) -> None:
        self.node = node
        self.name = f"node{node}"
        self.kernel = machine.kernel
        self.cpus = 1 if ONE_CPU_FIRST in machine.append.split() else machine.cpus  # online
        self.shared = machine.shared  # the host's path of the guests' /run/shared
        self.mac = mac_address(node)
        self.ipv4 = f"10.0.0.{node}"
        self.ipv6 = f"fd00::{node}"
        self.driver = "stock"
        self.console = Console(machine.logs / f"console{node}.log")
        self.our_modules = list(modprobe_rules["ours"])
        self._modprobe_rules = modprobe_rules
        self._crowding = machine.crowding
        self._process = (UserModeLinux(machine, self.console.path) if self.kernel.uml
                         else Qemu(machine, node, self.console.path, wire))
        self.pid = self._process.pid
        self.terminal = self._process.terminal
        self._channel = Channel(self.name, self._process, self.console)

    def start(self, script: str, timeout: float = DEFAULT_SECONDS,
              listener: Listener | None = None) -> Job:
        """Start a script under `bash -e -o pipefail`. Its time limit runs from now."""
        return self._channel.start(script, self._seconds(timeout) * self._crowding, listener, False)

    def start_for_user(self, script: str, timeout: float, listener: Listener) -> Job:
        """The same, but it is to be fed its input, and more nodes give it no more time."""
        return self._channel.start(script, self._seconds(timeout), listener, True)

    def _seconds(self, timeout: float) -> float:
        return timeout * (DEBUG_SLOWDOWN if self.kernel.debug else 1)

    def run(self, script: str, timeout: float = DEFAULT_SECONDS, check: bool = True) -> Result:
        return self.start(script, timeout).wait(check)

    def json(self, script: str) -> Any:
        return json.loads(self.run(script).stdout)

    def wait_until(self, condition: str, timeout: float = 20) -> None:
        """Repeat a shell condition until it holds."""
        self.run(f"set +o pipefail; until {condition}; do sleep 0.1; done", timeout)

    def wait_for_listener(self, port: int, prefix: str = "") -> None:
        """Wait for a TCP server; `prefix` is, say, `ip netns exec NAME`."""
        self.wait_until(f"{prefix} grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6")

    def stop_jobs(self) -> None:
        for job in self._channel.jobs:
            if job.status is None:
                job.stop()

    def use_cpus(self, count: int) -> None:
        """Keep the first CPUs online, and take the others offline."""
        if switches := [f"echo {int(cpu < count)} >/sys/devices/system/cpu/cpu{cpu}/online"
                        for cpu in range(*sorted((count, self.cpus)))]:
            self.run("\n".join(switches))
        self.cpus = count

    def use_driver(self, driver: str) -> None:
        """Unload the modules, and take "ours", "stock", "base" or "siw" from now on; or "mixed",
        which is our rdma_rxe under Linux's ib_ipoib."""
        if driver in ("ours", "mixed") and not self.our_modules:
            raise LabError("these guests were booted without our modules")
        rules = "\n".join(self._modprobe_rules[driver].values())
        self.unload()
        self.run(f"echo {shlex.quote(rules)} >{MODPROBE_RULES}")
        self.driver = driver

    def load_rxe(self, then: str = "") -> None:
        """Load the driver in use, unless it is loaded, and run a script in the same shell."""
        module = "siw" if self.driver == "siw" else "rdma_rxe"
        taint = self.run(f"""
            [ -d /sys/module/{module} ] || modprobe -a {module} rdma_ucm
            read -r taint </sys/module/{module}/taint; echo "$taint"
            {then}""").stdout.partition("\n")[0]
        if ("O" in taint) != (self.driver in ("ours", "base", "mixed")):  # O: built out of tree
            raise LabError(f"{self.name}: the loaded {module} is not {self.driver}")

    @property
    def link_type(self) -> str:
        return "siw" if self.driver == "siw" else "rxe"

    def add_rxe(self, name: str = "rxe0", netdev: str = "eth0") -> None:
        self.load_rxe(then=f"rdma link add {name} type {self.link_type} netdev {netdev}")

    def unload(self) -> None:
        """Unload the modules that we replace, after whatever uses them."""
        self.run(f"""
            shopt -s nullglob
            for path in /sys/module/*_kunit /sys/module/{{{",".join(MODULES)},siw}}; do
                [ -d $path ] || continue
                # The stock drivers are pinned by their devices.
                if [[ $path =~ /(rdma_rxe|siw)$ ]]; then
                    for device in /sys/class/infiniband/*; do
                        rdma link del ${{device##*/}} || true  # it may be going by itself
                    done
                fi
                rmmod ${{path##*/}}
            done""")

    def gid_index(self, address: str, device: str = "rxe0", prefix: str = "") -> int:
        """Wait until the device has a GID for an IP address, and return its index."""
        parsed = ipaddress.ip_address(address)
        gid = ipaddress.IPv6Address(f"::ffff:{parsed}" if parsed.version == 4 else parsed)
        text = gid.packed.hex(":", 2)
        search = f"grep -ls {text} /sys/class/infiniband/{device}/ports/1/gids/{{0..15}}"
        found = self.run(f"until found=$({prefix} {search}); [[ $found ]]; do sleep 0.1; done; "
                         "echo $found", timeout=20)
        return int(Path(found.stdout.split()[0]).name)

    def counters(self, device: str = "rxe0") -> dict[str, int]:
        [port] = self.json(f"rdma -j statistic show link {device}/1")
        return {name: value for name, value in port.items() if name not in ("ifname", "port")}

    @contextmanager
    def capture(self, path: Path) -> Iterator[Path]:
        """Write what crosses eth0, both ways and as it is on the wire, to a pcap file."""
        self._process.command("object-add", {"qom-type": "filter-dump", "id": "capture",
                                             "netdev": "wire", "file": str(path)})
        try:
            yield path
        finally:
            if self._process.running:
                self._process.command("object-del", {"id": "capture"})

    def check(self) -> None:
        """Raise if the kernel has complained or the guest is gone."""
        self._channel.check()

    def check_leaks(self) -> None:
        """On the debug kernel, raise if kmemleak finds memory that nothing points to."""
        # kmemleak suspects only objects 5 s old that were the same in its previous scan.
        report = self.run(f"sleep 5; echo scan >{KMEMLEAK}; echo scan >{KMEMLEAK}; cat {KMEMLEAK}")
        if report.stdout:
            raise KernelComplaint(f"{self.name}: kmemleak found leaks:\n{report.stdout[:10000]}")

    def verdict(self) -> None:
        """End all jobs and unload the modules: the kernel must stay silent and have no leak."""
        self.stop_jobs()
        self.unload()
        if self.kernel.debug:
            self.check_leaks()

    def kill(self) -> None:
        self._process.kill()


def on_each(guests: Sequence[Guest], action: Callable[[Guest], Outcome]) -> list[Outcome]:
    """Side by side, as far as the host has CPUs. After a failure the others go on, until they end
    or their guests do."""
    pool = futures.ThreadPoolExecutor(max(2, host.CPUS))
    actions = [pool.submit(action, guest) for guest in guests]
    pool.shutdown(wait=False)
    for ended in futures.as_completed(actions):
        ended.result()
    return [each.result() for each in actions]
