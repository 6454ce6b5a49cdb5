# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Building, installing, loading and unloading."""

import shlex
import subprocess

import pytest
from lab import ROOT, STOCK_KERNELS, boot, host, modules
from lab import kernel as kernels
from lab.programs import rping
from lab.topology import ends


def test_missing_headers_are_one_clear_line(tmp_path):
    made = subprocess.run(["make", "-sC", ROOT, f"KDIR={tmp_path}"], env=host.ENVIRONMENT,
                          capture_output=True, text=True)
    [line] = (made.stdout + made.stderr).splitlines()
    assert made.returncode and f"No kernel headers in {tmp_path}" in line


@pytest.mark.full
def test_changing_kdir_rebuilds(tmp_path):
    host.run("rsync", "-r", "--perms", f"--exclude-from={ROOT}/.gitignore", "--exclude=.git",
             f"{ROOT}/", tmp_path)
    for target in map(kernels.find, STOCK_KERNELS):
        host.run("make", "-j2", "-C", tmp_path, f"KDIR={target.headers}")
        for module in "rdma_rxe.ko", "ib_ipoib.ko", "eth_ipoib.ko":
            built_for = host.run("modinfo", "--field=vermagic", tmp_path / module).split()[0]
            assert built_for == target.release
    host.run("make", "-C", tmp_path, "clean")
    assert not [*tmp_path.rglob("*.ko"), *tmp_path.rglob("*.o")]


@pytest.mark.debug
def test_unload_and_load_again(pair):
    rping(*ends(pair))
    for guest in pair:
        guest.unload()
        # The command itself loads the module.
        guest.run("test ! -d /sys/module/rdma_rxe; rdma link add rxe0 type rxe netdev eth0")
    rping(*ends(pair))


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_install_puts_ours_ahead_of_stock(kernel, own_boot):
    with boot(kernel) as [guest]:
        guest.use_driver("stock")  # so that only the installation can make modprobe take ours
        guest.run(f"""
            # Spare depmod the thousands of modules that have no bearing on ours.
            for folder in {guest.kernel.modules}/kernel/{{fs,sound,drivers/*}}; do
                [ ${{folder##*/}} = infiniband ] || mount -t tmpfs tmpfs $folder
            done
            cd {shlex.quote(str(modules.tree(guest.kernel)))}
            make install KDIR={guest.kernel.headers}""", timeout=600)
        for module in "rdma_rxe", "ib_ipoib", "eth_ipoib":
            assert "O" in guest.run(f"modprobe {module}; cat /sys/module/{module}/taint").stdout
