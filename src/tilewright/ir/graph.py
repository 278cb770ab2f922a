"""`Graph`: a traced formula, with its parameters and what it requires of a call.

Its nodes have no dtypes, and its attributes are leaves. `bind` checks a call's attribute values,
and `specialise` puts them in the place of those leaves.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tilewright.errors import ArgumentValueError, Error
from tilewright.ir import dtypes
from tilewright.ir.attributes import Attribute, Kind, Value, parse_attributes, value_node
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.nodes import INDEX_RESULTS, Node, Op, has_movement, intern, listing, walk
from tilewright.ir.simplify import make, rewrite, substitute
from tilewright.ir.sizing import python_op
from tilewright.ir.typing import Typing

Site = tuple[str, int]  # a file and a line


class Requirement(NamedTuple):
    """A condition on attributes or sizes that every call must meet."""

    condition: Node
    message: str


class RankRequirement(NamedTuple):
    tensor: Node
    ranks: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    """A formula for every rank, size, dtype and attribute that its trace did not read."""

    name: str
    inputs: tuple[str, ...]  # without the optional tensors that were left out
    attributes: tuple[Attribute, ...]
    outputs: tuple[Node, ...]
    returns_tuple: bool = False
    requirements: tuple[Requirement, ...] = ()
    rank_requirements: tuple[RankRequirement, ...] = ()
    marked: tuple[Node, ...] = ()  # the outputs with their named gradients; see `marks`
    dtype: DType | None = None  # of all results, where the type rules must not decide it
    output_names: tuple[str, ...] = ()  # if the author named them; an input's means in place
    needs_float: bool = False  # whether a call without a float tensor is refused
    scalars: frozenset[str] = frozenset()  # the tensors that stand for Python numbers
    sites: Mapping[Node, Site] = field(default_factory=dict)  # where the author wrote each node
    size_requirements: tuple[Requirement, ...] = ()
    guards: tuple[Requirement, ...] = ()  # on sizes that Python read; others have their own trace

    @cached_property
    def input_nodes(self) -> tuple[Node, ...]:
        return tuple(intern(Op.INPUT, value=name) for name in self.inputs)

    @cached_property
    def in_place(self) -> dict[int, int]:
        """For each result that is written into an input, the position of that input."""
        names = enumerate(self.output_names)
        return {result: self.inputs.index(name) for result, name in names if name in self.inputs}

    @cached_property
    def moves_data(self) -> bool:
        return has_movement(self.outputs)

    @cached_property
    def reads_indices(self) -> bool:
        """Whether a call can meet an index that is out of range. A sort's own never are."""
        indexing = (node for node in walk(self.outputs) if node.op in (Op.GATHER, Op.SCATTER))
        return any(not _is_own_order(node) for node in indexing)

    def __str__(self) -> str:
        return listing(self.outputs)

    def bind(self, given: Mapping[str, Any]) -> dict[str, Value]:
        """Check a call's attributes, and fill in the defaults."""
        values = parse_attributes(self.name, self.attributes, given)
        for condition, message in self.requirements:
            if not value_of(condition, values):
                culprits = self._culprits(condition, values)
                raise ArgumentValueError(f"{culprits} is not valid for {self.name}; {message}")
        return values

    def sample_values(self) -> dict[str, Value]:
        """Enough for typing: each attribute's default, or else some value of its kind."""
        values: dict[str, Value] = {}
        for each in self.attributes:
            try:
                values[each.name] = each.parse(each.default)
            except Error:
                values[each.name] = each.parse(_any_valid_value(each))
        return values

    def _culprits(self, condition: Node, values: Mapping[str, Value]) -> str:
        """The attributes behind a failed requirement, with their values, for a message.

        A condition that Python decided while tracing names none, so all that Python read are given.
        """
        tested = set(walk([condition]))
        culprits = [each for each in self.attributes if each.node in tested]
        spelled = []
        for each in culprits or [each for each in self.attributes if each.kind is Kind.FIXED]:
            value = values[each.name]
            is_float = isinstance(each.default, float) and isinstance(value, int)
            spelled.append(f"{each.name}={value!r}{'.0' * is_float}")
        return ", ".join(spelled) or "this call"

    def specialise(
        self, values: Mapping[str, Value], numbers: bool = False, roots: Sequence[Node] = ()
    ) -> tuple[Node, ...]:
        """The outputs (or `roots`) with choices, flags and axes filled in, and maybe `numbers`."""
        leaves = {
            attribute.node: value_node(values[attribute.name])
            for attribute in self.attributes
            if numbers or attribute.kind is not Kind.NUMBER
        }
        return substitute(roots or self.outputs, leaves)


def _any_valid_value(attribute: Attribute) -> Value:
    match attribute.kind:
        case Kind.NUMBER:
            return 1.0
        case Kind.FLAG:
            return True
        case Kind.CHOICE:
            return attribute.codes[0] if attribute.codes else 0
    return attribute.traced


def _is_own_order(node: Node) -> bool:
    """Whether it indexes a tensor by that tensor's own argsort or argmax, along the same axis."""
    index = node.args[-1]
    is_index = index.op in INDEX_RESULTS and index.value.axis == node.value.axis
    return is_index and index.args[0] is node.args[0]


def value_of(node: Node, values: Mapping[str, Value]) -> Any:
    """What a node that depends on no tensor comes to, as a Python number."""
    if node.op is Op.CONSTANT:
        return node.value
    typing = Typing({"": TensorType(dtypes.float64, 0)}, {})  # as beside a float64 tensor
    value = typing.value(_filled_in(node, values))
    typed = value.to(dtypes.float64 if dtypes.is_float(value.dtype) else value.dtype)
    return typed.value


def python_value_of(node: Node, values: Mapping[str, Value]) -> Any:
    """As `value_of`, for Python's own use, as in `if flags & 2`: `& | ~` are Python's."""

    def as_in_python(old: Node, args: tuple[Node, ...]) -> Node | None:
        return make(python_op(old), *args, value=old.value) if args else None

    (rewritten,) = rewrite([_filled_in(node, values)], as_in_python)
    return value_of(rewritten, {})


def _filled_in(node: Node, values: Mapping[str, Value]) -> Node:
    leaves = {n: value_node(values[n.value]) for n in walk([node]) if n.op is Op.ATTRIBUTE}
    return substitute([node], leaves)[0]
