"""An operator's `Signature` and versions, as its C++ declares them.

Code that serves several versions tells them apart by their features: the dtypes of a few inputs,
and the number of the variant. A version's `Key` has its value of each feature.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from tilewright.ascend.export import names
from tilewright.ascend.export.function import SCALAR_TYPES
from tilewright.ascend.export.merge import Key
from tilewright.ascend.export.options import option_for
from tilewright.ascend.export.prototype import Prototype
from tilewright.ascend.export.tiling_keys import keys_of
from tilewright.ascend.export.versions import Variant, Version, columns_of
from tilewright.ascend.program.scalars import Variable
from tilewright.call.signature import Parameter, Signature
from tilewright.errors import ExportError
from tilewright.ir.dtypes import DType

_MODELS = {
    "ascend910b": "910B2",
    "ascend910_93": "910_9391",
    "ascend310b": "310B1",
    "ascend950": "950PR_9599",
}
# What the templates declare where an operator's own names are visible too.
HELPERS = names.words("""
    AlignDown AlignUp AsGlobal AscendC BitsOf CeilDiv Fill FloatMax FloatMin FloatOf Max
    MemberAddress Min Stored Stored1 Stored2 T TensorList tiling
    As Convert LoadLanes Reg StoreLanes
""")
_HOST_NAMES = names.words("""
    AddressOf Allocate Attributes ChooseVariant CodeOf Context DataType DataTypeOf InferShape Length
    Plan Run Costs CountElements CountTiles FastestCoreCount FindStrides Hardware MarkBreaks
    MergeAxes RowsThatFit RunCapacity RunTileLength SizeTile Tile TileCapacity
    Balanced CountCosts CutTiles FindExtents IsKnown ToString ViewAsMatrix isKnown unknownRank
    Rank ScalarTypeOf SetShape Shape ShapeOf ShapeOutputs Size Tiling attributes attrs context
    aivNum dtype elementBytes guard launch launcher leader op plan platform problem stream
    tilingData tPipe ubBytes ubSize variant workspace workspaceSizes
""")


class Tensor(NamedTuple):
    name: str
    position: int  # among the inputs, or among the outputs
    is_list: bool
    optional: bool
    dtypes: tuple[DType, ...]  # one for each column
    in_place: bool  # whether an input and an output have this name
    # Its variables in C++.
    local: str
    shape: str  # or a list's shapes
    expected: str  # the shape that an output should have
    address: str  # a list's addresses
    given: str  # whether an optional one is

    @property
    def param_type(self) -> str:
        """An optional list is left out by passing no tensor in it."""
        return "DYNAMIC" if self.is_list else "OPTIONAL" if self.optional else "REQUIRED"


class Leader(NamedTuple):
    """An input whose dtype is a feature, with that dtype's names in C++."""

    tensor: Tensor
    variable: str  # in host code
    parameter: str  # of the kernel's template
    prefix: str  # of the kernel's constants that test it


class Field(NamedTuple):
    name: str
    type: str
    length: int | None
    note: str = ""


class Instance(NamedTuple):
    """How the entry starts the kernel under one tiling key."""

    arguments: str  # of its template
    guard: str  # a preprocessor condition, if some dtype column has no such kernel


