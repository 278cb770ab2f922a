"""Tiling data that repeats: one record of fields for each stage of a kernel, or member of a list.

A field `pitch` becomes the array `pitchOf`, with an element for every record, and an array field
has all its records' elements end to end. With a single record the fields are plain ones.
"""

from __future__ import annotations

from typing import Any

from tilewright.ascend.program import flow
from tilewright.ascend.program.builder import current
from tilewright.ascend.program.host import TilingData
from tilewright.ascend.program.scalars import Number, Scalar, Scope, Variable, as_scalar

_SUFFIX = "Of"


class Records:
    def __init__(self, tiling: TilingData, count: int) -> None:
        self.tiling, self.count = tiling, count
        self.array_lengths: dict[str, int] = {}  # within one record

    def add_array(self, name: str, length: int, fill: Number = 0) -> None:
        """In Tiling, before any record is filled in. Other fields are added by assignment."""
        self.array_lengths[name] = length
        self.tiling.array(name + _SUFFIX * (self.count > 1), length * self.count, fill)

    def __getitem__(self, index: Number) -> Any:
        """Something to use as `self.tiling` is used."""
        return self.tiling if self.count == 1 else _Record(self, as_scalar(index))


def is_taken(name: str) -> bool:
    """Whether a new field cannot have this name, in the tiling data or in a record."""
    return hasattr(TilingData, name) or not {name, name + _SUFFIX}.isdisjoint(current().fields)


class _Record:
    _records: Records
    _index: Scalar

    def __init__(self, records: Records, index: Scalar) -> None:
        vars(self).update(_records=records, _index=index)

    def __getattr__(self, name: str) -> Scalar | flow.Array:
        every: flow.Array = getattr(self._records.tiling, name + _SUFFIX)
        length = self._records.array_lengths.get(name)
        return every[self._index] if length is None else Part(every, self._index * length)

    def __setattr__(self, name: str, value: Number) -> None:
        field = Variable(name + _SUFFIX, Scope.TILING, as_scalar(value).kind, self._records.count)
        flow.Array(current().fields.setdefault(field.name, field))[self._index] = value


class Part(flow.Array):
    """An array from some element on."""

    def __init__(self, whole: flow.Array, start: Scalar) -> None:
        super().__init__(whole.variable)
        self._start = start

    def __getitem__(self, index: Number) -> Scalar:
        return super().__getitem__(self._start + index)

    def __setitem__(self, index: Number, value: Number) -> None:
        super().__setitem__(self._start + index, value)

    def reference(self) -> Scalar:
        return Scalar("array", (self.variable, self._start), int)
