# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where the two sides of a conversation run: on two guests, on one device, or across a veth."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from . import nic
from .guest import Guest
from .job import Job, Result


@dataclass(frozen=True)
class End:
    """Where one side of a conversation runs."""

    guest: Guest
    address: str
    device: str = "rxe0"
    netdev: str = "eth0"
    namespace: str = ""
    by_lid: bool = False  # its device is InfiniBand

    @property
    def prefix(self) -> str:
        return f"ip netns exec {self.namespace}" if self.namespace else ""

    @property
    def gid_index(self) -> int:
        return self.guest.gid_index(self.address, self.device, self.prefix)

    def start(self, command: str, timeout: float = 60) -> Job:
        return self.guest.start(f"{self.prefix} {command}", timeout)

    def run(self, command: str, timeout: float = 60) -> Result:
        return self.start(command, timeout).wait()

    def bytes_carried(self) -> int:
        """By its interface, in both directions."""
        counts = self.run(f"cat /sys/class/net/{self.netdev}/statistics/{{rx,tx}}_bytes")
        return sum(map(int, counts.stdout.split()))

    def packets_dropped(self) -> int:
        """By its interface, in both directions, and by that interface's qdisc."""
        [link], qdiscs = map(json.loads, self.guest.run(f"""
            {self.prefix} ip -json -stats link show {self.netdev}
            {self.prefix} tc -json -stats qdisc show dev {self.netdev}""").stdout.splitlines())
        return sum([link["stats64"]["rx"]["dropped"], link["stats64"]["tx"]["dropped"],
                    *(qdisc["drops"] for qdisc in qdiscs if qdisc.get("root"))])


def ends(guests: list[Guest], family: str = "ipv4") -> list[End]:
    """Each guest's rxe0 on eth0."""
    return [End(guest, getattr(guest, family)) for guest in guests]


def one_device(guest: Guest) -> list[End]:
    return ends([guest, guest])


def ib0_address(guest: Guest) -> str:
    return f"10.9.0.{guest.node}"


def ib0_over(end: End, address: str, mode: str = "datagram") -> End:
    end.run(f"""ip -batch - <<<'
        link add link {end.netdev} name ib0 type ipoib mode {mode}
        address add {address}/24 dev ib0
        link set ib0 up'""")
    end.guest.wait_until(f"{end.prefix} grep -q 1 /sys/class/net/ib0/carrier")
    return replace(end, address=address, netdev="ib0")


def add_ib0(guest: Guest) -> None:
    ib0_over(End(guest, guest.ipv4), ib0_address(guest))


def make_eth0_nic_like(guest: Guest, mtu: int) -> None:
    """Put a NIC-like veth in eth0's place, bridged to the wire.

    On a socket, QEMU's own NIC has only one queue.
    """
    guest.run(f"""
        ip -batch - <<<"
            link set eth0 down
            address flush dev eth0
            link set eth0 name wire address 52:54:00:00:01:{guest.node:02x} mtu {mtu}
            link add eth0 address {guest.mac} mtu {mtu} {nic.LINK_OPTIONS} \
                type veth peer name port mtu {mtu} {nic.LINK_OPTIONS}
            link add switch type bridge mcast_snooping 0"
        ethtool -K wire gro off
        {nic.imitate("eth0", guest.cpus)}
        {nic.imitate("port", guest.cpus)}
        ethtool -K port gro off
        ip address add {guest.ipv4}/24 dev eth0
        if [ -d /proc/sys/net/ipv6 ]; then
            echo 1 | tee /proc/sys/net/ipv6/conf/{{wire,port,switch}}/disable_ipv6
            ip address add {guest.ipv6}/64 dev eth0 nodad
        fi
        # With ARP, the bridge would answer for eth0's address.
        ip -batch - <<<"
            link set switch arp off up
            link set wire master switch up
            link set port master switch up
            link set eth0 up" """)
    guest.wait_until("[ $(cat /sys/class/net/{wire,port}/brport/state | grep -c 3) = 2 ]")


def netem(faults: str, mtu: int = 1500, netdev: str = "eth0") -> str:
    """A script. netem would treat a batch as one packet, so a tbf above it splits batches."""
    return f"""
        tc qdisc add dev {netdev} root handle 1: tbf rate 100gbit burst {mtu + 500} limit 10m
        tc qdisc add dev {netdev} parent 1:1 netem limit 10000 {faults}"""


