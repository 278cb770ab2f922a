"""What a project's OpDef declares, from the messages that its host program sends."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import CHIPS, Chip, chip_of_soc
from tilewright.ascend.load import wire
from tilewright.call import signature as call
from tilewright.errors import FileError
from tilewright.ir import attributes as ir
from tilewright.ir.dtypes import DType

_OPTIONAL, _REQUIRED, _DYNAMIC = 1, 2, 3  # ops::Option
_COMPUTED = {code for code, dtype in wire.DECLARED.items() if dtype not in wire.ONLY_STORED}
_KINDS = {"Bool": ir.Kind.FLAG, "Float": ir.Kind.NUMBER, "Int": ir.Kind.CHOICE}
_EMPTY_DEFAULTS = {"Bool": False, "Float": 0.0, "Int": 0, "String": ""}


class Parameter(NamedTuple):
    """An input or an output. Entry i of every parameter's `dtypes` is one combination."""

    name: str
    dtypes: tuple[DType, ...]
    optional: bool = False
    is_list: bool = False
    host_reads: bool = False  # whether tiling depends on its values
    start_value: Any = None  # of an output that is filled before the launch
    format: int = wire.ND  # a ge::Format: ND, unless the definition lists only others
    scalar_form: str = ""  # "Scalar" or "ScalarList", if its aclnn function takes that
    version: int = 0  # of the first aclnn function that has it
    computes_shape: bool = False  # whether the kernel decides this output's shape
    formats: tuple[int, ...] = ()  # all that the definition lists


class Attribute(NamedTuple):
    name: str
    kind: str  # Bool, Float, Int, String, ListBool, ListFloat or ListInt
    default: Any
    required: bool
    version: int = 0  # of the first aclnn function that has it


class Field(NamedTuple):
    """Of tiling data in the macro form."""

    name: str
    type: str
    length: int  # 0 unless it is an array


@dataclass(frozen=True)
class Definition:
    name: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: tuple[Attribute, ...]
    kernel_files: dict[str, str]  # by simulated chip that is configured; "" if none is named
    infers_shapes: bool
    structs: dict[str, list[Field]]  # of all tiling data in the macro form
    struct_by_key: dict[int | None, str]  # None stands for every other key
    launches_empty: bool = False  # whether a call whose outputs are all empty still runs
    has_foreign_dtypes: bool = False  # whether a column has one that no formula can have

    @cached_property
    def signature(self) -> call.Signature:
        inputs, outputs = (
            tuple(call.Parameter(p.name, p.is_list, p.optional, p.dtypes) for p in group)
            for group in (self.inputs, self.outputs)
        )
        attributes = tuple(
            ir.Attribute(
                each.name,
                _KINDS.get(each.kind, ir.Kind.FIXED),
                ir.REQUIRED if each.required else each.default,
            )
            for each in self.attributes
        )
        return call.Signature(self.name, inputs, outputs, attributes)

    def kernel_names(self, chip: Chip) -> list[str]:
        """What the kernel's file may be called, the likeliest first."""
        own = self.kernel_files.get(chip_of_soc(chip.soc) or "")
        return [*([own] if own is not None else self.kernel_files.values()), self.name]


@dataclass
class _Draft:
    name: str
    chip: Chip  # that it is read for
    # By role and name: each property's values.
    declared: dict[tuple[str, str], dict[str, list[Any]]] = field(default_factory=dict)
    kernel_files: dict[str, str] = field(default_factory=dict)
    launches_empty: bool = False
    # By chip: what its OpAICoreConfig declares anew.
    overrides: dict[str, dict[tuple[str, str], dict[str, list[Any]]]] = field(default_factory=dict)

    def of_role(self, wanted: str) -> dict[str, dict[str, list[Any]]]:
        """As its chip has them, or else the first that is configured."""
        chips = (chip_of_soc(self.chip.soc), *CHIPS)
        own = next((self.overrides[chip] for chip in chips if chip in self.overrides), {})
        return {
            name: self.declared.get((role, name), {}) | own.get((role, name), {})
            for role, name in self.declared | own  # some declare their tensors in the config alone
            if role == wanted
        }


