# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Under User-Mode Linux, where the driver uses the real CPU's vector unit."""

import subprocess

import pytest
from lab import ROOT, boot, topology, verbs
from lab.kernel import NEWEST, UML

pytestmark = [pytest.mark.full, pytest.mark.kernels(NEWEST)]


@pytest.mark.parametrize("place", [
    topology.namespaces, topology.one_device,
    pytest.param(lambda guest: topology.namespaces(guest, nic_like=True), id="nic_like")])
def test_transfers(kernel, own_boot, place):
    with boot(UML, [own_boot], cpus=1) as [guest]:
        guest.add_rxe()
        verbs.test(place(guest), "Transfer.*:Reliable.*:Unreliable.*:Datagram.*")


def test_benchmark_runs_all_three_drivers(kernel, own_boot):
    report = subprocess.run([ROOT / "qemu-test/bench", "--kernel", UML, "--rounds=1", "--seconds=1",
                             "--only", "WRITE over veth, MTU 4200"], check=True, text=True,
                            stdout=subprocess.PIPE).stdout
    assert all(heading in report for heading in ("Stock: median", "siw: median", "Ours: median"))
