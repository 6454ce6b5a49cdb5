# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The system tests: pytest, driving guests."""

import sys
from collections.abc import Iterator

from lab import BUILD, ROOT

from .outcome import Outcome, junit


def run(full: bool) -> Iterator[Outcome]:
    report = BUILD / "system.xml"
    yield from junit(report, sys.executable, "-m", "pytest", ROOT / "qemu-test", "--verbose",
                     f"--junitxml={report}", *(["--full"] if full else []))
