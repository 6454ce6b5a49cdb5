# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Building, installing, loading and unloading."""

import shlex
import subprocess

import pytest
from lab import ROOT, STOCK_KERNELS, boot, host, modules
from lab import kernel as kernels
from lab.guest import MODPROBE_RULES
from lab.programs import pingpong, rping
from lab.topology import add_ib0, ends, ib0_address

VERBS = "CONFIG_INFINIBAND_USER_MEM=y\n"


@pytest.mark.parametrize("release, config, reason", [
    ("", VERBS, "No kernel headers in"),
    ("5.15.0-1", VERBS, "Linux 5.15.0-1 is not supported"),
    ("6.18.2", VERBS, "Linux 6.18.2 is not supported"),
    ("6.12.3-rt", VERBS + "CONFIG_PREEMPT_RT=y\n", "PREEMPT_RT"),
    ("6.12.3", "", "lacks CONFIG_INFINIBAND_USER_ACCESS"),
], ids=["no headers", "old", "new", "real-time", "no verbs"])
def test_unfit_kernel_is_one_clear_line(tmp_path, release, config, reason):
    for name, text in (("generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n'),
                       ("config/auto.conf", config)):
        (tmp_path / "include" / name).parent.mkdir(parents=True)
        (tmp_path / "include" / name).write_text(text)
    made = subprocess.run(["make", "-sC", ROOT, f"KDIR={tmp_path}"], env=host.ENVIRONMENT,
                          capture_output=True, text=True)
    [line] = (made.stdout + made.stderr).splitlines()
    assert made.returncode and reason in line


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


@pytest.mark.kernels(*kernels.KERNELS)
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
        guest.run(f"rm {MODPROBE_RULES}")  # so that only the installation decides
        guest.run(f"""
            {modules.spare_depmod(guest.kernel)}
            cd {shlex.quote(str(modules.tree(guest.kernel)))}
            make install KDIR={guest.kernel.headers}""", timeout=600)
        for module in "rdma_rxe", "ib_ipoib", "eth_ipoib":
            assert "O" in guest.run(f"modprobe {module}; cat /sys/module/{module}/taint").stdout


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_arm64(kernel, own_boot):
    with boot(kernels.ARM64, [own_boot] * 2, cpus=1) as guests:
        for guest in guests:
            assert guest.run("uname -m").stdout == "aarch64\n"
            guest.add_rxe()
            add_ib0(guest)
        pingpong(*ends(guests), "rc")
        pingpong(*ends(guests), "ud", size=1024)
        rping(*ends(guests))
        guests[0].run(f"ping -c 1 -w 10 -s 5000 {ib0_address(guests[1])}")
