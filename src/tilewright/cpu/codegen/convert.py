"""Dtypes in memory and in registers, and the casts between them.

Every dtype travels to and from memory as integers of its size. In registers a bool is one bit, and
a 16-bit float stays an integer, since nothing computes in it.
"""

import numpy as np

from tilewright.cpu.codegen import integers
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.types import BF16, BIT, F16, F32, F64, I16, I32, Type, integer, vector
from tilewright.cpu.kernel import Access, CpuKernel, Operand, Pattern
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Op, walk

_F32_INFINITY, _F32_NAN = 0x7F800000, 0x7FC00000
_UPPER_HALF = -(1 << 16)
_SUBNORMAL_CLASS = 0x20  # for vfpclassps
_THIRD_CHOOSES = 0xE4  # the truth table of `a if c else b`
_PLAIN_BFLOAT = Operand(dtypes.bfloat16, Access.CONTIGUOUS)
_NOT_INTEGERS = {dtypes.bool_: BIT, dtypes.float32: F32, dtypes.float64: F64}


def stored_type(dtype: DType) -> Type:
    return integer(8 * dtype.itemsize)


def register_type(dtype: DType | None) -> Type:
    assert dtype is not None
    return _NOT_INTEGERS.get(dtype) or stored_type(dtype)


def in_register(number: float, dtype: DType) -> float:
    """A constant as its `register_type` holds it."""
    return np.array(number, dtype).view(np.int16).item() if dtype in dtypes.HALVES else number


def from_memory(raw: Value, dtype: DType) -> Value:
    if not dtype.isnative:
        raw, dtype = raw.intrinsic("bswap"), dtypes.native(dtype)
    return raw.differs(0) if dtype == dtypes.bool_ else raw.view(register_type(dtype))


def to_memory(value: Value, dtype: DType) -> Value:
    raw = value.cast(stored_type(dtype), signed=False) if value.element == BIT else value.bits()
    return raw if dtype.isnative else raw.intrinsic("bswap")


class Converter:
    """The CAST nodes of one kernel.

    If all of its tensors are contiguous bfloat16, whole vectors are widened without a shuffle: the
    even elements come first and then the odd ones, until narrowing puts them back in order.
    """

    def __init__(self, machine: Machine, kernel: CpuKernel | None = None) -> None:
        self._machine = machine
        self._has_half = machine.is_arm or machine.has("f16c")
        self._has_bfloat = machine.has_avx512 and machine.has("avx512bf16")
        self._pairs = self._short_nans = False
        if kernel is None:
            return
        moving = {*(o for o in kernel.inputs if o.access is not Access.BROADCAST), *kernel.outputs}
        has_lane_state = kernel.pattern is Pattern.COLUMNS or kernel.carries
        self._pairs = moving == {_PLAIN_BFLOAT} and not (has_lane_state or _gathers_by_lane(kernel))
        # Whether every NaN is the default one or came from bfloat16, so that its low bits are 0.
        self._short_nans = all(o.dtype == dtypes.bfloat16 for o in kernel.inputs) and not any(
            node.op is Op.REINTERPRET for node in walk(kernel.roots)
        )

    def cast(self, value: Value, source: DType, target: DType, is_whole: bool) -> Value:
        """As `meanings.cast`. A 16-bit float has float32 on the other side."""
        in_pairs = self._pairs and is_whole
        if source == dtypes.float16:
            return value.view(F16).cast(F32) if self._has_half else _half_to_single(value)
        if target == dtypes.float16:
            return value.cast(F16).bits() if self._has_half else _single_to_half(value)
        if source == dtypes.bfloat16:
            return _widen_pairs(value) if in_pairs else (value.cast(I32, False) << 16).view(F32)
        if target == dtypes.bfloat16 and in_pairs:
            return _narrow_pairs(value, self._short_nans, self._machine)
        if target == dtypes.bfloat16:
            return self._to_bfloat(value)
        if dtypes.is_float(source) and not dtypes.is_float(target):
            return integers.from_float(value, target)
        return value.cast(register_type(target), signed=source.kind != "u")

    def _to_bfloat(self, value: Value) -> Value:
        if not self._has_bfloat or value.lanes < self._machine.lanes:
            return _single_to_bfloat(value, self._short_nans)
        return value.code.either(  # the instruction flushes subnormals, so those go round it
            _has_subnormal(value),
            lambda: _single_to_bfloat(value, self._short_nans),
            lambda: _single_to_bfloat_avx512(value),
            likely=False,
        )


