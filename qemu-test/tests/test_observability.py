# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Counters and tracepoints."""

import re

import pytest
from lab.programs import pingpong
from lab.topology import ends

pytestmark = pytest.mark.cpus(1)

TRACING = "/sys/kernel/tracing"


def test_every_counter_of_stock_is_there(against_stock):
    ours, stock = (set(guest.counters()) for guest in against_stock)
    assert "sent_pkts" in stock and stock - ours == set()


def test_counters_count_each_packet_of_a_batch(pair):
    pingpong(*ends(pair), size=8192, iterations=20)
    first, second = (guest.counters() for guest in pair)
    for one, other in (first, second), (second, first):
        assert one["rdma_sends"] == one["rdma_recvs"] == 20
        assert one["sent_pkts"] >= other["rcvd_pkts"] >= 20 * 8


@pytest.mark.debug
def test_tracepoints_show_packets_completions_and_states(pair):
    traced = pair[0]
    traced.run(f"echo >{TRACING}/trace; echo 1 >{TRACING}/events/rxe/enable")
    try:
        pingpong(*ends(pair), iterations=3)
    finally:
        traced.run(f"echo 0 >{TRACING}/events/rxe/enable")
    trace = traced.run(f"cat {TRACING}/trace").stdout
    assert trace.count(" rxe_completion: ") == 2 * 3
    assert trace.count(" rxe_qp_state: ") >= 3 and "RTR -> RTS" in trace
    # Three messages each way, of four packets each.
    assert len(re.findall(r" rxe_packet: .* payload=1024", trace)) >= 2 * 3 * 4
