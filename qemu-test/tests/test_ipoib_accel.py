# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rxe's accelerated path."""

import re
import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass

import pytest
from ipoib import JUMBO, connect, load, on_both_paths, ports, transfer
from test_ipoib import unload  # noqa: F401

TRACING = "/sys/kernel/tracing"


@pytest.mark.parametrize("mode", ["datagram", "connected"])
def test_accelerated_and_plain_hosts_talk(pair, mode):
    load(pair[1], "accel=0")
    fast, plain = connect(pair, f"mode {mode}", JUMBO)
    for interface, path in (fast, "accelerated"), (plain, "plain"):
        assert interface.path() == path
        assert f"the {path} path" in interface.run("dmesg | grep 'IPoIB takes' | tail -1").stdout
    for family in "ipv4", "ipv6":
        transfer(fast, plain, family, size=1 << 19)
        transfer(plain, fast, family, size=1 << 19)


@pytest.mark.full
@pytest.mark.main
def test_plain_receives_past_its_own_mtu(pair):
    load(pair[1], "accel=0")
    fast, plain = connect(pair)
    assert (fast.read("mtu"), plain.read("mtu")) == ("1424", "1020")
    fast.ping(plain.ipv4, "-M do -s 1396")

    last_word = "dmesg | grep 'ib0: .*IPv6' | tail -1"
    assert "MTU 1020 is too small for IPv6" in plain.run(last_word).stdout


@dataclass
class Datagram:
    source_port: int
    opcode: int
    entropy: int
    flow: int  # the inner TCP source port


def tcp_datagrams(pcap, port):
    """Those that carry IPv4 TCP to a port. The ICRC of each is checked."""
    data = pcap.read_bytes()
    at = 24
    while at < len(data):
        [length] = struct.unpack_from("<I", data, at + 8)
        frame = data[at + 16:at + 16 + length]
        at += 16 + length
        packet = bytearray(frame[14:])
        inner = packet[72:]
        if (frame[12:14] != b"\x86\xdd" or packet[42:44] != (4791).to_bytes(2, "big")
                or packet[68:70] != b"\x08\x00" or inner[22:24] != port.to_bytes(2, "big")):
            continue
        if inner[33] & 0x04:  # a reset has no socket, so the stack hashes it anew
            continue
        found = Datagram(int.from_bytes(packet[40:42], "big"), packet[48], packet[64],
                         int.from_bytes(inner[20:22], "big"))
        packet[0] |= 0x0f
        for variant in 1, 2, 3, 7, 46, 47, 52:
            packet[variant] = 0xff
        assert zlib.crc32(b"\xff" * 8 + packet[:-4]).to_bytes(4, "little") == packet[-4:]
        yield found


def eight_flows(sender, receiver):
    """Returns their destination port."""
    port = next(ports)
    server = receiver.start(f"iperf3 -s -1 -p {port}")
    receiver.guest.wait_for_listener(port)
    sender.run(f"iperf3 -c {receiver.ipv4} -p {port} -P 8 -n 2M")
    server.wait()
    return port


@pytest.mark.main
def test_flows_keep_their_entropy_and_spread(pair, tmp_path):
    first, second = connect(pair)
    guest = first.guest
    first.ping(second.ipv4)
    before = guest.counters()

    guest.run(f"""
        mountpoint -q {TRACING} || mount -t tracefs none {TRACING}
        echo >{TRACING}/trace; echo 1 >{TRACING}/events/rxe/rxe_ipoib_header/enable""")
    # After a timeout TCP would draw a new hash for the flow, on purpose.
    guest.run("echo 0 >/proc/sys/net/core/txrehash")
    try:
        with guest.capture(tmp_path / "wire.pcap") as pcap:
            port = eight_flows(first, second)
    finally:
        guest.run(f"echo 1 >/proc/sys/net/core/txrehash; echo 0 >{TRACING}/events/rxe/enable")

    flows = defaultdict(set)
    for datagram in tcp_datagrams(pcap, port):
        assert datagram.opcode == 0x64  # UD SEND_ONLY
        flows[datagram.flow].add((datagram.entropy, datagram.source_port))
    assert len(flows) == 9  # with iperf3's control connection
    assert all(len(marks) == 1 for marks in flows.values()), flows
    entropies, source_ports = map(set, zip(*(marks.pop() for marks in flows.values())))
    assert len(entropies) > 5 and len(source_ports) > 5

    trace = guest.run(f"grep -o 'queue=.* entropy=0x..' {TRACING}/trace | "
                      "sed 's/ .* / /' | sort -u").stdout
    assert {int(byte, 16) for byte in re.findall("entropy=(.*)", trace)} >= entropies

    def busy_queues():
        qdiscs = guest.json("tc -j -s qdisc show dev ib0")
        return sum(qdisc["packets"] > 20 for qdisc in qdiscs if "parent" in qdisc)

    # With two CPUs, eight flows hash to the same queue one time in 128.
    for _ in range(2):
        if busy_queues() == 1:
            eight_flows(first, second)
    assert busy_queues() > 1

    after = guest.counters()
    assert after["sent_batches"] > before["sent_batches"]
    assert after["rdma_sends"] == before["rdma_sends"], "no work request is on the way"


