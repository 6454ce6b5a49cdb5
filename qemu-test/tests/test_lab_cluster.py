# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rxepp-lab's clusters: the switch, ssh, input and output, seeds and faults."""

import os
import random
import re
import shlex
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import time

import pytest
from lab import ROOT, output
from lab.feeder import Feeder
from lab.kernel import MAIN, find
from lab.switch import LENGTH, MOST_QUEUED, switched
from lab.verbs import built
from scapy.utils import rdpcap

LAB = ROOT / "qemu-test/rxepp-lab"
BROADCAST = 0xff


def lab(options, script, cwd, **more):
    return subprocess.run([LAB, "run", *shlex.split(options), "--", "bash", "-ec", script],
                          cwd=cwd, capture_output=True, **{"input": b"", **more})


def frame(source, destination, payload=b"", kind=b"\x88\xb5"):
    return bytes([BROADCAST if destination == BROADCAST else 2, *[destination] * 5,
                  2, *[source] * 5]) + kind + payload


def send(wire, *frames):
    wire.sendall(b"".join(LENGTH.pack(len(each)) + each for each in frames))


def receive(wire):
    wire.settimeout(None)
    [length] = LENGTH.unpack(wire.recv(LENGTH.size, socket.MSG_WAITALL))
    return wire.recv(length, socket.MSG_WAITALL)


def test_switch_floods_learns_delays_and_captures(tmp_path):
    hello, answer, last = frame(1, 2), frame(2, 1, bytes(9000)), frame(2, BROADCAST)
    with switched(3, tmp_path / "wire") as (switch, [one, two, three]):
        send(one, b"runt", hello)
        assert receive(two) == receive(three) == hello
        switch.impair(0, 50, 0)
        sent = time.monotonic()
        send(two, answer, last)
        assert [receive(one), receive(one), receive(three)] == [answer, last, last]
        assert time.monotonic() - sent >= 0.05
    assert [bytes(each) for each in rdpcap(str(tmp_path / "wire"))] == [hello, answer, last]


