# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""eth_ipoib: namespaces behind a bridge, and plain IPoIB hosts that know nothing of them."""

import re

import pytest
from ipoib import JUMBO, Interface, connect, full, ports, together, transfer

pytestmark = pytest.mark.cpus(1)

BRIDGE = """ip -batch - <<<"
    link add link ib0 name eib0 type eipoib
    link add br0 up type bridge
    link set eib0 master br0 up" """


@pytest.fixture(autouse=True)
def unload(pair):
    """Every test ends by removing the modules under whatever it has made."""
    yield
    together(pair, "for m in eth_ipoib ib_ipoib; do [ ! -d /sys/module/$m ] || rmmod $m; done")


def mac(host):
    return f"52:00:00:00:00:{host:02}"


def station(guest, host, ipv6=True):
    """A namespace on the guest's bridge. Without IPv6 it says nothing unasked."""
    name = f"station{host}"
    guest.run(f"""
        ip netns add {name}
        {"" if ipv6 else f"ip netns exec {name} sysctl -q net.ipv6.conf.default.disable_ipv6=1"}
        ip link add port{host} master br0 up type veth peer name eth1 address {mac(host)} \
            netns {name}
        ip -n {name} -batch - <<<"address add 192.168.0.{host}/24 dev eth1
            {f"address add fd10::{host}/64 dev eth1 nodad" if ipv6 else ""}
            link set eth1 up" """)
    guest.wait_until(f"grep -qx 3 /sys/class/net/port{host}/brport/state")  # forwarding
    return Interface(guest, "eth1", host=host, namespace=name)


def vifs(guest):
    """The name of each VIF, by its label."""
    return {link["ifalias"]: link["ifname"]
            for link in guest.json("ip -j link show master eib0") if link}


def vif_of(guest, host):
    return Interface(guest, vifs(guest)[mac(host)])


def statistics(guest):
    return {name: int(value)
            for name, value in re.findall(r"(\w+): (\d+)", guest.run("ethtool -S eib0").stdout)}


def python(interface, script):
    """Start a script that has `send(destination, source, rest)`, all in hex."""
    file = f"frames{next(ports)}.py"
    (interface.guest.shared / file).write_text(f"""
import os, socket, time
raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
raw.bind(("{interface.name}", 0))
send = lambda *fields: raw.send(bytes.fromhex("".join(fields).replace(":", "")))
ALL = "ff" * 6
WHO_HAS = "0806 0001 0800 06 04 0001" + "00" * 16 + "0a090909"
{script}""")
    return interface.start(f"/usr/bin/python3 -IS /run/shared/{file}")


@pytest.mark.parametrize("accel, mode", [(1, "datagram"), full(1, "connected"),
                                         full(0, "datagram"), full(0, "connected")])
def test_stations_and_plain_hosts_reach_each_other(pair, accel, mode):
    _, plain = connect(pair, f"mode {mode}", JUMBO, accel)
    together(pair, BRIDGE)
    one, two, far = station(pair[0], 11), station(pair[0], 12), station(pair[1], 21)

    for ends in (plain, one), (two, plain), (one, far), (far, plain):
        for (sender, receiver), family in zip((ends, ends[::-1]), ("ipv4", "ipv6")):
            sender.run(f"""sh -ec 'for address in {receiver.ipv4} {receiver.ipv6}; do
                ping -U -c 1 -i 0.2 -w 20 -M do -s 1400 $address; done'""")
            transfer(sender, receiver, family, size=1 << 17)

    vif = vif_of(pair[0], 11)
    assert vif.path() == ("accelerated" if accel else "plain")
    assert (vif.connections() > 0) == (mode == "connected")
    assert vif.read("address") in plain.run(f"ip neighbour show {one.ipv6}").stdout
    # A reply by connection must come from the MAC that ARP gave, which has the UD QPN.
    plain_mac = "02" + plain.read("address")[2:11]
    assert f"lladdr {plain_mac}" in one.run(f"ip neighbour show {plain.ipv4}").stdout
    dump = one.start("tcpdump -n -e -c 1 -Q in -i eth1 icmp")
    dump.expect("listening")
    plain.ping(one.ipv4)
    assert f" {plain_mac}" in dump.wait().stdout
    assert "dadfailed" not in one.run("ip address").stdout


