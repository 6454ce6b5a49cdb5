# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Boot guests: one, two on a wire, or more on wires that the caller has."""

import math
import os
import shlex
import socket
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from . import host, initramfs, modules, qemu, vector_crc
from .errors import LabError
from .guest import DEBUG_SLOWDOWN, KMEMLEAK, Guest, on_each
from .job import Job
from .kernel import MAIN, Kernel, find
from .machine import Machine
from .paths import BUILD, ROOT

BOOT_SECONDS = 180
BOOT_ATTEMPTS = 3
UNREGISTER_SECONDS = 10  # the kernel's default, after which it complains of a held interface
# A debug kernel would take ten seconds to remove the sysfs files of 1,024 GIDs.
SHORT_GID_TABLE = "rdma_rxe.max_gids=64"
# Later kernels cache objects in arrays for each CPU, where stale pointers hide leaks from
# kmemleak. A cache with red zones has no such arrays.
NO_SHEAVES = "slub_debug=Z"
WORKER = "RXEPP_WORKER"  # in the environment: the number of a process whose parent has the turn


def turn_at_the_machine() -> AbstractContextManager[None]:
    """Runs that share the CPUs miss their time limits, and spoil a benchmark's figures.

    Every user and every checkout has the emulator's binary in common, so it is the lock.
    """
    return host.locked(qemu.BINARY, "another guest run")


def _first_script(guest: Guest, output: Path | None) -> str:
    """Name the guest, address eth0, and give modprobe the kernel's modules."""
    folder = shlex.quote(f"/lib/modules/{guest.kernel.release}")
    providers = "! -name rxe.driver" + (" ! -name siw.driver" if guest.kernel.uml else "")
    script = f"""
        echo {guest.name} >/proc/sys/kernel/hostname
        echo 7 >/proc/sys/kernel/printk
        # Every verbs program would load all of these providers.
        [ ! -d /etc/libibverbs.d ] || find /etc/libibverbs.d -type f {providers} -delete
        if [ ! -d {folder}/kernel ]; then
            mkdir -p {folder}
            mount --bind {shlex.quote(str(guest.kernel.modules))} {folder}
        fi
        printf 'options %s\\n' 'dummy numdummies=0' 'bonding max_bonds=0' >/run/modprobe.d/lab.conf
        ip link set lo up
        {"ip link add eth0 type dummy" if guest.kernel.uml else ""}
        ip address add {guest.ipv4}/24 dev eth0
        if [ -d /proc/sys/net/ipv6 ]; then
            echo 0 | tee /proc/sys/net/ipv6/conf/{{default,eth0}}/accept_dad
            ip address add {guest.ipv6}/64 dev eth0 nodad
        fi
        ip link set eth0 up
    """
    if output:
        # With no cache, what has been written is on the host, whatever becomes of the guest.
        script += f"""
            mount --mkdir -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=none \
                output {shlex.quote(str(output))}
        """
    if guest.kernel.debug:
        script += f"""
            echo scan=off >{KMEMLEAK}
            echo {UNREGISTER_SECONDS * DEBUG_SLOWDOWN} \
                >/proc/sys/net/core/netdev_unregister_timeout_secs
        """
    return script


