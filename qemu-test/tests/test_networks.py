# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Devices on every kind of interface and in namespaces, and ports that follow their interfaces."""

import dataclasses
import re

import pytest
from lab import boot, topology, verbs
from lab.programs import pingpong, rping, start_rping
from lab.topology import dummy

pytestmark = pytest.mark.cpus(1)

UPPERS = {
    "vlan": "link add upper link {lower} type vlan id 7",
    "macvlan": "link add upper link {lower} type macvlan mode bridge",
    "bridge": "link add upper type bridge \n link set {lower} master upper",
    "bond": "link add upper type bond mode active-backup miimon 50 \n"
            "link set {lower} down \n link set {lower} master upper",
}


def ip(end, commands):
    end.run(f"ip -batch - <<<'{commands}'")


def move_up(end, kind):
    """Move the end's address and RDMA device to a new interface on top of its own."""
    end.run(f"rdma link del {end.device}")
    ip(end, f"""address flush dev {end.netdev}
                {UPPERS[kind].format(lower=end.netdev)}
                address add {end.address}/24 dev upper
                link set upper up""")
    end.run(f"rdma link add {end.device} type rxe netdev upper")
    await_port(end, "ACTIVE")
    return dataclasses.replace(end, netdev="upper")


def await_port(end, state):
    end.guest.wait_until(f"{end.prefix} rdma link show {end.device}/1 | grep -q 'state {state}'")


def talk(server, client):
    """Connected and datagram traffic, which must cross the interface."""
    before = client.bytes_carried()
    rping(server, client, count=5, size=10000)
    pingpong(server, client, "ud", size=1024, iterations=10)
    assert client.bytes_carried() - before > 2 * 5 * 10000


@pytest.mark.debug
def test_namespaces_on_a_veth_pair(guest):
    talk(*topology.namespaces(guest))


def test_namespace_that_has_received_multicast_can_end(guest):
    ends = topology.namespaces(guest)
    verbs.test(ends, "Multicast.*")
    guest.run("ip -all netns del")
    guest.wait_until(f"test ! -e /sys/class/infiniband/{ends[0].device}")
    guest.unload()  # which waits for every namespace that is ending


def test_veth_pair_in_one_namespace(guest):
    with topology.veth(guest) as (server, client):
        pingpong(server, client)
        assert client.bytes_carried() > 2 * 50 * 4096


@pytest.mark.parametrize("kind", UPPERS)
def test_device_on(guest, kind):
    talk(*(move_up(end, kind) for end in topology.namespaces(guest)))


def test_device_on_a_dummy_talks_to_itself(guest):
    end = dummy(guest)
    rping(end, end)
    pingpong(end, end, "ud", size=1024)


def test_connection_outlives_each_leg_of_a_bond(guest):
    bridged, bonded = map(move_up, topology.namespaces(guest), ("bridge", "bond"))
    ip(bridged, f"link add spare1 master upper up type veth peer spare2 netns {bonded.namespace}")
    ip(bonded, "link set spare2 master upper")
    _, client = start_rping(bridged, bonded, "-S 100")

    def expect_progress_on(leg):
        guest.wait_until(f"{bonded.prefix} grep -q {leg} /sys/class/net/upper/bonding/active_slave")
        client.expect(f"rdma-ping-{client.output.count('rdma-ping-') + 200}:")

    expect_progress_on("veth2")
    ip(bridged, "link set veth1 down")
    expect_progress_on("spare2")
    ip(bridged, "link set veth1 up \n link set spare1 down")
    expect_progress_on("veth2")


@pytest.mark.debug
def test_exclusive_namespaces(guest):
    # The mode changes only once the kernel has finished with every other namespace.
    guest.wait_until("rdma system set netns exclusive")
    try:
        ends = topology.namespaces(guest)
        for end in ends:
            guest.run(f"rdma dev set {end.device} netns {end.namespace}")
        for end in ends:
            assert end.run("ls /sys/class/infiniband").stdout.split() == [end.device]
        talk(*ends)
    finally:
        guest.stop_jobs()
        guest.run("ip -all netns del")
        guest.wait_until("rdma system set netns shared")


