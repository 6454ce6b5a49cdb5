# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel's own tests of rdma_rxe, from the newest kernel's source."""

import shutil

import pytest
from lab import host
from lab.kernel import NEWEST, SUITES, suite_root

pytestmark = pytest.mark.cpus(1)

FOLDER = "tools/testing/selftests"


@pytest.fixture(scope="module")
def selftests():
    """Unpacking them takes a while, so they stay beside the root that they come from."""
    root = suite_root(SUITES[NEWEST])
    kept = root.with_name("selftests")
    with host.locked(root, "another unpacking of the selftests"):
        if not (kept / "complete").exists():
            kept.mkdir(exist_ok=True)
            host.run("tar", "-xf", *root.glob("usr/src/linux-source-*.tar.xz"), "-C", kept,
                     "--strip-components=4", "--wildcards", f"*/{FOLDER}/rdma",
                     f"*/{FOLDER}/kselftest/ktap_helpers.sh")
            (kept / "complete").touch()
    return kept


@pytest.mark.kernels(NEWEST)
@pytest.mark.parametrize("script", [
    "rxe_ipv6", "rxe_netns_names", "rxe_rping_between_netns", "rxe_sent_rcvd_bytes",
    "rxe_socket_with_netns", "rxe_test_NETDEV_UNREGISTER"])
def test_selftest(guest, selftests, script):
    shutil.copytree(selftests, guest.shared / "selftests", dirs_exist_ok=True)
    # One of them changes this mode, which must wait for the namespaces of earlier tests.
    guest.wait_until("rdma system set netns exclusive")
    guest.run(f"""
        rdma system set netns shared
        rdma link del rxe0
        modprobe tun
        bash /run/shared/selftests/rdma/{script}.sh""", timeout=180)
