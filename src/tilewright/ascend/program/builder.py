"""Collects statements while a kernel is traced, and refuses values used out of their scope."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import Any, NamedTuple

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions.base import RECORDER, Instruction, Refusal
from tilewright.ascend.isa.operands import DataCopyPadExtParams, Repeat
from tilewright.ascend.program.program import Block, Call, Stage, Statement, expressions
from tilewright.ascend.program.scalars import (
    HOST_FUNCTIONS,
    Scalar,
    Scope,
    Variable,
    as_scalar,
    convert,
    is_number,
)
from tilewright.ascend.program.source import caller, mistake
from tilewright.ascend.program.tensors import Resource

_KERNEL_QUERIES = ("block_idx", "block_num")


class _Level(NamedTuple):
    block: Block
    variables: set[Variable]


class Builder:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.on_host = True
        self.fields: dict[str, Variable] = {}
        self.members: dict[str, Variable] = {}
        self.resources: list[Resource] = []
        self.stages: dict[Any, Stage] = {}
        self.host_functions: dict[Any, Stage] = {}
        self._levels: list[_Level] = []

    @property
    def block(self) -> Block:
        return self._levels[-1].block

    def emit(self, statement: Statement, *uses: object) -> None:
        """Append `statement`, which evaluates `uses`."""
        for item in expressions(uses):
            if isinstance(item, Variable):
                self._check_visible(item)
            elif isinstance(item, Scalar):
                self._check_side(item)
        self.block.append(statement)

    def record(
        self, instruction: Instruction, args: tuple[Any, ...], result: Variable | None
    ) -> None:
        """Check and append a call of an instruction, which declares `result`."""
        self.require_side(instruction.name, on_host=False)
        try:
            instruction.check(self.chip, args)
        except Refusal as refusal:
            raise mistake(refusal.problem, refusal.fix) from None
        kinds = (kind for _, kind in instruction.parameters)
        symbolic = tuple(_symbolic(arg, kind) for arg, kind in zip(args, kinds, strict=False))
        self.emit(Call(instruction, symbolic, caller(), result), symbolic)
        if result is not None:
            self._levels[-1].variables.add(result)

    def declare(self, name: str, kind: Any, length: int | None = None) -> Variable:
        variable = Variable(name, Scope.LOCAL, kind, length)
        self._levels[-1].variables.add(variable)
        return variable

    @contextmanager
    def inside(self, block: Block, *variables: Variable) -> Iterator[None]:
        """Append to `block`, where `variables` are visible too."""
        level, levels = _Level(block, set(variables)), self._levels
        levels.append(level)
        yield
        if levels.pop() is not level:
            raise mistake(
                "a k.range loop in this block is left with break or return",
                "guard the rest of its body with k.when, or use k.loop_while",
            )

    @contextmanager
    def function(self, block: Block, *parameters: Variable) -> Iterator[None]:
        """Append to `block`, where the caller's locals are not visible."""
        outer, self._levels = self._levels, []
        with self.inside(block, *parameters):
            yield
        self._levels = outer

    def require_side(self, what: str, on_host: bool) -> None:
        if on_host != self.on_host:
            here, there = ("the kernel", "Tiling") if on_host else ("host code", "a stage")
            raise mistake(
                f"{what} is used in {here}",
                f"move it to {there}; values travel from host to kernel in self.tiling",
            )

    def _check_visible(self, variable: Variable) -> None:
        if variable.scope in (Scope.LOCAL, Scope.PARAMETER) and not any(
            variable in level.variables for level in self._levels
        ):
            raise mistake(
                f"{variable.name} is used outside the block or stage that defines it",
                "define it earlier with k.var, pass it as an argument, or keep it in self",
            )

    def _check_side(self, scalar: Scalar) -> None:
        if scalar.op in HOST_FUNCTIONS:
            self.require_side(f"the function {scalar.op}", on_host=True)
        elif scalar.op == "query":
            question = scalar.args[0]
            self.require_side(f"the query for {question}", on_host=question not in _KERNEL_QUERIES)


def _symbolic(arg: Any, kind: str) -> Any:
    """`arg` with every number in it as a Scalar."""
    if isinstance(arg, Repeat) and isinstance(arg.mask, tuple):
        return _symbolic(arg._replace(mask=0), kind)._replace(mask=arg.mask)
    if isinstance(arg, tuple | list):
        inner = "number" if isinstance(arg, DataCopyPadExtParams) else "integer"
        items = [_symbolic(item, inner) for item in arg]
        return type(arg)(*items) if hasattr(arg, "_fields") else tuple(items)
    if isinstance(arg, Enum) or not is_number(arg):
        return arg
    return convert(arg, int) if "integer" in kind else as_scalar(arg)


_active: ContextVar[Builder] = ContextVar("builder")


def current() -> Builder:
    builder = _active.get(None)
    if builder is None:
        raise mistake(
            "the kernel language is used outside a kernel",
            "use it in the methods of a Kernel class, and run that with tilewright.simulate",
        )
    return builder


@contextmanager
def building(chip: Chip) -> Iterator[Builder]:
    builder = Builder(chip)
    builder_token, recorder_token = _active.set(builder), RECORDER.set(builder.record)
    try:
        yield builder
    finally:
        _active.reset(builder_token)
        RECORDER.reset(recorder_token)
