"""Values whose computation is put off, so that views and their users fuse into one pass.

A `Plain` value is an expression over windows. A view of it moves the windows, and leaves the
arithmetic as it is. Two views cannot always do that, and wait instead: a reshape (`Reshaped`) and
a concatenation (`Joined`). If they reach a result, they become windows of that result, so a group
norm reduces in its own shape, and a rotary embedding is computed half by half. Where nothing else
works, a value is stored in a temporary, whose window takes any view.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from tilewright.ir import dtypes, sizes
from tilewright.ir.dtypes import DType
from tilewright.ir.gradient import INCOMING
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.nodes import REDUCTIONS, Node, Op, intern, walk
from tilewright.ir.shapes import infer_shapes
from tilewright.ir.simplify import make, substitute
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Sizing
from tilewright.schedule.steps import Fused, Step
from tilewright.schedule.windows import Window

# Each view of an expression is a copy of it, so a larger one is stored first.
_MAX_MOVED_NODES = 96
_BARRIERS = REDUCTIONS | {Op.FIT}  # no view passes through these


class Plain(NamedTuple):
    expression: Node  # its own shape broadcasts to `shape`
    shape: Shape


class Reshaped(NamedTuple):
    inner: Plain | Joined
    shape: Shape


class Joined(NamedTuple):
    parts: tuple[Deferred, ...]
    axis: int
    shape: Shape

    @property
    def spans(self) -> list[tuple[Size, Size]]:
        """Each part's start and length."""
        lengths = [part.shape[self.axis] for part in self.parts]
        return list(zip(accumulate(lengths, initial=0), lengths, strict=False))


Deferred: TypeAlias = Plain | Reshaped | Joined


class Contents(NamedTuple):
    leaves: frozenset[Node]
    has_barrier: bool


