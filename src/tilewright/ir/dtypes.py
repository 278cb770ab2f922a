"""The dtypes and their names, and PyTorch's rule for the dtype in which two values meet."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from tilewright.errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, DType]

float16: DType = np.dtype(np.float16)
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)
bool_: DType = np.dtype(np.bool_)
int8: DType = np.dtype(np.int8)
uint8: DType = np.dtype(np.uint8)
int16: DType = np.dtype(np.int16)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)

FLOATS = (float16, bfloat16, float32, float64)
HALVES = (float16, bfloat16)
# Every target computes in these. The wider unsigned ones are only read, beside a float tensor.
COMPUTED_INTEGERS = (bool_, int8, uint8, int16, int32, int64)
INTEGERS: tuple[DType, ...] = (*COMPUTED_INTEGERS, *map(np.dtype, ("uint16", "uint32", "uint64")))

_CANONICAL = {dtype: dtype for dtype in FLOATS + INTEGERS}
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


def as_dtype(dtype: Any) -> DType:
    """From a name, or from a dtype of NumPy or PyTorch."""
    name = getattr(dtype, "__name__", None) or getattr(dtype, "name", None) or str(dtype)
    return parse_dtype(name.removeprefix("torch."))


def native(dtype: DType) -> DType:
    """`dtype` in the machine's byte order, and as the one object that native code knows it by."""
    dtype = dtype if dtype.isnative else dtype.newbyteorder("=")
    return _CANONICAL.get(dtype, dtype)


def check_supported(name: str, dtype: DType) -> None:
    if native(dtype) not in FLOATS + INTEGERS:
        raise DTypeError(
            f"{name} has dtype {dtype}, which is not supported; "
            "convert it to float16, bfloat16, float32 or float64, or to an integer dtype"
        )


NUMBER_RANK = -1  # below rank 0, because a Python number has the least say in promotion


class TensorType(NamedTuple):
    """What typing needs to know of a value. A Python number has the rank `NUMBER_RANK`."""

    dtype: DType
    rank: int


def is_number(value: object) -> bool:
    """Whether it is a Python number. NumPy's float64 is a `float` too, but counts as a tensor."""
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def type_of(value: Any) -> TensorType:
    """Of an array, or a Python number."""
    array = np.asarray(value)
    return TensorType(array.dtype, NUMBER_RANK if is_number(value) else array.ndim)


def is_float(dtype: DType | None) -> bool:
    return dtype is not None and dtype.kind not in "biu"  # NumPy gives bfloat16 a kind of its own


def limits(dtype: DType) -> tuple[int, int]:
    """The smallest and the largest value of an integer or bool dtype."""
    return (0, 1) if dtype == bool_ else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def promote(types: Iterable[TensorType]) -> DType:
    """The dtype that PyTorch gives an operation on these values.

    Floats outrank integers, which outrank bools. Within the highest of those categories, tensors
    with axes decide, or else those of rank 0, or else it is float32 or int64.
    """
    ranked = [((_category(dtype), min(rank, 1)), native(dtype)) for dtype, rank in types]
    top = max(weight for weight, _ in ranked)
    category, rank = top
    if rank == NUMBER_RANK:
        return (bool_, int64, float32)[category]
    return reduce(_holding_both, (dtype for weight, dtype in ranked if weight == top))


def _category(dtype: DType) -> int:
    """0 for bool, 1 for integers and 2 for floats."""
    if is_float(dtype):
        return 2
    return 0 if dtype == bool_ else 1


def _holding_both(first: DType, second: DType) -> DType:
    if first == second:
        return first
    if is_float(first):
        return float64 if float64 in (first, second) else float32
    common = np.promote_types(first, second)
    return int64 if is_float(common) else common  # NumPy has no integer for uint64 with int64


def arithmetic_dtype(stored: DType) -> DType:
    """The float dtype in which values of a float dtype are computed."""
    return float64 if stored == float64 else float32
