# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What tools written for InfiniBand hosts see: netlink, sysfs, ethtool, parameters, children."""

import pytest
from ipoib import JUMBO, Interface, connect, full, load, together, transfer
from test_ipoib import unload  # noqa: F401

pytestmark = pytest.mark.cpus(1)

BROADCAST = "00:ff:ff:ff:ff:12:40:1b:{}:00:00:00:00:00:00:ff:ff:ff:ff"


def refusal(guest, command):
    result = guest.run(command, check=False)
    assert result.status, command
    return result.stderr


def test_a_parent_looks_like_linuxs(pair):
    parent = Interface(pair[0]).add()
    link = parent.details()
    assert link["link_type"] == "infiniband"
    assert link["broadcast"] == BROADCAST.format("ff:ff")
    assert link["address"].startswith("80:")
    assert link["address"].endswith("fe:80:00:00:00:00:00:00:50:54:00:ff:fe:00:00:01")
    assert (link["txqlen"], link["max_mtu"]) == (256, 65520)
    assert link["linkinfo"]["info_kind"] == "ipoib"
    assert "pkey 0xffff mode datagram umcast 0000" in " ".join(
        parent.run("ip -d link show ib0").stdout.split())

    files = parent.run(f"cat {parent.sysfs}/{{mode,pkey,umcast,dev_id,dev_port,addr_len,iflink}}")
    assert files.stdout.split() == ["datagram", "0xffff", "0", "0x0", "0", "20",
                                    str(link["ifindex"])]

    parent.run("ip link set ib0 type ipoib mode connected umcast 1")
    assert (parent.read("mode"), parent.read("umcast")) == ("connected", "1")
    assert "tcp-segmentation-offload: off" in parent.run("ethtool -k ib0").stdout

    assert "driver: ib_ipoib" in parent.run("ethtool -i ib0").stdout
    assert "rx-usecs: 0" in parent.run("ethtool -c ib0 | xargs").stdout
    assert "Duplex: Full" in parent.run("ethtool ib0").stdout
    assert parent.run("ethtool -S ib0").stdout.split()[2::2] == [
        f"{name}:" for name in ("rx_packets", "tx_packets", "rx_bytes", "tx_bytes", "tx_errors",
                                "rx_dropped", "tx_dropped", "multicast")]


def test_a_bad_value_changes_nothing(pair):
    guest = pair[0]
    parent = Interface(guest).add()
    guest.run("ip link add link ib0 name child type ipoib; ip link add br0 type bridge")
    before = guest.run("ip -d link show type ipoib").stdout

    for command, complaint in {
        "ip link add ib9 type ipoib": "Name a link",
        "ip link add link ib0 name ib9 type ipoib pkey 0x8000": "not P_Keys",
        "ip link add link ib0 name ib9 type ipoib pkey 0": "not P_Keys",
        "ip link add link child name ib9 type ipoib": "name its parent",
        f"ip link add link ib0 name ib9 broadcast {'00:' * 19}01 type ipoib": "multicast",
        "ip link add link ib0 name child type ipoib": "exists",
        "ip link set ib0 mtu 4093": "Invalid argument",
        "ip link set ib0 mtu 65521": "greater than device maximum",
        "ip link set ib0 master br0": "Invalid argument",
        "ip link add link ib0 name vlan type vlan id 3": "VLANs not supported",
        "ethtool -C ib0 rx-usecs 65536": "65535",
        f"echo neither >{parent.sysfs}/mode": "Invalid argument",
        f"echo 0x8000 >{parent.sysfs}/create_child": "Invalid argument",
        f"echo 0x10001 >{parent.sysfs}/create_child": "Invalid argument",
        f"echo 0xffff >{parent.sysfs}/create_child": "not unique",
        f"echo 0xffff >{parent.sysfs}/delete_child": "No such device",
    }.items():
        assert complaint in refusal(guest, command), command
    assert guest.run("ip -d link show type ipoib").stdout == before