class Memory:
    """The windows, temporaries and steps so far, and the operations that may add to them."""

    def __init__(
        self, tensors: Sequence[Window], sizing: Sizing, unit: Callable[[DType], int]
    ) -> None:
        self.windows, self.sizing, self._unit = list(tensors), sizing, unit
        self.steps: list[Step] = []
        self.temporaries: dict[int, Window] = {}
        self._first_temporary = len(tensors)
        self._numbers = {window: number for number, window in enumerate(tensors)}
        self._shapes: dict[Node, Shape] = {}
        self._contents: dict[Node, Contents] = {}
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
        if expression not in self._shapes:
            leaves = {
                n.value: self.windows[n.value].shape for n in self.contents(expression).leaves
            }
            infer_shapes([expression], leaves, self._shapes, self.sizing)
        return self._shapes[expression]

    def contents(self, expression: Node) -> Contents:
        known = self._contents
        for node in walk([expression], known.__contains__):
            if node not in known:
                below = [known[arg] for arg in node.args]
                own = frozenset([node] if node.op is Op.INPUT else [])
                has_barrier = node.op in _BARRIERS or any(each.has_barrier for each in below)
                known[node] = Contents(own.union(*(each.leaves for each in below)), has_barrier)
        return known[expression]

    # Storing.

    def whole(self, value: Plain) -> Node:
        """The expression, with all of the value's shape."""
        expression = self._with_stored_reductions(value.expression)
        if not expression.uniform and self.sizing.same_shape(
            self.own_shape(expression), value.shape
        ):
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
        roots = dict(root for value, window in values for root in list(self._roots(value, window)))
        if roots:
            self.steps.append(Fused(roots))

    def _roots(self, value: Deferred, window: Window) -> Iterator[tuple[int, Node]]:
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
        if isinstance(value, Plain) and not self.contents(value.expression).has_barrier:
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
        narrow = self.unwidened(value)
        loaded = self.load(self.in_memory(narrow))
        if narrow is value:
            return loaded
        return Plain(make(Op.CAST, loaded.expression, value=dtype_of(value).name), value.shape)

    def unwidened(self, value: Deferred) -> Deferred:
        """The 16-bit floats that `value` is cast from, or else `value` itself."""
        pieces = list(plain_pieces(value))
        halves = {_half_under(piece.expression) for piece in pieces if not piece.expression.uniform}
        if len(halves) != 1 or (half := halves.pop()) is None:
            return value
        if not all(_holds(half, piece.expression) for piece in pieces if piece.expression.uniform):
            return value
        return mapped(value, lambda expression: cast(expression, half))

    def plain(self, value: Deferred) -> Plain:
        if isinstance(value, Plain):
            return value
        if isinstance(value, Reshaped) and isinstance(value.inner, Plain):
            inner = self._without_barriers(value.inner)
            if found := self.try_reshape(inner, value.shape):
                return found
        return self.stored(value)

    def _with_stored_reductions(self, expression: Node) -> Node:
        if not self._reduced or not self.contents(expression).has_barrier:
            return expression
        return substitute([expression], self._reduced)[0]

    def _without_barriers(self, value: Plain) -> Plain:
        """Reductions are stored, and the elementwise work after them is left for later."""
        expression = self._with_stored_reductions(value.expression)
        found = [n for n in walk([expression], lambda n: n.op in _BARRIERS) if n.op in _BARRIERS]
        windows = [self.allocate(dtype_of(Plain(n, ())), self.own_shape(n)) for n in found]
        self.store([(Plain(n, w.shape), w) for n, w in zip(found, windows, strict=True)])
        self._reduced |= dict(zip(found, map(self.leaf, windows), strict=True))
        return Plain(self._with_stored_reductions(expression), value.shape)

    # Views.

    def movable(self, value: Deferred) -> Plain:
        found = self._without_barriers(self.plain(value))
        return self.stored(found) if len(walk([found.expression])) > _MAX_MOVED_NODES else found

    def windows_of(self, value: Plain) -> dict[Node, Window]:
        """Each leaf's, broadcast to the value's shape."""
        leaves = sorted(self.contents(value.expression).leaves, key=lambda leaf: leaf.value)
        return {n: self.windows[n.value].expanded(value.shape, self.sizing) for n in leaves}

    def moved(self, value: Deferred, view: Callable[[Window], Window], shape: Shape) -> Plain:
        source = self.movable(value)
        leaves = {leaf: self.leaf(view(window)) for leaf, window in self.windows_of(source).items()}
        return Plain(substitute([source.expression], leaves)[0], shape)

    def try_reshape(self, value: Plain, shape: Shape) -> Plain | None:
        """None if that would need a step."""
        if self.contents(value.expression).has_barrier:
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
        joined = inner.shape[inner.axis], sizes.product(inner.shape[inner.axis + 1 :])
        for axis, size in enumerate(shape):  # if the joined axis stays, each part is reshaped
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
        if isinstance(value, Joined):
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


def plain_pieces(value: Deferred) -> Iterator[Plain]:
    if isinstance(value, Plain):
        yield value
        return
    for part in value.parts if isinstance(value, Joined) else [value.inner]:
        yield from plain_pieces(part)


def mapped(value: Deferred, change: Callable[[Node], Node]) -> Deferred:
    """An elementwise function of this one value, which every view lets through."""
    if isinstance(value, Plain):
        return value._replace(expression=change(value.expression))
    if isinstance(value, Joined):
        return value._replace(parts=tuple(mapped(part, change) for part in value.parts))
    inner = mapped(value.inner, change)
    assert not isinstance(inner, Reshaped)
    return value._replace(inner=inner)


def dtype_of(value: Deferred) -> DType:
    dtype = next(plain_pieces(value)).expression.dtype
    assert dtype is not None
    return dtype


def cast(expression: Node, dtype: DType) -> Node:
    """Narrowing what was only widened gives it back."""
    if _half_under(expression) == dtype and dtype in dtypes.HALVES:
        return expression.args[0]
    return make(Op.CAST, expression, value=dtype.name)


def _half_under(expression: Node) -> DType | None:
    source = expression.args[0].dtype if expression.op is Op.CAST else None
    return source if source is not None and source in dtypes.HALVES else None


def _holds(half: DType, number: Node) -> bool:
    """Whether it is a constant, such as that of a pad, which `half` holds exactly."""
    return number.op is Op.CONSTANT and cast(number, half).value == number.value
