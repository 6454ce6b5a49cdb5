# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What became of tests, and the total."""

import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from xml.etree import ElementTree

from lab import ROOT, LabError, host

# What scripts/setup cannot install. A skip for any other reason would hide a missing tool.
GOOD_REASONS_TO_SKIP = re.compile(r"the CPU lacks|no .*/roce-frames\.txt")


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    detail: str = ""  # why it failed, unless that has been shown
    skipped: bool = False

    @property
    def verdict(self) -> str:
        return "skipped" if self.skipped else "passed" if self.passed else "failed"


Suite = Callable[[], Iterator[Outcome]]


def skip(name: str, reason: str) -> Outcome:
    if GOOD_REASONS_TO_SKIP.search(reason):
        return Outcome(name, False, skipped=True)
    return Outcome(name, False, f"it may not be skipped for this reason:\n{reason.strip()}")


def read_junit(report: Path, status: int) -> Iterator[Outcome]:
    """The report of a test driver that has ended with this status."""
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    failed = False
    for case in cases:
        broken = case.find("failure") is not None or case.find("error") is not None
        failed |= broken
        if not broken and (skipped := case.find("skipped")) is not None:
            # pytest gives the reason in the element, and CTest in the test's output.
            yield skip(case.attrib["name"], "\n".join([skipped.get("message", ""),
                                                       *case.itertext()]))
        else:
            yield Outcome(case.attrib["name"], not broken)
    if status and not failed:
        raise LabError(f"the run for {report} ended with status {status}")


def junit(report: Path, *argv: str | Path) -> Iterator[Outcome]:
    """Run a test driver in plain view, and read the JUnit report that it writes."""
    report.unlink(missing_ok=True)
    yield from read_junit(report, subprocess.run(argv, cwd=ROOT, env=host.ENVIRONMENT).returncode)


def _outcomes(suite: Suite) -> Iterator[Outcome]:
    """A suite that breaks down, or runs nothing, has one more test that failed."""
    empty = True
    try:
        for outcome in suite():
            empty &= outcome.skipped
            yield outcome
        if empty:
            raise LabError("no test ran")
    except LabError as error:
        yield Outcome("the suite as a whole", False, str(error))


def ahead(suite: Suite) -> Suite:
    """Start a suite now, in the background. Its outcomes wait for their turn."""
    outcomes = ThreadPoolExecutor(1).submit(lambda: list(_outcomes(suite)))
    return lambda: iter(outcomes.result())


def run_all(suites: Mapping[str, Suite]) -> int:
    """Run the suites, print the total as the last line, and return an exit status."""
    total: Counter[str] = Counter()
    exceptions = []
    for name, suite in suites.items():
        print(f"=== {name}", flush=True)
        started = monotonic()
        counts: Counter[str] = Counter()
        for outcome in _outcomes(suite):
            counts[outcome.verdict] += 1
            if not outcome.passed:
                exceptions.append(f"{outcome.verdict.upper()} {name}: {outcome.name}")
                if outcome.detail:
                    print(f"{exceptions[-1]}\n{outcome.detail}", flush=True)
        print(f"=== {name}: {counts['passed']} ok, {counts['failed']} not ok, "
              f"{monotonic() - started:.0f} s\n", flush=True)
        total += counts
    print(*exceptions,
          ", ".join(f"{total[verdict]} {verdict}" for verdict in ("passed", "failed", "skipped")),
          sep="\n")
    return 1 if total["failed"] else 0
