"""From an operator's arguments to a program, its tensors and its numbers, and back."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from tilewright.api import tensors
from tilewright.api.calls import Arguments, Call, arrange
from tilewright.cpu.runtime.native import runtime
from tilewright.errors import ArgumentValueError, GradientError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.dtypes import DType
from tilewright.ir.graph import Graph
from tilewright.torch import library, programs
from tilewright.torch.outs import check_apart
from tilewright.torch.programs import Program

_MAX_REMEMBERED = 1024
_Bound = tuple[Program, list[Any]]  # with its float attributes
_remembered: dict[tuple[Graph, bytes | None], _Bound] = {}


def call(graph: Graph, over_lists: bool, arguments: Arguments) -> Any:
    inputs, outs = list(arguments.tensors), list[torch.Tensor]()
    if over_lists or arguments.out is not None or not all(map(torch.is_tensor, inputs)):
        inputs, outs, (program, numbers) = _convert(graph, over_lists, arguments)
    else:  # the usual call, which is checked where it runs
        program, numbers = _recall(graph, arguments.attributes)
    if any(map(tensors.has_tangent, inputs)):
        raise GradientError("forward-mode autograd is not supported; use backward(), or detach()")
    found = library.run(program, inputs, numbers)
    if not outs:
        return arrange(graph, over_lists, found)
    for out, result in zip(outs, found, strict=True):
        out.copy_(result)
    return arguments.out


def _recall(graph: Graph, attributes: dict[str, Any]) -> _Bound:
    arrays: list[Any] = []
    key = graph, runtime().describe((), attributes, arrays)
    if (bound := _remembered.get(key)) is None:
        bound = _bind(graph, _values(graph, attributes), None)
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        if key[1] is not None and not arrays:
            _remembered[key] = bound
    return bound


def _values(graph: Graph, attributes: dict[str, Any]) -> dict[str, Value]:
    return graph.bind({name: _plain(value) for name, value in attributes.items()})


def _plain(value: Any) -> Any:
    """Under torch.compile a number may be symbolic. Reading it makes the graph depend on it."""
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    kind = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}.get(type(value))
    return value if kind is None else kind(value)


def _bind(graph: Graph, values: dict[str, Value], dtype: DType | None) -> _Bound:
    floats = [attribute.name for attribute in graph.attributes if attribute.kind is Kind.NUMBER]
    fixed = tuple(item for item in values.items() if item[0] not in floats)
    return _program(graph, fixed, dtype), [values[name] for name in floats]


@lru_cache(maxsize=_MAX_REMEMBERED)
def _program(graph: Graph, fixed: tuple[tuple[str, Value], ...], dtype: DType | None) -> Program:
    return programs.from_graph(replace(graph, dtype=dtype), dict(fixed))


def _convert(
    graph: Graph, over_lists: bool, arguments: Arguments
) -> tuple[list[torch.Tensor], list[torch.Tensor], _Bound]:
    """For lists, `out`, and inputs that are numbers or NumPy arrays. Gives flat inputs and outs."""
    arguments = arguments._replace(tensors=_plain(arguments.tensors))
    values = _values(graph, arguments.attributes)
    checked = Call.of(graph, over_lists, arguments, tensors.outline)
    results, outs = checked.check(values), checked.given_outs
    inputs = [m for given in arguments.tensors for m in (given if over_lists else [given])]
    if not all(map(torch.is_tensor, outs)):
        raise ArgumentValueError("out is a NumPy array; for these inputs pass a PyTorch tensor")
    present = list(filter(torch.is_tensor, inputs + outs))
    if outs and torch.is_grad_enabled() and any(tensor.requires_grad for tensor in present):
        raise GradientError(
            "out= cannot take part in autograd; leave it away, or call under torch.no_grad()"
        )
    device, dtype = tensors.common_device(present), results[0].dtype

    def same_result(first: int, second: int) -> bool:
        """Of one output, at two positions of the lists that hold the same tensors."""
        count = len(results)
        pairs = zip(inputs[first % count :: count], inputs[second % count :: count], strict=True)
        return first // count == second // count and all(a is b for a, b in pairs)

    check_apart(list(zip(checked.out_labels(), outs, strict=True)), same_result)
    wide = getattr(torch, dtypes.arithmetic_dtype(dtype).name)

    def as_tensor(value: Any) -> Any:
        if tensors.is_number(value):
            return torch.full((), value, dtype=wide, device=device)
        if torch.is_tensor(value):
            return value
        return tensors.to_torch(np.array(value, dtypes.native(value.dtype)))

    # As a tensor, a number would have a say in the result's dtype.
    return (
        list(map(as_tensor, inputs)),
        outs,
        _bind(graph, values, dtype if checked.numbers else None),
    )
