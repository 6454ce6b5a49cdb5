# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The KUnit modules, on the newest debug kernel or on all."""

import re
import shlex
from collections.abc import Iterator

from lab import LabError, boot
from lab.kernel import DEBUG_KERNELS

from .outcome import Outcome, skip

CASE = re.compile(r"^ {4}(ok|not ok) \d+ (\S+)( # SKIP.*)?.*\n", re.MULTILINE)
PLAN = re.compile(r"^ {4}1\.\.(\d+)$", re.MULTILINE)
VERDICT = re.compile(r"^ok \d+ ", re.MULTILINE)

DEVICE = """
    ip link add dummy0 type dummy
    ip address add 192.0.2.1/24 dev dummy0
    ip link set dummy0 up
"""


def parse(suite: str, ktap: str) -> Iterator[Outcome]:
    """Read one suite's KTAP. A case's own messages come before its result."""
    cases = list(CASE.finditer(ktap))
    start = 0
    for case in cases:
        name = f"{suite}.{case[2]}"
        if case[3]:
            yield skip(name, case[3])
        else:
            yield Outcome(name, case[1] == "ok", ktap[start:case.end()])
        start = case.end()
    plan = PLAN.search(ktap)
    explained = VERDICT.search(ktap) or any(case[1] != "ok" for case in cases)
    if not cases or not plan or int(plan[1]) != len(cases) or not explained:
        yield Outcome(suite, False, f"the suite did not run as planned:\n{ktap}")


def run(full: bool) -> Iterator[Outcome]:
    for kernel in DEBUG_KERNELS if full else ["debug"]:
        yield from run_on(kernel)


def run_on(kernel: str) -> Iterator[Outcome]:
    with boot(kernel, pclmul=True) as [guest]:
        guest.run(DEVICE)
        guest.add_rxe("rxe0", "dummy0")
        guest.run("modprobe ib_ipoib")
        for module in guest.our_modules:
            if not module.endswith("_kunit"):
                continue
            print(f"running {module}", flush=True)
            guest.run(f"modprobe {module}", timeout=120)
            suites = guest.run("ls /sys/kernel/debug/kunit").stdout.splitlines()
            if not suites:
                raise LabError(f"{module} ran no suite")
            for suite in suites:
                results = shlex.quote(f"/sys/kernel/debug/kunit/{suite}/results")
                yield from parse(f"{kernel}.{suite}", guest.run(f"cat {results}").stdout)
            guest.run(f"rmmod {module}")