def _gathers_by_lane(kernel: CpuKernel) -> bool:
    """Indices that were widened in pairs would fetch their elements out of order."""
    indices = [node.args[1] for node in walk(kernel.roots) if node.op is Op.TAKE]
    operands = [kernel.inputs[node.value] for node in walk(indices) if node.op is Op.INPUT]
    return any(operand.access is not Access.BROADCAST for operand in operands)


def _widen_pairs(raw: Value) -> Value:
    pairs = raw.view(I32)
    return (pairs << 16).join(pairs & _UPPER_HALF).view(F32)


def _narrow_pairs(value: Value, short_nans: bool, machine: Machine) -> Value:
    """Packs first, so that each instruction of the rounding serves two vectors."""
    bits = value.bits() if short_nans else value.is_nan().select(_F32_NAN, value.bits())
    even, odd = bits.halves()
    kept = _blend_halves(even >> 16, odd, machine).view(I16)
    lost = _blend_halves(even, odd << 16, machine).view(I16)
    return (lost | (kept & 1)).above_unsigned(-0x8000).select(kept + 1, kept)


def _blend_halves(lower: Value, upper: Value, machine: Machine) -> Value:
    if not machine.has_avx512:
        return (lower & 0xFFFF) | (upper & _UPPER_HALF)
    if lower.lanes > machine.lanes:
        pairs = zip(lower.halves(), upper.halves(), strict=True)
        return Value.join(*(_blend_halves(low, high, machine) for low, high in pairs))
    # LLVM would make a shuffle of the plain form, which costs more than the shift and this.
    operands = lower, upper, lower.like(0xFFFF), lower.code.constant(_THIRD_CHOOSES, I32)
    return lower.code.call("llvm.x86.avx512.pternlog.d.512", lower.type, *operands)


def _single_to_bfloat(value: Value, short_nans: bool) -> Value:
    bits = value.bits()
    rounded = bits + 0x7FFF + ((bits >> 16) & 1)
    if not short_nans:  # a NaN's low bits could carry into its exponent, or be all that it has
        rounded = value.is_nan().select(_F32_NAN, rounded)
    return (rounded >> 16).cast(I16)


def _has_subnormal(value: Value) -> Value:
    """By vfpclassps, as LLVM's own test of a wide vector takes three instructions for each one."""

    def lanes_of(part: Value) -> Value:
        if part.lanes > 16:
            lower, upper = map(lanes_of, part.halves())
            return lower | upper
        classes = part.code.constant(_SUBNORMAL_CLASS, I32)
        return part.code.call("llvm.x86.avx512.fpclass.ps.512", vector(BIT, 16), part, classes)

    return lanes_of(value).any()


def _single_to_bfloat_avx512(value: Value) -> Value:
    if value.lanes > 32:
        return Value.join(*map(_single_to_bfloat_avx512, value.halves()))
    name, parts = ("cvtne2ps", value.halves()[::-1]) if value.lanes == 32 else ("cvtneps", [value])
    result = vector(BF16, value.lanes)
    return value.code.call(f"llvm.x86.avx512bf16.{name}2bf16.512", result, *parts).bits()


def _half_to_single(raw: Value) -> Value:
    wide = raw.cast(I32)
    size = (wide & 0x7FFF) << 13
    finite = (size.view(F32) * 2.0**112).bits()
    size = (size >= 0x7C00 << 13).select(size | _F32_INFINITY, finite)
    return (size | (wide & -(2**31))).view(F32)


def _single_to_half(value: Value) -> Value:
    size = abs(value).at_most(65536.0)
    bits = size.bits()
    normal = (bits - (112 << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    subnormal = (size + 0.5).bits() - size.like(0.5).bits()  # the addition does the rounding
    result = value.is_nan().select(0x7E00, (size < 2.0**-14).select(subnormal, normal))
    return (result | ((value.bits() >> 16) & 0x8000)).cast(I16)
