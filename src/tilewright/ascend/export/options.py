"""An exported operator's attributes: their type in Ascend C, and their values as callers pass them.

The type is one that holds what every version needs. CANN has no None, so each type but Bool has a
value that stands for it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.export import names, text
from tilewright.ascend.export.refusals import with_values
from tilewright.ascend.export.versions import Version
from tilewright.errors import ExportError
from tilewright.ir.attributes import REQUIRED, Attribute, Kind, frozen, is_int64
from tilewright.ir.nodes import Axes


class AttributeType(NamedTuple):
    """In OpDef's methods, in host code, in msopgen's JSON, and in a PyTorch schema and function."""

    method: str
    cpp: str
    json: str
    schema: str
    torch: str
    none: Any  # what callers pass for None

    @property
    def is_list(self) -> bool:
        return self.method.startswith("List")


BOOL = AttributeType("Bool", "bool", "bool", "bool", "bool", None)
INT = AttributeType("Int", "int64_t", "int", "int", "int64_t", -(2**63))
FLOAT = AttributeType("Float", "float", "float", "float", "double", math.nan)
STRING = AttributeType("String", "std::string", "string", "str", "std::string", "")
INTS = AttributeType("ListInt", "std::vector<int64_t>", "list_int", "int[]", "at::IntArrayRef", ())
FLOATS = AttributeType(
    "ListFloat", "std::vector<float>", "list_float", "float[]", "at::ArrayRef<double>", ()
)
_OF_KIND = {Kind.NUMBER: FLOAT, Kind.FLAG: BOOL, Kind.CHOICE: INT, Kind.AXES: INTS}
# Each type with those whose values it can hold, the narrowest first. A number is a list of one.
_HOLDS = (
    (BOOL, {BOOL}),
    (INT, {BOOL, INT}),
    (FLOAT, {BOOL, INT, FLOAT}),
    (STRING, {STRING}),
    (INTS, {INT, INTS}),
    (FLOATS, {INT, FLOAT, INTS, FLOATS}),
)


class Prescribed(NamedTuple):
    """An attribute as a prototype declares it."""

    name: str
    type: AttributeType
    default: Any  # REQUIRED, or None if it is optional and the prototype states no value

    @property
    def unstated(self) -> Any:
        return False if self.type is BOOL else self.type.none


class Option(NamedTuple):
    """An attribute of the exported operator."""

    name: str
    position: int
    type: AttributeType
    local: str  # its variable in C++
    use: Attribute  # as a version reads it at run time, if any does
    default: Any = None  # as callers pass it; None if they must give it
    meaning: str = ""
    takes_none: bool = False
    is_prescribed: bool = False  # whether a prototype gives its type and its default

    @property
    def is_list(self) -> bool:
        return self.type.is_list

    @property
    def marks_empty(self) -> bool:
        """Whether {INT32_MIN} is declared for an empty default, which CANN would read past."""
        return self.is_list and self.default == [] and not self.is_prescribed

    @property
    def held(self) -> AttributeType:
        """Its type in host code, where one axis is a list and a choice's name is its code."""
        if self.type is STRING and self.use.kind is Kind.CHOICE:
            return INT
        return INTS if self.use.kind is Kind.AXES else self.type

    @property
    def logged(self) -> dict[str, str]:
        """Its name and its value as a string in C++, for a refusal. A list is left out."""
        if self.held.is_list:
            return {}
        return {self.name: self.local if self.held is STRING else f"std::to_string({self.local})"}

    def read(self, value: str, logs: bool = False) -> str:
        """The C++ that declares `local`, given an expression of what the caller has passed."""
        if self.held is self.type:
            return f"const {self.type.cpp} {self.local} = {value};"
        if self.held is INTS:
            return f"const {INTS.cpp} {self.local} = {{{value}}};"
        lines = [f"int64_t {self.local} = INT64_MIN;"]
        for number, (name, code) in enumerate(self.use.names):
            test = f"strcasecmp({value}, {text.string(name)}) == 0"
            lines += [f"{'} else ' * bool(number)}if ({test}) {{"]
            lines += [f"{text.INDENT}{self.local} = {code};"]
        given = {self.name: f"std::string({value})"} if logs else {}
        message = with_values(f"pass {self.name} as {self.choices}", given)
        return "\n".join([*lines, "}", f"REQUIRE({self.local} != INT64_MIN, {message});"])

    @property
    def choices(self) -> str:
        if self.type is STRING:
            return "one of " + ", ".join(repr(name) for name, _ in self.use.names)
        return self.use.expects

    def passed(self, value: Any) -> Any:
        """One of the formula's values as callers of the export pass it."""
        held = self._as_held(value)
        if self.held is self.type:
            return held
        if self.held is INT:
            return {code: name for name, code in self.use.names}.get(held, held)
        if len(held) != 1:
            raise ExportError(f"{self.name} is declared as one axis; pass one, and not {held}")
        return held[0]

    def _as_held(self, value: Any) -> Any:
        if self.use.kind in (Kind.CHOICE, Kind.FLAG, Kind.AXES) and value is not None:
            value = self.use.parse(value)
        if isinstance(value, Axes):
            if value.complement and value.dims:
                raise ExportError(
                    f"{self.name} is all axes but some, which Ascend C cannot declare; "
                    "make it an axis, a list of axes or None"
                )
            value = value.dims
        value = self.type.none if value is None else frozen(self.name, value)
        if value is None:
            raise ExportError(f"{self.name} is True, False or None, but a Bool cannot be None")
        kind = {BOOL: bool, INT: int, INTS: int, STRING: str}.get(self.held, float)
        if self.held.is_list:
            return [kind(item) for item in (value if isinstance(value, tuple) else [value])]
        return kind(value)

    def equals(self, value: Any) -> str:
        """The test in C++ that the attribute has one of the formula's values."""
        passed = self._as_held(value)
        if isinstance(passed, float) and math.isnan(passed):
            return f"std::isnan({self.local})"
        if isinstance(passed, bool):
            return "!" * (not passed) + self.local
        if passed == []:
            return f"{self.local}.empty()"
        if self.held.is_list:  # the brackets hide its commas from a macro
            return f"{self.local} == {self.held.cpp}({_literal(passed)})"
        return f"{self.local} == {_literal(passed)}"

    @property
    def cpp_default(self) -> str:
        return "" if self.default is None else _literal(self.default)

    @property
    def python_default(self) -> str:
        return _python(self.default)

    @property
    def python_none(self) -> str:
        return _python(self.type.none)

    @property
    def plain_default(self) -> Any:
        """For JSON, which has no infinity."""
        return _plain(self.default)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, str):
        return text.string(value)
    return str(value).lower() if isinstance(value, bool) else text.number(value)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _python(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_python, value))}{',' * (len(value) == 1)})"
    return repr(value) if _plain(value) is value else f'float("{value}")'