@pytest.mark.main
def test_an_mtu_is_taken_and_holds_when_it_fits(pair):
    guest = pair[0]
    parent, child = Interface(guest).add(), Interface(guest, "child")
    guest.run("ip link set ib0 mtu 3000; ip link add link ib0 name child mtu 2044 type ipoib")
    assert (parent.read("mtu"), child.read("mtu")) == ("1424", "1424")
    guest.run("ip link set eth0 mtu 9000")
    assert (parent.read("mtu"), child.read("mtu")) == ("3000", "2044")


@pytest.mark.main
@pytest.mark.parametrize("command, shown", [
    ("ethtool -C ib0 rx-usecs 7; ethtool -c ib0 | xargs", "rx-usecs: 7"),
    ("ip link set ib0 type ipoib pkey 5 umcast 1; cat pkey umcast", "0xffff\n1"),
    ("echo ' 0x8005 # storage' >create_child; ls /sys/class/net", "ib0.8005"),
    (f"ip link add link ib0 name child broadcast {BROADCAST.format('00:00').replace('12', '15')} "
     "up type ipoib pkey 5; cat /proc/net/igmp6", "ff15401b8005"),
], ids=["coalescing", "pkey", "create_child", "broadcast"])
def test_what_linux_takes_is_taken(pair, command, shown):
    guest = pair[0]
    parent = Interface(guest).add()
    assert shown in guest.run(f"cd {parent.sysfs}; {command}").stdout


@pytest.mark.main
def test_children_go_down_and_up_with_their_parent(pair):
    guest = pair[0]
    parent = Interface(guest).add()
    guest.run(f"""
        echo 0x8001 >{parent.sysfs}/create_child
        ip link add link ib0 name child up type ipoib
        ip link set ib0.8001 up""")
    for state, running in ("down", []), ("up", ["ib0", "ib0.8001", "child"]):
        guest.run(f"ip link set ib0 {state}")
        assert [link["ifname"] for link in guest.json("ip -j link show type ipoib")
                if "UP" in link.get("flags", ())] == running


@pytest.mark.main
def test_a_child_may_come_with_an_address_that_the_port_lacks(pair):
    """systemd-networkd makes one up for each child."""
    parent, peer = connect(pair)
    made_up = parent.read("address")[:36] + "12:34:56:78:9a:bc:de:f0"
    parent.run(f"ip link add link ib0 name child address {made_up} type ipoib pkey 1")
    child = Interface(parent.guest, "child", net=1).up()
    assert child.read("address")[12:] == parent.read("address")[12:]
    child.ping(Interface(peer.guest, "child", net=1).add("ib0", "pkey 1").ipv4)


@pytest.mark.main
def test_children_that_share_a_key_do_not_share_a_link_local_address(pair):
    guest = pair[0]
    interfaces = [Interface(guest).add(),
                  Interface(guest, "net1", host=11, namespace="pod").add("ib0")]
    addresses = []
    for interface in interfaces:
        show = f"{interface.prefix} ip -6 -br address show dev {interface.name} scope link"
        guest.wait_until(f"{show} -tentative | grep -q fe80", timeout=15)
        addresses.append(guest.run(show).stdout.split()[-1])
    assert addresses[0] == "fe80::5254:ff:fe00:1/64" != addresses[1]


@pytest.mark.full
@pytest.mark.main
def test_setting_the_address_picks_another_gid(pair):
    first, second = connect(pair)
    guest = first.guest
    guest.run("ip link add link ib0 name child type ipoib")
    wanted = first.read("address")[:36] + "00:00:00:00:00:00:00:42"
    change = f"ip link set ib0 address {wanted}"

    assert "busy" in refusal(guest, change)
    guest.run("ip link set ib0 down")
    assert "Invalid" in refusal(guest, f"ip link set ib0 address 00{wanted[2:]}")
    own = first.read("address")[12:]
    guest.run(f"{change}; ip link set ib0 up")
    assert first.read("carrier") == "0"
    assert "until eth0 has the address fe80::42" in guest.run("dmesg | tail").stdout

    guest.run("ip address add fe80::42/64 dev eth0 nodad")
    try:
        first.up().ping(second.ipv4)
        assert first.read("address") == wanted
        child = Interface(guest, "child", host=3)
        child.wait_for("address", f".*{wanted[12:]}")

        guest.run(f"ip link set child down; "
                  f"ip link set child address {child.read('address')[:12]}{own}")
        assert child.up().read("address")[12:] == own
    finally:
        guest.run("ip address del fe80::42/64 dev eth0")


