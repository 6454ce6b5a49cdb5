# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Datagram mode between two guests."""

import pytest
from ipoib import JUMBO, Interface, connect, full, load, on_both_paths, ports, together, transfer
from lab import topology

pytestmark = pytest.mark.cpus(1)


@pytest.fixture(autouse=True)
def unload(pair):
    """Every test ends by removing the module under whatever it has made."""
    yield
    together(pair, "[ ! -d /sys/module/ib_ipoib ] || rmmod ib_ipoib")


@pytest.mark.parametrize("_", [
    pytest.param(None, id="stock", marks=pytest.mark.kernels("6.12", "6.1", "7.2", "7.3")),
    pytest.param(None, id="slow", marks=[pytest.mark.kernels("debug"), pytest.mark.full]),
])
@pytest.mark.cpus(2, 1)
def test_eight_mebibytes_arrive_equal(pair, _):
    first, second = connect(pair)
    assert first.read("type") == "32"
    first.ping(second.ipv4)
    assert second.read("address") in first.run(f"ip neighbour show {second.ipv4}").stdout
    transfer(first, second, size=8 << 20)


def test_a_link_without_an_rdma_device_is_refused(pair):
    refused = pair[0].run("ip link add plain0 type dummy; ip link add link plain0 type ipoib",
                          check=False)
    assert refused.status and "rdma link add rxe0 type rxe netdev" in refused.stderr


@pytest.mark.parametrize("mode", ["datagram", full("connected")])
def test_over_the_stock_driver(pair, mode):
    guest = pair[0]
    guest.unload()
    try:
        guest.run("modprobe ib_uverbs; modprobe --ignore-install rdma_rxe; "
                  "rdma link add rxe0 type rxe netdev eth0")
        assert "O" not in guest.run("cat /sys/module/rdma_rxe/taint").stdout
        first, second = connect(pair, f"mode {mode}", JUMBO)
        assert first.path() == "plain"
        transfer(first, second, "ipv4")
        transfer(second, first, "ipv6")

        # It has only the default P_Key.
        guest.run("ip link add link ib0 name ib1 up type ipoib pkey 0x8005")
        assert Interface(guest, "ib1").read("carrier") == "0"
    finally:
        guest.unload()


@pytest.mark.main
@on_both_paths
def test_broadcast_and_multicast(pair, accel):
    for guest in pair:
        load(guest, f"accel={accel}")
    first, second = connect(pair, lower_mtu=JUMBO)

    for listen, send in (
        ("UDP4-RECV:{port}", "UDP4-DATAGRAM:192.168.0.255:{port},broadcast"),
        ("UDP4-RECV:{port},ip-add-membership=239.1.2.3:ib0",
         f"UDP4-DATAGRAM:239.1.2.3:{{port}},ip-multicast-if={first.ipv4}"),
        ("UDP6-RECV:{port},ipv6-join-group=[ff02::1234]:ib0",
         "UDP6-DATAGRAM:[ff02::1234]:{port},so-bindtodevice=ib0"),
    ):
        port = next(ports)
        listener = second.start(f"socat -u {listen.format(port=port)} -")
        talker = first.start(f"while sleep 0.2; do echo hello; done | "
                             f"socat -u - {send.format(port=port)}")
        listener.expect("hello")
        talker.stop()
        listener.stop()

    assert second.count("multicast") > 0
    # The group is left on the lower device too.
    second.guest.wait_until("! grep -q ff12401bffff0000000000000f010203 /proc/net/igmp6")


@pytest.mark.main
def test_own_multicast_does_not_come_back(pair):
    alone = Interface(pair[0]).add()
    alone.run("ping -U -b -c 3 -i 0.05 -W 0.2 192.168.0.255", check=False)
    assert alone.count("tx_packets") >= 3
    assert alone.count("rx_packets") == 0


@on_both_paths
def test_follows_the_lower_device(pair, accel):
    first, second = connect(pair, accel=accel)
    guest = first.guest
    first.ping(second.ipv4)

    guest.run("ip link set eth0 down")
    first.wait_for("carrier", 0)
    guest.run(f"ip link set eth0 up; ip address replace {guest.ipv6}/64 dev eth0 nodad")
    first.wait_for("carrier", 1)
    first.ping(second.ipv4)

    together(pair, f"ip link set eth0 mtu {JUMBO}")
    assert first.read("mtu") == "2044"
    first.ping(second.ipv4, "-M do -s 2016")

    old = guest.json("ip -j -6 address show dev eth0 scope link")[0]["addr_info"]
    [old] = [entry["local"] for entry in old if entry]
    try:
        guest.run(f"ip address del {old}/64 dev eth0")
        first.wait_for("carrier", 0)
        guest.run(f"ip address add {old}/64 dev eth0 nodad")
        first.wait_for("carrier", 1)
        # In this order, since a new link-local address makes rdma_rxe put back that of GID 0.
        guest.run("ip address add fe80::77/64 dev eth0 nodad")
        guest.gid_index("fe80::77")
        guest.run(f"ip address del {old}/64 dev eth0")
        first.wait_for("address", ".*fe:80" + ":00" * 13 + ":77")
        second.ping(first.ipv4)
    finally:
        guest.run(f"""ip address replace {old}/64 dev eth0 nodad
                      ip address flush dev eth0 to fe80::77""")
    first.wait_for("address", ".*:ff:fe:00:00:01")
    second.ping(first.ipv4)