@pytest.mark.parametrize("accel, mode, options", [
    (1, "datagram", ""),
    full(0, "datagram", ""),  # an MTU that IPv6 cannot learn
    full(1, "connected", "max_nonsrq_conn_qp=0"),
    full(1, "connected", "max_nonsrq_conn_qp=1"),  # the second station is refused
])
def test_1500_byte_stations_over_1500_byte_ethernet(pair, accel, mode, options):
    together(pair, f"modprobe ib_ipoib accel={accel} {options}")
    connect(pair, f"mode {mode}")
    together(pair, BRIDGE)
    one, far = station(pair[0], 11), station(pair[1], 21)
    listeners = [far.start(f"socat -u UDP{version}-RECV:500{version} -") for version in (4, 6)]
    if options.endswith("=1"):
        station(pair[0], 12).ping(far.ipv4, "-M do -s 1472")  # takes the one connection

    # Before anyone has learnt the path's MTU.
    one.ping(far.ipv4, "-M dont -s 4000")
    one.ping(far.ipv6, "-s 4000")
    for listener, address in zip(listeners, ("4-DATAGRAM:192.168.0.255:5004,broadcast",
                                             "6-DATAGRAM:[ff02::1]:5006,so-bindtodevice=eth1")):
        talker = one.guest.start(f"while printf '%1449s.\\n'; do sleep 0.3; done | "
                                 f"{one.prefix} socat -u -b 1451 - UDP{address}")
        listener.expect(r" {1449}\.")
        talker.stop()

    for family in "ipv4", "ipv6":
        transfer(one, far, family, size=1 << 17)
    assert re.search(r"mtu (1424|1020)", one.run(f"ip route get {far.ipv4}").stdout)
    assert statistics(pair[0])["tx_too_long"] > 0


def test_a_peer_learns_the_mtu_of_the_bridge(pair):
    _, peer = connect(pair, lower_mtu=JUMBO)
    pair[0].run(BRIDGE)
    inside = station(pair[0], 11)
    pair[0].run("ip link set br0 mtu 9000")  # which no longer follows its ports

    peer.ping(inside.ipv4, "-M dont -s 2000")
    for address in inside.ipv4, inside.ipv6:
        peer.run(f"ping -U -c 1 -w 20 {address}")
        told = peer.run(f"ping -U -c 1 -W 5 -M do -s 1900 {address}", check=False).stdout
        assert re.search("mtu ?= ?1500", told)


def test_a_station_moves_to_another_host(pair):
    peer, _ = connect(pair)
    together(pair, BRIDGE)
    before = station(pair[0], 11, ipv6=False)
    peer.ping(before.ipv4)
    [cached] = pair[0].json(f"{before.prefix} ip -j neighbour show {peer.ipv4}")
    peer.run(f"ip neighbour change {before.ipv4} dev ib0 nud reachable")

    pair[0].run("ip link del port11")
    after = station(pair[1], 11, ipv6=False)
    after.run(f"ip neighbour add {peer.ipv4} lladdr {cached['lladdr']} dev eth1")
    assert peer.cannot_ping(after.ipv4)

    after.run(f"busybox arping -U -c 1 -I eth1 {after.ipv4}", check=False)
    peer.run(f"ping -U -c 1 -W 3 {after.ipv4}")
    assert vif_of(pair[1], 11).read("address") in peer.run("ip neighbour").stdout


def test_a_station_with_a_new_vif_is_announced(pair):
    guest = pair[0]
    _, peer = connect(pair)
    guest.run(BRIDGE)
    inside = station(guest, 11)
    inside.run("sysctl -q net.ipv6.conf.all.forwarding=1")
    addresses = inside.ipv4, inside.ipv6
    # No entry times out, so neither side finds the other again of itself.
    for end in peer, inside:
        end.run(f"ip ntable change name arp_cache dev {end.name} base_reachable 600000")
        end.run(f"ip ntable change name ndisc_cache dev {end.name} base_reachable 600000")
        end.run(f"sysctl -q net.ipv{{4,6}}.neigh.{end.name}.delay_first_probe_time=600")
    for address in addresses:
        peer.ping(address)

    for remake in (f"ip link del {vif_of(guest, 11).name}",
                   "ip link set eib0 down; while ip link | grep -q eibv; do sleep 0.1; done; "
                   "ip link set eib0 up"):
        before = vif_of(guest, 11).read("address")
        guest.run(remake)
        for address in addresses:
            peer.run(f"ping -U -c 1 -i 0.2 -w 10 {address}")
        assert vif_of(guest, 11).read("address") != before
    assert "router" in peer.run(f"ip neighbour show {inside.ipv6}").stdout

    # A new eib0 knows neither the station nor its peer, until the station sends something.
    guest.run("ip link del eib0; ip link add link ib0 name eib0 master br0 up type eipoib")
    for address in peer.ipv4, peer.ipv6:
        inside.run(f"ping -U -c 1 -i 0.2 -w 10 {address}")


