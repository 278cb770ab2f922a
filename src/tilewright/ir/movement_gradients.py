"""The derivatives of views, indexing and scans. They need shapes, so they are not in the op table.

Sorts and running extremes need none: their values are a gather at their indices.
"""

from collections.abc import Iterator

from tilewright.ir import movement
from tilewright.ir.movement import shape_of, size_of
from tilewright.ir.nodes import Node, Op
from tilewright.ir.ops import Move
from tilewright.ir.simplify import ZERO, is_constant
from tilewright.ir.symbols import Symbol, node_of
from tilewright.ir.term import Term

DIFFERENTIABLE = frozenset(
    {
        *(Op.RESHAPE, Op.EXPAND, Op.PERMUTE, Op.FLIP, Op.NARROW, Op.UNFOLD, Op.CAT),
        *(Op.GATHER, Op.SCATTER, Op.CUMSUM),
    }
)


def pull_back(node: Node, g: Node) -> Iterator[tuple[Node, Node]]:
    """Each tensor of `node`, with what `g` adds to its gradient."""
    move: Move = node.value
    x, *rest = node.args
    match node.op:
        case Op.EXPAND:
            yield x, g  # the FIT around every contribution sums it
        case Op.RESHAPE:
            yield x, movement.reshape(g, len(rest), shape_of(x, move.rank))
        case Op.PERMUTE:
            yield x, movement.permute(g, [move.option.index(a) for a in range(move.rank)])
        case Op.FLIP:
            yield x, _flip(g, move)
        case Op.CUMSUM:
            yield x, _flip(movement.build(Op.CUMSUM, move, [_flip(g, move)]), move)
        case Op.NARROW:
            yield x, _widen(g, x, move, *map(Symbol, rest))
        case Op.UNFOLD:
            yield x, _fold(g, x, move, *map(Symbol, rest))
        case Op.CAT:
            start: Term | int = 0
            for part in node.args:
                yield part, movement.narrow(g, move, start, size_of(part, move.axis))
                start = start + size_of(part, move.axis)
        case Op.GATHER:
            yield x, _add_at(x, move, rest[0], g)
        case Op.SCATTER:
            yield from zip(node.args, map(node_of, _scatter(node, Symbol(g))), strict=False)


def _flip(x: Node, along: Move) -> Node:
    return movement.build(Op.FLIP, along, [x])


def _add_at(model: Node, along: Move, index: Node, g: Node) -> Node:
    zeros = movement.expand(ZERO, 0, shape_of(model, along.rank))
    return movement.scatter(zeros, along, index, g, "sum")


def _widen(g: Node, x: Node, along: Move, start: Symbol, length: Symbol, step: Symbol) -> Node:
    """Zeros wherever a slice left elements out."""
    if not is_constant(step.node, 1):
        positions = node_of(Symbol(movement.arange(length)) * step + start)
        return _add_at(x, along, movement.spread(positions, along, g), g)
    before = movement.filled_like(x, along, start, ZERO)
    after = movement.filled_like(x, along, size_of(x, along.axis) - start - length, ZERO)
    return movement.build(Op.CAT, along, [before, g, after])


def _fold(g: Node, x: Node, along: Move, size: Symbol, step: Symbol) -> Node:
    """Windows overlap, so each adds its elements at their positions."""
    rank, axis, _ = along
    windows, shape = size_of(g, axis), shape_of(x, rank)
    starts = Symbol(movement.reshape(movement.arange(windows), 1, [windows, 1])) * step
    by_window = starts + Symbol(movement.arange(size))
    positions = movement.reshape(node_of(by_window), 2, [windows * size])
    shape[axis] = windows * size
    side_by_side = movement.permute(g, [*range(axis + 1), rank, *range(axis + 1, rank)])
    flat = movement.reshape(side_by_side, rank + 1, shape)
    return _add_at(x, along, movement.spread(positions, along, flat), flat)


def _scatter(node: Node, g: Symbol) -> tuple[Term, Term]:
    """For the tensor and for the source. Ties and zeros are treated as in PyTorch."""
    along, index = node.value, node.args[2]
    y, x, source = Symbol(node), Symbol(node.args[0]), Symbol(node.args[1])

    def taken(tensor: Term) -> Symbol:
        return Symbol(movement.gather(node_of(tensor), along, index))

    def combined(how: str | None, tensor: Term, terms: Term) -> Symbol:
        return Symbol(movement.scatter(node_of(tensor), along, index, node_of(terms), how))

    def ones(condition: Term) -> Term:
        return condition.where(1.0, 0.0)

    if along.option is None:
        zeros = Symbol(movement.expand(ZERO, 0, shape_of(index, along.rank)))
        return combined(None, g, zeros), taken(g)
    if along.option == "sum":
        return g, taken(g)
    if along.option == "prod":
        # A factor's derivative is the product of the others: a division, unless one is 0.
        first, second = (x == 0).where(1.0, x), (source == 0).where(1.0, source)
        whole = g * combined("prod", first, second)
        count = combined("sum", ones(x == 0), ones(source == 0))
        return (
            (count == ones(x == 0)).where(whole / first, 0.0),
            (taken(count) == ones(source == 0)).where(taken(whole) / second, 0.0),
        )
    x_wins, source_wins = x == y, source == taken(y)
    share = g / combined("sum", ones(x_wins), ones(source_wins))
    return x_wins.where(share, 0.0), source_wins.where(taken(share), 0.0)