@pytest.mark.full
def test_many_new_addresses_leave_the_gid_alone(pair):
    first, second = connect(pair)
    before = first.read("address")
    each = "for n in {{1..12}}; do ip address {} fe80::a:$n/64 dev eth0 nodad; done"
    try:
        first.guest.run(each.format("add"))
        first.guest.gid_index("fe80::a:1")
        second.ping(first.ipv4)
        assert first.read("address") == before
    finally:
        first.guest.run(each.format("del"))


@pytest.mark.full
def test_the_port_keeps_its_first_gid_when_its_mac_changes(pair):
    first, second = connect(pair, "mode connected")
    guest = first.guest
    first.ping(second.ipv4, "-s 3000")
    try:
        guest.run("ip link set eth0 address 52:54:00:00:00:77")
        guest.wait_until("grep -qs fe00:0077 /sys/class/infiniband/rxe0/ports/1/gids/0")
        guest.run("ip link add link eth0 name ib1 type ipoib")
        second.guest.run("ip neighbour flush dev eth0")
        first.ping(second.ipv4, "-s 3000")
    finally:
        guest.run(f"ip link set eth0 address {guest.mac}")
        second.guest.run("ip neighbour flush dev eth0")


@pytest.mark.debug
@pytest.mark.full
@pytest.mark.parametrize("removal", ["rdma link del rxe0", "rmmod ib_ipoib", "ip link del ib0"])
@on_both_paths
@pytest.mark.cpus(2, 1)
def test_removal_under_traffic(pair, removal, accel):
    first, second = connect(pair, "mode connected", accel=accel)
    first.guest.run("ip link add link ib0 name ib1 up type ipoib")
    for sender, receiver in (first, second), (second, first):
        sender.start(f"ping -U -q -f -s 3000 {receiver.ipv4}")
    first.guest.wait_until("[ $(</sys/class/net/ib0/statistics/rx_packets) -gt 50 ]")

    first.run(removal)
    assert first.guest.json("ip -j link show type ipoib | sed 's/{},\\?//g; s/,]/]/'") == []


PACKET_SOCKETS = """
import socket, sys
ARP = 0x0806
peer = bytes.fromhex(sys.argv[1].replace(":", ""))
me = bytes.fromhex(open("/sys/class/net/ib0/address").read().strip().replace(":", ""))
request = (bytes.fromhex("0020 0800 14 04 0001") + me + bytes([192, 168, 0, 1])
           + bytes(20) + bytes([192, 168, 0, 2]))
raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ARP))
raw.bind(("ib0", ARP))
raw.settimeout(20)
header = bytes.fromhex("0806 0000")
for bad in (peer + bytes.fromhex("8100 0000"),  # no such protocol here
            peer[:1] + bytes([0, 0, 1]) + peer[4:] + header,  # QP1
            peer[:4] + bytes(16) + header):  # no such GID
    raw.send(bad + request)
raw.send(peer + header + request)
print(raw.recv(200).hex())
"""


@on_both_paths
def test_packet_sockets(pair, accel):
    first, second = connect(pair, accel=accel)
    (first.guest.shared / "packets.py").write_text(PACKET_SOCKETS)
    dump = second.start("tcpdump -n -i ib0 -c 1 arp")
    dump.expect("listening")
    dropped = first.count("tx_dropped")

    reply = first.run(f"/usr/bin/python3 /run/shared/packets.py {second.read('address')}").stdout
    sender = second.read("address").replace(":", "")
    assert reply.startswith("00" * 20 + "08060000" + "0020080014040002" + sender)
    assert first.count("tx_dropped") == dropped + 3
    assert "who-has 192.168.0.2" in dump.wait().stdout


@pytest.mark.full
@on_both_paths
def test_bond_fails_over(pair, accel):
    guest = pair[0]
    load(guest, f"accel={accel}")
    together(pair, f"ip link set eth0 mtu {JUMBO}")  # a bond gives its slaves an MTU of 1500
    peer = Interface(pair[1]).add()
    guest.run("""
        ip link add bond0 type bond mode active-backup miimon 100
        for slave in ib0 ib1; do
            ip link add link eth0 name $slave type ipoib
            ip link set $slave master bond0
        done""")
    bond = Interface(guest, "bond0").up()
    # A bond does not announce a slave whose link event is still on its way.
    for slave in "ib0", "ib1":
        Interface(guest, slave).wait_for("operstate", "up")
    peer.ping(bond.ipv4)
    active = bond.read("bonding/active_slave")

    guest.run(f"ip link set {active} down")
    bond.wait_for("bonding/active_slave", {"ib0": "ib1", "ib1": "ib0"}[active])
    peer.ping(bond.ipv4)
    transfer(peer, bond)
    guest.run("ip link del bond0")


@pytest.mark.full
@pytest.mark.main
def test_an_instant_neighbour_and_an_absent_one(pair):
    """Over veth, the answer to a solicitation comes before anyone waits for it."""
    first, second = (
        Interface(end.guest, host=host, namespace=end.namespace)
        for host, end in enumerate(topology.namespaces(pair[0]), start=1))
    for side, interface in enumerate((first, second), start=1):
        interface.run(f"ip link add link veth{side} name ib0 type ipoib")
        interface.up()
    first.run(f"ping -U -c 1 -w 2 {second.ipv4}")

    dropped = first.count("tx_dropped")
    absent = second.read("address")[:36] + "00:00:00:00:00:00:00:99"
    first.run(f"ip neighbour add 192.168.0.9 lladdr {absent} dev ib0")
    assert first.cannot_ping("192.168.0.9")
    first.wait_for("statistics/tx_dropped", dropped + 2)
