# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A flow keeps its order, and a packet that is too long arrives in fragments or is reported."""

import pytest
from ipoib import Interface, connect, full, load, ports, transfer
from test_ipoib import unload  # noqa: F401

# Numbered datagrams, of each size in turn, each sent from another CPU than the last.
SENDER = """
import os, socket, sys
host, port, count, *sizes = sys.argv[1:]
out = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
out.setsockopt(socket.SOL_SOCKET, 32, 1 << 24)  # SO_SNDBUFFORCE
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
for number in range(int(count)):
    os.sched_setaffinity(0, [number % 2])
    out.sendto(b"%*d" % (int(sizes[number % len(sizes)]), number), (host, int(port)))
"""

RECEIVER = """
import socket, sys
port, count = map(int, sys.argv[1:])
inbox = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
inbox.setsockopt(socket.SOL_SOCKET, 33, 1 << 24)  # SO_RCVBUFFORCE
inbox.bind(("", port))
inbox.settimeout(20)
print("bound", flush=True)
print(*[int(inbox.recv(65536)) for _ in range(count)])
"""


def assert_in_order(sender, receiver, count, sizes):
    port = next(ports)
    listener = receiver.start(f"/usr/bin/python3 -S - {port} {count} <<'END'{RECEIVER}END")
    listener.expect("bound")
    sender.run(f"/usr/bin/python3 -S - {receiver.ipv4} {port} {count} {sizes} <<'END'{SENDER}END")
    assert [*map(int, listener.wait().stdout.split()[1:])] == [*range(count)]


def introduce(first, second):
    """As ARP would, but without a packet, so that the first one finds no path or connection."""
    first.run(f"ip neighbour replace {second.ipv4} lladdr {second.read('address')} "
              f"dev {first.name}")


@pytest.mark.main
def test_a_flow_keeps_its_order_while_it_gets_a_connection(pair):
    first, second = connect(pair, "mode connected")
    introduce(first, second)
    assert_in_order(first, second, 60, "9000 100")


@pytest.mark.main
def test_a_flow_keeps_to_one_transmit_queue(pair):
    first, second = connect(pair)
    introduce(first, second)
    first.guest.run(f"""
        echo 1 >/proc/sys/net/ipv6/conf/ib0/disable_ipv6
        echo 1 >{first.sysfs}/queues/tx-0/xps_cpus
        echo 2 >{first.sysfs}/queues/tx-1/xps_cpus""")
    assert_in_order(first, second, 36, "100 100 2000")
    queues = [qdisc for qdisc in first.guest.json("tc -j -s qdisc show dev ib0")
              if "parent" in qdisc]
    assert [qdisc["packets"] > 10 for qdisc in queues].count(True) == 1, queues


@pytest.mark.full
@pytest.mark.main
def test_a_flow_keeps_its_order_when_cpus_take_turns_to_receive(pair):
    guest = pair[0]
    load(guest, "accel=0")
    first = Interface(guest).add()
    second = Interface(guest, "ib1", host=3, namespace="pod").add("ib0")
    first.ping(second.ipv4)
    second.run(f"tee {second.sysfs}/threaded <<<1")  # so that packets wait for their poll
    assert_in_order(first, second, 200, "100")


@pytest.mark.parametrize("accel", [full(0), 1])
def test_long_multicast_in_connected_mode(pair, accel):
    """On the plain path a datagram is shorter than any path MTU that IPv6 can learn."""
    first, second = connect(pair, "mode connected", accel=accel)
    second.guest.run("echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts")
    first.run("ip route add 224.0.0.0/4 dev ib0")
    try:
        # ping forbids fragments unless told otherwise, but no ICMP is sent about IPv4 multicast.
        first.run("ping -U -L -c 1 -W 20 -s 60000 224.0.0.1")
        first.ping("192.168.0.255", "-b -M want -s 9000")
    finally:
        second.guest.run("echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts")
    assert f"mtu {1424 if accel else 1020}" in first.run("ip route get 224.0.0.1").stdout

    told = first.run(f"ping -U -L -c 1 -w 20 -M do -s 9000 -I {first.ipv6} ff02::1%ib0",
                     check=False)
    assert f"mtu={1424 if accel else 1280}" in told.stdout
    first.ping("ff02::1%ib0", f"-L -M want -s 9000 -I {first.ipv6}")
    assert first.count("tx_dropped") == 1


@pytest.mark.main
def test_a_default_bond_on_default_ethernet(pair):
    """The bond has an MTU of 1500, which is more than its slave can send."""
    for guest in pair:
        guest.run("""
            ip link add bond0 type bond mode active-backup miimon 100
            ip link add link eth0 name ib0 type ipoib
            ip link set ib0 master bond0""")
    first, second = (Interface(guest, "bond0").up() for guest in pair)
    assert (first.read("mtu"), Interface(first.guest).read("mtu")) == ("1500", "1424")

    first.ping(second.ipv4, "-M dont -s 1472")
    for guest in pair:
        guest.run("ip route flush cache")
    transfer(first, second, "ipv4", size=1 << 18)
    transfer(first, second, "ipv6", size=1 << 18)
