"""One call for the AI Core: its checks, its tile program, and the launches that it takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.api.load import Loaded
from tilewright.api.operator import Operator
from tilewright.ascend import lower as lowering
from tilewright.ascend.isa.chips import DEFAULT_CHIP, find_chip
from tilewright.ascend.load.launchers import NativeLauncher
from tilewright.ascend.program.definition import build, check_definition, signature_of
from tilewright.ascend.program.program import Program
from tilewright.ascend.sim.launch import Launcher
from tilewright.call import formulas as calls
from tilewright.call import tensors
from tilewright.errors import ArgumentTypeError, DTypeError, ShapeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.dtypes import Array
from tilewright.ir.shapes import check_rank
from tilewright.kernel import Chip, Kernel


@dataclass(frozen=True)
class CoreCall:
    name: str
    chip: Chip
    launchers: Sequence[Launcher | NativeLauncher]
    output_count: int
    hand_back: Callable[[list[list[Array]]], Any]  # takes each output's members

    @staticmethod
    def of(op: object, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip) -> CoreCall:
        if isinstance(op, Operator):
            return _generated(op, args, kwargs, chip)
        if isinstance(op, type) and issubclass(op, Kernel) and op is not Kernel:
            return _hand_written(op, args, kwargs, chip)
        if isinstance(op, Loaded):
            return CoreCall(op.__name__, chip, *op._prepare(args, kwargs, chip))
        raise ArgumentTypeError(
            f"op is {op!r}; pass an operator, such as tilewright.normalize, or a Kernel class, "
            "or what tilewright.load gives"
        )


def chip_for(op: object, chip: Chip | str | None) -> Chip:
    if chip is None:
        return find_chip(op.chips[0] if isinstance(op, Loaded) else DEFAULT_CHIP)
    return find_chip(chip)


def _generated(op: Operator, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip) -> CoreCall:
    arguments = op._formula.signature.sort(args, kwargs)
    call = calls.Call.of(op._formula, arguments)
    graph = call.graph
    values = graph.bind(arguments.attributes)
    results = call.check(values)
    values |= {a.name: float(values[a.name]) for a in graph.attributes if a.kind is Kind.NUMBER}  # type: ignore[arg-type]
    launchers: list[Launcher] = []
    if results:
        inputs = [
            [_as_number(array) if index in call.numbers else _native(array) for array in arrays]
            for index, arrays in enumerate(call.inputs)
        ]
        together = op._over_lists and (
            not lowering.is_elementwise(graph)
            or all(
                {*result.shapes, *(array.shape for array in members)} == {members[0].shape}
                for result, *members in zip(results, *inputs, strict=True)
            )
        )
        types = [
            dtypes.TensorType(arrays[0].dtype, 2 if given.rank > 0 else given.rank)
            for arrays, given in zip(inputs, results[0].tensors, strict=True)
        ]
        program = lowering.lower(graph, types, chip, over_lists=together)
        for name, arrays in zip(graph.inputs, inputs, strict=True):
            _check_dtype(graph.name, name, arrays, arrays[0].dtype)
        launchers = _launchers(program, inputs, values, program.list_limit if together else 1)

    def hand_back(outputs: list[list[Array]]) -> Any:
        flat = [array for members in outputs for array in members]
        call.fill_outs(flat)
        return call.hand_back(flat)

    return CoreCall(graph.name, chip, launchers, len(graph.outputs), hand_back)


def _hand_written(
    kernel: type[Kernel], args: Sequence[Any], kwargs: dict[str, Any], chip: Chip
) -> CoreCall:
    check_definition(kernel)
    signature = signature_of(kernel)
    arguments = signature.sort(args, kwargs)
    if arguments.out is not None:
        raise ArgumentTypeError(f"{kernel.__name__} takes no out=; use the simulation's output")
    values = signature.bind(arguments.attributes)
    given = zip(signature.inputs, arguments.tensors, strict=True)
    members = {parameter.name: signature.members(parameter, value) for parameter, value in given}
    inputs = {
        name: [_native(tensors.as_array(name, member)) for member in group]
        for name, group in members.items()
    }
    if len({len(inputs[name]) for name in kernel.lists if name in inputs}) > 1:
        raise ShapeError(
            f"the lists of {kernel.__name__} differ in length; pass lists of one length"
        )
    deciding = [a.dtype for name in inputs if name not in kernel.fixed_dtypes for a in inputs[name]]
    program = build(kernel, deciding[0] if deciding else np.dtype(kernel.dtypes[0]), chip)
    for argument in program.inputs:
        _check_dtype(program.name, argument.name, inputs[argument.name], argument.dtype)
        for array in inputs[argument.name]:
            check_rank(argument.name, array.shape)
    uses_torch = any(tensors.is_torch(member) for group in members.values() for member in group)

    def hand_back(outputs: list[list[Array]]) -> Any:
        groups = [list(map(tensors.to_torch, group)) if uses_torch else group for group in outputs]
        found = [g if o.is_list else g[0] for o, g in zip(program.outputs, groups, strict=True)]
        return tuple(found) if len(found) > 1 else found[0]

    if all(output.is_list for output in program.outputs):
        launchers = _launchers(program, list(inputs.values()), values, program.list_limit)
    else:
        launchers = [Launcher(program, list(inputs.values()), values)]
    return CoreCall(program.name, chip, launchers, len(program.outputs), hand_back)


def _launchers(
    program: Program, inputs: Sequence[list[Array]], values: Mapping[str, Value], batch: int
) -> list[Launcher]:
    """Lists go `batch` tensors at a time. With a batch of 1 the program takes plain tensors."""
    listed = [batch == 1 or argument.is_list for argument in program.inputs]
    length = len(inputs[listed.index(True)]) if any(listed) else 1
    starts = range(0, length, batch)
    return [
        Launcher(
            program,
            [a[start : start + batch] if cut else a for a, cut in zip(inputs, listed, strict=True)],
            values,
            len(starts),
        )
        for start in starts
    ]


def _native(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(dtypes.native(array.dtype))


def _as_number(number: Array) -> Array:
    """A Python float is passed as float32, whatever dtype the tensors beside it have."""
    with np.errstate(over="ignore"):
        return number.astype(dtypes.float32) if dtypes.is_float(number.dtype) else number


def _check_dtype(kernel: str, name: str, arrays: Sequence[Array], dtype: dtypes.DType) -> None:
    for array in arrays:
        if array.dtype != dtype:
            raise DTypeError(
                f"{name} has dtype {array.dtype}, but the AI Core kernel of {kernel} takes it "
                f"as {dtype} in this call; convert it first"
            )