def read_definitions(messages: Iterable[tuple[str, list[Any]]], chip: Chip) -> list[Definition]:
    drafts: list[_Draft] = []
    structs: dict[str, dict[str, Field]] = {}
    classes: dict[str, str] = {}
    inferring = set()
    for kind, values in messages:
        if kind == "Operator":
            # A definition may be constructed more than once.
            drafts = [draft for draft in drafts if draft.name != values[0]]
            drafts.append(_Draft(values[0], chip))
        elif kind == "Declare" and drafts:
            role, name, fact, *rest = values
            drafts[-1].declared.setdefault((role, name), {})[fact] = rest
        elif kind == "Chip" and (configured := chip_of_soc(values[0])):
            drafts[-1].kernel_files[configured] = values[1]
            drafts[-1].overrides[configured] = {
                (role.removeprefix(values[2]), name): dict(facts)
                for (role, name), facts in drafts[-1].declared.items()
                if role.startswith(values[2])
            }
        elif kind == "LaunchesEmpty":
            drafts[-1].launches_empty = bool(values[0])
        elif kind == "Field":
            struct, name, code, spelling, length = values
            cpp_type = wire.CPP_TYPES.get(code, spelling.rpartition("::")[2])
            structs.setdefault(struct, {})[name] = Field(name, cpp_type, length)
        elif kind == "TilingClass":
            classes[values[0]] = values[1].rpartition("::")[2]
        elif kind == "InfersShapes":
            inferring.add(values[0])
    return [
        Definition(
            draft.name,
            *_parameters(draft),
            tuple(itertools.starmap(_attribute, draft.of_role("attribute").items())),
            draft.kernel_files,
            draft.name in inferring,
            {name: list(fields.values()) for name, fields in structs.items()},
            {
                int(found[1]) if found[1] else None: struct
                for owner, struct in classes.items()
                if (found := re.fullmatch(rf"{re.escape(draft.name)}(?:_(\d+))?", owner))
            },
            draft.launches_empty,
            any(not set(each) <= _COMPUTED for each in _columns(_tensors(draft))),
        )
        for draft in drafts
    ]


def _tensors(draft: _Draft) -> list[tuple[str, dict[str, list[Any]]]]:
    return [*draft.of_role("input").items(), *draft.of_role("output").items()]


def _parameters(draft: _Draft) -> tuple[tuple[Parameter, ...], tuple[Parameter, ...]]:
    inputs, declared = draft.of_role("input"), _tensors(draft)
    columns = [column for column in _columns(declared) if set(column) <= wire.DECLARED.keys()]
    if not columns:
        raise FileError(
            f"the definition of {draft.name} lists no combination of dtypes that is simulated; "
            "give each input and output a DataType list, with one that NumPy has"
        )
    parameters = tuple(
        Parameter(
            name,
            tuple(wire.DECLARED[column[index]] for column in columns),
            facts.get("option") == [_OPTIONAL],
            facts.get("option") == [_DYNAMIC],
            "host reads" in facts,
            facts.get("starts as", [None])[0],
            wire.ND if wire.ND in (formats := facts.get("formats") or [wire.ND]) else formats[0],
            facts.get("passed as", [""])[0],
            facts.get("version", [0])[0],
            "shape is computed" in facts,
            tuple(formats),
        )
        for index, (name, facts) in enumerate(declared)
    )
    return parameters[: len(inputs)], parameters[len(inputs) :]


def _columns(declared: list[tuple[str, dict[str, list[Any]]]]) -> list[tuple[int, ...]]:
    """Every combination of dtype codes. DataType lists go in step; DataTypeLists multiply."""
    names = [name for name, _ in declared]
    columns = []
    for step in range(max((len(facts.get("dtypes", [0])) for _, facts in declared), default=1)):
        options = [
            facts["dtypes"][min(step, len(facts["dtypes"]) - 1) :][:1]
            if "dtypes" in facts
            else facts.get("any dtype of", [wire.UNDEFINED])
            for _, facts in declared
        ]
        columns += [
            tuple(
                column[names.index(facts["follows"][0])] if "follows" in facts else code
                for code, (_, facts) in zip(column, declared, strict=True)
            )
            for column in itertools.product(*options)
        ]
    return list(dict.fromkeys(columns))


def _attribute(name: str, facts: dict[str, list[Any]]) -> Attribute:
    kind = facts.get("kind", ["Int"])[0]
    # The shortest decimal that gives the same float32: 1e-05, as the author wrote it.
    values = [float(str(v)) if isinstance(v, np.floating) else v for v in facts.get("default", [])]
    values = list(map(bool, values)) if "Bool" in kind else values
    default = tuple(values) if kind.startswith("List") else [*values, _EMPTY_DEFAULTS[kind]][0]
    required = facts.get("option", [_REQUIRED]) == [_REQUIRED] and "default" not in facts
    return Attribute(name, kind, default, required, facts.get("version", [0])[0])
