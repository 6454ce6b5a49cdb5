# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The GoogleTest program of qemu-test/verbs, on the same-device path and on the packet path."""

import re

import pytest
from lab import BUILD, ROOT, boot, host, topology

SUITES = {
    "transfers": "Transfer.*:Reliable.*:Unreliable.*",
    "datagrams": "Datagram.*:Multicast.*",
    "protection": "Protection.*:BadRequest.*",
    "memory": "Memory.*:Window.*:AnyWindow.*",
    "queues": "Cq.*:Srq.*",
    "states": "State.*:SendQueueError.*:Connected.*",
}
SUITES["the_rest"] = "-" + ":".join([*SUITES.values(), "Largest.*"])

LOSS = """
    table netdev lossy {{
        chain in {{
            type filter hook ingress device {netdev} priority 0
            udp dport 4791 numgen random mod 100 < 2 counter drop
        }}
    }}
"""


@pytest.fixture(scope="session")
def program():
    host.run("cmake", "-S", ROOT / "qemu-test/verbs", "-B", BUILD / "verbs", "-G", "Ninja")
    host.run("ninja", "-C", BUILD / "verbs")
    return BUILD / "verbs/verbs_test"


def one_device(guest):
    return topology.ends([guest, guest])


def run(program, ends, pattern, timeout=120):
    near, far = ends
    guest = near.guest
    if guest.kernel.name == "6.1" and pattern.startswith("-"):
        pattern += ":AtomicWrite.*"
    for end in ends:
        guest.gid_index(end.address, end.device, end.prefix)
    # The guest may have seen the build directory before the program was there.
    (guest.shared / program.name).write_bytes(program.read_bytes())
    report = guest.run(f"""
        install /run/shared/{program.name} /run
        echo 4 >/proc/sys/vm/nr_hugepages
        /run/{program.name} --gtest_brief=1 '--gtest_filter={pattern}' {near.device} {far.device}
        """, timeout).stdout
    assert re.search(r"PASSED +\] [1-9]", report), report


@pytest.mark.debug
@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("place", [one_device, topology.namespaces])
def test_verbs(program, guest, place, suite):
    run(program, place(guest), SUITES[suite])


@pytest.mark.debug
def test_reliable_transfers_survive_loss(program, guest):
    ends = topology.namespaces(guest)
    for end in ends:
        end.run(f"ethtool -K {end.netdev} tx-udp-segmentation off")
        end.run(f"nft -f - <<<'{LOSS.format(netdev=end.netdev)}'")
    run(program, ends, "Transfer.*/Rc*:Reliable.*")
    for end in ends:
        assert re.search(r"counter packets [1-9]", end.run("nft list ruleset").stdout)


@pytest.mark.full
@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("place", [one_device, topology.namespaces])
def test_largest_queues_and_messages(program, kernel, own_boot, place):
    with boot(kernel, [own_boot], memory=6144) as [guest]:
        guest.add_rxe()
        run(program, place(guest), "Largest.*", timeout=900)


def test_limits_are_at_least_those_of_stock(against_stock):
    ours, stock = (
        {name: int(value, 0) for name, value in re.findall(
            r"^\s+(max_\w+|\w+_tbl_len):\s+(\w+)", guest.run("ibv_devinfo -v").stdout, re.M)}
        for guest in against_stock)
    assert "max_qp" in stock
    assert {name: (ours[name], limit) for name, limit in stock.items() if ours[name] < limit} == {}
