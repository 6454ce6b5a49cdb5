# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The harness can fail: on a complaint, a crash, a hang, a leak, and a suite that ran nothing."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from lab import CommandFailed, CommandTimedOut, GuestHung, KernelComplaint, boot, host, job
from lab.console import Console
from lab.kernel import suite_root
from suites import kunit, system, tidy
from suites.outcome import Outcome, junit, run_all

pytestmark = pytest.mark.cpus(1)

KTAP = """\
KTAP version 1
1..1
    KTAP version 1
    # Subtest: ring
    1..3
    ok 1 wraps
    # fills: EXPECTATION FAILED
    not ok 2 fills
    ok 3 huge # SKIP the CPU lacks it
not ok 1 ring
"""


def total(capsys, **suites):
    return run_all(suites), capsys.readouterr().out.splitlines()[-1]


def test_total_counts_every_suite(capsys):
    good, bad = Outcome("good", True), Outcome("bad", False)
    assert total(capsys, one=lambda: [good], two=lambda: [good]) == (
        0, "2 passed, 0 failed, 0 skipped")
    assert total(capsys, one=lambda: [good, bad], two=lambda: [good]) == (
        1, "2 passed, 1 failed, 0 skipped")


def test_suite_that_ran_nothing_fails(capsys, tmp_path):
    suite = junit(tmp_path / "none", "true")
    assert total(capsys, empty=lambda: suite) == (1, "0 passed, 1 failed, 0 skipped")


@pytest.mark.parametrize("source, expected", [
    ("@fixture\ndef late():\n yield\n 1 / 0\ndef test(late): pass",
     (1, "0 passed, 1 failed, 0 skipped")),
    ("def test(): pass\ndef test_it(): skip('the CPU lacks it')",
     (0, "1 passed, 0 failed, 1 skipped")),
    ("def test(): pass\ndef test_it(): skip('no tshark')", (1, "1 passed, 1 failed, 0 skipped")),
    ("def test_it(): skip('the CPU lacks it')", (1, "0 passed, 1 failed, 1 skipped")),
], ids=["error in a teardown", "skip", "skip for want of a tool", "nothing but skips"])
def test_what_pytest_reports_is_counted(capsys, tmp_path, source, expected):
    (tmp_path / "test_it.py").write_text(f"from pytest import fixture, skip\n{source}\n")
    report = tmp_path / "report.xml"
    suite = junit(report, sys.executable, "-m", "pytest", tmp_path, f"--junitxml={report}")
    assert total(capsys, it=lambda: suite) == expected


def test_two_workers_run_each_test_once(capsys, tmp_path):
    """The first test and the last wait for each other, which one worker could not do."""
    meet = ("from pathlib import Path\nfrom time import sleep\ndef test_{0}():\n"
            " Path(__file__).with_name('{0}').touch()\n for _ in range(600):\n"
            "  if Path(__file__).with_name('{1}').exists(): return\n  sleep(0.1)\n assert False")
    (tmp_path / "test_a.py").write_text(meet.format("first", "last"))
    (tmp_path / "test_b.py").write_text("def test_good(): pass\ndef test_bad(): assert False")
    (tmp_path / "test_c.py").write_text(meet.format("last", "first"))
    outcomes = system.share([tmp_path], [tmp_path / "1.xml", tmp_path / "2.xml"])
    assert sorted((outcome.name, outcome.passed) for outcome in outcomes) == [
        ("test_bad", False), ("test_first", True), ("test_good", True), ("test_last", True)]


def test_clang_tidy_looks_again_when_a_header_or_the_checks_change(tmp_path, monkeypatch):
    monkeypatch.setattr(tidy, "PASSED", tmp_path / "passed")
    source, header, checks = (tmp_path / name for name in ("it.cpp", "it.hpp", "checks"))
    command = {"directory": str(tmp_path), "file": str(source), "command": f"c++ -o it -c {source}"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([command]))
    source.write_text('#include "it.hpp"\nType variable = 0;\n')

    def passes(declared, check):
        header.write_text(f"using Type = {declared};\n")
        checks.write_text(f"Checks: '-*,{check}'\nWarningsAsErrors: '*'\n")
        return not tidy.findings(tmp_path, command, checks, suite_root("bookworm"))

    assert passes("int", "modernize-use-nullptr") and passes("int *", "modernize-use-override")
    assert not passes("int *", "modernize-use-nullptr")
    assert not passes("int *", "modernize-use-nullptr"), "a failure was remembered as a pass"


def test_ktap_cases_are_counted_one_by_one():
    wraps, fills, huge = kunit.parse("ring", KTAP)
    assert (wraps.name, wraps.passed, fills.passed) == ("ring.wraps", True, False)
    assert "EXPECTATION FAILED" in fills.detail
    assert huge.verdict == "skipped"
    *_, huge = kunit.parse("ring", KTAP.replace("the CPU lacks it", "no module"))
    assert huge.verdict == "failed"


@pytest.mark.parametrize("ktap", ["", KTAP[:KTAP.index("    # fills")],
                                  KTAP.replace("    not ok", "    ok")],
                         ids=["empty", "cut short", "failed outside its cases"])
def test_ktap_of_a_broken_suite_fails(ktap):
    assert any(outcome.verdict == "failed" for outcome in kunit.parse("ring", ktap))


def test_complaint_is_seen_though_it_arrives_in_pieces(tmp_path):
    console = Console(tmp_path / "console")
    console.path.write_text("[ 1.0] DEBUG output\n[ 2.0] WARN")
    assert console.complaint() is None
    console.path.write_text("[ 1.0] DEBUG output\n[ 2.0] WARNING: CPU: 0\n")
    assert console.complaint() == "[ 2.0] WARNING: CPU: 0\n"


@pytest.mark.kernels("6.12")
def test_failed_and_slow_commands_raise(guest):
    with pytest.raises(CommandFailed, match="status 3\noops"):
        guest.run("echo oops >&2; exit 3")
    with pytest.raises(CommandTimedOut):
        guest.run("sleep 100", timeout=0.5)
    assert guest.run("pgrep sleep", check=False).status == 1


@pytest.mark.kernels("6.12")
def test_hang_is_reported_with_a_backtrace(kernel, own_boot, monkeypatch):
    monkeypatch.setattr(job, "SECONDS_TO_DIE", 2)
    with pytest.raises(GuestHung, match="Call Trace"), boot(kernel, ["stock"]) as [guest]:
        guest.run("cd /sys/fs/cgroup; mkdir ice; echo 1 >ice/cgroup.procs; "
                  "echo 1 >ice/cgroup.freeze", timeout=2)


@pytest.mark.full
@pytest.mark.kernels("debug")
@pytest.mark.parametrize("overrun, report", [(0, "unreferenced object"), (1, "KASAN: slab-out")])
def test_debug_kernel_catches_a_faulty_module(kernel, own_boot, overrun, report):
    with pytest.raises(KernelComplaint, match=report), boot(kernel, ["stock"]) as [guest]:
        source = shutil.copytree(Path(__file__).with_name("faulty"), guest.shared / "faulty")
        host.run("make", "-C", guest.kernel.headers, f"M={source}", "modules",
                 root=guest.kernel.builder)
        guest.run(f"insmod /run/shared/faulty/faulty.ko overrun={overrun}; rmmod faulty")
