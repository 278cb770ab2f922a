"""Graph nodes as vector instructions.

A node's vector has the element type `convert.register_type` of the node's dtype. LLVM's integers
have no sign, so the dtype also chooses between the signed and the unsigned instruction.
"""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from tilewright.cpu.codegen import convert, integers, maths, precision
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.scalar import libm
from tilewright.cpu.codegen.types import F32, F64, I64, WORD, vector
from tilewright.cpu.kernel import CpuKernel
from tilewright.cpu.machine import Machine
from tilewright.cpu.runtime.tables import NUMBER_WORDS
from tilewright.ir import dtypes
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, intern, walk

Instructions = Mapping[Op, Callable[..., Value]]

# Up to here the decompositions of sin and cos reduce their argument exactly.
_LARGEST_REDUCED = {F32: 1e4, F64: 2e8}
# Each of these is dozens of instructions. LLVM's time grows faster than the length of a loop body,
# so a kernel that has many of one calls it as a function.
_LONG = frozenset(
    {Op.POW, Op.LOG, Op.LOG1P, Op.EXPM1, Op.TANH, Op.ERF, Op.ERFC, Op.SIN, Op.COS, Op.FMOD, Op.GCD}
)
_MAX_INLINED = 4


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda x, *others: x.intrinsic(name, *others)


def _unscale(x: Value, scale: Value) -> Value:
    return x.code.either(scale.differs(1.0).any(), lambda: x / scale, lambda: x, likely=False)


_ANY_DTYPE: Instructions = {
    Op.NEG: operator.neg,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.EQ: Value.equals,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: operator.invert,
    Op.WHERE: Value.select,
    Op.SHL: lambda x, count: x << integers.shift_count(count),
}
_SIGNED: Instructions = {
    **_ANY_DTYPE,
    Op.ABS: integers.magnitude,
    Op.MINIMUM: _intrinsic("smin"),
    Op.MAXIMUM: _intrinsic("smax"),
    Op.SHR: lambda x, count: x >> integers.shift_count(count),
    Op.QUOTIENT: partial(integers.quotient, signed=True),
    Op.GCD: partial(integers.gcd, signed=True),
}
_UNSIGNED: Instructions = {
    **_ANY_DTYPE,
    Op.LT: lambda a, b: b.above_unsigned(a),
    Op.LE: lambda a, b: ~a.above_unsigned(b),
    Op.ABS: lambda x: x,
    Op.MINIMUM: _intrinsic("umin"),
    Op.MAXIMUM: _intrinsic("umax"),
    Op.SHR: lambda x, count: x.shift_right_unsigned(integers.shift_count(count)),
    Op.QUOTIENT: partial(integers.quotient, signed=False),
    Op.GCD: partial(integers.gcd, signed=False),
}
_FLOAT: Instructions = {
    **_ANY_DTYPE,
    Op.ABS: _intrinsic("fabs"),
    Op.DIV: operator.truediv,
    Op.UNSCALE: _unscale,
    Op.FMOD: maths.fmod,
    Op.MINIMUM: maths.minimum,
    Op.MAXIMUM: maths.maximum,
    Op.SQRT: _intrinsic("sqrt"),
    Op.RINT: _intrinsic("roundeven"),
    Op.FLOOR: _intrinsic("floor"),
    Op.CEIL: _intrinsic("ceil"),
    Op.TRUNC: _intrinsic("trunc"),
    Op.ROUND_AWAY: _intrinsic("round"),
}


def arithmetic(dtype: DType) -> Instructions:
    """The operations that need no maths library."""
    if dtypes.is_float(dtype):
        return _FLOAT
    return _SIGNED if dtype.kind == "i" else _UNSIGNED


def dtype_of(node: Node) -> DType:
    assert node.dtype is not None
    return node.dtype


def _products_with_one_use(roots: Sequence[Node]) -> set[Node]:
    """Those that may be fused into an addition.

    A product with several users must round the same for each, so that x*s - max(x*s) <= 0.
    """
    nodes = walk(roots)
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    return {n for n in nodes if n.op is Op.MUL and uses[n] == 1 and dtypes.is_float(n.dtype)}


