# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A benchmark runs in a setting, and gives a figure for each of its rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from statistics import median

from lab import Guest, host
from lab.topology import End


@dataclass(frozen=True)
class Setting:
    name: str
    build: Callable[[list[Guest]], AbstractContextManager[list[End]]]
    nodes: int = 1
    crosses_link: bool = True


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    table: str
    less_is_better: bool = False
    against: str = ""  # the row that this one is compared with, in place of the stock driver
    # How many times better ours must be; with nothing to compare, what it must reach.
    floor: float | None = None
    every_round: bool = False  # the gain is that of the worst round, not the median
    ceilings: tuple[str, ...] = ()  # the rows that bound this one


@dataclass(frozen=True)
class Benchmark:
    setting: Setting
    measure: Callable[[End, End, int], Sequence[float]]  # server, client, seconds
    rows: tuple[Row, ...]
    drivers: tuple[str, ...] = ("stock", "ours")

    def run(self, guests: list[Guest], seconds: int, results: "Results",
            watch: Callable[[Guest], AbstractContextManager[object]] = nullcontext) -> None:
        """Once, with the driver that the guests use."""
        driver = guests[0].driver
        with self.setting.build(guests) as (server, client), watch(guests[0]):
            figures = self.measure(server, client, seconds)
        for row, figure in zip(self.rows, figures, strict=True):
            results.samples[row][driver].append(figure)
            host.say(f"{driver}: {row.name}: {figure:.1f} {row.unit}")


class Results:
    def __init__(self) -> None:
        self.samples: dict[Row, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def rows(self, table: str) -> list[Row]:
        return [row for row in self.samples if row.table == table]

    def median(self, row: Row, driver: str = "ours") -> float:
        return median(self.samples[row][driver])

    def gain(self, row: Row) -> float | None:
        """The median of the rounds' ratios, since a host's speed changes from round to round."""
        if row.against:
            [base] = (samples["ours"] for other, samples in self.samples.items()
                      if other.name == row.against)
        elif not (base := self.samples[row].get("stock", [])):
            return None
        ratios = [theirs / ours if row.less_is_better else ours / theirs
                  for ours, theirs in zip(self.samples[row]["ours"], base, strict=True)]
        return min(ratios) if row.every_round else median(ratios)

    def missed(self, row: Row) -> bool:
        if "siw" in self.samples[row] and self.median(row) < self.median(row, "siw"):
            return True
        if row.floor is None:
            return False
        if (gain := self.gain(row)) is not None:
            return gain < row.floor
        return self.median(row) > row.floor if row.less_is_better else self.median(row) < row.floor

    def ceiling(self, row: Row) -> Row | None:
        """The lowest of those that apply."""
        applying = [other for other in self.samples if other.name in row.ceilings]
        return min(applying, key=self.median) if applying else None
