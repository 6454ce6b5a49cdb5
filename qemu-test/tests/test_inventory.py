# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What monitoring and inventory tools find: the port's standard counters, and sysfs links."""

import re
import shutil
from pathlib import Path

import pytest
from lab import topology
from lab.programs import pingpong
from lab.topology import add_ib0, dummy, ends

pytestmark = pytest.mark.cpus(1)

COUNTERS = "/sys/class/infiniband/rxe0/ports/1/counters"
MOVED = 20 * 8192


def move_bytes(both):
    pingpong(*both, size=8192, iterations=20)


def standard_counters(guest):
    lines = guest.run(f"cd {COUNTERS}; grep . *").stdout.splitlines()
    return {name: int(value) for name, value in (line.split(":") for line in lines)}


@pytest.mark.debug
@pytest.mark.cpus(2)
def test_byte_counters_agree_with_the_interface(guest):
    sender, receiver = topology.namespaces(guest, nic_like=True)
    sender.run("nft 'add table ip t; add chain ip t c { type filter hook output priority 0; }; "
               "add rule ip t c udp dport 4791 counter'")
    guest.run("echo 0 >/sys/module/rdma_rxe/parameters/batch")
    try:
        move_bytes([receiver, sender])
    finally:
        guest.run("echo 1 >/sys/module/rdma_rxe/parameters/batch")
    seen = re.search(r"packets (\d+) bytes (\d+)", sender.run("nft list ruleset").stdout)
    sent, received = guest.counters(sender.device), guest.counters(receiver.device)
    assert (sent["sent_pkts"], sent["sent_bytes"]) == tuple(map(int, seen.groups()))
    assert received["rcvd_bytes"] == sent["sent_bytes"] > MOVED


def test_standard_counters_count_batches_and_what_stays_on_the_device(pair):
    move_bytes(ends(pair))
    own, standard = pair[0].counters(), standard_counters(pair[0])
    assert own["sent_bytes"] >= MOVED + 44 * own["sent_pkts"]  # IP, UDP, BTH and ICRC
    assert standard["port_xmit_data"] == own["sent_bytes"] // 4
    assert standard["port_rcv_packets"] == own["rcvd_pkts"]

    move_bytes(topology.one_device(pair[0]))
    later = standard_counters(pair[0])
    for way in "xmit", "rcv":
        assert later[f"port_{way}_data"] - standard[f"port_{way}_data"] == 2 * MOVED // 4
        assert later[f"port_{way}_packets"] - standard[f"port_{way}_packets"] == 2 * MOVED // 1024


@pytest.mark.debug
def test_management_agent_answers_a_peer(pair):
    asker, asked = pair
    move_bytes(ends(pair))
    script = Path(__file__).with_name("read_port_counters.py")
    shutil.copy(script, asker.shared)
    gid = asked.run("cat /sys/class/infiniband/rxe0/ports/1/gids/0").stdout.strip()
    report = asker.run(f"modprobe ib_umad; python3 /run/shared/{script.name} {gid}").stdout
    words = int(re.search(r"PortXmitData:\.+(\d+)", report)[1])
    assert MOVED // 4 < words < standard_counters(asked)["port_xmit_data"]


@pytest.mark.main
def test_node_exporter_shows_the_port(guest):
    move_bytes(topology.one_device(guest))
    guest.start("prometheus-node-exporter --collector.disable-defaults --collector.infiniband "
                "--web.listen-address=127.0.0.1:9100")
    guest.wait_for_listener(9100)
    metrics = guest.run("curl -s 127.0.0.1:9100/metrics").stdout
    sent = re.search(r'port_data_transmitted_bytes_total{device="rxe0",port="1"} (\S+)', metrics)
    assert sent and float(sent[1]) == 2 * MOVED, metrics


def linked(guest, device, netdev):
    """What each of the two says of the other."""
    return guest.run(f"""
        cd /sys/class/infiniband/{device}/device/net; echo *; cat */ifindex
        cd /sys/class/net/{netdev}/device/infiniband; echo *; cat */node_desc
        cat /sys/class/net/{netdev}/ifindex""").stdout.split()


@pytest.mark.debug(always=True)
@pytest.mark.cpus(2)
def test_sysfs_leads_from_a_device_to_its_interface_and_back(guest):
    def check(device, netdev):
        name, index, back, description, true_index = linked(guest, device, netdev)
        assert (name, index, back, description) == (netdev, true_index, device, "rxe")

    check("rxe0", "eth0")
    add_ib0(guest)
    assert guest.run("ls /sys/class/net/ib0/device/infiniband").stdout == "rxe0\n"

    dummy(guest)
    check("rxe1", "dummy0")
    guest.run("ip link set dummy0 down; ip link set dummy0 name wire; rdma dev set rxe1 name soft")
    check("soft", "wire")
    guest.run("""
        for _ in {1..5}; do rdma dev set soft name other; rdma dev set other name soft; done &
        while kill -0 $!; do printf 'link set %s name %s\\n' wire cord cord wire; sleep 0.01; done |
            ip -batch -
        wait $!""")
    check("soft", "wire")

    guest.run("""
        rdma link del soft; rdma link del rxe0
        test ! -L /sys/class/net/wire/device
        test ! -L /sys/class/net/eth0/device/infiniband""")
