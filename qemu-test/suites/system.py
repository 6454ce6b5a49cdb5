# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The system tests: pytest, driving guests.

A test mostly waits for one emulated CPU, so two workers run at once. worker.py divides the tests.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from lab import BUILD, ROOT, cluster, host

from .outcome import Outcome, read_junit


def _relay(worker: "subprocess.Popen[str]") -> int:
    """Whole lines, so that those of two workers do not mix."""
    for line in worker.stdout or ():
        print(line, end="", flush=True)
    return worker.wait()


def share(arguments: Sequence[str | Path], reports: list[Path]) -> Iterator[Outcome]:
    """Run pytest with a worker for each of one or two reports."""
    with ExitStack() as stack:
        claims = stack.enter_context(tempfile.TemporaryDirectory(prefix="rxepp-claims-"))
        relays = stack.enter_context(ThreadPoolExecutor(len(reports)))
        statuses = []
        for number, report in enumerate(reports, start=1):
            report.unlink(missing_ok=True)
            worker = subprocess.Popen(
                [sys.executable, "-m", "pytest", "-p", "suites.worker", f"--claims={claims}",
                 *(["--from-the-tail"] if number > 1 else []), f"--junitxml={report}", "--verbose",
                 "--override-ini=console_output_style=classic", *arguments],
                cwd=ROOT / "qemu-test", env={**host.ENVIRONMENT, cluster.WORKER: str(number)},
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
            stack.callback(worker.terminate)
            statuses.append(relays.submit(_relay, worker))
        ended = [status.result() for status in statuses]
    for report, status in zip(reports, ended):
        yield from read_junit(report, status)


def run(full: bool, serial: bool, pattern: str) -> Iterator[Outcome]:
    workers = 1 if serial else min(2, host.CPUS)
    with cluster.turn_at_the_machine():
        yield from share(["--durations=10", "-k", pattern, *(["--full"] if full else [])],
                         [BUILD / f"system{number + 1}.xml" for number in range(workers)])
