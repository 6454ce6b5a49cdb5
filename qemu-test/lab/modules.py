# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our modules, built for a guest's kernel in a copy of the sources under build/."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from . import host
from .errors import LabError
from .kernel import Kernel
from .paths import BUILD, ROOT

SOURCES = ("Makefile", "Kbuild", "dkms.conf", "drivers", "include", "kunit", "scripts")
CCACHE = "/usr/lib/ccache"  # its stand-ins for the compilers, if it is installed


def tree(kernel: Kernel, source: Path = ROOT) -> Path:
    return BUILD / kernel.name if source == ROOT else source.with_name(kernel.name)


def export(revision: str) -> Path:
    """The sources at a git revision, as a `source` for the functions here."""
    try:
        commit = host.run("git", "-C", ROOT, "rev-parse", "--quiet", "--verify", "--end-of-options",
                          f"{revision}^{{commit}}").strip()
    except LabError:
        raise LabError(f"git knows no revision {revision}") from None
    source = BUILD / "revisions" / commit / "source"
    source.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
        host.run("git", "-C", ROOT, "archive", f"--output={archive.name}", commit)
        host.run("tar", "-xf", archive.name, "-C", source)
    return source


def make(kernel: Kernel, *arguments: str, source: Path = ROOT,
         watch: Callable[[str], None] = lambda line: None) -> str:
    """Bring the kernel's copy of the sources up to date, run make there, return its output."""
    directory = tree(kernel, source)
    directory.mkdir(parents=True, exist_ok=True)
    with host.locked(directory, f"another build for {kernel.name}"):
        # What git ignores is a product of a build: rsync neither copies nor deletes it.
        # A file is copied when its contents differ, and is then newer than its object.
        host.run("rsync", "--recursive", "--links", "--perms", "--checksum", "--delete",
                 f"--exclude-from={ROOT}/.gitignore", *(f"--include=/{name}" for name in SOURCES),
                 "--exclude=/*", f"{source}/", directory)
        kunit = ["RXEPP_KUNIT=1"] if kernel.debug else []
        cross = ["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"] if kernel.arm64 else []
        cross += ["ARCH=um"] if kernel.uml else []
        return host.run("env", f"PATH={CCACHE}:{host.ENVIRONMENT['PATH']}",
                        "make", f"-j{os.cpu_count()}", f"KDIR={kernel.headers}",
                        *kunit, *cross, *arguments, root=kernel.builder, folder=directory,
                        watch=watch)


class Progress:
    """Follows kbuild's lines. A build that has nothing to do says nothing."""

    STEP = 10  # files

    def __init__(self, kernel: Kernel, source: Path) -> None:
        self._opening = f"building the modules for {kernel.release} in {tree(kernel, source)}"
        folders = [*source.glob("drivers/**/linux"),
                   *(source.glob("kunit/*") if kernel.debug else ())]
        # A module's C++ is compiled as one file.
        self._files = sum(1 + len([*folder.glob("*.c")]) for folder in folders)
        self._begun = 0

    def __call__(self, line: str) -> None:
        if not re.match(r" *(CC|CXX) \[M\] .*(?<!\.mod)(?<!-common)\.o$", line):
            return
        if self._begun == 0:
            host.say(self._opening)
        self._begun += 1
        if self._begun % self.STEP == 0:
            host.say(f"  compiling file {self._begun} of at most {self._files}")


def build(kernel: Kernel, destination: Path, source: Path = ROOT) -> None:
    """Leave the modules in `destination`, where a later build cannot change them."""
    for line in make(kernel, source=source, watch=Progress(kernel, source)).splitlines():
        if "warning" in line.lower():
            host.say(line)
    for module in tree(kernel, source).glob("*.ko"):
        shutil.copy(module, destination)


def stock(kernel: Kernel) -> list[Path]:
    """The modules that ours replace. Where ours are installed, modprobe would not take them."""
    folder = kernel.modules / "kernel/drivers/infiniband"
    return [*folder.glob("sw/rxe/*.ko*"), *folder.glob("ulp/ipoib/*.ko*")]


def spare_depmod(kernel: Kernel) -> str:
    """A guest's script that hides the thousands of modules that have no bearing on ours."""
    return f"""
        for folder in /lib/modules/{kernel.release}/kernel/{{sound,fs/*,drivers/*}}/; do
            [[ $folder =~ /(infiniband|configfs)/$ ]] || mount -t tmpfs tmpfs $folder
        done"""


def modprobe_rules(files: Iterable[Path], guest_folder: Path | None = None,
                   also_needs: dict[str, str] | None = None,
                   root: Path = Path("/")) -> dict[str, str]:
    """For each module, modprobe.d lines that put it in its namesake's place.

    Installing them would do the same, but depmod takes minutes under emulation.
    """
    rules = {}
    for module in sorted(files):
        name = module.name.partition(".")[0]
        in_guest = (guest_folder or "/" / module.parent.relative_to(root)) / module.name
        needs = host.run("modinfo", "--field=depends", module).strip().replace(",", " ")
        needs = f"{needs} {(also_needs or {}).get(name, '')}".strip()
        prepare = f"modprobe -a {needs} && " if needs else ""
        aliases = host.run("modinfo", "--field=alias", module).split()
        rules[name] = "\n".join([
            f"install {name} {prepare}insmod {in_guest} $CMDLINE_OPTS",
            *(f"alias {alias} {name}" for alias in aliases)])
    return rules
