# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our ib_ipoib on InfiniBand, against Linux's on the same kind of port."""

import pytest
from ipoib import Interface, ports, together, transfer
from lab import subnet
from lab.programs import rping
from lab.topology import End, ends
from test_eipoib import BRIDGE, station

pytestmark = pytest.mark.cpus(1)

WITH_STOCK = pytest.mark.kernels("6.1", "6.12", "7.3")


def join(pair, partitions="", accel=1, linux=True):
    """ib0 on each guest. The second has Linux's driver."""
    if linux:
        pair[1].use_driver("mixed")
    pair[0].run(f"""
        echo 'Default=0x7fff,ipoib: ALL=full; {partitions}' >/run/partitions.conf
        modprobe ib_ipoib accel={accel}""")
    subnet.build(ends(pair), f"{subnet.PATIENT} --Pconfig /run/partitions.conf")
    pair[1].run("modprobe ib_ipoib")
    both = [Interface(guest).up() for guest in pair]
    assert both[0].path() == ("accelerated" if accel else "plain")
    assert (both[1].path() not in ("accelerated", "plain")) == linux
    return both


def guid(guest):
    return f"0x50540010000000{guest.node:02x}"


def multicast(sender, member, group):
    port = next(ports)
    if ":" in group:
        listen = f"UDP6-RECV:{port},ipv6-join-group=[{group}]:{member.name}"
        send = f"UDP6-DATAGRAM:[{group}]:{port},so-bindtodevice={sender.name}"
    else:
        listen = f"UDP4-RECV:{port},ip-add-membership={group}:{member.name}"
        send = f"UDP4-DATAGRAM:{group}:{port},ip-multicast-if={sender.ipv4}"
    heard = member.start(f"socat -u {listen} -")
    sending = sender.start(f"sh -c 'while echo hello | socat -u - {send}; do sleep 0.2; done'")
    heard.expect("hello")
    sending.stop()
    heard.stop()


def talk(one, other, size):
    for sender, receiver in (one, other), (other, one):
        sender.ping(receiver.ipv4, f"-M do -s {size}")
        sender.ping(receiver.ipv6, f"-M do -s {size - 20}")
        transfer(sender, receiver, "ipv4" if sender is one else "ipv6", 1 << 19)


@WITH_STOCK
def test_datagrams_and_connections_with_linux(pair):
    ours, linux = join(pair)
    assert ours.read("mtu") == linux.read("mtu") == "2044"
    talk(ours, linux, 2016)
    together(pair, "echo connected >/sys/class/net/ib0/mode")
    linux.ping(ours.ipv4, "-M do -s 60000")
    assert ours.connections() == linux.connections() == 2


@pytest.mark.full
@WITH_STOCK
@pytest.mark.parametrize("accel", [0, 1])
def test_every_mode_with_linux(pair, accel):
    ours, linux = join(pair, accel=accel)
    for modes in [(one, other) for one in ("datagram", "connected")
                  for other in ("datagram", "connected")]:
        for interface, mode in zip((ours, linux), modes):
            interface.run(f"ip link set ib0 type ipoib mode {mode}")
        talk(ours, linux, 60000 if "datagram" not in modes else 2016)
        for sender, member in (ours, linux), (linux, ours):
            multicast(sender, member, "239.1.2.3")
            multicast(sender, member, "ff12::1234")
    both = [End(each.guest, each.ipv4) for each in (ours, linux)]
    rping(*both)
    rping(*both[::-1])
    assert ours.count("rx_errors") + ours.count("tx_errors") + linux.count("rx_errors") == 0


@pytest.mark.full
@WITH_STOCK
def test_partitions(pair):
    first, second = map(guid, pair)
    join(pair, f"""
        both=0x11,ipoib,mtu=5,Q_Key=0x1234: ALL=full;
        ours=0x12,ipoib: {first}=full;
        linux=0x13,ipoib: {second}=full;
        limited=0x14,ipoib: ALL=limited;
        served=0x15,ipoib: {first}=limited, {second}=full;""")

    def children(number):
        together(pair, f"ip link add link ib0 name ib0.{number} up type ipoib pkey 0x{number}")
        return [Interface(guest, f"ib0.{number}", net=number) for guest in pair]

    ours, linux = (child.up() for child in children(11))
    ours.wait_for("mtu", 4092)
    talk(ours, linux, 4064)
    rping(End(ours.guest, ours.ipv4), End(linux.guest, linux.ipv4))

    for number, member in (12, 0), (13, 1):
        both = children(number)
        outsider = both[1 - member]
        outsider.run(f"ip address add {outsider.ipv4}/24 dev {outsider.name}")
        assert both[member].up().cannot_ping(outsider.ipv4)
        assert outsider.read("carrier") == "0"
    assert "no carrier until the port has P_Key 0x8013" in pair[0].run("dmesg").stdout

    ours, linux = (child.up() for child in children(14))
    assert ours.cannot_ping(linux.ipv4) and linux.cannot_ping(ours.ipv4)
    assert all(guest.counters("rxi0")["drop_bad_pkey"] for guest in pair)
    ours, linux = (child.up() for child in children(15))
    ours.ping(linux.ipv4)

    # The SM lets the outsider in.
    pair[0].run(f"sed -i 's/{second}=full;$/ALL=full;/' /run/partitions.conf; pkill -HUP opensm")
    ours, linux = (Interface(guest, "ib0.13", net=13).up() for guest in pair)
    ours.ping(linux.ipv4)


