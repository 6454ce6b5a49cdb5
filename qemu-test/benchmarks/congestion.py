# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What QPs make of a bottleneck in a router, where this host's own back-pressure cannot help."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from lab import Guest, LabError, verbs
from lab.topology import End

from .ceilings import tcp
from .model import Benchmark, Row, Setting

TABLE = "Through a bottleneck"
# Mbit/s. At the higher rate a long path holds 1,200 packets. But the shaper's timers then take most
# of the CPU, and senders cannot fill its queue.
RATE, HIGH_RATE = 100, 500
SHORT_QUEUE = "pfifo limit 128"
MARKING_QUEUE = "fq_codel flows 1 limit 128 ce_threshold 3ms"
LEAST_SECONDS = 8
SETTLING_SECONDS = 2
ROCE_PAYLOAD, TCP_PAYLOAD = 1024, 1448  # bytes in a packet
ROUTER = "ip netns exec router"


@contextmanager
def _routed(rate: int, queue: str, delay: str, guests: list[Guest]) -> Iterator[list[End]]:
    """The client's packets go one by one through `queue`, and the server's wait for `delay`."""
    [guest] = guests
    ends = [End(guest, f"10.{side}.1.2", f"rxe_side{side}", "eth1", f"side{side}")
            for side in (1, 2)]
    script = ["ip netns add router", f"{ROUTER} sysctl -q net.ipv4.ip_forward=1"]
    for side, end in enumerate(ends, start=1):
        script.append(f"""
            ip netns add {end.namespace}
            ip link add eth1 netns {end.namespace} type veth peer port{side} netns router
            {ROUTER} ip -batch - <<<'address add 10.{side}.1.1/24 dev port{side}
                                     link set port{side} up'
            {end.prefix} ip -batch - <<<'address add {end.address}/24 dev eth1
                                         link set eth1 up
                                         route add default via 10.{side}.1.1'
            {end.prefix} ethtool -K eth1 tso off tx-udp-segmentation off
            {end.prefix} rdma link add {end.device} type rxe netdev eth1""")
    script.append(f"""{ROUTER} tc -batch - <<<'
        qdisc add dev port1 root handle 1: tbf rate {rate}mbit burst 64000 limit 1m
        qdisc add dev port1 parent 1:1 handle 2: {queue}
        qdisc add dev port2 root netem delay {delay} limit 100000'
        {ends[1].prefix} ping -c 1 -w 5 {ends[0].address}""")
    guest.load_rxe(then="\n".join(script))
    yield ends
    guest.unload()
    guest.run("for name in router side1 side2; do ip netns del $name; done")


def _counts(client: End) -> tuple[int, int, int]:
    """Packets sent, sent again, and dropped at the bottleneck."""
    counters = client.guest.counters(client.device)
    [queue] = client.guest.json(f"{ROUTER} tc -json -stats qdisc show dev port1 handle 2:")
    return (counters["sent_pkts"], counters["resent_pkts"] + counters["sent_probes"],
            queue["drops"])


def _writes(server: End, client: End, seconds: int, qps: int, depth: int = 16,
            rate: int = RATE) -> list[float]:
    """All in percent: of the rate; the slowest QP, of the mean; packets resent; and dropped."""
    job = client.guest.start(f"{verbs.between('scale', [client, server])} busy {qps} "
                             f"{max(seconds, LEAST_SECONDS)} {depth}")
    job.expect("warm")
    before = _counts(client)
    total, least = map(float, job.wait().stdout.split())
    sent, resent, dropped = (late - early for late, early in zip(_counts(client), before))
    return [100 * 8 * total / rate, 100 * least * qps / total, 100 * resent / sent,
            100 * dropped / sent]


def _long_path(server: End, client: End, seconds: int) -> list[float]:
    return _writes(server, client, seconds, qps=1, depth=64, rate=HIGH_RATE)[:1]


def _many_writers(server: End, client: End, seconds: int) -> list[float]:
    figures = _writes(server, client, seconds, qps=32)
    counters = client.guest.counters(client.device)
    if not counters["resent_pkts"] and not counters["rp_cnp_handled"]:
        raise LabError("the bottleneck was never congested")
    return figures


def _arrived(server: End) -> tuple[float, int, int]:
    """The time, and the packets so far: RoCE's, and the others."""
    ours = server.guest.counters(server.device)["rcvd_pkts"]
    every = int(server.run(f"cat /sys/class/net/{server.netdev}/statistics/rx_packets").stdout)
    return time.monotonic(), ours, every - ours


def _beside_tcp(server: End, client: End, seconds: int) -> list[float]:
    """Each one's payload in percent of the rate, over the same time, while both are sending."""
    seconds = max(seconds, LEAST_SECONDS)
    job = client.guest.start(f"{verbs.between('scale', [client, server])} busy 1 "
                             f"{seconds + 3 * SETTLING_SECONDS} 16")
    job.expect("warm")
    samples = []

    def watch() -> None:
        for pause in (SETTLING_SECONDS, seconds):
            time.sleep(pause)
            samples.append(_arrived(server))

    tcp(server, client, seconds + SETTLING_SECONDS, meanwhile=watch)
    job.wait()
    elapsed, ours, theirs = (late - early for early, late in zip(*samples))
    return [100 * 8 * payload / elapsed / 1e6 / RATE
            for payload in (ours * ROCE_PAYLOAD, theirs * TCP_PAYLOAD)]


def _path(queue: str, delay: str = "0ms", rate: int = RATE) -> Setting:
    return Setting(TABLE, partial(_routed, rate, queue, delay))


def _crowd(name: str, queue: str, most_dropped: float | None) -> Benchmark:
    return Benchmark(_path(queue), _many_writers, (
        Row(f"32 QPs, {name}: of the rate", "%", TABLE, floor=80),
        Row(f"32 QPs, {name}: the slowest, of the mean", "%", TABLE, floor=50),
        Row(f"32 QPs, {name}: resent", "%", TABLE, less_is_better=True, floor=2),
        Row(f"32 QPs, {name}: dropped", "%", TABLE, less_is_better=True, floor=most_dropped),
    ), ("ours",))


BENCHMARKS = [
    Benchmark(_path("pfifo limit 5000", "20ms", HIGH_RATE), _long_path,
              (Row("One QP, 20 ms round trip: of the rate", "%", TABLE, floor=80),), ("ours",)),
    _crowd("a queue of 128 packets", SHORT_QUEUE, None),
    _crowd("that queue marking", MARKING_QUEUE, 0.1),
    Benchmark(_path(SHORT_QUEUE), _beside_tcp, (
        Row("One QP beside TCP: its share", "%", TABLE, floor=25),
        Row("One QP beside TCP: TCP's share", "%", TABLE, floor=25)), ("ours",)),
]
