# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""NVMe over RDMA: the kernel's own consumers, on both sides of a wire."""

import json

import pytest
from lab import nvme
from lab.topology import ends

# The seed is fixed, so a later run can verify what an earlier one wrote.
FIO = (f"fio --name=check --filename={nvme.DISK} --size=8m --direct=1 --ioengine=libaio "
       "--iodepth=16 --rw=randwrite --bsrange=512-256k --verify=crc32c --output-format=json")


def verify(host, options=""):
    [job] = json.loads(host.run(f"{FIO} {options}", timeout=120).stdout)["jobs"]
    assert job["error"] == 0 and job["read"]["io_bytes"] > 7 << 20


def store_and_read_back(*guests):
    target, host = ends(guests)
    log_starts = {guest: len(guest.console.text()) for guest in guests}
    with nvme.exported(target, host):
        assert nvme.NQN in host.run(f"nvme discover {nvme.portal(target, host)}").stdout
        nvme.connect(target, host)
        verify(host)
        host.run(f"nvme disconnect --nqn={nvme.NQN}")
        nvme.connect(target, host)
        verify(host, "--verify_only")
    for guest, start in log_starts.items():
        log = guest.console.text()[start:]
        assert "nvme" in log
        assert not any(word in log for word in ("error recovery", "failed", "timeout")), log


@pytest.mark.kernels("6.12")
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
