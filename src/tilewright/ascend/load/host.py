"""Runs a project's host code: its definition, its inference and its tiling function."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import DEFAULT_CHIP, Chip, find_chip
from tilewright.ascend.load import wire
from tilewright.ascend.load.child import Child, Failure, Limits
from tilewright.ascend.load.definition import Attribute, Definition, Parameter, read_definitions
from tilewright.ascend.load.host_build import STUB, host_units, with_stubs
from tilewright.ascend.load.project import Project
from tilewright.ascend.load.toolchain import Unit, build_program, including
from tilewright.ascend.sim.tiling import MAX_CORES
from tilewright.errors import FileError, MissingApiError, TilingError
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape

_SMALL_BYTES = 4096  # host code may read the values of an input up to this size
_STORED_AS = {"Bool": np.bool_, "Float": np.float32, "Int": np.int64}
_INVALID_KEY = wire.WORD_MASK


class _Request(IntEnum):
    NOTHING = 0
    InferDataType = 1
    InferShape = 2
    Tiling = 3


class Described(NamedTuple):
    """A tensor that has no values yet."""

    dtype: DType
    shape: Shape


class HostCall(NamedTuple):
    """Each input and output has a list: of no tensor if it is left out, of one, or of several."""

    definition: Definition
    chip: Chip
    inputs: Sequence[Sequence[Array]]
    outputs: Sequence[Sequence[Described]]
    attributes: Sequence[Any]
    guesses_outputs: bool = False  # whether neither the caller nor an InferShape gave their shapes


class Tiled(NamedTuple):
    cores: int
    key: int
    workspace_bytes: int  # without the system's part
    clears_outputs: bool
    data: bytes
    schedule_mode: int
    system_bytes: int  # what the host asks for before its own part of the workspace
    stated_ub: int | None  # by SetLocalMemorySize


@dataclass(frozen=True)
class Host:
    project: Project
    flags: tuple[str, ...]
    limits: Limits
    _units: dict[str, list[Unit]] = field(default_factory=dict, compare=False)  # by chip
    _definitions: dict[str, list[Definition]] = field(default_factory=dict, compare=False)

    def definitions(self, chip: Chip | None = None) -> list[Definition]:
        """Their dtypes and tiling data depend on the chip. By default it is the project's own."""
        chip = chip or self.project.default_chip
        if chip.soc not in self._definitions:
            self._definitions[chip.soc] = self._read_definitions(chip)
        return self._definitions[chip.soc]

    def _read_definitions(self, chip: Chip) -> list[Definition]:
        try:
            messages = self._exchange(wire.words(_Request.NOTHING), chip)
        except Failure as failure:
            place = failure.site or self.project.folder
            raise FileError(f"{place}: {failure.problem}; {failure.fix}") from None
        plain = ((name, list(map(wire.plain, tokens))) for name, tokens in messages)
        return read_definitions(plain, chip)

    def infer_dtypes(self, call: HostCall) -> list[DType | None]:
        """Of each output tensor, counting through lists."""
        return [wire.DECLARED.get(code) for code, *_ in self._outputs(_Request.InferDataType, call)]

    def infer_shapes(self, call: HostCall) -> list[Shape]:
        return [tuple(shape) for _, *shape in self._outputs(_Request.InferShape, call)]

    def tile(self, call: HostCall) -> Tiled:
        *numbers, data = dict(self._ask(_Request.Tiling, call))["Tiled"]
        cores, key, workspace, clears, mode, ub = map(wire.plain, numbers)
        owner = f"the tiling function of {call.definition.name}"
        if not 0 < cores <= MAX_CORES:
            raise TilingError(
                f"{owner} asks for {cores} cores for {_describe(call)}; "
                f"pass SetBlockDim a number from 1 to {MAX_CORES}"
            )
        if key == _INVALID_KEY:
            raise TilingError(
                f"{owner} makes its key from a value that ASCENDC_TPL_ARGS_DECL does not list; "
                "add the value there"
            )
        system = call.chip.traits.system_workspace_bytes
        user_bytes = workspace - system if workspace >= system else workspace
        return Tiled(
            cores,
            key,
            user_bytes,
            bool(clears),
            wire.raw(data),
            mode,
            workspace - user_bytes,
            ub if ub >= 0 else None,
        )

    def _outputs(self, request: _Request, call: HostCall) -> list[list[int]]:
        messages = self._ask(request, call)
        return [list(map(wire.plain, tokens)) for name, tokens in messages if name == "Output"]

    def _ask(self, request: _Request, call: HostCall) -> list[tuple[str, list[bytes]]]:
        try:
            return self._exchange(wire.words(request) + _encode(call), call.chip)
        except _Refusal as refusal:
            shapes = [each.shape for group in call.outputs for each in group]
            guess = (
                f". It has no InferShape, so its outputs were given the shapes {shapes}; "
                "pass out= if they have others"
            )
            raise TilingError(
                f"{request.name} of {call.definition.name} refuses {_describe(call)}: {refusal}"
                + guess * bool(call.guesses_outputs and shapes)
            ) from None

    def _exchange(self, request: bytes, chip: Chip) -> list[tuple[str, list[bytes]]]:
        if chip.name not in self._units:
            self._units[chip.name] = host_units(self.project, self.flags, chip)
        try:
            return self._run(self._units[chip.name], request, chip)
        except MissingApiError as error:
            if STUB not in str(error):
                raise
        # Another chip's tiling class may be asked too, if only to decline the call.
        self._units[chip.name] = host_units(self.project, self.flags, chip, all_chips=True)
        return self._run(self._units[chip.name], request, chip)

    def _run(self, units: list[Unit], request: bytes, chip: Chip) -> list[tuple[str, list[bytes]]]:
        messages, errors = [], []
        with Child(build_program(units, "host"), chip, self.limits) as child:
            child.send(request)
            while (message := child.receive())[0] != "Done":
                name, site, tokens = message
                messages.append((name, tokens))
                if name == "LogError":
                    errors.append(f"{wire.plain(tokens[0]).strip()} ({site})")
                elif name == "Refused":
                    reasons = filter(None, [*errors, child.take_printed().strip()])
                    raise _Refusal("; ".join(reasons) or "it returns GRAPH_FAILED")
        return messages


