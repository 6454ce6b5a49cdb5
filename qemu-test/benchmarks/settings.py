# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The links that the benchmarks cross."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lab import Guest, LabError, nic, topology
from lab.topology import End

from .model import Setting

# netem would drop a batch as one packet, so batches are split and the receiver drops.
LOSS = """
    ethtool -K {netdev} tx-udp-segmentation off tso off
    nft -f - <<<'table netdev loss {{ chain {netdev} {{
        type filter hook ingress device {netdev} priority 0
        meta protocol ip numgen random mod 100 0 counter drop
    }}; }}'
"""


@contextmanager
def _on_eth0(guests: list[Guest]) -> Iterator[list[End]]:
    for guest in guests:
        guest.add_rxe()
    yield topology.ends([guests[0], guests[-1]])
    for guest in guests:
        guest.run("rdma link del rxe0")


@contextmanager
def _lossy(guests: list[Guest]) -> Iterator[list[End]]:
    with topology.veth(guests[0]) as ends:
        for end in ends:
            guests[0].run(LOSS.format(netdev=end.netdev))
        yield ends
        rules = guests[0].run("nft list table netdev loss; nft delete table netdev loss").stdout
        if not re.search(r"packets [1-9]", rules):
            raise LabError("the lossy link lost nothing")


def crossed(setting: Setting, client: End, payload: float, before: int) -> None:
    """Raise unless the link has carried the payload since, or rightly has not."""
    carried = client.bytes_carried() - before
    if (carried >= payload) != setting.crosses_link:
        raise LabError(f"{client.netdev} carried {carried} bytes, of a payload of {payload:.0f}")


def unthrottle(ends: list[End]) -> None:
    """A tbf that holds packets back costs timers, which a NIC does not."""
    for end in ends:
        end.run(f"sh -ec '{nic.limit_rate(end.netdev, '1000gbit')}'")


@contextmanager
def _nic_like(guests: list[Guest]) -> Iterator[list[End]]:
    with topology.veth(guests[0], nic_like=True) as ends:
        unthrottle(ends)
        yield ends


VETH = Setting("over veth", lambda guests: topology.veth(guests[0]))
JUMBO = Setting("over veth, MTU 4200", lambda guests: topology.veth(guests[0], mtu=4200))
NIC_LIKE = Setting("over a NIC-like veth", _nic_like)
LOSSY = Setting("over veth, 1% lost", _lossy)
ONE_DEVICE = Setting("on one device", _on_eth0, crosses_link=False)
TWO_GUESTS = Setting("between two guests", _on_eth0, nodes=2)
