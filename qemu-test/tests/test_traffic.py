# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's example programs and perftest, between two guests and on a NIC-like link."""

from dataclasses import replace

import pytest
from lab import boot, verbs
from lab.programs import converse, perftest, pingpong, rping
from lab.topology import End, ends, namespaces

pytestmark = pytest.mark.cpus(1)

PROGRAMS = {
    "rc_pingpong": lambda *both: pingpong(*both, "rc"),
    "ud_pingpong": lambda *both: pingpong(*both, "ud", size=1024),
    "rping": rping,
    "send_bw": lambda *both: perftest(*both, "ib_send_bw"),
    "write_bw": lambda *both: perftest(*both, "ib_write_bw"),
    "read_bw": lambda *both: perftest(*both, "ib_read_bw"),
}
QUICK = ["rc_pingpong", "ud_pingpong", "rping"]


def vlan_ends(guests):
    for guest in guests:
        guest.run(f"""
            ip link add link eth0 name eth0.7 type vlan id 7
            ip address add 10.0.7.{guest.node}/24 dev eth0.7
            ip link set eth0.7 up""")
    return [End(guest, f"10.0.7.{guest.node}", netdev="eth0.7") for guest in guests]


@pytest.mark.debug
@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.cpus(2)
def test_ipv4(pair, program):
    PROGRAMS[program](*ends(pair))


@pytest.mark.debug
def test_ipv6(pair):
    for program in QUICK:
        PROGRAMS[program](*ends(pair, "ipv6"))


def test_vlan(pair):
    both = vlan_ends(pair)
    for program in QUICK:
        PROGRAMS[program](*both)
    assert both[0].bytes_carried() > 2 * 50 * 4096


@pytest.mark.cpus(2)
def test_nic_like_link(guest):
    both = namespaces(guest, nic_like=True)
    for program in QUICK:
        PROGRAMS[program](*both)
    pingpong(*both, "uc", size=5000)
    rping(*(replace(end, address=f"fd01::{side}") for side, end in enumerate(both, 1)), size=50000)
    mixed = f"{verbs.install('mixed_traffic', guest)} {{device}} {{port}} mixed"
    assert all(output.startswith("verified") for output in converse(*both, mixed))


def test_completion_events_wake_a_sleeper(pair):
    pingpong(*ends(pair), options="-e")


@pytest.mark.parametrize("program", PROGRAMS)
def test_stock_peer_in_both_roles(against_stock, program):
    ours, stock = ends(against_stock)
    PROGRAMS[program](ours, stock)
    PROGRAMS[program](stock, ours)


@pytest.mark.parametrize("network", ["ipv6", "vlan"])
def test_stock_peer_on(against_stock, network):
    ours, stock = vlan_ends(against_stock) if network == "vlan" else ends(against_stock, network)
    rping(ours, stock)
    rping(stock, ours)
    pingpong(ours, stock, "ud", size=1024)


@pytest.mark.main
def test_crc_by_pclmulqdq_agrees_with_stock(kernel, own_boot):
    with boot(kernel, [own_boot, "stock"], cpus=1, pclmul=True) as guests:
        for guest in guests:
            guest.run("grep -qw pclmulqdq /proc/cpuinfo")
            guest.add_rxe()
        ours, stock = ends(guests)
        rping(ours, stock, size=65001)
        rping(stock, ours, size=65001)
        assert ours.guest.counters()["drop_bad_icrc"] == 0
