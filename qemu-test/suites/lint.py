# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The linters. Each counts as one test, and fails if it has nothing to look at."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from lab import BUILD, ROOT, STOCK_KERNELS, LabError, host, kernel, modules, verbs
from lab.paths import CACHE

from . import tidy, unit
from .outcome import Outcome

LICENCE = "SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB"
NOT_SOURCE = re.compile(r"\.(md|svg|json)$|^\.gitignore$|^LICENSES?\b|^debian/(?!rules|.*inst$)")
INCLUDE = re.compile(r'^#\s*include [<"](.*)[>"]', re.MULTILINE)
LAYERS = {
    "infiniband/sw/rxe": (
        "wire", "faults", "paging", "objects", "path", "transport", "runner", "subnet", "accel",
        "linux"),
    "infiniband/ulp/ipoib": ("link", "linux"),
    "net/eipoib": ("translate", "linux"),
}


@cache
def _heads() -> dict[str, str]:
    """The first two lines of each file of the project."""
    listed = host.run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    return {name: "\n".join((ROOT / name).read_text(errors="replace").splitlines()[:2])
            for name in listed.splitlines() if (ROOT / name).is_file()}


def _files(name: str, head: str = "$^") -> list[Path]:
    """The files whose name, or else whose first line, matches."""
    found = [ROOT / file for file, text in _heads().items()
             if re.search(name, file) or (text and re.match(head, text))]
    if not found:
        raise LabError("found no file to check")
    return found


def _python() -> list[Path]:
    return _files(r"\.py$", r"#!.*python")


def _root() -> Path:
    """The linters are those of one suite, since no two versions agree."""
    return kernel.suite_root(kernel.SUITES[kernel.MAIN])


def _run(*argv: str | Path) -> None:
    host.run(*argv, root=_root())


def _reject(findings: list[str]) -> None:
    if findings:
        raise LabError("\n".join(findings))


def spdx() -> None:
    _reject([f"{file}: lacks {LICENCE}" for file, head in _heads().items()
             if LICENCE not in head and not NOT_SOURCE.search(file)])


def layers() -> None:
    """A folder of a module includes only from itself and those before it."""
    findings = []
    for module, order in LAYERS.items():
        for position, layer in enumerate(order):
            findings += [f"{file}: {layer} may not include {name}"
                         for file in _files(f"^drivers/{module}/{layer}/")
                         for name in INCLUDE.findall(file.read_text())
                         if ".." in name or name.partition("/")[0] in order[position + 1:]]
    _reject(findings)


def transport() -> None:
    """rxe's transport knows no link layer and no scheduling rule."""
    forbidden = r"\b(?:[Ee]nvelope|Icrc|vlan|rxe_lane|rxe_host_qp_schedule|rxe_host_qp_set_timer)\b"
    _reject([f"{file}: may not use {name}"
             for file in _files("^drivers/infiniband/sw/rxe/transport/")
             for name in re.findall(forbidden, file.read_text())])


def shellcheck() -> None:
    _run("shellcheck", *_files(r"\.sh$", r"#!.*\b(ba)?sh\b"))


def ci_recipes() -> None:
    """The files that other people's CI runs: their form, and the shell commands in them."""
    _run("yamllint", "--strict", "-d", "{extends: default, rules: {line-length: {max: 100}}}",
         *_files(r"\.yml$"))
    for name, command in (r"^action\.yml$", r"^ +run: (.*)"), ("^Containerfile$", r"^RUN (.*)"):
        [file] = _files(name)
        if not (commands := re.findall(command, file.read_text().replace("\\\n", ""), re.M)):
            raise LabError(f"found no command in {file}")
        script = BUILD / f"{file.name}.sh"
        script.write_text("\n".join(commands))
        _run("shellcheck", "--shell=sh", script)


def flake8() -> None:
    _run("flake8", f"--config={ROOT}/.flake8", *_python())


