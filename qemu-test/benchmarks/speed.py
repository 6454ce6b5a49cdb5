# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""perftest and fio, with the stock driver and with ours."""

import json
from collections.abc import Callable
from itertools import pairwise
from statistics import median

from lab import nvme
from lab.programs import perftest
from lab.topology import End

from . import ceilings
from .model import Benchmark, Row, Setting
from .settings import JUMBO, LOSSY, NIC_LIKE, ONE_DEVICE, TWO_GUESTS, VETH, crossed

TABLE = "Speed"
CPU_TABLE = "CPU time in the kernel, both ends together"
BUSY_TABLE = "With a spinning process on every CPU, in the worst round"
MARGIN_SECONDS = 1  # not measured, at each end of a run

# The clock, and the ticks spent in system calls, interrupts and softirqs, all in 10 ms.
KERNEL_TIME = """
    exec 3<> <(:)
    until read -rt 0.5 -u 3; do
        read -r now _ </proc/uptime
        read -r _ _ _ system _ _ hard soft _ </proc/stat
        echo ${now/./} $((system + hard + soft))
    done
"""


def _perftest(setting: Setting, server: End, client: End, tool: str, size: int,
              options: str) -> list[float]:
    before = client.bytes_carried()
    figures = perftest(server, client, tool, size, options)
    crossed(setting, client, size * figures[1], before)
    return figures


def _timed(seconds: int) -> str:
    return f"-t 16 -D {seconds + 2 * MARGIN_SECONDS} -f {MARGIN_SECONDS}"


def _with_cpu_time(ends: list[End], megabytes_a_second: Callable[[], float]) -> list[float]:
    """Traffic runs in most of the intervals, so the median leaves out the start and the end."""
    samplers = [guest.start(KERNEL_TIME) for guest in {end.guest for end in ends}]
    speed = megabytes_a_second()
    cpus = 0.0
    for sampler in samplers:
        ticks = [[*map(int, line.split())] for line in sampler.stop().stdout.splitlines()]
        cpus += median((late[1] - early[1]) / (late[0] - early[0])
                       for early, late in pairwise(ticks))
    return [speed, 1000 * cpus / speed]


def _megabytes_a_second(verb: str, setting: Setting, server: End, client: End,
                        seconds: int) -> float:
    figures = _perftest(setting, server, client, f"ib_{verb.lower()}_bw", 65536, _timed(seconds))
    return figures[3] * 1.048576


def bandwidth(verb: str, setting: Setting, floor: float | None = None) -> Benchmark:
    def measure(server: End, client: End, seconds: int) -> list[float]:
        return _with_cpu_time([server, client],
                              lambda: _megabytes_a_second(verb, setting, server, client, seconds))

    name = f"64 KiB {verb} {setting.name}"
    return Benchmark(setting, measure, (
        Row(name, "MB/s", TABLE, floor=floor, ceilings=ceilings.of(setting)),
        Row(name, "ns a byte", CPU_TABLE, less_is_better=True)))


def _rate(server: End, client: End, seconds: int) -> list[float]:
    return [_perftest(VETH, server, client, "ib_write_bw", 64, _timed(seconds))[4] * 1000]


def _beside_spinners(server: End, client: End, seconds: int) -> list[float]:
    guest = client.guest
    spinners = [guest.start(f"exec taskset -c {cpu} sh -c 'while :; do :; done'", timeout=300)
                for cpu in range(guest.cpus)]
    figures = [*_rate(server, client, seconds),
               _megabytes_a_second("WRITE", VETH, server, client, seconds)]
    for spinner in spinners:
        spinner.stop()
    return figures


def _latency(server: End, client: End, seconds: int) -> list[float]:
    # A timed run would report only the mean.
    figures = _perftest(VETH, server, client, "ib_send_lat", 64, f"-n {3000 * seconds}")
    return [figures[4], figures[7]]


def _storage(target: End, host: End, seconds: int) -> list[float]:
    with nvme.exported(target, host):
        nvme.connect(target, host)
        before = host.bytes_carried()
        [job] = json.loads(host.run(
            f"fio --name=speed --filename={nvme.DISK} --rw=read --bs=128k --direct=1 --iodepth=16 "
            f"--ioengine=libaio --time_based --ramp_time={MARGIN_SECONDS} --runtime={seconds} "
            "--output-format=json").stdout)["jobs"]
        crossed(VETH, host, job["read"]["io_bytes"], before)
    return [job["read"]["bw_bytes"] / 1e6]


BENCHMARKS = [
    bandwidth("WRITE", VETH, floor=4),
    bandwidth("SEND", VETH, floor=4),
    bandwidth("READ", VETH, floor=3),
    bandwidth("WRITE", JUMBO),
    bandwidth("WRITE", NIC_LIKE),
    bandwidth("READ", NIC_LIKE),
    bandwidth("WRITE", LOSSY, floor=8),
    bandwidth("WRITE", ONE_DEVICE, floor=15),
    Benchmark(VETH, _rate, (Row("64-byte WRITEs over veth", "1000/s", TABLE, floor=2),)),
    Benchmark(VETH, _latency, (
        Row("64-byte SEND latency over veth", "µs", TABLE, less_is_better=True, floor=1 / 0.6),
        Row("64-byte SEND latency, 99th percentile", "µs", TABLE, less_is_better=True, floor=1))),
    Benchmark(VETH, _storage, (Row("128 KiB NVMe reads over veth", "MB/s", TABLE, floor=2,
                                   ceilings=ceilings.of(VETH)),)),
    bandwidth("WRITE", TWO_GUESTS, floor=2),
    Benchmark(VETH, _beside_spinners, tuple(
        Row(f"{work} beside spinners", unit, BUSY_TABLE, floor=1, every_round=True)
        for work, unit in (("64-byte WRITEs", "1000/s"), ("64 KiB WRITE", "MB/s")))),
]
