"""The tile program: one operator for one column of dtypes and one chip, and for every shape.

The simulator runs it. It keeps the source's stages and names, so it can be printed as Ascend C.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions.base import Instruction
from tilewright.ascend.isa.instructions.control import SyncAll
from tilewright.ascend.program.scalars import Scalar, Variable
from tilewright.ascend.program.source import Site
from tilewright.ascend.program.tensors import Resource, Tensor
from tilewright.ir.attributes import Attribute
from tilewright.ir.dtypes import DType

LIST_LIMIT = 256  # tensors of a list in one launch; a longer list takes several


class Argument(NamedTuple):
    """An input or an output."""

    name: str
    dtype: DType
    is_list: bool = False


class Assign(NamedTuple):
    variable: Variable
    value: Scalar | Tensor  # a whole array takes it in every element
    element: Scalar | None = None
    declares: bool = False


class Call(NamedTuple):
    """One instruction. `result` is declared here."""

    instruction: Instruction
    args: tuple[Any, ...]
    site: Site
    result: Variable | None = None


class Invoke(NamedTuple):
    stage: Stage
    args: tuple[Scalar | Tensor, ...]
    result: Variable | None = None  # declared here


class Return(NamedTuple):
    """Ends a shared function of host code."""

    value: Scalar


class Loop(NamedTuple):
    """`start` and `stop` are evaluated once, before the first iteration."""

    counter: Variable
    start: Scalar
    stop: Scalar
    body: Block
    # The same loop as a variable, its start, its end and its step. The body begins by setting it.
    steps: tuple[Variable, Scalar, Scalar, Scalar] | None = None


class While(NamedTuple):
    condition: Scalar
    body: Block
    site: Site


class If(NamedTuple):
    condition: Scalar
    body: Block
    otherwise: Block


class Section(NamedTuple):
    """Host code that runs where it stands, and is exported as a function of its own."""

    name: str
    doc: str
    body: Block


class Require(NamedTuple):
    """Host code: refuse the call unless `condition` holds."""

    condition: Scalar
    message: str


class SetShape(NamedTuple):
    """Host code: an output's shape is the last `rank` elements of the array `dims`."""

    output: str
    rank: Scalar
    dims: Variable
    member: Scalar | None = None  # of a list; without one, all its members get the shape


class Launch(NamedTuple):
    """Host code: how to start the kernel."""

    cores: Scalar
    key: Scalar
    workspace_bytes: Scalar
    site: Site


class Comment(NamedTuple):
    """For those who read the exported C++."""

    text: str


Statement: TypeAlias = (
    Assign
    | Call
    | Invoke
    | Return
    | Loop
    | While
    | If
    | Section
    | Require
    | SetShape
    | Launch
    | Comment
)
Block: TypeAlias = list[Statement]


@dataclass(eq=False)
class Stage:
    """A member function of the kernel class, such as CopyIn, or a function of `shared.py`."""

    name: str
    doc: str = ""
    parameters: tuple[Variable, ...] = ()
    body: Block = field(default_factory=list)
    is_shared: bool = False  # whether a shared header has it
    origin: object = None  # the method that it was traced from, which may give several


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    doc: str
    site: Site
    chip: Chip
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attributes: tuple[Attribute, ...]
    auto_sync: bool  # whether the kernel is compiled with automatic synchronisation
    infer_shape: Block  # an output that it does not set has the first input's shape
    tiling: Block
    fields: tuple[Variable, ...]  # of the tiling data
    members: tuple[Variable, ...]
    resources: tuple[Resource, ...]  # the pipe, queues and buffers
    stages: Mapping[str, Stage]  # a core runs Init(*inputs, *outputs, workspace), then Process()
    list_limit: int = LIST_LIMIT
    in_place: Mapping[str, str] = field(default_factory=dict)  # outputs in an input's memory
    needs_auto_sync: bool = True  # whether it is right only with that
    tiles_empty_calls: bool = False  # whether `tiling` serves a call with no element to write
    # The inputs of one element that stand for a formula's attributes, with those.
    attribute_inputs: Mapping[str, Attribute] = field(default_factory=dict)

    @cached_property
    def syncs_cores(self) -> bool:
        """Whether it has a SyncAll, and so is launched in batch mode."""
        return any(
            isinstance(statement, Call) and statement.instruction is SyncAll
            for stage in self.stages.values()
            for statement in statements(stage.body, into_stages=False)
        )


def statements(block: Block, into_stages: bool = True) -> Iterator[Statement]:
    """Every statement of `block`, at any depth. A stage is entered once."""
    pending, entered = block[::-1], set()
    while pending:
        statement = pending.pop()
        yield statement
        if isinstance(statement, If):
            pending += statement.otherwise[::-1]
        if isinstance(statement, If | Loop | While | Section):
            pending += statement.body[::-1]
        elif isinstance(statement, Invoke) and into_stages and statement.stage not in entered:
            entered.add(statement.stage)
            pending += statement.stage.body[::-1]


def expressions(value: object) -> Iterator[Any]:
    """Every scalar, tensor and variable within an expression or a tuple of them."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending.extend(item)
        elif isinstance(item, Variable):
            yield item
        elif hasattr(item, "op"):
            yield item
            pending.extend(item.args)  # type: ignore[attr-defined]
