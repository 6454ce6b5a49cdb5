# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One TCP stream between two namespaces, over each kind of ib0 and eib0."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from lab import Guest, LabError, topology
from lab.topology import End

from .ceilings import tcp
from .model import Benchmark, Row, Setting
from .settings import unthrottle

TABLE = "IPoIB"
LOWER_MTU = 2200  # on which both datagram paths have an MTU of 2044
PLAIN = "TCP over ib0, plain"
ACCELERATED = "TCP over ib0, accelerated"


@dataclass(frozen=True)
class Carrier:
    mode: str = "datagram"  # none for the veth itself
    path: str = "accelerated"
    mtu: int = 2044
    ethernet: bool = False  # an eib0 on each ib0
    nic_like: bool = False

    def _add_ib0(self, end: End, address: str) -> End:
        ib0 = topology.ib0_over(end, address, self.mode)
        facts = end.run("ethtool -i ib0").stdout + end.run("ip link show ib0").stdout
        if f"version: {self.path}" not in facts or f"mtu {self.mtu} " not in facts:
            raise LabError(f"ib0 is not that of {self}:\n{facts}")
        return ib0

    def _add_eib0(self, end: End) -> End:
        end.guest.run(f"""{end.prefix} ip -batch - <<<"
            address flush dev ib0
            link add link ib0 name eib0 type eipoib
            address add {end.address}/24 dev eib0
            link set eib0 up" """)
        return replace(end, netdev="eib0")

    @contextmanager
    def build(self, guests: list[Guest]) -> Iterator[list[End]]:
        [guest] = guests
        guest.run(f"modprobe --first-time ib_ipoib accel={int(self.path == 'accelerated')}")
        ends = topology.namespaces(guest, self.nic_like)
        if self.nic_like:
            unthrottle(ends)
        for end in ends:
            end.run(f"ip link set {end.netdev} mtu {LOWER_MTU}")
        if self.mode:
            ends = [self._add_ib0(end, f"192.168.0.{side}") for side, end in enumerate(ends, 1)]
        yield [*map(self._add_eib0, ends)] if self.ethernet else ends
        guest.unload()
        guest.run("; ".join(f"ip netns del {end.namespace}" for end in ends))


def _over(carrier: Carrier, name: str, against: str = "", floor: float | None = None) -> Benchmark:
    row = Row(name, "MB/s", TABLE, against=against, floor=floor)
    return Benchmark(Setting(name, carrier.build), tcp, (row,), ("ours",))


BENCHMARKS = [
    _over(Carrier(path="plain"), PLAIN),
    _over(Carrier(), ACCELERATED, PLAIN, floor=2),
    _over(Carrier(ethernet=True), "TCP through eib0 at both ends", ACCELERATED, floor=0.7),
    _over(Carrier("connected", mtu=65520), "TCP over ib0, connected mode", PLAIN),
    _over(Carrier(nic_like=True), "TCP over ib0, accelerated, on a NIC-like veth", ACCELERATED),
    _over(Carrier(mode=""), "TCP over the bare veth"),
]


def without_floors(ceiling: str) -> list[Benchmark]:
    """The floors are those of an emulator."""
    return [replace(each, rows=(replace(each.rows[0], floor=None, ceilings=(ceiling,)),))
            for each in BENCHMARKS]
