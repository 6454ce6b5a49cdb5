# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernels that a guest can boot."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import host
from .errors import LabError
from .paths import ROOT

META_PACKAGES = {"6.12": "linux-image-6.12-amd64", "6.1": "linux-image-amd64"}
STOCK_KERNELS = tuple(META_PACKAGES)
KERNELS = (*STOCK_KERNELS, "debug")


@dataclass(frozen=True)
class Kernel:
    name: str
    image: Path
    modules: Path  # .../lib/modules/<release>

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def headers(self) -> Path:
        return self.modules / "build"

    @property
    def debug(self) -> bool:
        return self.name == "debug"


@functools.cache
def find(name: str) -> Kernel:
    """Locate one of KERNELS. The first use of the debug kernel builds it."""
    return _debug() if name == "debug" else _stock(name)


def _stock(name: str) -> Kernel:
    depends = host.run("dpkg-query", "--show", "--showformat=${Depends}", META_PACKAGES[name])
    release = depends.split()[0].removeprefix("linux-image-")
    return Kernel(name, Path(f"/boot/vmlinuz-{release}"), Path("/lib/modules", release))


def _debug() -> Kernel:
    built = subprocess.run(ROOT / "scripts/debug-kernel", env=host.ENVIRONMENT, text=True,
                           stdout=subprocess.PIPE)
    if built.returncode:
        raise LabError("the debug kernel did not build")
    directory = Path(built.stdout.strip())
    [modules] = (directory / "lib/modules").iterdir()
    return Kernel("debug", directory / "vmlinuz", modules)
