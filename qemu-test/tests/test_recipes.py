# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The manual's recipes, as they stand on their pages, among Debian 12's programs."""

import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from lab import ROOT, host
from lab.kernel import MAIN, find

pytestmark = [pytest.mark.full, pytest.mark.kernels(MAIN),
              pytest.mark.usefixtures("kernel", "own_boot")]


def follow(heading, folder, page="recipes.md", status=0):
    text = (ROOT / "docs" / page).read_text()
    script = re.search(rf"^#+ {re.escape(heading)}\n.*?^```sh\n(.*?)^```", text, re.M | re.S)[1]
    assert "sleep" not in script
    ran = subprocess.run(
        ["sh", "-ec", script], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True,
        env={**os.environ, "PATH": f"{ROOT}/qemu-test:/usr/bin",
             "RXEPP_LAB_PROGRAMS": find(MAIN).system})
    assert ran.returncode == status, ran.stdout + ran.stderr
    return ran


@pytest.mark.parametrize("heading", ["MPI", "MPI on InfiniBand"])
def test_mpi(tmp_path, heading):
    host.run("mpicc", "-O2", "-Wall", "-Werror", "-o", tmp_path / "my_program",
             Path(__file__).with_name("mpi_check.c"), root=find(MAIN).system)
    follow(heading, tmp_path)
    assert (tmp_path / "out/result").read_text() == "4 ranks, 0 wrong words\n"
    [counters] = json.loads((tmp_path / "out/counters.json").read_text())
    # Its share of the all-to-all, and its put.
    assert counters["sent_bytes"] > 4 * 8 * 65536


@pytest.mark.parametrize("heading", ["NVMe over RDMA", "iSER"])
def test_disk(tmp_path, heading):
    report = follow(heading, tmp_path).stdout
    assert "err= 0" in report and re.search(r"READ: .* io=8192KiB", report)


def test_nfs(tmp_path):
    assert "node1: the copy is whole" in follow("NFS over RDMA", tmp_path).stdout


def test_suite_brings_its_report_home_though_it_fails(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_mine.py").write_text(
        "from subprocess import check_output\n"
        "def test_good(): assert b'rxe0' in check_output(['ssh', 'node2', 'ibv_devices'])\n"
        "def test_bad(): assert False\n")
    follow("Your suite in CI", tmp_path, status=1)
    suite = ElementTree.parse(tmp_path / "reports/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")


def test_three_faults(tmp_path):
    ran = follow("Does my program survive this?", tmp_path)
    assert re.findall(r"^(survives|fails):", ran.stdout, re.M) == ["survives", "survives", "fails"]
    assert "transport retry counter exceeded" in ran.stderr and "never fired" not in ran.stderr


def test_a_subnet_in_the_lab(tmp_path):
    ran = follow("In the lab", tmp_path, "infiniband.md")
    assert ran.stdout.count("Active/  LinkUp") == 3 and "1 received" in ran.stdout
    assert "never fired" not in ran.stderr


def test_the_labs_first_example(tmp_path):
    assert follow("The lab", tmp_path, "lab.md").stdout.count("ping data") == 3