@pytest.mark.full
def test_without_ipv6(kernel, own_boot):
    with boot(kernel, [own_boot] * 2, append="ipv6.disable=1") as guests:
        for guest in guests:
            guest.run("test ! -e /proc/net/if_inet6")
            guest.add_rxe()
        talk(*topology.ends(guests))


@pytest.mark.debug
@pytest.mark.parametrize("cause", ["interface", "carrier"])
def test_port_state_follows_the(guest, cause):
    end, peer = topology.namespaces(guest)
    switched = end if cause == "interface" else peer
    await_port(end, "ACTIVE")
    events = end.start(f"stdbuf -oL ibv_asyncwatch -d {end.device}")
    events.expect("async event FD")
    ip(switched, f"link set {switched.netdev} down")
    events.expect("IBV_EVENT_PORT_ERR")
    await_port(end, "DOWN")
    ip(switched, f"link set {switched.netdev} up")
    events.expect("(?s)IBV_EVENT_PORT_ERR.*IBV_EVENT_PORT_ACTIVE")
    await_port(end, "ACTIVE")
    rping(end, peer)


@pytest.mark.debug(always=True)
def test_each_change_of_a_locking_interface_is_one_event(guest):
    """A dummy of a new kernel sends its events with its own lock held, as many NICs do."""
    end = dummy(guest)
    topology.ib0_over(end, "10.9.0.1")
    guest.run("ip link add link ib0 name eib0 up type eipoib")
    events = end.start(f"stdbuf -oL ibv_asyncwatch -d {end.device}")
    events.expect("async event FD")
    expected = []
    for change in "down", "up", "carrier off", "carrier on", "down":
        up = change in ("up", "carrier on")
        expected.append("ACTIVE" if up else "ERR")
        guest.run(f"ip link set dummy0 {change}; ip link set dummy0 mtu {1500 + len(expected)}")
        guest.wait_until(f"grep -qx {int(up)} /sys/class/net/ib0/carrier")
        events.expect("(?s)" + ".*".join(f"PORT_{event}" for event in expected))
        guest.run("ethtool eib0")
    guest.run("rdma link del rxe1")
    events.expect("DEVICE_FATAL")
    assert re.findall(r"IBV_EVENT_PORT_(\w+)", events.output) == expected


def listens(end):
    return ":4791" in end.run("ss -Huln").stdout


@pytest.mark.debug(always=True)
def test_udp_port_is_held_by_devices_and_their_gids_alone(guest):
    here = topology.End(guest, guest.ipv4)
    box = dataclasses.replace(here, namespace="box")
    guest.run("""
        ip netns add box
        ip link add link eth0 name upper type macvlan; ip link set upper netns box
        ip -n box address add 10.0.0.9/24 dev upper; ip -n box link set upper up""")
    guest.gid_index("10.0.0.9")
    dummy(guest)
    assert listens(here) and listens(box)
    guest.run("rdma link del rxe0")
    assert listens(here) and not listens(box)
    guest.run("ip link del dummy0")
    assert not listens(here)

    squatter = guest.start("socat -u UDP4-RECV:4791 -")
    guest.wait_until("ss -Huln | grep -q :4791")
    assert "in use" in guest.run("rdma link add rxe0 type rxe netdev eth0", check=False).stderr
    squatter.stop()
    guest.add_rxe()
    rping(here, here)


@pytest.mark.debug
def test_device_on_an_interface_with_no_mac_address(guest, kernel):
    both = [topology.End(guest, f"10.4.0.{side}", f"rxe_tun{side}", f"tun{side}", f"side{side}")
            for side in (1, 2)]
    guest.run("modprobe tun")
    guest.start("socat -s TUN,tun-name=tun1,iff-no-pi TUN,tun-name=tun2,iff-no-pi")
    guest.wait_until("test -e /sys/class/net/tun2")
    for end in both:
        guest.run(f"ip netns add {end.namespace}; ip link set {end.netdev} netns {end.namespace}")
        ip(end, f"address add {end.address}/24 dev {end.netdev} \n link set {end.netdev} up")
        end.run(f"rdma link add {end.device} type rxe netdev {end.netdev}")
    pingpong(*both)
    pingpong(*both, "ud", size=1024, iterations=10)
    if kernel in ("7.3", "debug"):  # whose RDMA CM takes such an interface
        rping(*both)