@pytest.mark.cpus(2, 1)
def test_a_flood_of_macs_stops_at_the_cap_and_ages_out(pair):
    guest = pair[0]
    _, peer = connect(pair)
    guest.run(f"modprobe eth_ipoib max_vifs=8 ageing_time=6; {BRIDGE}")
    quiet, flooder = station(guest, 11, ipv6=False), station(guest, 12, ipv6=False)
    quiet.ping(peer.ipv4)
    address = vif_of(guest, 11).read("address")

    log = guest.run("dmesg").stdout
    # The MACs recur, so that no place falls free while the flood lasts.
    flood = python(flooder, """
sources = [f"56000000{number:04x}" for number in range(300)]
while True:
    for source in sources:
        send(ALL, source, WHO_HAS)
    time.sleep(0.5)""")
    # Sixteen rounds outlast whatever spoke only before the flood, such as the bridge itself.
    guest.wait_until("[ $(ethtool -S eib0 | sed -n 's/.*tx_vif_limit: //p') -gt 4800 ]", 60)
    assert statistics(guest)["vifs"] == 8
    assert guest.run("dmesg").stdout.removeprefix(log).count("see max_vifs") == 1
    assert len(vifs(guest)) <= 8 + 1  # with the listener
    assert flooder.cannot_ping(peer.ipv4)
    assert " 0% packet loss" in peer.run(f"ping -U -c 5 -i 0.05 -W 5 {quiet.ipv4}").stdout
    flood.stop()

    # By then the quiet one has been idle for as long, but it has answered the probes.
    guest.wait_until("! ip link show master eib0 | grep -q 'alias 56:00:00:00'", 60)
    assert vif_of(guest, 11).read("address") == address
    flooder.ping(peer.ipv4)


def test_broadcast_multicast_and_dhcp(pair):
    guest = pair[0]
    _, peer = connect(pair, lower_mtu=JUMBO)
    # The bridge is a rival querier, and the station joins before there is an eib0 to hear of it.
    guest.run("ip link add br0 up type bridge mcast_querier 1 mcast_query_response_interval 100")
    inside = station(guest, 11)
    kinds = [
        ("UDP4-RECV:{port}", "UDP4-DATAGRAM:224.0.0.1:{port},so-bindtodevice={name}"),
        ("UDP6-RECV:{port}", "UDP6-DATAGRAM:[ff02::1]:{port},so-bindtodevice={name}"),
        ("UDP4-RECV:{port}", "UDP4-DATAGRAM:192.168.0.255:{port},broadcast"),
        ("UDP4-RECV:{port},ip-add-membership=239.129.2.3:{name}",
         "UDP4-DATAGRAM:239.129.2.3:{port},so-bindtodevice={name}"),
        ("UDP6-RECV:{port},ipv6-join-group=[ff02::1:2:3:4]:{name}",
         "UDP6-DATAGRAM:[ff02::1:2:3:4]:{port},so-bindtodevice={name}"),
    ]
    talks = [(sender, receiver, listen, send, next(ports))
             for sender, receiver in ((peer, inside), (inside, peer)) for listen, send in kinds]
    listeners = [receiver.start(f"socat -u {listen.format(port=port, name=receiver.name)} -")
                 for _, receiver, listen, _, port in talks]
    guest.wait_until(f"{inside.prefix} grep -q 00030004 /proc/net/igmp6")
    guest.run("sleep 1; ip link add link ib0 name eib0 master br0 up type eipoib")

    server = peer.start("dnsmasq --no-daemon --port=0 --no-ping --leasefile-ro "
                        "--dhcp-range=192.168.0.50,192.168.0.50")
    server.expect("IP range")
    lease = inside.run("busybox udhcpc -f -q -n -t 10 -T 1 -i eth1 -s /bin/true")
    assert "lease of 192.168.0.50 obtained" in lease.output
    server.expect(rf"DHCPACK\(ib0\) 192\.168\.0\.50 {mac(11)}")

    for listener, (sender, _, _, send, port) in zip(listeners, talks):
        talker = sender.guest.start(f"while echo hello; do sleep 0.2; done | {sender.prefix} "
                                    f"socat -u - {send.format(port=port, name=sender.name)}")
        listener.expect("hello")
        talker.stop()

    # The bridge has learnt the peer and the querier, but no echo of a VIF.
    learnt = guest.json("bridge -j fdb show brport eib0 dynamic")
    assert len({entry["mac"] for entry in learnt}) == 2, learnt


