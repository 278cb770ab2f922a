"""A plan: the tasks of a formula whose inputs have given symbolic shapes, and their temporaries.

The schedule folds the views into steps over windows, and each kind of step makes its own tasks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from tilewright.ascend.lower.primitives import primitives
from tilewright.ascend.lower.variants import ALWAYS, Variant, by_order
from tilewright.ascend.lower.views import long_gathers
from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.lines import scan_tasks, scatter_tasks, sort_keys
from tilewright.ascend.lower.views.work import Operands, Task
from tilewright.ir import sizes
from tilewright.ir.dtypes import DType
from tilewright.ir.graph import Graph
from tilewright.ir.movement_shapes import Shape
from tilewright.ir.nodes import Node, Op, intern
from tilewright.ir.placing import place
from tilewright.ir.results import dtypes_of
from tilewright.ir.shapes import infer_shapes, resolve_axes
from tilewright.ir.simplify import rewrite
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Sizing
from tilewright.schedule.folding import fold
from tilewright.schedule.steps import Folded, Fused, Scan, Sort
from tilewright.schedule.temporaries import renumber
from tilewright.schedule.windows import Window

# For each kind of step, what makes its tasks.
_TASKS: dict[type, Callable[[Any, Setting], Iterable[Task]]] = {
    Fused: long_gathers.tasks_of,
    Scan: scan_tasks.tasks_of,
    Sort: sort_keys.tasks_of,
    scatter_tasks.FilledScatter: scatter_tasks.tasks_of,
}


class Plan(NamedTuple):
    condition: Node  # on attributes: the class of each norm's p
    tasks: tuple[Task, ...]
    temporaries: Mapping[int, Window]
    numbers: Mapping[str, Size]  # the attributes that stand for sizes
    assumptions: tuple[Size, ...] = ()
    specials: tuple[str, ...] = ()  # the special cases that its steps know of

    @property
    def cost(self) -> int:
        """Roughly, its passes over memory."""
        return sum(len(task.windows) + 1 for task in self.tasks) + 2 * len(self.temporaries)


@dataclass(frozen=True)
class Planner:
    graph: Graph
    roots: tuple[Node, ...]  # typed
    input_dtypes: tuple[DType, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Size]

    def plans(self, inputs: Mapping[str, Shape]) -> list[Plan]:
        """Mostly one. Each class of the norms' p has its own, as has each step's special case."""
        sizing = Sizing(self.attributes)
        placed, numbers = place(self.roots, inputs, sizing)
        placed = primitives(placed)
        shapes = infer_shapes(placed, inputs, sizing=sizing)

        def counted(node: Node, _: tuple[Node, ...]) -> Node | None:
            if node.op is not Op.COUNT:
                return None
            shape = shapes[node.args[0]]
            axes = resolve_axes(node.args[1].value, len(shape))
            return _number(numbers, sizes.product([shape[axis] for axis in axes]), node.dtype)

        roots = renumber(rewrite(placed, counted), {n: at for at, n in enumerate(inputs)})  # type: ignore[misc]
        stored = (*self.input_dtypes, *dtypes_of(placed))
        whole = (*inputs.values(), *(shapes[root] for root in placed))
        tensors = [
            Window.dense(at, *pair) for at, pair in enumerate(zip(stored, whole, strict=True))
        ]
        folded = fold(
            roots, tensors[: len(inputs)], tensors[len(inputs) :], sizing, narrow_indices=True
        )
        orders = by_order(self.graph, "", ALWAYS, roots)
        plans = []
        for variant in orders:
            usual = self._safe_plan(folded, variant, numbers, None)
            plans += [self._safe_plan(folded, variant, numbers, name) for name in usual.specials]
            plans.append(usual)
        return plans

    @property
    def overwritten(self) -> dict[int, int]:
        """For each result in place, the input whose memory it takes."""
        first = len(self.graph.inputs)
        return {first + result: at for result, at in self.graph.in_place.items()}

    def _safe_plan(
        self, folded: Folded, variant: Variant, numbers: Mapping[str, Size], special: str | None
    ) -> Plan:
        """One in which no result in place overwrites what is still to be read."""
        plan = self._plan(folded, variant, numbers, special)
        pairs = self.overwritten.items()
        early = [at for at, source in pairs if _is_written_early(plan.tasks, at, source)]
        return self._plan(_copied_last(folded, early), variant, numbers, special) if early else plan

    def _plan(
        self, folded: Folded, variant: Variant, known: Mapping[str, Size], special: str | None
    ) -> Plan:
        arguments = dict(enumerate((*self.graph.inputs, *self.outputs)))
        temporaries, numbers = dict(folded.temporaries), dict(known)

        def allocate(dtype: DType, shape: Shape) -> Window:
            tensor = len(arguments) + len(temporaries)
            return temporaries.setdefault(tensor, Window.dense(tensor, dtype, shape))

        conditions: dict[str, list[Size]] = {}

        def assumes(name: str, condition: Size) -> bool:
            if sizes.is_known(condition):
                return bool(condition)
            conditions.setdefault(name, []).append(condition)
            return name == special

        operands = partial(Operands, arguments, len(self.graph.inputs))
        number = partial(_number, numbers)
        setting = Setting(folded.windows, variant, operands, allocate, number, assumes)
        tasks = tuple(self._tasks(folded, setting))
        assumed = tuple(conditions[special]) if special else ()
        return Plan(variant.condition, tasks, temporaries, numbers, assumed, tuple(conditions))

    def _tasks(self, folded: Folded, setting: Setting) -> Iterator[Task]:
        for step in scatter_tasks.with_fills(folded.steps):
            yield from _TASKS[type(step)](step, setting)


def _number(numbers: dict[str, Size], size: Size, dtype: DType | None) -> Node:
    """An attribute that stands for the size. It is added to `numbers` if it is new."""
    name = next((name for name, known in numbers.items() if known == size), f"size {len(numbers)}")
    numbers[name] = size
    return intern(Op.ATTRIBUTE, value=name, dtype=dtype)


def _is_written_early(tasks: Sequence[Task], result: int, source: int) -> bool:
    """Whether a task might read an element of `source` that `result` has replaced."""
    first = next((at for at, task in enumerate(tasks) if result in task.written), len(tasks))
    if any(source in task.read for task in tasks[first + 1 :]):
        return True
    if first == len(tasks) or source not in tasks[first].read:
        return False
    # Within one task it is safe only if each element is read and written at the same place.
    task = tasks[first]
    whole = Window.dense(None, task.windows[0].dtype, task.shape).shrunk()
    both = (window.shrunk() for window in task.windows if window.tensor in (result, source))
    return any(window._replace(tensor=None, dtype=whole.dtype) != whole for window in both)


def _copied_last(folded: Folded, results: Sequence[int]) -> Folded:
    """The results are made in temporaries, and a last step copies those."""
    windows, temporaries, roots = list(folded.windows), dict(folded.temporaries), {}
    unused = 1 + max(window.tensor or 0 for window in (*windows, *temporaries.values()))
    for tensor, result in enumerate(results, unused):
        whole = windows[result]
        windows = [w._replace(tensor=tensor) if w.tensor == result else w for w in windows]
        temporaries[tensor] = windows[result]
        roots[len(windows)] = intern(Op.INPUT, value=result, dtype=whole.dtype)
        windows.append(whole)
    return Folded((*folded.steps, Fused(roots)), tuple(windows), temporaries)
