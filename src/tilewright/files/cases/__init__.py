"""Case files: ours, atk's, ttk's, cann-bench's and msopst's. Nothing in them is ever run.

`records.py` cuts a file into records, and `formats.py` reads each as a case of `model.py`, with
the readers of `fields.py`. A case says how its values are drawn (`values.py`), and holds none.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tilewright.files.cases.fields import Fields
from tilewright.files.cases.formats import Format, format_of
from tilewright.files.cases.judging import Judging, read_judging
from tilewright.files.cases.model import Malformed, StatedCase
from tilewright.files.cases.records import open_records, refusal


@dataclass(frozen=True)
class Entry:
    """A record of a file. Its cases are read on demand, as it may be for another operator."""

    path: Path
    row: str
    _format: Format
    _fields: Fields

    @property
    def operator(self) -> str:
        return self._fields.text(*self._format.operator)

    @property
    def name(self) -> str:
        return self._fields.text(*self._format.name)

    @property
    def has_shapes(self) -> bool:
        """A footer or a row of units has none."""
        return any(self._fields.raw(mark) is not None for mark in self._format.marks)

    def cases(self) -> list[StatedCase]:
        """Raises `Unusable` for a record that is to be skipped."""
        try:
            return self._format.read(self._fields, self.path.parent)
        except Malformed as error:
            raise refusal(self.path, self.row, error) from None


class CaseFile:
    """May be gone through many times, and holds no parsed case between two of them."""

    def __init__(self, path: Path) -> None:
        self.path, self._records = path, open_records(path)

    @cached_property
    def judging(self) -> Judging:
        return read_judging(self.path.parent)

    def __iter__(self) -> Iterator[Entry]:
        for row, content in self._records():
            try:
                fields = Fields(content)
                entry = Entry(self.path, row, format_of(fields), fields)
            except Malformed as error:
                raise refusal(self.path, row, error) from None
            yield entry
