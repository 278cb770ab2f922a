"""ForeachRoundOffNumber. The older call finds some faults late, in its tiling, and says so."""

from typing import Any

import numpy as np

from tilewright import ops
from tilewright.aclnn.phases import Checks, Job, two_phase
from tilewright.aclnn.status import INVALID, TILING, Refused, aclnnStatus
from tilewright.ir.dtypes import Array, DType, float32


def _lists(
    check: Checks, x: Any, out: Any, late: aclnnStatus
) -> tuple[list[Array], list[Array], DType]:
    """The inputs, the outputs and their dtype. `late` is the status for what tiling would find."""
    lists = {"x": check.tensor_list("x", x), "out": check.tensor_list("out", out, written=True)}
    named = [{f"{name}[{i}]": a for i, a in enumerate(arrays)} for name, arrays in lists.items()]
    found = [{name: check.dtype(name, a) for name, a in members.items()} for members in named]
    check.same("dtype", **dict(next(iter(members.items())) for members in found if members))
    for members in found:
        examples = {dtype: name for name, dtype in members.items()}
        check.same("dtype", late, **{name: dtype for dtype, name in examples.items()})
    check.ranks(late, **named[0], **named[1])
    check.same("length", x=len(x), out=len(out))
    for name, array in named[1].items():
        if not array.flags.c_contiguous:
            raise Refused(f"{name} is not contiguous; pass a contiguous tensor")
    return lists["x"], lists["out"], next(iter(found[0].values()), float32)


def _round_v2(check: Checks, x: Any, roundMode: Any, out: Any) -> Job:
    if type(roundMode) is bool or not isinstance(roundMode, int | np.int8 | np.int64):
        raise Refused(f"roundMode is {roundMode!r}; pass an int8 or int64 scalar")
    inputs, outs, dtype = _lists(check, x, out, INVALID)
    if not -128 <= roundMode <= 127:
        raise Refused(f"roundMode is {roundMode}; pass a mode within int8")
    for i, (source, target) in enumerate(zip(inputs, outs, strict=True)):
        check.same("shape", **{f"x[{i}]": source.shape, f"out[{i}]": target.shape})
    return Job(ops.foreach_round_off_number, [inputs], outs, dtype, {"round_mode": int(roundMode)})


def _round(check: Checks, x: Any, roundMode: Any, out: Any) -> Job:
    mode = check.tensor("roundMode", roundMode)
    if mode.dtype != np.int8:
        raise Refused(f"roundMode has dtype {mode.dtype}; pass an int8 tensor")
    inputs, outs, dtype = _lists(check, x, out, TILING)
    if mode.size != 1:
        raise Refused(f"roundMode has {mode.size} elements; pass one", TILING)
    for i, (source, target) in enumerate(zip(inputs, outs, strict=True)):
        if target.size < source.size:
            raise Refused(
                f"out[{i}] has {target.size} elements; pass at least {source.size}", TILING
            )
    heads = [target.reshape(-1)[: source.size] for source, target in zip(inputs, outs, strict=True)]
    return Job(ops.foreach_round_off_number, [inputs], heads, dtype, {"round_mode": mode})


aclnnForeachRoundOffNumberV2GetWorkspaceSize, aclnnForeachRoundOffNumberV2 = two_phase(
    "aclnnForeachRoundOffNumberV2", _round_v2
)
aclnnForeachRoundOffNumberGetWorkspaceSize, aclnnForeachRoundOffNumber = two_phase(
    "aclnnForeachRoundOffNumber", _round
)
