# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An InfiniBand port beside a RoCE one on the same veth, and our ib0 on it beside Linux's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from lab import Guest, LabError, subnet, topology
from lab.topology import End

from .ceilings import tcp
from .model import Benchmark, Row, Setting
from .native import stream
from .settings import VETH

TABLE = "InfiniBand"
LEAVE = "rmmod ib_ipoib"  # while the SA is there, or it would be waited for
SIZE, DEPTH = 65536, 16


@contextmanager
def _by_lid(guests: list[Guest]) -> Iterator[list[End]]:
    """rdma_cm finds the LIDs, through ib0's addresses."""
    with topology.bare_veth(guests[0]) as both:
        ports = subnet.build(both).ends
        ends = [subnet.ib0(port, f"192.168.0.{side}") for side, port in enumerate(ports, 1)]
        with topology.forced_over_the_link(ends):
            yield [replace(end, netdev=port.netdev) for end, port in zip(ends, ports)]
            guests[0].run(LEAVE)
    guests[0].unload()


@contextmanager
def _ib0(driver: str, mode: str, guests: list[Guest]) -> Iterator[list[End]]:
    [guest] = guests
    guest.use_driver(driver)
    ports = subnet.build(topology.namespaces(guest)).ends
    ends = [subnet.ib0(port, f"192.168.0.{side}", mode) for side, port in enumerate(ports, 1)]
    facts = ends[0].run(f"ethtool -i {ends[0].netdev}").stdout
    if ("version: accelerated" in facts) != (driver == "ours"):
        raise LabError(f"ib0 is not that of {driver}:\n{facts}")
    yield ends
    guest.run(LEAVE)
    guest.stop_jobs()
    guest.use_driver("ours")
    guest.run("; ".join(f"ip netns del {end.namespace}" for end in ends))


def _stream(verb: str, server: End, client: End, seconds: int) -> list[float]:
    return [stream(VETH, server, client, verb, SIZE, DEPTH, seconds) * SIZE / 1e6]


def _verbs(verb: str) -> list[Benchmark]:
    roce = Row(f"64 KiB {verb} on RoCE", "MB/s", TABLE)
    by_lid = Row(f"64 KiB {verb} by LID", "MB/s", TABLE, against=roce.name, floor=0.8)
    return [Benchmark(VETH, partial(_stream, verb), (roce,), ("ours",)),
            Benchmark(Setting("by LID", _by_lid), partial(_stream, verb), (by_lid,), ("ours",))]


def _tcp(mode: str, floor: float | None) -> list[Benchmark]:
    linux = Row(f"TCP over Linux's ib0, {mode} mode", "MB/s", TABLE)
    ours = Row(f"TCP over our ib0, {mode} mode", "MB/s", TABLE, against=linux.name, floor=floor)
    return [Benchmark(Setting(row.name, partial(_ib0, driver, mode)), tcp, (row,), ("ours",))
            for row, driver in ((linux, "mixed"), (ours, "ours"))]


BENCHMARKS = [*_verbs("WRITE"), *_verbs("READ"), *_tcp("datagram", 2), *_tcp("connected", None)]
