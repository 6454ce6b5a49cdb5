# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The figures, as Markdown tables and as JSON."""

import json
from collections.abc import Callable
from statistics import median

from .model import Results, Row


def spread(figures: list[float] | None, digits: int = 1) -> str:
    if not figures:
        return ""
    form = f",.{digits}f"
    return f"{median(figures):{form}} ({min(figures):{form}} to {max(figures):{form}})"


def _cells(results: Results, row: Row) -> dict[str, str]:
    gain, ceiling = results.gain(row), results.ceiling(row)
    return {
        "Work": row.name,
        "Unit": row.unit,
        "Stock: median (range)": spread(results.samples[row].get("stock")),
        "siw: median (range)": spread(results.samples[row].get("siw")),
        "Ours: median (range)": spread(results.samples[row].get("ours")),
        "Times better": f"{gain:.2f}" if gain else "",
        "Than": row.against,
        "Target": " ".join([*([f"{row.floor:.3g}"] if row.floor else []),
                            *(["MISSED"] if results.missed(row) else [])]),
        "Of the lowest ceiling":
            f"{results.median(row) / results.median(ceiling):.0%} of {ceiling.name} "
            f"({results.median(ceiling):,.0f})" if ceiling else "",
    }


def _table(lines: list[dict[str, str]]) -> str:
    columns = [[heading, *(line[heading] for line in lines)]
               for heading in lines[0] if any(line[heading] for line in lines)]
    for column in columns:
        width = max(map(len, column))
        column[:] = [text.ljust(width) for text in column]
        column.insert(1, "-" * width)
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns))


def markdown(results: Results, cells: Callable[[Results, Row], dict[str, str]] = _cells) -> str:
    return "\n".join(
        f"{table}\n\n{_table([cells(results, row) for row in results.rows(table)])}"
        for table in dict.fromkeys(row.table for row in results.samples))


def as_json(results: Results) -> str:
    return json.dumps([
        {"table": row.table, "work": row.name, "unit": row.unit, "samples": samples,
         "times_better": results.gain(row), "target": row.floor, "missed": results.missed(row)}
        for row, samples in results.samples.items()], indent=2, ensure_ascii=False)
