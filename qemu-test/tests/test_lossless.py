# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""On a link that loses nothing, plain or like a NIC, nothing goes missing and little is resent."""

from contextlib import contextmanager

import pytest
from lab import fio, iser, nfs, nic, nvme, topology, verbs
from lab.programs import perftest

MOST_RESENT = 0.001
FEWEST_PACKETS = 15_000  # so that the traffic crossed the link, and the share means something

pytestmark = pytest.mark.main


@pytest.fixture(params=[False, True], ids=["plain", "nic_like"])
def nic_like(request):
    return request.param


@pytest.fixture
def link(guest, nic_like):
    with topology.veth(guest, nic_like=nic_like) as both:
        yield both


@contextmanager
def nothing_dropped(link):
    """A drop would be the lab's fault, and would excuse the driver."""
    before = [end.packets_dropped() for end in link]
    try:
        yield
    finally:
        assert [end.packets_dropped() for end in link] == before


@contextmanager
def little_resent(link):
    with nothing_dropped(link):
        yield
    counters = [end.guest.counters(end.device) for end in link]
    sent, resent = (sum(each[name] for each in counters) for name in ("sent_pkts", "resent_pkts"))
    print(f"resent {resent} of {sent} packets: {resent / sent:.3%}")
    assert sent >= FEWEST_PACKETS
    assert resent < MOST_RESENT * sent, "\n".join(
        str({name: count for name, count in each.items() if count}) for each in counters)


@pytest.mark.parametrize("service, rate", [("uc", "100mbit"), ("ud", "500kbit")], ids=["uc", "ud"])
def test_every_unreliable_message_arrives(link, nic_like, service, rate):
    if nic_like:  # slower than the sender, so that packets wait in the queues
        link[0].run(nic.limit_rate(link[0].netdev, rate))
    command = f"{verbs.between('unreliable_traffic', link)} {service}"
    with nothing_dropped(link):
        assert link[0].run(command).stdout == "200 messages arrived\n"


def test_perftest(link):
    with little_resent(link):
        perftest(*link, "ib_write_bw", options="-q 4 -n 50")
        perftest(*link, "ib_send_bw", options="-n 200")
        perftest(*link, "ib_read_bw", size=16384, options="-n 800")


def test_nvme(link):
    target, host = link
    with little_resent(link), nvme.exported(target, host):
        nvme.connect(target, host)
        fio.verify(host, nvme.DISK, "--loops=2")


def test_nfs(link):
    with little_resent(link), topology.unbound_client(*link), nfs.mounted(*link) as folder:
        fio.verify(link[1], f"{folder}/file", "--loops=2")


def test_iser(link):
    with little_resent(link), topology.unbound_client(*link), iser.attached(*link) as disk:
        fio.verify(link[1], disk, "--loops=2")
