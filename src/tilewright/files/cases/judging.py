"""How a cann-bench task wants results judged, as the proto.yaml beside its cases says."""

from __future__ import annotations

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.errors import FileError
from tilewright.files.cases import fields as read
from tilewright.files.cases.fields import Fields
from tilewright.files.cases.literals import show
from tilewright.files.cases.model import Malformed, Unusable
from tilewright.files.cases.records import open_records
from tilewright.ir.dtypes import DType


class IndexGather(NamedTuple):
    """An index is right if the input has the right value there, whichever of equals it names."""

    input: int
    dim: str  # the attribute
    values: int | None  # the output that has those values
    reduce: str  # or else "amax" or "amin", which gives them


class Output(NamedTuple):
    compare: bool = True
    gather: IndexGather | None = None


class Judging(NamedTuple):
    operator: str
    thresholds: dict[DType, float]  # by the dtype of a result
    outputs: tuple[Output, ...] = ()


def read_judging(folder: Path) -> Judging:
    path = folder / "proto.yaml"
    try:
        for _, content in open_records(path)() if path.is_file() else ():
            operator = Fields(content).need("operator", Fields)
            thresholds = operator.get("precision_thresholds", _thresholds, None)
            return Judging(operator.text("name"), thresholds or {}, _outputs(operator))
    except Malformed as error:
        raise FileError(f"{path}: {error}") from None
    return Judging("", {})


def _outputs(operator: Fields) -> tuple[Output, ...]:
    none: list[Fields] = []
    inputs, outputs = (operator.get(key, _entries, none) for key in ("inputs", "outputs"))

    def position(name: str, entries: list[Fields]) -> int:
        names = [each.text("name") for each in entries]
        if name not in names:
            raise Malformed(f"{name!r} is not declared; name one of {', '.join(names)}")
        return names.index(name)

    def gather(value: Any) -> IndexGather:
        given = Fields(value)
        dim, values, reduce = map(given.text, ("dim_attr", "value_output", "value_reduce"))
        if not dim or not (values or reduce in ("amax", "amin")):
            raise Malformed("give dim_attr, and a value_output or a value_reduce of amax or amin")
        source = position(given.text("input"), inputs)
        return IndexGather(source, dim, position(values, outputs) if values else None, reduce)

    return tuple(
        Output(each.get("compare", _flag, True), each.get("index_gather", gather, None))
        for each in outputs
    )


def _entries(value: Any) -> list[Fields]:
    if not isinstance(value, list):
        raise Malformed(f"{show(value)} is not a list; start each entry with a dash")
    return list(map(Fields, value))


def _flag(value: Any) -> bool:
    if (text := str(value).lower()) not in ("true", "false"):
        raise Malformed(f"{show(value)} is neither true nor false")
    return text == "true"


def _thresholds(value: Any) -> dict[DType, float]:
    if not isinstance(value, dict):
        raise Malformed(f"{show(value)} is not a mapping; write it as float32: 0.005")
    found = {}
    for name, number in value.items():
        if not 0 <= (threshold := read.number(number)) < math.inf:
            raise Malformed(f"{show(number)} is no threshold; write a number from 0 up")
        with suppress(Unusable):  # no result has such a dtype here
            found[read.dtype(name)] = threshold
    return found