@pytest.mark.full
@pytest.mark.main
def test_parameters(pair):
    guest = pair[0]
    load(guest, "auto_create=1 accel=0 send_queue_size=300 recv_queue_size=100000 qkey=0x1234")
    assert guest.run("cat /sys/module/ib_ipoib/parameters/{send,recv}_queue_size"
                     ).stdout.split() == ["512", "8192"]
    guest.run("ip link del ib0")  # ignored, as in Linux
    first = Interface(guest).up()
    assert first.path() == "plain"

    assert first.cannot_ping(Interface(pair[1]).add().ipv4)
    load(pair[1], "qkey=0x1234")
    second = Interface(pair[1]).add()
    first.run("ip neighbour flush dev ib0")  # or the old attempt's failure takes our pings with it
    first.ping(second.ipv4)

    guest.run("rdma link del rxe0; [ ! -e /sys/class/net/ib0 ]")


def test_children_by_sysfs(pair):
    connect(pair)
    together(pair, "echo 0x00f0 >/sys/class/net/ib0/create_child")
    first, second = (Interface(guest, "ib0.00f0", net=1).up() for guest in pair)
    assert [first.read(file) for file in ("pkey", "parent", "mode", "broadcast")] == [
        "0x80f0", "ib0", "datagram", BROADCAST.format("80:f0")]
    assert first.details()["link"] == "ib0"
    first.ping(second.ipv4)

    keys = "cat /sys/class/infiniband/rxe0/ports/1/pkeys/*"
    assert "0x80f0" in first.run(keys).stdout
    assert "not unique" in refusal(first.guest, "echo 0x80f0 >/sys/class/net/ib0/create_child")
    for guest, written in zip(pair, ("0x00f0", "0x80f0")):
        guest.run(f"echo {written} >/sys/class/net/ib0/delete_child; [ ! -e {first.sysfs} ]")
    assert "0x80f0" not in first.run(keys).stdout


@pytest.mark.main
@pytest.mark.parametrize("accel, mode", [full(0, "datagram"), (1, "datagram"),
                                         full(1, "connected")])
def test_partitions_separate_traffic(pair, accel, mode):
    for guest in pair:
        load(guest, f"accel={accel}")
    connect(pair)
    red = Interface(pair[0], "red", net=1).add("ib0", f"pkey 0x8001 mode {mode}")
    friend = Interface(pair[1], "red", net=1).add("ib0", f"pkey 0x8001 mode {mode}")
    stranger = Interface(pair[1], "blue", net=1, host=3, namespace="blue").add("ib0", "pkey 2")
    assert "pkey" not in red.run(f"ls {red.sysfs}").stdout.split()

    red.ping(friend.ipv4, "-s 5000")
    # Not even with the address in hand.
    red.run(f"ip neighbour replace {stranger.ipv4} lladdr {stranger.read('address')} dev red")
    assert red.cannot_ping(stranger.ipv4)
    assert stranger.count("rx_packets") == 0


