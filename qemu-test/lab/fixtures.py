# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The pytest plug-in: the tests of a kernel share one pair of guests, swept between them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import cycle

import pytest

from . import cli
from .cluster import SHORT_GID_TABLE, boot
from .guest import ONE_CPU_FIRST, Guest
from .kernel import KERNELS, MAIN, NEWEST, OLDEST

# Undo what a test may have made. Some of it goes by itself with the rest, hence `|| true`.
SWEEP = """
    shopt -s nullglob
    for space in /run/netns/*; do
        space=${space##*/}
        for device in $(ip netns exec $space ls /sys/class/infiniband); do
            ip netns exec $space rdma link del $device || true
        done
        ip netns del $space
    done
    for device in /sys/class/infiniband/*; do rdma link del ${device##*/} || true; done
    for link in /sys/class/net/*/; do
        link=${link%/}
        case ${link##*/} in lo | eth0) continue ;; esac
        ip link del ${link##*/} || true
    done
    for module in eth_ipoib ib_ipoib; do [ ! -d /sys/module/$module ] || rmmod $module; done
    ip link set eth0 mtu 1500 up
    while compgen -G '/sys/class/infiniband/*'; do sleep 0.1; done
"""

# Kernel arguments for the shared guests, but for --full. Each saves about a tenth of the time.
QUICK = f"mitigations=off init_on_alloc=0 {SHORT_GID_TABLE}"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--kernel", action="append", choices=KERNELS,
                     help="run on this kernel alone; may be repeated")
    parser.addoption("--driver", choices=("ours", "stock"), default="ours",
                     help="the driver under test")
    parser.addoption("--full", action="store_true", help="run the slow tests too")


def pytest_configure() -> None:
    cli.end_on_signals()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "kernel" in metafunc.fixturenames:
        metafunc.parametrize("kernel", metafunc.config.getoption("kernel") or KERNELS,
                             scope="session", indirect=True)


def _kernel_of(item: pytest.Item) -> str | None:
    kernel: str | None = item.callspec.params.get("kernel") if hasattr(item, "callspec") else None
    return kernel


def _can_run(item: pytest.Item, kernel: str | None) -> bool:
    only = item.get_closest_marker("kernels")
    if item.get_closest_marker("main"):
        return kernel in (MAIN, NEWEST)
    if only:
        return kernel in only.args
    return kernel != "debug" or "against_stock" not in getattr(item, "fixturenames", ())


def _wanted(item: pytest.Item, first_case: bool) -> bool:
    """The marks, as docs/testing.md gives them."""
    kernel = _kernel_of(item)
    full = item.config.getoption("full")
    if (item.get_closest_marker("full") and not full) or not _can_run(item, kernel):
        return False
    if kernel in (None, MAIN) or item.config.getoption("kernel"):
        return True
    booted = kernel in (OLDEST, NEWEST)
    if item.get_closest_marker("debug"):
        always = any(mark.kwargs.get("always") for mark in item.iter_markers("debug"))
        return bool(full) or (booted and first_case) or (kernel == "debug" and always)
    if item.get_closest_marker("kernels"):
        return bool(full) or booted or kernel == "debug"
    return bool(full) and booted


def group_of(item: pytest.Item) -> tuple[int, bool, bool, str]:
    """Kernel by kernel, and in each the tests that want the same guests side by side."""
    fixtures = getattr(item, "fixturenames", ())
    return ((None, *KERNELS).index(_kernel_of(item)), "own_boot" in fixtures,
            "against_stock" in fixtures, item.location[0])


@pytest.hookimpl(trylast=True)  # type: ignore[misc]
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=lambda item: (group_of(item), item.location[1] or 0))
    first_cases = {(item.location[:2], _kernel_of(item)): item for item in items[::-1]}.values()
    items[:] = [item for item in items if _wanted(item, item in first_cases)]


@pytest.hookimpl(trylast=True)  # type: ignore[misc]
def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """A run takes minutes, so show each failure as it happens, besides at the end."""
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)


class SharedPair:
    """Two guests, booted on demand, and again after a test has wrecked them.

    An emulated CPU spins while it waits for another that the host is not running, which triples
    the cost of loading a module or deleting an interface. So they have one CPU between tests.
    """

    def __init__(self, kernel: str, driver: str, append: str) -> None:
        self.driver = driver
        self._kernel = kernel
        self._append = append
        self._stack = ExitStack()
        self._guests: list[Guest] = []

    def lend(self, cpus: Sequence[int], *drivers: str) -> Iterator[list[Guest]]:
        """Lend the first guests, one for each driver, with rxe0 on eth0."""
        if not self._guests:
            self._guests = self._stack.enter_context(
                boot(self._kernel, [self.driver] * 2, append=f"{ONE_CPU_FIRST} {self._append}"))
        guests = self._guests[:len(drivers)]
        try:
            for guest, driver, count in zip(guests, drivers, cycle(cpus)):
                if guest.driver != driver:
                    guest.use_driver(driver)
                guest.add_rxe()
                guest.use_cpus(count)
            yield guests
            for guest in guests:
                guest.stop_jobs()
                guest.use_cpus(1)
            for job in [guest.start(SWEEP) for guest in guests]:
                job.wait()
        except Exception as error:
            self._guests = []
            self._stack.__exit__(type(error), error, error.__traceback__)
            raise

    def close(self) -> None:
        """Pass the verdict on the guests and end them."""
        self._guests = []
        self._stack.close()


@pytest.fixture(scope="session")
def kernel(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="session")
def shared_pair(kernel: str, pytestconfig: pytest.Config) -> Iterator[SharedPair]:
    shared = SharedPair(kernel, pytestconfig.getoption("driver"),
                        "" if pytestconfig.getoption("full") else QUICK)
    yield shared
    shared.close()


@pytest.fixture
def cpus(request: pytest.FixtureRequest) -> Sequence[int]:
    mark = request.node.get_closest_marker("cpus")
    return tuple(mark.args) if mark and not request.config.getoption("full") else [2]


@pytest.fixture
def guest(shared_pair: SharedPair, cpus: Sequence[int]) -> Iterator[Guest]:
    """One guest with rxe0 on eth0."""
    for [first] in shared_pair.lend(cpus, shared_pair.driver):
        yield first


@pytest.fixture
def pair(shared_pair: SharedPair, cpus: Sequence[int]) -> Iterator[list[Guest]]:
    """Two guests on a wire, each with rxe0 on eth0."""
    yield from shared_pair.lend(cpus, shared_pair.driver, shared_pair.driver)


@pytest.fixture
def against_stock(shared_pair: SharedPair, cpus: Sequence[int]) -> Iterator[list[Guest]]:
    """The same, but the second guest runs the stock driver."""
    yield from shared_pair.lend(cpus, shared_pair.driver, "stock")


@pytest.fixture
def own_boot(shared_pair: SharedPair) -> str:
    """Make way for a test that calls lab.boot() itself, and name the driver under test."""
    shared_pair.close()
    return shared_pair.driver
