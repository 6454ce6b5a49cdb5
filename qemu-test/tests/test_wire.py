# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our packets as tshark and scapy read them, and scapy's packets as our driver reads them."""

import subprocess
import zlib

import pytest
from lab.programs import perftest, pingpong, rping
from lab.topology import ends
from scapy.contrib.roce import BTH, cnp
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

pytestmark = pytest.mark.cpus(1)

ROCE = 4791
CNP = 0x81

# SEND, WRITE, READ and its responses in every position, ACK, atomics, and a UD SEND.
OPCODES = {0x00, 0x01, 0x02, 0x04, 0x06, 0x07, 0x08, 0x0c, 0x0d, 0x0e, 0x0f, 0x11, 0x12, 0x14, 0x64}


def scapy_icrc(frame):
    if IP in frame:
        return frame[BTH].compute_icrc(b"")
    # Scapy's RoCE layer knows only IPv4, so here it masks the fields and zlib sums them.
    masked = frame[IPv6].copy()
    masked.tc, masked.fl, masked.hlim, masked[UDP].chksum = 0xff, 0xfffff, 0xff, 0xffff
    masked[BTH].fecn, masked[BTH].becn, masked[BTH].resv6 = 1, 1, 0x3f
    return zlib.crc32(b"\xff" * 8 + bytes(masked)[:-4]).to_bytes(4, "little")


def tshark(capture, display_filter):
    return subprocess.run(
        ["tshark", "-n", "-r", capture, "-Y", display_filter, "-o", "udp.check_checksum:TRUE",
         "-o", "ip.check_checksum:TRUE"],
        check=True, capture_output=True, text=True).stdout.splitlines()


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_capture_is_plain_rocev2(pair, family, tmp_path):
    both = ends(pair, family)
    with pair[0].capture(tmp_path / "wire.pcap") as capture:
        rping(*both, count=2, size=40001)
        pingpong(*both, "rc", size=5003, iterations=3)
        pingpong(*both, "ud", size=1021, iterations=3)
        perftest(*both, "ib_atomic_bw", size=8, options="-n 5")

    frames = [frame for frame in rdpcap(str(capture)) if BTH in frame]
    assert {frame[BTH].opcode for frame in frames} >= OPCODES
    assert [n for n, frame in enumerate(frames) if frame.original[-4:] != scapy_icrc(frame)] == []
    assert all(frame[UDP].chksum for frame in frames)

    assert len(tshark(capture, "infiniband.bth")) == len(frames)
    assert tshark(capture, "infiniband && (_ws.malformed || ip.checksum.status == Bad "
                           "|| udp.checksum.status == Bad)") == []


def test_marked_packets_draw_cnps_that_the_sender_heeds(pair, tmp_path):
    receiver, sender = pair
    receiver.run("""nft -f - <<<'table netdev congested { chain in {
        type filter hook ingress device eth0 priority 0; ip ecn ect0 ip ecn set ce; }; }'""")
    try:
        with receiver.capture(tmp_path / "wire.pcap") as capture:
            pingpong(*ends(pair), "rc", size=5003, iterations=3)
    finally:
        receiver.run("nft delete table netdev congested")

    cnps = [frame for frame in rdpcap(str(capture)) if BTH in frame and frame[BTH].opcode == CNP]
    assert len(cnps) == receiver.counters()["np_cnp_sent"] > 0
    assert sender.counters()["rp_cnp_handled"] > 0
    for frame in cnps:
        assert frame.original[-32:-4] == bytes(cnp(frame[BTH].dqpn))[:-4]
        assert frame.original[-4:] == scapy_icrc(frame)


def datagram(qkey=0x80010000, body=bytes(256), **bth):
    """By default a sound packet for QP 1, which every device has."""
    fields = {"opcode": 0x64, "dqpn": 1, **bth}
    return BTH(**fields) / (qkey.to_bytes(4, "big") + (1).to_bytes(4, "big") + body)


BAD_PACKETS = {
    "wrong ICRC": (datagram(icrc=0x12345678), "drop_bad_icrc"),
    "shorter than a BTH": (b"\x64\x00\xff\xff", "drop_bad_length"),
    "shorter than its headers": (BTH(opcode=0x64, dqpn=1), "drop_bad_length"),
    "reserved opcode": (datagram(opcode=0x7f), "drop_bad_opcode"),
    "opcode of another service": (datagram(opcode=0x04), "drop_bad_opcode"),
    "not whole words": (datagram(body=bytes(255)), "drop_bad_length"),
    "unknown version": (datagram(version=1), "drop_bad_header"),
    "no such QP": (datagram(dqpn=0x123456), "drop_no_qp"),
    "wrong P_Key": (datagram(pkey=0x8123), "drop_bad_pkey"),
    "wrong Q_Key": (datagram(qkey=7), "drop_bad_qkey"),
}

FLOOD = """
import itertools, socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind(("eth0", 0))
for frame in itertools.cycle(map(bytes.fromhex, sys.argv[1:])):
    wire.send(frame)
"""


def framed(sender, receiver, payload):
    return bytes(Ether(src=sender.mac, dst=receiver.mac) / IP(src=sender.ipv4, dst=receiver.ipv4)
                 / UDP(sport=50000, dport=ROCE, chksum=0) / payload)


def inject(sender, receiver, payload):
    """Send one frame from a guest, and return the receiver's counters that it changed."""
    (sender.shared / "frame").write_bytes(framed(sender, receiver, payload))
    before = receiver.counters()
    # The reply to the ping shows that the frame ahead of it has been received.
    sender.run(f"socat -u /run/shared/frame INTERFACE:eth0; ping -c 1 {receiver.ipv4}")
    return {name: count - before[name] for name, count in receiver.counters().items()
            if count != before[name]}


@pytest.mark.debug
def test_bad_packets_are_dropped_and_counted(pair):
    receiver, sender = pair
    assert inject(sender, receiver, datagram()) == {
        "rcvd_pkts": 1, "rcvd_bytes": len(framed(sender, receiver, datagram())) - len(Ether()),
        "rdma_recvs": 1}
    for name, (payload, counter) in BAD_PACKETS.items():
        changes = inject(sender, receiver, payload)
        for passed_the_icrc in "rcvd_pkts", "rcvd_bytes":
            changes.pop(passed_the_icrc, None)
        assert changes == {counter: 1}, name
    rping(*ends(pair))


@pytest.mark.main
@pytest.mark.cpus(2, 1)
def test_flood_costs_no_log_line_and_starves_no_qp(pair):
    receiver, sender = pair
    frames = " ".join(framed(sender, receiver, bad).hex() for bad, _ in BAD_PACKETS.values())
    log = receiver.run("dmesg").stdout
    flood = sender.start(f"python3 -c '{FLOOD}' {frames}")
    receiver.wait_until("(($(</sys/class/infiniband/rxe0/ports/1/hw_counters/drop_no_qp) > 500))")
    pingpong(*ends(pair))
    assert flood.status is None
    assert receiver.run("dmesg").stdout == log
