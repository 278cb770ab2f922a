"""LLVM's types, as the text in which its IR spells them."""

from functools import cache
from typing import TypeAlias

Type: TypeAlias = str  # as LLVM spells it

BIT, I8, I16, I32, I64 = "i1", "i8", "i16", "i32", "i64"
BF16, F16, F32, F64 = "bfloat", "half", "float", "double"
POINTER, VOID = "ptr", "void"
WORD = 8
FLOAT_BITS = {F16: 16, BF16: 16, F32: 32, F64: 64}


def integer(bits: int) -> Type:
    return f"i{bits}"


def vector(element: Type, lanes: int) -> Type:
    return f"<{lanes} x {element}>"


@cache
def lanes_and_element(kind: Type) -> tuple[int, Type]:
    """A scalar has 0 lanes."""
    lanes, _, element = kind.strip("<>").rpartition(" x ")
    return int(lanes or 0), element


def bits_of(element: Type) -> int:
    return FLOAT_BITS.get(element) or int(element[1:])


def mangle(kind: Type) -> str:
    """The type as it stands in an intrinsic's name."""
    lanes, element = lanes_and_element(kind)
    if lanes:
        return f"v{lanes}{mangle(element)}"
    if kind in FLOAT_BITS:
        return f"f{FLOAT_BITS[kind]}"
    return "p0" if kind == POINTER else kind
