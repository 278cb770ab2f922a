"""A graph's results for one call's dtypes: the typed roots that every target starts from.

This is the way in to `typing`. It also refuses dtypes that the formula does not take, and decides
the dtype in which each result is stored.
"""

import linecache
from collections.abc import Mapping, Sequence
from functools import lru_cache

from tilewright.errors import DTypeError, OperandTypeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.dtypes import NUMBER_RANK, DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import ROUNDINGS, Node, Op
from tilewright.ir.simplify import is_constant, rewrite
from tilewright.ir.type_rules import RefusedDType
from tilewright.ir.typing import Typing


def typed_results(
    graph: Graph,
    tensors: Sequence[TensorType],
    values: Mapping[str, Value],
    roots: Sequence[Node] = (),
    least_arithmetic: DType = dtypes.float32,
) -> tuple[Node, ...]:
    """Each result, in the dtype in which it is stored. Composites are still whole.

    `roots` are the graph's outputs with some attributes filled in; by default none is. The other
    attributes stay symbolic, and `values` only tells whether each is an integer or a float.
    """
    roots = roots or graph.outputs
    if roots[0].dtype is not None:  # a stage of a sharded call, which was typed with the whole
        return tuple(roots)
    tensors = [
        tensor._replace(rank=NUMBER_RANK) if name in graph.scalars else tensor
        for name, tensor in zip(graph.inputs, tensors, strict=True)
    ]
    _check_tensors(graph, tensors)
    if all(dtypes.native(tensor.dtype) == dtypes.int16 for tensor in tensors):
        roots = _as_copies(roots) or roots
    if graph.dtype is not None and graph.dtype == dtypes.float64:  # NumPy has None == float64
        least_arithmetic = dtypes.float64
    typing = Typing(dict(zip(graph.inputs, tensors, strict=True)), values, least_arithmetic)
    try:
        found = [typing.result_dtype(root) for root in roots]
    except RefusedDType as refusal:
        raise _at_its_line(refusal, graph, values) from None
    if graph.dtype is not None:
        found = [graph.dtype] * len(roots)
    for result, position in graph.in_place.items():
        found[result] = dtypes.native(tensors[position].dtype)
        _check_in_place(graph.inputs[position], found[result], typing.value(roots[result]).dtype)
    return tuple(typing.result(root, dtype) for root, dtype in zip(roots, found, strict=True))


def specialised_results(
    graph: Graph,
    tensors: Sequence[TensorType],
    values: Mapping[str, Value],
    least_arithmetic: DType = dtypes.float32,
) -> tuple[Node, ...]:
    """As `typed_results`, with the choices, flags and axes filled in. The answer is remembered."""
    settings = dict(values)
    for attribute in graph.attributes:
        if attribute.kind is Kind.NUMBER:  # any number of the same type gives the same graph
            settings[attribute.name] = 1 if isinstance(values[attribute.name], int) else 1.0
    # repr tells 1 from 1.0, which are equal as keys.
    key = tuple((name, repr(value), value) for name, value in settings.items())
    return _specialised_results(graph, tuple(tensors), key, least_arithmetic)


@lru_cache(maxsize=512)
def _specialised_results(
    graph: Graph,
    tensors: tuple[TensorType, ...],
    attributes: tuple[tuple[str, str, Value], ...],
    least_arithmetic: DType,
) -> tuple[Node, ...]:
    values = {name: value for name, _, value in attributes}
    return typed_results(graph, tensors, values, graph.specialise(values), least_arithmetic)


def dtypes_of(roots: Sequence[Node]) -> tuple[DType, ...]:
    return tuple(root.dtype for root in roots if root.dtype is not None)


def _check_tensors(graph: Graph, tensors: Sequence[TensorType]) -> None:
    for name, tensor in zip(graph.inputs, tensors, strict=True):
        dtypes.check_supported(name, tensor.dtype)
    if any(dtypes.is_float(tensor.dtype) for tensor in tensors):
        return
    if graph.needs_float:
        given = zip(graph.inputs, tensors, strict=True)
        found = ", ".join(f"{name} has dtype {tensor.dtype}" for name, tensor in given)
        raise DTypeError(
            f"{found}, but {graph.name} needs a float input; "
            "convert to float16, bfloat16, float32 or float64"
        )
    for name, (dtype, rank) in zip(graph.inputs, tensors, strict=True):
        if dtypes.native(dtype) not in dtypes.COMPUTED_INTEGERS and rank != NUMBER_RANK:
            raise DTypeError(
                f"{name} has dtype {dtype}, which {graph.name} takes only beside a float tensor; "
                "convert it to int32 or int64"
            )


def _check_in_place(name: str, stored: DType, computed: DType) -> None:
    """As in PyTorch, a result in place may lose digits, but not its kind."""
    truncates = dtypes.is_float(computed) and not dtypes.is_float(stored)
    becomes_bool = stored == dtypes.bool_ and computed != dtypes.bool_
    if truncates or becomes_bool:
        raise DTypeError(
            f"{name} has dtype {stored}, but the result that is written into it is {computed}; "
            f"end that result in lang.cast(..., {name}.dtype)"
        )


def _at_its_line(
    refusal: RefusedDType, graph: Graph, values: Mapping[str, Value]
) -> OperandTypeError:
    # Filling in attributes rebuilds a node, so the refused one may be either.
    filled = graph.specialise(values, roots=tuple(graph.sites)) if graph.sites else ()
    sites = dict(zip(filled, graph.sites.values(), strict=True)) | dict(graph.sites)
    file, line = sites.get(refusal.node, ("", 0))
    source = linecache.getline(file, line).strip()
    return OperandTypeError(str(refusal), refusal.fix, file, line, source)


def _as_copies(roots: Sequence[Node]) -> Sequence[Node] | None:
    """Simpler roots, if each only copies or zeroes an int16 tensor, as rounding does.

    Such a formula gives int16 even if it is written with floats, like `x * 1.0`. Programs and
    saved formulas rely on that, so it is the one exception to PyTorch's dtypes.
    """

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        match node.op, args:
            case op, (x,) if op in ROUNDINGS:
                return x
            case Op.MUL | Op.DIV | Op.POW, (x, y) if is_constant(y, 1):
                return x
            case Op.SUB, (x, y) if is_constant(y, 0):
                return x
            case Op.WHERE, (Node(op=Op.EQ, args=(a, b)), x, _) if a is b is x:
                return x
        return None

    simpler = rewrite(roots, rule)
    pending = list(simpler)
    while pending:
        node = pending.pop()
        if node.op is Op.SWITCH:
            pending += node.operands
        elif node.op is Op.SUB and node.args[0] is node.args[1]:
            pending.append(node.args[0])
        elif node.op is not Op.INPUT:
            return None
    return simpler
