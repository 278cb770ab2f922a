"""What a formula may say about its attributes and ranks: `switch` and `require`."""

from collections.abc import Mapping
from contextvars import ContextVar
from enum import IntEnum
from typing import Any

from tilewright.errors import FormulaError
from tilewright.ir.graph import RankRequirement, Requirement
from tilewright.ir.marks import strip
from tilewright.ir.nodes import Cases, Op
from tilewright.ir.simplify import make
from tilewright.lang.expr import Expr, as_condition, as_number
from tilewright.lang.reductions import as_axes

# What the formula being traced has required so far.
collected: ContextVar[list[Requirement | RankRequirement]] = ContextVar("requirements")
_NO_DEFAULT: Any = object()


def switch(attribute: Expr | int, cases: Mapping[Any, Any], default: Any = _NO_DEFAULT) -> Any:
    """Choose by an attribute's value. Without `default`, other values are refused.

    Keys are integers, bools, strings (numbered from 0) or IntEnum members, which callers may
    pass by name or number. Values are expressions, equally long tuples of them, or axes.
    """
    if not isinstance(attribute, Expr) or attribute.node.op is not Op.ATTRIBUTE:
        raise FormulaError(
            "lang.switch is given something other than an attribute",
            "pass a keyword-only parameter as it is; for tensors and comparisons use lang.where",
        )
    keys = _cases(cases, default is not _NO_DEFAULT)
    arms = [*cases.values(), *[default] * keys.has_default]

    def choose(values: Any, convert: Any) -> Expr:
        return Expr(make(Op.SWITCH, attribute.node, *map(convert, values), value=keys))

    if any(map(_is_axes, arms)):
        return choose(arms, as_axes)
    if not any(isinstance(arm, tuple) for arm in arms):
        return choose(arms, as_number)
    if not all(isinstance(arm, tuple) and len(arm) == len(arms[0]) for arm in arms):
        raise FormulaError(
            "the arms of lang.switch differ in length", "give each the same number of values"
        )
    return tuple(choose(column, as_number) for column in zip(*arms, strict=True))


def _cases(cases: Mapping[Any, Any], has_default: bool) -> Cases:
    keys = list(cases) if isinstance(cases, Mapping) else []
    if keys and all(isinstance(key, str) for key in keys):
        return Cases(tuple(range(len(keys))), tuple(key.lower() for key in keys), has_default)
    if keys and all(isinstance(key, int) and abs(key) < 2**31 for key in keys):
        names = tuple(key.name.lower() if isinstance(key, IntEnum) else "" for key in keys)
        return Cases(tuple(map(int, keys)), names, has_default)
    raise FormulaError(
        f"lang.switch cannot use the keys {keys}",
        "pass a dict whose keys are all strings or all 32-bit integers; for floats use lang.where",
    )


def _is_axes(arm: object) -> bool:
    if isinstance(arm, Expr):
        return arm.node.op is Op.AXES
    if isinstance(arm, list | tuple):
        return all(type(item) is int for item in arm)
    return arm is None


def require(condition: Expr | bool, message: str) -> None:
    """Refuse calls whose attributes fail `condition`. `message` tells the caller the fix."""
    node = as_condition(condition)
    if not node.uniform:
        raise FormulaError("lang.require is given a tensor", "test attributes only")
    if node.op is not Op.CONSTANT:
        _collect(Requirement(node, message))
    elif not node.value:
        raise FormulaError("a requirement can never hold", message)


def require_rank(tensor: Expr, *ranks: int) -> None:
    """Refuse calls in which `tensor` has none of these ranks."""
    if not ranks or not all(isinstance(rank, int) for rank in ranks):
        raise FormulaError(f"{ranks} are not ranks", "write lang.require_rank(x, 1, 2)")
    _collect(RankRequirement(strip([as_number(tensor)])[0], ranks))


def _collect(requirement: Requirement | RankRequirement) -> None:
    requirements = collected.get(None)
    if requirements is None:
        raise FormulaError("a requirement stands outside a formula", "move it into the operator")
    requirements.append(requirement)
