"""The example calls of an export. Of a tensor, only the dtype and the shape are read."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tilewright.ascend.lower.design import AttributeTensor
from tilewright.call import tensors
from tilewright.call.signature import Parameter, Signature
from tilewright.errors import ArgumentTypeError, ArgumentValueError, DTypeError, Error
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, check_names
from tilewright.ir.dtypes import TensorType
from tilewright.ir.shapes import Shape

_USUAL_RANKS = (2, 1, 3, 4, 5)  # the likeliest first
_FORM = "like=[[x16, w32], [x32, w32, {'eps': 1e-5}]]"


class Example(NamedTuple):
    tensors: tuple[TensorType | None, ...]  # one for each input; None if it is left out
    attributes: Mapping[str, Any]  # as given, without defaults
    label: str = ""  # in messages
    guesses: Mapping[str, Any] = {}  # to trace with, for attributes that have no value; else 1
    attribute_tensors: tuple[AttributeTensor, ...] = ()
    shapes: tuple[Shape, ...] = ()  # if it has any: they answer what Python asks about sizes


class LabelledCall(list[Any]):
    """An entry of `like` that has a name of its own, as a case of a file has."""

    def __init__(self, label: str, call: Sequence[Any]) -> None:
        super().__init__(call)
        self.label = label


def read_examples(signature: Signature, like: object) -> list[Example]:
    if not isinstance(like, list | tuple) or not all(isinstance(e, list | tuple) for e in like):
        raise ArgumentTypeError(f"like must be a list of calls, each of them a list; pass {_FORM}")
    if not like:
        raise ArgumentValueError(f"like has no example; leave it out, or pass {_FORM}")
    examples = []
    for number, call in enumerate(like):
        label = call.label if isinstance(call, LabelledCall) else f"like[{number}]"
        with about(label):
            examples.append(read_example(signature, call)._replace(label=label))
    return examples


@contextmanager
def about(label: str) -> Iterator[None]:
    """Make an error say which example it is about."""
    try:
        yield
    except Error as error:
        error.args = (f"{label}: {error.args[0]}", *error.args[1:])
        raise


def first_example(like: object) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """Its arguments by position and by name. Empty if there is none, or `like` is not valid."""
    if isinstance(like, list | tuple) and like and isinstance(like[0], list | tuple):
        return _args_and_kwargs(like[0])
    return (), {}


def _args_and_kwargs(call: Sequence[Any]) -> tuple[Sequence[Any], Mapping[str, Any]]:
    has_names = bool(call) and isinstance(call[-1], Mapping)
    return (call[:-1], call[-1]) if has_names else (call, {})


def read_example(signature: Signature, call: Sequence[Any]) -> Example:
    """An attribute that stays a run-time value need not be given, even if it has no default."""
    arguments = signature.sort(*_args_and_kwargs(call))
    if arguments.out is not None:
        raise ArgumentTypeError("an example has no out; leave it out")
    required = {each.name: None for each in signature.attributes if each.default is REQUIRED}
    check_names(signature.name, signature.attributes, required | arguments.attributes)
    pairs = zip(signature.inputs, arguments.tensors, strict=True)
    types = tuple(_type_of(signature, *pair) for pair in pairs)
    lists = map(signature.members, signature.inputs, arguments.tensors)
    shapes = (
        max((tuple(getattr(m, "shape", ())) for m in own), key=len, default=()) for own in lists
    )
    return Example(types, arguments.attributes, shapes=tuple(shapes))


def usual_ranks(count: int) -> list[tuple[int, ...]]:
    """To try where there is no example: one rank for all tensors, or a lower one for the last."""
    found = [(rank,) * count for rank in _USUAL_RANKS]
    for rank, first in itertools.product(_USUAL_RANKS, range(1, count)):
        lower = (other for other in (1, rank - 1, 2) if 0 < other < rank)
        found += [(rank,) * first + (other,) * (count - first) for other in lower]
    return list(dict.fromkeys(found))


def with_ranks(example: Example, ranks: Sequence[int]) -> Example:
    pairs = zip(example.tensors, ranks, strict=True)
    return example._replace(tensors=tuple(t and t._replace(rank=r) for t, r in pairs), shapes=())


def _type_of(signature: Signature, parameter: Parameter, value: Any) -> TensorType | None:
    members = signature.members(parameter, value)
    types = [_member_type(parameter.label(at), member) for at, member in enumerate(members)]
    if len({each.dtype for each in types}) > 1:
        raise DTypeError(f"{parameter.name} has several dtypes; pass one dtype per list")
    if not types and not parameter.optional:
        raise ArgumentValueError(f"{parameter.name} is empty, so it has no dtype; pass a tensor")
    return max(types, key=lambda each: each.rank, default=None)


def _member_type(name: str, value: Any) -> TensorType:
    if tensors.is_number(value):
        return dtypes.type_of(value)
    if not (hasattr(value, "shape") and hasattr(value, "dtype")):
        raise ArgumentTypeError(
            f"{name} is a {type(value).__name__}; pass a tensor, or what has a shape and a dtype"
        )
    return TensorType(dtypes.as_dtype(value.dtype), len(value.shape))
