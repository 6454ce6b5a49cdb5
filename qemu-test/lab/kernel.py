# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernels that a guest can boot, each with the system that builds for it.

Debian's kernels are unpacked into the cache with their suite, which has their compiler. A kernel
that is installed, or in a build tree, has this machine's.
"""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from . import host
from .errors import LabError
from .paths import BUILD, ROOT

SUITES = {"6.12": "bookworm", "6.1": "bookworm", "7.2": "forky", "7.3": "trixie-backports"}
STOCK_KERNELS = tuple(SUITES)
MAIN, OLDEST, NEWEST = "6.12", "6.1", "7.3"
DEBUG_KERNELS = {"debug": NEWEST, **{f"debug-{name}": name for name in SUITES if name != NEWEST}}
KERNELS = (*STOCK_KERNELS, "debug")
ARM64 = "arm64"  # 6.12, with files of its own
UML = "uml"  # the newest, as User-Mode Linux
FROM_SOURCE = {**DEBUG_KERNELS, UML: NEWEST}
DEBIAN_13 = "trixie"  # its own 6.12, not that of its backports

INSTALLED = Path("/lib/modules")
IMAGE_IN_A_TREE = "arch/x86/boot/bzImage"


@dataclass(frozen=True)
class Kernel:
    name: str
    image: Path
    modules: Path  # .../lib/modules/<release>
    headers: Path  # as its builder sees them
    builder: Path | None = None  # the root that has its compiler, if this machine has not
    system: Path | None = None  # the root whose programs its guests run, if not this machine's
    root: Path = Path("/")  # the other files that its guests see

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def debug(self) -> bool:
        return self.name in DEBUG_KERNELS

    @property
    def arm64(self) -> bool:
        return self.name == ARM64

    @property
    def uml(self) -> bool:
        return self.name == UML


@functools.cache
def suite_root(suite: str, for_tests: bool = True) -> Path:
    return _made_by("suite-root", suite, *(["--tests"] if for_tests else []))


def exists(name: str) -> bool:
    """Whether for_this_machine() knows what to make of a name."""
    return (name in (*SUITES, *DEBUG_KERNELS) or Path(name, IMAGE_IN_A_TREE).exists()
            or name in (modules.name for modules in INSTALLED.glob("*")))


@functools.cache
def find(name: str) -> Kernel:
    """One of those named above, whose guests run its own suite's programs."""
    if name == ARM64:
        builder = suite_root(SUITES[MAIN])
        root = _made_by("arm64-root", builder)
        [modules] = (root / "lib/modules").iterdir()
        return Kernel(name, root / f"boot/vmlinuz-{modules.name}", modules, modules / "build",
                      builder, root=root)
    root = suite_root(name if name == DEBIAN_13 else SUITES[FROM_SOURCE.get(name, name)])
    return _from_source(name, root, root) if name in FROM_SOURCE else _debians(name, root, root)


@functools.cache
def to_build_for(name: str) -> Kernel:
    """One of SUITES, in the least root that has its compiler."""
    return _debians(name, suite_root(SUITES[name], for_tests=False), None)


@functools.cache
def for_this_machine(name: str) -> Kernel:
    """A kernel whose guests run this machine's programs. A series that is installed is not
    unpacked again, which takes user namespaces that a container may not have."""
    if name in DEBUG_KERNELS:
        return _from_source(name, suite_root(SUITES[DEBUG_KERNELS[name]]), None)
    if name in SUITES:
        for headers in sorted(INSTALLED.glob(f"{name}.*[0-9]-amd64/build")):
            if (headers / "Makefile").exists() and (headers.parent / "kernel").exists():
                return _installed(headers.parent)
        return to_build_for(name)
    return _in_tree(Path(name).resolve()) if Path(name, IMAGE_IN_A_TREE).exists() else _installed(
        INSTALLED / name)


def _debians(name: str, root: Path, system: Path | None) -> Kernel:
    every = sorted((root / "lib/modules").iterdir())
    # Debian 12 has two series. The others have one, which moves on until the suite is released.
    [modules] = every if len(every) == 1 else (
        each for each in every if each.name.startswith(f"{name}."))
    return Kernel(name, root / f"boot/vmlinuz-{modules.name}", modules,
                  INSTALLED / modules.name / "build", root, system)


def _from_source(name: str, root: Path, system: Path | None) -> Kernel:
    series = ".".join(_debians(FROM_SOURCE[name], root, None).release.split(".")[:2])
    directory = _made_by("build-kernel", "uml" if name == UML else "debug", root, series)
    [modules] = (directory / "lib/modules").iterdir()
    return Kernel(name, directory / "vmlinuz", modules, modules / "build", root, system)


def _installed(modules: Path) -> Kernel:
    images = modules / "vmlinuz", Path(f"/boot/vmlinuz-{modules.name}")
    image = next((each for each in images if os.access(each, os.R_OK)), None)
    if not image:
        raise LabError(f"Linux {modules.name} has no image that you may read, such as {images[1]}")
    if not (modules / "build/Makefile").exists():
        raise LabError(f"Linux {modules.name} has no headers in {modules}/build: install them")
    return Kernel(modules.name, image, modules, modules / "build")


def _in_tree(tree: Path) -> Kernel:
    name = f"tree-{hashlib.sha256(bytes(tree)).hexdigest()[:12]}"
    staged = BUILD / f"{name}-modules"
    host.run("make", "-sC", tree, f"INSTALL_MOD_PATH={staged}", "modules_install")
    release = (tree / "include/config/kernel.release").read_text().strip()
    return Kernel(name, tree / IMAGE_IN_A_TREE, staged / "lib/modules" / release, tree)


def _made_by(script: str, *arguments: str | Path) -> Path:
    return Path(host.run(ROOT / "scripts" / script, *arguments, show_errors=True).strip())
