# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's NetworkManager and systemd-networkd, unmodified."""

import shlex

import lab
import pytest
from ipoib import Interface

START = """
    printf '%s\\n' '[main]' plugins=keyfile auth-polkit=false dhcp=internal dns=none \
        'no-auto-default=*' '[keyfile]' unmanaged-devices=interface-name:eth0 \
        >/etc/NetworkManager/NetworkManager.conf
    mkdir -p /run/dbus
    id messagebus || useradd --system messagebus
    echo 0123456789abcdef0123456789abcdef >/etc/machine-id
    # Without udev, NetworkManager takes a read-only /sys as the sign not to wait for it.
    unshare --mount bash -ec '
        mount --bind /sys/devices /sys/devices
        mount -o remount,bind,ro /sys
        dbus-daemon --system --nofork --nopidfile &
        until [ -S /run/dbus/system_bus_socket ]; do sleep 0.1; done
        exec NetworkManager --debug'
"""


@pytest.mark.full
@pytest.mark.main
def test_profiles_get_leases(kernel, own_boot):
    with lab.boot(kernel, [own_boot] * 2) as [client, server]:
        for guest in client, server:
            guest.add_rxe()

        Interface(server).add()
        Interface(server, "ib0.8002", net=2).add("ib0", "pkey 0x8002")
        dnsmasq = server.start("dnsmasq --no-daemon --port=0 --no-ping --leasefile-ro "
                               "--dhcp-range=192.168.0.50,192.168.0.50 "
                               "--dhcp-range=192.168.2.50,192.168.2.50", timeout=300)

        client.run("ip link add link eth0 name ib0 type ipoib")
        client.start(START, timeout=300)
        client.wait_until("nmcli -g STATE,DEVICE device | grep -qE '^(dis|una).*:ib0'", timeout=90)
        client.run("""
            add="nmcli connection add type infiniband autoconnect no ipv6.method disabled"
            $add con-name parent ifname ib0 transport-mode connected
            $add con-name child ifname ib0.8002 parent ib0 p-key 0x8002 transport-mode datagram
            nmcli connection up parent
            nmcli connection up child""", timeout=180)

        for name, net, mode in ("ib0", 0, "connected"), ("ib0.8002", 2, "datagram"):
            interface = Interface(client, name)
            assert interface.read("mode") == mode
            assert f"192.168.{net}.50/24" in client.run(f"ip address show {name}").stdout
            dnsmasq.expect(rf"DHCPACK\({name}\) 192\.168\.{net}\.50")
            interface.ping(f"192.168.{net}.2")


NETWORKD_FILES = {
    "ib0.network": """[Match]\nName=ib0
        [Link]\nMTUBytes=65520
        [Network]\nAddress=192.168.0.1/24\nIPoIB=ib0.8002\nIPoIB=ib0.8003""",
    "datagram.netdev": """[NetDev]\nName=ib0.8002\nKind=ipoib\nMTUBytes=2044
        [IPoIB]\nPartitionKey=0x8002\nMode=datagram""",
    "datagram.network": """[Match]\nName=ib0.8002
        [Network]\nAddress=192.168.2.1/24""",
    "connected.netdev": """[NetDev]\nName=ib0.8003\nKind=ipoib\nMTUBytes=65520
        [IPoIB]\nPartitionKey=0x8003\nMode=connected""",
    "connected.network": """[Match]\nName=ib0.8003
        [Network]\nAddress=192.168.3.1/24""",
}

START_NETWORKD = """
    id systemd-network || useradd --system systemd-network
    echo 0123456789abcdef0123456789abcdef >/etc/machine-id
    # It too takes a read-only /sys as the sign that there is no udev.
    unshare --mount bash -ec '
        mount -o remount,bind,ro /sys
        SYSTEMD_LOG_TARGET=console exec /lib/systemd/systemd-networkd' 2>&1
"""


@pytest.mark.full
@pytest.mark.main
def test_networkd_configures_a_parent_and_children(kernel, own_boot):
    with lab.boot(kernel, [own_boot] * 2) as [client, server]:
        for guest in client, server:
            guest.add_rxe()
        Interface(server).add()
        for net in 2, 3:
            Interface(server, f"ib0.800{net}", net=net).add("ib0", f"pkey 0x800{net}")

        # networkd ignores an [IPoIB] section in a .network file, so it cannot set a parent's mode.
        client.run("ip link add link eth0 name ib0 type ipoib mode connected\n"
                   "mkdir -p /run/systemd/network")
        for name, text in NETWORKD_FILES.items():
            client.run(f"echo {shlex.quote(text)} >/run/systemd/network/{name}")
        client.start(START_NETWORKD, timeout=300)

        for name, net, mtu in ("ib0", 0, 65520), ("ib0.8002", 2, 1424), ("ib0.8003", 3, 65520):
            client.wait_until(f"ip address show {name} | grep -q 192.168.{net}.1/24")
            interface = Interface(client, name)
            assert interface.read("mtu") == str(mtu)
            interface.ping(f"192.168.{net}.2")
