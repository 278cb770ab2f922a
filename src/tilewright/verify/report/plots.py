"""The report's plots, each as an SVG image in a data address. An image can run no script."""

from __future__ import annotations

import base64
import functools
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tilewright.ascend.isa.operands import PIPES
from tilewright.ascend.sim.launch import Allocation
from tilewright.ascend.sim.tracks import Span
from tilewright.ir.dtypes import Array
from tilewright.verify.judge.errors import Errors, wide
from tilewright.verify.judge.outcome import printable
from tilewright.verify.judge.placement import Stores

P = ParamSpec("P")
BLUE, PALE, AMBER, RED, GREY = "#2f6fb2", "#9cc3e6", "#e0a030", "#cf222e", "#8c959f"
_POINTS = 5000  # of each colour; the worst are always among them
_VECTOR_BARS = 1500  # more than this are drawn as pixels
_LABEL = 22  # characters
_PIPE_ROLES = ("scalar", "vector", "loads", "stores")
_STYLE: Any = {
    "font.size": 11,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.fonttype": "none",  # the browser has glyphs for any name
    "svg.hashsalt": "tilewright",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
}


def _plot(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
    @functools.wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> str:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.filterwarnings("ignore", "Glyph")
            figure, image = Figure((5.2, 3.1), layout="constrained"), io.BytesIO()
            draw(figure.add_subplot(), *args, **kwargs)
            figure.savefig(image, format="svg", dpi=160, metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"

    return render


def _label(name: str) -> str:
    name = printable(name).replace("\n", " ")
    return name if len(name) <= _LABEL else f"{name[: _LABEL - 1]}…"


def _legend(axes: Axes, entries: dict[str, str]) -> None:
    marks = [Line2D([], [], color=colour, marker="s", linestyle="") for colour in entries.values()]
    place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    axes.legend(marks, entries, ncols=4, frameon=False, handletextpad=0, columnspacing=0.8, **place)


def _bars(axes: Axes, rows: Any, starts: Any, stops: Any, colours: Any) -> None:
    low, high = np.asarray(rows) - 0.4, np.asarray(rows) + 0.4
    corners = np.array([[starts, low], [starts, high], [stops, high], [stops, low]], float)
    bars = PolyCollection(list(corners.transpose(2, 0, 1)), facecolors=colours, linewidths=0)
    bars.set_rasterized(len(low) > _VECTOR_BARS)
    axes.add_collection(bars)


@_plot
def error_against(axes: Axes, name: str, values: Array, errors: Errors, wrong: Array) -> None:
    """A NaN or an infinity that should not be there has no size, and stands at the top."""
    x, ulps = wide(values), np.minimum(np.abs(errors.signed_ulps), 1e30)
    x = np.where(np.isfinite(x), x.clip(-1e300, 1e300), np.nan)
    unbounded = errors.clash | (np.isinf(errors.raw) != np.isinf(errors.raw_golden))
    top = max(1.0, float(ulps.max(initial=0, where=~unbounded)))
    ulps = np.where(unbounded, top * 1.5, ulps)
    groups = {
        "within the rule": (~wrong, BLUE, "."),
        "wrong": (wrong & ~unbounded, RED, "."),
        "NaN or inf": (wrong & unbounded, AMBER, "x"),
    }
    for chosen, colour, marker in groups.values():
        points = np.flatnonzero(chosen)
        if len(points) > _POINTS:
            worst = points[np.argpartition(ulps[points], -100)[-100:]]
            points = np.append(np.random.default_rng(0).choice(points, _POINTS), worst)
        size = 4 if len(points) > 50 else 8
        axes.plot(x[points], ulps[points], marker, color=colour, markersize=size, rasterized=True)
    if top > 20:
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.get_major_locator().set_params(numticks=6)  # type: ignore[call-arg]
    # If the inputs span many magnitudes, only the smallest quarter of them gets a linear scale.
    sizes = np.abs(x[np.abs(x) > 0])
    if sizes.size and sizes.max() > 1000 * (typical := np.percentile(sizes, 25)):
        linear = 10 ** np.ceil(np.log10(max(typical, sizes.max() / 1e80)))
        axes.set_xscale("symlog", linthresh=linear, linscale=np.log10(sizes.max() / linear) / 3 + 1)
        marks = [linear, 10 ** np.floor(np.log10(sizes.max()))]
        axes.set_xticks([sign * mark for mark in marks for sign in (-1, 1)])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set(xlabel=_label(name), ylabel="error in ulp", ylim=(0, top * (3 if top > 20 else 1.6)))
    _legend(axes, {label: colour for label, (chosen, colour, _) in groups.items() if chosen.any()})


@_plot
def tile_map(axes: Axes, stores: Stores, wrong: Array) -> None:
    """A row for each core, and in it a bar for each store, as long as what it stored."""
    order = np.lexsort([stores.tile, stores.core])
    cores, tiles, sizes = (
        each[order] for each in (stores.core, stores.tile, stores.stop - stores.start)
    )
    before = np.cumsum(sizes) - sizes
    starts = before - before[np.searchsorted(cores, cores)]
    # Each run's colour: tiles alternate between two, and the tail and the unstored have their own.
    kinds = np.select([cores < 0, stores.is_last[order] & (tiles > 0), tiles % 2 == 1], [3, 2, 1])
    colours, width = (BLUE, PALE, AMBER, GREY), (starts + sizes).max()
    # The runs of one strided store become one bar.
    first = np.flatnonzero(np.diff(cores, prepend=-2) | np.diff(tiles, prepend=-1))
    stops = starts[first] + np.add.reduceat(sizes, first)
    _bars(axes, cores[first], starts[first], stops, np.array(colours)[kinds[first]])
    if (elements := np.flatnonzero(wrong)).size:
        runs = stores.runs_of(elements)
        places = starts[np.argsort(order)[runs]] + elements - stores.start[runs]
        step = max(1, width // 150)
        rows, cells = np.unique(np.stack([stores.core[runs], places // step]), axis=1)
        _bars(axes, rows, cells * step, (cells + 1) * step, RED)
    axes.set(xlabel="elements stored", ylabel="core", xlim=(0, width * 1.01))
    axes.set_ylim(max(cores.max(), 3) + 0.6, cores.min() - 0.6)
    ticks = np.unique(cores[cores >= 0]).tolist()
    step = max(1, -(-len(ticks) // 8))
    ticks = [-1, *ticks[step // 2 :: step]] if cores[0] < 0 else ticks[::step]
    axes.set_yticks(ticks, ["none" if core < 0 else str(core) for core in ticks])
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    names = {0: "tile", 2: "last tile", 3: "never stored"}
    legend = {name: colours[kind] for kind, name in names.items() if kind in kinds}
    _legend(axes, legend | ({"wrong": RED} if elements.size else {}))


@_plot
def ub_layout(axes: Axes, buffers: Sequence[Allocation], ub_bytes: int) -> None:
    """The buffers of one queue share a row."""
    names = list(dict.fromkeys(buffer.name.split("[")[0] for buffer in buffers))
    rows = [names.index(buffer.name.split("[")[0]) for buffer in buffers]
    starts = np.array([buffer.start for buffer in buffers]) / 1024
    stops = starts + np.array([buffer.size for buffer in buffers]) / 1024
    shades = [(BLUE, PALE)[rows[:index].count(row) % 2] for index, row in enumerate(rows)]
    _bars(axes, rows, starts, stops, shades)
    axes.set_yticks(range(len(names)), list(map(_label, names)), fontsize=min(11, 140 / len(names)))
    axes.set(xlabel=f"address in KiB, of {ub_bytes / 1024:g}", ylim=(len(names) - 0.4, -0.6))
    axes.set_xlim(0, min(ub_bytes / 1024, stops.max() * 4) or 1)


@_plot
def timeline(axes: Axes, spans: Sequence[Span], microseconds: float) -> None:
    cast(Figure, axes.figure).set_size_inches(14, 2.1)
    for pipe, colour in zip(PIPES, (GREY, BLUE, AMBER, "#3a9a5c"), strict=True):
        if own := [(span.start, span.end) for span in spans if span.pipe is pipe]:
            starts, ends = np.array(own).T
            visible = np.maximum(ends, starts + microseconds / 1000)
            _bars(axes, np.full(len(own), int(pipe)), starts, visible, colour)
    labels = [f"{pipe.name} {role}" for pipe, role in zip(PIPES, _PIPE_ROLES, strict=True)]
    axes.set_yticks(range(len(PIPES)), labels)
    axes.set(xlabel="estimated µs", xlim=(0, microseconds), ylim=(len(PIPES) - 0.4, -0.6))
