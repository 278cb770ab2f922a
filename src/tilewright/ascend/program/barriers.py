"""Writes into a kernel the ordering that automatic synchronisation would give it.

That is a barrier between two vector instructions that may touch the same memory, and flags around
the scalar pipe's accesses to UB. The kernel is then right whichever way it is compiled.

Each function is treated alone, so that its code does not depend on its callers: on entry, after a
call and at the top of a loop, any vector work may still be running.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions.control import Control, PipeBarrier, SetFlag, WaitFlag
from tilewright.ascend.isa.instructions.scalar_access import GetValue, SetValue
from tilewright.ascend.isa.operands import HardEvent, Pipe
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.program import (
    Block,
    Call,
    If,
    Invoke,
    Loop,
    Stage,
    While,
    statements,
)
from tilewright.ascend.program.scalars import Variable, as_scalar
from tilewright.ascend.program.tensors import Resource, Tensor

_FREE_EVENT = constant("FREE_EVENT", 0, "no queue uses an event of the scalar pipe")
_UNKNOWN = None  # the buffer of a parameter or a member, which may be any
_Buffers = frozenset[Resource | None]


class _Accesses(NamedTuple):
    """The buffers that some vector work reads, and those that it writes."""

    reads: _Buffers = frozenset()
    writes: _Buffers = frozenset()

    def joined(self, other: _Accesses) -> _Accesses:
        return _Accesses(self.reads | other.reads, self.writes | other.writes)

    def conflicts_with(self, other: _Accesses) -> bool:
        touched = other.reads | other.writes
        return _may_overlap(self.writes, touched) or _may_overlap(self.reads, other.writes)


_ANYTHING = _Accesses(writes=frozenset([_UNKNOWN]))


def _may_overlap(a: _Buffers, b: _Buffers) -> bool:
    return bool(a and b and (a & b or _UNKNOWN in a | b))


def add_barriers(stage: Stage, chip: Chip) -> None:
    stage.body[:], _ = _Ordering(chip).block(stage.body, _ANYTHING)


def is_vector_call(statement: object) -> bool:
    if not isinstance(statement, Call) or isinstance(statement.instruction, Control):
        return False
    return statement.instruction not in (GetValue, SetValue) and _is_within_ub(statement)


def _is_within_ub(call: Call) -> bool:
    return all(arg.is_local for arg in call.args if isinstance(arg, Tensor))


class _Ordering:
    def __init__(self, chip: Chip) -> None:
        self._has_flags = chip.architecture in SetFlag.dtypes
        self._orders_itself = Pipe.V in chip.traits.core.in_order
        self._buffers: dict[Variable, Resource] = {}

    def block(self, block: Block, running: _Accesses) -> tuple[Block, _Accesses]:
        """The block with barriers, and the vector work that may still be running at its end."""
        ordered: Block = []
        for statement in block:
            match statement:
                case Call():
                    calls, running = self._call(statement, running)
                    ordered += calls
                    continue
                case If(condition, body, otherwise):
                    body, after_body = self.block(body, running)
                    otherwise, after_otherwise = self.block(otherwise, running)
                    statement = If(condition, body, otherwise)
                    running = after_body.joined(after_otherwise)
                case Invoke() | Loop() | While():
                    if any(map(is_vector_call, statements([statement]))):
                        running = _ANYTHING
                    if not isinstance(statement, Invoke):
                        statement = statement._replace(body=self.block(statement.body, running)[0])
            ordered.append(statement)
        return ordered, running

    def _call(self, call: Call, running: _Accesses) -> tuple[Block, _Accesses]:
        if is_vector_call(call):
            own = self._accesses(call)
            if running.conflicts_with(own) and not self._orders_itself:
                return [Call(PipeBarrier, (Pipe.V,), call.site), call], own
            return [call], running.joined(own)
        if call.instruction in (GetValue, SetValue) and _is_within_ub(call):
            before, after = self._fence(HardEvent.V_S, call), self._fence(HardEvent.S_V, call)
            return [*before, call, *after], running
        if call.instruction is PipeBarrier and call.args[0] in (Pipe.V, Pipe.ALL):
            return [call], _Accesses()
        if call.result is not None and isinstance(call.args[0], Resource):
            self._buffers[call.result] = call.args[0]
        return [call], running

    def _fence(self, event: HardEvent, call: Call) -> Block:
        if not self._has_flags:
            return [Call(PipeBarrier, (Pipe.ALL,), call.site)]
        return [
            Call(each, (event, as_scalar(_FREE_EVENT)), call.site) for each in (SetFlag, WaitFlag)
        ]

    def _accesses(self, call: Call) -> _Accesses:
        """A tensor that is not named as a source counts as written."""
        reads: set[Resource | None] = set()
        writes: set[Resource | None] = set()
        for (name, _), arg in zip(call.instruction.parameters, call.args, strict=False):
            if isinstance(arg, Tensor):
                (reads if name.startswith("src") else writes).add(self._buffer_of(arg))
        return _Accesses(frozenset(reads), frozenset(writes))

    def _buffer_of(self, tensor: Any) -> Resource | None:
        while isinstance(tensor, Tensor):
            tensor = tensor.args[0]
        return self._buffers.get(tensor, _UNKNOWN)
