# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""FLUSH as rdma-core's own provider posts it. Debian 12's cannot."""

from dataclasses import replace

import pytest
from lab import boot, topology, verbs
from lab.kernel import NEWEST, find

REGION = 2 << 20
RANGES = {
    (0, REGION): "success",
    (4000, 100): "success",
    (REGION - 1, 1): "success",
    (0, REGION + 1): "remote access error",
    (REGION - 1, 2): "remote access error",
}


def flush(ends, placement, file):
    ranges = " ".join(f"{offset} {length}" for offset, length in RANGES)
    return ends[0].guest.run(f"{verbs.between('flush', ends)} {placement} {file} {REGION} {ranges}",
                             check=False)


def statuses(result):
    assert result.status == 0, result.output
    return dict(zip(RANGES, result.stdout.splitlines(), strict=True))


@pytest.mark.kernels("7.2", "7.3")
@pytest.mark.parametrize("place", [topology.namespaces, topology.one_device])
def test_flush_covers_the_length_that_was_posted(guest, place):
    assert statuses(flush(place(guest), "global", "/dev/zero")) == RANGES


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_flush_by_a_later_provider_than_the_kernels_own(kernel, own_boot):
    with boot(replace(find(kernel), system=find(NEWEST).system), [own_boot]) as [guest]:
        guest.add_rxe()
        for ends in topology.one_device(guest), topology.namespaces(guest):
            assert statuses(flush(ends, "global", "/dev/zero")) == RANGES


@pytest.mark.kernels("7.3")
def test_flush_to_persistence_takes_persistent_memory(kernel, own_boot):
    with boot(kernel, [own_boot], cpus=1, nvdimm=256) as [guest]:
        guest.run("modprobe -a nfit nd_pmem dax_pmem device_dax")
        guest.wait_until("test -b /dev/pmem0")
        guest.run("ndctl create-namespace --force --reconfig=namespace0.0 --mode=devdax --map=mem")
        guest.add_rxe()
        for ends in topology.one_device(guest), topology.namespaces(guest):
            assert statuses(flush(ends, "persistent", "/dev/dax0.0")) == RANGES
        refused = flush(ends, "persistent", "/dev/zero")
        assert refused.status and "MR: Invalid argument" in refused.output
