"""The p-norm: its terms, its root, and when a sum has to be redone with a scale."""

import math

from tilewright.cpu.codegen import maths, sweep
from tilewright.cpu.codegen.formula import Formula
from tilewright.cpu.codegen.values import F32, F64, I64, Type, Value
from tilewright.ir.nodes import Node, Op

_MAX_MULTIPLIED_P = 16.0
_FLOAT32_MAX = 2.0**128 - 2.0**104
# Below these, terms that underflowed could have mattered to the sum.
_LOWEST_SAFE_SUM = {F32: 2.0**-80, F64: 2.0**-960}


class Norm:
    """One NORM node. `p` is a constant for 0, 1, 2 and ±inf, and else known only at run time."""

    def __init__(self, node: Node, formula: Formula, arithmetic: Type) -> None:
        self.operand, self.p, self.bias = node.operands
        self._class = self.p.value if self.p.op is Op.CONSTANT else None
        self._maths, self._arithmetic = formula.maths, arithmetic
        self._p = p = formula.compute([self.p], 1, lambda _: None)[0].lane(0)
        multiplies = p.equals(p.intrinsic("trunc")) & (p >= 3.0) & (p <= _MAX_MULTIPLIED_P)
        self._factors = multiplies.select(p, 0.0).cast(I64)
        self.monoid = {math.inf: sweep.MAX_MAGNITUDE, -math.inf: sweep.MIN}.get(
            self._class or 0, sweep.SUM
        )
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
        unsafe = (total < _LOWEST_SAFE_SUM[self._arithmetic]) | total.equals(math.inf)
        if self._arithmetic == F64:  # a narrower type's root always fits in float64
            root = self.root(total, p)
            unsafe |= (root < maths.smallest_normal(F64)) | root.equals(math.inf)
        return unsafe

    def scaled_bias(self, bias: Value, scale: Value, p: Value) -> Value:
        return bias.equals(0.0).select(0.0, bias * self._maths.power(scale, -p))

    def split(self, scale: Value, root: Value) -> tuple[Value, Value]:
        """scale * root as two factors that fit the arithmetic type; the first is 1 if it can be."""
        norm, tiny = scale * root, maths.smallest_normal(self._arithmetic)
        if self._arithmetic == F32:  # rounding alone must not turn the largest value into inf
            norm = (norm < _FLOAT32_MAX * (1 + 2e-6)).select(norm.at_most(_FLOAT32_MAX), norm)
        clamped = norm.at_least(tiny).at_most(1 / tiny)
        fits = norm.equals(clamped) | ~((root > 0.0) & (root < math.inf))
        if self._arithmetic == F32:
            scale, root = clamped, norm / clamped
        return fits.select(1.0, scale), fits.select(norm, root)


def _multiplied(size: Value, factors: Value) -> Value:
    result = size.code.variable(size * size * size)
    with size.code.when(factors > 3, likely=False), size.code.range(3, factors):
        result.set(result.get() * size)
    return result.get()
