"""From an operator's arguments to a program, its tensors and its numbers, and back.

The usual call has one tensor for each input and wants new results. It is checked where it runs,
and a later one with the same dtypes, shapes and attributes, floats aside, goes straight to its
program. Any other call is checked here, once for each set of dtypes and shapes, so that a list
costs little for each member. Results for `out`, or in place, are computed into new tensors and
then copied.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch

from tilewright.call import tensors
from tilewright.call.formulas import Call, Formula, arrange
from tilewright.call.signature import Arguments
from tilewright.errors import GradientError, OperandTypeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Attribute, Kind, Value
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, Op, intern
from tilewright.schedule.specialise import numbers_of
from tilewright.torch import library, outs, programs
from tilewright.torch.memo import Memo
from tilewright.torch.programs import Program
from tilewright.torch.sharded import is_sharded

_LITERALS = frozenset({int, float, bool, str, type(None)})  # whose repr tells all about them
_SYMBOLIC = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
_outline = attrgetter("dtype", "shape", "device")


class _Bound(NamedTuple):
    program: Program
    numbers: list[float]


class _Usual(NamedTuple):
    """An earlier usual call."""

    graph: Graph
    attributes: str  # their repr, in which 0.0 and -0.0 differ
    bound: _Bound
    serves_any_floats: bool  # whether the graph holds for other values of its float attributes


class _Checked(NamedTuple):
    """What checking a call's dtypes, shapes and devices has found."""

    program: Program
    device: torch.device


class TorchCaller:
    """The calls of one operator that need PyTorch: for autograd, a tracer, a device or a mesh."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self._usual = Memo[_Usual]()
        self._checked = Memo[_Checked]()

    def repeat(self, arguments: Arguments) -> Any:
        """The short way for a usual call like an earlier one. None if it must go the long one."""
        inputs = [tensor for tensor in arguments.tensors if tensor is not None]
        known = self._usual.get(_usual_key(arguments, inputs))
        if known is None or tensors.in_forward_mode(torch):
            return None
        graph, attributes, bound, serves_any_floats = known
        if repr(arguments.attributes) != attributes:  # a new float, such as a learning rate
            if not serves_any_floats:
                return None
            bound = _bind(graph, graph.bind(arguments.attributes))
        return arrange(graph, False, library.run_unwatched(bound.program, inputs, bound.numbers))

    def call(self, arguments: Arguments) -> Any:
        formula = self._formula
        attributes = {name: _plain(value) for name, value in arguments.attributes.items()}
        arguments = Arguments(_plain(arguments.tensors), attributes, arguments.out)
        inputs = [tensor for tensor in arguments.tensors if tensor is not None]
        graph = formula.graph_for(arguments)
        is_usual = len(inputs) == len(graph.inputs) and all(map(torch.is_tensor, inputs))
        if not is_usual or formula.over_lists or graph.in_place or arguments.out is not None:
            return self._call_checked(arguments)
        bound = _bind(graph, graph.bind(attributes))
        try:
            results = _run(bound, inputs)
        except OperandTypeError:  # a program has no source lines, so let the formula say it
            Call.of(formula, arguments, tensors.outline).check(graph.bind(attributes))
            raise
        if not any(tensor.is_meta for tensor in inputs):
            known = _Usual(graph, repr(attributes), bound, _serves_any_floats(graph))
            self._usual.put(_usual_key(arguments, inputs), known)
        return arrange(graph, False, results)

    def _call_checked(self, arguments: Arguments) -> Any:
        """For lists, results that go into given tensors, and numbers or NumPy arrays as inputs."""
        call = Call.of(self._formula, arguments, see=lambda name, tensor, written: tensor)
        values = call.graph.bind(arguments.attributes)
        inputs: list[Any] = [tensor for members in call.inputs for tensor in members]
        written = [tensor for out in call.outs.values() for tensor in out.members]
        bound, key = _bind(call.graph, values), None
        if all_tensors := _are_eager_tensors(inputs + written):
            lengths = tuple(map(len, [*call.inputs, *(out.members for out in call.outs.values())]))
            outlines = tuple(map(_outline, inputs + written))
            key = (
                call.graph,
                bound.program,
                bound.program.plan_key(bound.numbers),
                lengths,
                outlines,
            )
        if (checked := self._checked.get(key)) is None:
            checked = self._check(arguments, values, inputs + written)
            self._checked.put(key, checked)
        if written:
            outs.check(call, inputs, written)
            inputs = outs.kept_for_backward(inputs, written)
        if not all_tensors:
            inputs = [_as_tensor(value, checked.device) for value in inputs]
        found = _run(_Bound(checked.program, bound.numbers), inputs)
        outs.fill(call, found)
        return call.arrange(found) if arguments.out is None else arguments.out

    def _check(self, arguments: Arguments, values: dict[str, Value], given: list[Any]) -> _Checked:
        call = Call.of(self._formula, arguments, tensors.outline)
        graph, results = call.graph, call.check(values)
        outs.refuse_arrays(call)
        device = tensors.common_device([each for each in given if torch.is_tensor(each)])
        scalars = frozenset(graph.inputs[index] for index in call.numbers)
        if results and graph.in_place:
            graph = _cast_in_place(graph, results[0].dtypes)
        return _Checked(_bind(graph, values, scalars).program, device)


def _usual_key(arguments: Arguments, inputs: list[Any]) -> Hashable:
    """All about a usual call but its floats and its memory. None if it is not remembered."""
    given, attributes, out = arguments
    if out is not None or not tensors.is_ordinary(inputs):
        return None
    if not all(map(_is_literal, attributes.values())):
        return None
    settings = {name: float if type(each) is float else each for name, each in attributes.items()}
    return repr(settings), *[None if each is None else _outline(each) for each in given]


def _serves_any_floats(graph: Graph) -> bool:
    """False if the trace has read a float, or has branched on what may be one."""
    return not graph.guards and not any(isinstance(a.traced, float) for a in graph.attributes)


def _are_eager_tensors(values: list[Any]) -> bool:
    """Whether all are ordinary tensors or DTensors, so that no size is symbolic."""
    if tensors.is_ordinary(values):
        return True
    return not tensors.is_watched(torch) and all(map(is_sharded, values))


def _is_literal(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_literal, value))
    return type(value) in _LITERALS


def _run(bound: _Bound, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    if tensors.in_forward_mode(torch) and any(map(tensors.has_tangent, inputs)):
        raise GradientError("forward-mode autograd is not supported; use backward(), or detach()")
    return library.run(bound.program, inputs, bound.numbers)


def _as_tensor(value: Any, device: torch.device) -> Any:
    """An input that may be a number or a NumPy array."""
    if tensors.is_number(value):
        dtype = getattr(torch, dtypes.type_of(value).dtype.name)
        return torch.full((), value, dtype=dtype, device=device)
    if torch.is_tensor(value):
        return value
    return tensors.to_torch(np.array(value, dtypes.native(value.dtype)))


def _plain(value: Any) -> Any:
    """Under torch.compile a number may be symbolic. Reading it makes the graph depend on it."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    kind = _SYMBOLIC.get(type(value))
    return value if kind is None else kind(value)


