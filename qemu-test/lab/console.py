# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A guest's serial console, and what on it counts as a complaint of the kernel."""

import re
from pathlib import Path

COMPLAINT = re.compile("|".join((
    r"\bWARNING:", r"\bBUG\b", r"\bOops\b", r"Kernel panic", r"Call Trace:", r"\bUBSAN:",
    r"\bODEBUG:", r"INFO: task .* blocked", r"detected (expedited )?stall", r"invoked oom-killer",
    r"unregister_netdevice: waiting", r"turning off the locking correctness validator",
    r"Kernel memory leak detector disabled",
)))
REPORT_LINES = 150


class Console:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._clean = 0  # bytes known to hold no complaint
        path.write_bytes(b"")

    def text(self) -> str:
        return self.path.read_text(errors="replace")

    def tail(self) -> str:
        return "\n".join(self.text().splitlines()[-REPORT_LINES:])

    def complaint(self) -> str | None:
        """The first complaint and what follows it, if there has been one."""
        with self.path.open("rb") as file:
            file.seek(self._clean)
            lines = file.readlines()
        for position, line in enumerate(lines):
            if COMPLAINT.search(line.decode(errors="replace")):
                report = b"".join(lines[position:position + REPORT_LINES])
                return report.decode(errors="replace").replace("\r", "")
            if line.endswith(b"\n"):
                self._clean += len(line)
        return None
