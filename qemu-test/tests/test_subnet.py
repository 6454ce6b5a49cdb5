# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An InfiniBand port and rxepp-switch, under Debian's opensm and diagnostics."""

import re
import signal
import subprocess
from contextlib import ExitStack

import pytest
from lab import boot, fio, nfs, nvme, srp, subnet
from lab.programs import perftest, pingpong, rping
from lab.switch import switched
from lab.topology import End, ends
from scapy.all import UDP, PcapWriter, rdpcap
from test_applications import PERFTEST, run_pyverbs_tests

pytestmark = pytest.mark.cpus(1)


@pytest.fixture
def net(pair):
    """Beside rxe0, on the same interface."""
    return subnet.build(ends(pair))


@pytest.fixture
def ib0s(net):
    return [subnet.ib0(end) for end in net.ends]


def fields(end, command):
    return dict(re.findall(r"^\s*([\w ]+?):?\.{2,}(.*)", end.run(command).stdout, re.M))


def state(end):
    return subnet.attribute(end, "state"), subnet.attribute(end, "phys_state")


def errors_of_opensm(end):
    return [line for line in end.run(f"cat {subnet.LOG}").stdout.splitlines() if "ERR" in line]


@pytest.mark.debug(always=True)
def test_a_subnet_carries_verbs_and_ip_beside_roce(pair, net, ib0s):
    server, client = net.ends
    assert client.run("ibnetdiscover -C rxi0").stdout.count("4xEDR") == 4
    pingpong(server, client, "rc", iterations=10)
    pingpong(server, client, "ud", size=4096, iterations=10)
    rping(*ib0s, count=3)
    rping(*ends(pair), count=3)
    assert client.guest.counters("rxi0")["sent_batches"] > 0


@pytest.mark.full
@pytest.mark.main
def test_the_port_says_what_it_waits_for(pair):
    port, other = (End(guest, guest.ipv4, "rxi0", by_lid=True) for guest in pair)
    subnet.install_switch(pair)
    subnet.add_port(port)
    assert "File exists" in port.guest.run("rdma link add again type rxe_ib netdev eth0",
                                           check=False).output
    assert state(port) == ("1: DOWN", "2: Polling")
    port.guest.wait_until("dmesg | grep -q 'no link on eth0: no rxepp-switch answers'")
    port.guest.wait_until("test -c /dev/infiniband/umad1")

    # It needs no privilege.
    switch = other.start("setpriv --reuid=65534 --inh-caps=-all /usr/local/bin/rxepp-switch eth0")
    subnet.wait_for([port], "INIT")
    assert state(port) == ("2: INIT", "5: LinkUp")
    second = port.guest.run("/usr/local/bin/rxepp-switch eth0", check=False)
    assert second.status == 1 and "has a switch already" in second.stderr

    port.run("ip link set eth0 mtu 1400")
    port.guest.wait_until("dmesg | grep -q 'its MTU is less'")
    port.run("ip link set eth0 mtu 9000")
    subnet.wait_for([port], "INIT")
    other.run("ip link set eth0 mtu 9000")
    switch.expect("(?s)with an MTU of 9000.*port 1 is up")
    assert "port 1 is down: it was taken down" in switch.stop(signal.SIGTERM).stderr
    port.guest.wait_until("grep -q DOWN /sys/class/infiniband/rxi0/ports/1/state", timeout=3)

    port.run("ip link add dummy0 type dummy; rdma link add rxi1 type rxe_ib netdev dummy0")
    assert state(End(port.guest, "", "rxi1")) == ("1: DOWN", "3: Disabled")
    port.run("ip link del dummy0")
    port.guest.wait_until("[ ! -e /sys/class/infiniband/rxi1 ]")


