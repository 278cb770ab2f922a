"""Prints one function of a tile program: its variables, loops and conditions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tilewright.ascend.export import names, text
from tilewright.ascend.export.code import Code, Compound, Const, Line, Node, concat, fill
from tilewright.ascend.export.prune import prune
from tilewright.ascend.export.scalars import expression, is_constant
from tilewright.ascend.program.program import (
    Assign,
    Block,
    Comment,
    If,
    Loop,
    SetShape,
    Statement,
    While,
    expressions,
    statements,
)
from tilewright.ascend.program.scalars import Scalar, Variable, read

SCALAR_TYPES: dict[Any, str] = {int: "int64_t", float: "float", bool: "bool"}
_UPDATES = {"add": "+=", "sub": "-=", "mul": "*=", "quotient": "/="}


class Function:
    """What host code and kernels share. `taken` has the names that a local must not hide."""

    def __init__(self, body: Block, taken: Iterable[str]) -> None:
        self.body = prune(body)
        self.visible: ChainMap[str, object] = ChainMap(dict.fromkeys(taken))
        self.locals: dict[Variable, str] = {}
        self.lines: list[Node] = []  # of the block that is being printed
        self.updated = {
            each.variable
            for each in statements(self.body, into_stages=False)
            if isinstance(each, Assign) and not each.declares
        }

    def outer_name(self, variable: Variable) -> str:
        """Of a member, or of a field of the tiling data."""
        raise NotImplementedError

    def query(self, question: str, *args: Any) -> Code:
        raise NotImplementedError

    def print(self) -> list[Node]:
        return self.block(self.body)

    def name(self, variable: Variable) -> str:
        return self.locals.get(variable) or self.outer_name(variable)

    def new_name(self, wanted: str, meaning: object = None) -> str:
        name = names.fresh(wanted, self.visible)
        self.visible[name] = meaning
        return name

    def declare(self, variable: Variable, meaning: object = None) -> str:
        self.locals[variable] = self.new_name(variable.name, meaning)
        return self.locals[variable]

    def emit(self, pattern: str, *args: Any, declares: str = "") -> None:
        self.lines.append(Line(fill(pattern, *args), declares))

    def scalar(self, scalar: Scalar) -> Code:
        return expression(scalar, self.leaf)

    def leaf(self, scalar: Scalar) -> Code:
        if scalar.op == "query":
            return self.query(*scalar.args)
        name = self.name(scalar.args[0])
        if scalar.op == "element":
            return fill("{0}[{1}]", name, self.scalar(scalar.args[1]))
        return (name,)

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = self.visible, self.lines
        self.visible, self.lines = self.visible.new_child(), []
        yield
        self.visible, self.lines = outer

    def block(self, block: Block) -> list[Node]:
        with self.scope():
            for statement in block:
                self.statement(statement)
            return self.lines

    def statement(self, statement: Statement) -> None:
        match statement:
            case Assign(variable, Scalar() as value, declares=True):
                self._define(variable, value)
            case Assign(variable, Scalar() as value, None) if variable.length:
                self.emit("Fill({0}, {1});", self.name(variable), self.scalar(value))
            case Assign(variable, Scalar() as value, element):
                self._assign(variable, value, element)
            case Comment(prose):
                self.lines += [Line((line,)) for line in text.comment(prose)]
            case Loop():
                self._loop(statement)
            case While(condition, body):
                head = fill("while ({0})", self.scalar(condition))
                self.lines.append(Compound(((head, self.block(body)),)))
            case If():
                self.lines.append(Compound(tuple(self._arms(statement, "if"))))
            case _:
                raise AssertionError(f"unknown statement {statement!r}")

    def _define(self, variable: Variable, value: Scalar) -> None:
        kind, start = SCALAR_TYPES[variable.type], self.scalar(value)
        name = self.declare(variable)
        if variable.length is None:
            const = Const(variable not in self.updated)
            self.emit("{0}{1} {2} = {3};", const, kind, name, start, declares=name)
        elif variable.type is not float and is_constant(value, 0):
            self.emit("{0} {1}[{2}] = {{}};", kind, name, str(variable.length), declares=name)
        else:
            self.emit("{0} {1}[{2}];", kind, name, str(variable.length), declares=name)
            self.emit("Fill({0}, {1});", name, start)

    def _assign(self, variable: Variable, value: Scalar, element: Scalar | None) -> None:
        place = read(variable) if element is None else Scalar("element", (variable, element), int)
        target, sign = self.scalar(place), "="
        if value.op in _UPDATES and self.scalar(value.args[0]) == target:
            value, sign = value.args[1], _UPDATES[value.op]
        if sign == "+=" and value.kind is int and is_constant(value, 1):
            self.emit("++{0};", target)
        else:
            self.emit("{0} {1} {2};", target, sign, self.scalar(value))

    def _loop(self, loop: Loop) -> None:
        start, stop = self.scalar(loop.start), self.scalar(loop.stop)
        if not _is_steady(loop):
            end = self.new_name(f"{loop.counter.name}End")
            self.emit("const int64_t {0} = {1};", end, stop, declares=end)
            stop = (end,)
        with self.scope():
            counter = self.declare(loop.counter)
            head = fill("for (int64_t {0} = {1}; {0} < {2}; ++{0})", counter, start, stop)
            body = self.block(loop.body)
        self.lines.append(Compound(((head, body),)))

    def _arms(self, branch: If, keyword: str) -> Iterator[tuple[Code, list[Node]]]:
        condition, body, otherwise = branch
        if not body:
            condition, body, otherwise = ~condition, otherwise, body
        yield concat(keyword, " (", self.scalar(condition), ")"), self.block(body)
        if len(otherwise) == 1 and isinstance(otherwise[0], If):
            yield from self._arms(otherwise[0], "else if")
        elif otherwise:
            yield ("else",), self.block(otherwise)


def _is_steady(loop: Loop) -> bool:
    """Whether C++ may read the loop's end anew each time. A tile program reads it once."""
    if loop.stop.op not in ("constant", "variable", "query"):
        return False
    used = {part for part in expressions(loop.stop) if isinstance(part, Variable)}
    return not any(
        isinstance(each, SetShape) or (isinstance(each, Assign) and each.variable in used)
        for each in statements(loop.body)
    )
