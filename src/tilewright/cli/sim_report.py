"""What `tilewright sim` prints. `exec` shares the advice and the findings.

The text is made from the same record that --json prints, so the two cannot disagree.
"""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from tilewright.api.simulate import Estimate, Simulation
from tilewright.ascend.sim.explain.steps import Explanation
from tilewright.ascend.sim.findings import Finding
from tilewright.cli import common
from tilewright.verify.judge.outcome import plain_json, printable
from tilewright.verify.one_run import Judged

Record = dict[str, Any]

_PIPE_ROLES = {"S": "scalar", "V": "vector", "MTE2": "loads", "MTE3": "stores"}
_BAR = 30  # characters, for a pipe that is busy throughout
_SHARES_SHOWN = 8
_VALUES_SHOWN = 8


def as_record(name: str, judged: Judged, chain: Explanation | None) -> Record:
    result, findings = judged.result, judged.trial.outcome.findings
    shares = result.launches[0].timeline.shares if result.launches else ()
    return {
        "operator": name,
        "chip": result.chip.name,
        "passed": judged.passed,
        "launches": len(result.launches),
        "cores": result.tiling.cores,
        "tiling_key": result.tiling.key,
        "workspace_bytes": result.tiling.workspace_bytes,
        "schedule_mode": result.tiling.schedule_mode,
        "stopped_early": getattr(result, "stopped_early", False),
        "tiling": plain_json(dict(result.tiling.items())),
        "shares": [share._asdict() for share in shares],
        "ub_bytes": result.chip.ub_bytes,
        "buffers": [buffer._asdict() for buffer in result.buffers],
        "microseconds": result.microseconds,
        "pipes": dict(result.pipes),
        "limiting_pipe": result.limiting_pipe,
        "bandwidth_share": result.bandwidth_share,
        "findings": list(map(finding_record, findings)),
        "accuracy": judged.accuracy(),
        "not_checked": judged.unchecked or None,
        **speed_record(result),
        "explanation": plain_json(list(map(asdict, chain))) if chain else None,
    }


def speed_record(run: Estimate) -> Record:
    """An estimate has neither lines nor advice."""
    if not isinstance(run, Simulation):
        return {"lines": None, "advice": None}
    return {
        "lines": [
            vars(line) | {"stalled_by": line.stalled_by._asdict() if line.stalled_by else None}
            for line in run.lines
        ],
        "advice": [asdict(advice) | {"message": advice.message} for advice in run.advice],
    }


def finding_record(finding: Finding) -> Record:
    plain = ("kind", "severity", "file", "line", "message", "core", "buffer", "count")
    return {name: getattr(finding, name) for name in plain} | {
        "bytes": [finding.bytes.start, finding.bytes.stop] if finding.bytes else None,
        "other": finding.other._asdict() if finding.other else None,
    }


def show(report: Record, run: Estimate) -> None:
    title = f"{report['operator']} on a simulated {report['chip']}"
    if report["launches"]:
        _show_launch(title, report)
    else:
        why = "" if report["stopped_early"] else "the result is empty, so "
        print(f"{title}: {why}nothing is launched")
    if report["stopped_early"]:
        print("The run stopped early, so its output and its time are incomplete.")
    if isinstance(run, Simulation) and (run.launches or run.findings or not report["passed"]):
        show_advice(run)
        show_findings(run.findings)
        print(f"Accuracy: {printable(_verdict(report))}")


def _show_launch(title: str, report: Record) -> None:
    cores = _count(report["cores"], "core")
    first = f" in the first of {report['launches']} launches" if report["launches"] > 1 else ""
    print(
        f"{title}: {cores}{first}, tiling key {report['tiling_key']}, "
        f"workspace {report['workspace_bytes']:,} bytes"
    )
    _show_tiling(report)
    _show_buffers(report)
    _show_time(report)


