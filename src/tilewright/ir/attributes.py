"""Attributes, the keyword-only parameters of a formula: their kinds, and checking their values.

An author declares no types. `infer_attributes` reads each attribute's kind off the places where the
graph uses it, and `parse_attributes` checks a call's values against those kinds.
"""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from tilewright.errors import ArgumentTypeError, ArgumentValueError, FormulaError
from tilewright.ir.dtypes import as_dtype
from tilewright.ir.nodes import ALL_AXES, REDUCTIONS, Axes, Cases, Node, Op, constant, intern

REQUIRED: Any = inspect.Parameter.empty
Value: TypeAlias = float | int | bool | Axes | str | tuple[Any, ...] | np.dtype[Any] | None


class Kind(Enum):
    """Follows from the attribute's use, not its default, so that `alpha=1` still takes 0.5.

    Each value is what an error message asks the caller to pass.
    """

    NUMBER = "a number"
    FLAG = "True or False"
    CHOICE = "a choice"
    AXES = "an axis, a list of axes or None"
    UNUSED = "anything"
    FIXED = "an integer, a string, a list or None"  # Python needed it, so each value has a trace


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: Kind
    default: Any = REQUIRED  # as written in the formula's signature
    names: tuple[tuple[str, int], ...] = ()  # of a choice: each name with its code
    codes: tuple[int, ...] | None = None  # of a choice: the codes allowed; None for any
    keeps_integers: bool = False  # of a number: whether 2 and 2.0 differ, as they do in a formula
    traced: Value = None  # of a fixed one: the value that this graph is for

    @property
    def node(self) -> Node:
        return intern(Op.ATTRIBUTE, value=self.name)

    def parse(self, value: Any) -> Value:
        """`value` as a number, a bool, a choice's code or an `Axes`."""
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        match self.kind:
            case Kind.UNUSED:
                return None
            case Kind.FIXED:
                return frozen(self.name, value)
            case Kind.NUMBER if isinstance(value, numbers.Real) and not isinstance(value, bool):
                if self.keeps_integers and is_int64(value):
                    return int(value)  # type: ignore[call-overload,no-any-return]
                try:
                    return float(value)
                except OverflowError:
                    raise ArgumentValueError(
                        f"{self.name} is too large for a float; pass math.inf if that is meant"
                    ) from None
            case Kind.FLAG if isinstance(value, int) and value in (0, 1):
                return bool(value)
            case Kind.CHOICE if isinstance(value, str | int) and not isinstance(value, bool):
                return self._code(value)
            case Kind.AXES if (axes := parse_axes(value)) is not None:
                return axes
        raise ArgumentTypeError(f"{self.name}={value!r} is not valid; pass {self.expects}")

    def _code(self, value: str | int) -> int:
        code = dict(self.names).get(value.lower()) if isinstance(value, str) else int(value)
        if (
            code is None
            or not is_int64(code)
            or (self.codes is not None and code not in self.codes)
        ):
            raise ArgumentValueError(f"{self.name}={value!r} is not valid; pass {self.expects}")
        return code

    @property
    def expects(self) -> str:
        if self.kind is not Kind.CHOICE:
            return str(self.kind.value)
        named = {code: f"{name!r} ({code})" for name, code in self.names}
        codes = named if self.codes is None else self.codes
        if not codes:
            return "an integer"
        return "one of " + ", ".join(named.get(code, str(code)) for code in codes)


def is_int64(value: object) -> bool:
    return isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63


def frozen(name: str, value: Any) -> Value:
    """A value for which a formula is traced, in a form that can be a key."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(frozen(name, item) for item in value)
    if value is None or isinstance(value, int | float | str | np.dtype):
        return value
    if isinstance(value, type) or type(value).__name__ == "dtype":  # np.float16, torch.float16
        return as_dtype(value)
    raise ArgumentTypeError(f"{name}={value!r} is not valid; pass {Kind.FIXED.value}")


def parse_axes(value: Any) -> Axes | None:
    """None and an empty list mean every axis. Gives None if `value` is not valid as axes."""
    if isinstance(value, Axes):
        return value
    if value is None:
        return ALL_AXES
    dims = list(value) if isinstance(value, list | tuple | range) else [value]
    if isinstance(value, np.ndarray) and value.ndim == 1:
        dims = value.tolist()
    if any(isinstance(dim, bool) or not isinstance(dim, numbers.Integral) for dim in dims):
        return None
    return Axes(tuple(int(dim) for dim in dims)) if dims else ALL_AXES


def value_node(value: Value) -> Node:
    """A parsed value as the leaf that takes its attribute's place."""
    if isinstance(value, Axes):
        return intern(Op.AXES, value=value)
    return constant(value if isinstance(value, int | float) else 0)


