# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""NVMe over RDMA: the kernel's own consumers, on both sides of a wire."""

import pytest
from lab import fio, nvme
from lab.topology import ends


def store_and_read_back(*guests):
    target, host = ends(guests)
    log_starts = {guest: len(guest.console.text()) for guest in guests}
    with nvme.exported(target, host):
        assert nvme.NQN in host.run(f"nvme discover {nvme.portal(target, host)}").stdout
        nvme.connect(target, host)
        fio.verify(host, nvme.DISK)
        host.run(f"nvme disconnect --nqn={nvme.NQN}")
        nvme.connect(target, host)
        fio.verify(host, nvme.DISK, "--verify_only")
    for guest, start in log_starts.items():
        log = guest.console.text()[start:]
        assert "nvme" in log
        assert not any(word in log for word in ("error recovery", "failed", "timeout")), log


@pytest.mark.main
def test_ours_on_both_sides(pair):
    store_and_read_back(*pair)


@pytest.mark.full
@pytest.mark.kernels("6.1", "debug")
def test_ours_on_both_sides_of_the_other_kernels(pair):
    store_and_read_back(*pair)


@pytest.mark.full
@pytest.mark.parametrize("stock_side", ["host", "target"])
def test_stock_on_one_side(against_stock, stock_side):
    store_and_read_back(*against_stock[::1 if stock_side == "host" else -1])
