"""Viewing and storing deferred values, which is where the steps of a folded graph come from.

A view is applied to the windows that a value loads, and costs nothing. Where that cannot be done
(beneath a reduction, across a join, or for a reshape that no strides express), the value is first
stored in a temporary, by a new step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tilewright.ir import dtypes, sizes
from tilewright.ir.dtypes import DType
from tilewright.ir.gradient import INCOMING
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.nodes import REDUCTIONS, Node, Op, intern, walk
from tilewright.ir.shapes import infer_shapes
from tilewright.ir.simplify import make, substitute
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Sizing
from tilewright.schedule.deferred import Deferred, Joined, Plain, Reshaped, dtype_of, unwidened
from tilewright.schedule.steps import Fused, Step
from tilewright.schedule.windows import Window

# Each view of an expression is a copy of it, so a larger one is stored first.
_MAX_MOVED_NODES = 96
_BARRIERS = REDUCTIONS | {Op.FIT}  # no view passes through these


class Summary(NamedTuple):
    """What an expression contains."""

    leaves: frozenset[Node]  # its loads
    has_barrier: bool  # whether any of its operations is in `_BARRIERS`


class StepBuilder:
    """The windows, temporaries and steps so far. A leaf's value is the number of its window."""

    def __init__(
        self, tensors: Sequence[Window], sizing: Sizing, unit: Callable[[DType], int]
    ) -> None:
        self.windows, self.sizing, self._unit = list(tensors), sizing, unit
        self.steps: list[Step] = []
        self.temporaries: dict[int, Window] = {}
        self._first_temporary = len(tensors)
        self._numbers = {window: number for number, window in enumerate(tensors)}
        self._shapes: dict[Node, Shape] = {}
        self._summaries: dict[Node, Summary] = {}
        self._stored: dict[Deferred, Window] = {}
        self._reduced: dict[Node, Node] = {}  # reductions that are in memory, with their leaves

    def number(self, window: Window) -> int:
        if window not in self._numbers:
            self._numbers[window] = len(self.windows)
            self.windows.append(window)
        return self._numbers[window]

    def leaf(self, window: Window) -> Node:
        return intern(Op.INPUT, value=self.number(window.shrunk()), dtype=window.dtype)

    def load(self, window: Window) -> Plain:
        return Plain(self.leaf(window), window.shape)

    def allocate(self, dtype: DType, shape: Shape) -> Window:
        tensor = self._first_temporary + len(self.temporaries)
        self.temporaries[tensor] = Window.dense(tensor, dtype, shape, self._unit(dtype))
        return self.temporaries[tensor]

    def own_shape(self, expression: Node) -> Shape:
        """What its leaves broadcast to, which may be smaller than the shape of its value."""
        if expression not in self._shapes:
            loads = self.summary(expression).leaves
            leaves = {leaf.value: self.windows[leaf.value].shape for leaf in loads}
            infer_shapes([expression], leaves, self._shapes, self.sizing)
        return self._shapes[expression]

    def summary(self, expression: Node) -> Summary:
        known = self._summaries
        for node in walk([expression], known.__contains__):
            if node not in known:
                below = [known[arg] for arg in node.args]
                own = frozenset([node] if node.op is Op.INPUT else [])
                has_barrier = node.op in _BARRIERS or any(each.has_barrier for each in below)
                known[node] = Summary(own.union(*(each.leaves for each in below)), has_barrier)
        return known[expression]

    # Storing.

    def whole(self, value: Plain) -> Node:
        """The expression, broadcast by a FIT if its own shape is smaller than the value's."""
        expression = self._with_stored_reductions(value.expression)
        same_shape = self.sizing.same_shape
        if not expression.uniform and same_shape(self.own_shape(expression), value.shape):
            return expression
        if expression.op is Op.CAST:  # a 16-bit float is only ever loaded or cast
            inner = self.whole(Plain(expression.args[0], value.shape))
            return make(Op.CAST, inner, value=expression.value)
        return intern(Op.FIT, (expression, self.blank(value.shape)), INCOMING)

    def blank(self, shape: Shape) -> Node:
        """A leaf that is there for its shape alone."""
        window = Window(None, dtypes.float32, shape, (0,) * len(shape))
        return intern(Op.INPUT, value=self.number(window), dtype=window.dtype)

    def store(self, values: Sequence[tuple[Deferred, Window]]) -> None:
        """Add one step that writes each value into its window."""
        roots: dict[int, Node] = {}
        for value, window in values:
            roots.update(self._roots(value, window))
        if roots:
            self.steps.append(Fused(roots))

    def _roots(self, value: Deferred, window: Window) -> Iterator[tuple[int, Node]]:
        """A join or a reshape is undone on the window, so that each plain piece has its own."""
        if isinstance(value, Joined):
            for part, span in zip(value.parts, value.spans, strict=True):
                yield from self._roots(part, window.narrowed(value.axis, *span))
        elif isinstance(value, Reshaped):
            if inner := window.reshaped(value.inner.shape, self.sizing):
                yield from self._roots(value.inner, inner)
            else:
                yield from self._roots(self.plain(value), window)
        elif value.expression is not self.leaf(window) and 0 not in window.shape:
            yield self.number(window), self.whole(value)

    def in_memory(self, value: Deferred) -> Window:
        """A window that holds the value, in a new temporary unless it is just a load."""
        if isinstance(value, Plain) and value.expression.op is Op.INPUT:
            window: Window = self.windows[value.expression.value]
            if window.tensor is not None:
                return window.expanded(value.shape, self.sizing)
        if isinstance(value, Plain) and not self.summary(value.expression).has_barrier:
            # What is repeated along an axis is stored once.
            own = Plain(value.expression, self.own_shape(value.expression))
            return self._temporary(own).expanded(value.shape, self.sizing)
        return self._temporary(value)

    def _temporary(self, value: Deferred) -> Window:
        if value not in self._stored:
            window = self._stored[value] = self.allocate(dtype_of(value), value.shape)
            self.store([(value, window)])
        return self._stored[value]

    def stored(self, value: Deferred) -> Plain:
        """The value as a load. A 16-bit float that is only moved stays 16 bits wide in memory."""
        narrow = unwidened(value)
        loaded = self.load(self.in_memory(narrow))
        if narrow is value:
            return loaded
        return Plain(make(Op.CAST, loaded.expression, value=dtype_of(value).name), value.shape)

    def plain(self, value: Deferred) -> Plain:
        """The value as one expression. A view that the windows cannot take is stored."""
        if isinstance(value, Plain):
            return value
        if isinstance(value, Reshaped) and isinstance(value.inner, Plain):
            inner = self._without_barriers(value.inner)
            if found := self.try_reshape(inner, value.shape):
                return found
        return self.stored(value)

    def _with_stored_reductions(self, expression: Node) -> Node:
        if not self._reduced or not self.summary(expression).has_barrier:
            return expression
        return substitute([expression], self._reduced)[0]

    def _without_barriers(self, value: Plain) -> Plain:
        """Reductions are stored, and the elementwise work after them is left for later."""
        expression = self._with_stored_reductions(value.expression)
        outermost = walk([expression], lambda node: node.op in _BARRIERS)
        barriers = [Plain(node, self.own_shape(node)) for node in outermost if node.op in _BARRIERS]
        stores = [(each, self.allocate(dtype_of(each), each.shape)) for each in barriers]
        self.store(stores)
        self._reduced |= {each.expression: self.leaf(window) for each, window in stores}
        return Plain(self._with_stored_reductions(expression), value.shape)

    # Views.

    def movable(self, value: Deferred) -> Plain:
        """The value as a short elementwise expression, to whose windows a view can be applied."""
        found = self._without_barriers(self.plain(value))
        return self.stored(found) if len(walk([found.expression])) > _MAX_MOVED_NODES else found

    def windows_of(self, value: Plain) -> dict[Node, Window]:
        """The window of each leaf, broadcast to the value's shape."""
        leaves = sorted(self.summary(value.expression).leaves, key=lambda leaf: leaf.value)
        return {n: self.windows[n.value].expanded(value.shape, self.sizing) for n in leaves}

    def moved(self, value: Deferred, view: Callable[[Window], Window], shape: Shape) -> Plain:
        """Apply a view, by applying it to every window that the value loads."""
        source = self.movable(value)
        leaves = {leaf: self.leaf(view(window)) for leaf, window in self.windows_of(source).items()}
        return Plain(substitute([source.expression], leaves)[0], shape)

    def try_reshape(self, value: Plain, shape: Shape) -> Plain | None:
        """Reshape every window that the value loads. None if that would need a step."""
        if self.summary(value.expression).has_barrier:
            return None
        leaves = {}
        for leaf, window in self.windows_of(value).items():
            if (reshaped := window.reshaped(shape, self.sizing)) is None:
                return None
            leaves[leaf] = self.leaf(reshaped)
        return Plain(substitute([value.expression], leaves)[0], shape)

    def reshape(self, value: Deferred, shape: Shape) -> Deferred:
        inner = value.inner if isinstance(value, Reshaped) else value
        if inner.shape == shape:
            return inner
        if isinstance(inner, Plain):
            return self.try_reshape(inner, shape) or Reshaped(inner, shape)
        # If the joined axis stays, with as many elements after it, each part is reshaped alone.
        joined = inner.shape[inner.axis], sizes.product(inner.shape[inner.axis + 1 :])
        for axis, size in enumerate(shape):
            if 0 not in shape and (size, sizes.product(shape[axis + 1 :])) == joined:
                shapes = (with_size(shape, axis, length) for _, length in inner.spans)
                return Joined(tuple(map(self.reshape, inner.parts, shapes)), axis, shape)
        return Reshaped(inner, shape)

    def expand(self, value: Deferred, shape: Shape) -> Deferred:
        if self.sizing.same_shape(value.shape, shape):
            return value._replace(shape=shape)
        if isinstance(value, Joined):
            axis = value.axis + len(shape) - len(value.shape)
            if self.sizing.equal(value.shape[value.axis], shape[axis]):
                shapes = (with_size(shape, axis, length) for _, length in value.spans)
                return Joined(tuple(map(self.expand, value.parts, shapes)), axis, shape)
        return Plain(self.plain(value).expression, shape)

    def narrow(self, value: Deferred, axis: int, start: Size, length: Size, step: Size) -> Deferred:
        if start == 0 and step == 1 and self.sizing.equal(length, value.shape[axis]):
            return value._replace(shape=with_size(value.shape, axis, length))
        shape = with_size(value.shape, axis, length)
        if isinstance(value, Joined) and value.axis != axis:
            parts = (self.narrow(part, axis, start, length, step) for part in value.parts)
            return Joined(tuple(parts), value.axis, shape)
        if isinstance(value, Joined):  # along the join, a slice may lie within one part
            end = start + (length - 1) * step + 1
            for part, (first, size) in zip(value.parts, value.spans, strict=True):
                inside = sizes.at_most(first, start) * sizes.at_most(end, first + size)
                if self.sizing.holds(inside):
                    return self.narrow(part, axis, start - first, length, step)
        return self.moved(value, lambda window: window.narrowed(axis, start, length, step), shape)

    def permute(self, value: Deferred, order: Sequence[int]) -> Deferred:
        shape = tuple(value.shape[axis] for axis in order)
        if isinstance(value, Joined):
            parts = tuple(self.permute(part, order) for part in value.parts)
            return Joined(parts, order.index(value.axis), shape)
        return self.moved(value, lambda window: window.permuted(order), shape)
