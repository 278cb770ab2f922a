"""The tensors that `tilewright sim` runs on, and the result that it expects."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from tilewright import ops, reference
from tilewright.api.load import LoadedOperator
from tilewright.api.operator import Operator
from tilewright.ascend.program.definition import check_definition
from tilewright.cli.common import parse_shape
from tilewright.cli.inputs import load_inputs
from tilewright.cli.project_inputs import split_arguments
from tilewright.errors import ArgumentValueError
from tilewright.files.operators import find_operator
from tilewright.ir.dtypes import Array, DType, parse_dtype
from tilewright.ir.evaluate import evaluate
from tilewright.ir.graph import Graph
from tilewright.ir.shapes import Shape
from tilewright.kernel import Kernel

MAX_RANDOM_ELEMENTS = 1 << 30


def arguments(
    op: Operator | type[Kernel] | LoadedOperator,
    files: Sequence[str] | None,
    dtypes: Sequence[str] | None,
    shapes: Sequence[str] | None,
    attributes: dict[str, Any],
    without_data: bool,
) -> tuple[list[Any], dict[str, Any]]:
    """The call's tensors and keywords. A kernel's integer mode tensor is given as an attribute."""
    if isinstance(op, Operator):
        return _tensors(op, files, dtypes, shapes, without_data), attributes
    if isinstance(op, LoadedOperator):
        return _project_arguments(op, files, dtypes, shapes, attributes, without_data)
    check_definition(op)
    keywords = dict(attributes)
    modes = {
        name: _mode(name, keywords.pop(name), np.dtype(op.fixed_dtypes[name]))
        for name in op.inputs
        if name in op.fixed_dtypes and name in keywords
    }
    names = tuple(name for name in op.inputs if name not in modes)
    for name in set(names) & set(op.fixed_dtypes) if not files else ():
        raise ArgumentValueError(f"{op.__name__} needs {name}; pass -a {name}=NUMBER, or files")
    # Files are matched to parameters as for a formula with the same ones.
    alike = SimpleNamespace(
        __name__=op.__name__, _graph=Graph("", names, (), ()), _over_lists=names[0] in op.lists
    )
    found = iter(_tensors(cast(Operator, alike), files, dtypes, shapes, without_data))
    return [modes[name] if name in modes else next(found) for name in op.inputs], keywords


def _project_arguments(
    op: LoadedOperator,
    files: Sequence[str] | None,
    dtypes: Sequence[str] | None,
    shapes: Sequence[str] | None,
    attributes: dict[str, Any],
    without_data: bool,
) -> tuple[list[Any], dict[str, Any]]:
    alike, keywords = split_arguments(op, files or (), attributes)
    names = alike._graph.inputs
    if not files and len(dtypes or ()) < 2:  # the other inputs follow the first, as defined
        wanted = [parameter.dtypes for parameter in op.inputs if parameter.name in names]
        first = parse_dtype(dtypes[0] if dtypes else "float32")
        columns = list(zip(*wanted, strict=True))
        fitting = [column for column in columns if column[0] == first] or columns * (not dtypes)
        dtypes = [dtype.name for dtype in fitting[0]] if fitting else dtypes
    found = dict(zip(names, _tensors(alike, files, dtypes, shapes, without_data), strict=True))
    return [found.get(p.name, keywords.pop(p.name, None)) for p in op.inputs], keywords


def _mode(name: str, value: Any, dtype: DType) -> Array:
    try:
        return np.array(value, dtype, ndmin=1)
    except (OverflowError, TypeError, ValueError):
        raise ArgumentValueError(f"-a {name}={value} is not valid; pass an {dtype}") from None


def _tensors(
    op: Operator,
    files: Sequence[str] | None,
    dtypes: Sequence[str] | None,
    shapes: Sequence[str] | None,
    without_data: bool,
) -> list[Any]:
    if files:
        return load_inputs(op, files, dtypes, shapes).tensors
    count = len(op._graph.inputs)
    if not shapes:
        raise ArgumentValueError(f"{op.__name__} has no input; give files, or --shape 300,1001")
    types = _each("--dtype", [parse_dtype(text) for text in dtypes or ["float32"]], count)
    sizes, random = list(map(parse_shape, shapes)), np.random.default_rng(0)
    total = sum(map(math.prod, sizes))
    if total > (1 << 56 if without_data else MAX_RANDOM_ELEMENTS):
        fix = "use a smaller shape" + ("" if without_data else ", or --estimate")
        raise ArgumentValueError(f"--shape asks for {total:,} elements, which is too many; {fix}")

    def make(shape: Shape, dtype: DType) -> Array:
        if without_data:
            return np.broadcast_to(np.zeros((), dtype), shape)
        return np.asarray(3 * random.standard_normal(shape, np.float32)).astype(dtype)

    if op._over_lists:  # each shape is a member of every list
        return [[make(shape, dtype) for shape in sizes] for dtype in types]
    return list(map(make, _each("--shape", sizes, count), types))


def _each(option: str, values: list[Any], count: int) -> list[Any]:
    if len(values) not in (1, count):
        raise ArgumentValueError(
            f"{option} is given {len(values)} times for {count} inputs; "
            "give it once, or once for each"
        )
    return values * (count // len(values))


def golden(
    op: Operator | type[Kernel] | LoadedOperator,
    against: str | None,
    tensors: list[Any],
    given: dict[str, Any],
) -> list[Array] | None:
    """The float64 results, output by output and then member by member, if there is a formula."""
    formulas: dict[object, Operator] = {
        kernel: ops.BUILT_IN[name] for name, kernel in reference.KERNELS.items()
    }
    formula = (
        find_operator(against) if against else op if isinstance(op, Operator) else formulas.get(op)
    )
    if formula is None:
        return None
    graph = formula._graph
    if op is reference.ForeachRoundOffNumber and not against:
        tensors, given = tensors[:1], {"round_mode": tensors[1]}
    if len(tensors) != len(graph.inputs) or isinstance(tensors[0], list) != formula._over_lists:
        raise ArgumentValueError(
            f"--against {against} takes other tensors than {op.__name__}; name a formula like it"
        )
    known = {attribute.name for attribute in graph.attributes}
    if isinstance(op, LoadedOperator):
        defaults = {each.name: each.default for each in op.attributes if not each.required}
    else:
        defaults = {} if isinstance(op, Operator) else dict(op.attributes)
    values = {
        n: v for n, v in {**defaults, **given}.items() if n in known and not isinstance(v, type)
    }
    members = zip(*tensors, strict=True) if formula._over_lists else [tensors]
    results = [evaluate(graph, member, values) for member in members]
    return [result[index] for index in range(len(graph.outputs)) for result in results]
