# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""On-demand paging: our own verbs tests, other people's programs, and the stock driver as peer."""

import dataclasses
import json

import pytest
from lab import boot, subnet, topology, verbs
from lab.kernel import find, suite_root
from lab.programs import perftest, pingpong, ports
from lab.topology import ends
from test_applications import pyverbs_report
from test_faults import failure, fired, inject
from test_verbs import SUITES, on_both_paths

HUGE_PAGES = "echo 4 >/proc/sys/vm/nr_hugepages"
ON_DEMAND = "export VERBS_ON_DEMAND=1"


@pytest.mark.debug(always=True)
@on_both_paths
def test_a_region_follows_its_process(guest, place):
    verbs.test(place(guest), "Paged.*", before=HUGE_PAGES)


@pytest.mark.debug
@pytest.mark.parametrize("suite", ["transfers", *(
    pytest.param(name, marks=pytest.mark.full) for name in SUITES if name != "transfers")])
@on_both_paths
def test_verbs_with_every_region_paged(guest, place, suite):
    verbs.test(place(guest), SUITES[suite], before=f"{HUGE_PAGES}; {ON_DEMAND}")


@pytest.mark.full
@pytest.mark.kernels("debug")
def test_pages_go_to_swap_under_traffic(guest):
    guest.run("modprobe brd rd_nr=1 rd_size=16384; mkswap /dev/ram0; swapon /dev/ram0")
    verbs.test(topology.namespaces(guest), "Paged.MovesTheRightBytes*")
    guest.run("grep 'pswpout [1-9]' /proc/vmstat; swapoff /dev/ram0; rmmod brd")


@pytest.mark.full
@pytest.mark.kernels("6.1", "6.12", "7.3")
def test_files_and_swap_on_a_disk(kernel, own_boot):
    with boot(kernel, [own_boot], memory=320, disk=1024) as [guest]:
        guest.run("""
            # Or else 7.3 logs that its swap code is short of memory.
            echo 32768 >/proc/sys/vm/min_free_kbytes
            modprobe -a virtio_blk ext4
            mount /dev/vda /mnt
            fallocate -l 800M /mnt/swap; chmod 600 /mnt/swap; mkswap /mnt/swap; swapon /mnt/swap""")
        verbs.test(topology.namespaces(guest), "PagedOnDisk.*", timeout=600)


def use_debians_programs(server, client):
    pingpong(server, client, options="-o")
    for tool in "ib_write_bw", "ib_read_bw":
        assert perftest(server, client, tool, options="--odp -n 50")[1] == 50


@pytest.mark.debug
def test_debians_programs(pair):
    use_debians_programs(*ends(pair))
    pingpong(*ends(pair), options="-o -O")


@pytest.mark.full
def test_on_an_infiniband_port(pair):
    use_debians_programs(*subnet.build(ends(pair)).ends)


def test_rdma_statistic_shows_each_region(guest):
    server, client = topology.one_device(guest)
    port = next(ports)
    program = f"ib_write_bw --odp -F -x {server.gid_index} -p {port} -s 65536 -t 2 -D 60"
    server.start(program)
    guest.wait_for_listener(port)
    client.start(f"{program} {server.address}")
    guest.wait_until("[ $(rdma statistic show mr | grep -c 'page_faults 1[67] ') = 2 ]")
    for region in json.loads(guest.run("rdma -j statistic show mr").stdout):
        assert {"page_faults", "page_invalidations", "page_prefetch"} <= region.keys()


@pytest.mark.main
def test_a_rule_makes_a_fault_fail(pair):
    inject(pair[0], "page fail process=ib_write_bw")
    assert "status 10" in failure(*ends(pair), "ib_write_bw --odp")
    assert fired(pair[0]) == [1]


@pytest.mark.parametrize("plan", ["mixed", "long-read"])
@pytest.mark.kernels("6.1", "6.12", "7.3")
@pytest.mark.full
def test_stock_waits_for_slow_faults(against_stock, plan):
    ours, stock = against_stock
    port = next(ports)
    program = f"{verbs.install('mixed_traffic', ours, stock)} rxe0 {port} {plan}"
    inject(ours, "page delay=700ms times=6")
    server = ours.start(f"{ON_DEMAND}; {program}", timeout=120)
    ours.wait_for_listener(port)
    stock.run(f"{program} {ours.ipv4}", timeout=120)
    server.wait()
    assert fired(ours)[0] > 0
    assert int(stock.run(
        "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_rnr_err").stdout) > 0


@pytest.mark.full
@pytest.mark.kernels("7.3")
def test_the_newest_rdma_cores_tests(kernel, own_boot):
    with boot(dataclasses.replace(find(kernel), system=suite_root("forky")), [own_boot]) as [guest]:
        guest.add_rxe()
        report = pyverbs_report(guest, only="test_odp")
        assert "OK (skipped=1)" in report and "XRC" in report, report
