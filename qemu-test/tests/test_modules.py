# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Building, installing, loading and unloading."""

import shlex
import subprocess

import pytest
from lab import ROOT, boot, host, modules
from lab import kernel as kernels
from lab.guest import MODPROBE_RULES
from lab.programs import pingpong, rping
from lab.topology import add_ib0, ends, ib0_address

pytestmark = pytest.mark.cpus(1)

FIT = "".join(f"CONFIG_{name}=m\n" for name in (
    "INFINIBAND_USER_ACCESS INFINIBAND_ADDR_TRANS INFINIBAND_VIRT_DMA IPV6 NETFILTER NET_UDP_TUNNEL"
).split())


def make_headers(kdir, release, config):
    for name, text in (("generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n'),
                       ("config/auto.conf", config)):
        (kdir / "include" / name).parent.mkdir(parents=True)
        (kdir / "include" / name).write_text(text)
    return subprocess.run(["make", "-sC", ROOT, f"KDIR={kdir}", "headers"], env=host.ENVIRONMENT,
                          capture_output=True, text=True)


@pytest.mark.parametrize("release", ["6.1.0", "6.8.0-45-azure", "6.18.2-microsoft-WSL2", "10.0.1"])
def test_no_later_kernel_is_refused_for_its_version(tmp_path, release):
    assert make_headers(tmp_path, release, FIT).returncode == 0


def probe(folder, header, compiler=("gcc",)):
    """One interface, whose `changed` was an int and is now a long."""
    (folder / "probe.h").write_text(header)
    (folder / "changed.c").write_text(
        "#ifdef HAVE_LONG\nextern long changed;\n#else\nextern int changed;\n#endif\n")
    return subprocess.run([ROOT / "scripts/probe", folder, *compiler], capture_output=True,
                          text=True)


def test_probe_picks_the_form_that_compiles(tmp_path):
    assert probe(tmp_path, "long changed;").stdout == "#define HAVE_LONG 1\n"
    old = probe(tmp_path, "int changed;")
    assert old.returncode == 0 and "#define" not in old.stdout


def test_probe_that_is_killed_picks_no_form(tmp_path):
    killed = probe(tmp_path, "long changed;", compiler=["sh", "-c", "kill -9 $PPID"])
    assert killed.returncode and "killed" in killed.stderr and not killed.stdout


@pytest.mark.parametrize("header, reason", [("char changed;", "conflicting types"),
                                            ("#include <lost.h>", "lost.h")])
def test_probe_that_fits_no_form_is_one_clear_line(tmp_path, header, reason):
    probed = probe(tmp_path, header)
    [line] = (probed.stdout + probed.stderr).splitlines()
    assert probed.returncode and "changed.c knows no form" in line and reason in line


@pytest.mark.parametrize("release, config, reason", [
    ("", FIT, "No kernel headers in"),
    ("5.15.0-1", FIT, "Linux 5.15.0-1 is too old"),
    ("6.0.19", FIT, "Linux 6.0.19 is too old"),
    ("6.12.3-rt", FIT + "CONFIG_PREEMPT_RT=y\n", "PREEMPT_RT"),
    ("6.12.3", FIT.replace("_USER_ACCESS", ""), "lacks CONFIG_INFINIBAND_USER_ACCESS"),
], ids=["no headers", "old", "just too old", "real-time", "no verbs"])
def test_unfit_kernel_is_one_clear_line(tmp_path, release, config, reason):
    made = make_headers(tmp_path, release, config)
    [line] = (made.stdout + made.stderr).splitlines()
    assert made.returncode and reason in line


@pytest.mark.full
def test_changing_kdir_rebuilds(tmp_path):
    host.run("rsync", "-r", "--perms", f"--exclude-from={ROOT}/.gitignore", "--exclude=.git",
             f"{ROOT}/", tmp_path)
    for target in map(kernels.find, ("6.12", "6.1")):
        host.run("make", "-j2", "-C", tmp_path, f"KDIR={target.headers}", root=target.builder)
        for module in "rdma_rxe.ko", "ib_ipoib.ko", "eth_ipoib.ko":
            built_for = host.run("modinfo", "--field=vermagic", tmp_path / module).split()[0]
            assert built_for == target.release
    host.run("make", "-C", tmp_path, "clean", root=target.builder)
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
    return guest.run(f"""export kdir=$(realpath {guest.kernel.headers}); unshare --mount bash -ec '
        for folder in /sys/class/infiniband /sys/module /var/lib /lib/modules; do
            mount -t tmpfs tmpfs $folder
        done
        mount --bind /bin/true /sbin/depmod
        put() {{ mkdir -p ${{1%/*}}; echo $2 >$1; }}
        {host_has}
        trap "find /lib/modules -type f -printf installed:%f," EXIT
        cd "{modules.tree(guest.kernel)}"
        make -s -o modules install KDIR=$kdir {arguments}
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
    ours = f"{infiniband}; put /sys/class/infiniband/mlx5_0/board_id rxepp"
    assert install(guest, ours).stdout.count("installed") == 3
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
            make -o modules install KDIR={guest.kernel.headers}""", timeout=600)
        for module in "rdma_rxe", "ib_ipoib", "eth_ipoib":
            assert "O" in guest.run(f"modprobe {module}; cat /sys/module/{module}/taint").stdout


def checkout_in(guest):
    """A copy of what git tracks."""
    host.run("git", "-C", ROOT, "checkout-index", "--all", f"--prefix={guest.shared}/rxepp/")
    guest.run("cp -r /run/shared/rxepp /run", timeout=600)
    return "/run/rxepp"


@pytest.mark.full
@pytest.mark.kernels(*kernels.STOCK_KERNELS)
def test_runner_gets_a_working_device(kernel, own_boot):
    with boot(kernel, ["stock"], memory=3072) as [guest]:
        # The guest reaches no mirror, so apt must find every package installed.
        ran = guest.run(f"""
            rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
            ip route add default dev eth0
            {checkout_in(guest)}/scripts/add-rxe""", timeout=3600)
        assert ran.stdout.endswith("rxe0 works, on eth0\n")
        assert "O" in guest.run("cat /sys/module/rdma_rxe/taint").stdout
        guest.run("ip link add dummy0 up type dummy; ip address add 10.2.0.1/24 dev dummy0\n"
                  "/run/rxepp/scripts/add-rxe dummy0 rxe1", timeout=600)
        assert guest.run("ls /sys/class/infiniband").stdout.split() == ["rxe0", "rxe1"]


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_arm64(kernel, own_boot):
    with boot(kernels.ARM64, [own_boot, "stock"], cpus=1) as guests:
        for guest in guests:
            guest.run("[ $(uname -m) = aarch64 ]; grep -qw crc32 /proc/cpuinfo")
            guest.add_rxe()
        pingpong(*ends(guests), "rc")
        pingpong(*ends(guests), "ud", size=1024)
        rping(*ends(guests))

        guests[1].use_driver(own_boot)
        guests[1].add_rxe()
        for guest in guests:
            add_ib0(guest)
        guests[0].run(f"ping -c 1 -w 10 -s 5000 {ib0_address(guests[1])}")
