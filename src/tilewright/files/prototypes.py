"""Prototype files: msopgen's JSON, cann-bench's proto.yaml, and an OpDef in C++.

The first two are parsed as case files are. An OpDef is compiled and run, as `load` does it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from tilewright.api.load import DEFAULT_MEMORY_BYTES, limits_of
from tilewright.ascend.export import options
from tilewright.ascend.export.options import AttributeType, Prescribed
from tilewright.ascend.export.prototype import Prototype
from tilewright.ascend.load.definition import Definition
from tilewright.ascend.load.host import definitions_in
from tilewright.ascend.load.project import SOURCE_SUFFIXES, same_name
from tilewright.call.signature import Parameter
from tilewright.errors import ArgumentTypeError, FileError
from tilewright.files.cases import fields as read
from tilewright.files.cases.fields import Fields, fold
from tilewright.files.cases.literals import parse_literal, plain, show
from tilewright.files.cases.model import Malformed, Unusable
from tilewright.files.cases.records import open_records
from tilewright.ir.attributes import REQUIRED, is_int64
from tilewright.ir.dtypes import DType

_T = TypeVar("_T")
_FORMS = "a msopgen JSON, a cann-bench proto.yaml or a *_def.cpp"
_PARAM_TYPES = ("required", "optional", "dynamic")
_SCALARS = {
    "bool": options.BOOL,
    **dict.fromkeys(("int", "int32", "int64", "int64t"), options.INT),
    **dict.fromkeys(("float", "float32", "double"), options.FLOAT),
    **dict.fromkeys(("str", "string"), options.STRING),
}
_LISTS = {options.INT: options.INTS, options.FLOAT: options.FLOATS}
_ITEMS = {whole: item for item, whole in _LISTS.items()}


def read_prototype(file: object, name: str) -> Prototype:
    """`name` picks one of several operators."""
    if not isinstance(file, str | os.PathLike):
        raise ArgumentTypeError(f"prototype is {file!r}; pass the path of {_FORMS}")
    path = Path(file)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise FileError(f"the prototype {path} is no file; pass {_FORMS}")
    if suffix not in (".json", ".yaml", ".yml", *SOURCE_SUFFIXES):
        raise FileError(f"{path} is no prototype; pass {_FORMS}")
    try:
        if suffix in SOURCE_SUFFIXES:
            found = definitions_in(path.resolve(), limits_of(None, DEFAULT_MEMORY_BYTES))
            return _from_definition(path, _choose([(each.name, each) for each in found], name))
        records = [Fields(record.content) for record in open_records(path)()]
        record = _choose([(_type_in(each), each) for each in records], name)
        if "operator" in record:
            return _from_task(path, record.need("operator", Fields))
        return _from_msopgen(path, record)
    except Malformed as error:
        raise FileError(f"{path}: {error}") from None
    except Unusable as error:
        raise FileError(f"{path}: {error}; take it out of a copy of the file") from None


def _choose(operators: list[tuple[str, _T]], name: str) -> _T:
    if not operators:
        raise Malformed(f"it declares no operator; pass {_FORMS}")
    named = [each for own, each in operators if len(operators) == 1 or same_name(own, name)]
    if len(named) != 1:
        known = ", ".join(show(own) for own, _ in operators)
        raise Malformed(f"it declares {known}; give the name of exactly one of them (--name)")
    return named[0]


def _type_in(record: Fields) -> str:
    if "operator" in record:
        return record.need("operator", Fields).need("name", _name)
    return record.need("op", _name)


def _from_definition(path: Path, definition: Definition) -> Prototype:
    if definition.has_foreign_dtypes:
        raise Unusable("a column has a dtype that is not supported, such as complex64 or int4")
    attributes = tuple(
        Prescribed(
            each.name, _attribute_type(each.kind), REQUIRED if each.required else each.default
        )
        for each in definition.attributes
    )
    signature = definition.signature
    return Prototype(str(path), definition.name, signature.inputs, signature.outputs, attributes)


# msopgen


def _from_msopgen(path: Path, record: Fields) -> Prototype:
    inputs = _tensors(record, "input_desc", _msopgen_tensor)
    outputs = _tensors(record, "output_desc", _msopgen_tensor)
    count = max(len(each.dtypes) for each in inputs + outputs)

    def in_columns(each: Parameter) -> Parameter:
        """A single dtype holds for every column."""
        if len(each.dtypes) not in (1, count):
            raise Malformed(
                f"{show(each.name)} has {len(each.dtypes)} types, but another tensor has {count}; "
                "give each tensor one for every column"
            )
        return each._replace(dtypes=each.dtypes * (count // len(each.dtypes)))

    return Prototype(
        str(path),
        _type_in(record),
        tuple(map(in_columns, inputs)),
        tuple(map(in_columns, outputs)),
        record.get("attr", _entries(_msopgen_attribute), ()),
        summary=record.text("description"),
        descriptions=_descriptions(record, "input_desc", "attr", "output_desc"),
    )


def _msopgen_tensor(entry: Fields) -> Parameter:
    kind = entry.get("param_type", _param_type, "required")
    dtypes = entry.need("type", _dtypes)
    return Parameter(entry.need("name", _name), kind == "dynamic", kind == "optional", dtypes)


def _msopgen_attribute(entry: Fields) -> Prescribed:
    kind = entry.need("type", _attribute_type)
    default = _default(entry, "default_value", kind)
    unstated = "required" if default is None else "optional"
    is_required = entry.get("param_type", _param_type, unstated) == "required"
    return Prescribed(entry.need("name", _name), kind, REQUIRED if is_required else default)


def _param_type(value: Any) -> str:
    if fold(str(value)) not in _PARAM_TYPES:
        raise Malformed(f"{show(value)} is not known; write one of {', '.join(_PARAM_TYPES)}")
    return fold(str(value))


# cann-bench


def _from_task(path: Path, task: Fields) -> Prototype:
    """Some facts stand only in the PyTorch schema: that a result is a list, or a default."""
    schema = task.text("schema")

    def in_schema(name: str) -> tuple[str, str]:
        """The type and the default that it has there."""
        pattern = rf"(\w[\w\[\]?]*)(?:\(\w!\))?\s{re.escape(name)}\b(?:\s?=\s?(\[.*?\]|[^,)]*))?"
        found = re.search(pattern, " ".join(schema.split()))
        return (found[1], found[2] or "") if found else ("", "")

    def tensor(entry: Fields) -> Parameter:
        name = entry.need("name", _name)
        kind, default = in_schema(name)
        optional = entry.get("optional", _flag, "?" in kind or default == "None")
        return Parameter(
            name,
            entry.get("is_list", _flag, "[]" in kind),
            optional or not entry.get("required", _flag, True),
            tuple(dict.fromkeys(entry.need("dtype", _dtypes))),
        )

    def attribute(entry: Fields) -> Prescribed:
        name, kind = entry.need("name", _name), entry.need("type", _attribute_type)
        default = _default(entry, "default", kind)
        written = in_schema(name)[1]
        if "default" not in entry and written:
            default = _value(parse_literal(written), kind)
        is_required = entry.get("required", _flag, "default" not in entry and not written)
        return Prescribed(name, kind, REQUIRED if is_required and default is None else default)

    function = re.match(r"(\w+)\s*\(", schema)
    return Prototype(
        str(path),
        task.need("name", _name),
        _tensors(task, "inputs", tensor),
        _tensors(task, "outputs", tensor),
        task.get("attrs", _entries(attribute), ()),
        has_columns=False,
        function=function[1] if function else "",
        summary=task.text("description"),
        descriptions=_descriptions(task, "inputs", "attrs", "outputs"),
    )


# Fields that both have


def _entries(read_one: Callable[[Fields], _T]) -> Callable[[Any], tuple[_T, ...]]:
    return lambda value: tuple(read_one(Fields(entry)) for entry in read.listed(value))


def _tensors(
    record: Fields, field: str, read_one: Callable[[Fields], Parameter]
) -> tuple[Parameter, ...]:
    if not (tensors := record.need(field, _entries(read_one))):
        raise Malformed(f"{field} is empty; list at least one tensor")
    return tensors


def _descriptions(record: Fields, *fields: str) -> dict[str, str]:
    """An output in place has its input's name, and so its description."""
    found: dict[str, str] = {}
    for field in fields:
        for entry in record.get(field, _entries(lambda each: each), ()):
            if words := entry.text("description"):
                found.setdefault(entry.text("name"), words)
    return found


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise Malformed(f"{show(value)} is no name; write it in quotes")
    return value


