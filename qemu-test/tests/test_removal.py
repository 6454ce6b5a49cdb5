# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Taking things away from a process that holds a device and never lets go: busy, idle, or stuck in
a page fault."""

import pytest
from lab import topology, verbs
from lab.programs import rping

SECONDS = 5

REMOVALS = {
    "ip_link_del": "{end.prefix} ip link del {end.netdev}",
    "rdma_link_del": "rdma link del {end.device}",
    "ip_netns_del": "ip netns del {end.namespace}",
    "rmmod": "[ ! -d /sys/module/ib_ipoib ] || rmmod ib_ipoib; rmmod rdma_rxe",
}

LOADS = ["busy", "stuck", pytest.param("idle", marks=pytest.mark.full)]

pytestmark = [pytest.mark.debug, pytest.mark.kernels("6.12", "debug"),
              pytest.mark.parametrize("load", LOADS)]


def hold(ends, load):
    holder = ends[0].guest.start(f"exec {verbs.between('device_holder', ends)} {load}")
    holder.expect("holding")
    return holder


@pytest.mark.parametrize("removal", [
    pytest.param(name, marks=pytest.mark.debug(always=name == "ip_link_del")) for name in REMOVALS])
def test_removal(guest, load, removal):
    ends = topology.namespaces(guest)
    holder = hold(ends, load)
    removing = guest.start(f"""
        {REMOVALS[removal].format(end=ends[0])}
        while [ -e /sys/class/infiniband/{ends[0].device} ]; do sleep 0.1; done""", SECONDS)
    removing.wait()
    holder.expect("event: local catastrophic error", removing.deadline)
    holder.expect("all completed", removing.deadline)

    fresh = topology.dummy(guest)
    rping(fresh, fresh, count=2)
    assert holder.status is None


def test_link_down(guest, load):
    ends = topology.namespaces(guest)
    holder = hold(ends, load)
    lowering = ends[0].start(f"ip link set {ends[0].netdev} down", SECONDS)
    lowering.wait()
    holder.expect("event: port error", lowering.deadline)
    if load == "busy":
        holder.expect("failure: transport retry counter exceeded", lowering.deadline)
        holder.expect("all completed", lowering.deadline)
    ends[0].run(f"ip link set {ends[0].netdev} up")
    rping(*ends, count=2)


def test_kill(guest, load):
    ends = topology.namespaces(guest)
    hold(ends, load)
    assert "type RC" in guest.run("rdma resource show qp").stdout
    guest.run("kill -9 $(pidof device_holder); "
              "while [[ $(rdma resource show qp) == *'type RC'* ]]; do sleep 0.1; done", SECONDS)
    rping(*ends, count=2)