@pytest.mark.full
@pytest.mark.kernels("6.1", "6.12", "7.3")
def test_diagnostics_on_four_nodes(kernel, own_boot):
    with ExitStack() as stack:
        _, wires = stack.enter_context(switched(4, None))
        guests = stack.enter_context(boot(kernel, [own_boot] * 4, cpus=1, wires=wires))
        ports = subnet.build(ends(guests), options="").ends
        first, _, third, last = ports
        lids = [subnet.lid(port) for port in ports]
        guids = [subnet.guid(port) for port in ports]

        stat = last.run("ibstat rxi0 1").stdout
        for line in ("State: Active", "Rate: 100", f"Base lid: {lids[3]}", f"SM lid: {lids[0]}",
                     f"Port GUID: {guids[3]}", "Link layer: InfiniBand"):
            assert line in stat

        found = last.run("ibnetdiscover").stdout
        [hub] = re.findall(r'^Switch\t36 .*"node1 rxepp-switch" base port 0 lid (\d+)', found, re.M)
        assert re.findall(r'^\[(\d+)\]\t"H-(\w+)".*"(.*)" lid (\d+) 4xEDR', found, re.M) == [
            (str(node), guid[2:], f"node{node} rxi0", str(lid))
            for node, (guid, lid) in enumerate(zip(guids, lids), start=1)]
        links = last.run("iblinkinfo --switches-only").stdout
        assert (links.count("Active/  LinkUp"), links.count("Down/ Polling")) == (4, 32)

        routes = re.findall(r"^0x(\w+) (\d+)", last.run(f"ibroute {hub}").stdout, re.M)
        assert {int(lid, 16): int(port) for lid, port in routes} == {
            int(hub): 0, **{lid: port for port, lid in enumerate(lids, start=1)}}
        assert re.search(r"switch port \{\w+\}\[4\].*\n\[3\] -> ca port \{" + guids[2],
                         last.run(f"ibtracert {lids[3]} {lids[2]}").stdout)
        assert re.search(rf"sm lid {lids[0]} sm guid {guids[0]},.* SMINFO_MASTER",
                         last.run("sminfo").stdout)

        assert fields(last, f"smpquery nodeinfo {lids[2]}")["PortGuid"] == guids[2]
        assert fields(last, "smpquery -D portinfo 0,1,3")["Lid"] == str(lids[2])
        assert fields(last, f"smpquery switchinfo {hub}")["LinearFdbTop"] == "5"
        assert "node3 rxi0" in last.run(f"smpquery -c nodedesc {hub} 0,3").stdout
        assert "0: 0xffff 0x0000" in last.run(f"smpquery pkeys {lids[2]}").stdout

        path = fields(last, f"saquery --src-to-dst {lids[3]}:{lids[2]}")
        assert (path["dlid"], path["mtu"], path["rate"]) == (str(lids[2]), "0x85", "0x90")
        # The SM learns of it by a trap.
        third.run("echo -n renamed >/sys/class/infiniband/rxi0/node_desc")
        last.guest.wait_until(f"saquery {lids[2]} | grep -q renamed")

        served = third.start("ibping -S")
        last.guest.wait_until(f"ibping -c 1 {lids[2]} | grep -q Pong")
        assert "20 received, 0% packet loss" in last.run(f"ibping -f -c 20 {lids[2]}").stdout
        served.stop()

        # Data passes the switch by, and is counted there all the same.
        last.run(f"perfquery -R -x {lids[2]}; sleep 1; perfquery -R -x {hub} 3")
        perftest(third, last, "ib_write_bw", options="-n 100")
        last.run("sleep 1")
        for words in (fields(last, f"perfquery -x {lids[2]}")["PortRcvData"],
                      fields(last, f"perfquery -x {hub} 3")["PortXmitData"]):
            assert 1 < 4 * int(words) / (100 * 65536) < 1.05
        assert first.guest.counters("rxi0")["rcvd_bytes"] < 65536 * 10

        ib0s = [subnet.ib0(port) for port in ports]
        ib0s[3].run(f"ping -c 1 -w 20 {ib0s[2].address}")
        assert re.search(r"^0xc000( +x){4} *$", last.run(f"ibroute -M {hub}").stdout, re.M)
        assert errors_of_opensm(first) == []

        last.run(f"ibportstate {hub} 3 disable")
        subnet.wait_for([third], "DOWN")
        last.run(f"ibportstate {hub} 3 enable")
        subnet.wait_for([third])


@pytest.mark.full
def test_pingpongs_and_perftest_by_lid(net):
    for kind in "rc", "uc", "srq":
        pingpong(*net.ends, kind, options="-m 4096")
    pingpong(*net.ends, options="-g 0")
    pingpong(net.ends[0], net.ends[0], options="-e")
    for tool, connection in PERFTEST:
        size = 8 if "atomic" in tool else 4096
        assert perftest(*net.ends, tool, size, f"-c {connection} -n 50")[1] == 50


