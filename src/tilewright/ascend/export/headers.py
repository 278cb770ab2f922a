"""The shared headers: code that is the same for all operators, and so in every export that uses it.

A header's functions are the `SharedFunction`s that tile programs call, traced here with no
operator in hand. What has no such function, because it is the printer's own vocabulary, is in the
header's template. A file gets the headers whose names it mentions.

Their namespaces and guards end in Tilewright's version, because one library may link operators that
two versions have exported, whose structs differ. Operators use an alias without it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from jinja2 import Environment

from tilewright._version import __version__
from tilewright.ascend.export import shared_code, text
from tilewright.ascend.export.formatting import tidy
from tilewright.ascend.lower import costs, extents, folds, rectangle_tiling, runs, totals
from tilewright.ascend.lower.views import table, tile_search, weighing
from tilewright.ascend.program.constants import NAMED
from tilewright.ascend.program.shared import SharedFunction

_ARITHMETIC = ("AlignDown", "AlignUp", "CeilDiv", "Max", "Min")
_NAMESPACES = {True: "TwHost", False: "TwKernel"}


class Header(NamedTuple):
    name: str
    on_host: bool
    includes: tuple[Header, ...] = ()
    parts: tuple[SharedFunction | type, ...] = ()  # functions and structs, each after what it uses
    by_hand: tuple[str, ...] = ()  # what its template defines
    constants: tuple[str, ...] = ()  # those that it defines even if it does not use them


_HOST_MATH = Header("tw_host_math.h", True, by_hand=(*_ARITHMETIC, "Fill"), constants=("MAX_RANK",))
_CORES = Header(
    "tw_core_split.h",
    True,
    (_HOST_MATH,),
    (costs.Hardware, costs.Costs, costs.FastestCoreCount, runs.RunCapacity, runs.RunTileLength),
    constants=("REQUEST_BYTES",),
)
_RECTANGLES = Header(
    "tw_rectangles.h",
    True,
    (_CORES,),
    (
        extents.MarkBreaks,
        extents.MergeAxes,
        extents.FindStrides,
        extents.CountElements,
        rectangle_tiling.Tile,
        rectangle_tiling.TileCapacity,
        rectangle_tiling.RowsThatFit,
        rectangle_tiling.Balanced,
        rectangle_tiling.SizeTile,
        rectangle_tiling.CountTiles,
    ),
)
_WINDOWS = Header(
    "tw_windows.h",
    True,
    (_RECTANGLES,),
    (
        table.MergeWindowAxes,
        table.SwapExtents,
        weighing.Candidate,
        weighing.BusBytes,
        weighing.IsTransposed,
        weighing.WeighCopy,
        weighing.WeighTake,
        weighing.WeighTile,
        tile_search.EstimateCycles,
        tile_search.Choice,
        tile_search.SearchSizes,
        tile_search.SearchTile,
    ),
)
_KERNEL_MATH = Header(
    "tw_kernel_math.h",
    False,
    by_hand=_ARITHMETIC,
    constants=("BITS_PER_BYTE", "WORD_BYTES", "BLOCK_BYTES", "LANES"),
)
_REDUCE = Header(
    "tw_reduce.h",
    False,
    (_KERNEL_MATH,),
    (folds.ReduceColumns, folds.ReduceBlocks, folds.ReduceRows, totals.Apply, totals.Carry),
    by_hand=("Op",),
)
_MERGE = Header("tw_merge.h", False, (_REDUCE,), (totals.MergeTotals,))
HEADERS = {
    each.name: each
    for each in (_HOST_MATH, _CORES, _RECTANGLES, _WINDOWS, _KERNEL_MATH, _REDUCE, _MERGE)
}


class Needs(NamedTuple):
    """What a file must say before some code."""

    includes: str
    declarations: str  # for the operator's namespace


def needs(code: str, on_host: bool, before: str = "", own: Collection[str] = ()) -> Needs:
    """`before` is code whose needs are met already, and `own` has names that the file defines."""
    words, met = text.identifiers(code) - set(own), text.identifiers(before)
    side = [header for header in HEADERS.values() if header.on_host == on_host]
    # A constant alone is not worth a header.
    wanted = [header for header in side if (words | met).intersection(_functions(header))]
    offered = {name for header in wanted for name in _offered(header)}
    outermost = [each for each in wanted if not any(each in _included(other) for other in wanted)]
    used = sorted((words - met) & offered, key=lambda name: (name.isupper(), name))
    usings = ", ".join(f"{_NAMESPACES[on_host]}::{name}" for name in used)
    return Needs(
        "".join(f'#include "{header.name}"\n' for header in outermost),
        f"using {usings};\n" * bool(used) + _definitions(words - met - offered),
    )


def header_files(files: Mapping[str, str], templates: Environment) -> dict[str, str]:
    """The headers that `files` include, each beside the file that does."""
    found = {}
    for path, content in files.items():
        folder = path.rpartition("/")[0]
        for name in re.findall(r'^#include "(\w+\.h)"$', content, re.MULTILINE):
            for header in (HEADERS[name], *_included(HEADERS[name])) if name in HEADERS else ():
                found[f"{folder}/{header.name}"] = _render(header, templates)
    return found


def _render(header: Header, templates: Environment) -> str:
    content = templates.get_template(f"shared/{header.name}.j2").render(
        header=header,
        alias=_NAMESPACES[header.on_host],
        suffix="_" + re.sub(r"\W", "_", __version__),
        constants=_definitions(_constants(header)),
        code=_code(header),
    )
    return tidy(content)


def _included(header: Header) -> Iterator[Header]:
    for each in header.includes:
        yield each
        yield from _included(each)


def _functions(header: Header) -> list[str]:
    own = (part.__name__ if isinstance(part, type) else part.name for part in header.parts)
    return [*header.by_hand, *own]


def _offered(header: Header) -> set[str]:
    return {
        n for each in (header, *_included(header)) for n in (*_functions(each), *_constants(each))
    }


@cache
def _code(header: Header) -> str:
    return "\n\n".join(shared_code.print_part(part, header.on_host) for part in header.parts)


@cache
def _constants(header: Header) -> set[str]:
    used = text.identifiers(_code(header)).intersection(NAMED).union(header.constants)
    return used.difference(*map(_constants, _included(header)))


def _definitions(names: Collection[str]) -> str:
    return "".join(
        f"constexpr int64_t {name} = {int(NAMED[name])}; // {NAMED[name].note}\n"
        for name in sorted(names)
        if name in NAMED
    )
