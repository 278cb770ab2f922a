"""`tilewright bench-sim`."""

from typing import Annotated

import typer

from tilewright.cli import common


def bench_sim(
    elements: Annotated[
        int,
        typer.Option(min=1, max=1 << 26, help="Time the simulator at this size and ten times it."),
    ] = 1 << 22,
    as_json: common.AsJson = False,
) -> None:
    """Estimate generated kernels beside the reference ones, and time the simulator itself."""
    from tilewright.bench import native, simulator  # the simulator loads only for this command

    with common.progress() as progress:
        bar = progress.add_task("", total=4)
        comparisons, speeds = list(simulator.compare_kernels()), []
        for count in elements, 10 * elements:
            progress.advance(bar)
            speeds.append(simulator.measure_speed(count))
        progress.advance(bar)
        loaded = list(native.measure_native(elements))
    if as_json:
        kernels = [comparison._asdict() for comparison in comparisons]
        report = {"kernels": kernels, "speed": [speed._asdict() for speed in speeds]}
        common.print_json(report | {"native": [speed._asdict() for speed in loaded]})
        return

    console = common.console()
    table = common.table("case", "dtype", *simulator.SHAPES, "over limit", left=2)
    for case, dtype, ours, theirs, over_limit in comparisons:
        times = (f"{ours[size]:,.1f} / {theirs[size]:,.1f}" for size in ours)
        table.add_row(case, dtype, *times, f"{over_limit:.2f}")
    console.print(table)
    console.print("\nEstimated microseconds on a 910B2: generated kernel / reference kernel.")
    console.print("Over limit: the generated kernel at 16M, over its GM or vector time.\n")
    table = common.table("elements", "simulator s", "NumPy s", "ratio", "peak MB", left=0)
    for count, seconds, plain, peak in speeds:
        figures = f"{seconds:.2f}", f"{plain:.3f}", f"{seconds / plain:.1f}", f"{peak / 1e6:,.0f}"
        table.add_row(f"{count:,}", *figures)
    console.print(table)
    console.print("\nMeasured here: fast_gelu_grad in float32, fully checked, beside plain NumPy.")
    table = common.table("loaded C++", "peer", "size", "µs each", "ratio", "time", "memory", left=2)
    for case, peer, size, microseconds, *ratios in loaded:
        table.add_row(case, peer, f"{size:,}", f"{microseconds:.3g}", *(f"{r:.2f}" for r in ratios))
    console.print("", table)
    console.print("\nMeasured CPU time. Time and memory: their growth at ten times the size.")
