"""The thresholds that a cann-bench task states in the proto.yaml beside its cases."""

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


class Prototype(NamedTuple):
    operator: str
    thresholds: dict[DType, float]  # by the dtype of a result


def read_prototype(folder: Path) -> Prototype:
    path = folder / "proto.yaml"
    try:
        for _, content in open_records(path)() if path.is_file() else ():
            operator = Fields(content).need("operator", Fields)
            thresholds = operator.get("precision_thresholds", _thresholds, None)
            return Prototype(operator.text("name"), thresholds or {})
    except Malformed as error:
        raise FileError(f"{path}: {error}") from None
    return Prototype("", {})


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