@pytest.mark.full
@pytest.mark.parametrize("mode", ["datagram", "connected"])
@on_both_paths
def test_a_slow_link_stops_the_queues_and_loses_nothing(pair, accel, mode):
    load(pair[0], f"accel={accel}")
    first, second = connect(pair, f"mode {mode}")
    guest = first.guest
    first.ping(second.ipv4, "-s 3000")
    # Room for the whole burst, in a qdisc that does not drop what has waited long.
    guest.run("tc qdisc add dev ib0 root pfifo limit 1000")

    guest.run("tc qdisc add dev eth0 root tbf burst 16k limit 4m rate 2mbit")
    try:
        first.run(f"socat -u -b 900 /dev/zero,readbytes={900 * 700} "
                  f"UDP4-DATAGRAM:{second.ipv4}:9,setsockopt-int=1:32:8000000")  # SO_SNDBUFFORCE
        assert re.search("backlog [1-9]", guest.run("tc -s qdisc show dev ib0").stdout)
        second.guest.wait_until(f"[ $(<{second.sysfs}/statistics/rx_packets) -gt 700 ]")
        assert guest.json("tc -j -s qdisc show dev eth0")[0]["drops"] == 0
    finally:
        guest.run("tc qdisc del dev eth0 root")
    assert first.count("tx_dropped") == 0


@pytest.mark.full
@on_both_paths
def test_dead_peers_do_not_stop_the_queues(pair, accel):
    load(pair[0], f"accel={accel}")
    first, second = connect(pair)
    guest = first.guest
    each = "for peer in 11 12 13 14; do {}; done".format

    # Paths to four more GIDs, which then vanish.
    second.guest.run(each("ip address add fe80::$peer/64 dev eth0 nodad"))
    try:
        address = second.read("address")[:36] + "00:00:00:00:00:00:00:$peer"
        guest.run(each(f"ip neighbour add 192.168.0.$peer lladdr {address} dev ib0; "
                       "echo >/dev/udp/192.168.0.$peer/9"))
        guest.wait_until("[ $(ip -6 neighbour | grep -c '^fe80::1[1-4] .*lladdr') = 4 ]")
    finally:
        second.guest.run(each("ip address del fe80::$peer/64 dev eth0"))
    guest.run(each("ip neighbour del fe80::$peer dev eth0"))

    before = guest.counters()
    guest.run(each(f"socat -u -b 900 /dev/zero,readbytes={900 * 120} "
                   "UDP4-DATAGRAM:192.168.0.$peer:9 & :") + "; wait")
    first.ping(second.ipv4)
    after = guest.counters()
    assert after["sent_pkts"] - before["sent_pkts"] > 400
    assert after["send_pauses"] == before["send_pauses"]


@pytest.mark.full
@pytest.mark.main
def test_without_batching(pair):
    first, second = connect(pair)
    batches = first.guest.counters()["sent_batches"]
    first.run("echo 0 >/sys/module/rdma_rxe/parameters/batch")
    try:
        transfer(first, second)
    finally:
        first.run("echo 1 >/sys/module/rdma_rxe/parameters/batch")
    assert first.guest.counters()["sent_batches"] == batches
