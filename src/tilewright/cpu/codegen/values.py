"""LLVM's types, and its values with Python's operators. Each operation adds a line to a function.

Addresses are plain 64-bit integers, and integer comparisons are signed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from tilewright.cpu.codegen.builder import LlvmFunction

Type: TypeAlias = str  # as LLVM spells it
Method: TypeAlias = Callable[["Value", "Value | float"], "Value"]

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
    return "p0" if kind == POINTER else f"f{FLOAT_BITS[kind]}" if kind in FLOAT_BITS else kind


def _binary(on_integers: str, on_floats: str = "") -> tuple[Method, Method]:
    def apply(a: Value, b: Value) -> Value:
        return a.code.emit(a.type, f"{on_floats if a.is_float else on_integers} {a}, {b.name}")

    return lambda a, b: apply(a, a.like(b)), lambda a, b: apply(a.like(b), a)


def _comparison(on_integers: str, on_floats: str) -> Method:
    def apply(a: Value, b: Value | float) -> Value:
        how = f"fcmp {on_floats}" if a.is_float else f"icmp {on_integers}"
        return a.code.emit(a.shaped(BIT), f"{how} {a}, {a.like(b).name}")

    return apply


class Value:
    """A scalar or a vector. Python numbers beside one take its type."""

    def __init__(self, code: LlvmFunction, kind: Type, name: str) -> None:
        self.code, self.type, self.name = code, kind, name
        self.lanes, self.element = lanes_and_element(kind)
        self.is_float = self.element in FLOAT_BITS

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__, __radd__ = _binary("add", "fadd")
    __sub__, __rsub__ = _binary("sub", "fsub")
    __mul__, __rmul__ = _binary("mul", "fmul")
    __truediv__, __rtruediv__ = _binary("", "fdiv")
    __floordiv__, __rfloordiv__ = _binary("udiv")
    __mod__, __rmod__ = _binary("urem")
    __and__, __rand__ = _binary("and")
    __or__, __ror__ = _binary("or")
    __xor__, __rxor__ = _binary("xor")
    __lshift__, __rlshift__ = _binary("shl")
    __rshift__, __rrshift__ = _binary("ashr")
    __lt__, __le__ = _comparison("slt", "olt"), _comparison("sle", "ole")
    __gt__, __ge__ = _comparison("sgt", "ogt"), _comparison("sge", "oge")
    equals, above_unsigned = _comparison("eq", "oeq"), _comparison("ugt", "")
    shift_right_unsigned = _binary("lshr")[0]

    def differs(self, other: Value | float) -> Value:
        return ~self.equals(other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self.code.emit(self.type, f"fneg {self}") if self.is_float else 0 - self

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def __bool__(self) -> bool:
        raise TypeError("a generated value is not known yet; use LlvmFunction.when or Value.select")

    def like(self, other: Value | float) -> Value:
        return other if isinstance(other, Value) else self.code.constant(other, self.type)

    def select(self, yes: Value | float, no: Value | float) -> Value:
        model = yes if isinstance(yes, Value) else no
        model = model if isinstance(model, Value) else self.code.constant(0)
        return self.code.emit(model.type, f"select {self}, {model.like(yes)}, {model.like(no)}")

    def at_least(self, bound: Value | float) -> Value:
        """A NaN stays; a NaN bound is ignored."""
        return (self < bound).select(bound, self)

    def at_most(self, bound: Value | float) -> Value:
        return (self > bound).select(bound, self)

    def is_nan(self) -> Value:
        return self.code.emit(self.shaped(BIT), f"fcmp uno {self}, {self.name}")

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        """An LLVM intrinsic whose operands and result all have this value's type."""
        return self.code.overloaded(name, [self.type], self.type, self, *map(self.like, others))

    def shaped(self, element: Type) -> Type:
        return vector(element, self.lanes) if self.lanes else element

    def convert(self, how: str, element: Type) -> Value:
        return self.code.emit(self.shaped(element), f"{how} {self} to {self.shaped(element)}")

    def cast(self, element: Type, signed: bool = True) -> Value:
        """Convert by value."""
        if element == self.element:
            return self
        wider = bits_of(element) > bits_of(self.element)
        if self.is_float:
            how = ("fpext" if wider else "fptrunc") if element in FLOAT_BITS else "fptosi"
        elif element in FLOAT_BITS:
            how = "sitofp" if signed else "uitofp"
        else:
            how = ("sext" if signed else "zext") if wider else "trunc"
        return self.convert(how, element)

    def view(self, element: Type) -> Value:
        """The same bits as another element type."""
        lanes = self.lanes * bits_of(self.element) // bits_of(element)
        kind = vector(element, lanes) if lanes else element
        return self.code.emit(kind, f"bitcast {self} to {kind}")

    def bits(self) -> Value:
        return self.view(integer(bits_of(self.element)))

    def splat(self, lanes: int) -> Value:
        single = Value(self.code, vector(self.type, 1), "poison").with_lane(0, self)
        return single.shuffle([0] * lanes)

    def shuffle(self, picks: Sequence[int], second: Value | None = None) -> Value:
        sources = f"{self}, {self if second is None else second}"
        order = self.code.constants(picks, I32)
        return self.code.emit(vector(self.element, len(picks)), f"shufflevector {sources}, {order}")

    def lane(self, index: int) -> Value:
        return self.code.emit(self.element, f"extractelement {self}, i32 {index}")

    def with_lane(self, index: int, value: Value) -> Value:
        return self.code.emit(self.type, f"insertelement {self}, {value}, i32 {index}")

    def halves(self) -> tuple[Value, Value]:
        half = self.lanes // 2
        return self.shuffle(range(half)), self.shuffle(range(half, self.lanes))

    def join(self, upper: Value) -> Value:
        return self.shuffle(range(2 * self.lanes), upper)

    def any(self) -> Value:
        return self.code.overloaded("vector.reduce.or", [self.type], BIT, self)

    def pointer(self, offset: Value | int = 0) -> Value:
        base = self.convert("inttoptr", POINTER)
        if isinstance(offset, int) and offset == 0:
            return base
        return self.code.emit(POINTER, f"getelementptr i8, {base}, {self.like(offset)}")

    def load(self, kind: Type = I64, offset: Value | int = 0) -> Value:
        return self.code.emit(kind, f"load {kind}, {self.pointer(offset)}, align 1")

    def store(self, value: Value | int, offset: Value | int = 0) -> None:
        self.code.emit(VOID, f"store {self.like(value)}, {self.pointer(offset)}, align 1")

    def stream(self, value: Value, offset: Value, align: int) -> None:
        """Store past the caches."""
        hints = f"align {align}, !nontemporal !{{i32 1}}"
        self.code.emit(VOID, f"store {value}, {self.pointer(offset)}, {hints}")

    def __getitem__(self, index: Value | int) -> Value:
        """The word at this address plus `index` words."""
        return self.load(I64, index * WORD)

    def __setitem__(self, index: Value | int, value: Value | int) -> None:
        self.store(value, index * WORD)

    def atomic_load(self) -> Value:
        return self.code.emit(I64, f"load atomic i64, {self.pointer()} seq_cst, align {WORD}")

    def atomic(self, operation: str, operand: Value | int) -> Value:
        """Read, modify and write the word at this address. Gives the old word."""
        operands = f"{self.pointer()}, {self.like(operand)}"
        return self.code.emit(I64, f"atomicrmw {operation} {operands} seq_cst")