def dummy(guest: Guest) -> End:
    """A new device, rxe1, on an interface that leads nowhere."""
    end = End(guest, "10.2.0.1", "rxe1", "dummy0")
    guest.run(f"ip link add dummy0 up type dummy; ip address add {end.address}/24 dev dummy0")
    guest.add_rxe(end.device, end.netdev)
    return end


def _ip(*commands: str) -> str:
    """Under emulation, to start a program takes far longer than anything that it does here."""
    return "ip -batch - <<<" + shlex.quote("\n".join(commands))


def _veth_ends(guest: Guest, namespaces: bool, mtu: int, nic_like: bool) -> list[End]:
    both = [End(guest, f"10.1.0.{side}", f"rxe_veth{side}", f"veth{side}",
                f"side{side}" if namespaces else "") for side in (1, 2)]
    options = nic.LINK_OPTIONS if nic_like else ""
    script = [f"ip link add veth1 {options} type veth peer name veth2 {options}"]
    for side, end in enumerate(both, start=1):
        if namespaces:
            script += [f"ip netns add {end.namespace}",
                       f"ip link set {end.netdev} netns {end.namespace}",
                       # No neighbour can be resolved while the link-local address is tentative.
                       f"{end.prefix} sysctl -q net.ipv6.conf.{end.netdev}.accept_dad=0"]
        if nic_like:
            script.append(f"{end.prefix} sh -ec {shlex.quote(nic.imitate(end.netdev, guest.cpus))}")
        script.append(f"""{end.prefix} ip -batch - <<<"
            link set lo up
            address add {end.address}/24 dev {end.netdev}
            address add fd01::{side}/64 dev {end.netdev} nodad
            link set {end.netdev} mtu {mtu} up" """)
    script += [f"{end.prefix} rdma link add {end.device} type {guest.link_type} netdev {end.netdev}"
               for end in both]
    guest.load_rxe(then="\n".join(script))
    return both


def namespaces(guest: Guest, nic_like: bool = False) -> list[End]:
    """Each end in a network namespace of its own."""
    return _veth_ends(guest, namespaces=True, mtu=1500, nic_like=nic_like)


@contextmanager
def forced_over_the_link(both: list[End]) -> Iterator[None]:
    """The IPv4 addresses are both local, so this takes rules ahead of the local table."""
    guest = both[0].guest
    rules, routes = ["pref 100 lookup local"], []
    for table, (end, other) in enumerate((both, both[::-1]), start=101):
        rules += [f"pref 10 iif {end.netdev} to {end.address} lookup local",
                  f"pref 20 from {end.address} to {other.address} lookup {table}"]
        routes.append(f"route add {other.address} dev {end.netdev} table {table}")
    guest.run(f"""
        for settings in /proc/sys/net/ipv4/conf/{{{both[0].netdev},{both[1].netdev}}}; do
            echo 1 >$settings/accept_local
            echo 0 >$settings/rp_filter
        done
        {_ip(*routes, *(f"rule add {rule}" for rule in rules), "rule del pref 0")}""")
    try:
        yield
    finally:
        guest.stop_jobs()
        guest.run(_ip("rule add pref 0 lookup local", *(f"rule del {rule}" for rule in rules)))


@contextmanager
def bare_veth(guest: Guest, mtu: int = 1500, nic_like: bool = False) -> Iterator[list[End]]:
    """Both ends in the first namespace. IPv4 between them does not cross the link."""
    both = _veth_ends(guest, namespaces=False, mtu=mtu, nic_like=nic_like)
    try:
        yield both
    finally:
        guest.run(f"""
            {"; ".join(f"rdma link del {end.device}" for end in both)}
            ip link del veth1""")


@contextmanager
def veth(guest: Guest, mtu: int = 1500, nic_like: bool = False) -> Iterator[list[End]]:
    """Both ends in the first namespace, the only one in which the stock driver works."""
    with bare_veth(guest, mtu, nic_like) as both, forced_over_the_link(both):
        yield both


@contextmanager
def unbound_client(server: End, client: End) -> Iterator[None]:
    """Within veth(), send over the link what names no source. NFS and iSER cannot name one."""
    rule = f"pref 30 from 0.0.0.0/32 to {server.address} lookup 103"
    route = f"{server.address} dev {client.netdev} src {client.address} table 103"
    client.guest.run(f"ip route add {route}; ip rule add {rule}")
    try:
        yield
    finally:
        client.guest.run(f"ip rule del {rule}; ip route del {route}")
