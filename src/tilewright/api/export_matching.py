"""Matches an operator to a prototype by position, and gives a formula the prototype's names.

The renamed formula is traced, lowered and printed as any other, so the prototype's names reach the
kernel's queues and the host's messages too.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from tilewright.ascend.export import options
from tilewright.ascend.export.options import Prescribed
from tilewright.ascend.export.prototype import Prototype
from tilewright.ascend.load.project import same_name
from tilewright.call.formulas import Formula
from tilewright.call.signature import Parameter, Signature
from tilewright.errors import Error, ExportError
from tilewright.ir.attributes import REQUIRED, Attribute, Kind
from tilewright.ir.graph import Graph, Requirement
from tilewright.ir.nodes import Node, Op, intern
from tilewright.ir.simplify import substitute
from tilewright.lang.recorder import ArgumentTypes, Facts
from tilewright.lang.source import Source

# The types under which callers can pass an attribute that is read when the operator runs.
_TYPES = {
    Kind.NUMBER: (options.FLOAT, options.INT, options.BOOL),
    Kind.FLAG: (options.BOOL, options.INT),
    Kind.CHOICE: (options.INT, options.STRING, options.BOOL),
    Kind.AXES: (options.INT, options.INTS),
}


@dataclass(frozen=True)
class Match:
    prototype: Prototype
    own: Signature  # the operator's
    names: Mapping[str, str]  # the prototype's name for each of the operator's parameters
    attribute_inputs: tuple[int, ...]  # the prototype's inputs that stand for attributes

    @staticmethod
    def of(prototype: Prototype, own: Signature, is_formula: bool) -> Match:
        """Refuses what differs in the number or the kind of its parameters."""
        spare = len(prototype.inputs) - len(own.inputs)
        if spare < 0 or (spare and not (is_formula and own.attributes)):
            raise _count_mismatch(prototype, own, "inputs", prototype.inputs, own.inputs)
        if len(prototype.outputs) != len(own.outputs):
            raise _count_mismatch(prototype, own, "outputs", prototype.outputs, own.outputs)
        if len(prototype.attributes) + spare != len(own.attributes):
            what = "inputs" if spare else "attributes"
            raise _count_mismatch(
                prototype, own, what, getattr(prototype, what), getattr(own, what)
            )
        stand_ins = _attribute_inputs(prototype, own, spare)
        tensors = [each for at, each in enumerate(prototype.inputs) if at not in stand_ins]
        others = [each.name for each in own.attributes if each.name not in stand_ins.values()]
        names = dict(zip(own.input_names, (each.name for each in tensors), strict=True))
        names |= zip(others, (each.name for each in prototype.attributes), strict=True)
        names |= {name: prototype.inputs[at].name for at, name in stand_ins.items()}
        match = Match(prototype, own, names, tuple(sorted(stand_ins)))
        for theirs, ours in zip(tensors, own.inputs, strict=True):
            match._check_tensor(theirs, ours, is_input=True)
        for theirs, ours in zip(prototype.outputs, own.outputs, strict=True):
            match._check_tensor(theirs, ours, is_input=False)
        if 0 in stand_ins and own.inputs[0].is_list:
            raise match.refusal("its first input must be a list, as the operator's is")
        for each in (prototype.inputs[at] for at in stand_ins):
            if each.is_list or each.optional:
                raise match.refusal(
                    f"{each.name} is {'a list' if each.is_list else 'optional'}, so it cannot "
                    "stand for an attribute; make it a tensor of the formula"
                )
        return match

    def refusal(self, problem: str) -> ExportError:
        return self.prototype.mismatch(self.own, problem)

    @property
    def tensors(self) -> list[Parameter]:
        """The prototype's inputs that are tensors to the operator too."""
        inputs = enumerate(self.prototype.inputs)
        return [each for at, each in inputs if at not in self.attribute_inputs]

    def _check_tensor(self, theirs: Parameter, ours: Parameter, is_input: bool) -> None:
        if theirs.is_list != ours.is_list:
            problem = (
                f"{theirs.name} is a list, but {ours.name} is one tensor; use tw.foreach"
                if theirs.is_list
                else f"{theirs.name} is one tensor, but {ours.name} is a list"
            )
            raise self.refusal(problem)
        if is_input and theirs.optional and not ours.optional:
            raise self.refusal(
                f"{theirs.name} is optional, but {ours.name} is not; give it the default None"
            )

    def check_attribute(self, declared: Prescribed, use: Attribute) -> None:
        """`use` is the attribute as one of the operator's traces reads it."""
        types = _TYPES.get(use.kind, (declared.type,))
        if use.kind is Kind.CHOICE and not use.names:
            types = (options.INT, options.BOOL)
        if declared.type not in types:
            raise self.refusal(
                f"{declared.name} is declared as {declared.type.method}, but the operator reads it "
                f"as {use.expects}, which takes {' or '.join(each.method for each in types)}"
            )
        if use.kind in _TYPES and declared.default is not REQUIRED:
            try:
                use.parse(_as_read(declared, use.default))
            except Error as error:
                raise self.refusal(f"the default of {declared.name}: {error}") from None

    def renamed(self, formula: Formula) -> Formula:
        """With the prototype's names and defaults. Attributes that tensors stand for come last."""
        source, names = formula.source, self.names
        old = {new: name for name, new in names.items()}
        defaults = {
            each.name: _as_read(each, source.defaults[old[each.name]])
            for each in self.prototype.attributes
        }
        defaults |= {self.prototype.inputs[at].name: REQUIRED for at in self.attribute_inputs}
        outputs = tuple(each.name for each in self.prototype.outputs)

        @cache
        def rename(graph: Graph) -> Graph:
            return _renamed_graph(graph, names, defaults, outputs)

        def graph_for(facts: Facts) -> Graph:
            def types() -> ArgumentTypes:
                tensors, floats = facts.types()
                given = {old[name]: each for name, each in tensors.items()}
                return ArgumentTypes(given, frozenset(old[name] for name in floats))

            absent = frozenset(old[name] for name in facts.absent)
            renamed = Facts(
                absent,
                types,
                lambda name: facts.value(names[name]),
                lambda name: facts.rank(names[name]),
                lambda name: facts.shape(names[name]),
                lambda name: facts.peek(names[name]),
            )
            return rename(source.graph_for(renamed))

        # A list cannot be declared optional. It is left out by passing it empty.
        optional = frozenset(
            each.name
            for each in self.tensors
            if old[each.name] in source.optional and (each.optional or each.is_list)
        )
        tensors = tuple(each.name for each in self.tensors)
        derived = Source(source.name, tensors, optional, defaults, graph_for)
        return Formula.of(derived, formula.over_lists, outputs)


