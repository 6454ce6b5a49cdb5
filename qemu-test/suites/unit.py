# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""GoogleTest on the host, under ASan and UBSan."""

import os
import subprocess
from collections.abc import Iterator

from lab import BUILD, ROOT, LabError, host

from .outcome import Outcome, junit

TREE = BUILD / "host"


def configure() -> None:
    host.configure(ROOT / "tests", TREE)


def run() -> Iterator[Outcome]:
    configure()
    if subprocess.run(["ninja", "-C", TREE, f"-j{os.cpu_count()}"]).returncode:
        raise LabError("the host tests did not build")
    report = TREE / "junit.xml"
    yield from junit(report, "ctest", "--test-dir", TREE, f"-j{os.cpu_count()}", "--timeout", "300",
                     "--progress", "--output-on-failure", "--output-junit", report)
