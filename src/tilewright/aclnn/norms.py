"""The norms, and the division by one."""

import numbers
from typing import Any

from tilewright import ops
from tilewright.aclnn.phases import Checks, Job, two_phase
from tilewright.aclnn.status import Refused, aclDataType
from tilewright.ir.dtypes import bfloat16, float16, float32
from tilewright.ir.shapes import output_shapes

_DTYPES = {
    aclDataType.ACL_FLOAT: float32,
    aclDataType.ACL_FLOAT16: float16,
    aclDataType.ACL_BF16: bfloat16,
}


def _lp_norm_v3(check: Checks, x: Any, p: Any, axis: Any, y: Any) -> Job:
    source, target = check.tensor("x", x), check.tensor("y", y, written=True)
    dtype = check.dtype("x", source)
    check.same("dtype", x=dtype, y=check.dtype("y", target))
    attributes, graph = {"p": check.number("p", p), "axis": axis}, ops.lp_norm_v3._graph
    output_shapes(graph, graph.bind(attributes), [source.shape])
    check.same_shape(x=source, y=target)
    return Job(ops.lp_norm_v3, [source], [target], dtype, attributes)


def _norm(check: Checks, self: Any, pScalar: Any, dim: Any, keepdim: Any, out: Any) -> Job:
    x, y = check.tensor("self", self), check.tensor("out", out, written=True)
    dtype = check.dtype("self", x)
    if check.dtype("out", y) != dtype:  # so that the result is rounded only once
        dtype = float32
    check.ranks(self=x, out=y)
    if not isinstance(dim, list | tuple) or not all(isinstance(d, numbers.Integral) for d in dim):
        raise Refused(f"the axes are {dim!r}; pass a list of integers, or an empty one for all")
    attributes = {"p": check.number("p", pScalar), "dim": list(dim), "keepdim": keepdim}
    graph = ops.lp_norm._graph
    (shape,) = output_shapes(graph, graph.bind(attributes), [x.shape])
    if len({axis % max(x.ndim, 1) for axis in dim}) < len(dim):
        raise Refused(f"the axes {list(dim)} name one axis twice; name it once")
    if y.shape != shape:
        raise Refused(f"out has shape {y.shape}, but the result has {shape}; pass that shape")
    return Job(ops.lp_norm, [x], [y], dtype, attributes)


def _vector_norm(
    check: Checks, self: Any, ord: Any, dims: Any, keepDims: Any, dtype: Any, out: Any
) -> Job:
    source = check.dtype("self", check.tensor("self", self))
    target = check.dtype("out", check.tensor("out", out))
    wanted = _DTYPES.get(dtype) if isinstance(dtype, numbers.Integral) else None  # type: ignore[call-overload]
    if wanted is None or wanted != target or wanted not in (source, float32):
        raise Refused(
            f"dtype is {dtype!r}, with self {source} and out {target}; "
            "pass out's aclDataType, which is either self's or ACL_FLOAT"
        )
    return _norm(check, self, ord, dims, keepDims, out)


aclnnLpNormV3GetWorkspaceSize, aclnnLpNormV3 = two_phase("aclnnLpNormV3", _lp_norm_v3)
aclnnNormGetWorkspaceSize, aclnnNorm = two_phase("aclnnNorm", _norm)
aclnnLinalgVectorNormGetWorkspaceSize, aclnnLinalgVectorNorm = two_phase(
    "aclnnLinalgVectorNorm", _vector_norm
)
