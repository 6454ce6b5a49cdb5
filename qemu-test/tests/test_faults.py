# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Injected faults, set through debugfs, as unmodified programs and the kernel's NVMe meet them."""

import re
import shlex

import pytest
from lab import fio, nvme
from lab.programs import perftest, ports, rping, start_rping
from lab.topology import add_ib0, ends, ib0_address, one_device
from lab.verbs import between

pytestmark = pytest.mark.cpus(1)

FOLDER = "/sys/kernel/debug/rdma_rxe/rxe0"


def inject(guest, *rules):
    """In place of those that it had."""
    guest.run(f"cd {FOLDER}; echo 0 >fault_clear; printf '%s\\n' {shlex.join(rules)} >faults")


def fired(guest):
    listing = guest.run(f"cat {FOLDER}/faults").stdout
    return [int(count) for count in re.findall(r"^\d+: fired (\d+) of", listing, re.M)]


def failure(server, client, tool, at_server=False):
    """What perftest says, at the end that must fail."""
    port = next(ports)
    command = f"{tool} -x {{}} -p {port} -F -n 50 -s 4096 -t 8"
    jobs = [server.start(command.format(server.gid_index))]
    server.guest.wait_for_listener(port)
    jobs.append(client.start(f"{command.format(client.gid_index)} {server.address}"))
    result = jobs[not at_server].wait(check=False)
    jobs[at_server].stop()
    assert result.status, result.output
    return result.output


def status_of(output):
    return int(re.search(r"Failed status (\d+)", output)[1])


def test_a_wrong_rule_is_refused_with_its_word_and_the_rest_are_kept(guest):
    inject(guest, "packet drop peer=192.0.2.1,fd00::9 chance=1.5%", "qp fatal after=1000s")
    listed = guest.run(f"cat {FOLDER}/faults").stdout
    assert re.fullmatch(r"1: fired 0 of 0: packet .* chance=1.5% seed=\d+\n"
                        r"2: fired 0 of 0: qp fatal after=1000s\n", listed)
    for rules, error, complaint in [
        ("port down\npacket dorp", "Invalid argument", '"dorp" is not a word'),
        ("packet drop peer=10.0.0.1x", "Invalid argument", '"peer=10.0.0.1x" needs an IP address'),
        ("packet\x1b[2J", "Invalid argument", r'"\e" is a control character'),
        ("packet drop\n" * 63, "No space left", "a device takes 64"),
    ]:
        refusal = guest.run(f"""cd {FOLDER}; ! dd of=faults bs=64k <<<{shlex.quote(rules)}
                                cat fault_error faults""")
        said, _, rest = refusal.stdout.partition("\n")
        assert error in refusal.stderr and complaint in said and rest == listed

    assert guest.run(f"""
        ! setpriv --reuid=1000 sh -c 'echo port down >{FOLDER}/faults'
        echo 1 >{FOLDER}/fault_clear
        rdma dev set rxe0 name renamed
        [ ! -e {FOLDER} ]
        cat {FOLDER.replace("rxe0", "renamed")}/faults""").stdout == listed.partition("\n")[2]


@pytest.mark.debug
@pytest.mark.parametrize("path", ["one device", "wire"])
def test_rping_survives_whatever_befalls_its_packets(pair, path):
    server, client = ends(pair) if path == "wire" else one_device(pair[0])
    inject(client.guest, *(f"packet {way} opcode={opcode} {action} nth=2 chance=10% seed={seed}"
                           for seed, action in enumerate(
                               ["drop", "delay=3ms", "duplicate", "reorder", "corrupt"])
                           for way, opcode in [("in", "write"), ("out", "read_response")]),
           "receive rnr nth=3", "send late=5ms chance=20% seed=1")
    rping(server, client, count=10, size=16000)
    assert all(fired(client.guest))
    counters = client.guest.counters()
    assert all(counters[name] for name in ("drop_injected", "drop_bad_icrc", "duplicate_request",
                                           "out_of_seq_request", "send_rnr_err"))


def test_perftest_survives_a_short_cut_and_reports_a_long_one(pair):
    server, client = ends(pair)
    inject(server.guest, f"packet peer={client.address} drop nth=100 for=200ms")
    perftest(server, client, "ib_write_bw", 4096, "-n 100")
    assert fired(server.guest)[0] > 0
    inject(server.guest, f"packet out peer={client.address} drop")
    assert status_of(failure(server, client, "ib_write_bw")) == 12


@pytest.mark.parametrize("rule, tool, status", [
    ("send opcode=write status=loc_prot_err", "ib_write_bw", 4),
    ("remote opcode=read status=rem_op_err", "ib_read_bw", 11),
    ("qp fatal process=ib_write_bw", "ib_write_bw", 5),
    *(pytest.param(*case, marks=pytest.mark.full) for case in [
        ("send status=loc_len_err", "ib_send_bw", 1),
        ("send status=loc_qp_op_err", "ib_write_bw", 2),
        ("send status=bad_resp_err", "ib_read_bw", 7),
        ("send status=rem_op_err", "ib_write_bw", 11),
        ("send status=retry_exc_err", "ib_write_bw", 12),
        ("receive status=loc_len_err", "ib_send_bw", 9),
        ("device fatal", "ib_write_bw", 5),
    ])])