@pytest.mark.full
@pytest.mark.debug
def test_multicast_by_rdma_cm(ib0s):
    mckey = "stdbuf -oL mckey -m 239.1.2.4 -C 20 -S 2000 -b"
    members = [end.start(f"{mckey} {end.address}") for end in ib0s]
    for member in members:
        member.expect("receiving data transfers")
    ib0s[0].run(f"{mckey} {ib0s[0].address} -s")
    for member in members:
        assert "data transfers complete" in member.wait().stdout


@pytest.mark.full
@pytest.mark.debug
def test_nvme(ib0s):
    with nvme.exported(*ib0s):
        nvme.connect(*ib0s)
        fio.verify(ib0s[1], nvme.DISK)
    assert ib0s[1].guest.counters("rxi0")["sent_bytes"] > fio.SIZE


@pytest.mark.full
@pytest.mark.kernels("6.1", "6.12", "7.3")
def test_nfs(ib0s):
    with nfs.mounted(*ib0s) as folder:
        fio.verify(ib0s[1], f"{folder}/file")
    assert ib0s[1].guest.counters("rxi0")["sent_bytes"] > fio.SIZE


@pytest.mark.full
@pytest.mark.kernels("6.1", "6.12", "7.3")
def test_srp(net):
    with srp.attached(*net.ends) as disk:
        fio.verify(net.ends[1], disk)
    assert net.ends[1].guest.counters("rxi0")["sent_bytes"] > fio.SIZE


@pytest.mark.full
@pytest.mark.kernels("6.1", "6.12", "7.3")
def test_rdma_core_suite(pair):
    pair[0].run("rdma link del rxe0")
    subnet.ib0(subnet.build(ends(pair[:1])).ends[0])
    passed, failed = run_pyverbs_tests(pair[0], "--dev rxi0 --gid 0")
    assert not failed and passed >= 106


@pytest.mark.full
@pytest.mark.main
def test_an_sm_with_other_settings(pair):
    pair[0].run("printf '%s\\n' 'subnet_prefix 0xfec0000000000001' 'm_key 0x1234' "
                "'m_key_protection_level 2' >/run/opensm.conf")
    net = subnet.build(ends(pair), f"{subnet.PATIENT} --config /run/opensm.conf --lmc 2 --qos "
                       "--reassign_lids")
    first, second = net.ends
    assert subnet.attribute(second, "lid_mask_count") == "2"
    assert subnet.attribute(second, "gids/0").startswith("fec0:0000:0000:0001:")
    ib0s = [subnet.ib0(end) for end in net.ends]
    rping(*ib0s)
    assert errors_of_opensm(first) == []
    assert second.guest.run(f"smpquery -C rxi0 nodeinfo {subnet.lid(first)}", check=False).status
    second.run(f"smpquery -C rxi0 --m_key 0x1234 nodeinfo {subnet.lid(first) + 3}")
    net.opensm.stop()
    pair[0].run("rm -f /var/cache/opensm/*")


@pytest.mark.full
@pytest.mark.main
def test_wireshark_reads_the_packets_as_infiniband(net, tmp_path):
    server, client = net.ends
    with client.guest.capture(tmp_path / "wire.pcap"):
        client.run(f"smpquery -C rxi0 portinfo {subnet.lid(server)}")
        pingpong(server, client, size=2048, iterations=1, options="-g 0")
    with PcapWriter(str(tmp_path / "inner.pcap"), linktype=147) as inner:
        for frame in rdpcap(str(tmp_path / "wire.pcap")):
            if UDP in frame and frame[UDP].dport in (4794, 4795) and bytes(frame[UDP].payload)[1]:
                inner.write(bytes(frame[UDP].payload) + bytes(2))  # in place of a VCRC
    shown = subprocess.run(
        ["tshark", "-r", tmp_path / "inner.pcap", "-T", "fields", "-E", "separator=,",
         "-o", 'uat:user_dlts:"User 0 (DLT=147)","infiniband","0","","0",""',
         *(f"-einfiniband.{name}" for name in ("lrh.slid", "lrh.dlid", "bth.opcode", "grh.paylen",
                                               "portinfo.lid"))],
        capture_output=True, text=True, check=True).stdout.split()
    near, far = subnet.lid(client), subnet.lid(server)
    assert {f"{far},{near},100,,0x{far:04x}", f"{near},{far},0,1040,",
            f"{near},{far},2,1040,"} <= set(shown)