class Declaration:
    def __init__(
        self, signature: Signature, versions: Sequence[Version], prototype: Prototype | None = None
    ) -> None:
        """With a prototype, the attributes have its names, types and defaults."""
        programs = [version.program for version in versions]
        self.type, self.name = names.operator_names(signature.name, prototype is not None)
        self.chip, self.auto_sync = programs[0].chip, programs[0].auto_sync
        self.needs_auto_sync = programs[0].needs_auto_sync
        self.socs = sorted(self.chip.traits.socs, key=self._is_other_chip)
        self.folders: dict[str, str] = {}  # of each chip's code, if the project has several
        self.syncs_cores = any(program.syncs_cores for program in programs)
        self.attribute_inputs = programs[0].attribute_inputs
        self.list_limit = min(program.list_limit for program in programs)

        prescribed = prototype.attributes if prototype else [None] * len(signature.attributes)
        named = prototype.attributes if prototype else signature.attributes
        _check_distinct(signature, [each.name for each in named])
        self.taken = {*HELPERS, *_HOST_NAMES, f"{self.type}TilingData"}
        self.inputs = self._tensors("input", signature.inputs, signature.outputs)
        self.outputs = self._tensors("output", signature.outputs, signature.inputs)
        self.tensors = (*self.inputs, *self.outputs)
        self.attributes = tuple(
            option_for(
                attribute,
                position,
                self._local(named[position].name),
                versions,
                prescribed[position],
            )
            for position, attribute in enumerate(signature.attributes)
        )
        self.has_lists = any(tensor.is_list for tensor in self.tensors)

        self.columns = columns_of(signature)
        # The host takes the first variant that fits a call, so the more particular come first.
        variants = dict.fromkeys(version.variant for version in versions)
        self.variants = sorted(variants, key=lambda each: (-len(each.values), -len(each.whole)))
        self.leaders = self._leaders()
        self.versions = {self.key(each.dtypes(), each.variant): each for each in versions}
        self.fields, self.field_names = _fields(versions)

    @property
    def leader(self) -> Tensor:
        """The input whose dtype is the kernel's T."""
        return self.leaders[0].tensor

    @property
    def overloads_library(self) -> bool:
        return self.name in names.C_FUNCTIONS

    @property
    def has_run_of_capitals(self) -> bool:
        """CANN's tools then disagree on the name of the kernel's file."""
        return re.search(r"[A-Z]{2}", self.type) is not None

    @property
    def numbers_variants(self) -> bool:
        """Whether the variant is a feature."""
        return len(self.variants) > 1

    @property
    def checks_variant(self) -> bool:
        """Whether some call that fits the declaration has no version, or there is a choice."""
        return self.variants != [Variant()] or any(tensor.optional for tensor in self.inputs)

    @property
    def model(self) -> str:
        """A chip's full name, which msopgen needs."""
        default = _MODELS[self.socs[0]]
        return self.chip.name if re.fullmatch(r"910B\d", self.chip.name) else default

    def key(self, dtypes: Sequence[DType | None], variant: Variant) -> Key:
        """An input that is left out counts as having its first dtype."""
        tensors = (leader.tensor for leader in self.leaders)
        found = (
            tensor.dtypes[0] if tensor.position in variant.left_out else dtypes[tensor.position]
            for tensor in tensors
        )
        return (*found, *[self.variants.index(variant)] * self.numbers_variants)

    @property
    def dtypes(self) -> list[DType]:
        """Every dtype that any tensor can have."""
        return list(dict.fromkeys(dtype for tensor in self.tensors for dtype in tensor.dtypes))

    def dtype_by_key(self, tensor: Tensor) -> dict[Key, DType]:
        """In the versions that have the tensor."""
        position = self.tensors.index(tensor)
        found = {key: version.dtypes()[position] for key, version in self.versions.items()}
        return {key: dtype for key, dtype in found.items() if dtype is not None}

    def launcher(self, key: Key) -> str:
        """The function that launches one version directly."""
        parts = (f"variant{value}" if isinstance(value, int) else str(value) for value in key)
        return f"launch_{self.name}_{'_'.join(parts)}"

    @property
    def template_parameters(self) -> str:
        types = [f"typename {leader.parameter}" for leader in self.leaders]
        return ", ".join(types + ["int64_t VARIANT"] * self.numbers_variants)

    def template_arguments(self, key: Key) -> list[str]:
        return [str(v) if isinstance(v, int) else names.SPELLINGS[v].cpp for v in key]

    @property
    def dispatch(self) -> dict[int, Instance]:
        """By tiling key. A formula's programs set no key, which leaves it to number variants."""
        users: dict[int, list[Key]] = {}
        for key, version in self.versions.items():
            for own in keys_of(version.program):
                users.setdefault(own + self.variants.index(version.variant), []).append(key)
        return {tiling_key: self._instance(users[tiling_key]) for tiling_key in sorted(users)}

    def _instance(self, keys: Sequence[Key]) -> Instance:
        """A dtype that varies among `keys` comes from the column that CANN is compiling."""
        arguments = self.template_arguments(keys[0])
        varying = {
            at: leader.tensor
            for at, leader in enumerate(self.leaders)
            if len({key[at] for key in keys}) > 1
        }
        for at, tensor in varying.items():
            arguments[at] = f"DTYPE_{tensor.name.upper()}"
        compiled = {
            tuple(column[varying[at].position] if at in varying else v for at, v in enumerate(key))
            for column in self.columns
            for key in keys[:1]
        }
        tests = (
            " && ".join(
                f"ORIG_DTYPE_{tensor.name.upper()} == DT_{names.SPELLINGS[key[at]].code}"
                for at, tensor in varying.items()
            )
            for key in keys
        )
        is_safe = compiled <= self.versions.keys()
        return Instance(", ".join(arguments), "" if is_safe else f"({') || ('.join(tests)})")

    def _leaders(self) -> list[Leader]:
        """Enough inputs that their dtypes give those of all the others, whichever are left out."""

        def told_apart(tensors: Sequence[Tensor]) -> int:
            count = 0
            for left_out in {variant.left_out for variant in self.variants}:
                given = [t.position for t in tensors if t.position not in left_out]
                count += len({tuple(column[at] for at in given) for column in self.columns})
            return count

        required = [tensor for tensor in self.inputs if not tensor.optional]
        chosen = [next((t for t in required if len(set(t.dtypes)) > 1), required[0])]
        for tensor in self.inputs:
            if told_apart([*chosen, tensor]) > told_apart(chosen):
                chosen.append(tensor)
        return [Leader(chosen[0], "dtype", "T", "IS_")] + [
            Leader(
                tensor,
                self._local(f"{tensor.name}Dtype"),
                self._local(f"{tensor.name[0].upper()}{tensor.name[1:]}Type"),
                f"{tensor.name.upper().rstrip('_')}_IS_",
            )
            for tensor in chosen[1:]
        ]

    def _is_other_chip(self, soc: str) -> bool:
        return ("93" in soc) != ("93" in self.chip.name)

    def _local(self, wanted: str) -> str:
        name = names.fresh(wanted, self.taken)
        self.taken.add(name)
        return name

    def _tensors(
        self, what: str, parameters: Sequence[Parameter], other_side: Sequence[Parameter]
    ) -> tuple[Tensor, ...]:
        tensors = []
        for position, (name, is_list, optional, dtypes) in enumerate(parameters):
            names.check_public(what, name)
            in_place = any(name == other.name for other in other_side)
            stem = name + "Out" * (in_place and what == "output")
            endings = ("", "Shapes" if is_list else "Shape", "Expected", "Addresses", "IsGiven")
            variables = (self._local(stem + ending) for ending in endings)
            tensors.append(Tensor(name, position, is_list, optional, dtypes, in_place, *variables))
        return tuple(tensors)


