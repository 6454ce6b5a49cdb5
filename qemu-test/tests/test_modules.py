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


def install(guest, host_has, arguments=""):
    """Install what is built, on a made-up host. Return make's result; it ends with the files."""
    return guest.run(f"""unshare --mount bash -ec '
        for folder in /sys/class/infiniband /sys/module /var/lib /lib/modules; do
            mount -t tmpfs tmpfs $folder
        done
        mount --bind /bin/true /sbin/depmod
        put() {{ mkdir -p ${{1%/*}}; echo $2 >$1; }}
        {host_has}
        trap "find /lib/modules -type f -printf installed:%f," EXIT
        cd "{modules.tree(guest.kernel)}"
        make -s -o modules install KDIR={guest.kernel.headers.resolve()} {arguments}
        ! grep -qs "Module signature" /lib/modules/*/updates/rdma_rxe.ko || echo signed'
        """, check=False)


@pytest.mark.kernels("6.12")
def test_install_displaces_nothing_that_it_cannot_replace(guest):
    infiniband = "put /sys/class/infiniband/mlx5_0/ports/1/link_layer InfiniBand"
    signatures = "put /sys/module/module/parameters/sig_enforce Y"
    for host_has, reason in (infiniband, "real InfiniBand port"), (signatures, "signed modules"):
        refused = install(guest, host_has)
        assert refused.status and reason in refused.stderr and "installed" not in refused.stdout

    assert install(guest, infiniband, "MODULES=rdma_rxe").stdout == "installed:rdma_rxe.ko,"
    undone = install(guest, "", "uninstall")
    assert (undone.status, undone.stdout) == (0, "")

    host.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
             "-keyout", guest.shared / "mok.key", "-outform", "DER", "-out",
             guest.shared / "mok.pub")
    signed = install(guest, f"{signatures}; mkdir /var/lib/dkms; cp /run/shared/mok.* $_").stdout
    assert signed.startswith("signed") and signed.count("installed") == 3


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
