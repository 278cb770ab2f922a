"""Between stored dtypes and the arithmetic type, in registers."""

from tilewright.cpu.codegen.values import (
    BF16,
    BIT,
    F16,
    F32,
    F64,
    I16,
    I32,
    Type,
    Value,
    integer,
    vector,
)
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType

_F32_INFINITY, _F32_NAN = 0x7F800000, 0x7FC00000
_UPPER_HALF = -(1 << 16)
_SUBNORMAL_CLASSES = 0x90  # for llvm.is.fpclass
_THIRD_CHOOSES = 0xE4  # the truth table of `a if c else b`


def stored_type(dtype: DType) -> Type:
    """Every dtype travels to and from memory as integers of its size."""
    return integer(8 * dtype.itemsize)


def _converts_half(machine: Machine) -> bool:
    return machine.is_arm or machine.has("f16c")


def converts_bfloat(machine: Machine) -> bool:
    return machine.has_avx512 and machine.has("avx512bf16")


def widen(raw: Value, dtype: DType, arithmetic: Type, machine: Machine) -> Value:
    if not dtype.isnative:
        raw, dtype = raw.intrinsic("bswap"), dtypes.native(dtype)
    if dtype == dtypes.bfloat16:
        value = (raw.cast(I32, signed=False) << 16).view(F32)
    elif dtype == dtypes.float16:
        value = raw.view(F16).cast(F32) if _converts_half(machine) else _half_to_single(raw)
    elif dtype in dtypes.FLOATS:
        value = raw.view(F32 if dtype == dtypes.float32 else F64)
    elif dtype.kind == "b":
        return raw.differs(0).cast(arithmetic, signed=False)
    else:
        return raw.cast(arithmetic, signed=dtype.kind == "i")
    return value.cast(arithmetic)


def narrow(value: Value, dtype: DType, machine: Machine, short_nans: bool) -> Value:
    """Round to nearest even. `short_nans`: every NaN is the default one, or came from bfloat16."""
    if not dtype.isnative:
        return narrow(value, dtypes.native(dtype), machine, short_nans).intrinsic("bswap")
    if dtype == dtypes.float64:
        return value.bits()
    if dtype == dtypes.int16:
        return value.cast(I16)
    value = value.cast(F32)
    if dtype == dtypes.bfloat16:
        if not converts_bfloat(machine):
            return _single_to_bfloat(value, short_nans)
        return value.code.either(  # the instruction flushes subnormals, so those go round it
            _has_subnormal(value),
            lambda: _single_to_bfloat(value, short_nans),
            lambda: _single_to_bfloat_avx512(value),
            likely=False,
        )
    if dtype == dtypes.float16:
        return value.cast(F16).bits() if _converts_half(machine) else _single_to_half(value)
    return value.bits()


def widen_pairs(raw: Value) -> Value:
    """bfloat16 with no shuffling: the even elements come first, then the odd ones."""
    pairs = raw.view(I32)
    return (pairs << 16).join(pairs & _UPPER_HALF).view(F32)


def narrow_pairs(value: Value, short_nans: bool, machine: Machine) -> Value:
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
    classes = value.code.constant(_SUBNORMAL_CLASSES, I32)
    kind = vector(BIT, value.lanes)
    return value.code.overloaded("is.fpclass", [value.type], kind, value, classes).any()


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
