"""Folding a placed graph's views into its loads and stores, for every target.

The graph is walked once, and each node gets a deferred value (`deferred.py`). A gather is a load
at a computed index, and an argmax is two reductions, so both fuse with their neighbours. Scans,
sorts and scatters are steps of their own, which read and write memory.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from tilewright.ir import dtypes, sizes
from tilewright.ir.dtypes import DType
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.nodes import MOVEMENTS, REDUCTIONS, Axes, Node, Op, constant, intern, walk
from tilewright.ir.shapes import infer_shapes, reduced_shape, resolve_axes
from tilewright.ir.simplify import ONE, convert, make, substitute
from tilewright.ir.sizing import Sizing
from tilewright.schedule import combining
from tilewright.schedule.deferred import Deferred, Joined, Plain, cast, dtype_of, mapped, unwidened
from tilewright.schedule.step_builder import StepBuilder
from tilewright.schedule.steps import Folded, Scan, Scatter, Sort
from tilewright.schedule.windows import Indexed, Window

_EXACT_FLOAT = 2**24  # up to here positions are float32, which every target reduces fastest
_NORMAL = 2**23  # the bits of the smallest normal float32
_MAX_UNROLLED_TERMS, _MAX_UNROLLED_NODES = 8, 200  # beyond, a kernel takes long to compile
_MAX_GATHERED_LEAVES = 4  # with more, storing the expression costs less than gathering each


def fold(
    roots: Sequence[Node],
    inputs: Sequence[Window],
    results: Sequence[Window],
    sizing: Sizing,
    unit: Callable[[DType], int] = lambda dtype: 1,
    narrow_indices: bool = False,
    unrolls: bool = False,
) -> Folded:
    """`roots` are placed, and an INPUT's value is its position. No result may overlap an input.

    `unit` gives a temporary's stride for neighbouring elements: 1, or their size in bytes. With
    `narrow_indices`, gathers and argmax work in 32 bits, and serve axes below about 2^31. With
    `unrolls`, a sum of a few gathered rows is written out term by term; sizes must be integers.
    """
    builder = StepBuilder([*inputs, *results], sizing, unit)
    folder = _Folder(builder, roots, inputs, results, narrow_indices, unrolls)
    values = folder.values_of(roots)
    builder.store(list(zip(values, results, strict=True)))
    return Folded(tuple(builder.steps), tuple(builder.windows), builder.temporaries)


class _Folder:
    def __init__(
        self,
        builder: StepBuilder,
        roots: Sequence[Node],
        inputs: Sequence[Window],
        results: Sequence[Window],
        narrow_indices: bool,
        unrolls: bool,
    ) -> None:
        self._builder, self._inputs, self._narrow_indices = builder, inputs, narrow_indices
        self._unrolls = unrolls
        given = {number: window.shape for number, window in enumerate(inputs)}
        self._shapes = infer_shapes(roots, given, sizing=builder.sizing)
        self._uses = Counter([*roots, *(arg for node in self._shapes for arg in node.args)])
        self._results = dict(zip(roots, results, strict=True))
        self._values: dict[Node, Deferred] = {}

    def values_of(self, roots: Sequence[Node]) -> list[Deferred]:
        for node in self._shapes:
            if node not in self._values:  # a sort gives its values along with its indices
                self._values[node] = self._value(node)
        return [self._values[root] for root in roots]

    def _value(self, node: Node) -> Deferred:
        builder, shape = self._builder, self._shapes[node]
        operands = [self._values[operand] for operand in node.operands]
        if node.uniform:
            return Plain(node, ())
        if node.op is Op.INPUT:
            return builder.load(self._inputs[node.value])
        if node.op in MOVEMENTS:
            return self._movement(node, operands, shape)
        if node.op in REDUCTIONS:
            return self._reduction(node, builder.plain(operands[0]), shape)
        if node.op is Op.FIT:
            value = builder.whole(builder.plain(operands[0]))
            return Plain(intern(Op.FIT, (value, builder.blank(shape))), shape)
        return combining.elementwise(builder, node, operands, shape)

    def _reduction(self, node: Node, operand: Plain, shape: Shape) -> Deferred:
        """It keeps its axes, so that putting them back later costs nothing."""
        axes = resolve_axes(node.args[1].value, len(operand.shape))
        if node.op is Op.SUM and self._unrolls and (total := self._unrolled(operand, axes)):
            return self._builder.reshape(total, shape)
        settings = intern(Op.AXES, value=Axes(axes)), ONE, *node.args[3:]
        kept = make(node.op, self._builder.whole(operand), *settings)
        return self._builder.reshape(Plain(kept, reduced_shape(operand.shape, axes, True)), shape)

    def _unrolled(self, operand: Plain, axes: Sequence[int]) -> Plain | None:
        """A short sum of gathered rows as additions, which need no running values in memory."""
        builder, nodes = self._builder, walk([operand.expression])
        if len(axes) != 1 or axes[0] == len(operand.shape) - 1:
            return None
        (axis,), summary = axes, builder.summary(operand.expression)
        count = operand.shape[axis]
        assert isinstance(count, int)
        is_short = 0 < count <= _MAX_UNROLLED_TERMS and count * len(nodes) <= _MAX_UNROLLED_NODES
        if not is_short or summary.has_barrier or all(node.op is not Op.TAKE for node in nodes):
            return None
        total = constant(0, dtype_of(operand))
        for index in range(count):
            term = builder.plain(builder.narrow(operand, axis, index, 1, 1))
            total = make(Op.ADD, total, term.expression)
        return Plain(total, with_size(operand.shape, axis, 1))

    def _movement(self, node: Node, operands: list[Deferred], shape: Shape) -> Deferred:
        builder, axis = self._builder, node.value.axis
        given = [size.value for size in node.args[len(operands) :]]
        if node.op is Op.ARANGE:
            return builder.load(Window.dense(None, dtypes.int64, shape))
        x = operands[0]
        match node.op:
            case Op.RESHAPE:
                return builder.reshape(x, shape)
            case Op.EXPAND:
                return builder.expand(x, shape)
            case Op.PERMUTE:
                return builder.permute(x, node.value.option)
            case Op.FLIP:
                return builder.moved(x, lambda window: window.flipped(axis), shape)
            case Op.NARROW:
                return builder.narrow(x, axis, *given)
            case Op.UNFOLD:  # an element lies in several windows, so it is computed beforehand
                view = axis, shape[axis], *given
                return builder.moved(builder.stored(x), lambda w: w.unfolded(*view), shape)
            case Op.CAT:
                parts = [part for part in operands if part.shape[axis] != 0] or [x]
                return Joined(tuple(parts), axis, shape) if len(parts) > 1 else parts[0]
            case Op.GATHER:
                return self._gather(x, operands[1], axis)
            case Op.ARGMAX | Op.ARGMIN:
                return self._position(node.op, builder.plain(x), axis, shape)
            case Op.SCATTER:
                return self._scatter(node, *operands)
            case Op.CUMSUM:
                return self._running_sum(node, x)
        return self._order(node, x)

    def _gather(self, x: Deferred, index: Deferred, axis: int) -> Plain:
        """The expression stays, and each of its loads becomes a TAKE."""
        builder = self._builder
        source = builder.movable(x)
        windows = builder.windows_of(source)
        is_loaded = all(w.tensor is not None and w.indexed is None for w in windows.values())
        if not is_loaded or not 0 < len(windows) <= _MAX_GATHERED_LEAVES:
            source = builder.stored(source)
            windows = builder.windows_of(source)
        if self._narrow_indices:
            index = mapped(index, lambda expression: convert(expression, dtypes.int32))
        positions = combining.hoisted(builder, builder.plain(index), index.shape).expression
        taken = {}
        for leaf, window in windows.items():
            indexed = Indexed(x.shape[axis], window.strides[axis])
            strides = with_size(window.strides, axis, 0)
            first = window._replace(shape=index.shape, strides=strides, indexed=indexed)
            taken[leaf] = intern(Op.TAKE, (builder.leaf(first), positions))
        return Plain(substitute([source.expression], taken)[0], index.shape)

    def _position(self, op: Op, x: Plain, axis: int, shape: Shape) -> Plain:
        """The smallest position at which the extreme, or a NaN, stands."""
        builder, length = self._builder, x.shape[axis]
        line = (length, *[1] * (len(shape) - 1 - axis))
        settings = intern(Op.AXES, value=Axes((axis,))), ONE
        value = builder.whole(x)
        is_best = make(Op.EQ, value, make(Op.MAX if op is Op.ARGMAX else Op.MIN, value, *settings))
        if dtypes.is_float(value.dtype):
            is_best = make(Op.OR, is_best, make(Op.NOT, make(Op.EQ, value, value)))
        if self._narrow_indices:
            # Read as float32, integers keep their order. The offset makes them all normal numbers.
            words = builder.leaf(Window.dense(None, dtypes.int32, line)._replace(offset=_NORMAL))
            bits = make(Op.REINTERPRET, words, value="float32")
            chosen = make(Op.WHERE, is_best, bits, constant(math.inf, dtypes.float32))
            first = make(Op.REINTERPRET, make(Op.MIN, chosen, *settings), value="int32")
            first = make(Op.SUB, first, constant(_NORMAL, dtypes.int32))
            return Plain(convert(first, dtypes.int64), shape)
        is_short = builder.sizing.holds(sizes.at_most(length, _EXACT_FLOAT))
        dtype = dtypes.float32 if is_short else dtypes.int64
        positions = builder.leaf(Window.dense(None, dtype, line))
        beyond = constant(_EXACT_FLOAT if is_short else dtypes.limits(dtype)[1], dtype)
        first = make(Op.MIN, make(Op.WHERE, is_best, positions, beyond), *settings)
        return Plain(convert(first, dtypes.int64), shape)

    def _destination(self, node: Node, dtype: DType, may_round: bool = False) -> Window:
        """The result that `node` is, if it is one, or else a temporary.

        A result that is `node` rounded to 16 bits serves too if that loses nothing, or if it
        `may_round` and nothing else needs the value.
        """
        for root, window in self._results.items():
            is_rounded = root.args == (node,) and root.op is Op.CAST and root.dtype in dtypes.HALVES
            suits = dtypes.native(window.dtype) == dtype
            if suits and (root is node or is_rounded):
                return window
            if is_rounded and may_round and self._uses[node] == 1:
                return window
        return self._builder.allocate(dtype, self._shapes[node])

    def _read(self, node: Node, window: Window) -> Deferred:
        """`node`'s value, which a step has written to `window`, perhaps in a narrower dtype."""
        assert node.dtype is not None
        dtype = node.dtype
        return mapped(self._builder.load(window), lambda leaf: convert(leaf, dtype))

    def _source(self, x: Deferred) -> Window:
        return self._builder.in_memory(unwidened(x))

    def _running_sum(self, node: Node, x: Deferred) -> Deferred:
        builder, dtype = self._builder, dtype_of(x)
        if isinstance(x, Plain) and _widens_a_load(x.expression):
            x = x._replace(expression=x.expression.args[0])
        source, values = self._source(x), self._destination(node, dtype, may_round=True)
        numbers = builder.number(source), builder.number(values)
        builder.steps.append(Scan(Op.CUMSUM, node.value.axis, *numbers, None))
        return self._read(node, values)

    def _order(self, node: Node, x: Deferred) -> Deferred:
        """A sort or a running extreme. The gather that gives its values is done along with it."""
        builder, axis = self._builder, node.value.axis
        source = self._source(x)
        gather = intern(Op.GATHER, (node.args[0], node), node.value._replace(option=None))
        values = indices = None
        if gather in self._shapes:
            values = self._destination(gather, dtypes.native(source.dtype))
            self._values[gather] = self._read(gather, values)
        other_uses = self._uses[node] - (0 if values is None else 1)  # besides that gather
        if other_uses:
            indices = self._destination(node, dtypes.int64)
        source_number = builder.number(source)
        results = [None if each is None else builder.number(each) for each in (values, indices)]
        if node.op is Op.ARGSORT:
            builder.steps.append(Sort(node.value.option, axis, source_number, *results))
        else:
            builder.steps.append(Scan(node.op, axis, source_number, *results))
        return Plain(constant(0, dtypes.int64), ()) if indices is None else builder.load(indices)

    def _scatter(self, node: Node, x: Deferred, source: Deferred, index: Deferred) -> Deferred:
        """One step copies `x` to the destination, and the next updates it in place."""
        builder, axis, combine = self._builder, node.value.axis, node.value.option
        terms, positions = self._source(source), builder.in_memory(index)
        # Choosing among values gives the same whether they are rounded before or after.
        only_chooses = combine in (None, "amax", "amin")
        target = self._destination(node, dtype_of(x), may_round=only_chooses)
        stored = dtypes.native(target.dtype)
        start = x if stored == dtype_of(x) else mapped(x, lambda value: cast(value, stored))
        builder.store([(start, target)])
        builder.steps.append(
            Scatter(combine, axis, *map(builder.number, (terms, positions, target)))
        )
        return self._read(node, target)


def _widens_a_load(expression: Node) -> bool:
    """Whether it is a narrower integer in memory, which a scan widens as it reads."""
    if expression.op is not Op.CAST or expression.dtype != dtypes.int64:
        return False
    (source,) = expression.args
    return source.op is Op.INPUT and source.dtype in dtypes.COMPUTED_INTEGERS
