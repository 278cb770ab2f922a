"""A stage's body: its routines, the scratch that they need, and running them on tiles."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from tilewright import kernel as k
from tilewright.ascend.lower.attribute_tensors import scalar_of
from tilewright.ascend.lower.banks import second_set
from tilewright.ascend.lower.buffers import Buffer, Layout, Queue
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.steps import Scratch, Value
from tilewright.ascend.lower.work import Operand
from tilewright.ir.dtypes import HALVES, DType
from tilewright.ir.nodes import Node, Op

_SCRATCH_NAMES = {1: "mask", 32: "scratch", 64: "wideScratch"}


def new_routine(
    label: str, is_leaf: Callable[[Node], bool], leaf: Callable[[Routine, Node], Value]
) -> Routine:
    """A FIT only broadcasts, and every value of a routine fills its tile already."""

    def value_of(routine: Routine, node: Node) -> Value:
        if node.op is Op.TAKE:
            return routine.add("take", routine.compute(node.args[1]), node.args[0].value)
        if isinstance(node.value, Operand):
            return routine.add("positions", node.value)
        return routine.compute(node.args[0]) if _keeps_bits(node) else leaf(routine, node)

    def is_given(node: Node) -> bool:
        is_made = node.op is Op.TAKE or isinstance(node.value, Operand)
        return is_made or _keeps_bits(node) or is_leaf(node)

    return Routine(label, is_given, value_of)


def _keeps_bits(node: Node) -> bool:
    """An int16 is computed in 32 bits, so it meets a 16-bit float only as a stored tile."""
    if node.op is Op.REINTERPRET:
        return node.dtype in HALVES or node.args[0].dtype in HALVES
    return node.op is Op.FIT


def scratch_buffer(place: Scratch) -> Buffer:
    return Buffer(place.name or f"{_SCRATCH_NAMES[place.bits]}{place.number}", place.bits)


def arrange(
    core: Core,
    tiles: Mapping[Hashable, Buffer | Queue],
    rest: Sequence[Buffer | Queue],
    tile_routines: Sequence[Routine],
    group_routines: Sequence[Routine] = (),
) -> Layout:
    """`tiles` has the places that the routines read side by side. Their scratch is added."""
    scratch = {place: scratch_buffer(place) for place in _scratch_of(tile_routines)}
    for place in _scratch_of(group_routines):
        scratch.setdefault(place, scratch_buffer(place)._replace(per_group=True))
    masks = [scratch.pop(place) for place in list(scratch) if place.is_mask]
    places: dict[Hashable, Buffer | Queue] = {**tiles}
    places.update(scratch.items())
    behind = second_set(pair for routine in tile_routines for pair in routine.source_pairs)
    first = dict.fromkeys(item for place, item in places.items() if place not in behind)
    second = dict.fromkeys(item for item in places.values() if item not in first)
    return Layout(core, tuple(first), tuple(second), (*masks, *rest))


def _scratch_of(routines: Iterable[Routine]) -> list[Scratch]:
    places = (place for routine in routines for place in routine.places)
    return sorted({place for place in places if isinstance(place, Scratch)})


def run(
    routine: Routine,
    layout: Layout,
    given: Mapping[Hashable, k.Tensor],
    length: k.Number,
    actions: object = None,
) -> None:
    """Places that are not `given` are scratch, or the names of buffers.

    A step that is no instruction calls the method of `actions` that it names.
    """
    core = layout.core

    def tensor(place: Hashable, dtype: DType | None) -> k.Tensor:
        if place in given:
            return given[place] if dtype is None else given[place].ReinterpretCast(dtype)
        name = scratch_buffer(place).name if isinstance(place, Scratch) else str(place)
        return layout.get(name, k.float32 if dtype is None else dtype)

    def scalar(node: Node) -> k.Number:
        if node.op is Op.CONSTANT:
            number: k.Number = node.value
            return number
        return scalar_of(core, node)

    routine.emit(actions, {view: tensor(*view) for view in routine.views}, scalar, length)
