"""What an operator shows to its callers, gathered from its programs for all dtypes."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tilewright.ascend.export import names, text
from tilewright.ascend.export.function import SCALAR_TYPES
from tilewright.ascend.program.program import Assign, Block, Launch, Program, statements
from tilewright.ascend.program.scalars import OPERATIONS, Scalar, Variable
from tilewright.errors import ExportError
from tilewright.ir.attributes import REQUIRED, Attribute, Kind, parse_axes
from tilewright.ir.dtypes import DType

MAX_KEYS = 64
_MODELS = {"ascend910b": "910B2", "ascend910_93": "910_9391", "ascend310b": "310B1"}
# What the templates declare where an operator's own names are visible too.
HELPERS = names.words("""
    AlignDown AlignUp AsGlobal AscendC BitsOf CeilDiv Fill FloatMax FloatMin FloatOf Max
    MemberAddress Min Stored Stored1 Stored2 T TensorList tiling
""")
_HOST_NAMES = names.words("""
    AddressOf Allocate Attributes Context DataType DataTypeOf InferShape Length Plan Rank SetShape
    Shape ShapeOf ShapeOutputs Size Tiling attributes attrs context aivNum dtype elementBytes guard
    launch leader op plan platform problem stream tilingData ubBytes ubSize workspace workspaceSizes
""")


class Tensor(NamedTuple):
    name: str
    position: int  # among the inputs, or among the outputs
    is_list: bool
    dtypes: tuple[DType, ...]  # one for each of the operator's
    # Its variables in C++.
    local: str
    shape: str  # or a list's shapes
    expected: str  # the shape that an output should have
    address: str  # a list's addresses

    @property
    def varies(self) -> bool:
        return len(set(self.dtypes)) > 1


class AttributeType(NamedTuple):
    """In OpDef's methods, in host code, in msopgen's JSON, and in a PyTorch schema and function."""

    method: str
    cpp: str
    json: str
    schema: str
    torch: str


_ATTRIBUTE_TYPES = {
    Kind.NUMBER: AttributeType("Float", "float", "float", "float", "double"),
    Kind.FLAG: AttributeType("Bool", "bool", "bool", "bool", "bool"),
    Kind.CHOICE: AttributeType("Int", "int64_t", "int", "int", "int64_t"),
    Kind.AXES: AttributeType(
        "ListInt", "std::vector<int64_t>", "list_int", "int[]", "at::IntArrayRef"
    ),
}


class Option(NamedTuple):
    """An attribute of the exported operator."""

    name: str
    position: int
    type: AttributeType
    default: float | int | bool | list[int] | None  # None if the caller must give it
    local: str
    meaning: str

    @property
    def is_list(self) -> bool:
        return self.type is _ATTRIBUTE_TYPES[Kind.AXES]

    @property
    def cpp_default(self) -> str:
        if isinstance(self.default, list):
            return f"{{{', '.join(map(text.number, self.default))}}}"
        if isinstance(self.default, bool):
            return str(self.default).lower()
        return "" if self.default is None else text.number(self.default)

    @property
    def python_default(self) -> str:
        value = self.plain_default
        if isinstance(value, str):
            return f'float("{value}")'
        return repr(tuple(value) if isinstance(value, list) else value)

    @property
    def plain_default(self) -> Any:
        """For JSON, which has no infinity."""
        is_finite = not isinstance(self.default, float) or math.isfinite(self.default)
        return self.default if is_finite else str(self.default)


class Field(NamedTuple):
    name: str
    type: str
    length: int | None


class Signature:
    def __init__(self, programs: Sequence[Program]) -> None:
        first = programs[0]
        self.programs = {program.dtype: program for program in programs}
        self.dtypes = tuple(self.programs)
        self.type, self.name = names.operator_names(first.name)
        self.chip, self.auto_sync = first.chip, first.auto_sync
        self.socs = sorted(first.chip.traits.socs, key=self._is_other_chip)
        _check_distinct(first)
        self.taken = {*HELPERS, *_HOST_NAMES, f"{self.type}TilingData"}
        self.inputs = self._tensors("input", [program.inputs for program in programs])
        self.outputs = self._tensors("output", [program.outputs for program in programs])
        self.tensors = (*self.inputs, *self.outputs)
        self.attributes = tuple(map(self._option, itertools.count(), first.attributes))
        self.fields = _fields(programs)
        self.keys = {program.dtype: _keys(program) for program in programs}
        self.has_lists = any(tensor.is_list for tensor in self.tensors)
        self.syncs_cores = any(program.syncs_cores for program in programs)

    @property
    def leader(self) -> Tensor:
        """The input whose dtype selects the program."""
        return next((tensor for tensor in self.inputs if tensor.varies), self.inputs[0])

    @property
    def model(self) -> str:
        """A chip's full name, which msopgen needs."""
        default = _MODELS[self.socs[0]]
        return self.chip.name if re.fullmatch(r"910B\d", self.chip.name) else default

    @property
    def dispatch(self) -> dict[int, str]:
        """Each tiling key, with the type that the kernel has under it."""
        found = {}
        for key in sorted({key for keys in self.keys.values() for key in keys}):
            only, *more = (dtype for dtype in self.dtypes if key in self.keys[dtype])
            found[key] = f"DTYPE_{self.leader.name.upper()}" if more else names.SPELLINGS[only].cpp
        return found

    def _is_other_chip(self, soc: str) -> bool:
        return ("93" in soc) != ("93" in self.chip.name)

    def _local(self, wanted: str) -> str:
        name = names.fresh(wanted, self.taken)
        self.taken.add(name)
        return name

    def _tensors(self, what: str, rows: Iterable[Sequence[Any]]) -> tuple[Tensor, ...]:
        tensors = []
        for position, column in enumerate(zip(*rows, strict=True)):
            name, is_list = column[0].name, column[0].is_list
            names.check_public(what, name)
            endings = ("", "Shapes" if is_list else "Shape", "Expected", "Addresses")
            variables = (self._local(name + ending) for ending in endings)
            dtypes = tuple(argument.dtype for argument in column)
            tensors.append(Tensor(name, position, is_list, dtypes, *variables))
        return tuple(tensors)

    def _option(self, position: int, attribute: Attribute) -> Option:
        names.check_public("attribute", attribute.name)
        used = _as_used(attribute)
        default: Any = None if used.default is REQUIRED else used.parse(used.default)
        if used.kind is Kind.AXES and default is not None:
            if default.complement and default.dims:
                raise ExportError(
                    f"the default of {used.name} is all axes but some, which Ascend C cannot "
                    "declare; make it an axis, a list of axes or None"
                )
            default = list(default.dims)
        meaning = {Kind.AXES: "axes; empty for all", Kind.CHOICE: used.expects}.get(used.kind, "")
        return Option(
            used.name,
            position,
            _ATTRIBUTE_TYPES[used.kind],
            default,
            self._local(used.name),
            "not used" if attribute.kind is Kind.UNUSED else meaning.removeprefix("an integer"),
        )


