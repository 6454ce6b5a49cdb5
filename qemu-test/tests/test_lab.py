# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rxepp-lab, as its users run it."""

import os
import platform
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from lab import ROOT, LabError, boot, kernel as kernels, modules
from lab.cluster import SHORT_GID_TABLE
from lab.paths import CACHE
from lab.printer import Printer
from lab.programs import rping
from lab.topology import one_device
from scapy.contrib.roce import BTH
from scapy.utils import rdpcap

LAB = ROOT / "qemu-test/rxepp-lab"
QUICKLY = ["--driver=stock", "--bare", "--cpus=1"]


def lab(*arguments, **options):
    return subprocess.run([LAB, *arguments], input="", capture_output=True, text=True, **options)


@pytest.mark.parametrize("arguments, status, message", [
    ("run --nods 2 -- true", 2, "--nods"),
    ("run --kernel 5.4 -- true", 2, "invalid choice: '5.4'"),
    ("run --loss 1 -- true", 2, "--loss needs --nodes 2"),
    ("run --nic-like -- true", 2, "--nic-like needs --nodes 2"),
    ("run --nodes 2 --loss 101 -- true", 2, "not from 0 to 100"),
    ("run --nodes 17 -- true", 2, "not from 1 to 16"),
    ("run --output /etc/passwd -- true", 2, "/etc/passwd is not a folder"),
    ("run --output / -- true", 2, "the guests need their own /"),
    ("run --programs /nowhere -- true", 2, "no folder /nowhere/usr/bin"),
    ("run --fault= -- true", 2, "--fault needs a rule"),
    ("run --nodes 2 --fault node3:x -- true", 2, "there is no node3"),
    ("run --driver stock --fault x -- true", 2, "no node has a device of our driver"),
    ("run --timeout nan -- true", 2, "--timeout"),
    ("run --nodes 2 --pcap /nowhere/wire -- true", 2, "no folder /nowhere"),
    ("run", 2, "command"),
    ("run -- ./no_such_test", 127, "./no_such_test: command not found"),
    ("run -- /etc/passwd", 126, "/etc/passwd: not executable"),
    ("shell", 125, "needs a terminal"),
])
def test_mistake_is_one_clear_line(arguments, status, message):
    ran = lab(*arguments.split())
    [line] = ran.stderr.splitlines()
    assert ran.returncode == status and message in line


@pytest.mark.parametrize("files, message", [
    (["build/Makefile"], "no image that you may read"), (["vmlinuz"], "no headers")])
def test_installed_kernel_says_what_it_lacks(monkeypatch, tmp_path, files, message):
    monkeypatch.setattr(kernels, "INSTALLED", tmp_path)
    (tmp_path / "0.1-mine/build").mkdir(parents=True)
    for file in files:
        (tmp_path / "0.1-mine" / file).touch()
    assert kernels.exists("0.1-mine")
    with pytest.raises(LabError, match=message):
        kernels.for_this_machine("0.1-mine")


