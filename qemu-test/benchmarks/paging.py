# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Regions whose pages come on demand: present, at their first touch, and being registered."""

from lab import verbs
from lab.topology import End

from .model import Benchmark, Row, Setting
from .native import KIB, MIB, stream
from .settings import JUMBO, ONE_DEVICE, VETH

TABLE = "Paged regions"
FIRST_TOUCH = "The first touch of a paged region"


def _stream(row: Row, setting: Setting, verb: str, size: int, depth: int, memory: str,
            drivers: tuple[str, ...] = ("ours",)) -> Benchmark:
    def measure(server: End, client: End, seconds: int) -> list[float]:
        rate = stream(setting, server, client, verb, size, depth, seconds, memory)
        return [rate * (size / 1e6 if row.unit == "MB/s" else 1e-3)]

    return Benchmark(setting, measure, (row,), drivers)


def _present(work: str, setting: Setting, size: int, depth: int) -> list[Benchmark]:
    unit = "MB/s" if size > KIB else "1000/s"
    verb = "READ" if "READ" in work else "WRITE"
    pinned = Row(f"{work} {setting.name}, pinned", unit, TABLE)
    paged = Row(f"{work} {setting.name}, paged", unit, TABLE, against=pinned.name, floor=0.9)
    return [_stream(pinned, setting, verb, size, depth, "pinned"),
            _stream(paged, setting, verb, size, depth, "paged")]


def _registration(row: Row, gibibytes: int) -> Benchmark:
    def measure(server: End, client: End, seconds: int) -> list[float]:
        program = verbs.install("registration", client.guest)
        return [float(client.run(f"{program} {client.device} {gibibytes} {seconds}").stdout) / 1e3]

    return Benchmark(ONE_DEVICE, measure, (row,), ("ours",))


SHORT = Row("registering 1 GiB", "1000/s", TABLE)
BENCHMARKS = [
    *_present("64 KiB WRITE", VETH, 64 * KIB, 16),
    *_present("64 KiB READ", VETH, 64 * KIB, 16),
    *_present("64-byte WRITEs", VETH, 64, 128),
    *_present("64 KiB WRITE", ONE_DEVICE, 64 * KIB, 16),
    _registration(SHORT, 1),
    _registration(Row("registering 1 TiB", "1000/s", TABLE, against=SHORT.name, floor=0.9), 1024),
    # The stock driver puts each packet at the start of its page, so packets must be whole pages.
    *(_stream(Row(f"{name} WRITE into discarded pages", "MB/s", FIRST_TOUCH), JUMBO, "WRITE", size,
              1, "discarded", ("stock", "ours"))
      for name, size in (("4 KiB", 4 * KIB), ("1 MiB", MIB))),
]