def _paragraphs(items: Sequence[object]) -> str:
    here = re.escape(os.path.join(os.getcwd(), ""))  # paths are shown from the working folder
    return re.sub(rf"(?<!\S){here}", "", "\n\n".join(map(str, items)))


def show_advice(run: Simulation) -> None:
    if run.advice:
        print(f"\n{_paragraphs(run.advice)}")


def show_findings(findings: Sequence[Finding]) -> None:
    print(f"\n{_paragraphs(findings)}\n" if findings else "")
    errors = sum(finding.severity == "error" for finding in findings)
    counts = f"{_count(errors, 'error')}, {_count(len(findings) - errors, 'warning')}"
    print(f"Findings: {counts if findings else 'none'}")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _show_tiling(report: Record) -> None:
    def spell(value: Any) -> str:
        if not isinstance(value, list):
            return f"{value:g}" if isinstance(value, float) else str(value)
        shown = [*map(spell, value[:_VALUES_SHOWN]), *["..."] * (len(value) > _VALUES_SHOWN)]
        return f"[{','.join(shown)}]"

    console = common.console()
    fields = " ".join(f"{name}={spell(value)}" for name, value in report["tiling"].items())
    console.print(f"\nTiling data: {fields or 'none'}\n", width=min(console.width, 100))
    # Cores with equal work share a row, wherever they are.
    alike: dict[tuple[int, ...], list[int]] = {}
    for core, share in enumerate(report["shares"]):
        alike.setdefault(tuple(share.values()), []).append(core)
    table = common.table("cores", "loads", "bytes in", "stores", "bytes out")
    for share, cores in itertools.islice(alike.items(), _SHARES_SHOWN):
        is_range = cores[-1] - cores[0] + 1 == len(cores) > 1
        label = f"{cores[0]}-{cores[-1]}" if is_range else ", ".join(map(str, cores[:3]))
        more = f" and {len(cores) - 3} more" if not is_range and len(cores) > 3 else ""
        table.add_row(label + more, *(f"{number:,}" for number in share))
    if len(alike) > _SHARES_SHOWN:
        table.add_row("...")
    console.print(table)


def _show_buffers(report: Record) -> None:
    table, total = common.table("UB buffer", "bytes", "of UB"), report["ub_bytes"]
    for name, members in itertools.groupby(report["buffers"], lambda b: b["name"].split("[")[0]):
        sizes = [member["size"] for member in members]
        times = f"{len(sizes)} × " if len(sizes) > 1 else ""
        table.add_row(name, f"{times}{sizes[0]:,}", f"{sum(sizes) / total:.1%}")
    used = max((buffer["start"] + buffer["size"] for buffer in report["buffers"]), default=0)
    table.add_row("in all", f"{used:,} of {total:,}", f"{used / total:.1%}")
    print()
    common.console().print(table)


def _show_time(report: Record) -> None:
    table, total = common.table("pipe", "", "busy µs", "", left=2), report["microseconds"]
    for pipe, busy in report["pipes"].items():
        bar = ("█" * round(_BAR * busy / total)).ljust(_BAR, "·")
        table.add_row(pipe, _PIPE_ROLES[pipe], f"{busy:,.1f}", bar)
    print()
    common.console().print(table)
    print(
        f"\nEstimated time: {total:,.1f} µs; the busiest pipe is {report['limiting_pipe']}; "
        f"{report['bandwidth_share']:.0%} of the bandwidth limit"
    )


def _verdict(report: Record) -> str:
    accuracy = report["accuracy"]
    if accuracy is None:
        return f"not checked; {report['not_checked']}"
    if accuracy["largest_error"] is None:
        return f"WRONG: {accuracy['reason']}"
    wrong = (
        f"WRONG in {accuracy['wrong']:,} of {accuracy['values']:,} values ({accuracy['reason']})"
    )
    largest = f"the largest absolute error against float64 is {accuracy['largest_error']:.1e}"
    return f"{wrong if accuracy['wrong'] else 'ok'}; {largest}"
