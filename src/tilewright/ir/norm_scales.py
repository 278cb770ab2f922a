"""Splitting a p-norm into a scale and a scaled norm, so that dividing by it cannot overflow.

Formulas seldom divide by a bare norm, but by `maximum(norm, eps)` or `norm + eps`. So the two
factors are carried through those operations, until they reach a division.
"""

from collections.abc import Iterable

from tilewright.ir.nodes import Node, Op, constant, intern
from tilewright.ir.simplify import ONE, make, rewrite


def split_norms(roots: Iterable[Node]) -> tuple[Node, ...]:
    """Replace each NORM by NORM_SCALE * NORM_SCALED, and divide by the two in turn.

    A quotient can fit where the norm does not: normalising [3e38, 3e38] gives 0.707 each. The
    scale is 1 unless the target had to redo the sum, scaled by the group's extreme magnitude.
    """
    parts: dict[Node, tuple[Node, Node]] = {}  # old node -> (scale, scaled)

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.NORM:
            parts[node] = intern(Op.NORM_SCALE, args), intern(Op.NORM_SCALED, args)
            return make(Op.MUL, *parts[node])
        known = [parts.get(arg) for arg in node.args]
        if node.op is Op.DIV and known[1] is not None:
            scale, scaled = known[1]
            return make(Op.DIV, make(Op.UNSCALE, args[0], scale), scaled)
        if any(known):
            pairs = [
                pair or (constant(1, node.dtype), arg)
                for pair, arg in zip(known, args, strict=True)
            ]
            if (split := _through(node.op, args, pairs)) is not None:
                parts[node] = split
        return None

    return rewrite(roots, rule)


def _through(
    op: Op, args: tuple[Node, ...], pairs: list[tuple[Node, Node]]
) -> tuple[Node, Node] | None:
    """Carry (scale, scaled) through the operations that guard a norm with an epsilon."""

    def choose(condition: Node, yes: tuple[Node, Node], no: tuple[Node, Node]) -> tuple[Node, Node]:
        return make(Op.WHERE, condition, yes[0], no[0]), make(Op.WHERE, condition, yes[1], no[1])

    if op is Op.WHERE:
        return choose(args[0], pairs[1], pairs[2])
    if op is Op.MAXIMUM:
        # A norm that overflows equals an infinite epsilon, so on a tie the epsilon wins.
        norm, other = (1, 0) if pairs[0][0].op is Op.CONSTANT else (0, 1)
        is_nan = make(Op.NOT, make(Op.EQ, args[other], args[other]))
        other_wins = make(Op.OR, make(Op.LE, args[norm], args[other]), is_nan)
        return choose(other_wins, pairs[other], pairs[norm])
    if op is Op.ADD:
        # Never below 1, so that dividing an epsilon by it cannot overflow.
        common = make(Op.MAXIMUM, make(Op.MAXIMUM, pairs[0][0], pairs[1][0]), ONE)
        terms = [make(Op.MUL, make(Op.UNSCALE, scale, common), scaled) for scale, scaled in pairs]
        return common, make(Op.ADD, *terms)
    return None
