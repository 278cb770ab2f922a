"""A kernel's source for the report, with each line's time, stalls, findings and advice."""

import linecache
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tilewright.api.simulate import Simulation
from tilewright.ascend.sim.lines import Line

_CONTEXT = 3  # source lines on each side of one that has something in its margin
_LINE_LENGTH = 200
_PACKAGE = f"{Path(__file__).parents[2]}{os.sep}"


class Row(NamedTuple):
    number: int
    text: str
    follows_gap: bool
    costs: Sequence[Line]  # one for each pipe
    badges: Sequence[tuple[str, str]]  # "error", "warning" or "advice", and the kind


class Listing(NamedTuple):
    file: str
    critical: float  # microseconds
    is_ours: bool  # a part of the generator or of a reference kernel
    rows: Sequence[Row]


def listings(run: Simulation) -> list[Listing]:
    """One for each file, the costliest first."""
    costs: defaultdict[tuple[str, int], list[Line]] = defaultdict(list)
    badges: defaultdict[tuple[str, int], dict[tuple[str, str], None]] = defaultdict(dict)
    for line in run.lines:
        costs[line.file, line.line].append(line)
    for finding in run.findings:
        badges[finding.file, finding.line][finding.severity, finding.kind] = None
    for advice in run.advice:
        badges[advice.file, advice.line]["advice", advice.kind] = None
    marked: defaultdict[str, list[int]] = defaultdict(list)
    for file, number in sorted({*costs, *badges}):
        marked[file].append(number)

    def rows(file: str) -> Iterator[Row]:
        source = linecache.getlines(file)
        near = {n + step for n in marked[file] if n for step in range(-_CONTEXT, _CONTEXT + 1)}
        shown = near & set(range(1, len(source) + 1))
        for number in sorted(shown):
            text = source[number - 1].rstrip().expandtabs(4)[:_LINE_LENGTH]
            follows_gap = number - 1 not in shown and number > min(shown)
            yield Row(number, text, follows_gap, costs[file, number], list(badges[file, number]))

    found = [
        Listing(
            file,
            sum(line.critical for line in run.lines if line.file == file),
            file.startswith(_PACKAGE),
            list(rows(file)),
        )
        for file in marked
    ]
    return sorted((each for each in found if each.rows), key=lambda each: -each.critical)
