# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A subnet loses its SM, its switch and a node, under traffic whose every byte is checked."""

import pytest
from lab import fio, nvme, subnet
from lab.topology import ends, namespaces

pytestmark = [pytest.mark.full, pytest.mark.debug]

LONG = 900  # seconds
# A standby would wait for 40 s by default.
OPTIONS = f"{subnet.PATIENT} --config /run/opensm.conf"


class Traffic:
    """A TCP stream over ib0, and fio on an NVMe disk."""

    def __init__(self, server, client):
        self._server, self._client = server, client
        client.guest.run("rm -f /run/enough; head -c 64K /dev/urandom >/run/block; : >/run/passes")
        self._received = server.start("socat -u TCP-LISTEN:7000 - | tee /run/stream | md5sum", LONG)
        server.guest.wait_for_listener(7000)
        self._sent = client.guest.start(f"""
            until [ -e /run/enough ]; do cat /run/block; sleep 0.5; done |
                tee >(md5sum >/run/sum) | socat -u - TCP:{server.address}:7000
            until [ -s /run/sum ]; do sleep 0.1; done; cat /run/sum""", LONG)
        self._disk = client.guest.start(f"""
            until [ -e /run/enough ]; do
                fio --name=check --filename={nvme.DISK} --size=1M --direct=1 --rw=randwrite \\
                    --bs=32k --verify=crc32c --verify_state_save=0 --randrepeat=0 --rate=1m
                echo >>/run/passes
            done""", LONG)

    def goes_on(self):
        for end, file, growth in (self._server, "stream", 1 << 17), (self._client, "passes", 1):
            size = f"$(stat -c %s /run/{file})"
            end.guest.run(f"goal=$(({size} + {growth})); until (({size} > goal)); do sleep 1; done",
                          timeout=180)

    def ends_whole(self):
        self._client.run("touch /run/enough")
        assert self._sent.wait().stdout == self._received.wait().stdout
        self._disk.wait()
        self._server.run("rm /run/stream")


@pytest.mark.parametrize("mode", ["datagram", "connected"])
def test_traffic_outlasts_them_all(pair, mode):
    for guest in pair:
        guest.run("echo sminfo_polling_timeout 1000 >/run/opensm.conf; rm -f /var/cache/opensm/*")
    net = subnet.build(ends(pair), f"{OPTIONS} --priority 5")
    first, second = net.ends
    ib0s = [subnet.ib0(end, mode=mode) for end in net.ends]
    standby = subnet.start_opensm(second, OPTIONS)
    first.guest.wait_until(f"sminfo -C rxi0 {subnet.lid(second)} | grep -q STANDBY",
                           subnet.SWEEP_SECONDS)

    with nvme.exported(*ib0s):
        nvme.connect(*ib0s, "--reconnect-delay=1 --ctrl-loss-tmo=-1")
        traffic = Traffic(*ib0s)
        traffic.goes_on()

        flaps = ib0s[0].run("cat /sys/class/net/ib0/carrier_changes").stdout
        net.opensm.stop()
        first.guest.wait_until(f"sminfo -C rxi0 | grep -q 'sm lid {subnet.lid(second)} .*MASTER'",
                               subnet.SWEEP_SECONDS)
        first.guest.wait_until("[ $(saquery --smkey 1 -m 0xc000 | grep -c PortGid) = 2 ]")
        traffic.goes_on()
        assert ib0s[0].run("cat /sys/class/net/ib0/carrier_changes").stdout == flaps

        net.switch.stop()
        subnet.wait_for(net.ends, "DOWN")
        subnet.start_switch(first)
        subnet.wait_for(net.ends)
        traffic.goes_on()

        # The first node falls silent, and is given another LID when it returns.
        rules = "/sys/kernel/debug/rdma_rxe/rxi0"
        first.run(f"echo port down >{rules}/faults")
        subnet.wait_for([first], "DOWN")
        standby.stop()
        second.guest.run(f"""
            printf '%s %s\\n\\n' {subnet.guid(first)} '0x0040 0x0040' {subnet.guid(second)} \\
                '{subnet.lid(second):#06x} {subnet.lid(second):#06x}' \\
                >/var/cache/opensm/guid2lid""")
        subnet.start_opensm(second, OPTIONS)
        first.run(f"echo 0 >{rules}/fault_clear")
        subnet.wait_for(net.ends)
        assert subnet.lid(first) == 0x40
        traffic.goes_on()
        traffic.ends_whole()
        fio.verify(ib0s[1], nvme.DISK)

        # The device takes nvmet's listener with it. Once a command has overtaken its connection's
        # RTU, lockdep faults nvmet's own locks if the listener ends in any other way.
        second.run("nvme disconnect-all")
        first.run(f"rdma link del {first.device}")


def test_paths_in_use_outlast_the_sm(pair):
    """They are asked for again after 30 s."""
    net = subnet.build(ends(pair))
    near, far = (subnet.ib0(end) for end in net.ends)
    near.run(f"ping -c 1 -w 20 {far.address}")
    net.opensm.stop()
    assert " 45 received" in near.run(f"ping -c 45 {far.address}", timeout=90).stdout


def test_an_interface_does_not_wait_for_its_ports_consumers(guest):
    """They try to leave their groups for longer than the kernel waits without complaint."""
    both = namespaces(guest)
    for end in subnet.build(both).ends:
        subnet.ib0(end, end.address.replace("10.1.", "10.9."))
    guest.stop_jobs()
    guest.run("ip netns del side1 && ip netns del side2")
    guest.wait_until("! ls /sys/class/infiniband | grep veth", timeout=90)


def test_a_port_goes_and_comes_under_traffic(pair):
    first, second = subnet.build(ends(pair)).ends
    steady = subnet.ib0(first, mode="connected")
    for mode in "datagram", "connected", "datagram":
        fleeting = subnet.ib0(second, mode=mode)
        floods = [end.start(f"ping -q -f -s 20000 {peer.address}")
                  for end, peer in ((steady, fleeting), (fleeting, steady))]
        fleeting.guest.wait_until("(($(</sys/class/net/ib0/statistics/rx_bytes) > 200000))", 60)
        second.run("rdma link del rxi0")
        for flood in floods:
            flood.stop()
        subnet.add_port(second)
        subnet.wait_for([second])
