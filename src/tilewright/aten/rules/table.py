"""The table of rules. A rule is a function that writes an ATen operation in `lang`.

It takes the operation's positional arguments in order, with expressions for tensors and symbolic
numbers, and those of its keyword arguments that it names. If it names `result`, that is the dtype
of the first result. It may return NotImplemented, and then PyTorch's decomposition is used.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

# Keyword arguments that a rule need not name: the meta kernel heeds them, or they change no value.
SETTINGS = frozenset({"dtype", "layout", "pin_memory", "memory_format", "non_blocking"})

Function = TypeVar("Function")


class Operands(Enum):
    """In which dtype a rule gets its tensors."""

    AS_GIVEN = auto()
    SAME = auto()  # as given, and PyTorch may return the first one itself
    MIXED = auto()  # as given, but the result's dtype is their promotion
    CONVERTED = auto()  # in the result's
    COMPARED = auto()  # in their common one

    @property
    def promotes(self) -> bool:
        return self in (Operands.MIXED, Operands.CONVERTED, Operands.COMPARED)


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    operands: Operands
    is_pointwise: bool  # whether it takes a number in place of a tensor of rank 0
    # Of a view: the base's new elements, from its old ones, the view's, and the other arguments.
    inverse: Callable[..., Any] | None

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def takes(self, keyword: str) -> bool:
        parameter = self.signature.parameters.get(keyword)
        return parameter is not None and parameter.kind is parameter.KEYWORD_ONLY

    def split(self, op: Any, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional arguments, and those keyword arguments that the function names."""
        by_name = {each.name for each in op._schema.arguments if each.kwarg_only}
        positional = [value for name, value in arguments.items() if name not in by_name]
        return positional, {n: arguments[n] for n in by_name & arguments.keys() if self.takes(n)}

    def fits(self, op: Any, arguments: Mapping[str, Any]) -> bool:
        """Whether it heeds every argument of this overload."""
        positional, keywords = self.split(op, arguments)
        for each in op._schema.arguments:
            is_heeded = each.name in {*keywords, *SETTINGS, "device"} or not each.kwarg_only
            if not is_heeded and arguments[each.name] != each.default_value:
                return False
        try:
            self.signature.bind_partial(*positional)
        except TypeError:
            return False
        return True


RULES: dict[str, Rule] = {}  # by "name.overload", or by "name" for all overloads


def rule(
    names: str,
    operands: Operands = Operands.AS_GIVEN,
    *,
    pointwise: bool = False,
    inverse: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """Enter a function as the rule for these ATen operations, whose names are split at spaces."""

    def register(function: Function) -> Function:
        assert callable(function)
        RULES.update(dict.fromkeys(names.split(), Rule(function, operands, pointwise, inverse)))
        return function

    return register


def find(op: Any, arguments: Mapping[str, Any]) -> Rule | None:
    if op.namespace != "aten":
        name = f"{op.namespace}.{op.overloadpacket.__name__}"
    elif op.__name__ in RULES:
        name = op.__name__
    else:
        name = op.overloadpacket.__name__
    found = RULES.get(name)
    return found if found is not None and found.fits(op, arguments) else None
