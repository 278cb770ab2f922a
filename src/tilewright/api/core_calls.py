"""One call for the AI Core: its checks, its tile program, and the launches that it takes.

A formula, a kernel class and loaded C++ each become a `CoreCall` here, so that `simulate`,
`estimate` and `check` need not tell them apart.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilewright.api.core_graphs import core_graph, integer_needs
from tilewright.api.operator import Operator
from tilewright.ascend import lower as lowering
from tilewright.ascend.isa.chips import DEFAULT_CHIP, find_chip
from tilewright.ascend.load.calls import NativeCode
from tilewright.ascend.load.launchers import NativeLauncher
from tilewright.ascend.lower.views.cases import needs_sizes
from tilewright.ascend.program.definition import build, check_definition, signature_of
from tilewright.ascend.program.program import Program
from tilewright.ascend.sim.launch import Launcher
from tilewright.call import formulas as calls
from tilewright.call import tensors
from tilewright.errors import ArgumentTypeError, DTypeError, ShapeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.dtypes import Array
from tilewright.ir.evaluate import check_indices
from tilewright.ir.shapes import check_rank
from tilewright.kernel import Chip, Kernel


@dataclass(frozen=True)
class CoreCall:
    name: str
    chip: Chip
    launchers: Sequence[Launcher | NativeLauncher]
    output_count: int
    hand_back: Callable[[list[list[Array]]], Any]  # takes each output's members
    check_memory: Callable[[], None] = lambda: None  # refuses bad indices, and unwritable results

    @staticmethod
    def of(op: object, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip) -> CoreCall:
        if isinstance(op, Operator):
            return _generated(op._for_call(args, kwargs), args, kwargs, chip)
        if isinstance(op, type) and issubclass(op, Kernel) and op is not Kernel:
            return _hand_written(op, args, kwargs, chip)
        if isinstance(op, NativeCode):
            return CoreCall(op.__name__, chip, *op._prepare(args, kwargs, chip))
        raise ArgumentTypeError(
            f"op is {op!r}; pass an operator, such as tilewright.normalize, or a Kernel class, "
            "or what tilewright.load or tilewright.from_torch gives"
        )


def chip_for(op: object, chip: Chip | str | None) -> Chip:
    """The chip that is named, or else a loaded project's own, or else the default."""
    if chip is None:
        return find_chip(op.chips[0] if isinstance(op, NativeCode) else DEFAULT_CHIP)
    return find_chip(chip)


def resized_chip(chip: Chip, cores: int | None, ub_bytes: int | None) -> Chip:
    """With another number of cores or size of UB, where one is given."""
    return replace(
        chip,
        vector_cores=chip.vector_cores if cores is None else cores,
        ub_bytes=chip.ub_bytes if ub_bytes is None else ub_bytes,
    )


def _generated(op: Operator, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip) -> CoreCall:
    arguments = op._formula.signature.sort(args, kwargs)
    call = calls.Call.of(op._formula, arguments)
    values = call.graph.bind(arguments.attributes)
    results = _without_memory(call).check(values)
    launchers = _formula_launchers(call, values, results, chip)

    def hand_back(outputs: list[list[Array]]) -> Any:
        flat = [array for members in outputs for array in members]
        call.fill_outs(flat)
        return call.hand_back(flat)

    def check_memory() -> None:
        if call.outs:
            call.check(values)
        for arrays in zip(*call.inputs, strict=True) if call.graph.moves_data else ():
            check_indices(call.graph, arrays, values)

    count = len(call.graph.outputs)
    return CoreCall(call.graph.name, chip, launchers, count, hand_back, check_memory)


def _without_memory(call: calls.Call) -> calls.Call:
    """An estimate writes nothing, so the tensors that would take results need only their shapes."""

    def outlined(out: calls.Destination) -> calls.Destination:
        arrays: list[Any] = [tensors.Outline(a.dtype, a.shape, a.ndim) for a in out.arrays]
        return out._replace(arrays=arrays)

    return replace(call, outs={index: outlined(out) for index, out in call.outs.items()})


def _formula_launchers(
    call: calls.Call, values: Mapping[str, Value], results: Sequence[calls.Result], chip: Chip
) -> list[Launcher]:
    """The members of lists share launches where one program can take them all."""
    graph = call.graph
    types = dict.fromkeys(result.tensors for result in results)
    integers = frozenset(name for each in types for name in integer_needs(graph, each, values))
    cores = {each: core_graph(graph, each, values, integers) for each in types}
    floats = (a.name for a in graph.attributes if a.kind is Kind.NUMBER and a.name not in integers)
    values = {**values, **{name: float(values[name]) for name in floats}}  # type: ignore[arg-type]

    members = [
        [_stored(arrays[at], dtype) for arrays, (dtype, _) in zip(call.inputs, own, strict=True)]
        for at, own in enumerate(cores[result.tensors].tensors for result in results)
    ]
    is_flat = call.over_lists and lowering.is_elementwise(graph)
    broadcasts = is_flat and any(
        len({*result.shapes, *(array.shape for array in arrays)}) > 1
        for result, arrays in zip(results, members, strict=True)
    )
    if call.over_lists and not (broadcasts or needs_sizes(graph)) and len(set(cores.values())) == 1:
        core = cores[results[0].tensors]
        program = lowering.lower(core.graph, core.tensors, chip, over_lists=True)
        lists = list(map(list, zip(*members, strict=True)))
        return _launchers(program, lists, values, program.list_limit)
    programs = {each: lowering.lower(c.graph, c.tensors, chip) for each, c in cores.items()}
    launchers = [
        Launcher(programs[result.tensors], [[array] for array in arrays], values, len(results))
        for result, arrays in zip(results, members, strict=True)
    ]
    for launcher, result in zip(launchers, results, strict=True):
        if (found := tuple(own[0] for own in launcher.output_shapes)) != result.shapes:
            raise ShapeError(
                f"{graph.name} computes a size through floats, which host code has as float32: it "
                f"finds the shapes {found}, not {result.shapes}; compute that size with integers"
            )
    return launchers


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
    """Lists go `batch` tensors at a time."""
    listed = [argument.is_list for argument in program.inputs]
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
    return _stored(array, dtypes.native(array.dtype))


def _stored(array: Array, dtype: dtypes.DType) -> Array:
    with np.errstate(over="ignore"):
        return array.astype(dtype, copy=False)


def _check_dtype(kernel: str, name: str, arrays: Sequence[Array], dtype: dtypes.DType) -> None:
    for array in arrays:
        if array.dtype != dtype:
            raise DTypeError(
                f"{name} has dtype {array.dtype}, but the AI Core kernel of {kernel} takes it "
                f"as {dtype} in this call; convert it first"
            )