def test_switch_outlasts_a_node_that_has_stopped():
    bulk = frame(1, BROADCAST, bytes(60000))
    with switched(3, None) as (_, [one, two, _]):
        for _ in range(2 * MOST_QUEUED // len(bulk)):
            send(one, bulk)
            assert receive(two) == bulk


def test_switch_loses_the_same_of_a_flow_whatever_else_is_said():
    def arrivals(seed, chatter):
        with switched(2, None) as (switch, [one, two]):
            switch.impair(20, 0, seed)
            for number in range(500):
                send(one, frame(1, 2, b"%20d" % number, b"\x08\x00"),
                     *[frame(1, BROADCAST)] * chatter)
            send(one, *[frame(1, 2, b"end")] * 50)
            frames = iter(lambda: receive(two), frame(1, 2, b"end"))
            return [int(each[14:]) for each in frames if each[14:]]

    assert 370 < len(arrivals(1, 0)) < 430
    assert arrivals(1, 0) == arrivals(1, 2) != arrivals(2, 0)


def test_capture_follows_no_link_that_a_guest_may_have_left(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/wire").symlink_to("../victim")
    (tmp_path / "out/folder").symlink_to("..")
    for pcap in "out/wire", "out/folder/victim":
        ran = lab(f"--nodes=2 --output=out --pcap={pcap}", "true", tmp_path)
        assert ran.returncode == 2 and b"leads out" in ran.stderr
    assert os.listdir(tmp_path) == ["out"]
    assert not output.leads_out(tmp_path / "out", tmp_path / "out/../mine")


class Eater:
    def __init__(self):
        self.eaten, self.ended = b"", threading.Event()

    def feed(self, data):
        self.eaten += data
        if not data:
            self.ended.set()
        return bool(data)


def test_input_that_would_block_has_not_ended(monkeypatch):
    ours, theirs = os.pipe2(os.O_NONBLOCK)
    with open(ours) as source:
        monkeypatch.setattr(sys, "stdin", source)
        jobs = [Eater(), Eater()]
        Feeder(jobs)
        assert not jobs[0].ended.wait(0.2)
        os.write(theirs, b"late")
        os.close(theirs)
        assert all(job.ended.wait(10) and job.eaten == b"late" for job in jobs)


def test_input_that_cannot_be_kept_fails_the_run(monkeypatch):
    with open(__file__) as source, open("/dev/full", "wb", buffering=0) as full:
        monkeypatch.setattr(sys, "stdin", source)
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda: full)
        jobs = [Eater(), Eater()]
        feeder = Feeder(jobs)
        with pytest.raises(OSError, match="input is lost: No space"):
            for _ in range(200):
                assert not jobs[0].ended.wait(0.05)
                feeder.check()


@pytest.mark.full
@pytest.mark.kernels(MAIN)
def test_reader_that_has_stalled_does_not_outlast_the_time_limit(kernel, own_boot):
    with subprocess.Popen([LAB, "run", "--cpus=1", "--timeout=5", "--", "yes"],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
        assert run.wait(300) == 125


@pytest.mark.kernels(MAIN)
def test_lead_has_the_cluster_its_input_and_a_folder_that_outlives_a_panic(kernel, own_boot,
                                                                           tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/old").symlink_to(tmp_path / "outside")
    noise = random.randbytes(300_000)
    ran = lab("--nodes=3 --lead --cpus=1 --output=out --seed=5 --fault 'node3: port down'", """
        cat
        ssh node3 'echo $HOSTNAME $NODE/$NODES $PEER $PWD $MINE >$OUTPUT/third
                   rxepp-fault list >>$OUTPUT/third'
        cd $OUTPUT
        ping -c 1 -w 30 node2-ib >pinged
        ln -s ../outside new
        for escape in old new ../outside; do echo oops >$escape; done
        chmod u+s third
        ! chown 1234 third
        ! mknod device c 1 3
        echo c >/proc/sysrq-trigger""", tmp_path, input=noise, env={**os.environ, "MINE": "a'b"})
    assert ran.returncode == 125 and b"Kernel panic" in ran.stderr, ran.stderr.decode()
    assert ran.stdout == noise and b"--seed 5 repeats" in ran.stderr
    assert (tmp_path / "out/third").read_text() == (
        f"node3 3/3 10.0.0.1 {tmp_path} a'b\n1: fired 1 of 1: port down\n")
    assert not (tmp_path / "out/third").stat().st_mode & stat.S_ISUID
    assert "1 received" in (tmp_path / "out/pinged").read_text()
    assert {file.lstat().st_uid for file in (tmp_path / "out").iterdir()} == {os.getuid()}
    assert os.listdir(tmp_path) == ["out"] and not (tmp_path / "out/device").exists()


@pytest.mark.full
@pytest.mark.kernels(MAIN)
def test_nodes_meet_read_at_their_own_pace_and_report_idle_rules(kernel, own_boot, tmp_path):
    ran = lab("--nodes=2 --cpus=1 --fault 'packet peer=node2 opcode=cnp drop' "
              "--fault 'packet peer=node2 out opcode=send drop nth=1'", """
        if [ $NODE = 1 ]; then wc -c; ping -c 1 -w 30 $IB_PEER >/dev/null; : >/run/shared/done; fi
        rxepp-barrier
        [ -e /run/shared/done ]
        [ $NODE = 2 ] || exit 0
        wc -c
        rxepp-fault add verb errno=EIO chance=1% name=alloc_mw
        rxepp-fault clear
        rxepp-fault list
        ! rxepp-wait --timeout 1 tcp node1 9
        rxepp-barrier""", tmp_path, input=bytes(1 << 20))
    errors = ran.stderr.decode()
    assert ran.returncode == 1 and ran.stdout == b"node1: 1048576\nnode2: 1048576\n", errors
    assert "node1 has no listener on tcp port 9" in errors
    assert "node1 has ended without reaching barrier 2" in errors
    assert re.findall(r"the rule `(.*)` never fired", errors) == [
        "packet peer=node2 opcode=cnp drop", "verb errno=EIO chance=1% name=alloc_mw"]


@pytest.mark.full
@pytest.mark.kernels(MAIN)
def test_wrong_rule_stops_the_run_and_a_timeout_keeps_the_output(kernel, own_boot, tmp_path):
    ran = lab("--cpus=1 --output=out --fault 'packet drop; reboot'", ": >out/ran", tmp_path)
    assert ran.returncode == 2 and b'--fault: "drop;" is not a word' in ran.stderr
    assert not os.listdir(tmp_path / "out")

    ran = lab("--cpus=1 --output=out --timeout=5 --fault 'cq overrun nth=9'",
              "exec >out/log; echo so far; sleep 100", tmp_path)
    assert ran.returncode == 125 and b"`cq overrun nth=9` never fired" in ran.stderr
    assert (tmp_path / "out/log").read_text() == "so far\n"


@pytest.mark.full
@pytest.mark.kernels(MAIN)
def test_same_seed_gives_the_same_losses_and_faults(kernel, own_boot, tmp_path):
    def fates(seed):
        ran = lab(f"--nodes=2 --lead --cpus=1 --loss=10 --seed={seed} "
                  "--fault 'verb name=open_device errno=EIO chance=50%'", """
            until ip neighbour show $PEER | grep -q REACHABLE; do rxepp-wait tcp node2 22; done
            ping -c 60 -i 0.02 -W 2 $PEER | grep -o 'icmp_seq=[0-9]*' | xargs
            for _ in {1..16}; do ibv_devinfo &>/dev/null && echo -n . || echo -n x; done
            """, tmp_path)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.decode().splitlines()

    (pings, verbs), again, other = fates(1), fates(1), fates(2)
    assert 30 < len(pings.split()) < 60 and set(verbs) == set(".x")
    assert again == [pings, verbs] and other[0] != pings and other[1] != verbs


@pytest.mark.full
@pytest.mark.kernels(MAIN)
def test_pdsh_ansible_and_scp_work_as_they_are(kernel, own_boot, tmp_path):
    ran = lab(f"--nodes=2 --lead --cpus=1 --programs={find(MAIN).system}", """
        echo note >note
        scp note node2:
        seq 8 | xargs -P 8 -n 1 ssh node2 true
        pdsh -w $NODE_NAMES 'cat note' | sort
        ansible node2 -i $NODE_NAMES -a ibv_devices -e ansible_python_interpreter=python3 | cat""",
              tmp_path, env={**os.environ, "LC_ALL": "C.UTF-8"})
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert re.match(rb"node1: note\nnode2: note\nnode2 \| CHANGED.*rxe0", ran.stdout, re.S)


@pytest.mark.full
@pytest.mark.kernels(MAIN)
def test_sixteen_nodes_write_and_ping_in_every_pair(kernel, own_boot, tmp_path):
    ran = lab("--nodes=16 --output=out --timeout=1500", f"""
        {built("all_pairs", None)} rxe0 /run/shared $NODE $NODES >$OUTPUT/$NODE
        for node in ${{NODE_NAMES//,/ }}; do
            [ $node = $HOSTNAME ] || ping -c 1 -w 120 -I ib0 $node-ib >>$OUTPUT/$NODE
        done
        grep MemTotal /proc/meminfo >>$OUTPUT/$NODE
        rxepp-barrier
        date +%s >$OUTPUT/clock$NODE""", tmp_path)
    assert ran.returncode == 0, ran.stderr.decode()
    for node in range(1, 17):
        report = (tmp_path / f"out/{node}").read_text()
        assert "15 WRITEs verified" in report
        assert len(re.findall(r", [1-9]\d* received", report)) == 15
        assert int(re.search(r"MemTotal: +(\d+)", report)[1]) <= 512 << 10
        clock = tmp_path / f"out/clock{node}"
        assert abs(int(clock.read_text()) - clock.stat().st_mtime) < 30
