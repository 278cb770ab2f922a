"""The two-phase aclnn calls, under the vendor's names, on the CPU or the simulator.

`aclnnXGetWorkspaceSize(..., chip="910B2", on="cpu")` checks and plans, and gives a status, the
workspace's size and an executor.
`aclnnX(workspace, size, executor, stream)` runs the executor, once, and gives a status.
See docs/aclnn.md.
"""

from tilewright.aclnn.activations import (
    aclnnFastGelu,
    aclnnFastGeluBackward,
    aclnnFastGeluBackwardGetWorkspaceSize,
    aclnnFastGeluGetWorkspaceSize,
    aclnnSoftplus,
    aclnnSoftplusBackward,
    aclnnSoftplusBackwardGetWorkspaceSize,
    aclnnSoftplusGetWorkspaceSize,
)
from tilewright.aclnn.norms import (
    aclnnLinalgVectorNorm,
    aclnnLinalgVectorNormGetWorkspaceSize,
    aclnnLpNormV3,
    aclnnLpNormV3GetWorkspaceSize,
    aclnnNorm,
    aclnnNormGetWorkspaceSize,
)
from tilewright.aclnn.rounding import (
    aclnnForeachRoundOffNumber,
    aclnnForeachRoundOffNumberGetWorkspaceSize,
    aclnnForeachRoundOffNumberV2,
    aclnnForeachRoundOffNumberV2GetWorkspaceSize,
)
from tilewright.aclnn.status import aclDataType, aclGetRecentErrMsg, aclnnStatus

__all__ = [
    "aclDataType",
    "aclGetRecentErrMsg",
    "aclnnFastGelu",
    "aclnnFastGeluBackward",
    "aclnnFastGeluBackwardGetWorkspaceSize",
    "aclnnFastGeluGetWorkspaceSize",
    "aclnnForeachRoundOffNumber",
    "aclnnForeachRoundOffNumberGetWorkspaceSize",
    "aclnnForeachRoundOffNumberV2",
    "aclnnForeachRoundOffNumberV2GetWorkspaceSize",
    "aclnnLinalgVectorNorm",
    "aclnnLinalgVectorNormGetWorkspaceSize",
    "aclnnLpNormV3",
    "aclnnLpNormV3GetWorkspaceSize",
    "aclnnNorm",
    "aclnnNormGetWorkspaceSize",
    "aclnnSoftplus",
    "aclnnSoftplusBackward",
    "aclnnSoftplusBackwardGetWorkspaceSize",
    "aclnnSoftplusGetWorkspaceSize",
    "aclnnStatus",
]
