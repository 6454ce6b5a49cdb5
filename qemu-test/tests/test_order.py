# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A QP's packets, and a flow's on ib0, arrive as they were sent, whatever the link's habits."""

from dataclasses import replace

import pytest
from lab import nic, topology, verbs
from lab.programs import perftest

# Numbered datagrams from alternating CPUs: long ones in fragments, and a short one after each.
FLOW = """
import os, socket, sys
role, address = sys.argv[1:]
udp = socket.socket(type=socket.SOCK_DGRAM)
if role == "receive":
    udp.setsockopt(socket.SOL_SOCKET, 33, 64 << 20)  # SO_RCVBUFFORCE
    udp.bind((address, 5000))
    udp.settimeout(20)
    print("bound", flush=True)
    print(*(int(udp.recv(9000)) for _ in range(200)))
else:
    udp.setsockopt(socket.SOL_SOCKET, 32, 64 << 20)  # SO_SNDBUFFORCE
    for number in range(200):
        os.sched_setaffinity(0, [number % 2])
        udp.sendto(b"%*d" % (8 if number % 2 else 8000, number), (address, 5000))
"""


def slow_nic(guest):
    """Packets wait in both transmit queues, long enough to be overtaken."""
    ends = topology.namespaces(guest, nic_like=True)
    for end in ends:
        end.run(f"sh -ec '{nic.limit_rate(end.netdev, '100mbit')}'")
    return ends


def counters(end):
    return end.guest.counters(end.device)


def test_qp_keeps_its_order_through_gro_and_two_queues(guest):
    ends = slow_nic(guest)
    verbs.test(ends, "Order.*")
    assert counters(ends[1])["rcvd_batches"] > 0
    assert counters(ends[1])["out_of_seq_request"] == 0


def test_qp_keeps_its_order_through_the_backlogs_of_two_cpus(guest):
    """With so small a budget a backlog is left to ksoftirqd, which a busy process holds up."""
    ends = topology.namespaces(guest)
    for end in ends:
        end.run(f"ethtool -K {end.netdev} tx-udp-segmentation off")
    saved = guest.run("sysctl net.core.netdev_budget net.core.dev_weight").stdout
    guest.run("sysctl net.core.netdev_budget=1 net.core.dev_weight=1")
    try:
        verbs.test(ends, "Order.*")
    finally:
        guest.run(f"sysctl -p - <<<'{saved}'")
    assert counters(ends[1])["out_of_seq_request"] == 0


def test_flow_on_ib0_keeps_its_order_through_gro_and_two_queues(guest):
    server, client = (topology.ib0_over(end, f"10.9.0.{side}")
                      for side, end in enumerate(slow_nic(guest), start=1))
    (guest.shared / "flow.py").write_text(FLOW)
    client.run(f"ping -c 1 -w 10 {server.address}")
    receiver = server.start(f"python3 /run/shared/flow.py receive {server.address}")
    receiver.expect("bound")
    client.run(f"python3 /run/shared/flow.py send {server.address}")
    assert receiver.wait().stdout.split()[1:] == [str(number) for number in range(200)]


def through_ipsec(ends):
    """The same ends, with inner addresses that only an ESP tunnel carries."""
    inner = [replace(end, address=f"10.8.{side}.1") for side, end in enumerate(ends)]
    for near, far in (0, 1), (1, 0):
        ends[near].run(f"""ip -batch - <<<'
            address add {inner[near].address} dev {ends[near].netdev}
            route add {inner[far].address} dev {ends[near].netdev}'""")
        for a, b, direction in (near, far, "out"), (far, near, "in"):
            tunnel = f"src {ends[a].address} dst {ends[b].address} proto esp"
            ends[near].run(f"""ip -batch - <<<'
                xfrm state add {tunnel} spi 0x10{a} mode tunnel enc cipher_null ""
                xfrm policy add src {inner[a].address} dst {inner[b].address} dir {direction} \
                    tmpl {tunnel} mode tunnel'""")
    return inner


@pytest.mark.parametrize("tool, way", [("ib_write_bw", list), ("ib_read_bw", list),
                                       ("ib_write_bw", through_ipsec)],
                         ids=["write", "read", "ipsec"])
def test_slow_link_costs_no_retry_and_no_resend(guest, tool, way):
    """Each message waits behind those of seven other QPs, for several ACK timeouts."""
    server, client = way(topology.namespaces(guest))
    sender = server if tool == "ib_read_bw" else client
    sender.run(f"tc qdisc add dev {sender.netdev} root tbf rate 10mbit burst 5000 limit 20m")
    perftest(server, client, tool, options="-q 8 -t 1 -n 5")
    assert counters(sender)["resent_pkts"] <= counters(sender)["sent_pkts"] // 20
