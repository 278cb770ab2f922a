"""Turns a tile program into Python functions, which run far faster than a tree walk would.

The source holds generated names only. Every object of the program is passed in as a constant.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tilewright.ascend.isa.instructions.control import SyncAll
from tilewright.ascend.program.constants import Constant
from tilewright.ascend.program.program import (
    Assign,
    Block,
    Call,
    Comment,
    If,
    Invoke,
    Launch,
    Loop,
    Program,
    Require,
    Return,
    Section,
    SetShape,
    Stage,
    While,
    expressions,
    statements,
)
from tilewright.ascend.program.scalars import OPERATIONS, Scalar, Scope, Variable
from tilewright.ascend.program.tensors import Resource, Tensor

_INLINE = {
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0} * {1})",
    "and": "({0} and {1})",
    "or": "({0} or {1})",
    "choose": "({1} if {0} else {2})",
}


class RunError(Exception):
    """Scalar code did something that has no meaning in C++."""


class Table(list[Any]):
    """An array or a tensor list, which refuses the indices that Python would wrap around."""

    def __init__(self, name: str, items: Any) -> None:
        super().__init__(items)
        self.name = name

    def at(self, index: int) -> int:
        if not 0 <= index < len(self):
            raise RunError(f"index {index} is outside {self.name}, whose length is {len(self)}")
        return index

    def get(self, index: int) -> Any:
        return self[self.at(index)]

    def put(self, index: int, value: Any) -> None:
        self[self.at(index)] = value


class _Tail(NamedTuple):
    """A table from some element on."""

    table: Table
    start: int

    def get(self, index: int) -> Any:
        return self.table.get(self.start + index)

    def put(self, index: int, value: Any) -> None:
        self.table.put(self.start + index, value)


class Members(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise RunError(f"the member {name} is read before it is set")


def host_function(block: Block) -> Callable[..., None]:
    """`function(platform, tiling)`, where `tiling` is a dict of fields."""
    source = _Source()
    called = dict.fromkeys(each.stage for each in statements(block) if isinstance(each, Invoke))
    functions = [line for stage in called for line in source.function(stage)]
    return source.compile(
        ["def entry(platform, tiling):", *_indent(functions), *source.block(block)]
    )


def kernel_function(program: Program) -> Callable[..., Iterator[None]]:
    """`function(platform, tiling, resources, arguments)`, which yields when its core waits."""
    source = _Source(in_kernel=True)
    lines = ["call, members = platform.execute, Members()"]
    lines += [f"{source.name(r)} = resources[{i}]" for i, r in enumerate(program.resources)]
    for stage in program.stages.values():
        lines += source.function(stage)
    lines.append(source.invoke(program.stages["Init"], "*arguments"))
    lines += [source.invoke(program.stages["Process"], ""), "yield from ()"]
    return source.compile(["def entry(platform, tiling, resources, arguments):", *_indent(lines)])


def _indent(lines: list[str]) -> list[str]:
    return [f" {line}" for line in lines or ["pass"]]


def _is_uniform(loop: Loop) -> bool:
    """Whether iterations are alike, so that an estimate may run a few in place of all.

    They are not if one hands a running value to the next, or looks itself up in a table.
    """
    body = list(statements(loop.body))
    own = {s.variable for s in body if isinstance(s, Assign) and s.declares}
    updates = (s for s in body if isinstance(s, Assign) and s.variable not in own)
    lookups = (x for x in expressions(tuple(body)) if getattr(x, "op", "") in ("element", "member"))
    return not any(_mentions(update.value, update.variable) for update in updates) and not any(
        _mentions(lookup.args[1], loop.counter) for lookup in lookups
    )


def _mentions(expression: object, variable: Variable) -> bool:
    return any(item is variable for item in expressions(expression))


class _Source:
    def __init__(self, in_kernel: bool = False) -> None:
        self._in_kernel = in_kernel
        self._names: dict[int, str] = {}
        self._constants: dict[str, Any] = {
            "Table": Table,
            "Members": Members,
            "new_tuple": tuple.__new__,
        }

    def compile(self, lines: list[str]) -> Callable[..., Any]:
        exec(compile("\n".join(lines), "<tile program>", "exec"), self._constants)
        entry: Callable[..., Any] = self._constants["entry"]
        return entry

    def name(self, thing: Variable | Stage | Resource) -> str:
        return self._names.setdefault(id(thing), f"v{len(self._names)}")

    def constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = value
        return name

    def place(self, variable: Variable) -> str:
        holder = {Scope.TILING: "tiling", Scope.MEMBER: "members"}.get(variable.scope)
        return f"{holder}[{self.constant(variable.name)}]" if holder else self.name(variable)

    def values(self, items: Any) -> str:
        return "".join(f"{self.value(item)}, " for item in items)

    def value(self, item: Any) -> str:
        if isinstance(item, Resource):
            return self.name(item)
        if isinstance(item, tuple):
            if not hasattr(item, "_fields"):
                return f"({self.values(item)})"
            # This takes a third of the time of a named tuple's own constructor.
            return f"new_tuple({self.constant(type(item))}, ({self.values(item)}))"
        if not isinstance(item, Scalar | Tensor):
            return self.constant(item)
        first, *rest = item.args
        match item.op:
            case "constant":
                return self.constant(int(first) if isinstance(first, Constant) else first)
            case "array" if rest[0].op == "constant" and rest[0].args[0] == 0:
                return self.place(first)
            case "array":
                return f"{self.constant(_Tail)}({self.place(first)}, {self.values(rest)})"
            case "variable":
                return self.place(first)
            case "element":
                return f"{self.place(first)}.get({self.values(rest)})"
            case "member":
                return f"{self.value(first)}.get({self.values(rest)})"
            case "offset":
                return f"{self.value(first)}.at({self.values(rest)})"
            case "cast" if isinstance(item, Tensor):
                return f"{self.value(first)}.cast({self.constant(item.dtype)})"
            case "query":
                return f"platform.{first}({self.values(rest)})"
            case op if op in _INLINE:
                return _INLINE[op].format(*map(self.value, item.args))
        return f"{self.constant(OPERATIONS[item.op].meaning)}({self.values(item.args)})"

    def function(self, stage: Stage) -> list[str]:
        parameters = ", ".join(map(self.name, stage.parameters))
        return [f"def {self.name(stage)}({parameters}):", *self.block(stage.body)]

    def invoke(self, stage: Stage, arguments: str) -> str:
        may_wait = self._in_kernel and any(
            isinstance(s, While) or (isinstance(s, Call) and s.instruction is SyncAll)
            for s in statements(stage.body)
        )
        return f"{'yield from ' * may_wait}{self.name(stage)}({arguments})"

    def block(self, block: Block) -> list[str]:
        return _indent([line for statement in block for line in self._statement(statement)])

    def _statement(self, statement: Any) -> list[str]:
        match statement:
            case Assign(variable, value, None) if variable.length:
                items = f"[{self.value(value)}] * {variable.length}"
                items = self.constant(variable.struct()) if variable.struct else items
                return [f"{self.place(variable)} = Table({self.constant(variable.name)}, {items})"]
            case Assign(variable, value, None):
                return [f"{self.place(variable)} = {self.value(value)}"]
            case Assign(variable, value, element):
                return [f"{self.place(variable)}.put({self.values([element, value])})"]
            case Call(instruction, args, site, result):
                target = f"{self.name(result)} = " if result else ""
                head = f"{self.constant(instruction)}, {self.constant(site)}"
                call = f"{target}call({head}, {self.values(args)})"
                return [call, "yield"] if instruction is SyncAll else [call]
            case Invoke(stage, args, result):
                target = f"{self.name(result)} = " if result else ""
                return [target + self.invoke(stage, self.values(args))]
            case Return(value):
                return [f"return {self.value(value)}"]
            case Loop(counter, start, stop, body):
                steps = "platform.steps" if _is_uniform(statement) else "range"
                head = f"for {self.name(counter)} in {steps}({self.values([start, stop])}):"
                return [head, *self.block(body)]
            case While(condition, body, site):
                head = f"for _ in platform.rounds({self.constant(site)}):"
                lines = [head, f" if not {self.value(condition)}: break", *self.block(body)]
                return lines + [" if platform.core.waiting: yield"] * self._in_kernel  # it may poll
            case If(condition, body, otherwise):
                lines = [f"if {self.value(condition)}:", *self.block(body)]
                if len(otherwise) == 1 and isinstance(otherwise[0], If):
                    chained = self._statement(otherwise[0])
                    return [*lines, f"el{chained[0]}", *chained[1:]]
                return [*lines, "else:", *self.block(otherwise)]
            case Section(_, _, body):
                return [line for each in body for line in self._statement(each)]
            case Require(condition, message):
                return [f"platform.require({self.values([condition, message])})"]
            case SetShape(output, rank, dims, member):
                return [
                    f"platform.set_shape({self.values([output, member, rank])}{self.place(dims)})"
                ]
            case Comment():
                return []
            case Launch(cores, key, workspace_bytes, site):
                values = self.values([cores, key, workspace_bytes])
                return [f"platform.launch({values}{self.constant(site)})"]
        raise AssertionError(f"unknown statement {statement!r}")