def _power_on(machine: Machine, wires: Sequence[socket.socket | None],
              rules: dict[str, dict[str, str]], owner: ExitStack) -> list[Guest]:
    """A booting kernel patches much of its code, and may trip over a breakpoint that QEMU has
    failed to forget. No module of ours is loaded yet, so starting it again hides nothing."""
    def start(node: int) -> tuple[Guest, Job]:
        guest = Guest(machine, node, wires[node - 1], rules)
        owner.callback(guest.kill)
        return guest, guest.start(_first_script(guest, machine.output), BOOT_SECONDS)

    def finish(guest: Guest, job: Job, attempts: int = BOOT_ATTEMPTS) -> Guest:
        try:
            job.wait()
            return guest
        except LabError:
            if attempts == 1 or "int3: " not in guest.console.text():
                raise
        host.say(f"the emulator missed a patch to the kernel's code; booting {guest.name} again")
        guest.kill()
        return finish(*start(guest.node), attempts - 1)

    # A kernel that is short of CPU while it measures its clock gets that wrong, by several times.
    at_once = max(2, host.CPUS // machine.cpus)
    guests: list[Guest] = []
    booting: deque[tuple[Guest, Job]] = deque()
    for node in range(1, len(wires) + 1):
        if len(booting) == at_once:
            guests.append(finish(*booting.popleft()))
            host.say(f"  {len(guests)} of {len(wires)} nodes are up")
        booting.append(start(node))
    return guests + [finish(*started) for started in booting]


def _crowding(nodes: int, cpus: int) -> int:
    """The usual time limits allow for two of the guests' CPUs on each of the host's."""
    return math.ceil(nodes * cpus / (2 * host.CPUS))


def _built(machine: Machine, name: str, source: Path) -> dict[str, str]:
    """Build modules into a folder that the guests share, and return modprobe's rules for them."""
    folder = machine.shared / name
    folder.mkdir()
    modules.build(machine.kernel, folder, source)
    return modules.modprobe_rules(folder.glob("*.ko"), Path("/run/shared", name))


def _stock_with_vector_crc(machine: Machine) -> dict[str, str]:
    folder = machine.shared / ".stock-modules"
    folder.mkdir()
    vector_crc.build(machine.kernel, folder)
    return modules.modprobe_rules(folder.glob("*.ko"), Path("/run/shared", folder.name),
                                  {"rdma_rxe": "vector_crc"})


@contextmanager
def boot(kernel: str | Kernel = MAIN, drivers: Sequence[str] = ("ours",), *, cpus: int = 2,
         memory: int = 1024, pclmul: bool = False, kvm: bool = True, append: str = "",
         nvdimm: int = 0, logs: Path | None = None, base: Path | None = None,
         wires: Sequence[socket.socket] = (), output: Path | None = None,
         disk: int = 0) -> Iterator[list[Guest]]:
    """Boot a guest for each driver, "ours" or "stock", with nothing loaded yet. Without `wires`,
    there are one or two.

    If the body ends well, each guest must then pass its verdict. Runs take turns at the machine,
    but for those with a folder of their own for `logs`. The sources in `base` make a third driver,
    "base", for Guest.use_driver(). User-Mode Linux boots one guest, and has "siw" too.
    """
    target = find(kernel) if isinstance(kernel, str) else kernel
    if not logs and WORKER in os.environ:
        logs = BUILD / "logs" / target.name / f"worker{os.environ[WORKER]}"
    if target.debug:
        append = f"{SHORT_GID_TABLE} {NO_SHEAVES} {append}"
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rxepp-")))
        machine = Machine(target, cpus, memory, pclmul, kvm, append,
                          scratch / "initramfs", scratch / "shared",
                          logs or BUILD / "logs" / target.name, nvdimm, output,
                          _crowding(len(drivers), cpus), disk)
        machine.shared.mkdir()
        machine.logs.mkdir(parents=True, exist_ok=True)
        rules = {"ours": _built(machine, ".modules", ROOT) if "ours" in drivers else {},
                 "stock": modules.modprobe_rules(modules.stock(target), root=target.root)}
        rules["mixed"] = rules["stock"] | {
            name: rule for name, rule in rules["ours"].items() if name == "rdma_rxe"}
        if target.uml:
            rules |= {"stock": _stock_with_vector_crc(machine), "siw": {}}
        if base:
            rules["base"] = _built(machine, ".base-modules", base)
        initramfs.write(machine.kernel, machine.initramfs, machine.shared)

        if not logs:
            stack.enter_context(turn_at_the_machine())
        started = time.monotonic()
        host.say(f"booting {machine.kernel.release} "
                 f"({', '.join(drivers) if len(drivers) <= 2 else f'{len(drivers)} nodes'})")
        if len(drivers) == 2 and not wires:
            wires = [stack.enter_context(end) for end in socket.socketpair()]
        guests = _power_on(machine, [*wires] if wires else [None], rules, stack)
        on_each(guests, lambda guest: guest.use_driver(drivers[guest.node - 1]))
        host.say(f"up in {time.monotonic() - started:.0f} s")

        yield guests

        on_each(guests, Guest.verdict)