def _dtypes(value: Any) -> tuple[DType, ...]:
    names = value.split(",") if isinstance(value, str) else read.listed(value)
    if not names:
        raise Malformed("the list is empty; give at least one dtype")
    return tuple(map(read.dtype, names))


def _flag(value: Any) -> bool:
    word = fold(str(value))
    if word not in ("true", "false", "1", "0") or str(value).startswith("-"):
        raise Malformed(f"{show(value)} is neither true nor false")
    return word in ("true", "1")


def _attribute_type(value: Any) -> AttributeType:
    """Lists are spelled ListInt, list_int, int_list, List[int] and int[]."""
    word = fold(str(value))
    item = word.removeprefix("list") if word.startswith("list") else word.removesuffix("list")
    kind = _SCALARS.get(item)
    if kind and (item != word or "[" in str(value)):
        kind = _LISTS.get(kind)
    if kind is None:
        raise Malformed(
            f"an attribute of type {show(value)} cannot be exported; "
            "use bool, int, float, string, list_int or list_float"
        )
    return kind


def _default(entry: Fields, field: str, kind: AttributeType) -> Any:
    """None if it states none. A string is taken as it stands, even if it looks like a list."""
    written = entry.as_written(field)
    if isinstance(written, str) and kind is options.STRING:
        return _value(written, kind)
    if isinstance(written, str) and re.fullmatch(r"\s*\{[^:]*\}\s*", written):  # a list, as in C++
        return _value(parse_literal(f"[{written.strip()[1:-1]}]"), kind)
    return entry.get(field, lambda value: _value(value, kind), None)


def _value(value: Any, kind: AttributeType) -> Any:
    """A default. YAML reads 1e-6 as text, and people quote numbers or write 0.5f."""
    if value is None or (value in ("None", "null") and kind is not options.STRING):
        return None
    if kind.is_list:
        items = tuple(_value(item, _ITEMS[kind]) for item in read.listed(value))
        if None in items:
            raise Malformed(f"{show(value)} has an item that is no number")
        return items
    if kind is options.STRING:
        return None if value == "None" else _name(value)
    if kind is options.BOOL:
        return _flag(value)
    number = read.number(re.sub(r"(?<=[\d.])f$", "", value) if isinstance(value, str) else value)
    if kind is options.FLOAT:
        return number
    if number.is_integer():
        # A float would lose the last digits of a long integer.
        is_digits = re.fullmatch(r"[-+]?\d{1,19}", text := plain(str(value)))
        if is_int64(whole := int(text) if is_digits else int(number)):
            return whole
    raise Malformed(f"{show(value)} is no integer of 64 bits")
