# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A pytest plug-in by which two processes share the system tests, each with guests of its own.

Both collect the same list. One starts at its head and the other at its tail, so few guests are
booted twice. Each claims a test as it comes to it, and they stop where they meet.
"""

from collections.abc import Iterator
from itertools import chain, groupby, pairwise
from pathlib import Path

import pytest
from lab.fixtures import group_of


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--claims", type=Path, metavar="FOLDER",
                     help="run the tests that no other process has claimed in this folder")
    parser.addoption("--from-the-tail", action="store_true", help="claim the last tests first")


def _claimed(items: list[pytest.Item], claims: Path, from_the_tail: bool) -> Iterator[pytest.Item]:
    groups = [list(group) for _, group in groupby(items, group_of)]
    for item in chain(*(reversed(groups) if from_the_tail else groups)):
        try:
            (claims / str(items.index(item))).touch(exist_ok=False)
        except FileExistsError:
            continue
        yield item


def pytest_runtestloop(session: pytest.Session) -> bool | None:
    option = session.config.option
    if not option.claims or session.testsfailed:
        return None  # pytest's own loop, which also reports a failure to collect
    mine = _claimed(session.items, option.claims, option.from_the_tail)
    for item, following in pairwise(chain(mine, [None])):
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    return True