def test_a_vlan_is_a_partition(pair):
    guest = pair[0]
    _, untagged = connect(pair)
    guest.run(f"{BRIDGE}; ip link set br0 type bridge vlan_filtering 1")
    inside = station(guest, 11, ipv6=False)
    guest.run("bridge vlan add dev eib0 vid 5; bridge vlan add dev port11 vid 5 pvid untagged")
    guest.wait_until("ip link show master eib0 | grep -q 'alias listener vlan 5'")
    member = Interface(pair[1], host=5, namespace="member", name="ib5").add("ib0", "pkey 0x8005")

    member.ping(inside.ipv4)
    assert inside.cannot_ping(untagged.ipv4)
    vif = vifs(guest)[f"{mac(11)} vlan 5"]
    assert re.search("pkey +0x8005", guest.run(f"ip -d link show {vif}").stdout)
    assert "No space" in guest.run("bridge vlan add dev eib0 vid 6-30", check=False).stderr


def test_first_frames_arrive_and_the_rest_is_counted(pair):
    guest = pair[0]
    _, peer = connect(pair)
    guest.run("ip link add link ib0 name eib0 up type eipoib")
    dump = peer.start("tcpdump -n -i ib0 -c 40 arp")
    dump.expect("listening")

    python(Interface(guest, "eib0"), f"""
for _ in range(40):
    send(ALL, "{mac(11)}", WHO_HAS)
send(ALL, "{mac(12)}", "88cc", "00" * 50)
send(ALL, "{mac(12)}", WHO_HAS[:-2])
send(ALL, ALL, WHO_HAS)
send("{mac(13)}", "{mac(12)}", "0800 45", "00" * 19)""").wait()

    assert dump.wait().stdout.count("who-has 10.9.9.9") == 40
    drops = {name: count for name, count in statistics(guest).items()
             if count and name.startswith("tx_")}
    assert drops == {"tx_bad_protocol": 1, "tx_malformed": 2, "tx_no_destination": 1}
    assert Interface(guest, "eib0").count("tx_dropped") == 4
    assert mac(11) in vifs(guest) and mac(12) not in vifs(guest)


def test_a_loop_is_refused_in_any_order(pair):
    guest = pair[0]
    guest.run("""
        ip -batch - <<<"link add br0 type bridge
            link add br1 type bridge
            link add bond0 type bond
            link add link br0 name over0 type macvlan
            link add dummy1 type dummy"
        for pair in over0:0 dummy1:1; do
            rdma link add loop${pair#*:} type rxe netdev ${pair%:*}
            ip link add link ${pair%:*} name ib${pair#*:} type ipoib
            ip link add link ib${pair#*:} name eib${pair#*:} type eipoib
        done
        ip link add link eib0 name eib0.7 type vlan id 7""")

    # The last step of each closes a loop.
    for steps in ("eib0>br0", "eib0.7>br0", "eib0>bond0 bond0>br0", "bond0>br0 eib0>bond0",
                  "dummy1>br1 eib1>br1", "eib1>br1 dummy1>br1",
                  "dummy1>bond0 eib1>br1 bond0>br1"):
        links = [step.split(">") for step in steps.split()]
        *fine, last = (f"ip link set {port} down; ip link set {port} master {master}"
                       for port, master in links)
        undo = (f"ip link set {port} nomaster" for port, _ in links)
        said = guest.run("\n".join([*fine, f"{last} || echo refused", *undo]))
        assert "refused" in said.stdout and "That is a loop" in said.stderr, steps

    guest.run("ip link set eib1 master br0")  # one link over another is no loop


