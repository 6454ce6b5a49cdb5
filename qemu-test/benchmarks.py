# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What `make bench` measures. A row is a perftest tool, in a setting, read for one figure."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from lab import Guest, LabError, topology
from lab.programs import perftest
from lab.topology import End

MARGIN_SECONDS = 1  # not measured, at each end of a run


@dataclass(frozen=True)
class Setting:
    name: str
    nodes: int
    build: Callable[[list[Guest]], AbstractContextManager[list[End]]]
    crosses_link: bool = True


@contextmanager
def _on_eth0(guests: list[Guest]) -> Iterator[list[End]]:
    for guest in guests:
        guest.add_rxe()
    yield topology.ends([guests[0], guests[-1]])
    for guest in guests:
        guest.run("rdma link del rxe0")


VETH = Setting("over veth", 1, lambda guests: topology.veth(guests[0]))
ONE_DEVICE = Setting("on one device", 1, _on_eth0, crosses_link=False)
TWO_GUESTS = Setting("between two guests", 2, _on_eth0)


@dataclass(frozen=True)
class Metric:
    unit: str
    column: int  # of perftest's report
    scale: float = 1
    latency: bool = False

    def gain(self, stock: float, ours: float) -> float:
        return stock / ours if self.latency else ours / stock

    def options(self, seconds: int) -> str:
        if self.latency:  # a timed run reports only the mean
            return f"-n {1000 * seconds}"
        return f"-t 16 -D {seconds + 2 * MARGIN_SECONDS} -f {MARGIN_SECONDS}"


BANDWIDTH = Metric("MB/s", 3, scale=2**20 / 1e6)
RATE = Metric("1000/s", 4, scale=1000)
LATENCY = Metric("µs", 4, latency=True)


@dataclass(frozen=True)
class Row:
    work: str
    tool: str
    size: int
    setting: Setting
    metric: Metric = BANDWIDTH
    floor: float | None = None  # how many times better than stock ours must be

    @property
    def name(self) -> str:
        return f"{self.work} {self.setting.name}"

    def measure(self, guests: list[Guest], seconds: int) -> float:
        with self.setting.build(guests) as (server, client):
            before = client.bytes_carried()
            figures = perftest(server, client, self.tool, self.size, self.metric.options(seconds))
            carried = client.bytes_carried() - before
        payload = self.size * figures[1]
        if (carried >= payload) != self.setting.crosses_link:
            raise LabError(f"{self.name}: {client.netdev} carried {carried} bytes, "
                           f"of a payload of {payload:.0f}")
        return figures[self.metric.column] * self.metric.scale


ROWS = [
    Row("64 KiB WRITE", "ib_write_bw", 65536, VETH, floor=2.5),
    Row("64 KiB SEND", "ib_send_bw", 65536, VETH),
    Row("64 KiB READ", "ib_read_bw", 65536, VETH),
    Row("64-byte WRITEs", "ib_write_bw", 64, VETH, RATE),
    Row("64-byte SEND latency", "ib_send_lat", 64, VETH, LATENCY),
    Row("64 KiB WRITE", "ib_write_bw", 65536, ONE_DEVICE, floor=8),
    Row("64 KiB WRITE", "ib_write_bw", 65536, TWO_GUESTS),
]
