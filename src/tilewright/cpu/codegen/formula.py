"""Graph nodes as vector instructions."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

from tilewright.cpu.codegen import maths
from tilewright.cpu.codegen.values import BIT, F64, WORD, Type, Value, vector
from tilewright.cpu.kernel import Kernel
from tilewright.cpu.machine import Machine
from tilewright.ir.nodes import Node, Op, walk

_INTRINSICS = {
    Op.ABS: "fabs",
    Op.SQRT: "sqrt",
    Op.RINT: "roundeven",
    Op.FLOOR: "floor",
    Op.CEIL: "ceil",
    Op.TRUNC: "trunc",
    Op.ROUND_AWAY: "round",
}


def _unscale(x: Value, scale: Value) -> Value:
    return x.code.either(scale.differs(1.0).any(), lambda: x / scale, lambda: x, likely=False)


class Formula:
    """Computes nodes of one graph, given vectors for its leaves."""

    def __init__(self, kernel: Kernel, numbers: Value, arithmetic: Type, machine: Machine) -> None:
        self._code, self._arithmetic, self._lanes = numbers.code, arithmetic, machine.lanes
        nodes = walk(kernel.roots)
        uses = Counter([*kernel.roots, *(arg for node in nodes for arg in node.args)])
        # A product with several users must round the same for each: x*s - max(x*s) <= 0.
        self._fusable = {n for n in nodes if kernel.contracts and n.op is Op.MUL and uses[n] == 1}
        self.maths = library = maths.Maths(machine)
        self._operations: dict[Op, Callable[..., Value]] = {
            Op.NEG: operator.neg,
            Op.ADD: operator.add,
            Op.SUB: operator.sub,
            Op.MUL: operator.mul,
            Op.DIV: operator.truediv,
            Op.LT: operator.lt,
            Op.LE: operator.le,
            Op.EQ: Value.equals,
            Op.AND: operator.and_,
            Op.OR: operator.or_,
            Op.NOT: operator.invert,
            Op.WHERE: Value.select,
            Op.UNSCALE: _unscale,
            Op.MINIMUM: maths.minimum,
            Op.MAXIMUM: maths.maximum,
            Op.EXP: library.exp,
            Op.EXPM1: library.expm1,
            Op.LOG: library.log,
            Op.LOG1P: library.log1p,
            Op.POW: library.pow,
            Op.TANH: library.tanh,
            Op.ERF: library.erf,
        }
        # What depends on no tensor is computed here, before any loop.
        self._uniform: dict[Node, Value] = {}
        for node in nodes:
            if node.op is Op.ATTRIBUTE:
                self._uniform[node] = numbers.load(F64, node.value * WORD).cast(arithmetic)
            elif node.uniform and node.args:
                self._uniform[node] = self.compute([node], self._lanes, lambda _: None)[0].lane(0)

    def round_alike(self, originals: Mapping[Node, Node]) -> None:
        """Have each rewritten node give the bits of its original, which another sweep computes."""
        self._fusable.update([new for new, old in originals.items() if old in self._fusable])

    def compute(
        self, roots: Iterable[Node], width: int, leaf: Callable[[Node], Value | None]
    ) -> list[Value]:
        """The vectors for `roots`. `leaf` supplies inputs, and whatever else is known already."""
        values: dict[Node, Value] = {}

        def is_given(node: Node) -> bool:
            if node not in values and (value := self._given(node, width, leaf)) is not None:
                values[node] = value
            return node in values

        roots, computed = list(roots), set[Node]()
        for node in walk(roots, is_given):
            if node not in values:
                values[node] = self._apply(node, values, computed)
                computed.add(node)
        return [values[root] for root in roots]

    def _given(self, node: Node, width: int, leaf: Callable[[Node], Value | None]) -> Value | None:
        if node.op is Op.CONSTANT:
            element = BIT if node.is_condition else self._arithmetic
            return self._code.constant(node.value, vector(element, width))
        return self._uniform[node].splat(width) if node in self._uniform else leaf(node)

    def _apply(self, node: Node, values: dict[Node, Value], computed: Collection[Node]) -> Value:
        """Only a `computed` argument is looked into: not every sweep has a given one's parts."""
        args = [values[arg] for arg in node.args]
        if node.op in _INTRINSICS:
            return args[0].intrinsic(_INTRINSICS[node.op])
        if node.op in (Op.ADD, Op.SUB):
            for side, term in enumerate(node.args):
                if term in self._fusable and term in computed:
                    a, b = (values[factor] for factor in term.args)
                    rest = args[1 - side]
                    if node.op is Op.SUB:
                        a, rest = (-a, rest) if side else (a, -rest)
                    return maths.multiply_add(a, b, rest)
        match node.op, node.args:
            case Op.EXP, (Node(op=Op.MUL, args=(x, Node(op=Op.CONSTANT, value=factor))),):
                if node.args[0] in computed and 2**-20 < abs(factor) < 2**20:
                    return self.maths.exp(values[x], factor)
            case Op.EXP, (Node(op=Op.NEG, args=(x,)),) if node.args[0] in computed:
                return self.maths.exp(values[x], -1.0)
        return self._operations[node.op](*args)