def _as_used(attribute: Attribute) -> Attribute:
    """An unused attribute has no kind, but callers may still pass it: go by its default."""
    name, default = attribute.name, attribute.default
    if attribute.kind is not Kind.UNUSED:
        return attribute
    if isinstance(default, bool):
        return Attribute(name, Kind.FLAG, default)
    if default is REQUIRED or isinstance(default, int | float):
        return Attribute(name, Kind.NUMBER, default)
    if parse_axes(default) is not None:
        return Attribute(name, Kind.AXES, default)
    raise ExportError(
        f"the attribute {name} is never used, and its default {default!r} has no type in "
        "Ascend C; remove it"
    )


def _check_distinct(program: Program) -> None:
    seen: dict[str, str] = {}
    tensors = [argument.name for argument in program.inputs + program.outputs]
    for name in (*tensors, *(attribute.name for attribute in program.attributes)):
        if name.upper() in seen:
            raise ExportError(
                f"{program.name} has the names {seen[name.upper()]!r} and {name!r}, which "
                "CANN's build cannot tell apart; rename one"
            )
        seen[name.upper()] = name


def _fields(programs: Sequence[Program]) -> tuple[Field, ...]:
    """One struct serves all dtypes."""
    fields: dict[str, Field] = {}
    for variable in (variable for program in programs for variable in program.fields):
        names.check_public("tiling field", variable.name)
        field = Field(variable.name, SCALAR_TYPES[variable.type], variable.length)
        if fields.setdefault(field.name, field) != field:
            raise ExportError(
                f"the tiling field {field.name} changes its type or length with the dtype; "
                "use a field of its own for each"
            )
    return tuple(fields.values())


def _keys(program: Program) -> set[int]:
    """CANN compiles a kernel for each tiling key, so all of them must be known."""
    launches = (each for each in statements(program.tiling) if isinstance(each, Launch))
    keys = {key for launch in launches for key in _values(launch.key, program.tiling, ())}
    if not all(isinstance(key, int) and key >= 0 for key in keys):
        raise ExportError(
            f"the tiling keys of {program.name} cannot be listed, but CANN compiles a kernel for "
            f"each; make the key a choice among at most {MAX_KEYS} integers from 0 up"
        )
    return keys


def _values(scalar: Scalar, block: Block, within: tuple[Variable, ...]) -> set[Any]:
    """All that `scalar` can be. None stands for values that cannot be listed."""
    found: set[Any] = {None}
    if scalar.op == "constant":
        found = {scalar.args[0]}
    elif scalar.kind is bool:
        found = {False, True}
    elif scalar.op == "variable" and (variable := scalar.args[0]) not in within:
        sources = [s.value for s in statements(block) if isinstance(s, Assign) and s[0] is variable]
        inner = (*within, variable)
        found = {v for s in sources if isinstance(s, Scalar) for v in _values(s, block, inner)}
    elif scalar.op in ("choose", "add", "sub", "mul", "to_int"):
        options = [_values(arg, block, within) for arg in scalar.args]
        if not any(None in each for each in options):
            found = set(
                itertools.starmap(OPERATIONS[scalar.op].meaning, itertools.product(*options))
            )
    return found if 0 < len(found) <= MAX_KEYS else {None}
