# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What became of tests, and the total."""

import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from xml.etree import ElementTree

from lab import ROOT, LabError, host


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    detail: str = ""  # why it failed, unless that has been shown


Suite = Callable[[], Iterator[Outcome]]


def junit(report: Path, *argv: str | Path) -> Iterator[Outcome]:
    """Run a test driver in plain view, and read the JUnit report that it writes."""
    report.unlink(missing_ok=True)
    status = subprocess.run(argv, cwd=ROOT, env=host.ENVIRONMENT).returncode
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    failed = False
    for case in cases:
        broken = case.find("failure") is not None or case.find("error") is not None
        failed |= broken
        if broken or case.find("skipped") is None:
            yield Outcome(case.attrib["name"], not broken)
    if status and not failed:
        raise LabError(f"{argv[0]} ended with status {status}")


def _outcomes(suite: Suite) -> Iterator[Outcome]:
    """A suite that breaks down, or runs nothing, has one more test that failed."""
    empty = True
    try:
        for outcome in suite():
            empty = False
            yield outcome
        if empty:
            raise LabError("no test ran")
    except LabError as error:
        yield Outcome("the suite as a whole", False, str(error))


def run_all(suites: Mapping[str, Suite]) -> int:
    """Run the suites, print the total as the last line, and return an exit status."""
    passed = 0
    failures: list[str] = []
    for name, suite in suites.items():
        print(f"=== {name}", flush=True)
        started, passed_before, failed_before = monotonic(), passed, len(failures)
        for outcome in _outcomes(suite):
            if outcome.passed:
                passed += 1
                continue
            failures.append(f"FAILED {name}: {outcome.name}")
            if outcome.detail:
                print(f"{failures[-1]}\n{outcome.detail}", flush=True)
        print(f"=== {name}: {passed - passed_before} ok, {len(failures) - failed_before} not ok, "
              f"{monotonic() - started:.0f} s\n", flush=True)
    print(*failures, f"{passed} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0
