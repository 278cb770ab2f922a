"""Collects statements while a kernel is traced, and refuses values used out of their scope."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.program.program import Block, Stage, Statement, expressions
from tilewright.ascend.program.scalars import HOST_FUNCTIONS, Scalar, Scope, Variable
from tilewright.ascend.program.source import mistake

if TYPE_CHECKING:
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
    token = _active.set(builder := Builder(chip))
    try:
        yield builder
    finally:
        _active.reset(token)
