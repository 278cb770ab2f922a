"""One record of each format as cases. A record's format is told by its fields."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.files.cases import fields as read
from tilewright.files.cases.fields import Fields
from tilewright.files.cases.limits import MAX_TENSORS
from tilewright.files.cases.literals import show, unique
from tilewright.files.cases.model import DEFAULT, Input, Malformed, StatedCase, TensorSpec, Unusable
from tilewright.files.cases.values import (
    ACTIVATIONS,
    DISTRIBUTIONS,
    Distributed,
    HalfNaN,
    Listed,
    Normal,
    RawFile,
    Uniform,
    Values,
)
from tilewright.ir.dtypes import DType
from tilewright.ir.shapes import Shape

VERSION = 1  # of our own format


def _nulls(inputs: Sequence[Any]) -> list[int]:
    """The positions of the inputs that are left out."""
    return [position for position, each in enumerate(inputs) if each is None]


def _ours(fields: Fields, folder: Path) -> list[StatedCase]:
    if fields.get("version", read.number, VERSION) != VERSION:
        raise Malformed(f"its version is {show(fields.raw('version'))}; upgrade Tilewright")
    inputs = read.inputs(fields, ("shapes", "dtypes", "ranges"), repeat_last=False)
    attributes = fields.get("attrs", read.attributes, {})
    return [
        StatedCase(
            read.present(inputs),
            attributes,
            may_have_optional_inputs=False,
            left_out=_nulls(inputs),
        )
    ]


def _cann_bench(fields: Fields, folder: Path) -> list[StatedCase]:
    def values(entry: Any) -> Values:
        found = read.uniform(entry)
        return HalfNaN() if math.isnan(found.low) else found

    inputs = read.inputs(fields, ("input_shape", "dtype", "value_range"), values)
    attributes = fields.get("attrs", read.attributes, {})
    return [
        StatedCase(
            read.present(inputs),
            attributes,
            notes=fields.note("note", ""),
            is_task=True,
            left_out=_nulls(inputs),
        )
    ]


def _ttk(fields: Fields, folder: Path) -> list[StatedCase]:
    """A range may be one number, for a constant; or go on with numbers to plant in the tensor."""

    def values(entry: Any) -> Values:
        if found := read.interval(entry):
            return found
        items = read.listed(entry)
        planted = [read.number(item) for item in items[2:] if item is not None]
        return read.uniform((items * 2)[:2], planted)

    if not fields.get("is_enabled", _flag, True):
        raise Unusable("is_enabled is 0")
    for column in "manual_input_binaries", "manual_tensor_binaries":
        if column in fields and fields.get(column, read.listed, []):
            raise Unusable(f"{column} is not read; give those files as inputs")
    if "tensor_view_shapes" in fields:  # the aclnn flavour lists outputs among the inputs
        names = "tensor_view_shapes", "tensor_dtypes", "input_data_ranges"
        tensors = read.inputs(fields, names, values)
        indexes = fields.get("output_tensor_indexes", _numbers, [-1])
        if not all(index in range(-len(tensors), len(tensors)) for index in indexes):
            raise Malformed(f"output_tensor_indexes names none of the {len(tensors)} tensors")
        outputs = {index % len(tensors) for index in indexes}
        inputs = [each for index, each in enumerate(tensors) if index not in outputs]
    else:
        inputs = read.inputs(fields, ("input_shapes", "input_dtypes", "input_data_ranges"), values)
    attributes = fields.get("attributes", read.attributes, {})
    return [StatedCase(read.present(inputs), attributes, notes=fields.note("precision_tolerances"))]


def _flag(value: Any) -> bool:
    words = {"yes": True, "y": True, "no": False, "n": False}
    flag = words.get(str(value).lower(), read.attribute(value))
    if flag not in (0, 1):
        raise Malformed(f"{show(value)} is neither 0 nor 1")
    return bool(flag)


def _numbers(value: Any) -> list[float]:
    return [read.number(item) for item in read.listed(value)]


def _atk(fields: Fields, folder: Path) -> list[StatedCase]:
    """Tensors and attributes stand in one list, in the order of the call."""
    inputs: list[Input] = []
    attributes: list[tuple[str, Any]] = []
    for position, entry in enumerate(fields.need("inputs", read.listed)):
        members = [Fields(member) for member in read.listed(entry)]
        kinds = {re.sub("(s|_tuple)$", "", member.need("type", str).lower()) for member in members}
        if kinds == {"tensor"}:
            tensors = [_atk_tensor(each) for each in members if each.raw("shape") is not None]
            inputs += [tensors] if isinstance(entry, list) else tensors
        elif kinds <= {"scalar", "attr"}:
            name = (members and members[0].text("name")) or f"input {position}"
            values = [_atk_attribute(member) for member in members]
            attributes.append((name, values if isinstance(entry, list) else values[0]))
        else:
            raise Malformed(
                f"input {position} has the type {show(kinds)}; use tensor, scalar or attr"
            )
    given = {name: DEFAULT if v == "default" else v for name, v in unique(attributes).items()}
    return [StatedCase(inputs, given, by_position=True, notes=fields.note("standard"))]


def _atk_tensor(fields: Fields) -> TensorSpec:
    values = _atk_interval(fields) or fields.get("range_values", _atk_values, read.DEFAULT_RANGE)
    return TensorSpec(fields.need("shape", read.shape), fields.need("dtype", read.dtype), values)


def _atk_interval(fields: Fields) -> Uniform | None:
    """atk writes intervals as mathematicians do, so here (0, 1) is open, and no tuple."""
    entries = read.listed(fields.raw("range_values"))
    return read.interval(entries[0]) if len(entries) == 1 else None


def _atk_values(value: Any) -> Values:
    if read.listed(value) in (["default"], ["null"]):
        return read.DEFAULT_RANGE
    if isinstance(value, dict):
        normal = Fields(value)
        if normal.text("name").lower() != "nd":
            raise Unusable(f"the distribution {show(normal.text('name'))} is not supported")
        return Normal(normal.need("mean", _atk_range), normal.need("std", _atk_range))
    return _atk_range(value)


def _atk_range(value: Any) -> Uniform:
    if found := read.interval(value):
        return found
    ends = read.listed(read.attribute(value))
    if len(ends) > 2:
        raise Unusable("range_values lists more than two numbers, whose meaning is not documented")
    return read.uniform(ends * 2 if len(ends) == 1 else ends)


def _atk_attribute(fields: Fields) -> Any:
    """A constant as it is; a random one as a tensor of rank 0, to be drawn."""
    value = fields.get("range_values", read.attribute, None)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, list | dict) and not read.is_half_open(value):
        return value
    kind = read.dtype(fields.need("dtype", str).lower().removeprefix("attr_"))
    return TensorSpec((), kind, _atk_interval(fields) or fields.need("range_values", _atk_values))


def _msopst(fields: Fields, folder: Path) -> list[StatedCase]:
    """Each input expands to several tensors, and the nth case takes the nth of each."""
    described = [Fields(each) for each in fields.need("input_desc", read.listed)]
    if not any("shape" in each for each in described):
        raise Unusable("it is a prototype for msopgen, with no shapes")
    choices = [_msopst_tensors(each, folder) for each in described]
    choices = [each for each in choices if each]
    count = max(map(len, choices), default=0)
    if not count or any(len(each) not in (1, count) for each in choices):
        raise Malformed(
            f"its inputs expand to {[len(each) for each in choices]} tensors, which cannot be "
            "paired; list equally many formats, shapes, types and ranges for each"
        )
    if count * len(choices) > MAX_TENSORS:
        raise Malformed(f"it expands to more than the limit of {MAX_TENSORS:,} tensors")
    entries = [Fields(each) for each in fields.get("attr", read.listed, [])]
    attributes = unique(
        (each.need("name", str), each.need(key, read.attribute))
        for each in entries
        if (key := "value" if "value" in each else "default_value") and each.raw(key) is not None
    )
    thresholds = fields.get("error_threshold", _thresholds, None)
    notes = fields.note("calc_expect_func_file", "not run")
    return [
        StatedCase(
            [each[i % len(each)] for each in choices],
            attributes,
            thresholds=thresholds,
            notes=notes,
        )
        for i in range(count)
    ]


def _thresholds(value: Any) -> tuple[float, float]:
    numbers = _numbers(value)
    if len(numbers) != 2 or not all(0 <= each <= 1 for each in numbers):
        raise Malformed(f"{show(value)} is not two numbers from 0 to 1")
    return numbers[0], numbers[1]


def _msopst_tensors(fields: Fields, folder: Path) -> list[TensorSpec]:
    """One for each combination of an input's formats, shapes, types, distributions and ranges."""

    def several(one: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
        return lambda value: [
            one(v) for v in ([value] if read.is_flat(value) else read.listed(value))
        ]

    if fields.text("type").strip("[]'").upper() in ("UNDEFINED", "RESERVED"):
        return []  # an optional input that is left out
    options = (
        fields.get("format", read.listed, ["ND"]),
        fields.need("shape", several(read.shape)),
        fields.need("type", lambda value: [read.dtype(each) for each in read.listed(value)]),
        fields.get("data_distribute", _distributions, ["uniform"]),
        fields.get("value_range", several(read.uniform), [Uniform(0.1, 1.0)]),
    )
    if not 0 < math.prod(map(len, options)) <= MAX_TENSORS:
        raise Malformed(f"an input expands to no tensor, or more than the limit of {MAX_TENSORS:,}")
    tensors = []
    for _, shape, dtype, name, within in itertools.product(*options):
        values = within if name == "uniform" else Distributed(name, within)
        if (given := fields.raw("value")) is not None:
            values = _msopst_value(given, folder, shape, dtype)
        tensors.append(TensorSpec(shape, dtype, values))
    return tensors


def _distributions(value: Any) -> list[str]:
    names, known = [str(v).strip().lower() for v in read.listed(value)], ["uniform"]
    known += [*DISTRIBUTIONS, *ACTIVATIONS]
    if unknown := [name for name in names if name not in known]:
        raise Malformed(f"{show(unknown[0])} is not known; use one of {', '.join(known)}")
    return names


def _msopst_value(value: Any, folder: Path, shape: Shape, dtype: DType) -> Values:
    count = math.prod(shape)
    if not isinstance(value, str):
        while isinstance(value, list) and not read.is_flat(value):
            value = [item for row in value for item in read.listed(row)]
        if len(numbers := _numbers(value)) != count:
            raise Malformed(f"value lists {len(numbers)} numbers, but the shape holds {count}")
        return Listed(tuple(numbers))
    path = folder / value.replace("\\", "/")
    try:
        size = path.stat().st_size if path.suffix.lower() == ".bin" and path.is_file() else None
    except OSError:
        size = None
    if size is None:
        raise Malformed(f"value names {show(value)}, which is no .bin file in {folder.resolve()}")
    if size != count * dtype.itemsize:
        raise Malformed(
            f"{path} holds {size} bytes, but {dtype} of shape {shape} takes "
            f"{count * dtype.itemsize}; correct the type or the shape"
        )
    return RawFile(path)


class Format(NamedTuple):
    marks: tuple[str, ...]  # a record with one of these fields has this format
    operator: tuple[str, ...]  # the fields that may name the operator
    name: tuple[str, ...]  # and the case
    read: Callable[[Fields, Path], list[StatedCase]]


FORMATS = (
    Format(("input_desc",), ("op",), ("case_name",), _msopst),
    Format(("inputs",), ("aclnn_name", "name"), ("id",), _atk),
    Format(
        ("input_shapes", "tensor_view_shapes"), ("op_name", "api_name"), ("testcase_name",), _ttk
    ),
    Format(("input_shape",), ("operator",), ("case_id",), _cann_bench),
    Format(("shapes",), ("op",), ("name",), _ours),
)
MARKS = tuple(mark for each in FORMATS for mark in each.marks)


def format_of(fields: Fields) -> Format:
    for each in FORMATS:
        if any(mark in fields for mark in each.marks):
            return each
    raise Malformed(f"it is no case of a known format, having none of {', '.join(MARKS)}")
