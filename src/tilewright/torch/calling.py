"""From an operator's arguments to a program, its tensors and its numbers, and back."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from tilewright.call import tensors
from tilewright.call.formulas import Call, Formula, arrange
from tilewright.call.signature import Arguments
from tilewright.cpu.runtime.native import runtime
from tilewright.errors import ArgumentValueError, GradientError, OperandTypeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Attribute, Kind, Value
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, Op, intern
from tilewright.schedule.specialise import numbers_of
from tilewright.torch import library, programs
from tilewright.torch.outs import check_apart
from tilewright.torch.programs import Program

_MAX_REMEMBERED = 1024
_Bound = tuple[Program, list[float]]  # with the attributes that stay numbers
_remembered: dict[tuple[Graph, bytes | None], _Bound] = {}


def call(formula: Formula, arguments: Arguments) -> Any:
    attributes = {name: _plain(value) for name, value in arguments.attributes.items()}
    arguments = Arguments(_plain(arguments.tensors), attributes, arguments.out)
    inputs = [tensor for tensor in arguments.tensors if tensor is not None]
    graph = formula.graph_for(arguments)
    is_usual = len(inputs) == len(graph.inputs) and all(map(torch.is_tensor, inputs))
    if not is_usual or formula.over_lists or graph.in_place or arguments.out is not None:
        return _call_checked(Call.of(formula, arguments, tensors.outline), arguments)
    try:  # the usual call is checked where it runs
        return arrange(graph, False, _run(_recall(graph, attributes), inputs))
    except OperandTypeError:  # a program has no source lines, so let the formula say it
        Call.of(formula, arguments, tensors.outline).check(graph.bind(attributes))
        raise


def _run(bound: _Bound, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    if any(map(tensors.has_tangent, inputs)):
        raise GradientError("forward-mode autograd is not supported; use backward(), or detach()")
    program, numbers = bound
    return library.run(program, inputs, numbers)


def _recall(graph: Graph, attributes: dict[str, Any]) -> _Bound:
    arrays: list[Any] = []
    key = graph, runtime().describe((), attributes, arrays)
    if (bound := _remembered.get(key)) is None:
        bound = _bind(graph, graph.bind(attributes))
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        if key[1] is not None and not arrays:
            _remembered[key] = bound
    return bound


def _plain(value: Any) -> Any:
    """Under torch.compile a number may be symbolic. Reading it makes the graph depend on it."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    kind = _SYMBOLIC.get(type(value))
    return value if kind is None else kind(value)


_SYMBOLIC = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


def _bind(graph: Graph, values: dict[str, Value], scalars: frozenset[str] = frozenset()) -> _Bound:
    """Choices, flags and axes go into the program's text."""
    numbers = numbers_of(graph, values)
    fixed = tuple(item for item in values.items() if item[0] not in numbers)
    integers = frozenset(name for name, value in numbers.items() if isinstance(value, int))
    return _program(graph, fixed, integers, scalars), programs.as_floats(numbers.values())


@lru_cache(maxsize=_MAX_REMEMBERED)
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


def _call_checked(call: Call, arguments: Arguments) -> Any:
    """For lists, results that go into given tensors, and numbers or NumPy arrays as inputs."""
    graph, values = call.graph, call.graph.bind(arguments.attributes)
    results = call.check(values)
    count = len(results)
    inputs = [each for given in call.given for each in (given if call.over_lists else [given])]
    present = [each for each in inputs if torch.is_tensor(each)]
    _check_written(call, inputs, count)
    device = tensors.common_device(present + [tensor for _, tensor in call.written])
    records = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in present)
    overwritten = {id(tensor) for _, tensor in call.written}

    def as_tensor(value: Any) -> Any:
        if tensors.is_number(value):
            dtype = getattr(torch, dtypes.type_of(value).dtype.name)
            return torch.full((), value, dtype=dtype, device=device)
        if not torch.is_tensor(value):
            return tensors.to_torch(np.array(value, dtypes.native(value.dtype)))
        # The backward pass needs an input as it was.
        return value.clone() if records and id(value) in overwritten else value

    scalars = frozenset(graph.inputs[index] for index in call.numbers)
    typed = _cast_in_place(graph, results[0].dtypes) if results and graph.in_place else graph
    found = _run(_bind(typed, values, scalars), list(map(as_tensor, inputs)))
    for index, out in call.outs.items():
        for position, tensor in enumerate(out.members):
            tensor.copy_(found[index * count + position].detach())
    return call.arrange(found) if arguments.out is None else arguments.out


@lru_cache(maxsize=_MAX_REMEMBERED)
def _cast_in_place(graph: Graph, stored: tuple[dtypes.DType, ...]) -> Graph:
    """A program's results are all new, so those in place must say that they keep their dtype."""

    def cast(roots: tuple[Node, ...]) -> tuple[Node, ...]:
        return tuple(
            intern(Op.CAST, (root,), stored[index].name) if index in graph.in_place else root
            for index, root in enumerate(roots)
        )

    return replace(graph, outputs=cast(graph.outputs), marked=cast(graph.marked))


def _check_written(call: Call, inputs: list[Any], count: int) -> None:
    written = call.written
    for name, tensor in written:
        if not torch.is_tensor(tensor):
            raise ArgumentValueError(
                f"{name} is a NumPy array; for these inputs pass a PyTorch tensor"
            )
    # A result in place, such as a running mean, may stand beside others that have gradients.
    watched = [tensor for _, tensor in written] + ([] if call.graph.in_place else inputs)
    records = torch.is_grad_enabled() and any(getattr(t, "requires_grad", False) for t in watched)
    if written and records:
        raise GradientError(
            "a result in place cannot take part in autograd; call under torch.no_grad()"
            if call.graph.in_place
            else "out= cannot take part in autograd; leave it away, or call under torch.no_grad()"
        )

    def same_result(first: int, second: int) -> bool:
        """Of one output, at two positions of the lists that hold the same tensors."""
        pairs = zip(inputs[first % count :: count], inputs[second % count :: count], strict=True)
        return first // count == second // count and all(a is b for a, b in pairs)

    check_apart(written, same_result)
