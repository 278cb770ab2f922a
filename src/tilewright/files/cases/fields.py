"""Reading the fields that all formats share: shapes, dtypes, ranges and attributes."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from tilewright.errors import DTypeError
from tilewright.files.cases.literals import parse_literal, plain, show, unique
from tilewright.files.cases.model import Input, Malformed, TensorSpec, Unusable
from tilewright.files.cases.values import Uniform, Values
from tilewright.ir.dtypes import DType, parse_dtype
from tilewright.ir.shapes import MAX_RANK, Shape

T = TypeVar("T")
U = TypeVar("U")
DEFAULT_RANGE = Uniform(-1.0, 1.0)
_END = r"\s*([-+]?[\w.+-]+)\s*"
_INTERVAL = re.compile(rf"([\[(]){_END},{_END}([\])])")
_FOREIGN_DTYPES = re.compile(
    r"complex\d*|(hi)?(float|fp|f)[468](_?e\w+)?|u?int[14]|q\w+|hf32|string"
)


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its case and punctuation: InputShape, input_shape and "Input shape" agree."""
    return "".join(filter(str.isalnum, plain(name).casefold()))


class Fields:
    """A record's fields, under any spelling of their names."""

    def __init__(self, record: Any) -> None:
        if not isinstance(record, Mapping):
            raise Malformed(f"{show(record)} stands where a mapping of fields should")
        self._names = {fold(str(name)): name for name in record}
        self._values = unique((fold(str(name)), value) for name, value in record.items())

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._values

    def as_written(self, name: str) -> Any:
        return self._values.get(fold(name))

    def raw(self, name: str) -> Any:
        """None for what is absent or blank."""
        value = self.as_written(name)
        return (value.strip() or None) if isinstance(value, str) else value

    def text(self, *names: str) -> str:
        return next((str(self.raw(name)) for name in names if self.raw(name) is not None), "")

    def get(self, name: str, read: Callable[[Any], T], default: U) -> T | U:
        """The field as `read` gives it, or `default` if it is absent or blank."""
        if name not in self:
            self._refuse_misspelling(name)
        return default if self.raw(name) is None else self.need(name, read)

    def need(self, name: str, read: Callable[[Any], T]) -> T:
        """The field as `read` gives it. A cell that holds a literal is parsed first."""
        value = self.raw(name)
        if value is None:
            raise Malformed(f"{name} is {'empty' if name in self else 'missing'}; fill it in")
        try:
            nested = isinstance(value, str) and plain(value).startswith(tuple("([{'\""))
            return read(parse_literal(value) if nested and not is_half_open(value) else value)
        except Malformed as error:
            raise Malformed(f"in {name}, {error}") from None

    def note(self, name: str, remark: str = "not applied") -> dict[str, str]:
        """The field as a note for the report, if it is filled in."""
        return {f"{name} ({remark})" if remark else name: text} if (text := self.text(name)) else {}

    def _refuse_misspelling(self, name: str) -> None:
        if close := _closest(fold(name), tuple(self._names)):
            raise Malformed(f"{show(self._names[close])} is no field; did you mean {name}?")


@lru_cache(maxsize=256)
def _closest(name: str, present: tuple[str, ...]) -> str:
    """The field that is probably `name` misspelt, or else an empty string."""
    close = difflib.get_close_matches(name, present, n=1, cutoff=0.85)
    # attr, attrs and attributes are too far apart for difflib, and yet often mixed up.
    stems = [each for each in present if each.startswith("attr") and name.startswith("attr")]
    return next(iter(close + stems), "")


def number(value: Any) -> float:
    if isinstance(value, int | float | str):
        with suppress(ValueError, OverflowError):
            return float(plain(value) if isinstance(value, str) else value)
    raise Malformed(f"{show(value)} is not a number")


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_flat(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, list) for item in value)


def shape(value: Any) -> Shape:
    if not is_flat(value) or any(isinstance(size, bool) for size in value):
        raise Malformed(f"{show(value)} is not a shape; write a list of sizes, such as [4, 3]")
    sizes = [number(size) for size in value]
    if not all(size.is_integer() and size >= -2 for size in sizes):
        raise Malformed(f"the shape {show(value)} has a size that is no whole number from 0 up")
    if min(sizes, default=0) < 0:
        raise Unusable("a shape is dynamic (-1 or -2)")
    if len(sizes) > MAX_RANK:
        raise Unusable(f"a tensor has a rank above {MAX_RANK}")
    return tuple(map(int, sizes))


def dtype(value: Any) -> DType:
    name = re.sub(r"^(torch\.|np\.|numpy\.|dt_|acl_)|_t$", "", plain(str(value)).lower())
    if _FOREIGN_DTYPES.fullmatch(name):
        raise Unusable(f"the dtype {name} is not supported")
    try:
        return parse_dtype({"int": "int32", "long": "int64"}.get(name, name))
    except DTypeError as error:
        raise Malformed(str(error).replace(repr(name), show(value))) from None