def _count_mismatch(
    prototype: Prototype, own: Signature, what: str, theirs: Any, ours: Any
) -> ExportError:
    return prototype.mismatch(
        own,
        f"the number of {what} is {len(theirs)} there and {len(ours)} here; they are matched by "
        "position, so give the operator the same ones, in that order",
    )


def _attribute_inputs(prototype: Prototype, own: Signature, count: int) -> dict[int, str]:
    """Which attribute each of the prototype's `count` spare inputs stands for.

    An input with an attribute's name stands for it. Then the last inputs stand for the first
    attributes, but for those that the prototype has as attributes under the same name.
    """
    found: dict[int, str] = {}
    for at, each in enumerate(prototype.inputs):
        free = (a.name for a in own.attributes if a.name not in found.values())
        name = next((name for name in free if same_name(name, each.name)), None)
        if name and len(found) < count:
            found[at] = name
    places = [at for at in range(len(prototype.inputs)) if at not in found]
    names = [each.name for each in own.attributes if each.name not in found.values()]
    names.sort(key=lambda name: any(same_name(name, each.name) for each in prototype.attributes))
    return found | dict(zip(places[len(places) - count + len(found) :], names, strict=False))


def _as_read(declared: Prescribed, own: Any) -> Any:
    """The default to trace with. If none is declared, it is the operator's `own`, if that suits."""
    value = declared.default
    if value is REQUIRED or (value is None and own is not None and own is not REQUIRED):
        if isinstance(own, int | float) and not isinstance(own, bool):
            if declared.type is options.FLOAT:
                return float(own)
            return int(own) if float(own).is_integer() else REQUIRED
        return REQUIRED if own is None else own
    is_nan = isinstance(value, float) and math.isnan(value)
    if value is None or (own is None and (is_nan or value == declared.type.none)):
        return None if own is None else declared.unstated
    # Only a formula's own flag takes True. A number or a choice takes 1.
    return int(value) if isinstance(value, bool) and not isinstance(own, bool) else value


def _renamed_graph(
    graph: Graph, names: Mapping[str, str], defaults: Mapping[str, Any], outputs: tuple[str, ...]
) -> Graph:
    leaves = {node: intern(Op.INPUT, value=names[node.value]) for node in graph.input_nodes}
    leaves |= {a.node: intern(Op.ATTRIBUTE, value=names[a.name]) for a in graph.attributes}

    def moved(node: Node) -> Node:
        return substitute([node], leaves)[0]

    def conditions(requirements: tuple[Requirement, ...]) -> tuple[Requirement, ...]:
        return tuple(each._replace(condition=moved(each.condition)) for each in requirements)

    attributes = {names[each.name]: each for each in graph.attributes}
    return replace(
        graph,
        inputs=tuple(names[name] for name in graph.inputs),
        attributes=tuple(
            replace(attributes[name], name=name, default=each) for name, each in defaults.items()
        ),
        outputs=substitute(graph.outputs, leaves),
        requirements=conditions(graph.requirements),
        size_requirements=conditions(graph.size_requirements),
        guards=conditions(graph.guards),
        rank_requirements=tuple(
            r._replace(tensor=moved(r.tensor)) for r in graph.rank_requirements
        ),
        marked=(),
        output_names=outputs,
        scalars=frozenset(names[name] for name in graph.scalars),
        sites=dict(zip(substitute(graph.sites, leaves), graph.sites.values(), strict=True)),
    )