def infer_attributes(defaults: Mapping[str, Any], roots: Iterable[Node]) -> tuple[Attribute, ...]:
    """Walk down from the roots, passing each argument the role in which its node uses it."""
    uses: dict[str, set[Kind]] = {name: set() for name in defaults}
    switches: dict[str, list[Cases]] = {name: [] for name in defaults}
    pending = [(root, Kind.NUMBER) for root in roots]
    seen = set()
    while pending:
        node, use = visit = pending.pop()
        if visit in seen:
            continue
        seen.add(visit)
        roles = [Kind.NUMBER] * len(node.args)
        if node.op is Op.ATTRIBUTE:
            uses[node.value].add(use)
        elif node.op in REDUCTIONS:
            roles[1:3] = Kind.AXES, Kind.FLAG
        elif node.op is Op.UNSQUEEZE:
            roles[2:] = Kind.AXES, Kind.FLAG
        elif node.op is Op.SWITCH:
            roles = [Kind.CHOICE] + [use] * (len(node.args) - 1)
            switches[node.args[0].value].append(node.value)
        pending.extend(zip(node.args, roles, strict=True))
    return tuple(_describe(name, defaults[name], uses[name], switches[name]) for name in defaults)


def _describe(name: str, default: Any, uses: set[Kind], switches: list[Cases]) -> Attribute:
    if not uses:
        return Attribute(name, Kind.UNUSED, default)
    if Kind.AXES in uses:
        if len(uses) > 1:
            raise FormulaError(
                f"attribute {name!r} is used both as axes and as a value", "use two attributes"
            )
        return Attribute(name, Kind.AXES, default)
    if Kind.FLAG in uses or isinstance(default, bool):
        return Attribute(name, Kind.FLAG, default)
    if not switches:
        return Attribute(name, Kind.NUMBER, default, keeps_integers=True)
    return _describe_choice(name, default, switches)


def _describe_choice(name: str, default: Any, switches: list[Cases]) -> Attribute:
    """A code is allowed if every switch on the attribute has an arm for it, or a default."""
    keyed_codes = {
        (key, code)
        for switch in switches
        for key, code in zip(switch.names, switch.codes, strict=True)
        if key
    }
    distinct_keys, distinct_codes = (
        {key for key, _ in keyed_codes},
        {code for _, code in keyed_codes},
    )
    if len(distinct_keys) != len(keyed_codes) or len(distinct_codes) != len(keyed_codes):
        raise FormulaError(
            f"the switches on {name!r} number its names differently",
            "list the names in one order everywhere, or use the members of an IntEnum as keys",
        )
    closed = [set(switch.codes) for switch in switches if not switch.has_default]
    codes = tuple(sorted(set.intersection(*closed))) if closed else None
    names = tuple(sorted(keyed_codes, key=lambda pair: pair[1]))
    return Attribute(name, Kind.CHOICE, default, names, codes)


def check_names(operator: str, attributes: Sequence[Attribute], given: Mapping[str, Any]) -> None:
    """Refuse attributes that are unknown, or missing and without a default."""
    known = [attribute.name for attribute in attributes]
    for name in given:
        if name not in known:
            fix = f"its attributes are {', '.join(known)}" if known else "it takes none"
            raise ArgumentTypeError(f"{operator} has no attribute {name!r}; {fix}")
    for attribute in attributes:
        if attribute.default is REQUIRED and attribute.name not in given:
            raise ArgumentTypeError(
                f"{operator} needs the attribute {attribute.name}; pass {attribute.expects}"
            )


def parse_attributes(
    operator: str, attributes: Sequence[Attribute], given: Mapping[str, Any]
) -> dict[str, Value]:
    """Check a call's attributes, and fill in the defaults."""
    check_names(operator, attributes, given)
    return {each.name: each.parse(given.get(each.name, each.default)) for each in attributes}
