"""Softplus and FastGelu, forward and backward."""

from typing import Any

import numpy as np

from tilewright import ops
from tilewright.aclnn.phases import Checks, Job, two_phase
from tilewright.ir.dtypes import float32, float64

_INTEGERS = tuple(map(np.dtype, ("int8", "int16", "int32", "int64", "uint8", "bool")))


def _softplus(check: Checks, self: Any, beta: Any, threshold: Any, out: Any) -> Job:
    x, y = check.tensor("self", self), check.tensor("out", out, written=True)
    dtype = check.dtype("self", x)
    check.dtype("out", y, also=[float64])
    check.same_shape(self=x, out=y)
    return Job(ops.softplus_v2, [x], [y], dtype, _attributes(check, beta, threshold))


def _softplus_backward(
    check: Checks, gradOutput: Any, self: Any, beta: Any, threshold: Any, gradInput: Any
) -> Job:
    dy, x = check.tensor("gradOutput", gradOutput), check.tensor("self", self)
    dx = check.tensor("gradInput", gradInput, written=True)
    dtype = check.dtype("gradOutput", dy, also=[float64])
    # Without a kernel for the pair, the vendor computes in float32, float64 included.
    if check.dtype("self", x, also=[float64, *_INTEGERS]) != dtype or dtype == float64:
        dtype = float32
    check.dtype("gradInput", dx, also=[float64])
    check.same_shape(gradOutput=dy, self=x, gradInput=dx)
    return Job(ops.softplus_v2_grad, [dy, x], [dx], dtype, _attributes(check, beta, threshold))


def _attributes(check: Checks, beta: Any, threshold: Any) -> dict[str, float]:
    return {"beta": check.number("beta", beta), "threshold": check.number("threshold", threshold)}


def _alike(check: Checks, given: dict[str, Any], op: Any) -> Job:
    """All tensors have one dtype and shape; the last is the output."""
    output = list(given)[-1]
    arrays = {name: check.tensor(name, value, name == output) for name, value in given.items()}
    found = {name: check.dtype(name, array) for name, array in arrays.items()}
    check.same("dtype", **found)
    check.same_shape(**arrays)
    *inputs, out = arrays.values()
    return Job(op, inputs, [out], found[output])


def _fast_gelu(check: Checks, self: Any, out: Any) -> Job:
    return _alike(check, {"self": self, "out": out}, ops.fast_gelu)


def _fast_gelu_backward(check: Checks, gradOutput: Any, self: Any, gradInput: Any) -> Job:
    given = {"gradOutput": gradOutput, "self": self, "gradInput": gradInput}
    return _alike(check, given, ops.fast_gelu_grad)


aclnnSoftplusGetWorkspaceSize, aclnnSoftplus = two_phase("aclnnSoftplus", _softplus)
aclnnSoftplusBackwardGetWorkspaceSize, aclnnSoftplusBackward = two_phase(
    "aclnnSoftplusBackward", _softplus_backward
)
aclnnFastGeluGetWorkspaceSize, aclnnFastGelu = two_phase("aclnnFastGelu", _fast_gelu)
aclnnFastGeluBackwardGetWorkspaceSize, aclnnFastGeluBackward = two_phase(
    "aclnnFastGeluBackward", _fast_gelu_backward
)