def _bind(graph: Graph, values: dict[str, Value], scalars: frozenset[str] = frozenset()) -> _Bound:
    """Choices, flags and axes go into the program's text."""
    numbers = numbers_of(graph, values)
    fixed = tuple(item for item in values.items() if item[0] not in numbers)
    integers = frozenset(name for name, value in numbers.items() if isinstance(value, int))
    return _Bound(_program(graph, fixed, integers, scalars), programs.as_floats(numbers.values()))


@lru_cache(maxsize=1024)
def _program(
    graph: Graph,
    fixed: tuple[tuple[str, Value], ...],
    integers: frozenset[str],
    scalars: frozenset[str],
) -> Program:
    values = dict(fixed)
    attributes = tuple(
        Attribute(
            name, Kind.FIXED if name in values else Kind.NUMBER, keeps_integers=name in integers
        )
        for name in (attribute.name for attribute in graph.attributes)
    )
    return programs.from_graph(replace(graph, attributes=attributes, scalars=scalars), values)


@lru_cache(maxsize=1024)
def _cast_in_place(graph: Graph, stored: tuple[dtypes.DType, ...]) -> Graph:
    """A program's results are all new, so those in place must say that they keep their dtype."""

    def cast(roots: tuple[Node, ...]) -> tuple[Node, ...]:
        return tuple(
            intern(Op.CAST, (root,), stored[index].name) if index in graph.in_place else root
            for index, root in enumerate(roots)
        )

    return replace(graph, outputs=cast(graph.outputs), marked=cast(graph.marked))
