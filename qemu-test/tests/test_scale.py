# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Many devices and many QPs. How fast they are is for the benchmarks to say."""

import pytest
from lab import topology, verbs

TRACING = "/sys/kernel/tracing"
WAKINGS = "workqueue:workqueue_execute_start timer:hrtimer_expire_entry"
# All namespaces share one table of neighbours.
MOST_NEIGHBOURS = "/proc/sys/net/ipv4/neigh/default/gc_thresh3"

pytestmark = [pytest.mark.full, pytest.mark.main]


def test_32_namespaces_on_a_bridge_all_talk(guest):
    nodes = range(1, 33)
    guest.run(f"echo 4096 >{MOST_NEIGHBOURS}; ip link add bridge0 up type bridge")
    for node in nodes:
        guest.run(f"""
            ip netns add host{node}
            ip link add port{node} master bridge0 up type veth peer eth1 netns host{node}
            ip -n host{node} -batch - <<<'link set eth1 addrgenmode none
                                          link set eth1 up
                                          address add 10.4.0.{node}/24 dev eth1'
            ip netns exec host{node} rdma link add rxe{node} type rxe netdev eth1""")
    # ib_core misses an ARP reply that comes at once, and would wait a second for each pair.
    guest.run("""for node in {1..32}; do
        ip netns exec host$node bash -c 'for to in {1..32}; do echo >/dev/udp/10.4.0.$to/9; done'
    done""")
    guest.gid_index("10.4.0.32", "rxe32", "ip netns exec host32")

    devices = " ".join(f"rxe{node}" for node in nodes)
    mesh = guest.start(f"exec {verbs.install('mesh', guest)} 1 {devices}", timeout=180)
    mesh.expect(f"holding {32 * 31} QPs")
    sent = guest.run("cat /sys/class/net/port*/statistics/rx_bytes").stdout.split()
    assert len(sent) == 32 and min(map(int, sent)) > 31 * 1100
    guest.run(f"echo 1024 >{MOST_NEIGHBOURS}")


def wakings(guest):
    """How often, in a second, a QP's work item or timer runs."""
    return guest.run(f"""
        cd {TRACING}; echo >trace; echo {WAKINGS} >set_event; sleep 1; echo >set_event
        cat trace""").stdout.count("rxe_qp_")


def test_10000_idle_qps_have_no_timer_and_no_work(guest):
    ends = topology.namespaces(guest)
    for end in ends:
        guest.gid_index(end.address, end.device, end.prefix)
    mesh = guest.start(f"exec {verbs.install('mesh', guest)} 5000 {ends[0].device} "
                       f"{ends[1].device}", timeout=300)
    guest.wait_until("grep -q rxe_qp_timer /proc/timer_list")
    assert wakings(guest) > 0

    mesh.expect("holding 10000 QPs")
    guest.wait_until("! grep -q rxe_qp_timer /proc/timer_list")
    assert wakings(guest) == 0
