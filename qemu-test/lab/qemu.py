# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One QEMU process. Its only links to the world are Unix sockets and two 9p exports."""

import json
import os
import re
import socket
from pathlib import Path

from . import host
from .errors import LabError
from .machine import KERNEL_ARGUMENTS, Machine, Process

BINARY = Path("/usr/bin/qemu-system-x86_64")

BOARD_ARGUMENTS = (
    "nokaslr", "no_timer_check", "tsc=reliable",
    # A hung guest is sent an NMI, and then shows its CPUs and its blocked tasks.
    "unknown_nmi_panic", "panic_print=0xc0",
    # Or else later kernels load a KUnit module without running it.
    "kunit.autorun=1",
)


def _watchdogs(crowding: int) -> list[str]:
    """A guest that waits for the host's CPUs has not hung."""
    of_cpus = [f"sysctl.kernel.watchdog_thresh={min(10 * crowding, 60)}",
               f"rcupdate.rcu_cpu_stall_timeout={min(21 * crowding, 300)}"] if crowding > 1 else []
    return [f"sysctl.kernel.hung_task_timeout_secs={60 * crowding}", *of_cpus]


def _accelerator(machine: Machine) -> list[str]:
    # Inside some sandboxes /dev/kvm opens, and then hangs the guest.
    if (machine.kvm and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
            and os.access("/dev/kvm", os.R_OK | os.W_OK)):
        return ["-accel", "kvm", "-cpu", "host"]
    # Emulated, these features are slower than the plain code that they replace.
    # FSRM goes with ERMS: given the one alone, 6.1's memmove overruns, and the kernel cannot boot.
    model = "max,-erms,-fsrm,-la57" + ("" if machine.pclmul else ",-pclmulqdq")
    return ["-accel", "tcg,thread=multi", "-cpu", model]


def _board(machine: Machine) -> list[str]:
    if machine.kernel.arm64:
        return ["/usr/bin/qemu-system-aarch64", "-accel", "tcg,thread=multi", "-cpu", "cortex-a72",
                "-machine", "virt"]
    # The default board computes its interrupt routes in AML: minutes on the debug kernel.
    return [str(BINARY), *_accelerator(machine),
            "-machine", "q35,sata=off,smbus=off,i8042=off"]


def _memory(machine: Machine) -> list[str]:
    if not machine.nvdimm:
        return ["-m", str(machine.memory)]
    return ["-m", f"{machine.memory},slots=1,maxmem={machine.memory + machine.nvdimm}M",
            "-machine", "nvdimm=on", "-device", "nvdimm,memdev=pmem",
            "-object", f"memory-backend-ram,id=pmem,size={machine.nvdimm}M"]


def mac_address(node: int) -> str:
    return f"52:54:00:00:00:{node:02x}"


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


class Qemu(Process):
    def __init__(self, machine: Machine, node: int, console: Path,
                 wire: socket.socket | None) -> None:
        self.agent, agent = socket.socketpair()
        self.terminal, terminal = socket.socketpair()
        self._monitor_socket, monitor = socket.socketpair()
        self._monitor = self._monitor_socket.makefile("r")
        self._greeted = False
        serial = "ttyAMA0" if machine.kernel.arm64 else "ttyS0"
        nic = f"virtio-net-pci,mac={mac_address(node)},romfile=,rx_queue_size=1024"
        argv = [
            *_board(machine),
            "-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
            "-smp", str(machine.cpus), *_memory(machine),
            "-kernel", str(machine.kernel.image), "-initrd", str(machine.initramfs),
            "-append", " ".join((f"console={serial}", *KERNEL_ARGUMENTS, *BOARD_ARGUMENTS,
                                 *_watchdogs(machine.crowding), machine.append)),
            "-serial", f"file:{console}",
            "-chardev", f"socket,id=monitor,fd={monitor.fileno()}", "-mon", "monitor,mode=control",
            "-chardev", f"socket,id=agent,fd={agent.fileno()}",
            "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent",
            "-chardev", f"socket,id=terminal,fd={terminal.fileno()}",
            "-device", "virtconsole,chardev=terminal",
            "-virtfs", f"local,path={_escaped(machine.kernel.root)},mount_tag=root,"
                       "security_model=none,readonly=on,multidevs=remap",
            "-virtfs", f"local,path={_escaped(machine.shared)},mount_tag=shared,"
                       "security_model=none",
        ]
        if machine.output:
            argv += ["-virtfs", f"local,path={_escaped(machine.output)},mount_tag=output,"
                                "security_model=none,multidevs=remap"]
        if machine.disk:
            image = machine.shared.parent / f"disk{node}"
            host.run("/sbin/mkfs.ext4", "-q", image, f"{machine.disk}M")
            argv += ["-drive", f"file={_escaped(image)},if=virtio,format=raw,cache=unsafe"]
        if wire:
            argv += ["-netdev", f"socket,id=wire,fd={wire.fileno()}"]
            nic += ",netdev=wire"
        argv += ["-device", nic]
        log = machine.logs / f"qemu{node}.log"
        log.write_bytes(b"")
        with agent, terminal, monitor:
            super().__init__(argv, log, [end for end in (agent, terminal, monitor, wire) if end])

    def command(self, name: str, arguments: dict[str, str] | None = None) -> None:
        if not self._greeted:
            self._greeted = True
            self.command("qmp_capabilities")
        request = {"execute": name, "arguments": arguments or {}}
        self._monitor_socket.sendall(json.dumps(request).encode())
        for line in self._monitor:
            reply = json.loads(line)
            if "error" in reply:
                raise LabError(f"QEMU refused {name}: {reply['error']['desc']}")
            if "return" in reply:
                return

    def panic(self) -> None:
        self.command("inject-nmi")

    def kill(self) -> None:
        super().kill()
        self._monitor.close()
        self._monitor_socket.close()
