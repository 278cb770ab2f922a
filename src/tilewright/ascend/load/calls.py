"""Checks a call of loaded Ascend C, and turns it into a launcher.

An operator's arguments are bound by its `Signature`. Its inputs then choose one of the definition's
combinations of dtypes, and its own inference functions give the outputs that the caller has not.
"""

import numbers
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.child import Limits
from tilewright.ascend.load.definition import Attribute, Definition
from tilewright.ascend.load.formats import with_formats
from tilewright.ascend.load.host import Described, Host, HostCall
from tilewright.ascend.load.launchers import FileLauncher, NativeLauncher, OperatorLauncher
from tilewright.ascend.load.wire import ONLY_STORED
from tilewright.ascend.sim.tiling import MAX_CORES
from tilewright.call import tensors
from tilewright.call.outs import fill
from tilewright.call.signature import Signature
from tilewright.errors import ArgumentTypeError, ArgumentValueError, DTypeError, ShapeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import is_int64
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape, check_rank

_COMBINATIONS_SHOWN = 8
_ITEMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "Bool": (lambda item: isinstance(item, int) and item in (0, 1), "True or False"),
    "Float": (lambda item: isinstance(item, float) or _is_int64(item), "a number"),
    "Int": (lambda item: _is_int64(item), "an integer"),
    "String": (lambda item: isinstance(item, str) and item.isprintable(), "a string"),
}


class CallOptions(NamedTuple):
    """What an operator may count on, beyond its definition. See `tilewright.load`."""

    reads_out: bool = False
    writes_inputs: bool = False
    zero_workspace: bool = False


class SourceFile(NamedTuple):
    """A direct-launch file, and the function of it that is called."""

    path: Path
    entry: str | None
    flags: tuple[str, ...]
    limits: Limits


class Prepared(NamedTuple):
    launchers: Sequence[NativeLauncher]
    output_count: int
    hand_back: Callable[[list[list[Array]]], Any]


class NativeCode:
    """What `simulate` needs of loaded Ascend C."""

    __name__: str
    chips: tuple[str, ...]  # those of the simulated chips that it is meant for

    def _prepare(self, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip) -> Prepared:
        raise NotImplementedError


def operator_call(
    host: Host,
    definition: Definition,
    options: CallOptions,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    chip: Chip,
) -> Prepared:
    signature = definition.signature
    arguments = signature.sort(args, kwargs)
    unset = {each.name for each in definition.attributes if _defaults_to_none(each)}
    given = arguments.attributes.items()
    values = signature.bind({n: v for n, v in given if v is not None or n not in unset})
    attributes = [_as_stored(each, values[each.name]) for each in definition.attributes]
    members = list(map(signature.members, signature.inputs, arguments.tensors))
    inputs = [
        [_array(parameter.name, _as_declared(member, parameter.dtypes)) for member in group]
        for parameter, group in zip(definition.inputs, members, strict=True)
    ]
    given_outs = _given_outs(signature, arguments.out)
    outs = [[tensors.as_array("out", m, written=True) for m in group] for group in given_outs]
    call = with_formats(HostCall(definition, chip, inputs, [], attributes))
    column = _column(host, call, outs)
    outputs = [[Described(dtypes.native(a.dtype), a.shape) for a in group] for group in outs]
    call = with_formats(call._replace(outputs=outputs or _inferred_outputs(host, call, column)))
    call = call._replace(guesses_outputs=not outputs and not definition.infers_shapes)
    uses_torch = any(tensors.is_torch(member) for group in members for member in group)

    def hand_back(results: list[list[Array]]) -> Any:
        named = [
            ("out" + f"[{index}]" * (len(outs) > 1) + f"[{position}]" * (len(group) > 1), out)
            for index, group in enumerate(outs)
            for position, out in enumerate(group)
        ]
        found = [array for group in results[: len(outs)] for array in group]
        fill(named, [_over(out, array) for (_, out), array in zip(named, found, strict=True)])
        tensors.mark_written([member for group in given_outs for member in group])
        groups = [_like_inputs(group, uses_torch) for group in results]
        for index, group in enumerate(given_outs):
            if not definition.outputs[index].computes_shape:
                groups[index] = group
        if not definition.outputs:  # it works in place, and gives the inputs that it has written
            return _one_or_tuple(groups[0])
        pairs = zip(definition.outputs, groups, strict=True)
        return _one_or_tuple([g if output.is_list else [*g, None][0] for output, g in pairs])

    reads_out, writes_inputs, zero_workspace = options
    starts = outs if reads_out else None
    launcher = OperatorLauncher(host, call, column, starts, writes_inputs, zero_workspace)
    return Prepared([launcher], len(definition.outputs) or 1, hand_back)


