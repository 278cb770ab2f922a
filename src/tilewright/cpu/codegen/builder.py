"""LLVM IR as text: modules, functions, variables and structured control flow.

llvmlite's own builder takes five times as long, which was a quarter of a first call.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from tilewright.cpu.codegen.values import (
    F32,
    FLOAT_BITS,
    I64,
    POINTER,
    VOID,
    Type,
    Value,
    lanes_and_element,
    mangle,
    vector,
)

_WEIGHTS = {
    None: "",
    True: ', !prof !{!"branch_weights", i32 99, i32 1}',
    False: ', !prof !{!"branch_weights", i32 1, i32 99}',
}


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
