"""The CPU's override of the p-norm: its terms, its root, and when a sum is redone with a scale.

It follows the plan of `ir/norms.py`: sum the plain powers, and scale only where that sum has left
the safe range. It is written out here because a graph cannot say three things that the CPU's speed
and accuracy rest on: a whole p is multiplied out, by a branch at run time; the root is taken in
float64; and a retry repeats only the sum, where the safe form would double the code to compile.
"""

import math
import operator

from tilewright.cpu.codegen import maths
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.convert import register_type
from tilewright.cpu.codegen.nodes import NodeEmitter
from tilewright.cpu.codegen.sweep import Accumulator
from tilewright.cpu.codegen.types import F32, F64, I64
from tilewright.ir.nodes import Node, Op

_MAX_MULTIPLIED_P = 16.0
_FLOAT32_MAX = 2.0**128 - 2.0**104
# Below these, terms that underflowed could have mattered to the sum.
_LOWEST_SAFE_SUM = {F32: 2.0**-80, F64: 2.0**-960}


class Norm:
    """One NORM node. `p` is a constant for 0, 1, 2 and ±inf, and else known only at run time."""

    def __init__(self, node: Node, emitter: NodeEmitter) -> None:
        self.operand, self.p, self.bias = node.operands
        self._class = self.p.value if self.p.op is Op.CONSTANT else None
        self._maths, self.element = emitter.maths, register_type(node.dtype)
        self._p = p = emitter.compute([self.p], 1, lambda _: None)[0].lane(0)
        multiplies = p.equals(p.intrinsic("trunc")) & (p >= 3.0) & (p <= _MAX_MULTIPLIED_P)
        self._factors = multiplies.select(p, 0.0).cast(I64)
        self.monoid = {
            math.inf: Accumulator(0.0, _larger_magnitude, self.element),
            -math.inf: Accumulator(math.inf, maths.minimum, self.element),
        }.get(self._class or 0, Accumulator(0.0, operator.add, self.element))
        self.has_root = self._class not in (0, math.inf, -math.inf)

    def term(self, x: Value) -> Value:
        if self._class == 0:
            return x.equals(0.0).select(0.0, x.like(1.0))
        if self._class == 2:
            return x * x
        if self._class == 1 or not self.has_root:
            return abs(x)
        return x.code.either(
            self._factors > 0,
            lambda: _multiplied(abs(x), self._factors),
            lambda: self._maths.power(abs(x), self._p.splat(x.lanes)),
        )

    def root(self, total: Value, p: Value) -> Value:
        """In float64, as is everything below."""
        if self._class == 1:
            return total
        return total.intrinsic("sqrt") if self._class == 2 else self._maths.power(total, 1.0 / p)

    def is_unsafe(self, total: Value, p: Value) -> Value:
        unsafe = (total < _LOWEST_SAFE_SUM[self.element]) | total.equals(math.inf)
        if self.element == F64:  # a narrower type's root always fits in float64
            root = self.root(total, p)
            unsafe |= (root < maths.smallest_normal(F64)) | root.equals(math.inf)
        return unsafe

    def scaled_bias(self, bias: Value, scale: Value, p: Value) -> Value:
        return bias.equals(0.0).select(0.0, bias * self._maths.power(scale, -p))

    def split(self, scale: Value, root: Value) -> tuple[Value, Value]:
        """scale * root as two factors that fit the arithmetic type; the first is 1 if it can be."""
        norm, tiny = scale * root, maths.smallest_normal(self.element)
        if self.element == F32:  # rounding alone must not turn the largest value into inf
            norm = (norm < _FLOAT32_MAX * (1 + 2e-6)).select(norm.at_most(_FLOAT32_MAX), norm)
        clamped = norm.at_least(tiny).at_most(1 / tiny)
        fits = norm.equals(clamped) | ~((root > 0.0) & (root < math.inf))
        if self.element == F32:
            scale, root = clamped, norm / clamped
        return fits.select(1.0, scale), fits.select(norm, root)


def _larger_magnitude(a: Value, b: Value) -> Value:
    """Without a sign bit, floats order as their bits do, and NaN comes last."""
    return a.bits().intrinsic("smax", b.bits()).view(a.element)


def _multiplied(size: Value, factors: Value) -> Value:
    result = size.code.variable(size * size * size)
    with size.code.when(factors > 3, likely=False), size.code.range(3, factors):
        result.set(result.get() * size)
    return result.get()
