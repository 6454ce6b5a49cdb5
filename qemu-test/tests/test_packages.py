# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The Debian packages and DKMS, from a clone."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from lab import ROOT, boot, host
from lab import kernel as kernels
from lab.guest import MODPROBE_RULES, MODULES
from lab.modules import spare_depmod
from lab.programs import rping
from lab.topology import add_ib0, one_device

pytestmark = pytest.mark.full


def clone_into(folder):
    host.run("git", "clone", f"file://{ROOT}", folder)
    return folder


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    clone = clone_into(tmp_path_factory.mktemp("packages"))
    host.run("make", "-C", clone, "deb")
    return clone / "build/deb"


def test_lintian_finds_no_error(packages):
    assert len([*packages.glob("*.deb")]) == 6  # one has the switch's debug symbols
    host.run("lintian", "--fail-on=error", *packages.glob("*.changes"))


@pytest.mark.kernels("6.12")
def test_lab_package_needs_no_root_and_leaves_nothing_after_ctrl_c(kernel, own_boot, packages):
    script = """
        ssh node2 'rping -s -C 3' &
        rxepp-wait rdma node2 7174
        rping -c -v -C 3 -a node2 >$OUTPUT/result
        ping -c 1 -w 20 $IB_PEER >>$OUTPUT/result
        echo done
        sleep 600
    """
    nobody = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        host.run("dpkg-deb", "--extract", *packages.glob("rxepp-lab_*.deb"), home)
        # nobody has no subordinate IDs with which to unpack a root.
        root = kernels.to_build_for(kernel).builder
        cached = Path(home, ".cache/rxepp", root.parent.name)
        cached.mkdir(parents=True)
        host.run("cp", "--archive", "--reflink=auto", root, cached)
        for folder in cached, *cached.parents[:3]:
            folder.chmod(0o777)
        scratch = Path(home, "tmp")
        scratch.mkdir()
        scratch.chmod(0o777)
        with subprocess.Popen(
                ["usr/bin/rxepp-lab", "run", "--nodes=3", "--cpus=1", "--lead", "--output=out",
                 "--fault=packet opcode=write drop nth=1", "--", "sh", "-ec", script],
                cwd=home, env={"HOME": home, "PATH": "/usr/bin", "TMPDIR": scratch}, **nobody,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
            assert run.stdout.readline() == "done\n", run.stderr.read()
            guests = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
            run.send_signal(signal.SIGINT)
            assert run.wait() == 130
            assert "building the modules" in (said := run.stderr.read()) and "file 10 of" in said

        result = Path(home, "out/result")
        assert " 1 received" in result.read_text() and result.read_text().count("ping data") == 3
        assert result.owner() == nobody.get("user", Path(home).owner())
        assert len(guests) == 3 and not any(Path("/proc", pid).exists() for pid in guests)
        assert not [*scratch.iterdir(), *Path(home, ".cache/rxepp/lab/logs").iterdir()]


@pytest.mark.kernels("6.12")
def test_ipoib_refuses_a_host_with_infiniband(guest, packages):
    refusal = guest.run(f"""unshare --mount sh -ec '
        mount -t tmpfs tmpfs /sys/class/infiniband
        mkdir -p /sys/class/infiniband/mlx5_0/ports/1
        echo InfiniBand >/sys/class/infiniband/mlx5_0/ports/1/link_layer
        dpkg --install {packages}/rxepp-ipoib-dkms_*.deb'""", timeout=300, check=False)
    assert refusal.status and "has a real InfiniBand port" in refusal.stderr
    guest.run("! ls /usr/src/rxepp-ipoib-*")


@pytest.mark.kernels("6.12")
def test_switch_its_unit_and_the_udev_rule(guest, packages):
    guest.run(f"""
        mkdir /run/packages; cd /run/packages
        for package in {packages}/rxepp-{{switch,rxe-dkms}}_*.deb; do dpkg-deb -x $package .; done
        cp usr/bin/rxepp-switch /usr/bin
        install -D -t /run/udev/rules.d lib/udev/rules.d/*
        cp lib/systemd/system/rxepp-switch@.service rxepp-switch@eth0.service
        systemd-analyze verify --man=no ./rxepp-switch@eth0.service
        rdma link add rxi0 type rxe_ib netdev eth0""")
    guest.start("/usr/bin/rxepp-switch eth0").expect("port 1 is up")
    for device, is_infiniband in ("rxi0", True), ("rxe0", False):
        found = guest.run(f"udevadm test /sys/class/infiniband/{device}").stdout
        assert ("rdma-load-modules@infiniband.service" in found) == is_infiniband
    guest.run("test -e /sys/class/infiniband/rxi0; rm -r /run/packages /run/udev/rules.d")


def test_dkms_installs_from_a_clone(tmp_path):
    """Into made-up folders, by this machine's CPUs. Nothing is loaded."""
    target = kernels.find(kernels.NEWEST)
    clone_into(tmp_path / "clone")
    (tmp_path / "sources").mkdir()
    (tmp_path / "modules" / target.release).mkdir(parents=True)
    host.run("unshare", "--map-root-user", "--mount", "sh", "-ec", f"""
        mount -t tmpfs tmpfs /var/lib; mkdir /var/lib/dkms
        cd "$0/clone"
        dkms install . -k {target.release} --kernelsourcedir {target.headers} --no-depmod \\
            --sourcetree "$0/sources" --installtree "$0/modules"
        """, tmp_path, root=target.builder)
    for module in MODULES:
        [file] = (tmp_path / "modules" / target.release).glob(f"updates/dkms/{module}.ko*")
        assert host.run("modinfo", "--field=vermagic", file).split()[0] == target.release


def ours(guest, module):
    return "/updates/dkms/" in guest.run(f"modinfo -n {module}").stdout


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("target", [kernels.DEBIAN_13, kernels.NEWEST])
def test_dkms_puts_ours_ahead_until_it_is_removed(kernel, own_boot, packages, target):
    """On Debian 13. Emulated, the builds take about forty CPU-minutes."""
    with boot(target, ["stock"], memory=4096) as [guest]:
        guest.run(f"rm {MODPROBE_RULES}\n{spare_depmod(guest.kernel)}", timeout=600)
        log = guest.run(f"dpkg --install {packages}/*-dkms_*.deb", timeout=3600).output
        for module in MODULES:
            assert ours(guest, module), log
            assert "O" in guest.run(f"modprobe {module}; cat /sys/module/{module}/taint").stdout
        guest.run("modprobe rdma_ucm; rdma link add rxe0 type rxe netdev eth0")
        add_ib0(guest)
        rping(*one_device(guest))

        guest.unload()
        guest.run("dpkg --remove rxepp-rxe-dkms rxepp-ipoib-dkms", timeout=900)
        assert not ours(guest, "rdma_rxe") and not ours(guest, "ib_ipoib")
        guest.add_rxe()  # which insists on the stock driver
