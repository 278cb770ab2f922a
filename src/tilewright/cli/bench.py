"""`tilewright bench`."""

from pathlib import Path
from typing import Annotated

import typer

from tilewright.bench import grid, summary
from tilewright.bench.runner import (
    LIMIT,
    OURS,
    PEERS,
    Outcome,
    Runner,
    describe_machine,
    require_torch,
)
from tilewright.bench.subjects import CORE
from tilewright.cli import common
from tilewright.errors import ArgumentValueError
from tilewright.files.destinations import PICTURE, check_outputs


def bench(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[OP]", help="A built-in or file.py:name; else the whole grid."),
    ] = None,
    attributes: common.Attributes = None,
    sizes: Annotated[
        list[str] | None, typer.Option("--size", metavar="1K|256K|16M", help="Only these sizes.")
    ] = None,
    dtypes: Annotated[
        list[str] | None, typer.Option("--dtype", metavar="DTYPE", help="Only these dtypes.")
    ] = None,
    peers: Annotated[
        list[str] | None,
        typer.Option("--peer", metavar="eager|compile|jax|none", help="Only these peers."),
    ] = None,
    device: Annotated[str, typer.Option(metavar="cpu|cuda", help="Where to run.")] = "cpu",
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Save a picture of the leads.")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Time operators beside PyTorch, torch.compile, jax.jit and a memory copy."""
    cases = grid.cases(name, common.parse_attributes(attributes), sizes, dtypes)
    outcomes = []
    with Runner(peers, device) as runner, common.progress() as progress:
        if plot:
            _check_plot(plot, runner.peers)
        bar = progress.add_task("", total=len(cases))
        for case in cases:
            progress.update(bar, description=f"{case.label} {case.dtype} {case.size}")
            outcomes.append(runner.measure(case._replace(device=device)))
            progress.advance(bar)
    machine, sizes_summary = describe_machine(device), summary.by_size(outcomes)
    if plot:
        from tilewright.bench.plot import save_plot  # matplotlib is slow to import

        save_plot(outcomes, machine, plot)
    over_limit = summary.over_limit(outcomes)
    if as_json:
        results = [summary.as_record(outcome) for outcome in outcomes]
        report = {"machine": machine, "cases": results, "summary": sizes_summary}
        common.print_json(report | {"over_limit": over_limit})
        return
    console = common.console()
    console.print(", ".join(f"{key} {value}" for key, value in machine.items()), end="\n\n")
    _print_cases(outcomes, runner.peers)
    _print_summary(sizes_summary)
    if over_limit:
        table = common.table("time over the limit, at 16M", "mean", "worst", left=1)
        for row in over_limit:
            table.add_row(row["work"], f"{row['mean']:.2f}", f"{row['worst']:.2f}")
        console.print("", table)
    if not runner.peers and not peers:
        console.print('No peer is installed. In a clone, pip install ".[torch,jax]" adds them.')


def _check_plot(path: Path, peers: list[str]) -> None:
    if path.suffix.lower() != ".png":
        raise ArgumentValueError(f"--plot {path} is not valid; name a .png file")
    check_outputs([("--plot", path, PICTURE)])
    if not peers:
        raise ArgumentValueError("--plot shows the lead over peers, and there is none; add one")


def bench_latency(as_json: common.AsJson = False) -> None:
    """Time a new process's first call, and calls beside a process that keeps one core busy."""
    from tilewright.bench import latency

    with common.progress() as progress:
        rows = [latency.measure(name) for name in progress.track(CORE, description="")]
    new_attribute = latency.new_attribute()
    if as_json:
        cases = [row._asdict() for row in rows]
        common.print_json(
            {"machine": describe_machine(), "cases": cases, "new_attribute": new_attribute}
        )
        return
    table = common.table("operator", "uncached s", "cached s", *grid.SHAPES, left=1)
    for name, *seconds, slowdown in rows:
        table.add_row(name, *(f"{figure:.2f}" for figure in [*seconds, *slowdown.values()]))
    console = common.console()
    console.print(table)
    console.print("\nSeconds for the import and a first call, once NumPy is imported.")
    console.print("By size: a call's mean time beside the busy process, over its time alone.")
    console.print(
        f"A call with a new float attribute takes {new_attribute:.2f} times a repeated one."
    )


def bench_layers(as_json: common.AsJson = False) -> None:
    """Time forward plus backward of two transformer layers, inside PyTorch."""
    require_torch("bench-layers")
    from tilewright.bench import layers

    with common.progress() as progress:
        records = [layers.measure(*case) for case in progress.track(layers.CASES, description="")]
    if as_json:
        common.print_json({"machine": describe_machine(), "cases": records})
        return
    table = common.table(
        "layer", "dtype", "shape", OURS, PEERS["eager"], PEERS["compile"], "lead", left=3
    )
    for each in records:
        times = (_figure(time, ",.0f") for time in each["microseconds"].values())
        shape = "x".join(map(str, each["shape"]))
        table.add_row(each["layer"], each["dtype"], shape, *times, _figure(each["lead"], ".2f"))
    common.console().print(table, "\nMicroseconds per step.")


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _print_cases(outcomes: list[Outcome], peers: list[str]) -> None:
    names = [OURS, *peers, LIMIT]
    table = common.table(
        "case", "dtype", "shape", *(PEERS.get(n, n) for n in names), "lead", left=3
    )
    for outcome in outcomes:
        times = (_figure(outcome.microseconds.get(name), ",.1f") for name in names)
        case = outcome.case
        table.add_row(
            case.label, case.dtype, case.shape_text, *times, _figure(summary.lead(outcome), ".2f")
        )
    console = common.console()
    console.print(table)
    console.print("\nMicroseconds per call. Lead: the fastest peer's time over Tilewright's.")
    console.print("Limit: a copy of as many bytes; a read, where the result is small.\n")
    for outcome in outcomes:
        for name, reason in outcome.failures.items():
            console.print(f"{name} did not run {outcome.case.label} {outcome.case.dtype}: {reason}")


def _print_summary(rows: list[summary.Row]) -> None:
    table = common.table(
        "size", "operators", "cases", "mean lead", "worst lead", "of limit", "extra memory", left=2
    )
    for row in rows:
        table.add_row(
            row["size"],
            row["operators"],
            str(row["cases"]),
            _figure(row["mean_lead"], ".2f"),
            _figure(row["worst_lead"], ".2f"),
            _figure(row["share_of_limit"], ".0%"),
            _figure(row["extra_memory"], ".1%"),
        )
    common.console().print(table)
    if any(row["operators"] == summary.CORE_ROW for row in rows):
        common.console().print("\nMeans are geometric, and weight the core operators equally.")
