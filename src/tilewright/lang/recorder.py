"""What is noted while a formula runs on stand-ins: its requirements, and what it asks of the call.

A trace is symbolic, and serves every call, until Python needs an answer: a tensor's dtype or
rank, or the value of an attribute or a size for `range` or `if`. The recorder then takes that from
the call at hand, and notes that the trace holds only for calls that give the same answer.
"""

from __future__ import annotations

import linecache
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilewright.errors import FormulaError, ShapeError
from tilewright.ir import marks
from tilewright.ir.attributes import REQUIRED, Kind, Value, infer_attributes
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import RankRequirement, Requirement, Site, python_value_of
from tilewright.ir.nodes import Axes, Node, Op, constant, walk
from tilewright.ir.shapes import Shape
from tilewright.ir.simplify import make
from tilewright.ir.type_rules import RefusedDType
from tilewright.ir.typing import Typing
from tilewright.lang.measuring import Measurer, rank_of, reads_sizes

MAX_NODES = 2000
_MAX_STEPS = 25 * MAX_NODES  # of tracing, which may make nodes that it repeats or never uses
_LANGUAGE = os.path.dirname(__file__) + os.sep


class ArgumentTypes(NamedTuple):
    tensors: Mapping[str, TensorType]
    floats: frozenset[str]  # the attributes that are given as floats


class Facts(NamedTuple):
    """What a trace may ask of a call. It asks lazily, because every answer narrows the trace."""

    absent: frozenset[str]  # the optional tensors that are left out, and attributes that are None
    # The answers to these three become part of the trace's key.
    types: Callable[[], ArgumentTypes]
    value: Callable[[str], Value]
    rank: Callable[[str], int]
    # These two do not. They serve to evaluate guards, which are tested again for each call.
    shape: Callable[[str], Shape]
    peek: Callable[[str], Value]  # an attribute's value

    @property
    def measurer(self) -> Measurer:
        return Measurer(self.shape, self.peek)

    def meet(self, guards: Iterable[Requirement]) -> bool:
        """Whether the call's sizes are among those that a trace was made for."""
        try:
            return all(self.measurer.value(guard.condition) for guard in guards)
        except ShapeError:  # a new trace will get as far as it can, and report it
            return False


@dataclass
class Recorder:
    """The state of one trace. The functions of `lang` find it in `active`."""

    facts: Facts
    reads_types: bool = False
    fixed: dict[str, Value] = field(default_factory=dict)  # the attributes that Python has read
    requirements: list[Requirement] = field(default_factory=list)
    rank_requirements: list[RankRequirement] = field(default_factory=list)
    size_requirements: list[Requirement] = field(default_factory=list)
    guards: list[Requirement] = field(default_factory=list)
    ranks: dict[Node, int] = field(default_factory=dict)  # those that were needed so far
    needs_float: bool = False
    sites: dict[Node, Site] = field(default_factory=dict)
    steps: int = 0
    libraries: tuple[str, ...] = (_LANGUAGE,)  # folders whose lines are not the author's

    def note(self, node: Node) -> None:
        """Remember the author's line, for an error that only a call's dtypes will show."""
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise too_long(f"over {_MAX_STEPS}")
        self.sites.setdefault(node, self._author_site())

    def rank_of(self, node: Node) -> int:
        def read(name: str) -> Value:
            return self.fixed.setdefault(name, self.facts.value(name))

        return rank_of(node, self.ranks, self.facts.rank, read)

    def guarded_value(self, node: Node) -> Any:
        """The value in this call of a node that depends on sizes."""
        value = self.facts.measurer.value(node)
        if not isinstance(value, float):
            value = int(value)  # PyTorch's symbolic integers too
        self.guard(node, value)
        return value

    def guard(self, node: Node, value: float) -> None:
        """The trace serves only the calls in which `node` has this value."""
        line = linecache.getline(*self._author_site()).strip()
        what = "sizes" if reads_sizes(node) else "attributes"
        message = f"`{line}` was traced for other {what}; trace, save or export it for these too"
        if isinstance(value, bool):
            condition = node if value else make(Op.NOT, node)
        elif math.isnan(value):
            condition = make(Op.NOT, make(Op.EQ, node, node))
        else:
            condition = make(Op.EQ, node, constant(value))
        if isinstance(value, float) and value == 0:  # Python can tell -0.0, which equals 0.0
            reciprocal = make(Op.DIV, constant(1.0), node)
            same_sign = make(Op.EQ, reciprocal, constant(math.copysign(math.inf, value)))
            condition = make(Op.AND, condition, same_sign)
        self.guards.append(Requirement(condition, message))

    def python_value(self, node: Node, refusal: FormulaError) -> Any:
        """The value in this call of a node that depends on no tensor."""
        if reads_sizes(node):
            return self.guarded_value(node)
        nodes = walk([node])
        values = {n.value: self.facts.value(n.value) for n in nodes if n.op is Op.ATTRIBUTE}
        if any(isinstance(value, float) for value in values.values()):
            raise refusal  # a trace for each float would never end
        self.fixed |= values
        if node.op is Op.ATTRIBUTE:
            return values[node.value]
        # A choice that is given by name becomes its code. Infinity selects the default arm.
        for switch in (n for n in nodes if n.op is Op.SWITCH):
            if isinstance(choice := values[switch.args[0].value], str):
                codes = dict(zip(switch.value.names, switch.value.codes, strict=True))
                values[switch.args[0].value] = codes.get(choice.lower(), math.inf)
        return python_value_of(node, values)

    def type_of(self, node: Node) -> TensorType:
        """A tensor's own type. Any other value has the dtype that it would have as a result."""
        (node,) = marks.strip([node])
        typing = self._typing(node)
        own = typing.value(node).type
        is_result = node.op is not Op.INPUT and not node.uniform
        return own._replace(dtype=typing.result_dtype(node)) if is_result else own

    def own_type(self, node: Node) -> TensorType:
        """The type that PyTorch would give the value."""
        (node,) = marks.strip([node])
        return self._typing(node).value(node).type

    def _typing(self, node: Node) -> Typing:
        """Types `node` for this call. Of most attributes only the type matters, so 1 stands in."""
        self.reads_types = True
        tensors, floats = self.facts.types()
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
            typing.value(node)
        except RefusedDType as refusal:
            raise FormulaError(str(refusal), refusal.fix) from None
        return typing

    def _author_site(self) -> Site:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(self.libraries):
            frame = frame.f_back
        return frame.f_code.co_filename, frame.f_lineno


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