def test_perftest_reports_the_status(guest, rule, tool, status):
    inject(guest, f"{rule} nth=5")
    assert status_of(failure(*one_device(guest), tool)) == status
    assert fired(guest) == [1]


@pytest.mark.parametrize("name, status", [("rem_access_err", 10), ("rem_inv_req_err", 9)])
def test_a_stock_peer_really_refuses(against_stock, name, status):
    client, server = ends(against_stock)
    inject(client.guest, f"send status={name} nth=5")
    assert status_of(failure(server, client, "ib_write_bw")) == status


def test_rping_hears_of_a_failed_receive_at_both_ends(guest):
    inject(guest, "receive process=rping status=loc_prot_err nth=1")
    served, asked = start_rping(*one_device(guest), "-C 5")
    served.expect("cq completion failed status 4")
    asked.expect("cq completion failed status 11")


def test_verbs_fail_with_the_errno_for_their_process_alone(guest):
    inject(guest, "verb name=create_qp process=rping errno=ENOSPC",
           "verb name=open_device process=ibv_devinfo errno=EMFILE times=1")
    _, asked = start_rping(*one_device(guest), "-C 1")
    assert "No space left on device" in asked.wait(check=False).output
    assert "Failed to open device" in guest.run("ibv_devinfo", check=False).output
    guest.run("ibv_devinfo")

    inject(guest, "verb name=reg_mr errno=ENOMEM")
    assert "Couldn't allocate MR" in failure(*one_device(guest), "ib_write_bw", at_server=True)


@pytest.mark.parametrize("rule, told", [
    ("qp fatal times=2", ["event: local work queue catastrophic error", "all completed"]),
    ("cq overrun", ["event: CQ error", "event: local work queue catastrophic error"])])
def test_a_program_is_told_of_its_objects(guest, rule, told):
    holder = guest.start(f"{between('device_holder', one_device(guest))} busy")
    holder.expect("holding")
    inject(guest, f"{rule} process=device_holder")
    for line in told:
        holder.expect(line)


@pytest.mark.debug
def test_port_and_device_events_reach_a_program_and_ib0(pair):
    guest, peer = pair
    peer.run("modprobe ib_ipoib accel=0")
    for each in pair:
        add_ib0(each)
    watch = guest.start("stdbuf -oL ibv_asyncwatch", timeout=120)
    watch.expect("async event FD")
    ping = f"ping -c 1 -W 1 {ib0_address(peer)}"

    inject(guest, "port down")
    assert "DOWN" in guest.run("cat /sys/class/infiniband/rxe0/ports/1/state").stdout
    guest.wait_until("grep -q 0 /sys/class/net/ib0/carrier")
    inject(guest, "")
    guest.wait_until(ping)
    watch.expect(r"(?s)IBV_EVENT_PORT_ERR.*IBV_EVENT_PORT_ACTIVE")

    for each in pair:
        inject(each, "qp fatal process=kernel")
    assert (fired(guest), fired(peer)) == ([0], [1])
    guest.wait_until(ping)

    inject(guest, "device fatal")
    watch.expect("IBV_EVENT_DEVICE_FATAL")
    assert guest.run(ping, check=False).status and guest.run("ibv_devinfo", check=False).status
    guest.run("rdma link del rxe0")
    guest.add_rxe()
    rping(*ends(pair), count=1)


@pytest.mark.debug(always=True)
def test_device_goes_while_it_holds_packets_and_completions(guest):
    inject(guest, "send late=60s", "packet opcode=read delay=60s", "port down after=1000s")
    start_rping(*one_device(guest), "-C 5")
    guest.wait_until(f"grep -q '^2: fired [1-9]' {FOLDER}/faults")
    gone = guest.run(f"exec 3<{FOLDER}/faults; rdma link del rxe0; cat - {FOLDER} <&3", check=False)
    assert "Input/output error" in gone.stderr and "No such file" in gone.stderr


@pytest.mark.main
@pytest.mark.parametrize("on_target, rules", [
    pytest.param(False, ["qp fatal nth=150", "send opcode=send status=rem_inv_req_err nth=120"],
                 id="host's QP"),
    *(pytest.param(*case, marks=pytest.mark.full, id=str(case)) for case in [
        (True, ["send opcode=read status=rem_access_err nth=20"]),
        (False, ["cq overrun nth=100"]),
        (True, ["cq overrun nth=100"]),
        (True, ["port down nth=100 for=10s"]),
        (False, ["send opcode=reg_mr status=mw_bind_err nth=30",
                 "verb name=create_qp errno=ENOMEM times=1"]),
    ])])
def test_nvme_reconnects_and_its_data_is_whole(pair, on_target, rules):
    target, host = ends(pair)
    start = len(host.guest.console.text())
    with nvme.exported(target, host):
        nvme.connect(target, host, "--reconnect-delay=1 --keep-alive-tmo=5")
        faulty = (target if on_target else host).guest
        inject(faulty, *rules)
        fio.verify(host, nvme.DISK)
        assert fired(faulty) == [1] * len(rules)
        fio.verify(host, nvme.DISK, "--verify_only")
    assert "Successfully reconnected" in host.guest.console.text()[start:]