@pytest.mark.full
def test_refusals_and_following_the_parent(pair):
    guest = pair[0]
    parent, peer = connect(pair, lower_mtu=JUMBO)
    guest.run("ip link add link ib0 name child type ipoib; ip link add link eth0 ib1 type ipoib; "
              "ip link add link ib1 name eib0 type eipoib")
    for options, complaint in {
        "": "Name a link",
        "link eth0": "not an IPoIB interface",
        "link child": "name its parent",
        "link ib1": "already",
        "link ib0 address 01:00:00:00:00:01": "not a unicast MAC",
    }.items():
        refused = guest.run(f"ip link add name eib9 {options} type eipoib", check=False)
        assert refused.status and complaint in refused.stderr
    assert guest.run("echo 129 >/sys/module/eth_ipoib/parameters/max_vifs", check=False).status

    guest.run("ip link del ib1; ip netns add pod; ip link add link ib0 eib0 netns pod type eipoib")
    eib = Interface(guest, "eib0", host=11, namespace="pod").up()
    assert eib.read("mtu") == "2044"
    eib.ping(peer.ipv4, "-M do -s 2016")

    guest.run("ip link set ib0 down")
    eib.wait_for("carrier", 0)
    guest.run("ip link set ib0 up type ipoib mode connected")
    peer.run("ip link set ib0 type ipoib mode connected")
    eib.run("ip link set eib0 mtu 9000")
    eib.ping(peer.ipv4, "-M do -s 8972")
    parent.run("ip link set ib0 type ipoib mode datagram")
    assert eib.read("mtu") == "9000"
    assert "mtu = 2044" in eib.run(f"ping -U -c 1 -W 5 -M do -s 8972 {peer.ipv4}",
                                   check=False).stdout

    eib.run("ip link set eib0 down")
    guest.wait_until("! ip -n pod link | grep -q eibv")


REMOVALS = {
    "vifs": "for vif in /sys/class/net/eibv*; do ip link del ${vif##*/}; done; ip link del eib0",
    "parent": "ip link del ib0",
    "lower": "ip link del lower",
    "eth_ipoib": "rmmod eth_ipoib",
    "ib_ipoib": "rmmod eth_ipoib ib_ipoib",
    "rdma_rxe": "rmmod rdma_rxe",
    "namespace": """
        ip netns add pod; ip link set eib0 netns pod
        ip -n pod -batch - <<<"address add 192.168.0.12/24 dev eib0
            link set eib0 up"
        ip netns exec pod ping -U -c 1 -i 0.2 -w 60 192.168.0.2
        ip netns del pod
        until ip link add link ib0 name eib0 type eipoib; do sleep 0.2; done
        ip link del eib0""",
}


@pytest.mark.kernels("debug")
@pytest.mark.parametrize("accel, mode, removals", [
    (1, "datagram", "lower"),
    full(1, "datagram", " ".join(REMOVALS)),
    full(0, "connected", " ".join(REMOVALS)),
])
@pytest.mark.cpus(2, 1)
def test_removal_under_traffic(pair, accel, mode, removals):
    guest = pair[0]
    peer = Interface(pair[1])
    together(pair, f"""
        rdma link del rxe0
        modprobe ib_ipoib accel={accel}
        ip link add link eth0 name lower up type vlan id 9
        rdma link add rxe0 type rxe netdev lower""")
    peer.add("lower", f"mode {mode}")
    guest.run("ip link add br0 up type bridge")
    inside = station(guest, 11, ipv6=False)
    for sender, receiver in (inside, peer), (peer, inside):
        sender.guest.start(f"{sender.prefix} ping -U -q -i 0.02 -s 3000 {receiver.ipv4}", 600)
    # VIFs are being made at the moment of the removal, too.
    inside.guest.start(f"""for ((n = 0; ; n++)); do
        {inside.prefix} ip link add link eth1 name new$n up type macvlan
        {inside.prefix} busybox arping -D -c 1 -w 1 -I new$n 10.9.9.9; done""", 600)

    for removal in removals.split():
        guest.run(f"""
            cd /sys/class/net
            [ -d /sys/module/ib_ipoib ] || modprobe ib_ipoib accel={accel}
            [ -e lower ] || ip link add link eth0 name lower up type vlan id 9
            [ -e ../infiniband/rxe0 ] || rdma link add rxe0 type rxe netdev lower
            [ -e ib0 ] || ip link add link lower name ib0 up type ipoib mode {mode}
            ip link add link ib0 name eib0 master br0 up type eipoib""")
        for end in inside, peer:
            # It wants to see an empty table, which the traffic may keep refilling.
            flush = end.run("ip neighbour flush all", check=False)
            assert not flush.status or "Flush not complete" in flush.output, flush.output
        guest.wait_until("[ $(</sys/class/net/eib0/statistics/rx_bytes) -gt 60000 ]")

        guest.run(REMOVALS[removal])
        guest.wait_until("! ls /sys/class/net | grep -q eib", timeout=5)