def mypy() -> None:
    _run("mypy", f"--config-file={ROOT}/qemu-test/mypy.ini", f"--cache-dir={CACHE}/mypy",
         *(file for file in _python() if "tests" not in file.relative_to(ROOT).parts))


def clang_format() -> None:
    _run("clang-format", "--dry-run", "--Werror", *_files(r"\.[ch]pp$"))


def _configure_verbs() -> Path:
    """With the verbs headers of a later suite for the program that needs them, and no others."""
    tree = BUILD / "verbs-lint"
    later = kernel.suite_root(kernel.SUITES[kernel.NEWEST]) / "usr/include/infiniband"
    shutil.copytree(later, tree / "include/infiniband", dirs_exist_ok=True)
    host.configure(verbs.SOURCE, tree, f"-DNEW_VERBS_INCLUDE={tree}/include", root=_root())
    return tree


def clang_tidy() -> None:
    """Every C++ file that is compiled for the host: the product strictly, the tests lightly."""
    def findings(tree: Path, command: dict[str, str]) -> str:
        product = Path(command["file"]).relative_to(ROOT).parts[0] in ("drivers", "switch")
        checks = ROOT / (".clang-tidy" if product else "scripts/clang-tidy-tests.yaml")
        return tidy.findings(tree, command, checks, _root())

    unit.configure()
    programs = _configure_verbs()
    files = {command["file"]: (tree, command) for tree in (unit.TREE, programs)
             for command in json.loads((tree / "compile_commands.json").read_text())}
    if not files:
        raise LabError("found no file to check")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        _reject(list(filter(None, pool.map(findings, *zip(*files.values())))))


def warnings(name: str) -> None:
    """A build from nothing, since a warning is printed only once. ccache repeats it."""
    target = kernel.to_build_for(name)
    shutil.rmtree(modules.tree(target), ignore_errors=True)
    _reject([line for line in modules.make(target).splitlines() if "warning" in line.lower()])


def circles() -> None:
    """No C file of ib_ipoib needs one that needs it in turn."""
    target = kernel.to_build_for(kernel.MAIN)
    modules.make(target)
    folder = modules.tree(target) / "drivers/infiniband/ulp/ipoib/linux"
    symbols = re.findall(r"(\w+)\.o: *\w* +([A-Z]) (\w+)",
                         host.run("nm", "-A", *folder.glob("*.o")))
    homes = {name: file for file, kind, name in symbols if kind != "U"}
    order = TopologicalSorter[str]()
    for file, kind, name in symbols:
        if kind == "U" and name in homes:
            order.add(file, homes[name])
    try:
        if not [*order.static_order()]:
            raise LabError("found no file to check")
    except CycleError as error:
        raise LabError(f"each of these is needed by the next: {error.args[1]}") from None


def sparse() -> None:
    target = kernel.to_build_for(kernel.MAIN)
    lines = modules.make(target, "C=2").splitlines()
    if not any(line.lstrip().startswith("CHECK") for line in lines):
        raise LabError("\n".join(("sparse checked no file", *lines)))
    _reject([line for line in lines
             if re.search(": (warning|error): ", line) and not line.startswith("/usr/src/")])


LINTERS: dict[str, Callable[[], None]] = {
    "SPDX lines": spdx,
    "layers": layers,
    "transport": transport,
    "shellcheck": shellcheck,
    "CI recipes": ci_recipes,
    "flake8": flake8,
    "mypy": mypy,
    "clang-format": clang_format,
    "clang-tidy": clang_tidy,
    **{f"no warning on {name}": partial(warnings, name) for name in STOCK_KERNELS},
    "circles": circles,
    "sparse": sparse,
}


def run() -> Iterator[Outcome]:
    BUILD.mkdir(exist_ok=True)
    for suite in kernel.MAIN, kernel.NEWEST:
        kernel.suite_root(kernel.SUITES[suite])  # or the builds would unpack lesser roots too
    for name, linter in LINTERS.items():
        print(name, flush=True)
        try:
            linter()
        except LabError as error:
            yield Outcome(name, False, str(error))
        else:
            yield Outcome(name, True)
