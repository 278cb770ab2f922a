"""Every case's lead as one picture: a panel per size, a row per operator, a dot per case."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from tilewright.bench.runner import Outcome
from tilewright.bench.summary import CORE_ROW, by_size, lead
from tilewright.writing import replacing

_DTYPE_STYLES = {  # colour, marker, and offset within a row
    "float32": ("#2f6fb2", "o", -0.22),
    "float16": ("#e0a030", "s", 0.0),
    "bfloat16": ("#1a7f37", "^", 0.22),
    "float64": ("#8250df", "D", 0.4),
}


def save_plot(outcomes: Sequence[Outcome], machine: dict[str, Any], path: Path) -> None:
    leads = [(outcome.case, value) for outcome in outcomes if (value := lead(outcome))]
    sizes = list(dict.fromkeys(outcome.case.size for outcome in outcomes))
    operators = list(dict.fromkeys(outcome.case.operator for outcome in outcomes))
    figure = Figure((3 + 2.3 * len(sizes), 1.5 + 0.36 * len(operators)), layout="constrained")
    panels = figure.subplots(1, len(sizes), sharex=True, sharey=True, squeeze=False)[0]
    headline = {r["size"]: r["mean_lead"] for r in by_size(outcomes) if r["operators"] == CORE_ROW}
    for size, panel in zip(sizes, panels, strict=True):
        for dtype, (colour, marker, offset) in _DTYPE_STYLES.items():
            if dots := [
                (value, operators.index(case.operator) + offset)
                for case, value in leads
                if (case.size, case.dtype) == (size, dtype)
            ]:
                across, down = zip(*dots, strict=True)
                panel.plot(across, down, marker, color=colour, markersize=4, alpha=0.8, label=dtype)
        panel.axvline(1, color="#cf222e", linewidth=1)
        mean = f"\ncore operators: {headline[size]:.1f}×" if headline.get(size) else ""
        panel.set(title=f"{size} elements{mean}", xscale="log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_minor_locator(NullLocator())
        panel.xaxis.set_major_formatter("{x:g}×")
        panel.grid(color="#e6e9ed")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(operators)), operators, parse_math=False)
    panels[0].set_ylim(len(operators) - 0.4, -0.6)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    where = machine.get("gpu") or f"{machine['cpu']}, {machine['threads']} threads"
    figure.supxlabel(f"The fastest peer's time over Tilewright's ({where})", fontsize="medium")
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=110)
