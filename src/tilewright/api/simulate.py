"""`simulate` and `estimate`: an operator's call on the simulated AI Core."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tilewright.api.core_calls import CoreCall, chip_for
from tilewright.api.explain import Repeatable
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.operands import PIPES
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.advice.weighing import Advice, advise
from tilewright.ascend.sim.datapath import Progress
from tilewright.ascend.sim.explain.steps import Explanation
from tilewright.ascend.sim.findings import Finding, Report
from tilewright.ascend.sim.launch import Allocation, Launch
from tilewright.ascend.sim.lines import Line, lines_of
from tilewright.ascend.sim.perfetto import trace_events
from tilewright.ascend.sim.tiling import Tiling
from tilewright.ascend.sim.tracks import Span
from tilewright.call import tensors
from tilewright.errors import ArgumentTypeError, SanitizerError, UnsupportedError
from tilewright.ir.dtypes import as_dtype

if TYPE_CHECKING:
    from tilewright.api.operator import Operator
    from tilewright.ascend.load.calls import NativeCode
    from tilewright.kernel import Kernel

_FINDINGS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """How a call is tiled, and about how long it takes. Times are estimated, never measured."""

    chip: Chip
    launches: Sequence[Launch]  # none for empty tensors; several for some lists

    @property
    def tiling(self) -> Tiling:
        """Of the first launch."""
        return self.launches[0].tiling if self.launches else Tiling(0, 0, 0, {})

    @property
    def buffers(self) -> Sequence[Allocation]:
        """The layout of UB in the first launch."""
        return self.launches[0].buffers if self.launches else ()

    @property
    def microseconds(self) -> float:
        return float(sum(launch.timeline.microseconds for launch in self.launches))

    @property
    def pipes(self) -> Mapping[str, float]:
        """The microseconds for which each pipe works, on its busiest core."""
        return {
            pipe.name: float(sum(launch.timeline.busy[pipe.name] for launch in self.launches))
            for pipe in PIPES
        }

    @property
    def limiting_pipe(self) -> str:
        pipes = self.pipes
        return max(pipes, key=pipes.__getitem__)

    @property
    def bandwidth_share(self) -> float:
        """The time that GM needs for the tensors' bytes, as a fraction of the whole."""
        limit = sum(launch.timeline.memory_limit for launch in self.launches)
        return limit / self.microseconds if self.launches else 0.0

    def __repr__(self) -> str:
        cores = f"{self.tiling.cores} core{'s' * (self.tiling.cores != 1)}"
        return f"<{type(self).__name__}: {self.microseconds:.1f} us on {cores} of {self.chip.name}>"


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Estimate):
    output: Any  # in the form that calling the operator gives
    findings: list[Finding]
    stopped_early: bool  # a finding ended the run, so `output` is incomplete
    _repeatable: Repeatable | None = field(default=None, kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the results, but not the kernel that made them."""
        return vars(self) | {"_repeatable": None}

    @cached_property
    def lines(self) -> list[Line]:
        """What each source line has cost, in the order of the source."""
        return lines_of((launch.tracks() for launch in self.launches), self.chip.timing.megahertz)

    @cached_property
    def advice(self) -> list[Advice]:
        """What would make it faster, the largest saving first. A run that stopped gets none."""
        return [] if self.stopped_early else advise([launch.evidence for launch in self.launches])

    def explain(self, index: int | Sequence[int], output: int = 0) -> Explanation:
        """The steps that made one element, back to the inputs. This runs the kernel again.

        `output` numbers the results, and the members of a list among them, from 0.
        """
        if self._repeatable is None:
            raise UnsupportedError(
                "this run is a copy or a whole program's, and cannot be repeated; "
                "call explain on what tilewright.simulate returns"
            )
        kernel = self.launches[0].evidence.site if self.launches else Site("", 0)
        return self._repeatable.explain(index, output, kernel)

    def trace(self) -> dict[str, Any]:
        """The timeline as trace events. Saved as JSON, it opens in ui.perfetto.dev."""
        return trace_events(self._spans())

    def _spans(self) -> Iterator[Span]:
        start = 0.0
        for launch in self.launches:
            for span in launch.spans():
                yield span._replace(start=start + span.start, end=start + span.end)
            start += launch.timeline.microseconds


def simulate(
    op: Operator | type[Kernel] | NativeCode,
    /,
    *args: Any,
    chip: Chip | str | None = None,
    strict: bool = True,
    auto_sync: bool | None = None,
    **kwargs: Any,
) -> Simulation:
    """Run an operator, a kernel class or loaded Ascend C under the sanitizer.

    The other arguments are the operator's. The result has `output`, `findings`, `tiling`,
    `microseconds`, `advice` and more; see docs/simulator.md.

    Error findings raise `SanitizerError`, unless `strict` is False. `auto_sync` overrides the
    kernel's own setting of the compiler's automatic synchronisation. The chip is by default a
    910B2, or the one that a loaded project is configured for.
    """
    if not isinstance(auto_sync, bool | None):
        raise ArgumentTypeError(f"auto_sync={auto_sync!r} is not valid; pass True or False")
    return run_call(CoreCall.of(op, args, kwargs, chip_for(op, chip)), strict, auto_sync)


def run_call(
    call: CoreCall, strict: bool, auto_sync: bool | None = None, progress: Progress | None = None
) -> Simulation:
    """`simulate`, for a call that is prepared. `progress` is told of the bytes that are moved."""
    call.check_memory()
    report, launches = Report(), []
    outputs: list[list[Any]] = [[] for _ in range(call.output_count)]
    for launcher in call.launchers:
        results, made = launcher.simulate(report, auto_sync, progress)
        for members, new in zip(outputs, results, strict=True):
            members += new
        launches += made
    if strict:
        _raise_errors(call.name, report.findings)
    output = call.hand_back(outputs)
    again = Repeatable(call, auto_sync, [array for members in outputs for array in members])
    findings, has_stopped = report.findings, report.stopped_early
    return Simulation(call.chip, launches, output, findings, has_stopped, _repeatable=again)


def estimate(
    op: Operator | type[Kernel] | NativeCode,
    /,
    *args: Any,
    chip: Chip | str | None = None,
    **kwargs: Any,
) -> Estimate:
    """The tiling and the estimated time of a call, as `simulate` gives them, but without data.

    Of each tensor only `.shape` and `.dtype` are read, and no access is checked.
    """
    args = tuple(map(_stand_in, args))
    kwargs = {name: _stand_in(value) for name, value in kwargs.items()}
    return estimate_call(CoreCall.of(op, args, kwargs, chip_for(op, chip)))


def estimate_call(call: CoreCall) -> Estimate:
    report = Report()
    known: dict[object, list[Launch]] = {}  # a list often repeats one shape
    for launcher in call.launchers:
        if launcher.shapes not in known:
            known[launcher.shapes] = launcher.estimate(report)
    _raise_errors(call.name, report.findings)
    return Estimate(
        call.chip, [each for launcher in call.launchers for each in known[launcher.shapes]]
    )


def expected_traffic(call: CoreCall) -> int:
    """About how many bytes `run_call` will tell its `progress` of."""
    return sum(launcher.expected_traffic() for launcher in call.launchers)


def _stand_in(value: Any) -> Any:
    """An array that takes no memory, for anything else that has a shape and a dtype."""
    if type(value) in (list, tuple):
        return type(value)(map(_stand_in, value))
    described = hasattr(value, "shape") and hasattr(value, "dtype")
    if not described or isinstance(value, np.ndarray | np.generic):
        return value
    dtype = as_dtype(value.dtype)
    if tensors.is_torch(value) and dtype.kind in "iu" and value.is_cpu:
        return value  # it may be a mode
    return np.broadcast_to(np.zeros((), dtype), tuple(value.shape))


def _raise_errors(name: str, findings: Sequence[Finding]) -> None:
    if errors := [finding for finding in findings if finding.severity == "error"]:
        lines = [f"the simulation of {name} found {len(errors)} error{'s' * (len(errors) > 1)}"]
        lines += map(str, errors[:_FINDINGS_SHOWN])
        lines += ["..."] * (len(errors) > _FINDINGS_SHOWN)
        raise SanitizerError("\n".join(lines), findings)