def test_mtu_follows_the_interface(guest):
    dummy(guest)
    for ethernet, infiniband in {9000: 4096, 4096: 2048, 4200: 4096, 1024: 512, 1500: 1024}.items():
        report = guest.run(f"ip link set dummy0 mtu {ethernet}; ibv_devinfo -d rxe1").stdout
        assert int(re.search(r"active_mtu:\s+(\d+)", report)[1]) == infiniband


def test_jumbo_frames(pair):
    for guest in pair:
        guest.run("ip link set eth0 mtu 4200")
    pingpong(*topology.ends(pair), "rc", size=65536, options="-m 4096")
    pingpong(*topology.ends(pair), "ud", size=4096)


@pytest.mark.debug
def test_gids_follow_the_addresses(guest):
    first = dummy(guest)
    guest.run("ip address add 10.3.0.1/24 dev dummy0")
    second = dataclasses.replace(first, address="10.3.0.1")
    rping(first, second)
    gid = f"/sys/class/infiniband/rxe1/ports/1/gids/{second.gid_index}"
    guest.run("ip address del 10.3.0.1/24 dev dummy0")
    guest.wait_until(f"grep -qx '[0:]*' {gid}")
    rping(first, first)


@pytest.mark.debug
def test_device_goes_with_its_interface(guest):
    dummy(guest)
    guest.run("ip link del dummy0")
    guest.wait_until("test ! -e /sys/class/infiniband/rxe1")
    end = dummy(guest)
    rping(end, end)


def test_interface_takes_only_one_device(guest):
    assert guest.run("rdma link add rxe1 type rxe netdev eth0", check=False).status
    assert [link["ifname"] for link in guest.json("rdma -j link")] == ["rxe0"]


def test_a_macvlan_with_a_device_does_not_double_the_multicast_beneath(pair):
    guest, peer = pair
    group = "239.1.2.9"
    guest.run(f"""ip -batch - <<<'
        link add upper up link eth0 type macvlan mode bridge
        address add 10.0.0.9/24 dev upper
        address add {group}/32 dev upper autojoin
        address add {group}/32 dev eth0 autojoin'""")
    try:
        guest.add_rxe("rxe1", "upper")
        for device in "rxe0", "rxe1":
            guest.gid_index("10.0.0.9", device)
        peer.run(f"head -c 2000 /dev/zero | socat -u -b 100 - UDP:{group}:4791,bind={peer.ipv4}")
        guest.wait_until("grep -qx 20 /sys/class/infiniband/rxe1/ports/1/hw_counters/rcvd_pkts")
        assert guest.counters("rxe0")["rcvd_pkts"] == 20
    finally:
        guest.run(f"ip address del {group}/32 dev eth0")


def test_multicast_on_a_vlan_reaches_the_devices_on_it_and_beneath_it(pair):
    guest, peer = pair
    group = "239.1.2.9"
    for each in pair:
        each.run(f"""ip -batch - <<<'
            link add upper up link eth0 type vlan id 7
            address add 10.7.0.{each.node}/24 dev upper'""")
    guest.run(f"ip address add {group}/32 dev upper autojoin")
    try:
        guest.add_rxe("rxe1", "upper")
        for device in "rxe0", "rxe1":
            guest.gid_index("10.7.0.1", device)
        peer.run(f"head -c 2000 /dev/zero | socat -u -b 100 - UDP:{group}:4791,bind=10.7.0.2")
        guest.wait_until("grep -qx 20 /sys/class/infiniband/rxe1/ports/1/hw_counters/rcvd_pkts")
        assert guest.counters("rxe0")["rcvd_pkts"] == 20
    finally:
        guest.run(f"ip address del {group}/32 dev upper")
