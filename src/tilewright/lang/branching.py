"""What a formula may say about its attributes, sizes and ranks: `switch` and `require`.

A switch is a node, so one trace holds all its arms. A requirement is noted by the recorder, and
checked for each call.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from tilewright.errors import FormulaError
from tilewright.ir.graph import RankRequirement, Requirement, value_of
from tilewright.ir.marks import strip
from tilewright.ir.nodes import Cases, Op, walk
from tilewright.ir.simplify import make
from tilewright.lang import recorder
from tilewright.lang.expr import Expr, as_number
from tilewright.lang.measuring import reads_sizes
from tilewright.lang.reductions import as_axes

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
    arms = [*cases.values(), default] if keys.has_default else list(cases.values())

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
    """Refuse calls whose attributes or sizes fail `condition`. `message` gives the fix."""
    node = as_number(condition)
    if not node.uniform:
        raise FormulaError("lang.require is given a tensor", "test attributes and sizes only")
    if reads_sizes(node):
        requirement = Requirement(strip([node])[0], message)
        recorder.current("a requirement").size_requirements.append(requirement)
    elif any(each.op is Op.ATTRIBUTE for each in walk([node])):
        recorder.current("a requirement").requirements.append(Requirement(node, message))
    elif not value_of(node, {}):
        active = recorder.active.get()
        if active is None or not (active.fixed or active.reads_types or active.facts.absent):
            raise FormulaError("a requirement can never hold", message)
        # Python has decided it, from what this call passes. So it is the call that is refused.
        active.requirements.append(Requirement(node, message))


def require_rank(tensor: Expr, *ranks: int) -> None:
    """Refuse calls in which `tensor` has none of these ranks."""
    if not ranks or not all(isinstance(rank, int) for rank in ranks):
        raise FormulaError(f"{ranks} are not ranks", "write lang.require_rank(x, 1, 2)")
    requirement = RankRequirement(strip([as_number(tensor)])[0], ranks)
    recorder.current("a requirement").rank_requirements.append(requirement)


def require_float() -> None:
    """Refuse calls that have no float tensor, in which the formula's integers would wrap."""
    recorder.current("a requirement").needs_float = True