def option_for(
    attribute: Attribute,
    position: int,
    local: str,
    versions: Sequence[Version],
    prescribed: Prescribed | None = None,
) -> Option:
    """`attribute` is the signature's, which gives the name and the default, unless prescribed."""
    if prescribed:
        return _prescribed_option(attribute, prescribed, position, local, versions)
    name, default = attribute.name, attribute.default
    names.check_public("attribute", name)
    uses = [version.program.attributes[position] for version in versions]
    read = [use for use in uses if use.kind in _OF_KIND]
    values = compiled_values(position, versions)
    types = {_OF_KIND[use.kind] for use in read}
    types |= {_type_of(name, use.traced) for use in uses if use.traced is not None}
    if default is not REQUIRED and default is not None and not read:
        types.add(_type_of(name, default))
    if not read and not values:  # never used, but callers may still pass it
        types = {FLOAT if each is INT else each for each in types}
    types = types or {FLOAT if default is REQUIRED else INTS}
    kind = next((kind for kind, held in _HOLDS if types <= held), None)
    if kind is None or (kind.is_list and any(use.kind is not Kind.AXES for use in read)):
        raise ExportError(
            f"the attribute {name} is {' and '.join(sorted(each.method for each in types))} among "
            "the examples, but in Ascend C it has one type; export those calls separately"
        )
    # An integer that a formula computes with reaches its program as a choice among all integers.
    is_number = kind is FLOAT or not read
    use = Attribute(name, Kind.UNUSED) if is_number else read[0]
    option = Option(name, position, kind, local, use, takes_none=None in values)
    _check_distinct(option, values)
    return option._replace(
        default=None if default is REQUIRED else option.passed(default),
        meaning=_meaning(option, values, versions, bool(read)),
    )


