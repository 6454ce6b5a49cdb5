# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""This tree against a revision of it: has any row got worse?

Emulation drifts, so each benchmark runs in pairs, one driver straight after the other, and each
pair starts with the driver that ended the last. A row's ratio is the median of its pairs' ratios.
Noise alone puts some row of so many down, so a benchmark with such a row is given many more
pairs. It runs them all: to stop once the row recovers would favour this tree.
"""

import json
from statistics import median

from lab import Guest

from . import report
from .model import Benchmark, Results, Row

BASE = "base"  # the revision's driver, to the lab
LEAST = 0.9  # the ratio under which a row is down
MOST_PAIRS = 11


def _ratios(results: Results, row: Row) -> list[float]:
    """How many times better ours was, in each pair."""
    samples = results.samples[row]
    return [base / ours if row.less_is_better else ours / base
            for ours, base in zip(samples["ours"], samples[BASE], strict=True)]


def down(results: Results, row: Row) -> bool:
    return median(_ratios(results, row)) < LEAST


def run(guests: list[Guest], benchmark: Benchmark, pairs: int, seconds: int,
        results: Results) -> None:
    drivers = [BASE, "ours"]
    for pair in range(max(pairs, MOST_PAIRS)):
        if pair == pairs and not any(down(results, row) for row in benchmark.rows):
            break
        for driver in drivers:
            for guest in guests:
                guest.use_driver(driver)
            benchmark.run(guests, seconds, results)
        drivers.reverse()


def markdown(results: Results, revision: str) -> str:
    def cells(results: Results, row: Row) -> dict[str, str]:
        ratios = _ratios(results, row)
        return {
            "Work": row.name,
            "Unit": row.unit,
            f"{revision}: median (range)": report.spread(results.samples[row][BASE]),
            "This tree: median (range)": report.spread(results.samples[row]["ours"]),
            "Times better": report.spread(ratios, digits=2),
            "Pairs": str(len(ratios)),
            "Verdict": "DOWN" if down(results, row) else "",
        }

    return report.markdown(results, cells)


def as_json(results: Results, revision: str) -> str:
    return json.dumps([
        {"table": row.table, "work": row.name, "unit": row.unit, "against": revision,
         "samples": samples, "times_better": median(_ratios(results, row)),
         "down": down(results, row)}
        for row, samples in results.samples.items()], indent=2, ensure_ascii=False)
