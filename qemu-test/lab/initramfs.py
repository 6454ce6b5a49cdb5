# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The initramfs: busybox, init, the agent and the modules that reach the host's root."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from . import host
from .errors import LabError
from .kernel import Kernel
from .paths import PACKAGE

BOOT_MODULES = ("virtio_pci", "virtio_console", "virtio_net", "9pnet_virtio", "9p", "overlay")
UNPACKERS = {".ko": ["cat"], ".xz": ["xz", "-dc"], ".zst": ["zstd", "-dc"], ".gz": ["gzip", "-dc"]}


def _boot_modules(kernel: Kernel) -> list[Path]:
    """Those that are not built in, each after what it depends on."""
    if kernel.uml:
        return []
    plan = host.run("modprobe", "--dirname", kernel.modules.parents[2], "--config=/dev/null",
                    "--set-version", kernel.release, "--show-depends", "--all", *BOOT_MODULES)
    steps = (line.split() for line in plan.splitlines())
    return list(dict.fromkeys(Path(step[1]) for step in steps if step[0] == "insmod"))


def write(kernel: Kernel, archive: Path, shared: Path) -> None:
    with tempfile.TemporaryDirectory() as name, archive.open("wb") as output:
        root = Path(name)
        busybox = shutil.which("busybox", path=f"{kernel.root}/bin:{kernel.root}/sbin")
        if not busybox:
            raise LabError("guests boot with a statically linked busybox: install one")
        for file in busybox, PACKAGE / "init", PACKAGE / "agent.py":
            shutil.copy(str(file), root)
        if kernel.system:
            (root / "system").write_bytes(bytes(kernel.system.resolve()))
        if kernel.uml:
            (root / "shared").write_bytes(bytes(shared))
        for position, module in enumerate(_boot_modules(kernel)):
            with (root / f"{position:02}.ko").open("wb") as unpacked:
                subprocess.run([*UNPACKERS[module.suffix], module], stdout=unpacked, check=True)
        subprocess.run(["cpio", "--create", "--format=newc", "--quiet"], cwd=root, check=True,
                       input="\n".join(file.name for file in root.iterdir()).encode(),
                       stdout=output)
