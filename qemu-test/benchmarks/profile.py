# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where a User-Mode Linux guest's time goes. To perf, its kernel is a program like any other."""

import bisect
import signal
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lab import BUILD, Guest, host

SAMPLES_A_SECOND = 10000
LINES = 40
HOST_LIBRARIES = 1 << 40  # they are mapped above this, and the guest's kernel below


def _by_function(guest: Guest, addresses: list[int]) -> Counter[str]:
    """perf knows nothing of the modules that the guest has loaded."""
    symbols = sorted((int(fields[0], 16), " ".join(fields[2:])) for fields in map(
        str.split, guest.run("grep -i ' [tw] ' /proc/kallsyms | c++filt -p").stdout.splitlines()))
    symbols.append((HOST_LIBRARIES, "the host's C library and clock"))
    return Counter(symbols[bisect.bisect(symbols, (address + 1,)) - 1][1] for address in addresses)


@contextmanager
def printed(guest: Guest) -> Iterator[None]:
    """Samples the guest's kernel, without its programs and without the host's kernel."""
    data = BUILD / "perf.data"
    with subprocess.Popen(["perf", "record", "--quiet", "--event=cpu-clock:u", "--no-inherit",
                           f"--freq={SAMPLES_A_SECOND}", f"--tid={guest.pid}",
                           f"--output={data}"]) as perf:
        try:
            yield
        finally:
            perf.send_signal(signal.SIGINT)
    addresses = [int(word, 16) for word in
                 host.run("perf", "script", f"--input={data}", "--fields=ip",
                          show_errors=True).split()]
    print(f"{len(addresses) / SAMPLES_A_SECOND:.2f} s in the guest's kernel")
    for name, count in _by_function(guest, addresses).most_common(LINES):
        print(f"{count / len(addresses):6.1%} {name}")
