"""The `examples=` of an operator: calls with a shape in the place of each tensor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tilewright.errors import ArgumentTypeError
from tilewright.ir.shapes import Shape
from tilewright.lang.source import Source

_FORM = "examples=[[(2, 8, 5), (8,), {'groups': 4}]]"


class ShapedCall(NamedTuple):
    shapes: tuple[Shape, ...]
    attributes: dict[str, Any]


def read_shaped_calls(source: Source, examples: object) -> list[ShapedCall]:
    if not isinstance(examples, list | tuple):
        raise ArgumentTypeError(f"examples={examples!r} is no list of calls; pass {_FORM}")
    return [_read(source, f"examples[{at}]", call) for at, call in enumerate(examples)]


def _read(source: Source, label: str, call: object) -> ShapedCall:
    shapes = list(call) if isinstance(call, list | tuple) else []
    attributes = dict(shapes.pop()) if shapes and isinstance(shapes[-1], Mapping) else {}
    if len(shapes) != len(source.tensors) or not all(map(_is_shape, shapes)):
        raise ArgumentTypeError(
            f"{label} is {call!r}; give a shape for each of {', '.join(source.tensors)}, "
            f"and then any attributes, as in {_FORM}"
        )
    for name in attributes.keys() - source.defaults.keys():
        known = ", ".join(source.defaults)
        fix = f"its attributes are {known}" if known else "it takes none"
        raise ArgumentTypeError(f"{label}: {source.name} has no attribute {name!r}; {fix}")
    return ShapedCall(tuple(map(tuple, shapes)), attributes)


def _is_shape(shape: object) -> bool:
    return isinstance(shape, list | tuple) and all(type(n) is int and n > 0 for n in shape)