def _check_distinct(signature: Signature, attributes: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    outputs = [each for each in signature.outputs if each.name not in signature.input_names]
    for name in [*signature.input_names, *(each.name for each in outputs), *attributes]:
        if name.upper() in seen:
            raise ExportError(
                f"{signature.name} has the names {seen[name.upper()]!r} and {name!r}, which "
                "CANN's build cannot tell apart; rename one"
            )
        seen[name.upper()] = name


def _fields(versions: Sequence[Version]) -> tuple[tuple[Field, ...], dict[Variable, str]]:
    """The one struct that serves all versions, and the name in it of each version's fields.

    Versions share a field that has one name and type. An array is as long as any of them needs.
    """
    variables = [variable for version in versions for variable in version.program.fields]
    fields: dict[tuple[str, type, bool], Field] = {}
    taken, found = {variable.name for variable in variables}, {}
    for variable in variables:
        names.check_public("tiling field", variable.name)
        key = variable.name, variable.type, variable.length is None
        if key not in fields:
            clashes = any(name == variable.name for name, _, _ in fields)
            name = names.fresh(variable.name, taken) if clashes else variable.name
            taken.add(name)
            fields[key] = Field(name, SCALAR_TYPES[variable.type], variable.length, variable.note)
        elif variable.length:
            fields[key] = fields[key]._replace(length=max(fields[key].length or 0, variable.length))
        found[variable] = fields[key].name
    return tuple(fields.values()), found
