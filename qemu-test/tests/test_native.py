# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Under User-Mode Linux, where the driver uses the real CPU's vector unit."""

import pytest
from benchmarks import native
from benchmarks.model import Results
from lab import boot, topology, verbs
from lab.kernel import NEWEST, UML

pytestmark = [pytest.mark.full, pytest.mark.kernels(NEWEST)]


@pytest.mark.parametrize("place", [
    topology.namespaces, topology.one_device,
    pytest.param(lambda guest: topology.namespaces(guest, nic_like=True), id="nic_like")])
def test_transfers(kernel, own_boot, place):
    with boot(UML, [own_boot], cpus=1) as [guest]:
        guest.add_rxe()
        verbs.test(place(guest), "Transfer.*:Reliable.*:Unreliable.*:Datagram.*")


@pytest.mark.parametrize("driver", native.DRIVERS)
def test_benchmark_moves_the_right_bytes(kernel, own_boot, driver):
    benchmark, results = native.BENCHMARKS[0], Results()
    with boot(UML, [own_boot], cpus=1) as guests:
        guests[0].use_driver(driver)
        benchmark.run(guests, 1, results)
    assert results.median(benchmark.rows[0], driver) > 0
