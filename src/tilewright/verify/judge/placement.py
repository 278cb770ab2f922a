"""Placing a mismatch: which element, which inputs, and which core and tile stored it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewright.api.simulate import Simulation
from tilewright.ir.dtypes import Array
from tilewright.ir.shapes import broadcast
from tilewright.verify.judge.errors import Errors, wide
from tilewright.verify.judge.outcome import Mismatch
from tilewright.verify.judge.references import in_a_row
from tilewright.verify.subject import members


class Stores(NamedTuple):
    """An output, with its members in a row, as runs of elements that one instruction stored."""

    start: Array
    stop: Array
    core: Array  # -1 where nothing was stored
    tile: Array  # the number of the store among its core's, from 0
    is_last: Array  # of its core's stores

    @staticmethod
    def of(simulation: Simulation | None, output: int, arrays: Sequence[Array]) -> Stores | None:
        launches = simulation.launches if simulation else ()
        tables = [
            (table, number)
            for number, launch in enumerate(launches)
            for table in (launch.stores[output] if launch.stores else ())
            if len(table)
        ]
        sizes = [array.size for array in arrays if array.size]
        if not sizes or len(tables) != len(sizes):
            return None
        offsets = np.cumsum([0, *sizes])
        # A table's rows are (first element, core, access). Later launches get later accesses.
        start, core, access = np.concatenate(
            [
                table + np.array([offset, 0, launch << 32])
                for (table, launch), offset in zip(tables, offsets, strict=False)
            ]
        ).T
        tile, is_last = np.zeros_like(core), np.zeros(core.shape, bool)
        for each in np.unique(core):
            own = core == each
            tile[own] = np.unique(access[own], return_inverse=True)[1]
            is_last[own] = tile[own] == tile[own].max()
        return Stores(start, np.append(start[1:], offsets[-1]), core, tile, is_last)

    def runs_of(self, elements: Array) -> Array:
        return np.searchsorted(self.start, elements, side="right") - 1

    def describe(self, elements: Array) -> str:
        runs = np.unique(self.runs_of(elements))
        cores, tiles = np.unique(self.core[runs]), np.unique(self.tile[runs])
        if cores[0] < 0:
            return "never stored by any core" if len(cores) == 1 else "some never stored"
        everyone = len(np.unique(self.core[self.core >= 0]))
        who = f"on {_numbered('core', cores)}" + f" of {everyone}" * (len(cores) < everyone)
        several_tiles = bool(self.tile[np.isin(self.core, cores)].any())
        if several_tiles and self.is_last[runs].all():
            return f"{who}, only in the last tile (the tail)"
        return f"{who}, {_numbered('tile', tiles)}"


def _numbered(noun: str, numbers: Array) -> str:
    if len(numbers) == 1:
        return f"{noun} {numbers[0]}"
    if len(numbers) <= 4:
        return f"{noun}s {', '.join(map(str, numbers))}"
    gaps = numbers[-1] - numbers[0] >= len(numbers)
    return f"{len(numbers)} of the " * bool(gaps) + f"{noun}s {numbers[0]} to {numbers[-1]}"


def lined_up(
    inputs: Mapping[str, Array | list[Array] | None], arrays: Sequence[Array]
) -> dict[str, Array]:
    """The inputs that have a value for each element of an output, in a row as it is."""
    found = {}
    for name, given in inputs.items():
        if given is None:
            continue
        group = members(given) if isinstance(given, list) else [given] * len(arrays)
        pairs = list(zip(group, arrays, strict=False))
        if len(group) == len(arrays) and all(
            broadcast([g.shape, a.shape]) == a.shape for g, a in pairs
        ):
            found[name] = in_a_row([np.broadcast_to(g, a.shape) for g, a in pairs])
    return found


def _number(value: Any) -> float:
    """An integer stays one, as a float would not tell large neighbours apart."""
    return int(value) if isinstance(value, np.integer) else float(value)


def place(
    name: str,
    arrays: Sequence[Array],
    is_list: bool,
    expected: Array,
    wrong: Array,
    inputs: Mapping[str, Array | list[Array] | None],
    stores: Stores | None,
) -> Mismatch:
    """`arrays` are one output's members. `expected` and `wrong` have them in a row."""
    elements = np.flatnonzero(wrong)
    actual = in_a_row(arrays)
    errors = Errors(actual[elements], expected[elements])
    worst = int(elements[np.argmax(np.where(errors.clash, np.inf, errors.relative))])
    ends = np.cumsum([array.size for array in arrays])
    member = int(np.searchsorted(ends, worst, side="right"))
    index = np.unravel_index(worst - ends[member] + arrays[member].size, arrays[member].shape)
    beside = lined_up(inputs, arrays)
    at_wrong = {each: wide(values[elements]) for each, values in beside.items()}
    words = [stores.describe(elements)] if stores else []
    if len(elements) < wrong.size and elements[0] == wrong.size - len(elements):
        words.append("at the very end (the tail)")
    run = int(stores.runs_of(np.array(worst))) if stores else 0
    stored = stores is not None and stores.core[run] >= 0
    return Mismatch(
        f"{name}[{member}]" if is_list else name,
        len(elements),
        wrong.size,
        tuple(map(int, index)),
        _number(actual[worst]),
        _number(expected[worst]),
        {each: _number(values[worst]) for each, values in beside.items()},
        {
            each: (float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))
            for each, values in at_wrong.items()
        },
        ", ".join(words),
        int(stores.core[run]) if stores and stored else None,
        int(stores.tile[run]) if stores and stored else None,
        member,
    )
