"""Filling in the report's template. Every value is escaped there."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from tilewright._version import __version__
from tilewright.api.simulate import Estimate, Simulation
from tilewright.ascend.sim.advice.weighing import Advice
from tilewright.ascend.sim.tracks import spans_of
from tilewright.verify.judge.comparison import Trial
from tilewright.verify.judge.errors import Errors
from tilewright.verify.judge.outcome import Outcome, printable
from tilewright.verify.judge.placement import Stores, lined_up
from tilewright.verify.judge.references import in_a_row
from tilewright.verify.one_run import Judged
from tilewright.verify.report import plots
from tilewright.verify.report.listing import Listing, listings
from tilewright.verify.result import CheckResult
from tilewright.writing import replacing

_CONTEXT = 2  # source lines on each side of a finding
_LINE_LENGTH = 200
_INPUTS_PLOTTED = 2


class Plot(NamedTuple):
    title: str
    image: str
    is_wide: bool = False


class Exhibit(NamedTuple):
    """One run, in detail."""

    outcome: Outcome
    machine: str
    plots: Sequence[Plot]
    advice: Sequence[Advice] = ()
    listings: Sequence[Listing] = ()
    microseconds: float = 0


def write_check_report(
    path: Path, result: CheckResult, trials: Iterable[tuple[Trial, Sequence[str]]]
) -> None:
    def identity(outcome: Outcome) -> tuple[str, ...]:
        return outcome.operator, outcome.target, outcome.case, outcome.call

    shrunk = {identity(outcome): outcome for outcome in result.examples}
    exhibits = []
    for trial, inputs in trials:
        outcome = shrunk.get(identity(trial.outcome), trial.outcome)
        exhibits.append(_exhibit(trial, inputs, trial.run.simulation)._replace(outcome=outcome))
    shown = [finding for exhibit in exhibits for finding in exhibit.outcome.findings]
    sites = {(each.kind, each.file, each.line) for each in shown}
    _write(
        path,
        title=result.title,
        passed=result.passed,
        verdict=result.verdict,
        summary=f"{result.totals}. Rule {result.rule}, seed {result.seed}.",
        result=result,
        exhibits=exhibits,
        warnings=[w for w in result.warnings if (w.kind, w.file, w.line) not in sites],
    )


def write_sim_report(path: Path, judged: Judged, inputs: Sequence[str]) -> None:
    _write(
        path,
        title=f"{judged.trial.outcome.operator} on a simulated {judged.result.chip.name}",
        passed=judged.passed,
        summary=judged.summary,
        result=None,
        exhibits=[_exhibit(judged.trial, inputs, judged.result)],
    )


def _write(path: Path, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["from_here"] = lambda file: file.removeprefix(os.path.join(os.getcwd(), ""))
    page = templates.get_template("page.html").render(values, version=__version__, source=_source)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _source(file: str, line: int) -> list[tuple[int, str]]:
    lines = linecache.getlines(file) if line else []
    numbers = range(max(1, line - _CONTEXT), min(len(lines), line + _CONTEXT) + 1)
    texts = [lines[number - 1].rstrip().expandtabs(4) for number in numbers]
    indent = min((len(text) - len(text.lstrip()) for text in texts if text), default=0)
    return [(n, text[indent:][:_LINE_LENGTH]) for n, text in zip(numbers, texts, strict=True)]


def _exhibit(trial: Trial, inputs: Sequence[str], run: Estimate | None) -> Exhibit:
    found = list(_result_plots(trial, inputs))
    if run is None or not run.launches:
        return Exhibit(trial.outcome, "", found)
    launch, mismatch = run.launches[0], trial.outcome.mismatch
    tracks = launch.tracks()
    slowest = max(range(len(tracks)), key=lambda core: tracks[core].delay + tracks[core].length)
    core = mismatch.core if mismatch and mismatch.core is not None else slowest
    core = core if core < len(tracks) else slowest  # it may be one of a later launch
    spans = list(spans_of(core, tracks[core], run.chip.timing.megahertz))
    if run.buffers:
        found.append(Plot("UB layout", plots.ub_layout(run.buffers, run.chip.ub_bytes)))
    if spans:
        image = plots.timeline(spans, launch.timeline.microseconds)
        found.append(Plot(f"Pipe timeline of core {core}", image, is_wide=True))
    machine = (
        f"Simulated {run.chip.name}: {run.tiling.cores} core{'s' * (run.tiling.cores != 1)}, "
        f"an estimated {run.microseconds:,.1f} µs; the busiest pipe is {run.limiting_pipe}."
    )
    if not isinstance(run, Simulation):
        return Exhibit(trial.outcome, machine, found)
    return Exhibit(trial.outcome, machine, found, run.advice, listings(run), run.microseconds)


def _result_plots(trial: Trial, inputs: Sequence[str]) -> Iterator[Plot]:
    index = trial.worst_output
    arrays = trial.run.results[index] if trial.run.results else []
    actual = in_a_row(arrays)
    flagged = trial.verdicts[index].wrong if trial.verdicts else None
    wrong = np.zeros(actual.size, bool) if flagged is None else flagged
    if trial.verdicts and actual.size:
        expected = trial.answers[index].expected.values
        errors = Errors(actual, expected)
        beside = lined_up(dict(zip(inputs, trial.tensors, strict=True)), arrays)
        plotted = list(beside.items())[:_INPUTS_PLOTTED] or [("expected value", expected)]
        for name, values in plotted:
            yield Plot(f"Error against {name}", plots.error_against(name, values, errors, wrong))
    if stores := Stores.of(trial.run.simulation, index, arrays):
        yield Plot("Cores and tiles", plots.tile_map(stores, wrong))
