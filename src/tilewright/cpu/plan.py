"""A whole call as flat tables that native code runs. A list of tensors is still one plan.

The launches of all members are gathered into *jobs*, which run one after another. A job is cut into
*tasks* of about equal work, which threads take in turn. A task is a few *pieces*, each a range of
one launch's units. `runtime/tables.py` has the layout.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import zip_longest
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tilewright.call.formulas import Result
from tilewright.cpu import machine
from tilewright.cpu.free_attributes import free_attributes
from tilewright.cpu.kernel import CpuLaunch
from tilewright.cpu.launches import CpuWork, WorkRequest, plan_work
from tilewright.cpu.runtime.native import runtime
from tilewright.cpu.runtime.tables import ALIGNMENT, FIELD_WORDS, PlanField
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import NUMBER_RANK, Array, TensorType, float32, native
from tilewright.ir.evaluate import check_indices, refuse_indices
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, Op
from tilewright.ir.shapes import MAX_RANK, Shape
from tilewright.schedule.layout import View, ceil_div, round_up
from tilewright.schedule.specialise import numbers_of, specialise

_OWN_COMPOSITES = frozenset({(Op.ERFC, float32)})  # half the instructions of its decomposition
_LARGE_BYTES = 24 << 20  # past this, a call works from memory rather than from cache
_PREFETCHED_BYTES = 6 << 20  # past this, it overflows the cores' own caches
_POOLED_BYTES = 16 << 10  # below this, NumPy's own allocator is as quick
_ELEMENTS_PER_THREAD = 32768  # with fewer, calling another thread costs more than it saves
_MIN_TASK_ELEMENTS = 16384  # a few microseconds, against the atomic and the fence of a task
_TASKS_PER_THREAD = 64  # each start costs a little; so does the wait for the last one
_MAX_TASKS = 512  # bounds the time to make a plan on many cores
_LONG_SLICES = 2  # a call with more looks for signals as it goes; see `CpuLaunch.slice_work`


class Member(NamedTuple):
    """One set of tensors: all of a plain call's, or one position of a foreach call's lists."""

    inputs: tuple[View, ...]
    outs: tuple[View, ...]  # empty if the results are new
    result: Result

    @property
    def result_bytes(self) -> int:
        pairs = zip(self.result.shapes, self.result.dtypes, strict=True)
        return sum(math.prod(shape) * dtype.itemsize for shape, dtype in pairs)


def _number_words(numbers: Sequence[float]) -> Array:
    """Each attribute as a kernel reads it: as float64, and if it is an integer as int64 too."""
    rows = [(n, n if isinstance(n, int) else 0) for n in numbers]
    return np.array(rows, [("float", np.float64), ("integer", np.int64)])


def _refuse_indices(
    graph: Graph, values: Mapping[str, Value], members: Sequence[Member], arrays: Sequence[Array]
) -> NoReturn:
    """A kernel has met an index that is out of range, in some member."""
    sets = []
    for position, member in enumerate(members):
        given = zip(arrays[position :: len(members)], member.result.tensors, strict=False)
        sets.append([array.item() if kind.rank == NUMBER_RANK else array for array, kind in given])
    for tensors in sets[:-1]:
        check_indices(graph, tensors, values)
    refuse_indices(graph, sets[-1], values)


class Plan:
    """`table` runs on a flat list: each parameter's tensors in turn, then each `out`'s.

    New results come back in the order of `out`.
    """

    def __init__(
        self,
        graph: Graph,
        values: Mapping[str, Value],
        members: Sequence[Member],
        writes_outs: bool,
    ) -> None:
        self._kept: list[Any] = []  # everything that the tables point to
        self.table = np.zeros(FIELD_WORDS, np.int64)
        self._inputs, self._outputs = len(graph.inputs), len(graph.outputs)
        self.graph, self.writes_outs = graph, writes_outs
        self._count = len(members)

        result_bytes = sum(member.result_bytes for member in members)
        all_bytes = result_bytes + sum(view.nbytes for m in members for view in m.inputs)
        large, prefetches = all_bytes > _LARGE_BYTES, all_bytes > _PREFETCHED_BYTES

        numbers: list[float] = []  # those of each specialisation in turn
        free_numbers: list[tuple[int, int]] = []
        names, free = list(numbers_of(graph, values)), free_attributes(graph)
        self._kept.append(names)

        @cache
        def specialised(
            types: tuple[TensorType, ...], shapes: tuple[Shape, ...]
        ) -> tuple[tuple[Node, ...], int]:
            """The roots, and where their numbers start."""
            roots, own_numbers = specialise(graph, values, types, shapes, _OWN_COMPOSITES)
            first = len(numbers)
            numbers.extend(own_numbers)
            free_numbers.extend((id(n), row) for row, n in enumerate(names, first) if n in free)
            return roots, first

        def work_for(member: Member) -> tuple[CpuWork, int]:
            # Members of rank 0 may have other dtypes than the rest.
            shapes = tuple(view.shape for view in member.inputs if graph.moves_data)
            roots, first_number = specialised(member.result.tensors, shapes)
            request = WorkRequest(
                roots, member.inputs, member.outs, large, machine.host(), prefetches
            )
            return plan_work(request), first_number

        distinct = {member: work_for(member) for member in set(members)}
        works = [distinct[member][0] for member in members]
        self.table[PlanField.NUMBERS] = self._address(_number_words(numbers))
        self.table[PlanField.NUMBERS + 1] = len(numbers)
        self._put(PlanField.FREE_NUMBERS, free_numbers)
        on_fault = partial(_refuse_indices, graph, values, members)
        self._kept += distinct, on_fault
        self.table[PlanField.ON_FAULT] = id(on_fault)
        # Only the pool aligns results to a cache line, which a large call's streaming needs.
        self.table[PlanField.POOLED] = (large or result_bytes >= _POOLED_BYTES) and not writes_outs
        if writes_outs:
            self._put(PlanField.SPANS, list(self._spans(works)))
        else:
            self._put(PlanField.RESULTS, list(self._results(works)))
        self._put_jobs(works, [distinct[member][1] for member in members])

    def _address(self, array: Array) -> int:
        self._kept.append(array)
        return int(array.__array_interface__["data"][0])

    def _put(self, field: PlanField, rows: Sequence[Sequence[int]]) -> None:
        self.table[field : field + 2] = self._address(np.array(rows, np.int64)), len(rows)

    def _results(self, works: Sequence[CpuWork]) -> Iterator[tuple[int, ...]]:
        for tensor in range(self._inputs, self._inputs + self._outputs):
            for work in works:
                dtype, shape, strides, _ = work.tensors[tensor]
                spare = (0,) * (MAX_RANK - len(shape))
                yield id(native(dtype)), len(shape), *shape, *spare, *strides, *spare

    def _spans(self, works: Sequence[CpuWork]) -> Iterator[tuple[int, ...]]:
        """Each array's bytes, for the runtime's check that no `out` overlaps another array.

        Arrays of one alias class may coincide, as each element is read before it is written.
        """
        classes: dict[object, int] = {}
        for tensor in range(self._inputs + self._outputs):
            for position, work in enumerate(works):
                view, written = work.tensors[tensor], tensor >= self._inputs
                full = {work.tensors[result].shape for result in work.in_place}
                safe = view.shape in full and (not written or tensor in work.in_place)
                key = position, (view.dtype.itemsize, view.steps) if safe else tensor
                yield *view.bounds, classes.setdefault(key, len(classes)), written

    def _put_jobs(self, works: Sequence[CpuWork], numbers: Sequence[int]) -> None:
        """Job k is launch k of every member. `numbers` has where each member's start."""
        arrays = self._inputs + self._outputs
        workspace = arrays * self._count  # its place among the addresses, after the arrays
        operands: list[tuple[int, int]] = []  # (which address, plus how many bytes)
        used_bytes = 0

        def reserve(size: int) -> tuple[int, int]:
            nonlocal used_bytes
            start, used_bytes = used_bytes, used_bytes + round_up(size, ALIGNMENT)
            return workspace, start

        fault, nowhere = reserve(ALIGNMENT), (workspace + 1, 0)  # the runtime knows these two
        placed = []
        for position, work in enumerate(works):
            places = [(tensor * self._count + position, 0) for tensor in range(arrays)]
            places += [reserve(view.nbytes) for view in work.tensors[arrays:]]
            shared = reserve(max((launch.shared_bytes for launch in work.launches), default=0))
            firsts = []
            for launch in work.launches:
                firsts.append((launch, len(operands), numbers[position]))
                for region in launch.regions:
                    address, start = nowhere if region.tensor is None else places[region.tensor]
                    operands.append((address, start + region.offset))
                operands += shared, fault
            placed.append(firsts)
        jobs = [self._job([entry for entry in job if entry]) for job in zip_longest(*placed)]
        self._put(PlanField.OPERANDS, operands)
        self._put(PlanField.JOBS, jobs)
        elements = sum(launch.units * launch.unit_work for w in works for launch in w.launches)
        self.table[PlanField.RELEASES_GIL] = elements >= _MIN_TASK_ELEMENTS
        slices = (
            launch.units * launch.unit_work / launch.slice_work
            for work in works
            for launch in work.launches
        )
        self.table[PlanField.IS_LONG] = sum(slices) > _LONG_SLICES
        scratch = (launch.scratch_bytes for work in works for launch in work.launches)
        self.table[PlanField.SCRATCH_BYTES] = round_up(max(scratch, default=0), ALIGNMENT)
        self.table[PlanField.WORKSPACE_BYTES] = used_bytes
        self.table[PlanField.THREADS] = max((job[0] for job in jobs), default=1)

    def _job(self, launches: Sequence[tuple[CpuLaunch, int, int]]) -> tuple[int, int, int, int]:
        """Cut large launches and batch small ones into tasks of about equal work."""
        total = sum(launch.units * launch.unit_work for launch, _, _ in launches)
        tasks = min(_TASKS_PER_THREAD * runtime().threads, _MAX_TASKS)
        grain = max(_MIN_TASK_ELEMENTS, round_up(total // tasks, 1024))
        pieces: list[tuple[int, ...]] = []
        starts, load = [], grain
        for launch, first_operand, numbers in launches:
            step = ceil_div(grain, launch.unit_work)
            for begin in range(0, launch.units, step):
                if load >= grain:
                    starts.append(len(pieces))
                    load = 0
                end = min(begin + step, launch.units)
                kernel = launch.address, launch.parameters_address, first_operand
                per_slice = max(launch.slice_work // launch.unit_work, 1)
                pieces.append((*kernel, begin, end, per_slice, numbers))
                load += (end - begin) * launch.unit_work
        threads = max(1, min(total // _ELEMENTS_PER_THREAD, len(starts)))
        tables = (
            self._address(np.array(rows, np.int64)) for rows in ([*starts, len(pieces)], pieces)
        )
        return threads, len(starts), next(tables), next(tables)
