"""The arguments of one call from a command line: which inputs are tensors, and random ones."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tilewright.errors import ArgumentValueError
from tilewright.files.attributes import restore_text
from tilewright.files.cases.values import draw_tensor, narrow
from tilewright.ir.dtypes import Array, DType, float32, is_float
from tilewright.ir.shapes import Shape
from tilewright.verify.cases.index_inputs import Indices, index_limits
from tilewright.verify.columns import graph_of
from tilewright.verify.subject import Subject

MAX_RANDOM_ELEMENTS = 1 << 30
_MAX_ESTIMATED_ELEMENTS = 1 << 56


def split_arguments(
    op: Any, file_count: int, attributes: Mapping[str, Any]
) -> tuple[Subject, dict[str, Any]]:
    """The operator with just the inputs that files or shapes are to give, and the other keywords.

    A kernel's small input, such as a mode, may be given among the `attributes` instead.
    """
    subject, keywords = Subject.of(op), restore_text(op, attributes)
    names, lists, optional = subject.inputs, subject.lists, set()
    small: Mapping[str, DType] = {} if subject.graph else next(iter(subject.dtypes.values()), {})
    if subject.is_project:
        names = tuple(each.name for each in op.inputs)
        lists = frozenset(each.name for each in op.inputs if each.is_list)
        optional = {each.name for each in op.inputs if each.optional}
        small = {each.name: each.dtypes[0] for each in op.inputs}
    wanted: list[str] = []
    for name in names:
        if name in keywords and name in small:
            keywords[name] = _small_tensor(name, keywords[name], small[name])
        elif name in small and not subject.is_project and not file_count:
            raise ArgumentValueError(
                f"{subject.name} needs {name}; pass -a {name}=NUMBER, or files"
            )
        elif name not in optional or len(wanted) < file_count:
            wanted.append(name)
    lists = lists.intersection(wanted)
    if lists and (plain := next((name for name in wanted if name not in lists), None)):
        raise ArgumentValueError(
            f"{subject.name} takes both lists and plain tensors; give {plain} as -a {plain}=VALUES"
        )
    return replace(subject, inputs=tuple(wanted), lists=lists), keywords


def _small_tensor(name: str, value: Any, dtype: DType) -> Array:
    try:
        return np.array(value, dtype, ndmin=1)
    except (OverflowError, TypeError, ValueError):
        article = "an" if dtype.kind == "i" else "a"
        raise ArgumentValueError(
            f"-a {name}={value} is not valid; pass {article} {dtype}"
        ) from None


def random_inputs(
    subject: Subject, dtypes: Sequence[DType], shapes: Sequence[Shape], without_data: bool
) -> list[Any]:
    """Normal values, with a deviation of 3. For lists, each shape is a member of every list."""
    if not shapes:
        raise ArgumentValueError(f"{subject.name} has no input; give files, or --shape 300,1001")
    total = sum(map(math.prod, shapes))
    if total > (_MAX_ESTIMATED_ELEMENTS if without_data else MAX_RANDOM_ELEMENTS):
        fix = "use a smaller shape" + ("" if without_data else ", or --estimate")
        raise ArgumentValueError(f"--shape asks for {total:,} elements, which is too many; {fix}")
    # Optional tensors are given if there is a shape or a dtype for them.
    count = max(len(dtypes), 1 if subject.lists else len(shapes))
    names = [n for at, n in enumerate(subject.inputs) if at < count or n not in subject.optional]
    subject, pad = replace(subject, inputs=tuple(names)), subject.padded
    kinds, rng = _dtype_of_each(subject, dtypes), np.random.default_rng(0)

    def make(shape: Shape, dtype: DType) -> Array:
        if without_data:
            return np.broadcast_to(np.zeros((), dtype), shape)
        return narrow(np.asarray(3 * rng.standard_normal(shape, np.float32)), dtype)

    if subject.lists:
        return pad([[make(shape, dtype) for shape in shapes] for dtype in kinds])
    return pad(list(map(make, _for_each_input("--shape", shapes, subject), kinds)))


def with_valid_indices(
    subject: Subject, tensors: list[Any], attributes: Mapping[str, Any]
) -> list[Any]:
    """Random inputs, in which those that a formula uses as indices are drawn again."""
    if subject.graph is None or not subject.graph.reads_indices or subject.lists:
        return tensors
    graph, named = (
        graph_of(subject.op, tensors, attributes),
        dict(zip(subject.inputs, tensors, strict=True)),
    )
    shapes = {name: named[name].shape for name in graph.inputs}
    rng = np.random.default_rng(0)
    for name, limit in index_limits(graph, graph.bind(attributes), shapes).items():
        if not is_float(named[name].dtype):
            named[name] = draw_tensor(Indices(limit), rng, shapes[name], named[name].dtype)
    return list(named.values())


def _dtype_of_each(subject: Subject, given: Sequence[DType]) -> list[DType]:
    """If just one is given, it is the first input's, and the others follow it as is defined."""
    if len(given) <= 1 and subject.graph:  # masks and integers keep their own
        usual = float32 if float32 in subject.dtypes else next(iter(subject.dtypes))
        first = given[0] if given else usual
        return [subject.dtypes.get(first, {}).get(name, first) for name in subject.inputs]
    if len(given) > 1 or not subject.is_project:
        return _for_each_input("--dtype", given or [float32], subject)
    defined = [each.dtypes for each in subject.op.inputs if each.name in subject.inputs]
    columns, first = list(zip(*defined, strict=True)), given[0] if given else float32
    fitting = [column for column in columns if column[0] == first] or columns * (not given)
    return list(fitting[0]) if fitting else [first] * len(subject.inputs)


def _for_each_input(option: str, values: Sequence[Any], subject: Subject) -> list[Any]:
    count = len(subject.inputs)
    if len(values) not in (1, count):
        raise ArgumentValueError(
            f"{option} is given {len(values)} times for {count} inputs; "
            "give it once, or once for each"
        )
    return list(values) * (count // len(values))