class NodeEmitter:
    """Computes nodes of one graph, given vectors for its leaves."""

    def __init__(self, kernel: CpuKernel, numbers: Value, machine: Machine) -> None:
        self._code = numbers.code
        self._fusable = _products_with_one_use(kernel.roots) if kernel.contracts else set()
        counts = Counter(node.op for node in walk(kernel.roots) if not node.uniform)
        self._outlined = {op for op in _LONG if counts[op] > _MAX_INLINED}
        self._never_negative = precision.never_negative(kernel.roots)
        self._absorbed = precision.absorbed_exponentials(kernel.roots)
        self._short = precision.short_exponentials(kernel.roots) if kernel.shortens else set()
        self._converter = convert.Converter(machine, kernel)
        self.maths = library = maths.Maths(machine)
        self._on_floats: Instructions = {
            **_FLOAT,
            Op.EXPM1: library.expm1,
            Op.LOG: library.log,
            Op.LOG1P: library.log1p,
            Op.POW: library.pow,
            Op.TANH: library.tanh,
            Op.ERF: library.erf,
            Op.ERFC: library.erfc,
            Op.SIN: partial(self._periodic, Op.SIN),
            Op.COS: partial(self._periodic, Op.COS),
        }
        # What depends on no tensor is computed here, before any loop.
        self._uniform: dict[Node, Value] = {}
        for node in walk(kernel.roots):
            if node.op is Op.ATTRIBUTE:
                is_float = dtypes.is_float(node.dtype)
                word = node.value * NUMBER_WORDS + (0 if is_float else 1)
                number = numbers.load(F64 if is_float else I64, word * WORD)
                self._uniform[node] = number.cast(convert.register_type(node.dtype))
            elif node.uniform and node.args:
                self._uniform[node] = self.compute([node], machine.lanes, lambda _: None)[0].lane(0)

    def instruction(self, op: Op, dtype: DType) -> Callable[..., Value]:
        """An elementwise operation on operands of `dtype`."""
        return (self._on_floats if dtypes.is_float(dtype) else arithmetic(dtype))[op]

    def round_alike(self, originals: Mapping[Node, Node]) -> None:
        """Have each rewritten node give the bits of its original, which another sweep computes."""
        self._fusable.update([new for new, old in originals.items() if old in self._fusable])

    def compute(
        self,
        roots: Iterable[Node],
        width: int,
        leaf: Callable[[Node], Value | None],
        is_whole: bool = False,
    ) -> list[Value]:
        """The vectors for `roots`. `leaf` supplies inputs, and whatever else is known already.

        If every lane exists (`is_whole`), they may be reordered; see `convert.Converter`.
        """
        values: dict[Node, Value] = {}

        def is_given(node: Node) -> bool:
            if node not in values and (value := self._given(node, width, leaf)) is not None:
                values[node] = value
            return node in values

        roots, computed = list(roots), set[Node]()
        for node in walk(roots, is_given):
            if node in values:
                continue
            if node.op is Op.CAST:
                (source,) = node.args
                conversion = dtype_of(source), dtype_of(node)
                values[node] = self._converter.cast(values[source], *conversion, is_whole)
            elif node.op is Op.EXP:
                values[node] = self._exponential(node, values, computed)
            else:
                fused = self._fused(node, values, computed)
                values[node] = self._apply(node, values) if fused is None else fused
            computed.add(node)
        return [values[root] for root in roots]

    def _given(self, node: Node, width: int, leaf: Callable[[Node], Value | None]) -> Value | None:
        if node.op is Op.CONSTANT:
            kind = vector(convert.register_type(node.dtype), width)
            return self._code.constant(convert.in_register(node.value, dtype_of(node)), kind)
        return self._uniform[node].splat(width) if node in self._uniform else leaf(node)

    def _fused(
        self, node: Node, values: Mapping[Node, Value], computed: Collection[Node]
    ) -> Value | None:
        """A sum together with a product among its arguments, as one instruction.

        Only a `computed` argument is looked into: not every sweep has a given one's parts.
        """
        if node.op in (Op.ADD, Op.SUB):
            for side, term in enumerate(node.args):
                if term in self._fusable and term in computed:
                    a, b = (values[factor] for factor in term.args)
                    rest = values[node.args[1 - side]]
                    if node.op is Op.SUB:
                        a, rest = (-a, rest) if side else (a, -rest)
                    return maths.multiply_add(a, b, rest)
        return None

    def _exponential(
        self, node: Node, values: Mapping[Node, Value], computed: Collection[Node]
    ) -> Value:
        """A constant factor of the argument joins the exponential's own, and so is not rounded."""
        x, factor = node.args[0], 1.0
        match x:
            case Node(op=Op.MUL, args=(other, Node(op=Op.CONSTANT, value=number))):
                if x in computed and 2**-20 < abs(number) < 2**20:
                    x, factor = other, number
            case Node(op=Op.NEG, args=(other,)) if x in computed:
                x, factor = other, -1.0
        never_positive = x in self._never_negative if factor < 0 else precision.is_below_peak(x)
        if never_positive:
            reach = maths.Reach.UP_TO_ONE
        else:
            reach = maths.Reach.NOT_TINY if node in self._absorbed else maths.Reach.ALL
        return self.maths.exp(values[x], factor, reach, is_short=node in self._short)

    def _apply(self, node: Node, values: Mapping[Node, Value]) -> Value:
        args, dtype = [values[arg] for arg in node.args], dtype_of(node.args[-1])
        if node.op is Op.REINTERPRET:
            return args[0].view(convert.register_type(node.dtype))
        if node.op is Op.QUOTIENT and dtype.itemsize < 8 and node.args[1].op is Op.CONSTANT:
            return integers.constant_quotient(args[0], args[1], signed=dtype.kind == "i")
        instruction = self.instruction(node.op, dtype)
        if node.op in self._outlined:
            return self._code.call_outlined(f"{node.op.name.lower()}_{dtype}", instruction, *args)
        return instruction(*args)

    def _periodic(self, op: Op, x: Value) -> Value:
        """The table's decomposition, and libm for the lanes that are too large for it."""
        dtype = dtypes.float32 if x.element == F32 else dtypes.float64
        argument = intern(Op.INPUT, value="argument", dtype=dtype)
        series = decompose([intern(op, (argument,))], lambda _: False)
        self._fusable |= _products_with_one_use(series)
        kernel_code, self._code = self._code, x.code  # it may be an outlined function
        (near,) = self.compute(series, x.lanes, {argument: x}.get)
        self._code = kernel_code
        is_far = abs(x) > _LARGEST_REDUCED[x.element]
        return x.code.either(
            is_far.any(),
            lambda: is_far.select(libm(op.name.lower(), x), near),
            lambda: near,
            likely=False,
        )
