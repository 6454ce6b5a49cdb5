# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""NVMe over RDMA: the kernel's own consumers, on both sides of a wire."""

from contextlib import contextmanager

import pytest
from lab import boot, fio, nvme
from lab.topology import ends


@contextmanager
def without_complaint(guests):
    """NVMe retries what fails, and says so only in the kernel's log."""
    starts = [len(guest.console.text()) for guest in guests]
    yield
    for guest, start in zip(guests, starts):
        log = guest.console.text()[start:]
        assert "nvme" in log
        assert not any(word in log for word in ("error recovery", "failed", "timeout")), log


def use_the_disk(target, host):
    assert nvme.NQN in host.run(f"nvme discover {nvme.portal(target, host)}").stdout
    for options in "", "--verify_only":
        nvme.connect(target, host)
        fio.verify(host, nvme.DISK, options)
        host.run(f"nvme disconnect --nqn={nvme.NQN}")


def store_and_read_back(*guests):
    target, host = ends(guests)
    with without_complaint(guests), nvme.exported(target, host):
        use_the_disk(target, host)


@pytest.mark.main
def test_ours_on_both_sides(pair):
    store_and_read_back(*pair)


@pytest.mark.full
@pytest.mark.kernels("6.1")
def test_ours_on_both_sides_of_the_oldest_kernel(pair):
    store_and_read_back(*pair)


@pytest.mark.full
@pytest.mark.kernels("debug")
def test_driver_unloads_under_a_listening_target(kernel, own_boot):
    """The port is never removed. nvmet does that under a lock that it also takes in a connection's
    handler, if a command overtakes the RTU, and lockdep takes the two CM IDs for one."""
    with boot(kernel, [own_boot] * 2) as guests:
        for guest in guests:
            guest.add_rxe()
        with without_complaint(guests):
            nvme.export(*ends(guests))
            use_the_disk(*ends(guests))


@pytest.mark.full
@pytest.mark.parametrize("stock_side", ["host", "target"])
def test_stock_on_one_side(against_stock, stock_side):
    store_and_read_back(*against_stock[::1 if stock_side == "host" else -1])
