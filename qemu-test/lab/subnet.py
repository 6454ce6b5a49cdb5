# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An InfiniBand subnet among guests: a port on each, rxepp-switch, opensm and ib0."""

import functools
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import host
from .guest import Guest, on_each
from .job import Job
from .paths import BUILD, ROOT
from .topology import End, ib0_address

LOG = "/var/log/opensm.log"
# A crowded emulator can take longer than the usual 200 ms to answer.
PATIENT = "--timeout 2000"
SWEEP_SECONDS = 90  # to wait for opensm, which looks for changes every ten seconds


@functools.cache
def _switch_program() -> Path:
    """Static, so that it runs among the programs of any suite."""
    folder = BUILD / "switch"
    folder.mkdir(parents=True, exist_ok=True)
    with host.locked(folder, "another build of the switch"):
        host.run("make", f"-j{host.CPUS}", "-C", ROOT, "switch", "CXXFLAGS=-O2", "LDFLAGS=-static",
                 f"SWITCH={folder}/rxepp-switch")
    return folder / "rxepp-switch"


def install_switch(guests: Sequence[Guest]) -> None:
    shutil.copy(_switch_program(), guests[0].shared / ".rxepp-switch")
    on_each(guests, lambda guest: guest.run("""
        [ -e /usr/local/bin/rxepp-switch ] ||
            install -D /run/shared/.rxepp-switch /usr/local/bin/rxepp-switch"""))


def start_switch(end: End, options: str = "") -> Job:
    job = end.start(f"/usr/local/bin/rxepp-switch {options} {end.netdev}", math.inf)
    job.expect("serving")
    return job


def add_port(end: End) -> None:
    end.run(f"rdma link add {end.device} type rxe_ib netdev {end.netdev}")


def start_opensm(end: End, options: str = PATIENT) -> Job:
    """On the end's port, whatever others its guest has."""
    return end.start(f"opensm --guid {guid(end)} {options}", math.inf)


def attribute(end: End, name: str) -> str:
    """Of the port, from sysfs."""
    return end.run(f"cat /sys/class/infiniband/{end.device}/ports/1/{name}").stdout.strip()


def guid(end: End) -> str:
    return "0x" + attribute(end, "gids/0").replace(":", "")[16:]


def lid(end: End) -> int:
    return int(attribute(end, "lid"), 16)


def wait_for(ends: Sequence[End], state: str = "ACTIVE") -> None:
    for end in ends:
        end.guest.wait_until(f"grep -q {state} /sys/class/infiniband/{end.device}/ports/1/state",
                             SWEEP_SECONDS)


def ib0(end: End, address: str = "", mode: str = "datagram") -> End:
    """Load the guest's ib_ipoib, and address the interface that it gives the port."""
    address = address or ib0_address(end.guest)
    name = end.guest.run(f"""
        modprobe ib_ipoib
        cd /sys/class/infiniband/{end.device}/device/net
        name=$(ls | head -1)
        [ -z "{end.namespace}" ] || ip link set $name netns {end.namespace}
        {end.prefix} ip -batch - <<<"
            link set $name type ipoib mode {mode}
            address add {address}/24 dev $name
            link set $name up"
        echo $name""").stdout.strip()
    end.guest.wait_until(f"{end.prefix} grep -q up /sys/class/net/{name}/operstate", SWEEP_SECONDS)
    return replace(end, address=address, netdev=name)


@dataclass
class Subnet:
    ends: list[End]  # each by its Ethernet interface
    switch: Job
    opensm: Job


def build(ends: Sequence[End], options: str = PATIENT) -> Subnet:
    """Give each end a port. The first has the switch and opensm, which finds all links up."""
    ports = [replace(end, device=end.device.replace("rxe", "rxi"), by_lid=True) for end in ends]
    guests = list({end.guest: None for end in ports})
    install_switch(guests)
    on_each(guests, lambda guest: guest.load_rxe(then="modprobe ib_umad"))
    switch = start_switch(ports[0])
    for end in ports:  # one by one, so that they take the switch's ports in order
        add_port(end)
        wait_for([end], "INIT")
    opensm = start_opensm(ports[0], options)
    wait_for(ports)
    return Subnet(ports, switch, opensm)
