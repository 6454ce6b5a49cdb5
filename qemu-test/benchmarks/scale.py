# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""How cost grows with the number of QPs and the size of regions."""

from lab import verbs
from lab.topology import End

from .model import Benchmark, Row
from .settings import ONE_DEVICE, VETH

TABLE = "Scale"


def _figures(server: End, client: End, arguments: str) -> list[float]:
    command = f"{verbs.between('scale', [client, server])} {arguments}"
    return [*map(float, client.run(command, timeout=300).stdout.split())]


def _busy(server: End, client: End, seconds: int) -> list[float]:
    alone, _ = _figures(server, client, f"busy 1 {seconds}")
    total, least = _figures(server, client, f"busy 1000 {3 * seconds}")
    return [100 * total / alone, 100 * least / (total / 1000)]


def _idle(server: End, client: End, seconds: int) -> list[float]:
    first, last, memory = _figures(server, client, "idle 10000")
    return [memory, last / first]


def _regions(server: End, client: End, seconds: int) -> list[float]:
    registering, reading = _figures(server, client, "regions 40 400")
    return [registering, 100 * reading]


BENCHMARKS = [
    Benchmark(VETH, _busy, (
        Row("1,000 busy QPs over veth, against one", "%", TABLE, floor=70),
        Row("The slowest of them, against the mean", "%", TABLE, floor=25)), ("ours",)),
    Benchmark(VETH, _idle, (
        Row("Memory of each of 10,000 idle QPs", "KiB", TABLE, less_is_better=True, floor=1),
        Row("Making their last 1,000, against the first", "times", TABLE, less_is_better=True))),
    Benchmark(ONE_DEVICE, _regions, (
        Row("Registering 400 MiB, against 40", "times", TABLE, less_is_better=True, floor=12),
        Row("Random READs in 400 MiB, against 40", "%", TABLE, floor=80)), ("ours",)),
]
