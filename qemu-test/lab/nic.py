# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Scripts that make a veth behave like a NIC.

A plain veth hands a batch over whole and at once, so nothing can overtake it. A NIC sends single
packets, from a queue that depends on the sender's CPU, and its peer merges them again by GRO.
"""

QUEUES = 2
RATE = "1gbit"  # of each queue

# For each end in `ip link add`. What a veth sends from queue N arrives in its peer's queue N,
# and bypasses GRO if there is none.
LINK_OPTIONS = f"numtxqueues {QUEUES} numrxqueues {QUEUES}"

_BURST = 10000  # bytes: room for a jumbo frame


def _cpu_mask(queue: int, cpus: int) -> str:
    """The CPUs take the queues in turn. sysfs wants a comma between words of 32 bits."""
    mask = sum(1 << cpu for cpu in range(queue, cpus, QUEUES))
    return mask.to_bytes((cpus + 7) // 8).hex(",", 4)


def _queues(netdev: str, rate: str) -> list[str]:
    return [f"qdisc replace dev {netdev} parent 1:{queue + 1} "
            f"tbf rate {rate} burst {_BURST} limit 100m" for queue in range(QUEUES)]


def limit_rate(netdev: str, rate: str = RATE) -> str:
    """Give each transmit queue a tbf, or change its rate.

    The peer's ring holds 256 packets and drops the rest. A tbf splits each batch that exceeds its
    burst, so that the qdisc's quota counts packets, and the peer is polled before its ring fills.
    """
    return "\n".join(f"tc {command}" for command in _queues(netdev, rate))


def imitate(netdev: str, cpus: int) -> str:
    """For one end of a veth that was made with LINK_OPTIONS."""
    return "\n".join([
        f"ethtool -K {netdev} tso off tx-udp-segmentation off gro on",
        "tc -batch - <<END",
        f"qdisc add dev {netdev} root handle 1: mq", *_queues(netdev, RATE),
        "END",
        # A kernel that is built for one CPU has no XPS.
        *(f"xps=/sys/class/net/{netdev}/queues/tx-{queue}/xps_cpus; "
          f"[ ! -e $xps ] || echo {_cpu_mask(queue, cpus)} >$xps" for queue in range(QUEUES))])