def definitions_in(source: Path, limits: Limits) -> list[Definition]:
    """Those of one source file. The rest of its project is not built, and may be absent."""
    project = Project(source.parent.parent if source.parent.name == "op_host" else source.parent)
    unit = Unit(including(source), project.host_flags(), find_header=project.find_header)
    units = with_stubs([unit], "host", (), "")
    return Host(project, (), limits, {DEFAULT_CHIP: units}).definitions(find_chip(DEFAULT_CHIP))


class _Refusal(Exception):
    """A host function has returned a failure, for the reason given."""


def _describe(call: HostCall) -> str:
    tensors = [
        f"{parameter.name} of {arrays[0].dtype} {arrays[0].shape}"
        for parameter, arrays in zip(call.definition.inputs, call.inputs, strict=True)
        if len(arrays) == 1
    ]
    named = zip(call.definition.attributes, call.attributes, strict=True)
    return ", ".join(tensors + [f"{a.name}={value!r}" for a, value in named]) or "this call"


def _encode(call: HostCall) -> bytes:
    """As runtime/host.cpp reads it."""
    parts = [wire.counted(call.definition.name.encode())]
    parts.append(wire.words(len(call.inputs), *map(len, call.inputs)))
    for parameter, arrays in zip(call.definition.inputs, call.inputs, strict=True):
        for array in arrays:
            has_values = parameter.host_reads or array.nbytes <= _SMALL_BYTES
            parts.append(_encode_tensor(parameter, array, has_values))
            parts.append(wire.counted(array.tobytes()) if has_values else b"")
    parts.append(wire.words(len(call.outputs), *map(len, call.outputs)))
    for parameter, members in zip(call.definition.outputs, call.outputs, strict=True):
        parts += (_encode_tensor(parameter, member, False) for member in members)
    parts.append(wire.words(len(call.attributes)))
    parts += map(_encode_attribute, call.definition.attributes, call.attributes)
    return b"".join(parts)


def _encode_tensor(parameter: Parameter, tensor: Array | Described, has_values: bool) -> bytes:
    code, shape = wire.CODES[tensor.dtype], tensor.shape
    return wire.words(code, parameter.format, len(shape), *shape, has_values)


def _encode_attribute(attribute: Attribute, value: Any) -> bytes:
    if attribute.kind == "String":
        return wire.words(-1) + wire.counted(value.encode())
    with np.errstate(over="ignore"):
        stored: Array = np.array(value, _STORED_AS[attribute.kind.removeprefix("List")])
    return wire.words(len(stored) if stored.ndim else -1) + wire.counted(stored.tobytes())
