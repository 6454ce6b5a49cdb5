# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Other people's programs, unmodified."""

import dataclasses
import gzip
import re

import pytest
from lab import boot
from lab.kernel import find, suite_root
from lab.programs import perftest, pingpong, ports
from lab.topology import ends

pytestmark = pytest.mark.cpus(1)

PYVERBS_TESTS = "usr/share/doc/rdma-core/tests"
VENDORS = re.compile("mlx5|efa|cuda")

# Each tool, with the connection types that have its operation.
PERFTEST = [(f"ib_{verb}_{measure}", connection)
            for verb, connections in {"send": "RC UC UD", "write": "RC UC", "read": "RC",
                                      "atomic": "RC"}.items()
            for connection in connections.split() for measure in ("bw", "lat")]


def run_perftest(server, client, tool, connection):
    size = 8 if "atomic" in tool else 1024 if connection == "UD" else 4096
    assert perftest(server, client, tool, size, f"-c {connection} -n 50")[1] == 50


@pytest.mark.full
@pytest.mark.parametrize("tool, connection", PERFTEST)
def test_perftest(pair, tool, connection):
    run_perftest(*ends(pair), tool, connection)


@pytest.mark.full
@pytest.mark.parametrize("tool, connection", PERFTEST)
def test_perftest_with_stock(against_stock, tool, connection):
    ours, stock = ends(against_stock)
    run_perftest(ours, stock, tool, connection)
    run_perftest(stock, ours, tool, connection)


@pytest.mark.parametrize("kind", ["uc", "srq"])
def test_pingpong_with_stock(against_stock, kind):
    pingpong(*ends(against_stock), kind)


@pytest.mark.debug
def test_multicast_by_rdma_cm(pair):
    """A member ends once it has its 20 datagrams."""
    sender, receiver = pair
    mckey = "stdbuf -oL mckey -m 239.1.2.4 -C 20 -S 100 -b"
    members = [guest.start(f"{mckey} {guest.ipv4}") for guest in (receiver, receiver, sender)]
    for member in members:
        member.expect("receiving data transfers")
    sender.run(f"{mckey} {sender.ipv4} -s")
    for member in members:
        assert "data transfers complete" in member.wait().stdout


@pytest.mark.main
def test_ucx(pair):
    server, client = pair
    port = next(ports)
    # With a terminal for its input, it does not look for MPI.
    program = f"UCX_TLS=rc_verbs,ud_verbs ucx_perftest </dev/ptmx -p {port}"
    served = server.start(program)
    server.wait_for_listener(port)
    assert re.search(r"Final: +10000 ",
                     client.run(f"{program} {server.ipv4} -t tag_bw -n 10000").stdout)
    served.wait()


@pytest.mark.main
def test_libfabric(pair):
    server, client = pair
    port = next(ports)
    program = "fi_pingpong -e rdm -p 'verbs;ofi_rxm' -c"
    served = server.start(f"{program} -B {port}", timeout=120)
    server.wait_for_listener(port)
    assert re.search(r"^1m +10 +=10 ",
                     client.run(f"{program} -P {port} {server.ipv4}", timeout=120).stdout, re.M)
    served.wait()


def unpack_pyverbs_tests(system, directory):
    directory.mkdir(exist_ok=True)
    for file in (system / PYVERBS_TESTS).glob("*.py*"):
        if not (file.name.startswith("test_") and VENDORS.search(file.name)):
            data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            (directory / file.name.removesuffix(".gz")).write_bytes(data)


def pyverbs_report(guest, port="", only=""):
    port = port or f"--dev rxe0 --gid {guest.gid_index(guest.ipv4)}"
    unpack_pyverbs_tests(guest.kernel.system, guest.shared / "tests")
    return guest.run(f"""
        echo 16 >/proc/sys/vm/nr_hugepages
        cp -r /run/shared/tests /run
        # The collector may close a context before its CQs, and pyverbs 56 then crashes.
        sed -i '1a import gc; gc.disable()' /run/tests/run_tests.py
        python3 /run/tests/run_tests.py -v {port} {only and f"-k {only}"}
        """, timeout=900, check=False).output


def run_pyverbs_tests(guest, port=""):
    """Return how many passed, and the names of those that failed."""
    report = pyverbs_report(guest, port)
    print(report)
    ran, skipped = re.search(r"Ran (\d+) tests.*skipped=(\d+)", report, re.S).groups()
    failed = set(re.findall(r"^(?:FAIL|ERROR): \w+ \((\S+)\)", report, re.M))
    return int(ran) - int(skipped) - len(failed), failed


@pytest.mark.full
@pytest.mark.kernels("6.12", "6.1", "debug")
def test_rdma_core_suite(guest):
    passed, failed = run_pyverbs_tests(guest)
    assert not failed and passed >= 107


@pytest.mark.full
@pytest.mark.kernels("7.3")
@pytest.mark.parametrize("suite", ["trixie-backports", "forky"])
def test_later_rdma_core_suite_fails_only_where_stock_does(kernel, own_boot, suite):
    with boot(dataclasses.replace(find(kernel), system=suite_root(suite)), [own_boot]) as [guest]:
        guest.add_rxe()
        passed, failed = run_pyverbs_tests(guest)
        assert passed >= 97
        if failed:
            guest.use_driver("stock")
            guest.add_rxe()
            assert failed <= run_pyverbs_tests(guest)[1]