def file_call(
    file: SourceFile, args: Sequence[Any], kwargs: dict[str, Any], chip: Chip
) -> Prepared:
    if unknown := kwargs.keys() - {"blocks", "outputs"}:
        raise ArgumentTypeError(
            f"{file.entry or file.path.stem} has no keyword {min(unknown)}; "
            "pass its arguments by position, and besides them only blocks= and outputs="
        )
    blocks, outputs = kwargs.get("blocks"), kwargs.get("outputs")
    if blocks is not None and not (_is_integer(blocks) and 0 < blocks <= MAX_CORES):
        raise ArgumentValueError(f"blocks={blocks!r} is not valid; pass 1 to {MAX_CORES} cores")
    converted: dict[int, Array] = {}  # one array given twice is one tensor
    values = [
        value
        if value is None or isinstance(value, bytes | numbers.Real | np.bool_)
        else converted.setdefault(id(value), _array(f"argument {position}", value))
        for position, value in enumerate(args)
    ]
    arrays = [position for position, value in enumerate(values) if isinstance(value, np.ndarray)]
    if outputs is not None and not (
        isinstance(outputs, list | tuple) and all(_is_integer(o) and o in arrays for o in outputs)
    ):
        raise ArgumentValueError(
            f"outputs={outputs!r} is not valid; pass a list of the positions of arrays, of {arrays}"
        )
    uses_torch = any(map(tensors.is_torch, args))
    launcher = FileLauncher(*file, chip, values, int(blocks or 0), outputs)
    return Prepared([launcher], 1, lambda found: _one_or_tuple(_like_inputs(found[0], uses_torch)))


def _over(out: Array, result: Array) -> Array:
    """A result whose shape the kernel has computed takes up the start of its `out`."""
    if result.shape == out.shape:
        return result
    return np.concatenate([result.ravel(), out.ravel()[result.size :]]).reshape(out.shape)


