"""One launch of a tile program: host code, then the kernel, with data or for its time alone."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.program.program import Argument, Program
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim import translate
from tilewright.ascend.sim.advice.evidence import Evidence
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.datapath import EmptyDatapath, Progress
from tilewright.ascend.sim.findings import Halt, Report
from tilewright.ascend.sim.global_memory import Role
from tilewright.ascend.sim.kernel_run import KernelRun
from tilewright.ascend.sim.machine import Machine
from tilewright.ascend.sim.tiling import HostPlatform, Tiling
from tilewright.ascend.sim.timeline import Logs, Timeline, schedule
from tilewright.ascend.sim.tracks import Span, Track, spans_of
from tilewright.ascend.sim.translate import Table
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import Array
from tilewright.ir.shapes import Shape

_WORKSPACE = np.dtype(np.uint8)
_LOGS_COMPARED = 8  # tilings have few kinds of core, and comparing more logs would be quadratic
_KNOWN_BYTES = 64  # an estimate may read an integer input this small: it is a mode, not data
_ESTIMATE_EVENTS = 8000  # an estimate runs as many different cores as fit in so many events


class Allocation(NamedTuple):
    """A buffer in UB."""

    name: str
    start: int
    size: int


@dataclass(frozen=True, eq=False)
class Launch:
    tiling: Tiling
    buffers: tuple[Allocation, ...]  # of core 0
    timeline: Timeline
    evidence: Evidence = field(repr=False)
    stored_bytes: Mapping[str, int] = field(default_factory=dict)  # by tensor; not in an estimate
    stores: tuple[tuple[Array, ...], ...] = ()  # likewise; by output and member: see `who_wrote`

    def tracks(self) -> list[Track]:
        """One for each core. An estimate has only the iterations that it sampled."""
        tracks: list[Track] = []
        schedule(self.evidence.logs, tracks)
        return tracks

    def spans(self) -> list[Span]:
        """When each instruction ran."""
        megahertz = self.evidence.logs.chip.timing.megahertz
        tracks = enumerate(self.tracks())
        return [span for core, track in tracks for span in spans_of(core, track, megahertz)]


class _Functions(NamedTuple):
    infer_shape: Callable[..., None]
    tiling: Callable[..., None]
    kernel: Callable[..., Iterator[None]]


_translated: WeakKeyDictionary[Program, _Functions] = WeakKeyDictionary()


class Launcher:
    """One of a call's `launches`. `inputs` has a list for each input: one array, or a list's."""

    def __init__(
        self,
        program: Program,
        inputs: Sequence[Sequence[Array]],
        values: Mapping[str, Value],
        launches: int = 1,
    ) -> None:
        self._event_budget = _ESTIMATE_EVENTS / launches
        if program not in _translated:
            _translated[program] = _Functions(
                translate.host_function(program.infer_shape),
                translate.host_function(program.tiling),
                translate.kernel_function(program),
            )
        self.program, self.inputs, self._functions = program, inputs, _translated[program]
        shapes = {
            argument.name: [array.shape for array in arrays]
            for argument, arrays in zip(program.inputs, inputs, strict=True)
        }
        self.shapes = tuple(map(tuple, shapes.values()))
        host = HostPlatform(program, shapes, values)
        host.infer_shapes(self._functions.infer_shape)
        self.output_shapes: list[list[Shape]] = [host.shapes[o.name] for o in program.outputs]
        self._input_bytes = sum(array.nbytes for arrays in inputs for array in arrays)
        self._output_bytes = sum(
            math.prod(shape) * output.dtype.itemsize
            for output, members in zip(program.outputs, self.output_shapes, strict=True)
            for shape in members
        )
        self.tiling: Tiling | None = None  # a call with nothing to write launches nothing
        if self._output_bytes:
            self.tiling, self._fields = host.tile(self._functions.tiling)
        self._site = host.launch_site

    def simulate(
        self, report: Report, auto_sync: bool | None = None, progress: Progress | None = None
    ) -> tuple[list[list[Array]], list[Launch]]:
        program = self.program
        auto_sync = program.auto_sync if auto_sync is None else auto_sync
        if program.in_place:  # the caller is about to overwrite them, and `explain` runs it again
            changed = [each.name in program.in_place.values() for each in program.inputs]
            pairs = zip(self.inputs, changed, strict=True)
            self.inputs = [[a.copy() for a in group] if own else group for group, own in pairs]
        machine = Machine(program.chip, program.site, report, auto_sync, progress)
        inputs = [
            [machine.upload(_label(argument, i), array) for i, array in enumerate(arrays)]
            for argument, arrays in zip(program.inputs, self.inputs, strict=True)
        ]
        given = {each.name: views for each, views in zip(program.inputs, inputs, strict=True)}
        outputs = [
            [machine.overwrite(view) for view in given[program.in_place[output.name]]]
            if output.name in program.in_place
            else [
                machine.allocate(_label(output, i), Role.OUTPUT, output.dtype, math.prod(shape))
                for i, shape in enumerate(shapes)
            ]
            for output, shapes in zip(program.outputs, self.output_shapes, strict=True)
        ]
        machine.name_results([[view.owner for view in members] for members in outputs])
        launch = None
        if self.tiling is not None:
            size = self.tiling.workspace_bytes
            workspace = machine.allocate("workspace", Role.WORKSPACE, _WORKSPACE, size)
            kernel = self._kernel([*inputs, *outputs], workspace, samples=False)
            machine.run(lambda core: kernel.play_or_run(machine.scripts, core), self.tiling.cores)
            launch = self._summarise(machine.cores, auto_sync)
            stored = {tensor.name: tensor.stored_bytes for tensor in machine.memory.tensors}
            stores = tuple(tuple(map(machine.who_wrote, members)) for members in outputs)
            launch = replace(launch, stored_bytes=stored, stores=stores)
        results = [
            [
                view.owner.data[: view.owner.size].view(view.dtype).reshape(shape)
                for view, shape in zip(views, shapes, strict=True)
            ]
            for views, shapes in zip(outputs, self.output_shapes, strict=True)
        ]
        return results, [launch] if launch else []

    def estimate(self, report: Report) -> list[Launch]:
        if self.tiling is None:
            return []
        program, count = self.program, self.tiling.cores
        views = [
            [View(Space.GM, _known_bytes(a), 0, a.dtype) for a in group] for group in self.inputs
        ]
        views += [
            [View(Space.GM, None, 0, output.dtype)] * len(shapes)
            for output, shapes in zip(program.outputs, self.output_shapes, strict=True)
        ]
        kernel = self._kernel(views, View(Space.GM, None, 0, _WORKSPACE), samples=True)

        def run(index: int) -> Core:
            core = Core(index, program.chip, program.auto_sync, report, program.site)
            core.datapath = EmptyDatapath()
            try:
                with np.errstate(all="ignore"):
                    for _ in kernel.run(core):
                        pass
            except Halt:
                pass
            return core

        # Core 0 and the last one are often special; each of the others stands for its neighbours.
        first = run(0)
        stride = math.ceil(count * len(first.log) / self._event_budget) or 1
        cores = [first]
        for index in range(1, count):
            fresh = (index - 1) % stride == 0 or index == count - 1
            cores.append(run(index) if fresh else cores[-1])
        return [self._summarise(cores, program.auto_sync)]

    def expected_traffic(self) -> int:
        shares = (share for launch in self.estimate(Report()) for share in launch.timeline.shares)
        return sum(share.loaded_bytes + share.stored_bytes for share in shares)

    def _kernel(self, views: Sequence[Sequence[View]], workspace: View, samples: bool) -> KernelRun:
        assert self.tiling is not None
        program, function = self.program, self._functions.kernel
        arguments: list[Table | View] = [
            Table(parameter.name, members) if parameter.is_list else members[0]
            for parameter, members in zip(program.inputs + program.outputs, views, strict=True)
        ]
        arguments.append(workspace)
        return KernelRun(
            function, program.resources, self._fields, arguments, self.tiling.cores, samples
        )

    def _summarise(self, cores: Sequence[Core], auto_sync: bool) -> Launch:
        assert self.tiling is not None
        return summarise(
            self.tiling, cores, self._site, self._input_bytes, self._output_bytes, auto_sync
        )


def summarise(
    tiling: Tiling,
    cores: Sequence[Core],
    site: Site,
    input_bytes: int,
    output_bytes: int,
    auto_sync: bool,
) -> Launch:
    """`site` is the line that has chosen the number of cores."""
    first, models = cores[0], _models(cores)
    logs = Logs(first.chip, [core.log for core in models], input_bytes, output_bytes, auto_sync)
    evidence = Evidence(logs, site, first.laid_out, [core.loads for core in models])
    buffers = dict.fromkeys(Allocation(b.name, b.start, b.size) for b in first.laid_out)
    return Launch(tiling, tuple(buffers), schedule(logs), evidence)


def _models(cores: Sequence[Core]) -> list[Core]:
    """For each core, an earlier one with the same log, or itself. Only those are replayed."""
    recent: deque[Core] = deque(maxlen=_LOGS_COMPARED)
    models = []
    for core in cores:
        model = next((each for each in recent if each is core or each.log == core.log), None)
        if model is None:
            recent.appendleft(core)
        models.append(model or core)
    return models


def _label(argument: Argument, member: int) -> str:
    return f"{argument.name}[{member}]" if argument.is_list else argument.name


def _known_bytes(array: Array) -> Array | None:
    if array.dtype.kind in "iu" and array.nbytes <= _KNOWN_BYTES:
        return np.frombuffer(array.tobytes(), np.uint8)
    return None