@pytest.mark.full
@pytest.mark.parametrize("accel", [0, 1])
def test_another_vlan_of_the_port_is_not_heard(pair, accel):
    load(pair[0], f"accel={accel}")
    together(pair, """
        ip link add link eth0 name vlan5 type vlan id 5
        echo 0 >/proc/sys/net/ipv6/conf/vlan5/accept_dad
        ip link set vlan5 up""")
    pair[1].run("rdma link del rxe0; rdma link add rxe0 type rxe netdev vlan5")
    victim = Interface(pair[0]).add()
    stranger = Interface(pair[1]).add("vlan5", "mode connected")

    stranger.run(f"ip neighbour replace {victim.ipv4} lladdr {victim.read('address')} dev ib0")
    arrived = victim.guest.counters()["rcvd_pkts"]
    assert stranger.cannot_ping("192.168.0.255", "-b")
    assert stranger.cannot_ping(victim.ipv4)
    assert victim.guest.counters()["rcvd_pkts"] >= arrived + 3  # two broadcasts and a REQ
    assert (victim.count("rx_packets"), victim.connections()) == (0, 0)


@pytest.mark.full
@pytest.mark.main
@pytest.mark.parametrize("accel, mode", [(0, "datagram"), (1, "datagram"), (1, "connected")])
def test_children_that_share_a_key_reach_everyone(pair, accel, mode):
    load(pair[0], f"accel={accel}")
    parent, remote = connect(pair, f"mode {mode}", JUMBO)
    one, other = (Interface(pair[0], "net1", host=host, namespace=f"pod{host}")
                  .add("ib0", f"pkey 0x7fff mode {mode} umcast 1") for host in (11, 12))
    for peer in other, parent, remote:
        one.ping(peer.ipv4)
        one.ping(peer.ipv6)
    transfer(one, other)


# Pods come and go in every way, under traffic, while another loop makes children by sysfs.
CHURN = """
    while [ ! -e /tmp/churned ]; do
        echo 0x81 >/sys/class/net/ib0/create_child
        ip link set ib0.0081 up
        echo connected >/sys/class/net/ib0.0081/mode
        echo 0x81 >/sys/class/net/ib0/delete_child
        sleep 1
    done &
    sysfs=$!

    modes=(datagram connected)
    for ((round = 0; round < ROUNDS; round++)); do
        pod="ip netns exec pod"
        ip netns add pod
        ip link add link ib0 name pod0 netns pod type ipoib mode ${modes[round % 2]}
        ip -n pod -batch - <<<"address add 192.168.0.1$round/24 dev pod0
            link set pod0 up"
        $pod ping -U -c 2 -i 0.05 -w 30 -s 9000 192.168.0.1
        $pod ping -U -c 2 -i 0.05 -w 30 -s 9000 192.168.0.2
        ping -U -q -i 0.02 -s 9000 192.168.0.1$round &
        traffic=$!

        case $((round % 3)) in
        0)  # The namespace's end hands the interface back.
            ip netns del pod
            until ip link del pod0; do sleep 0.1; done ;;
        1)  ip -n pod link del pod0
            ip netns del pod ;;
        2)  ip -n pod link set pod0 netns 1
            ip netns del pod
            ip link set pod0 up
            ip link del pod0 ;;
        esac
        kill $traffic
    done

    touch /tmp/churned; wait $sysfs; rm /tmp/churned
    # These are left for the module's end.
    echo 0x82 >/sys/class/net/ib0/create_child
    ip netns add pod
    ip link add link ib0 name pod0 netns pod up type ipoib
"""


@pytest.mark.kernels("debug")
@pytest.mark.parametrize("accel, rounds", [(1, 3), full(0, 6), full(1, 6)])
@pytest.mark.cpus(2, 1)
def test_children_and_namespaces_in_a_loop(pair, accel, rounds):
    parent, _ = connect(pair, "mode connected", accel=accel)
    parent.guest.run(f"ROUNDS={rounds}\n{CHURN}", timeout=120)
    assert parent.run("ls /sys/class/net | grep -E '^(ib|pod)'").stdout.split() == [
        "ib0", "ib0.0082"]


def test_a_new_partition_raises_an_event(pair):
    parent = Interface(pair[0]).add()
    events = parent.start("stdbuf -oL ibv_asyncwatch -d rxe0")
    events.expect("async event FD")
    parent.run("ip link add link ib0 name child up type ipoib pkey 0x8005")
    events.expect("IBV_EVENT_PKEY_CHANGE")