def _prescribed_option(
    attribute: Attribute,
    prescribed: Prescribed,
    position: int,
    local: str,
    versions: Sequence[Version],
) -> Option:
    name, kind, default = prescribed
    names.check_public("attribute", name)
    uses = (version.program.attributes[position] for version in versions)
    read = [use for use in uses if use.kind in _OF_KIND]
    values = compiled_values(position, versions)
    is_number = kind is FLOAT or not read or read[0].kind is Kind.NUMBER
    use = Attribute(name, Kind.UNUSED) if is_number else read[0]
    option = Option(name, position, kind, local, use, takes_none=None in values, is_prescribed=True)
    for value in () if read else values:
        is_flag = kind is BOOL and value in (0, 1)
        if not (value is None or is_flag or _type_of(name, value) in dict(_HOLDS)[kind]):
            raise ExportError(
                f"{name} is declared as {kind.method}, which cannot hold {value!r}; "
                "give it a value of that type in the examples"
            )
    _check_distinct(option, values)
    if default is None:
        has_own = attribute.default is not None and attribute.default is not REQUIRED
        default = option.passed(attribute.default) if has_own else prescribed.unstated
    return option._replace(
        default=None if default is REQUIRED else list(default) if kind.is_list else default,
        meaning=_meaning(option, values, versions, bool(read)),
    )


def compiled_values(position: int, versions: Iterable[Version]) -> list[Any]:
    """The values of an attribute that some version is for."""
    pairs = (pair for version in versions for pair in version.variant.values)
    return list(dict.fromkeys(value for at, value in pairs if at == position))


def is_always_compiled(position: int, versions: Iterable[Version]) -> bool:
    return all(position in dict(version.variant.values) for version in versions)


def listed(option: Option, values: Iterable[Any]) -> str:
    return ", ".join(dict.fromkeys(repr(option.passed(value)) for value in values))


def _type_of(name: str, value: Any) -> AttributeType:
    value = frozen(name, value.dims if isinstance(value, Axes) else value)
    if isinstance(value, tuple) and all(isinstance(item, int | float) for item in value):
        return INTS if all(map(is_int64, value)) else FLOATS
    if isinstance(value, str | np.dtype | bool):
        return BOOL if isinstance(value, bool) else STRING
    if isinstance(value, float) or is_int64(value):
        return FLOAT if isinstance(value, float) else INT
    raise ExportError(
        f"{name}={value!r} has no type in Ascend C; make it a number, a string or a list of numbers"
    )


def _check_distinct(option: Option, values: Sequence[Any]) -> None:
    seen: dict[str, Any] = {}
    for value in values:
        if (other := seen.setdefault(option.equals(value), value)) is not value:
            raise ExportError(
                f"{option.name}={other!r} and {option.name}={value!r} are the same "
                f"{option.type.method} in Ascend C; export those calls separately"
            )


def _meaning(
    option: Option, values: Sequence[Any], versions: Sequence[Version], is_read: bool
) -> str:
    notes = [] if is_read or values else ["not used"]
    if option.use.kind is Kind.AXES:
        notes.append("axes; empty for all" if option.is_list else "an axis")
    elif option.use.kind is Kind.CHOICE and (option.use.names or option.use.codes):
        notes.append(option.choices)
    if is_always_compiled(option.position, versions):
        notes.append(f"exported for {listed(option, values)} only")
    if option.takes_none:
        notes.append(f"{option.passed(None)!r} stands for None")
    return "; ".join(notes)