@pytest.fixture
def built():
    """A kernel that a user might have built, with this machine's compiler."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    return kernels.find("debug-6.12" if suite == kernels.SUITES["6.12"] else "debug")


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_kernel_in_its_build_tree(kernel, own_boot, built):
    ran = lab("run", f"--kernel={built.image.with_name('source')}", f"--append={SHORT_GID_TABLE}",
              "--cpus=1", "--", "sh", "-ec", "uname -r; ibv_devices; ping -c 1 $IB_PEER")
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith(built.release) and "rxe0" in ran.stdout


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_installed_kernel_by_its_release(kernel, own_boot, built, monkeypatch, tmp_path):
    monkeypatch.setattr(kernels, "INSTALLED", tmp_path / "lib/modules")
    installed = shutil.copytree(built.modules, kernels.INSTALLED / built.release, symlinks=True)
    shutil.copy(built.image, installed)
    with boot(kernels.for_this_machine(built.release), cpus=1, append=SHORT_GID_TABLE) as [guest]:
        assert guest.run("uname -r").stdout.strip() == built.release
        guest.add_rxe()
        rping(*one_device(guest))


def test_a_build_says_what_it_is_and_shows_progress_only_if_it_compiles(capsys):
    progress = modules.Progress(kernels.to_build_for(kernels.MAIN), ROOT)
    progress("  MODPOST /usr/local/src/Module.symvers\n")
    assert not capsys.readouterr().err
    for number in range(20):
        progress(f"  CC [M]  /usr/local/src/drivers/file{number}.o\n")
    opening, _, last = capsys.readouterr().err.splitlines()
    assert "building the modules for 6.12" in opening and "file 20 of" in last


def test_lines_of_two_nodes_do_not_mix(capfd):
    first, second = Printer("1: "), Printer("2: ")
    for printer, data in (first, b"a"), (second, b"b\nc"), (first, b"d\n"):
        printer(1, data)
    first.close()
    second.close()
    assert capfd.readouterr().out == "2: b\n1: ad\n2: c\n"


@pytest.mark.kernels("6.12")
def test_complaint_fails_a_command_that_succeeded(kernel, own_boot):
    ran = lab("run", *QUICKLY, "--", "sh", "-c", "echo l >/proc/sysrq-trigger")
    assert ran.returncode == 125
    console = Path(re.search(r"the kernel complained \((.*)\)", ran.stderr)[1])
    assert "Call Trace" in ran.stderr and "Call Trace" in console.read_text()


@pytest.mark.kernels("6.12")
def test_users_program_on_two_nodes(kernel, own_boot, tmp_path):
    program = tmp_path / "my=test"
    program.write_text("""#!/bin/sh -e
        printf '<%s>' "$@" "$GREETING"; echo
        ping -c 20 -i 0.05 -w 30 -s 3000 $IB_PEER | tail -n 1
        touch written
        rxepp-barrier
        ibv_devinfo -v | grep gid_tbl_len
        exit $((NODE + 4))""")
    program.chmod(0o755)
    ran = lab("run", "--nodes=2", "--loss=2.5", "--delay=30", "--pcap=wire.pcap", "--mtu=4200",
              "--cpus=1", "--", "./my=test", "as 'typed'", '"$x" *', "", "--nodes",
              cwd=tmp_path, env={**os.environ, "GREETING": "a b"})
    assert ran.returncode == 6, ran.stderr
    for node in "node1", "node2":
        assert f"""{node}: <as 'typed'><"$x" *><><--nodes><a b>\n""" in ran.stdout
        assert float(re.search(rf"{node}: rtt .* = ([\d.]+)", ran.stdout)[1]) >= 60
        assert re.search(rf"{node}: \s+gid_tbl_len:\s+1024", ran.stdout)
    assert sum(BTH in frame for frame in rdpcap(str(tmp_path / "wire.pcap"))) >= 80
    assert not (tmp_path / "written").exists()


@pytest.mark.kernels("6.12")
def test_nic_like_wire_sends_from_a_queue_for_each_cpu_and_merges(kernel, own_boot):
    ran = lab("run", "--nodes=2", "--nic-like", "--delay=5", "--mtu=4200", "--", "sh", "-ec", """
        for peer in $IB_PEER $PEER; do ping -q -c 1 -w 30 $peer >/dev/null; done
        for cpu in 0 1; do taskset -c $cpu ping -c 3 -i 0.05 -w 30 -M do -s 4000 $PEER; done
        tc -s qdisc show dev eth0
        ethtool -k eth0
        if [ $NODE = 1 ]; then exec ibv_rc_pingpong -g 1 -n 5 -s 65536; fi
        rxepp-wait tcp node1 18515
        ibv_rc_pingpong -g 1 -n 5 -s 65536 $PEER""")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    for node in "node1", "node2":
        output = "\n".join(re.findall(f"^{node}: (.*)", ran.stdout, re.M))
        queues = [int(sent) for sent in re.findall(r"qdisc tbf .*\n Sent (\d+)", output)]
        assert len(queues) == 2 and min(queues) > 3 * 4000
        assert float(re.search(r"rtt .* = ([\d.]+)", output)[1]) >= 10
        assert "generic-receive-offload: on" in output and "tx-udp-segmentation: off" in output
        assert "655360 bytes in" in output


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_long_arguments_a_closed_pipe_and_a_leftover_keep_the_status(kernel, own_boot):
    script = "rping -s & sleep 3; seq 100000; exit $#"
    with subprocess.Popen([LAB, "run", "--driver=stock", "--timeout=60", "--", "sh", "-c", script,
                           "sh", *["x" * 20000] * 9], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"1\n"
        run.stdout.close()
    assert run.returncode == 9


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_a_failed_node_ends_the_wait_for_the_other(kernel, own_boot):
    ran = lab("run", *QUICKLY, "--nodes=2", "--no-kvm", "--",
              "sh", "-c", "[ $NODE = 1 ] && exec sleep 1000; exit 3")
    assert ran.returncode == 3 and "stopping node1" in ran.stderr


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_runs_share_the_machine_and_heed_nohup_and_a_full_disk(kernel, own_boot):
    with subprocess.Popen(["nohup", LAB, "run", *QUICKLY, "--", "sh", "-c", "echo up; sleep 1000"],
                          stdout=subprocess.PIPE) as first, open("/dev/full", "w") as full:
        try:
            assert first.stdout.readline() == b"up\n"
            first.send_signal(signal.SIGHUP)
            second = subprocess.run([LAB, "run", *QUICKLY, "--", "echo"], stdout=full,
                                    stderr=subprocess.PIPE, text=True)
            assert first.poll() is None
        finally:
            first.terminate()
    assert second.returncode == 125
    assert second.stderr.endswith("output is lost: No space left on device\n")


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_hung_guest_is_reported(kernel, own_boot):
    ran = lab("run", *QUICKLY, "--timeout=5", "--", "sh", "-c", """
        cd /sys/fs/cgroup; mkdir ice; echo 1 >ice/cgroup.procs; echo 1 >ice/cgroup.freeze""")
    assert ran.returncode == 125 and "node1: the guest hung" in ran.stderr


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_timeout_names_the_command_and_not_the_environment(kernel, own_boot):
    ran = lab("run", *QUICKLY, "--timeout=1", "--", "sleep", "100",
              env={**os.environ, "TOKEN": "secret"})
    assert ran.returncode == 125
    assert "`sleep 100` overran its 1 s" in ran.stderr and "secret" not in ran.stderr


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_ctrl_c_leaves_nothing_behind(kernel, own_boot, tmp_path):
    with subprocess.Popen([LAB, "run", *QUICKLY, "--", "sh", "-c", "echo up; sleep 100"],
                          stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": tmp_path},
                          # A background job inherits it ignored.
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        assert run.stdout.readline() == b"up\n"
        [qemu] = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        assert any(tmp_path.iterdir())
        run.send_signal(signal.SIGINT)
    assert run.returncode == 130
    assert not Path("/proc", qemu).exists() and not any(tmp_path.iterdir())


@pytest.mark.full
@pytest.mark.kernels("6.12")
def test_shell_takes_keys(kernel, own_boot, tmp_path):
    keyboard, terminal = pty.openpty()
    with subprocess.Popen([LAB, "shell"], stdin=terminal, stdout=terminal,
                          env={"HOME": tmp_path, "XDG_CACHE_HOME": CACHE.parent}) as shell:
        os.close(terminal)

        def answer(prompt, keys):
            screen = b""
            while prompt not in screen:
                screen += os.read(keyboard, 4096)
            os.write(keyboard, keys)

        answer(b"root@node1", b"ibv_devices >list; tail -f list\r")
        answer(b"rxe0", b"\x03")
        answer(b"root@node1", b"exit 7\r")
    os.close(keyboard)
    assert shell.returncode == 7
