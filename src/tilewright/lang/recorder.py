"""What is noted while a formula runs on stand-ins: its requirements, and what it asks of the call.

A trace is symbolic, and serves every call, until Python needs an answer: a tensor's dtype, or an
attribute's value for `range` or `if`. The recorder then takes that from the call at hand, and
notes that the trace holds only for calls that give the same answer.
"""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilewright.errors import FormulaError
from tilewright.ir import marks
from tilewright.ir.attributes import REQUIRED, Kind, Value, infer_attributes
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import RankRequirement, Requirement, Site, value_of
from tilewright.ir.nodes import Axes, Node, Op, walk
from tilewright.ir.type_rules import RefusedDType
from tilewright.ir.typing import Typing

MAX_NODES = 2000
_MAX_STEPS = 25 * MAX_NODES  # of tracing, which may make nodes that it repeats or never uses
_LANGUAGE = os.path.dirname(__file__) + os.sep


class ArgumentTypes(NamedTuple):
    tensors: Mapping[str, TensorType]
    floats: frozenset[str]  # the attributes that are given as floats


class Facts(NamedTuple):
    """What a trace may ask of a call. It asks lazily, because every answer narrows the trace."""

    absent: frozenset[str]  # the optional tensors that are left out, and attributes that are None
    types: Callable[[], ArgumentTypes]
    value: Callable[[str], Value]


@dataclass
class Recorder:
    facts: Facts
    reads_types: bool = False
    fixed: dict[str, Value] = field(default_factory=dict)  # the attributes that Python has read
    requirements: list[Requirement] = field(default_factory=list)
    rank_requirements: list[RankRequirement] = field(default_factory=list)
    needs_float: bool = False
    sites: dict[Node, Site] = field(default_factory=dict)
    steps: int = 0

    def note(self, node: Node) -> None:
        """Remember the author's line, for an error that only a call's dtypes will show."""
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise too_long(f"over {_MAX_STEPS}")
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(_LANGUAGE):
            frame = frame.f_back
        self.sites.setdefault(node, (frame.f_code.co_filename, frame.f_lineno))

    def python_value(self, node: Node, refusal: FormulaError) -> Any:
        """The value in this call of a node that depends on no tensor."""
        nodes = walk([node])
        values = {n.value: self.facts.value(n.value) for n in nodes if n.op is Op.ATTRIBUTE}
        if any(isinstance(value, float) for value in values.values()):
            raise refusal  # a trace for each float would never end
        self.fixed |= values
        if node.op is Op.ATTRIBUTE:
            return values[node.value]
        for switch in (n for n in nodes if n.op is Op.SWITCH):
            if isinstance(choice := values[switch.args[0].value], str):
                codes = dict(zip(switch.value.names, switch.value.codes, strict=True))
                values[switch.args[0].value] = codes.get(choice.lower(), math.inf)
        return value_of(node, values)

    def type_of(self, node: Node) -> TensorType:
        """A tensor's own type. Any other value has the dtype that it would have as a result."""
        self.reads_types = True
        tensors, floats = self.facts.types()
        (node,) = marks.strip([node])
        names = [n.value for n in walk([node]) if n.op is Op.ATTRIBUTE]
        samples: dict[str, Any] = {}
        for attribute in infer_attributes(dict.fromkeys(names, REQUIRED), [node]):
            name = attribute.name
            if attribute.kind is Kind.CHOICE:  # the arms may differ in dtype
                self.fixed[name] = self.facts.value(name)
                samples[name] = attribute.parse(self.fixed[name])
            else:
                number = 1.0 if name in floats else 1
                samples[name] = Axes(()) if attribute.kind is Kind.AXES else number
        typing = Typing(tensors, samples)
        try:
            own = typing.value(node).type
        except RefusedDType as refusal:
            raise FormulaError(str(refusal), refusal.fix) from None
        is_result = node.op is not Op.INPUT and not node.uniform
        return own._replace(dtype=typing.result_dtype(node)) if is_result else own


def too_long(count: object) -> FormulaError:
    return FormulaError(
        f"the formula has {count} operations, above the limit of {MAX_NODES}",
        "split it into several operators",
    )


active: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def current(what: str) -> Recorder:
    if (recorder := active.get()) is None:
        raise FormulaError(f"{what} stands outside a formula", "move it into the operator")
    return recorder
