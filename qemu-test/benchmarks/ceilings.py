# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What no driver can beat in the same guest: the CRC alone, memcpy, and TCP on the same link."""

import json
from collections.abc import Callable

from lab import LabError, verbs
from lab.programs import ports
from lab.topology import End

from .model import Benchmark, Row, Setting
from .settings import JUMBO, LOSSY, NIC_LIKE, ONE_DEVICE, TWO_GUESTS, VETH

TABLE = "Ceilings"
CRC = "the CRC alone"
MEMCPY = "memcpy"


def _tcp_name(setting: Setting) -> str:
    return f"TCP {setting.name}"


def of(setting: Setting) -> tuple[str, ...]:
    return (CRC, MEMCPY, _tcp_name(setting)) if setting.crosses_link else (MEMCPY,)


def passes(end: End, message: int, packet: int, names: str) -> float:
    """MB/s; see qemu-test/verbs/ceilings.cpp."""
    program = verbs.install("ceilings", end.guest)
    return float(end.run(f"{program} {message} {packet} {names}").stdout)


def _passes(server: End, client: End, seconds: int) -> list[float]:
    return [passes(client, 65536, 65536, name) for name in ("check", "copy")]


def tcp(server: End, client: End, seconds: int,
        meanwhile: Callable[[], object] = lambda: None) -> list[float]:
    port = next(ports)
    job = server.start(f"iperf3 -s -1 -p {port}")
    server.guest.wait_for_listener(port, server.prefix)
    before = client.bytes_carried()
    stream = client.start(
        f"iperf3 -J -B {client.address} -c {server.address} -p {port} -O 1 -t {seconds}")
    meanwhile()
    report = json.loads(stream.wait().stdout)
    if "error" in report:  # with -J, iperf3's status does not tell
        raise LabError(report["error"])
    job.wait()
    received = report["end"]["sum_received"]
    if client.bytes_carried() - before < received["bytes"]:
        raise LabError(f"TCP did not cross {client.netdev}")
    return [received["bits_per_second"] / 8e6]


BENCHMARKS = [
    Benchmark(ONE_DEVICE, _passes, (Row(CRC, "MB/s", TABLE), Row(MEMCPY, "MB/s", TABLE)),
              ("ours",)),
    *(Benchmark(setting, tcp, (Row(_tcp_name(setting), "MB/s", TABLE),), ("ours",))
      for setting in (VETH, JUMBO, NIC_LIKE, LOSSY, TWO_GUESTS)),
]
