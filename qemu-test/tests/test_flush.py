# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""FLUSH as rdma-core's own provider posts it. Debian 12's cannot, so this takes a newer one."""

import pytest
from lab import packages, topology, verbs

REGION = 16384
RANGES = {
    (0, REGION): "success",
    (4000, 100): "success",
    (REGION - 1, 1): "success",
    (0, REGION + 1): "remote access error",
    (REGION - 1, 2): "remote access error",
}


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("place", [topology.namespaces, topology.one_device])
def test_flush_covers_the_length_that_was_posted(guest, place):
    verbs.configure(new_rdma_core=True)
    ranges = " ".join(f"{offset} {length}" for offset, length in RANGES)
    command = f"{verbs.between('flush', place(guest))} {REGION} {ranges}"
    statuses = guest.run(packages.with_new_rdma_core(command)).stdout.splitlines()
    assert dict(zip(RANGES, statuses, strict=True)) == RANGES
