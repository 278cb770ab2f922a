"""LLVM IR as text: values, variables, functions, modules and structured control flow.

A `Value` has Python's operators, each of which adds a line to its function. Addresses are plain
64-bit integers, and integer comparisons are signed. llvmlite's own builder takes five times as
long, which was a quarter of a first call.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from tilewright.cpu.codegen.types import (
    BIT,
    F32,
    FLOAT_BITS,
    I32,
    I64,
    POINTER,
    VOID,
    WORD,
    Type,
    bits_of,
    integer,
    lanes_and_element,
    mangle,
    vector,
)

_WEIGHTS = {
    None: "",
    True: ', !prof !{!"branch_weights", i32 99, i32 1}',
    False: ', !prof !{!"branch_weights", i32 1, i32 99}',
}

Method: TypeAlias = Callable[["Value", "Value | float"], "Value"]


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


class Module:
    """Only the function named `entry` can be seen from outside."""

    def __init__(self, entry: str) -> None:
        self.entry = entry
        self.functions: dict[str, LlvmFunction] = {}
        self.symbols: dict[str, str] = {}  # statics, and a declaration of each callee

    def __str__(self) -> str:
        others = [text for name, text in self.symbols.items() if name not in self.functions]
        return "\n".join([*others, *map(str, self.functions.values())])


class Variable:
    def __init__(self, code: LlvmFunction, initial: Value) -> None:
        self._code, self._type = code, initial.type
        self._slot = code.allocate(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self._code.emit(self._type, f"load {self._type}, {self._slot}")

    def set(self, value: Value | float) -> None:
        value = value if isinstance(value, Value) else self._code.constant(value, self._type)
        self._code.emit(VOID, f"store {value}, {self._slot}")

    def add(self, amount: Value | float) -> None:
        self.set(self.get() + amount)


class LlvmFunction:
    """A function being written. It takes `arity` words and returns one."""

    def __init__(self, module: Module, name: str, arity: int) -> None:
        self.module, self.name = module, name
        module.functions[name] = self
        self.args = [Value(self, I64, f"%a{index}") for index in range(arity)]
        self._numbers = itertools.count()
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._block = "entry"

    def __str__(self) -> str:
        linkage = "" if self.name == self.module.entry else "internal "
        head = f"define {linkage}i64 @{self.name}({_listed(self.args)}) nounwind {{"
        return "\n".join([head, "entry:", *self._slots, *self._lines, "unreachable", "}"])

    def emit(self, result: Type, instruction: str) -> Value:
        name = f"%v{next(self._numbers)}"
        self._lines.append(instruction if result == VOID else f"{name} = {instruction}")
        return Value(self, result, name)

    def constant(self, number: float, kind: Type = I64) -> Value:
        lanes, element = lanes_and_element(kind)
        if lanes:
            return Value(self, kind, f"splat ({self.constant(number, element)})")
        if kind not in FLOAT_BITS:
            return Value(self, kind, str(int(number)))
        rounded = ctypes.c_float(number).value if kind == F32 else number
        rounded = math.nan if math.isnan(number) else rounded  # without a payload
        return Value(self, kind, f"0x{struct.pack('>d', rounded).hex()}")

    def constants(self, numbers: Sequence[int], element: Type) -> Value:
        members = ", ".join([f"{element} {number}" for number in numbers])
        return Value(self, vector(element, len(numbers)), f"<{members}>")

    def word(self, value: Value | int) -> Value:
        return value if isinstance(value, Value) else self.constant(value)

    def variable(self, initial: Value | int) -> Variable:
        return Variable(self, self.word(initial))

    def allocate(self, kind: Type) -> Value:
        name = f"%v{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {kind}")
        return Value(self, POINTER, name)

    def stack(self, words: int) -> Value:
        return self.allocate(f"[{words} x i64]").convert("ptrtoint", I64)

    def spill(self, value: Value) -> Value:
        """The address of a copy on the stack."""
        address = self.allocate(value.type).convert("ptrtoint", I64)
        address.store(value)
        return address

    def static(self, name: str, words: int) -> Value:
        """The address of a zeroed global, which starts a cache line."""
        text = f"@{name} = internal global [{words} x i64] zeroinitializer, align 128"
        self.module.symbols[name] = text
        return self.address_of(name)

    def address_of(self, name: str) -> Value:
        """Of a function or a static of this module."""
        return Value(self, POINTER, f"@{name}").convert("ptrtoint", I64)

    def call(self, callee: str | Value, result: Type, *args: Value | int) -> Value:
        """Call a function by name, or by address."""
        words = [self.word(arg) for arg in args]
        if isinstance(callee, str):
            kinds = _listed(word.type for word in words)
            self.module.symbols.setdefault(callee, f"declare {result} @{callee}({kinds})")
        target = f"@{callee}" if isinstance(callee, str) else callee.pointer().name
        return self.emit(result, f"call {result} {target}({_listed(words)})")

    def call_outlined(self, name: str, body: Callable[..., Value], *args: Value) -> Value:
        """`body(*args)`, whose code is written once, as a function. It gives the type of args[0].

        Functions take only words, so the vectors go through the caller's stack.
        """
        name = f"{name}_{mangle(args[0].type)}"
        if name not in self.module.functions:
            callee = LlvmFunction(self.module, name, len(args))
            loaded = (at.load(arg.type) for at, arg in zip(callee.args, args, strict=True))
            callee.args[0].store(body(*loaded))
            callee.finish()
        buffers = list(map(self.spill, args))
        self.call(name, I64, *buffers)
        return buffers[0].load(args[0].type)

    def overloaded(self, name: str, kinds: Sequence[Type], result: Type, *args: Value) -> Value:
        return self.call(".".join(["llvm", name, *map(mangle, kinds)]), result, *args)

    def _labels(self, count: int) -> list[str]:
        return [f"b{next(self._numbers)}" for _ in range(count)]

    def _end_block(self, terminator: str, following: str) -> None:
        self._lines += terminator, f"{following}:"
        self._block = following

    def _branch(self, condition: Value, yes: str, no: str, likely: bool | None = None) -> None:
        self._end_block(f"br {condition}, label %{yes}, label %{no}{_WEIGHTS[likely]}", yes)

    def finish(self, result: Value | int = 0) -> None:
        self._end_block(f"ret {self.word(result)}", *self._labels(1))

    @contextmanager
    def when(self, condition: Value, likely: bool | None = None) -> Iterator[None]:
        body, after = self._labels(2)
        self._branch(condition, body, after, likely)
        yield
        self._end_block(f"br label %{after}", after)

    def either(
        self,
        condition: Value,
        yes: Callable[[], Value],
        no: Callable[[], Value],
        likely: bool | None = None,
    ) -> Value:
        """Like `select`, but only the chosen side is computed."""
        first, second, after = self._labels(3)
        self._branch(condition, first, second, likely)
        incoming = []
        for compute, following in (yes, second), (no, after):
            value = compute()
            incoming.append(f"[{value.name}, %{self._block}]")
            self._end_block(f"br label %{after}", following)
        return self.emit(value.type, f"phi {value.type} {_listed(incoming)}")

    @contextmanager
    def loop(self, condition: Callable[[], Value]) -> Iterator[None]:
        head, body, after = self._labels(3)
        self._end_block(f"br label %{head}", head)
        self._branch(condition(), body, after)
        yield
        self._end_block(f"br label %{head}", after)

    @contextmanager
    def range(
        self, start: Value | int, stop: Value | int, step: Value | int = 1
    ) -> Iterator[Value]:
        index = self.variable(start)
        with self.loop(lambda: index.get() < stop):
            current = index.get()
            yield current
            index.set(current + step)


def _listed(things: Iterable[object]) -> str:
    return ", ".join(map(str, things))
