# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The GoogleTest program of qemu-test/verbs, on the same-device path and on the packet path."""

import re

import pytest
from lab import boot, topology, verbs

SUITES = {
    "transfers": "Transfer.*:Reliable.*:Unreliable.*",
    "datagrams": "Datagram.*:Multicast.*",
    "protection": "Protection.*:BadRequest.*",
    "memory": "Memory.*:Window.*:AnyWindow.*",
    "queues": "Cq.*:Srq.*",
    "states": "State.*:SendQueueError.*:Connected.*",
}
WITH_SPECIAL_NEEDS = ["AtomicWrite.*", "Largest.*", "FailedAllocation.*", "Charging.*", "Order.*",
                      "Paged*"]
SUITES["the_rest"] = "-" + ":".join([*SUITES.values(), *WITH_SPECIAL_NEEDS])

on_both_paths = pytest.mark.parametrize("place", [topology.namespaces, topology.one_device])


@pytest.mark.debug
@pytest.mark.parametrize("suite", SUITES)
@on_both_paths
def test_verbs(guest, place, suite):
    verbs.test(place(guest), SUITES[suite], before="echo 4 >/proc/sys/vm/nr_hugepages")


@pytest.mark.main
def test_transfers_and_datagrams_on_a_nic_like_link(guest):
    verbs.test(topology.namespaces(guest, nic_like=True),
               f"{SUITES['transfers']}:{SUITES['datagrams']}")


@pytest.mark.main
@on_both_paths
def test_atomic_write(guest, place):
    verbs.test(place(guest), "AtomicWrite.*")


@pytest.mark.full
@pytest.mark.main
@on_both_paths
def test_largest_queues_and_messages(kernel, own_boot, place):
    with boot(kernel, [own_boot], memory=6144) as [guest]:
        guest.add_rxe()
        verbs.test(place(guest), "Largest.*", timeout=900)


@pytest.mark.full
@pytest.mark.kernels("debug")
def test_each_allocation_can_fail(guest):
    verbs.test(topology.namespaces(guest), "FailedAllocation.*",
               before="cd /sys/kernel/debug/failslab; echo 0 >verbose; echo N >ignore-gfp-wait")


def test_rings_are_charged_to_the_cgroup(guest):
    verbs.test(topology.one_device(guest), "Charging.*", before="""
        cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control
        mkdir -p charged; echo $$ >charged/cgroup.procs""")


def random_verbs(ends, seed, seconds):
    report = ends[0].guest.run(f"{verbs.between('random_verbs', ends)} {seed} {seconds}").stdout
    succeeded, failed, scribbles = map(int, re.findall(r"\d+", report))
    assert min(succeeded, failed, scribbles) > 0, report
    verbs.test(ends, "Reliable.MixedRequestsCompleteInOrder")


@pytest.mark.debug(always=True)
@pytest.mark.kernels("6.12", "debug")
@on_both_paths
def test_random_verbs(guest, place):
    random_verbs(place(guest), seed=1, seconds=5)


@pytest.mark.full
@pytest.mark.debug
@pytest.mark.parametrize("seed", [2, 3])
@on_both_paths
def test_random_verbs_at_length(guest, place, seed):
    random_verbs(place(guest), seed, seconds=30)


def test_limits_are_at_least_those_of_stock(against_stock):
    ours, stock = (
        {name: int(value, 0) for name, value in re.findall(
            r"^\s+(max_\w+|\w+_tbl_len):\s+(\w+)", guest.run("ibv_devinfo -v").stdout, re.M)}
        for guest in against_stock)
    assert "max_qp" in stock
    if "max_gids" in against_stock[0].run("cat /proc/cmdline").stdout:
        assert ours.pop("gid_tbl_len") == 64 < stock.pop("gid_tbl_len")
    assert {name: (ours[name], limit) for name, limit in stock.items() if ours[name] < limit} == {}
