"""Status codes, dtype codes, and the message that goes with the last failure."""

from contextvars import ContextVar
from enum import IntEnum


class aclnnStatus(IntEnum):
    """What each phase returns, with the vendor's names and numbers."""

    ACLNN_SUCCESS = 0
    ACLNN_ERR_PARAM_NULLPTR = 161001
    ACLNN_ERR_PARAM_INVALID = 161002
    ACLNN_ERR_RUNTIME_ERROR = 361001
    ACLNN_ERR_INNER = 561000
    ACLNN_ERR_INNER_INFERSHAPE_ERROR = 561001
    ACLNN_ERR_INNER_TILING_ERROR = 561002
    ACLNN_ERR_INNER_NULLPTR = 561103


class aclDataType(IntEnum):
    """The vendor's codes for dtypes, as aclnnLinalgVectorNorm takes one."""

    ACL_FLOAT = 0
    ACL_FLOAT16 = 1
    ACL_INT8 = 2
    ACL_INT32 = 3
    ACL_UINT8 = 4
    ACL_INT16 = 6
    ACL_INT64 = 9
    ACL_DOUBLE = 11
    ACL_BOOL = 12
    ACL_BF16 = 27


NULL = aclnnStatus.ACLNN_ERR_PARAM_NULLPTR
INVALID = aclnnStatus.ACLNN_ERR_PARAM_INVALID
TILING = aclnnStatus.ACLNN_ERR_INNER_TILING_ERROR

_recent: ContextVar[str] = ContextVar("recent aclnn error", default="")


class Refused(Exception):
    """Ends a phase with a status. It never reaches the caller."""

    def __init__(self, message: str, status: aclnnStatus = INVALID) -> None:
        super().__init__(message)
        self.status = status


def fail(status: aclnnStatus, message: str) -> aclnnStatus:
    _recent.set(message)
    return status


def aclGetRecentErrMsg() -> str:
    """Why this thread's last failed call failed. Reading it clears it."""
    message = _recent.get()
    _recent.set("")
    return message
