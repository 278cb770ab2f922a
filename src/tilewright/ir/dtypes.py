"""The dtypes, their names, and which one a call returns."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from tilewright.errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, DType]

float16: DType = np.dtype(np.float16)
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)
int16: DType = np.dtype(np.int16)

FLOATS = (float16, bfloat16, float32, float64)
INTEGERS: tuple[DType, ...] = tuple(
    np.dtype(name)
    for name in ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
)

_NAMES = {dtype.name: dtype for dtype in FLOATS + INTEGERS} | {
    alias: dtype
    for dtype, aliases in (
        (float16, ("fp16", "f16", "half")),
        (bfloat16, ("bf16",)),
        (float32, ("fp32", "f32", "float")),  # "float" as in C++ and Ascend's files, not NumPy
        (float64, ("fp64", "f64", "double")),
    )
    for alias in aliases
}


def parse_dtype(name: str) -> DType:
    dtype = _NAMES.get(name.strip().lower())
    if dtype is None:
        known = ", ".join(dtype.name for dtype in FLOATS + INTEGERS)
        raise DTypeError(f"dtype {name!r} is not known; use one of {known}")
    return dtype


def native(dtype: DType) -> DType:
    """`dtype` in the machine's byte order."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def check_supported(name: str, dtype: DType) -> None:
    if native(dtype) not in FLOATS + INTEGERS:
        raise DTypeError(
            f"{name} has dtype {dtype}, which is not supported; "
            "convert it to float16, bfloat16, float32 or float64"
        )


def promote(dtypes: Sequence[DType], ranks: Sequence[int]) -> DType | None:
    """The float dtype that PyTorch would give, or None if no input is a float.

    Rank-0 tensors count only when no float has a higher rank; rank -1 is a Python number, which
    counts last, and then as float32.
    """
    floats = [(native(d), rank) for d, rank in zip(dtypes, ranks, strict=True)]
    floats = [(dtype, min(rank, 1)) for dtype, rank in floats if dtype in FLOATS]
    if not floats:
        return None
    top = max(rank for _, rank in floats)
    deciding = {dtype for dtype, rank in floats if rank == top} if top >= 0 else {float32}
    if len(deciding) == 1:
        return deciding.pop()
    return float64 if float64 in deciding else float32


def arithmetic_dtype(result: DType) -> DType:
    return float64 if result == float64 else float32
