"""Prints one function of a tile program: its variables, loops and conditions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tilewright.ascend.export import names, text
from tilewright.ascend.export.code import Code, Compound, Const, Line, Node, commas, concat, fill
from tilewright.ascend.export.prune import prune, reads
from tilewright.ascend.export.scalars import expression, is_constant, summand
from tilewright.ascend.program.program import (
    Assign,
    Block,
    Comment,
    If,
    Invoke,
    Loop,
    Return,
    SetShape,
    Statement,
    While,
    expressions,
    statements,
)
from tilewright.ascend.program.scalars import Scalar, Scope, Variable, read
from tilewright.ascend.program.shared import note_on

SCALAR_TYPES: dict[Any, str] = {int: "int64_t", float: "float", bool: "bool"}
_UPDATES = {"add": "+=", "sub": "-=", "mul": "*=", "quotient": "/="}


def length_of(length: int | None) -> str:
    """An array's, by name if it has one."""
    return getattr(length, "spelling", "") or str(length)


def is_set(variable: Variable, block: Block) -> bool:
    """By the block, or by a function that it passes the variable to."""
    for statement in statements(block):
        if isinstance(statement, Assign) and statement.variable is variable:
            return True
        if isinstance(statement, Invoke):
            for parameter, arg in zip(statement.stage.parameters, statement.args, strict=True):
                is_passed = arg.op == "array" and arg.args[0] is variable
                if is_passed and is_set(parameter, statement.stage.body):
                    return True
    return False


def host_parameter(variable: Variable, name: str, body: Block) -> str:
    """How a function of host code takes a variable, so that its caller sees what `body` sets."""
    kind, changes = SCALAR_TYPES[variable.type], is_set(variable, body)
    if variable.length is None:
        return f"{kind} {'&' * changes}{name}"
    declared = f"{variable.struct.__name__} &{name}" if variable.struct else f"{kind} *{name}"
    return "const " * (not changes) + declared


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
        self.locals[variable] = self.new_name(variable.name, meaning or variable)
        return self.locals[variable]

    def emit(self, pattern: str, *args: Any, declares: str = "") -> None:
        self.lines.append(Line(fill(pattern, *args), declares))

    def scalar(self, scalar: Scalar) -> Code:
        return expression(scalar, self.leaf)

    def leaf(self, scalar: Scalar) -> Code:
        if scalar.op == "query":
            return self.query(*scalar.args)
        name = self.name(scalar.args[0])
        if scalar.op == "element" and (struct := scalar.args[0].struct):
            return (f"{name}.{struct._fields[scalar.args[1].args[0]]}",)
        if scalar.op == "array" and not is_constant(scalar.args[1], 0):
            return fill("{0} + {1}", name, summand(scalar.args[1], self.leaf))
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
            rest = block[::-1]
            while rest:
                if not self._joined(statement := rest.pop(), rest):
                    self.statement(statement)
            return self.lines

    def _arguments_of(self, args: Iterable[Any]) -> Code:
        """Of a host function, which takes no tensor."""
        return commas(map(self.scalar, args))

    def _joined(self, statement: Statement, rest: Block) -> bool:
        """Print it as one with the next statements, where a person would. Gives whether it did.

        That is a call whose result only goes into a field, and a struct or an array with its first
        values. `rest` has the block's remaining statements, last first, and loses those.
        """
        match statement, rest[-1:]:
            case Invoke(stage, args, Variable() as result), [
                Assign(field, Scalar() as value, None)
            ]:
                uses = sum(result in reads(each) for each in statements(self.body, False))
                is_copy = value.op == "variable" and value.args[0] is result and uses == 2
                if is_copy and field.scope is Scope.TILING and field.length is None:
                    values = self._arguments_of(args)
                    self.emit("{0} = {1}({2});", self.name(field), stage.name, values)
                    return bool(rest.pop())
            case Assign(variable, declares=True), _ if variable.struct:
                leading: list[Code] = []
                while rest and _sets(rest[-1], variable, len(leading)):
                    leading.append(self.scalar(rest.pop()[1]))  # type: ignore[misc, arg-type]
                name, start = self.declare(variable), concat("{", commas(leading), "}")
                kind = variable.struct.__name__
                self.emit("{0} {1}{2};", kind, name, start if leading else "", declares=name)
                return True
            case Assign(variable, Scalar() as first, declares=True), _ if variable.length:
                items: list[Code] = []
                while is_constant(first, 0) and rest and _sets(rest[-1], variable, len(items)):
                    items.append(self.scalar(rest.pop()[1]))  # type: ignore[misc, arg-type]
                if items:
                    kind, length = SCALAR_TYPES[variable.type], length_of(variable.length)
                    name = self.declare(variable)
                    pattern = "{0} {1}[{2}] = {{{3}}};"
                    self.emit(pattern, kind, name, length, commas(items), declares=name)
                    return True
        return False

    def statement(self, statement: Statement) -> None:
        match statement:
            case Assign(variable, Scalar() as value, declares=True):
                self._define(variable, value)
            case Assign(variable, Scalar() as value, None) if variable.length:
                self.emit("Fill({0}, {1});", self.name(variable), self.scalar(value))
            case Assign(variable, Scalar() as value, element):
                self._assign(variable, value, element)
            case Invoke(stage, args, None):
                self.emit("{0}({1});", stage.name, self._arguments_of(args))
            case Invoke(stage, args, Variable() as result):
                values, name = self._arguments_of(args), self.declare(result)
                kind = SCALAR_TYPES[result.type]
                self.emit(
                    "const {0} {1} = {2}({3});", kind, name, stage.name, values, declares=name
                )
            case Return(value):
                self.emit("return {0};", self.scalar(value))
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
        length = length_of(variable.length)
        if variable.length is None:
            const = Const(variable not in self.updated)
            note = f" // {variable.note}" * bool(variable.note)
            self.emit("{0}{1} {2} = {3};{4}", const, kind, name, start, note, declares=name)
        elif variable.type is not float and is_constant(value, 0):
            self.emit("{0} {1}[{2}] = {{}};", kind, name, length, declares=name)
        else:
            self.emit("{0} {1}[{2}];", kind, name, length, declares=name)
            self.emit("Fill({0}, {1});", name, start)

    def _assign(self, variable: Variable, value: Scalar, element: Scalar | None) -> None:
        place = read(variable) if element is None else Scalar("element", (variable, element), int)
        target, sign = self.scalar(place), "="
        if value.op in _UPDATES and self.scalar(value.args[0]) == target:
            value, sign = value.args[1], _UPDATES[value.op]
        if sign == "+=" and value.kind is int and is_constant(value, 1):
            self.emit("++{0};", target)
        elif variable.struct and element is not None and is_constant(value):
            note = note_on(variable.struct, variable.struct._fields[element.args[0]])
            self.emit("{0} {1} {2}; // {3}", target, sign, self.scalar(value), note)
        else:
            self.emit("{0} {1} {2};", target, sign, self.scalar(value))

    def _loop(self, loop: Loop) -> None:
        if stepping := _stepping(loop):
            with self.scope():
                limits = map(self.scalar, stepping[1:])
                pattern = "for (int64_t {0} = {1}; {0} < {2}; {0} += {3})"
                head = fill(pattern, self.declare(stepping[0]), *limits)
                body = self.block(loop.body[1:])
            self.lines.append(Compound(((head, body),)))
            return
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