def _one_or_tuple(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _like_inputs(arrays: list[Array], uses_torch: bool) -> list[Any]:
    return [tensors.to_torch(a) if uses_torch and a.dtype not in ONLY_STORED else a for a in arrays]


def _is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _is_int64(value: Any) -> bool:
    return _is_integer(value) and is_int64(value)


def _as_declared(value: Any, declared: Sequence[DType]) -> Any:
    """A Python number is a float32 tensor, where the input takes that and not its own dtype."""
    if not tensors.is_number(value) or np.asarray(value).dtype in declared:
        return value
    with np.errstate(over="ignore"):
        return np.float32(value) if dtypes.float32 in declared else value


def _array(name: str, value: Any) -> Array:
    array = tensors.as_array(name, value)
    if array.dtype not in ONLY_STORED:
        dtypes.check_supported(name, array.dtype)
    check_rank(name, array.shape)
    return array.astype(dtypes.native(array.dtype), copy=False)


def _defaults_to_none(attribute: Attribute) -> bool:
    """CANN has no None. A default of NaN, "" or the smallest int64 stands for it."""
    default = attribute.default
    return not attribute.required and (default != default or default in ("", -(2**63)))


def _as_stored(attribute: Attribute, value: Any) -> Any:
    """The signature has checked numbers and flags. A list may be given as its one item."""
    kind = attribute.kind.removeprefix("List")
    is_list = kind != attribute.kind
    items = [value]
    if is_list:
        items = list(value) if isinstance(value, tuple) else [value] * (value is not None)
    fits, wanted = _ITEMS[kind]
    if not all(map(fits, items)):
        wanted += ", or a list of such" * is_list
        raise ArgumentTypeError(f"{attribute.name}={value!r} is not valid; pass {wanted}")
    return items if is_list else value


def _given_outs(signature: Signature, out: Any) -> list[list[Any]]:
    if out is None:
        return []
    count = len(signature.outputs)
    each = [out] if count == 1 else out
    if not isinstance(each, list | tuple) or len(each) != count:
        raise ArgumentTypeError(
            f"out does not suit the {count} outputs of {signature.name}; "
            "pass a tuple with one entry for each"
        )
    groups = [
        list(signature.members(output._replace(name="out"), value))
        for output, value in zip(signature.outputs, each, strict=True)
    ]
    for member in (member for group in groups for member in group):
        if not tensors.as_array("out", member, written=True).flags.writeable:
            raise ArgumentValueError("out is read-only; pass a writable array")
    return groups


def _column(host: Host, call: HostCall, outs: list[list[Array]]) -> tuple[DType, ...]:
    """The definition's combination of dtypes that the call uses."""
    definition = call.definition
    parameters = definition.inputs + definition.outputs
    groups = [*call.inputs, *outs]
    columns = list(zip(*(parameter.dtypes for parameter in parameters), strict=True)) or [()]
    matching = [
        column
        for column in columns
        if all(
            dtypes.native(array.dtype) == dtype
            for dtype, group in zip(column, groups, strict=False)
            for array in group
        )
    ]
    if not matching:
        found = (
            f"{parameter.name} of {' and '.join(sorted({str(array.dtype) for array in group}))}"
            for parameter, group in zip(parameters, groups, strict=False)
            if group
        )
        known = list(dict.fromkeys(f"({', '.join(map(str, c[: len(groups)]))})" for c in columns))
        shown = known[:_COMBINATIONS_SHOWN] + ["..."] * (len(known) > _COMBINATIONS_SHOWN)
        raise DTypeError(
            f"{definition.name} does not take {', '.join(found)}; pass one of {', '.join(shown)}"
        )
    results = [column[len(definition.inputs) :] for column in matching]
    if len(set(results)) > 1:
        blank = _blank_outputs(call, matching[0])
        inferred = iter(host.infer_dtypes(call._replace(outputs=blank)))
        wanted = tuple([*(next(inferred) for _ in group), None][0] for group in blank)
        return matching[results.index(wanted) if wanted in results else 0]
    return matching[0]


def _blank_outputs(call: HostCall, column: Sequence[DType]) -> list[list[Described]]:
    """A list among the outputs is as long as the first list among the inputs."""
    definition = call.definition
    lists = [group for p, group in zip(definition.inputs, call.inputs, strict=True) if p.is_list]
    return [
        [Described(dtype, ())] * (len(lists[0]) if output.is_list and lists else 1)
        for output, dtype in zip(definition.outputs, column[len(call.inputs) :], strict=True)
    ]


def _inferred_outputs(host: Host, call: HostCall, column: Sequence[DType]) -> list[list[Described]]:
    """Without an InferShape, an output has the shape of its namesake or of the first input."""
    definition, blank = call.definition, _blank_outputs(call, column)
    shapes: list[Shape] = []
    if definition.infers_shapes and any(blank):
        shapes = host.infer_shapes(with_formats(call._replace(outputs=blank), infers=True))
    else:
        inputs = {p.name: group for p, group in zip(definition.inputs, call.inputs, strict=True)}
        for output, group in zip(definition.outputs, blank, strict=True):
            like = inputs.get(output.name) or next(filter(None, call.inputs), [np.empty(())])
            shapes += (like[min(member, len(like) - 1)].shape for member in range(len(group)))
    for shape in shapes:
        if min(shape, default=0) < 0:
            raise ShapeError(
                f"InferShape of {definition.name} gives the shape {shape}; "
                "pass out= with arrays of the outputs' shapes"
            )
    remaining = iter(shapes)
    return [[Described(dtype, next(remaining)) for dtype, _ in group] for group in blank]
