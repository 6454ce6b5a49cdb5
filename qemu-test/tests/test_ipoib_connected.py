# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Connected mode."""

import pytest
from ipoib import JUMBO, Interface, connect, load, transfer
from test_ipoib import unload  # noqa: F401

pytestmark = pytest.mark.cpus(1)

LARGEST = "-M do -s 65492"


def test_largest_packets_and_mode_changes(pair):
    first, second = connect(pair, "mode connected")
    assert first.read("mtu") == "65520"
    first.ping(second.ipv4, LARGEST)
    first.ping(second.ipv6, "-M do -s 65472")
    assert first.connections() == 2  # one each way
    transfer(first, second, size=4 << 20)

    # The connection that it receives on stays.
    first.run(f"echo datagram >{first.sysfs}/mode")
    assert int(first.read("mtu")) < 1500
    assert first.connections() == 1
    transfer(second, first)


@pytest.mark.full
@pytest.mark.main
def test_a_datagram_only_peer_teaches_its_mtu(pair):
    load(pair[1], "max_nonsrq_conn_qp=0")
    first, second = connect(pair, lower_mtu=JUMBO)
    first.run("ip link set ib0 type ipoib mode connected")
    assert second.read("address").startswith("00:")

    for address in second.ipv4, second.ipv6:
        first.ping(address)
        first.run(f"ping -U -c 1 -W 1 -M do -s 9000 {address}", check=False)
        first.guest.wait_until(f"ip route get {address} | grep -q 'mtu 2044'")
    transfer(first, second)
    assert first.connections() == 0


@pytest.mark.full
@pytest.mark.main
def test_a_peer_at_its_limit_is_reached_by_datagram(pair):
    load(pair[1], "max_nonsrq_conn_qp=1")
    first = Interface(pair[0]).add(options="mode connected")
    second = Interface(pair[1]).add()
    third = Interface(pair[0], "ib1", host=3, namespace="third").add("ib0", "mode connected")

    first.ping(second.ipv4, "-s 9000")
    assert "mtu = " in third.run(f"ping -U -c 1 -w 20 -M do -s 9000 {second.ipv4}",
                                 check=False).stdout
    third.ping(second.ipv4, "-s 9000")
    assert second.connections() == 1
    assert "mtu" not in first.run(f"ip route get {second.ipv4}").stdout


@pytest.mark.main
def test_reconnects_after_the_peer_restarts_unheard(pair):
    first, second = connect(pair, "mode connected")
    first.ping(second.ipv4, LARGEST)

    # As in a reboot, the peer forgets everything and its goodbyes go nowhere.
    second.guest.run("""
        tc qdisc add dev eth0 root netem loss 100%
        rdma link del rxe0
        tc qdisc del dev eth0 root
        rdma link add rxe0 type rxe netdev eth0""")
    second.add(options="mode connected")
    second.ping(first.ipv4)
    first.ping(second.ipv4, LARGEST)


@pytest.mark.full
@pytest.mark.main
@pytest.mark.cpus(2)
def test_survives_loss(pair):
    first, second = connect(pair, "mode connected")
    first.ping(second.ipv4, LARGEST)
    second.guest.run("""nft -f - <<<'table netdev loss { chain in {
        type filter hook ingress device eth0 priority 0;
        udp dport 4791 numgen random mod 100 < 2 counter drop; }; }'""")
    try:
        transfer(first, second, size=2 << 20)
        assert "packets 0 " not in second.run("nft list table netdev loss").stdout
    finally:
        second.run("nft delete table netdev loss")
    assert first.count("tx_errors") == 0


@pytest.mark.main
@pytest.mark.cpus(2)
def test_a_busy_connection_has_a_receive_for_each_send(pair):
    first, second = connect(pair, "mode connected")
    first.run("ip link set ib0 mtu 1424")
    transfer(first, second, size=1 << 20)
    before = second.guest.counters()["send_rnr_err"]
    transfer(first, second, size=2 << 20)
    assert second.guest.counters()["send_rnr_err"] == before
