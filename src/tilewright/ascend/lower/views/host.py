"""InferShape and Tiling of a program with cases.

Both find the call's case by its ranks. Tiling takes the case's first plan that suits the sizes,
and writes each task's shape and windows into the tiling data. One loop then tiles all the tasks.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower.constants import MAX_RANK, REQUEST_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import declare_hardware
from tilewright.ascend.lower.extents import count_elements
from tilewright.ascend.lower.host_calls import choose_costs, pass_uniforms
from tilewright.ascend.lower.host_shapes import any_of
from tilewright.ascend.lower.primitives import typed_condition
from tilewright.ascend.lower.uniforms import HostValues
from tilewright.ascend.lower.variants import ALWAYS
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.cases import Case
from tilewright.ascend.lower.views.code import HostTask, TaskCode
from tilewright.ascend.lower.views.design import Design, records_of
from tilewright.ascend.lower.views.host_sizes import HostSizes
from tilewright.ascend.lower.views.plans import Plan
from tilewright.ascend.lower.views.table import Entry, MergeWindowAxes
from tilewright.ascend.lower.views.work import Task, TaskWork
from tilewright.ascend.lower.work import Work
from tilewright.ascend.program.flow import branch
from tilewright.ascend.program.records import Records
from tilewright.ascend.program.scalars import as_scalar
from tilewright.errors import ShapeError
from tilewright.ir import sizes
from tilewright.ir.nodes import Node, Op, walk
from tilewright.ir.sizing import Check
from tilewright.schedule.windows import Window

# Positions and indices are int32. Read as floats, positions must also stay below infinity.
_LONGEST_AXIS = 2_100_000_000
_TOO_LONG = f"on the AI Core, positions and indices must be below {_LONGEST_AXIS}; split the call"


def _all(conditions: Iterable[k.Scalar]) -> k.Scalar:
    return reduce(and_, conditions, as_scalar(True))


def each_case(host: k.Host, design: Design, refuses: bool) -> Iterator[tuple[Case, HostSizes]]:
    """A branch for each case. With `refuses`, a call that has none is refused."""
    names, by_ranks = design.planner.graph.inputs, dict[tuple[int, ...], list[Case]]()
    for case in design.cases:
        by_ranks.setdefault(case.ranks, []).append(case)
    tests = [
        _all(host.shape(name).rank == rank for name, rank in zip(names, ranks, strict=True))
        for ranks in by_ranks
    ]
    if refuses:
        known = " or ".join(", ".join(map(str, ranks)).join("()") for ranks in sorted(by_ranks))
        host.require(
            any_of(tests),
            f"pass ({', '.join(names)}) with the ranks {known}, or export it again with an "
            "example of this call",
        )
    for number, cases in enumerate(by_ranks.values()):
        with branch(number, tests[:-1]):
            outer = HostSizes(host)
            guards = [_all(outer.holds(each.condition) for each in c.guards) for c in cases[:-1]]
            for at, case in enumerate(cases):
                with branch(at, guards):
                    inner = outer.nested()
                    for guard in case.guards if refuses and case is cases[-1] else ():
                        host.require(inner.holds(guard.condition), guard.message)
                    yield case, inner


def infer_shapes(host: k.Host, design: Design) -> None:
    for attribute in design.planner.graph.attributes:
        if attribute.codes is not None:
            allowed = any_of(host.attribute(attribute.name) == code for code in attribute.codes)
            host.require(allowed, f"pass {attribute.name} as {attribute.expects}")
    for case, values in each_case(host, design, refuses=True):
        graph = case.planner.graph
        for condition, message in graph.requirements:
            host.require(HostValues(host).of(typed_condition(graph, condition)), message)
        for check in case.checks:
            values.require(check)
        for name, shape in zip(case.planner.outputs, case.result_shapes, strict=True):
            if len(shape) > MAX_RANK:
                raise ShapeError(f"{name} has more than {MAX_RANK} axes; merge some with reshape")
            dims = k.array(f"{name}Sizes", MAX_RANK, 1)
            for axis, size in enumerate(shape, int(MAX_RANK) - len(shape)):
                dims[axis] = values.of(size)
            host.set_shape(name, len(shape), dims)


class HostTiling:
    def __init__(
        self,
        host: k.Host,
        design: Design,
        core: Core,
        code: Mapping[TaskWork, TaskCode],
        records: Records,
    ) -> None:
        self._host, self._design, self._core, self._code = host, design, core, code
        self._records, self._tiling = records, records.tiling
        if not core.has_sync_all and any(turn.waits for each in design.sequences for turn in each):
            host.cores = as_scalar(1)  # cores could not wait for each other between tasks
        core.hardware = declare_hardware(host, core.chip.timing)
        self._uniforms = [n for each in code.values() for r in each.routines for n in r.uniforms]
        numbers = dict.fromkeys(name for plan in design.plans for name in plan.numbers)
        used = {node.value for node in walk(self._uniforms) if node.op is Op.ATTRIBUTE}
        self._numbers = {name: k.var("size", 1) for name in numbers if name in used}
        self._task_count, self._temp_bytes = k.var("taskNum", 0), k.var("tempBytes", 0)
        self._works = k.array("works", design.record_count, 0)

    def emit(self) -> None:
        design, tiling = self._design, self._tiling
        for name, fill in ("extents", 1), ("isReduced", False), ("tileNums", 1):
            self._records.add_array(name, table.MAX_EXTENTS, fill)
        tiling.array("windows", design.table_words)
        for case, values in each_case(self._host, design, refuses=False):
            conditions = [self._suits(plan, values) for plan in case.plans[:-1]]
            for number, plan in enumerate(case.plans):
                with branch(number, conditions):
                    self._describe(plan, values.nested())

        cores, exchange_bytes = k.var("blockDim", 1), k.var("exchangeBytes", 0)
        for at in k.range(self._task_count, name="task") if self._code else ():
            record = self._records[at]
            self._tile(record, self._works[at], exchange_bytes)
            cores.set(k.max(cores, record.coreNum))
        tiling.slotStart = self._temp_bytes
        self._host.launch(cores, workspace_bytes=self._temp_bytes + exchange_bytes)
        known = _attributes(self._uniforms, self._numbers)
        pass_uniforms(self._host, self._core, tiling, self._uniforms, known)

    def _suits(self, plan: Plan, values: HostSizes) -> k.Scalar:
        holds = _all(map(values.holds, plan.assumptions))
        if plan.condition is ALWAYS:
            return holds
        used = {node.value for node in walk([plan.condition])}
        numbers = {name: values.of(size) for name, size in plan.numbers.items() if name in used}
        known = _attributes([plan.condition], numbers)
        return holds & HostValues(self._host, known).of(plan.condition)

    def _describe(self, plan: Plan, values: HostSizes) -> None:
        design, tasks = self._design, records_of(plan)
        if len(design.sequences) > 1:
            self._tiling.plan = design.sequences.index(design.sequence_of(plan))
        self._task_count.set(len(tasks))
        for name, size in plan.numbers.items():
            if name in self._numbers:
                self._numbers[name].set(values.of(size))
        starts: dict[int | None, k.Scalar] = {}
        for tensor, whole in plan.temporaries.items():
            starts[tensor] = k.let("tempStart", self._temp_bytes)
            length = values.of(sizes.product(whole.shape) * whole.dtype.itemsize)
            self._temp_bytes.set(self._temp_bytes + k.align_up(length, REQUEST_BYTES))
        first = 0
        for number, task in enumerate(tasks):
            k.comment(f"{self._code[task.work].label}: its axes, innermost first, and its windows.")
            if design.works.index(task.work):
                self._works[number] = design.works.index(task.work)
            self._describe_task(task, self._records[number], first, starts, values)
            first += len(task.windows)

    def _describe_task(
        self,
        task: Task,
        record: Any,
        first: int,
        starts: Mapping[int | None, k.Scalar],
        values: HostSizes,
    ) -> None:
        axes = [axis for axis, size in enumerate(task.shape) if size != 1][::-1]
        record.extentNum, record.windowNum = len(axes), len(task.windows)
        record.firstWindow = table.start_of(first)
        for extent, axis in enumerate(axes):
            record.extents[extent] = values.of(task.shape[axis])
            if task.marks[axis] == 1 and not isinstance(task.work, Work):  # it counts positions
                _require_short(task.shape[axis], values)
            if task.marks[axis] != 0:
                record.isReduced[extent] = values.holds(task.marks[axis])
        for slot, window in enumerate(task.windows):
            entry = Entry(self._tiling.windows, table.start_of(first + slot))
            if window.tensor in starts:
                start = starts[window.tensor] // window.dtype.itemsize
                entry[table.OFFSET] = start + values.of(window.offset)
            elif window.offset != 0:
                entry[table.OFFSET] = values.of(window.offset)
            for extent, axis in enumerate(axes):
                if window.strides[axis] != 0:
                    entry.set_stride(extent, values.of(window.strides[axis]))
            if window.indexed:
                entry[table.INDEXED_LENGTH] = values.of(window.indexed.extent)
                entry[table.INDEXED_STRIDE] = values.of(window.indexed.stride)
            _require_short(_largest_position(window), values)

    def _tile(self, record: Any, work: k.Scalar, exchange_bytes: Any) -> None:
        def reserve(needed: k.Number) -> None:
            exchange_bytes.set(k.max(exchange_bytes, needed))

        options = [(work == number, code) for number, code in enumerate(self._code.values())]
        costs = choose_costs((is_chosen, code.costs) for is_chosen, code in options)
        task = HostTask(self._host, self._core, record, costs, reserve)
        axes = record.extents, record.isReduced, record.extentNum
        record.extentNum = MergeWindowAxes.named("extentNum", *axes, *task.windows)
        record.coreNum, record.splitsSteps = 0, False
        kept, _ = count_elements(record)
        with k.when(kept > 0):
            tilers: dict[Any, list[k.Scalar]] = {}
            for number, (is_chosen, code) in enumerate(options):
                tilers.setdefault(code.tile, []).append(is_chosen)
                with branch(number, [is_chosen for is_chosen, _ in options[:-1]]):
                    code.describe(task)
            for number, tile in enumerate(tilers):
                with branch(number, [any_of(each) for each in tilers.values()][:-1]):
                    record.coreNum = tile(task)


def _attributes(roots: Sequence[Node], numbers: Mapping[str, k.Scalar]) -> dict[Node, k.Scalar]:
    return {n: numbers[n.value] for n in walk(roots) if n.op is Op.ATTRIBUTE and n.value in numbers}


def _require_short(position: sizes.Size, values: HostSizes) -> None:
    if (condition := sizes.less(position, _LONGEST_AXIS)) != 1:
        values.require(Check(condition, _TOO_LONG, ()))


def _largest_position(window: Window) -> sizes.Size:
    """That the kernel holds in 32 bits for this window."""
    if window.tensor is not None:
        return window.indexed.extent if window.indexed else 0
    pairs = zip(window.shape, window.strides, strict=True)
    return window.offset + sum((size - 1) * sizes.maximum(stride, 0) for size, stride in pairs)
