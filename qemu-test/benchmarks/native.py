# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""On one real core, under User-Mode Linux: ours, the stock driver and siw, and each row's limit."""

from lab import verbs
from lab.topology import End

from . import ceilings, ipoib
from .model import Benchmark, Row, Setting
from .settings import JUMBO, NIC_LIKE, ONE_DEVICE, VETH, crossed

TABLE = "On a real CPU"
LIMITS = "Limits: the copies and CRCs alone"
DRIVERS = ("stock", "siw", "ours")
KIB, MIB = 1 << 10, 1 << 20


def _limit(name: str, size: int, packet: int, passes: str, unit: str = "MB/s") -> Benchmark:
    def measure(server: End, client: End, seconds: int) -> list[float]:
        speed = ceilings.passes(client, size, packet, passes)
        return [speed if unit == "MB/s" else 1000 * speed / size]

    return Benchmark(ONE_DEVICE, measure, (Row(name, unit, LIMITS),), ("ours",))


# A WRITE is copied with a CRC into its packets, checked, and copied into its place.
WIRE = _limit("64 KiB in packets of 1 KiB", 64 * KIB, KIB, "send check copy")
LONG = _limit("1 MiB in packets of 1 KiB", MIB, KIB, "send check copy")
LARGE = _limit("64 KiB in packets of 4 KiB", 64 * KIB, 4 * KIB, "send check copy")
SMALL = _limit("64-byte packets", 64, 64, "send check copy", "1000/s")
LOCAL = _limit("one copy of 64 KiB", 64 * KIB, 64 * KIB, "copy")
SOCKETS = _limit("64 KiB from socket to socket", 64 * KIB, 2 * KIB, "copy send check copy")


def stream(setting: Setting, server: End, client: End, verb: str, size: int, depth: int,
           seconds: int, memory: str = "pinned") -> float:
    """Messages a second."""
    program = verbs.install("stream", client.guest)
    before = client.bytes_carried()
    messages, time = map(float, client.run(
        f"{program} {client.address} {server.address} {verb} {size} {depth} {seconds} {memory}"
    ).stdout.split())
    crossed(setting, client, messages * size, before)
    return messages / time


def _stream(name: str, setting: Setting, verb: str, size: int, depth: int, limit: Benchmark,
            floor: float | None = None) -> Benchmark:
    [bound] = limit.rows

    def measure(server: End, client: End, seconds: int) -> list[float]:
        if client.guest.driver == "stock":  # with tables for a CRC, it would flatter us
            client.run("test -e /sys/module/vector_crc/holders/rdma_rxe")
        rate = stream(setting, server, client, verb, size, depth, seconds)
        return [rate * (size / 1e6 if bound.unit == "MB/s" else 1e-3)]

    row = Row(f"{name} {setting.name}", bound.unit, TABLE, floor=floor, ceilings=(bound.name,))
    return Benchmark(setting, measure, (row,), DRIVERS)


def _bulk(verb: str, setting: Setting, limit: Benchmark, floor: float | None = None) -> Benchmark:
    return _stream(f"64 KiB {verb}", setting, verb, 64 * KIB, 16, limit, floor)


REFERENCES = [WIRE, LONG, LARGE, SMALL, LOCAL, SOCKETS]
BENCHMARKS = [
    *(_bulk(verb, VETH, WIRE, floor=12) for verb in ("WRITE", "READ", "SEND")),
    _stream("1 MiB WRITE", VETH, "WRITE", MIB, 8, LONG, floor=16),
    _stream("64-byte WRITEs", VETH, "WRITE", 64, 128, SMALL, floor=8),
    _bulk("WRITE", ONE_DEVICE, LOCAL, floor=25),
    _bulk("WRITE", NIC_LIKE, WIRE),
    _bulk("WRITE", JUMBO, LARGE),
    *ipoib.without_floors(ceiling=SOCKETS.rows[0].name),
]