def _sets(statement: Statement, variable: Variable, element: int) -> bool:
    """Whether it gives that element a value that can stand in the variable's initialiser."""
    if not isinstance(statement, Assign) or statement.variable is not variable:
        return False
    is_element = statement.element is not None and is_constant(statement.element, element)
    # Elements of an array have no names, so a value must say what it is.
    named = "query" if variable.struct else "variable"
    return is_element and statement.value.op == named


def _stepping(loop: Loop) -> tuple[Variable, Scalar, Scalar, Scalar] | None:
    """The variable, start, end and step of a loop that `flow.steps` has made."""
    if loop.steps is None or not loop.body or not isinstance(first := loop.body[0], Assign):
        return None
    if first.variable is not loop.steps[0]:  # nothing has read it
        return None
    changed = {each.variable for each in statements(loop.body) if isinstance(each, Assign)}
    is_steady = changed.isdisjoint(x for x in expressions(loop.stop) if isinstance(x, Variable))
    return loop.steps if is_steady else None


def _is_steady(loop: Loop) -> bool:
    """Whether C++ may read the loop's end anew each time. A tile program reads it once."""
    if loop.stop.op in ("add", "sub") and is_constant(loop.stop.args[1]):
        return _is_steady(loop._replace(stop=loop.stop.args[0]))
    if loop.stop.op not in ("constant", "variable", "query"):
        return False
    used = {part for part in expressions(loop.stop) if isinstance(part, Variable)}
    return not any(
        isinstance(each, SetShape) or (isinstance(each, Assign) and each.variable in used)
        for each in statements(loop.body)
    )