def is_half_open(value: Any) -> bool:
    """[0, 1) and (0, 1] are no literals. Whether (0, 1) is an interval depends on the format."""
    match = isinstance(value, str) and _INTERVAL.fullmatch(plain(value))
    return bool(match and match[1] + match[4] in ("[)", "(]"))


def interval(value: Any) -> Uniform | None:
    """Text such as "[-5, 0)", where a round bracket leaves its end out. None for anything else."""
    match = isinstance(value, str) and _INTERVAL.fullmatch(plain(value))
    if not match or match[1] + match[4] == "[]":
        return None
    low, high = number(match[2]), number(match[3])
    if not low < high:
        raise Malformed(f"the interval {show(value)} is empty; write its low end first")
    return Uniform(low, high, open_ends=(match[1] == "(", match[4] == ")"))


def uniform(value: Any, planted: Sequence[float] = ()) -> Uniform:
    """A range. A null end takes the default's, and a NaN end is planted among the other's value."""
    if found := interval(value):
        return found
    if not is_flat(value) or len(value) != 2:
        raise Malformed(f"{show(value)} is not a range; write [low, high]")
    defaults = DEFAULT_RANGE.low, DEFAULT_RANGE.high
    ends = [d if end is None else number(end) for end, d in zip(value, defaults, strict=True)]
    numbers = sorted(end for end in ends if not math.isnan(end))
    if len(numbers) == 1:
        return Uniform(numbers[0], numbers[0], (math.nan, *planted))
    low, high = numbers or ends
    return Uniform(low, high, tuple(planted))


def attribute(value: Any) -> Any:
    """Text that spells a number or a flag becomes one."""
    if isinstance(value, list):
        return [attribute(item) for item in value]
    if not isinstance(value, str):
        return value
    text = plain(value)
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    if re.fullmatch(r"[-+]?\d+,\d+", text):
        raise Malformed(f"{show(value)} is ambiguous; write a decimal point, or a list in brackets")
    return {"true": True, "false": False, "none": None, "null": None}.get(text.lower(), text)


def attributes(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Malformed(f'{show(value)} is not a mapping; write it as {{"beta": 2.0}}')
    return {str(name).strip(): attribute(item) for name, item in value.items()}


Layout = list[Shape | list[Shape] | None]  # for each input: a tensor, a list, or left out


def layout(value: Any) -> Layout:
    if not isinstance(value, list):
        raise Malformed(f"{show(value)} is not a list of shapes; write it as [[4, 3], [4, 3]]")
    if is_flat(value) and any(item is not None for item in value):
        return [shape(value)]
    return [
        None if item is None else shape(item) if is_flat(item) else list(map(shape, listed(item)))
        for item in value
    ]


def spread(
    value: Any, shapes: Layout, read: Callable[[Any], T], depth: int, repeat_last: bool = True
) -> list[list[T]]:
    """What each member of each input gets from `value`.

    It has one entry for all, one for each input, or one for each member. An entry is a scalar if
    `depth` is 0, as a dtype is, and a flat list if it is 1, as a range is. With `repeat_last`,
    the last entry also serves the tensors that have none.
    """

    def is_entry(item: Any) -> bool:
        if not isinstance(item, list):
            return True
        return depth == 1 and is_flat(item) and not any(map(interval, item))

    def stretch(items: Any, count: int) -> list[Any]:
        if is_entry(items):
            return [items] * count
        if len(items) > count or len(items) < (min(count, 1) if repeat_last else count):
            raise Malformed(f"{show(items)} has {len(items)} entries for {count} tensors")
        return [*items, *items[-1:] * (count - len(items))]

    counts = [0 if each is None else len(each) if isinstance(each, list) else 1 for each in shapes]
    if not is_entry(value) and len(shapes) < len(value) == sum(counts):  # one for each member
        members = iter(value)
        value = [[next(members) for _ in range(count)] for count in counts]
    return [
        [read(item) for item in stretch(entry, count)] if count else []
        for entry, count in zip(stretch(value, len(shapes)), counts, strict=True)
    ]


def inputs(
    fields: Fields,
    names: tuple[str, str, str],
    read_range: Callable[[Any], Values] = uniform,
    repeat_last: bool = True,
) -> list[Input | None]:
    """From three parallel fields: the shapes, the dtypes and the ranges."""

    def range_or_default(value: Any) -> Values:
        return DEFAULT_RANGE if value in (None, []) else read_range(value)

    shapes = fields.need(names[0], layout)
    kinds = fields.need(names[1], lambda v: spread(v, shapes, dtype, 0, repeat_last))
    ranges = fields.get(
        names[2], lambda v: spread(v, shapes, range_or_default, 1, repeat_last), None
    ) or spread(None, shapes, range_or_default, 1)
    found: list[Input | None] = []
    for each, kind, values in zip(shapes, kinds, ranges, strict=True):
        if isinstance(each, list):
            found.append(list(map(TensorSpec, each, kind, values)))
        else:
            found.append(None if each is None else TensorSpec(each, kind[0], values[0]))
    return found


def present(found: Sequence[Input | None]) -> list[Input]:
    return [each for each in found if each is not None]
