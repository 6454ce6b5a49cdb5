# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Which addresses work, and which way their packets go."""

import re
from dataclasses import replace

import pytest
from lab import topology
from lab.errors import LabError
from lab.programs import converse, pingpong, rping

pytestmark = pytest.mark.cpus(1)

VLAN = "link add {name} up link {lower} type vlan id 7"
BRIDGE = "link add {name} up type bridge \n link set {lower} master {name}"
MACVLAN = "link add {name} up link {lower} type macvlan mode bridge"


def ip(end, commands):
    end.run(f"ip -batch - <<<'{commands}'")


def counters(end):
    return end.guest.counters(end.device)


@pytest.mark.parametrize("middle, top", [(VLAN, BRIDGE), (VLAN, MACVLAN), (BRIDGE, VLAN),
                                         (VLAN, VLAN)],
                         ids=["bridge_on_vlan", "macvlan_on_vlan", "vlan_on_bridge", "two_vlans"])
def test_rdma_cm_works_on_a_stacked_interface(guest, middle, top):
    ends = []
    for side, end in enumerate(topology.namespaces(guest), start=1):
        ip(end, f"""{middle.format(name="middle", lower=end.netdev)}
                    {top.format(name="top", lower="middle")}
                    address add 10.7.0.{side}/24 dev top""")
        ends.append(replace(end, address=f"10.7.0.{side}", netdev="top"))
    ends[1].run(f"ping -c 1 -w 10 {ends[0].address}")
    for end in ends:
        assert end.gid_index > 0
    rping(*ends, count=2)


def test_two_interfaces_of_a_device_need_no_packets_unless_another_device_shares_one(guest):
    [client] = topology.ends([guest])
    server = replace(client, address="10.7.0.1", netdev="top")
    # The RDMA core wants a MAC address, and nobody answers ARP for another interface of this host.
    ip(client, f"""{VLAN.format(name="top", lower="eth0")}
                   address add {server.address}/24 dev top
                   neighbour replace {client.address} lladdr {guest.mac} dev top
                   neighbour replace {server.address} lladdr {guest.mac} dev eth0""")
    try:
        pingpong(server, client, "rc", iterations=5)
        pingpong(server, client, "ud", size=512, iterations=5)
        assert counters(client)["same_device_pkts"] > 0
        assert counters(client)["sent_pkts"] == 0

        guest.run("rdma link add rxe1 type rxe netdev top")
        pingpong(replace(server, device="rxe1"), client, "rc", iterations=5)
        assert counters(client)["sent_pkts"] > 0
    finally:
        ip(client, f"neighbour del {server.address} dev eth0")


def add_tunnel(end, far):
    """A second way to `far`, for whatever the routes of table 7 send there."""
    ip(end, f"""link add tunnel up type ip6tnl mode any local {tunnel_end(end)} \
                    remote {tunnel_end(far)} encaplimit none
                route add {far.address} dev tunnel table 7""")
    end.run("sysctl net.ipv4.conf.{all,tunnel}.rp_filter=0")


def tunnel_end(end):
    return f"fd01::{end.netdev[-1]}"


def test_packets_follow_the_rules_into_a_tunnel(guest):
    ends = topology.namespaces(guest)
    for end, far in (ends, ends[::-1]):
        end.run(f"ping -c 1 -w 10 {far.address}")
    for end, far in (ends, ends[::-1]):
        add_tunnel(end, far)
        ip(end, f"rule add from {end.address} ipproto udp dport 4791 lookup 7")
        end.run(f"""nft -f - <<<'table netdev watch {{
            counter bare {{ }}
            chain out {{ type filter hook egress device {end.netdev} priority 0;
                         ip protocol udp counter name bare; }}; }}'""")
    try:
        pingpong(*ends, "rc", iterations=10)
        for end in ends:
            assert "packets 0 " in end.run("nft list counter netdev watch bare").stdout
            assert replace(end, netdev="tunnel").bytes_carried() > 2 * 10 * 4096
    finally:
        for end in ends:
            ip(end, "link del tunnel")


def test_packets_that_a_rule_forbids_are_not_sent(guest):
    server, client = topology.namespaces(guest)
    ip(client, """route add prohibit default table 7
                  rule add ipproto udp dport 4791 lookup 7""")
    with pytest.raises(LabError, match="transport retry counter exceeded"):
        pingpong(server, client, "rc", iterations=1)
    assert counters(client)["send_err"] > 0
    assert counters(server)["rcvd_pkts"] == 0


def use_gid(server, client, index):
    converse(server, client, f"ibv_rc_pingpong -d {{device}} -g {index} -p {{port}} -n 5 -c", 20)


def remake(end, commands):
    """Give the end's interface other addresses, and then a device."""
    end.run(f"rdma link del {end.device}")
    ip(end, f"""link set {end.netdev} down
                link set {end.netdev} addrgenmode none
                link set {end.netdev} up
                {commands}""")
    end.run(f"rdma link add {end.device} type rxe netdev {end.netdev}")


@pytest.mark.debug
def test_gid_0_works_beside_another_link_local_address(guest):
    """As NetworkManager leaves it: before the device is added at one end, after at the other."""
    server, client = topology.namespaces(guest)
    remake(server, f"address add fe80::1/64 dev {server.netdev} nodad")
    remake(client, "")
    ip(client, f"address add fe80::2/64 dev {client.netdev} nodad")
    for end in server, client:
        guest.wait_until(f"{end.prefix} ip -6 address show deprecated -tentative | grep -q ff:fe")

    use_gid(server, client, 0)
    ip(client, f"address flush dev {client.netdev} deprecated")
    use_gid(server, client, 0)
    ip(server, "link set lo up")
    use_gid(server, server, 0)
    assert " src fe80::1 " in server.run(f"ip route get fe80::9 dev {server.netdev}").stdout


def test_log_names_a_gid_that_works_where_gid_0_cannot(guest):
    server, client = topology.namespaces(guest)
    for end in server, client:
        remake(end, "")
    before = guest.run("dmesg").stdout
    for _ in range(2):
        with pytest.raises(LabError) as failure:
            use_gid(server, client, 0)
        assert "Failed to modify QP to RTR" in failure.value.__notes__[0]

    log = guest.run("dmesg").stdout.removeprefix(before)
    [index] = re.findall(rf"{client.device}: .*GID index (\d+) works", log)
    use_gid(server, client, index)
    assert "fe80" not in client.run(f"ip address show dev {client.netdev}").stdout
