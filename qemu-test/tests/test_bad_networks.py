# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Mixed traffic, with every byte verified, over a wire that misbehaves."""

from contextlib import contextmanager

import pytest
from lab import verbs
from lab.programs import converse
from lab.topology import ends, netem

# Each with the counters of which at least one must show that it had an effect.
LOST = ("resent_pkts", "out_of_seq_request")
FAULTS = {
    "loss_1": ("loss 1%", LOST),
    "loss_10": ("loss 10%", LOST),
    "duplication": ("duplicate 10%", ("duplicate_request", "drop_bad_psn")),
    "reordering": ("delay 2ms reorder 90%", LOST),
    "corruption": ("corrupt 3%", LOST),
}

BLACKOUT = """
    nft -f - <<<'table netdev blackout {
        chain in { type filter hook ingress device eth0 priority 0; udp dport 4791 counter drop; }
    }'
    trap 'nft delete table netdev blackout' EXIT
    echo armed
    until [[ $(nft list table netdev blackout) =~ packets\\ [1-9] ]]; do sleep 0.1; done
    sleep 1
"""


@contextmanager
def shaped(guests, script):
    try:
        for guest in guests:
            guest.run(script)
        yield
    finally:
        for guest in guests:
            guest.run("tc qdisc del dev eth0 root")


def traffic(server, client, plan="mixed"):
    program = verbs.install("mixed_traffic", server, client)
    for output in converse(*ends([server, client]), f"{program} {{device}} {{port}} {plan}", 120):
        assert output.startswith("verified")


def counted(guests, names):
    return sum(count for guest in guests if guest.driver == "ours"
               for name, count in guest.counters().items() if name in names)


def faulty_wire(fault):
    def scenario(server, client):
        faults, evidence = FAULTS[fault]
        with shaped([server, client], netem(faults)):
            traffic(server, client)
        assert counted([server, client], evidence) > 0
    return scenario


def replies_lost_for_a_second(server, client):
    blackout = client.start(BLACKOUT)
    blackout.expect("armed")
    traffic(server, client)
    blackout.wait()
    assert counted([server, client], ("completer_retry_err", "duplicate_request")) > 0


def long_read_through_a_narrow_link(server, client):
    with shaped([server], "tc qdisc add dev eth0 root tbf rate 16mbit burst 32k latency 50ms"):
        traffic(server, client, "long-read")
        assert server.json("tc -j -s qdisc show dev eth0")[0]["bytes"] > 8 << 20


SCENARIOS = {**{fault: faulty_wire(fault) for fault in FAULTS},
             "blackout": replies_lost_for_a_second, "narrow_link": long_read_through_a_narrow_link}


def full_except(quick):
    return [pytest.param(name, marks=() if name == quick else pytest.mark.full)
            for name in SCENARIOS]


@pytest.mark.main
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_ours_to_ours(pair, scenario):
    SCENARIOS[scenario](*pair)


@pytest.mark.kernels("6.1", "debug")
@pytest.mark.parametrize("scenario", full_except("loss_10"))
def test_ours_to_ours_on_the_other_kernels(pair, scenario):
    SCENARIOS[scenario](*pair)


@pytest.mark.main
@pytest.mark.parametrize("scenario", full_except("loss_1"))
def test_stock_responds(against_stock, scenario):
    SCENARIOS[scenario](*reversed(against_stock))


# Whoever its peer, the stock requester fails when the network moves an ACK into a READ response.
@pytest.mark.full
@pytest.mark.main
@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name != "reordering"])
def test_stock_requests(against_stock, scenario):
    SCENARIOS[scenario](*against_stock)
