"""How values are spelled between Python and native code, whose end is in tilewright/wire.h."""

import struct
from functools import lru_cache
from typing import Any

import ml_dtypes
import numpy as np

from tilewright.ascend.isa.instructions.base import FLOAT8S
from tilewright.ir.dtypes import DType, bfloat16

# Ascend's number for each dtype, its name for it, and the kernel's C++ type.
_DTYPES: dict[int, tuple[Any, str, str]] = {
    0: (np.float32, "DT_FLOAT", "float"),
    1: (np.float16, "DT_FLOAT16", "half"),
    2: (np.int8, "DT_INT8", "int8_t"),
    3: (np.int32, "DT_INT32", "int32_t"),
    4: (np.uint8, "DT_UINT8", "uint8_t"),
    6: (np.int16, "DT_INT16", "int16_t"),
    7: (np.uint16, "DT_UINT16", "uint16_t"),
    8: (np.uint32, "DT_UINT32", "uint32_t"),
    9: (np.int64, "DT_INT64", "int64_t"),
    10: (np.uint64, "DT_UINT64", "uint64_t"),
    11: (np.float64, "DT_DOUBLE", "double"),
    12: (np.bool_, "DT_BOOL", "bool"),
    27: (bfloat16, "DT_BF16", "bfloat16_t"),
    35: (ml_dtypes.float8_e5m2, "DT_FLOAT8_E5M2", "fp8_e5m2_t"),
    36: (ml_dtypes.float8_e4m3fn, "DT_FLOAT8_E4M3FN", "fp8_e4m3fn_t"),
    37: (ml_dtypes.float8_e8m0fnu, "DT_FLOAT8_E8M0", "fp8_e8m0_t"),
}
DTYPES: dict[int, DType] = {code: np.dtype(row[0]) for code, row in _DTYPES.items()}
# An operator's tensors may also be int4. An array has a byte for each, and GM half a byte.
INT4 = np.dtype(ml_dtypes.int4)
DECLARED: dict[int, DType] = {**DTYPES, 29: INT4}
# Formulas, PyTorch tensors and generated cases do not have these, so they are always arrays.
ONLY_STORED = (INT4, *FLOAT8S)
CODES: dict[DType, int] = {dtype: code for code, dtype in DECLARED.items()}

CPP_TYPES: dict[int, str] = {code: row[2] for code, row in _DTYPES.items()} | {29: "int4b_t"}
UNDEFINED = 28
ND = 2  # ge::FORMAT_ND
# The formats that have a rank, which is the number of letters in their names.
FORMATS = {"NCL": 47, "NCHW": 0, "NHWC": 1, "HWCN": 16, "NC1HWC0": 3}
FORMATS |= {"NDHWC": 27, "NCDHW": 30, "DHWCN": 31, "NDC1HWC0": 32}
FORMAT_RANKS = {code: sum(map(str.isalpha, name)) for name, code in FORMATS.items()}
WORD_MASK = 2**64 - 1
GLOBAL = b" Global:"  # then the tensor's origin, the offset from it, and the dtype


def words(*values: int) -> bytes:
    return struct.pack(f"{len(values)}Q", *(value & WORD_MASK for value in values))


def counted(data: bytes) -> bytes:
    return words(len(data)) + data


def to_word(value: Any, dtype: DType) -> bytes:
    return np.array(value, dtype).tobytes().ljust(8, b"\0")


def number(code: int, bits: int) -> Any:
    """A Python number, or float32 for the floats that the chip computes with."""
    dtype = DTYPES[code]
    data = (bits & WORD_MASK).to_bytes(8, "little")[: dtype.itemsize]
    if dtype.kind in "iub":
        return int.from_bytes(data, "little", signed=dtype.kind == "i")
    value = np.frombuffer(data, dtype)[0]
    return float(value) if dtype.itemsize == 8 else np.float32(value)


@lru_cache(maxsize=4096)  # every core sends much the same
def split(token: bytes) -> tuple[bytes, tuple[int, ...]]:
    tag, _, values = token.partition(b":")
    return tag, tuple(map(int, values.split(b",")))


def around_address(line: bytes) -> tuple[bytes, int, int, bytes]:
    """A line that names a GlobalTensor: its head, that tensor's origin and offset, and its tail."""
    head, _, rest = line.partition(GLOBAL)
    origin, offset, tail = rest.split(b",", 2)
    return head, int(origin), int(offset), tail


def raw(token: bytes) -> bytes:
    return bytes.fromhex(token.removeprefix(b"Bytes:").decode())


def plain(token: bytes) -> Any:
    """A text or a number."""
    if token.startswith(b"Bytes:"):
        return raw(token).decode(errors="replace")
    return number(*split(token)[1])