# Each line's status and output are compared. $D is ib0's folder in sysfs.
# The length of the queue is not: ours is that of Linux 6.12, which 7.3 has changed.
SCRIPT = """\
cat $D/{type,addr_len,broadcast,mtu,flags,dev_id,dev_port,mode,pkey,umcast,speed,duplex}
cut -c1-2,12-56 $D/address
ls $D/device/infiniband; ls $D/device/net
[ $(<$D/iflink) = $(<$D/ifindex) ]
show ib0
ip link set ib0 mtu 4000; cat $D/mtu
ip link set ib0 mtu 4093
ip link set ib0 mtu 1500; cat $D/mtu
echo connected >$D/mode; cat $D/mode $D/mtu
ip link set ib0 mtu 65521
echo datagram >$D/mode; cat $D/mode $D/mtu
echo nonsense >$D/mode
ip link set ib0 type ipoib mode connected umcast 1; show ib0
echo 0 >$D/umcast; ip link set ib0 type ipoib mode datagram; show ib0
echo 0x8011 >$D/create_child; show ib0.8011; cat $D.8011/{parent,pkey,mode,broadcast}
[ $(<$D.8011/iflink) = $(<$D/ifindex) ]
echo 0x8011 >$D/create_child
echo 0x12 >$D/create_child; cat $D.0012/pkey
echo 0 >$D/create_child
echo 0x8000 >$D/create_child
echo 0x10000 >$D/create_child
echo 0x8011 >$D/delete_child; sleep 1; ls -d $D.*
echo 0x8077 >$D/delete_child
ip link add link ib0 name same type ipoib; show same; ls ${D%/*}/same | grep -cx 'mode\\|pkey'
ip link add link ib0 name other type ipoib pkey 0x11 mode connected; show other
ip link add link ib0 name bad type ipoib pkey 0x8000
ip link add link other name grandchild type ipoib
ip link add name orphan type ipoib
ip link add link ib0 name tagged type vlan id 5
ip link add bridge0 type bridge; ip link set same master bridge0
ip link set ib0 address $(cut -c1-57 $D/address)77
ip link set ib0 down; ip link set ib0 address 00$(cut -c3- $D/address)
ip link set ib0 address $(cut -c1-57 $D/address)77; cut -c58- $D/address
ip link del other; ip link del ib0; ls -d $D ${D%/*}/other
ethtool -i ib0 | grep -E '^(driver|bus-info)' | tr -d 0-9
ethtool -S ib0 | cut -d: -f1
"""
SHOW = """show() { ip -d link show $1 | grep -oE 'mtu [0-9]+ q|ipoib pkey.*umcast +[0-9]+'; }"""


@pytest.mark.full
@WITH_STOCK
def test_netlink_and_sysfs_answer_as_linuxs(pair):
    join(pair)

    def answers(guest):
        results = [guest.run(f"D=/sys/class/net/ib0\n{SHOW}\n{line}", check=False)
                   for line in SCRIPT.splitlines()]
        # The words of a refusal are each driver's own.
        return {line: (result.status, result.stdout,
                       "write error" in result.stderr and result.stderr)
                for line, result in zip(SCRIPT.splitlines(), results)}

    ours, linux = map(answers, pair)
    assert {line: (ours[line], linux[line]) for line in ours if ours[line] != linux[line]} == {}
    assert sum(status == 0 for status, _, _ in ours.values()) >= 18


@pytest.mark.full
@pytest.mark.debug
@pytest.mark.parametrize("accel", [0, 1])
def test_ethernet_on_top(pair, accel):
    _, far = join(pair, accel=accel, linux=not pair[0].kernel.debug)
    pair[0].run(f"ip address flush dev ib0; modprobe eth_ipoib; {BRIDGE}")
    for host in 10, 11:
        behind = station(pair[0], host)
        speaker, listener = (behind, far) if host == 10 else (far, behind)
        speaker.ping(listener.ipv4)
        speaker.ping(listener.ipv6)
    far.run("ip link set ib0 mtu 1500")
    transfer(far, behind)
    transfer(behind, far, "ipv6")


@pytest.mark.full
def test_umcast_leaves_a_programs_group_alone(pair):
    near, far = join(pair, linux=False)
    program = far.start(f"stdbuf -oL mckey -m 239.1.2.9 -p 2 -b {far.ipv4}")  # RDMA_PS_IPOIB
    program.expect("joined dgid")
    together(pair, "echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts")
    far.run("echo 1 >/sys/class/net/ib0/umcast; ip address add 239.1.2.9/32 dev ib0 autojoin")
    assert near.cannot_ping("239.1.2.9", "-I ib0")
    far.run("echo 0 >/sys/class/net/ib0/umcast")
    near.ping("239.1.2.9", "-I ib0")
