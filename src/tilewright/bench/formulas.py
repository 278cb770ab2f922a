"""Each case as a peer's user would write it. Failing that, the graph is translated."""

import operator
from collections.abc import Callable
from typing import Any

from tilewright.bench.grid import Case
from tilewright.bench.subjects import RMS_EPSILON, find_subject
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import TensorType, float32
from tilewright.ir.nodes import REDUCTIONS, Op, walk
from tilewright.ir.results import typed_results
from tilewright.ir.shapes import resolve_axes

Function = Callable[..., Any]
_V3_DIMS = {-1: None, 0: 1, 1: 0}
_NOT_IN_EVERY_LIBRARY = frozenset(
    {Op.SIGMOID, Op.ROUND_ODD, Op.CLAMP_MIN, Op.CLAMP_MAX, Op.ERFC, Op.VAR, Op.LOGSUMEXP, Op.COUNT}
)
_OPERATORS: dict[Op, Function] = {
    Op.NEG: operator.neg,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,
    Op.POW: operator.pow,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.EQ: operator.eq,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.NOT: operator.invert,
}


def for_torch(case: Case) -> Function:
    """PyTorch's own fused operator wherever it has one. lp_norm_v3 is spared its epsilon."""
    import torch

    given = case.attributes
    norm, p = torch.linalg.vector_norm, given.get("p", 2.0)
    match case.operator:
        case "softplus_v2_grad":
            beta, threshold = given.get("beta", 1.0), given.get("threshold", 20.0)
            return lambda dy, x: torch.ops.aten.softplus_backward(dy, x, beta, threshold)
        case "fast_gelu_grad":
            return lambda dy, x: torch.ops.aten.silu_backward(dy, 1.702 * x)
        case "foreach_round_off_number" if given.get("round_mode") == "rint":
            return torch._foreach_round
        case "lp_norm":
            return lambda x: norm(x, p, given.get("dim"), given.get("keepdim", False))
        case "lp_norm_v3":
            dim = _V3_DIMS[given.get("axis", -1)]
            return lambda x: x / norm(x, p, dim, keepdim=True)
        case "softmax":
            return lambda x: torch.softmax(x, given.get("dim", -1))
        case "rms_norm":
            return lambda x: torch.rms_norm(x, x.shape[-1:], None, RMS_EPSILON)
        case "mish":
            return torch.nn.functional.mish

    def clamp(bound: str, both: Function) -> Function:
        def apply(a: Any, b: Any) -> Any:
            a, b = (b, a) if isinstance(a, float) else (a, b)
            return a.clamp(**{bound: b}) if isinstance(b, float) else both(a, b)

        return apply

    def biased_norm(x: Any, dim: Any, keepdim: bool, p: float, bias: float) -> Any:
        return _add_bias(norm(x, p, dim, keepdim), p, bias)

    special: dict[Op, Function] = {
        Op.RINT: torch.round,
        Op.MAXIMUM: clamp("min", torch.maximum),
        Op.MINIMUM: clamp("max", torch.minimum),
        Op.MAX: torch.amax,
        Op.MIN: torch.amin,
        Op.NORM: biased_norm,
    }
    return _translate(case, torch, special)


def for_jax(case: Case) -> Function:
    import jax
    import jax.numpy as jnp

    def reduction(function: Function) -> Function:
        return lambda x, axes, keepdim: function(x, axes, keepdims=keepdim)

    def norm(x: Any, axes: Any, keepdim: bool, p: float, bias: float = 0.0) -> Any:
        return _add_bias(jnp.linalg.vector_norm(x, axis=axes, keepdims=keepdim, ord=p), p, bias)

    def gelu_gradient(dy: Any, x: Any) -> Any:
        s = jax.nn.sigmoid(1.702 * x)
        return dy * s * (1 + 1.702 * x * (1 - s))

    def divide_by_norm(x: Any) -> Any:
        p = case.attributes.get("p", 2.0)
        dim = _V3_DIMS[case.attributes.get("axis", -1)]
        return x / norm(x, dim, True, int(p) if float(p).is_integer() else p)

    special = {
        op: reduction(getattr(jnp, op.name.lower())) for op in (Op.SUM, Op.MEAN, Op.MAX, Op.MIN)
    }
    special |= {Op.NORM: norm, Op.ERF: jax.lax.erf}
    by_hand: dict[str, Function] = {"fast_gelu_grad": gelu_gradient, "lp_norm_v3": divide_by_norm}
    function = by_hand.get(case.operator) or _translate(case, jnp, special)
    arithmetic = jnp.promote_types(case.dtype, "float32")

    def widened(*args: Any) -> Any:
        result = function(*jax.tree.map(lambda x: x.astype(arithmetic), args))
        return jax.tree.map(lambda y: y.astype(case.dtype), result)

    return widened


def _add_bias(norm: Any, p: float, bias: float) -> Any:
    return (norm**p + bias) ** (1 / p) if bias and 0 < abs(p) < float("inf") else norm


def _translate(case: Case, library: Any, special: dict[Op, Function]) -> Function:
    """The graph as a list of steps, which a tracer sees as straight-line code."""
    graph = find_subject(case.operator)._graph
    settings = graph.bind(case.attributes)
    types = [TensorType(float32, 2)] * len(graph.inputs)
    roots = typed_results(graph, types, settings, graph.specialise(settings, numbers=True))
    roots = decompose(roots, lambda node: node.op not in _NOT_IN_EVERY_LIBRARY)
    nodes = walk(roots)
    known = _OPERATORS | special
    known[Op.ROUND_AWAY] = lambda x: library.trunc(x + library.sign(x) * 0.49999997)

    def step(node: Any) -> Function:
        places, value = [nodes.index(arg) for arg in node.args], node.value
        if node.op is Op.INPUT:
            index = graph.inputs.index(value)
            return lambda tensors, _: tensors[index]
        if not places:
            return lambda *_: value
        function = known.get(node.op) or getattr(library, node.op.name.lower())
        if node.op not in REDUCTIONS:
            return lambda _, values: function(*[values[place] for place in places])
        axes, keepdim, *rest = (arg.value for arg in node.args[1:])
        return lambda _, values: function(
            values[places[0]], resolve_axes(axes, values[places[0]].ndim), bool(keepdim), *rest
        )

    steps, outputs = [step(node) for node in nodes], [nodes.index(root) for root in roots]

    def apply(*tensors: Any) -> Any:
        values: list[Any] = []
        for each in steps:
            values.append(each(tensors, values))
        return [values[index] for index in outputs]

    if case.list_length:
        return lambda *lists: [apply(*members) for members in zip(*lists, strict=True)]
    return apply
