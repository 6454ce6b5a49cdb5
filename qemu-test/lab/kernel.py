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
ARM64 = "arm64"  # 6.12, with files of its own


@dataclass(frozen=True)
class Kernel:
    name: str
    image: Path
    modules: Path  # .../lib/modules/<release>
    root: Path = Path("/")  # the files that its guests see

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def headers(self) -> Path:
        return self.modules / "build"

    @property
    def debug(self) -> bool:
        return self.name == "debug"

    @property
    def arm64(self) -> bool:
        return self.name == ARM64


@functools.cache
def find(name: str) -> Kernel:
    """Locate one of KERNELS, or ARM64. The first use of the last two makes them."""
    if name == "debug":
        directory = _made_by("debug-kernel")
        [modules] = (directory / "lib/modules").iterdir()
        return Kernel(name, directory / "vmlinuz", modules)
    if name == ARM64:
        root = _made_by("arm64-root")
        [modules] = (root / "lib/modules").iterdir()
        return Kernel(name, root / f"boot/vmlinuz-{modules.name}", modules, root)
    return _stock(name)


def _stock(name: str) -> Kernel:
    image = META_PACKAGES[name]
    depends = subprocess.run(["dpkg-query", "--show", "--showformat=${Depends}", image],
                             env=host.ENVIRONMENT, capture_output=True, text=True).stdout
    release = depends.partition(" ")[0].removeprefix("linux-image-")
    kernel = Kernel(name, Path(f"/boot/vmlinuz-{release}"), Path("/lib/modules", release))
    if not (kernel.image.exists() and kernel.headers.exists()):
        raise LabError(f"kernel {name} is not installed: "
                       f"apt install {image} {image.replace('image', 'headers')}")
    return kernel


def _made_by(script: str) -> Path:
    return Path(host.run(ROOT / "scripts" / script, show_errors=True).strip())
