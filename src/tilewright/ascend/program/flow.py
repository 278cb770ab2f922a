"""Loops, conditions and variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from tilewright.ascend.program.builder import current
from tilewright.ascend.program.program import Assign, Block, Comment, If, Loop, Section, While
from tilewright.ascend.program.scalars import (
    Number,
    Scalar,
    Scope,
    Variable,
    as_scalar,
    ceil_div,
    convert,
    query,
    read,
)
from tilewright.ascend.program.source import caller, mistake

MAX_ARRAY = 4096


def range_(start: Number, stop: Number | None = None, *, name: str = "i") -> Iterator[Scalar]:
    """A loop that runs in the kernel: its body is traced once."""
    start, stop = (0, start) if stop is None else (start, stop)
    builder = current()
    counter = Variable(name, Scope.LOCAL, int)
    loop = Loop(counter, convert(start, int), convert(stop, int), [])
    builder.emit(loop, loop.start, loop.stop)
    with builder.inside(loop.body, counter):
        yield read(counter)


def steps(start: Number, end: Number, step: Number, name: str) -> Iterator[Scalar]:
    """A loop from `start` up to `end`, in positive steps."""
    start, end, step = (convert(each, int) for each in (start, end, step))
    block = current().block
    for number in range_(ceil_div(end - start, step), name=f"{name}Number"):
        position, loop = var(name, start + number * step), block[-1]
        assert isinstance(loop, Loop)
        block[-1] = loop._replace(steps=(position.args[0], start, end, step))
        yield position


@contextmanager
def loop_while(condition: Number) -> Iterator[None]:
    """Repeat the block while `condition`, which is evaluated anew each time, holds."""
    loop = While(convert(condition, bool), [], caller())
    current().emit(loop, loop.condition)
    with current().inside(loop.body):
        yield


@contextmanager
def when(condition: Number) -> Iterator[None]:
    """Run the `with` block only where `condition` holds."""
    branch = If(convert(condition, bool), [], [])
    current().emit(branch, branch.condition)
    with current().inside(branch.body):
        yield


@contextmanager
def else_when(condition: Number) -> Iterator[None]:
    """C++'s `else if`, directly after a `when` block."""
    with otherwise(), when(condition):
        yield


@contextmanager
def otherwise() -> Iterator[None]:
    """C++'s `else`, directly after a `when` or `else_when` block."""
    with current().inside(_open_else(current().block)):
        yield


def branch(number: int, conditions: Sequence[Number]) -> AbstractContextManager[None]:
    """Arm `number` of an if, else-if chain. The arm after the last condition is the else."""
    if not conditions:
        return nullcontext()
    if number == len(conditions):
        return otherwise()
    return (else_when if number else when)(conditions[number])


def _open_else(block: Block) -> Block:
    last = next((each for each in reversed(block) if not isinstance(each, Comment)), None)
    while isinstance(last, If) and len(last.otherwise) == 1:
        last = last.otherwise[0]
    if not isinstance(last, If) or last.otherwise:
        raise mistake("this branch follows no k.when", "put it directly after the k.when block")
    return last.otherwise


@contextmanager
def section(name: str, doc: str) -> Iterator[None]:
    """In Tiling: the block is exported as a function, which takes the variables that it uses."""
    part = Section(name, doc, [])
    current().emit(part)
    with current().inside(part.body):
        yield


def comment(text: str) -> None:
    """Put a comment here in the exported C++."""
    current().emit(Comment(str(text)))


def let(name: str, value: Number) -> Scalar:
    """Evaluate `value` here, once, and name it."""
    scalar = as_scalar(value)
    return scalar if scalar.op == "constant" else read(var(name, scalar).args[0])


class Var(Scalar):
    """A local variable that can be set again."""

    __slots__ = ()

    def set(self, value: Number) -> None:
        assign(self.args[0], value)


def var(name: str, value: Number) -> Var:
    """Declare a variable of `value`'s type. Its `set` method assigns to it."""
    scalar = as_scalar(value)
    variable = current().declare(name, scalar.kind)
    current().emit(Assign(variable, scalar, declares=True), scalar)
    return Var("variable", (variable,), scalar.kind)


def assign(variable: Variable, value: Number, index: Scalar | None = None) -> None:
    if variable.scope is Scope.TILING:
        current().require_side("an assignment to the tiling data", on_host=True)
    scalar = convert(value, variable.type)
    current().emit(Assign(variable, scalar, index), variable, scalar, index)


class Array:
    """A fixed number of scalars, indexed at run time."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    def __getitem__(self, index: Number) -> Scalar:
        return Scalar("element", (self.variable, convert(index, int)), self.variable.type)

    def __setitem__(self, index: Number, value: Number) -> None:
        assign(self.variable, value, convert(index, int))

    def reference(self) -> Scalar:
        # As an argument of a shared function.
        return Scalar("array", (self.variable, as_scalar(0)), int)

    def __iter__(self) -> Iterator[Scalar]:
        return (self[index] for index in range(self.variable.length or 0))


def array(name: str, length: int, fill: Number = 0) -> Array:
    """Declare a local array whose elements start as `fill`."""
    scalar = as_scalar(fill)
    variable = current().declare(name, scalar.kind, check_length(length))
    current().emit(Assign(variable, scalar, declares=True), scalar)
    return Array(variable)


def check_length(length: object) -> int:
    if not isinstance(length, int) or not 0 < length <= MAX_ARRAY:
        raise mistake(
            f"an array has the length {length!r}", f"pass a plain integer from 1 to {MAX_ARRAY}"
        )
    return length


def GetBlockIdx() -> Scalar:
    """This core's number, from 0."""
    return query("block_idx")


def GetBlockNum() -> Scalar:
    """The number of cores in the launch."""
    return query("block_num")
