"""Sizes and attributes, as PyTorch's symbolic numbers.

A `SymInt`, `SymFloat` or `SymBool` leaves its arithmetic to a *node* object. Ours builds a `lang`
expression, and carries the value in the call at hand as a *hint*. When Python or PyTorch needs a
real value it gets the hint, and the trace then serves only the calls that give the same answer.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
import torch.fx.experimental.sym_node  # gives the symbolic numbers their operators

from tilewright import lang
from tilewright.ir.nodes import Op, walk
from tilewright.lang import recorder
from tilewright.lang.expr import Expr

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _method(on_hints: Any, on_values: Callable[..., Any] | None = None) -> Any:
    """A method of `Number`. `on_values` is for where expressions need another function."""

    def method(*operands: Number) -> Number:
        hint = on_hints(*(each.hint for each in operands))
        if all(each.is_constant() for each in operands):
            return Number(hint, hint, operands[0].loans)
        value = (on_values or on_hints)(*(each.value for each in operands))
        return Number(value, hint, operands[0].loans)

    return method


def _to_integer(on_hints: Callable[..., Any], on_values: Callable[..., Any]) -> Any:
    return _method(on_hints, lambda value: lang.cast(on_values(value), "int64"))


class Number:
    """The node of a symbolic number. Its methods have the names that PyTorch calls."""

    shape_env = expr = None  # PyTorch's own reasoning about sizes is not used

    def __init__(self, value: Any, hint: Any, loans: Loans) -> None:
        self.value, self.hint, self.loans = value, hint, loans

    @property
    def symbolic(self) -> Any:
        kind = (
            torch.SymBool if self.is_bool() else torch.SymInt if self.is_int() else torch.SymFloat
        )
        return kind(self)

    add, sub, mul = map(_method, (operator.add, operator.sub, operator.mul))
    eq, ne, lt = map(_method, (operator.eq, operator.ne, operator.lt))
    le, gt, ge = map(_method, (operator.le, operator.gt, operator.ge))
    neg, pos, abs, mod = map(_method, (operator.neg, operator.pos, operator.abs, operator.mod))
    truediv = float_truediv = int_truediv = _method(operator.truediv)
    floordiv = int_floordiv = _method(operator.floordiv)
    pow = float_pow = pow_by_natural = _method(operator.pow)
    sym_and, sym_or = _method(operator.and_), _method(operator.or_)
    sym_not = _method(operator.not_, operator.invert)
    sym_min, sym_max = _method(min, lang.minimum), _method(max, lang.maximum)
    sym_ite = _method(lambda condition, a, b: a if condition else b, lang.where)
    sym_float = _method(float, lambda value: value * 1.0)
    sym_sqrt = _method(math.sqrt, lang.sqrt)
    floor, ceil = _to_integer(math.floor, lang.floor), _to_integer(math.ceil, lang.ceil)
    trunc = _to_integer(math.trunc, lang.trunc)

    def __getattr__(self, name: str) -> Any:
        """Rarer operations, such as shifts, are done on the values of the call at hand."""
        plain: Any = torch.fx.experimental.sym_node.METHOD_TO_OPERATOR.get(
            name.removeprefix("sym_")
        )
        if plain is None:
            raise AttributeError(f"a symbolic number has no .{name}")

        def method(*others: Any) -> Number:
            given = (n.decide() if isinstance(n, Number) else n for n in (self, *others))
            return self.wrap_int(plain(*given))

        return method

    def wrap_int(self, number: Any) -> Number:
        return Number(number, number, self.loans)

    wrap_float = wrap_bool = wrap_int

    def clone(self) -> Number:
        return self

    def is_bool(self) -> bool:
        return isinstance(self.hint, bool)

    def is_int(self) -> bool:
        return type(self.hint) is int

    def is_float(self) -> bool:
        return isinstance(self.hint, float)

    def is_constant(self) -> bool:
        return not isinstance(self.value, Expr)

    def is_symbolic(self) -> bool:
        return not self.is_constant()

    def is_nested_int(self) -> bool:
        return False

    def has_hint(self) -> bool:
        return True

    def maybe_as_int(self) -> int | None:
        return self.hint if self.is_constant() and self.is_int() else None

    def statically_known_true(self, *where: Any) -> bool:
        return self.is_constant() and bool(self.hint)

    def decide(self, *where: Any) -> Any:
        """The hint. From here on the trace holds only for calls in which it is the value."""
        if self.is_constant():
            return self.hint
        record, nodes = recorder.current("a size"), walk([self.value.node])
        values = {n.value: record.facts.peek(n.value) for n in nodes if n.op is Op.ATTRIBUTE}
        if any(n.op is Op.SIZE for n in nodes) or float in map(type, values.values()):
            record.guard(self.value.node, self.hint)
        else:  # it depends on integer attributes alone, and each value of those gets a trace
            record.fixed |= values
        return self.hint

    int_ = guard_bool = expect_true = guard_size_oblivious = guard_or_false = guard_or_true = decide

    def bool_(self) -> bool:
        return bool((self if self.is_bool() else self.ne(self.wrap_int(0))).decide())

    def guard_int(self, file: Any, line: int) -> Any:
        """PyTorch's C++ asks for the value, and says from where. See `Loans`."""
        if any(name in file for name in _BORROWERS):
            self.loans.append(self)
            return self.hint
        return self.decide()

    guard_float = guard_int

    def __str__(self) -> Any:
        return repr(self.hint)

    str = _graph_repr = __str__


# The C++ files that read a number only to hand it to the next ATen operation.
_BORROWERS = ("python_arg_parser", "tensor_new")


class Loans(list[Number]):
    """The numbers that PyTorch has read since its last operation.

    An ATen parameter such as `float eps` cannot hold a symbolic number, so PyTorch takes the hint.
    If that turns up once among the operation's arguments, the number is put back in its place.
    """

    def restore(self, arguments: dict[str, Any]) -> dict[str, Any]:
        found, lent = dict(arguments), [repr(number.hint) for number in self]
        for number in list(self):
            hint = repr(number.hint)
            places = [name for name, value in arguments.items() if hint in _spellings(value)]
            # An axis must be known while tracing, and so must the members of a list.
            if len(places) != 1 or lent.count(hint) != 1 or "dim" in places[0]:
                continue
            if not isinstance(arguments[places[0]], list):
                found[places[0]] = number.symbolic
                self.remove(number)
        self.settle()
        return found

    def settle(self) -> None:
        while self:
            self.pop().decide()


def _spellings(value: Any) -> list[str]:
    members = value if isinstance(value, list) else [value]
    return [repr(each) for each in members if isinstance(each, int | float)]
