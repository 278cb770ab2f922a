"""A program: a graph in text form, and how to check it and run it on the CPU.

It is what PyTorch's side works with, since the custom operator can carry only text, tensors and
floats. Choices, flags and axes are filled into the text. The other attributes are its `numbers`.
Tensors come flat: all those of the first parameter, then those of the second. With one of each it
is a plain call, and with more it is a call on lists. Results are flat in the same way.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from tilewright.call import tensors
from tilewright.call.formulas import Call, Formula, Result
from tilewright.call.signature import Arguments
from tilewright.cpu import dlpack
from tilewright.cpu.caller import CpuCaller
from tilewright.cpu.free_attributes import free_attributes
from tilewright.cpu.runtime.native import runtime
from tilewright.ir import serial
from tilewright.ir.attributes import Value
from tilewright.ir.gradient import gradient
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, walk
from tilewright.ir.ops import Rule
from tilewright.schedule.specialise import specialise
from tilewright.torch import strides

_KEEPS_LAYOUT = "keeps_layout"  # in the text: results are laid out as in an eager call

runtime().find_openmp(torch._C.__file__)


class Program:
    """Get one from `load` or `from_graph`, so that equal texts share their plans."""

    def __init__(self, text: str) -> None:
        self.text, self.graph = text, serial.loads(text)
        # A program saved without this key was traced with contiguous results, and relies on them.
        # A formula that moves data has them too.
        self.keeps_layout = _KEEPS_LAYOUT in json.loads(text) and not self.graph.moves_data
        self._names = [attribute.name for attribute in self.graph.attributes]
        self._integers = [each.name for each in self.graph.attributes if each.keeps_integers]
        self._plain, self._over_lists = (
            CpuCaller(Formula.of_graph(self.graph, over_lists), in_openmp=True)
            for over_lists in (False, True)
        )

    def values(self, numbers: Sequence[float]) -> dict[str, Any]:
        """The attributes by name, from what `as_floats` made of them."""
        values: dict[str, Any] = dict(zip(self._names, map(float, numbers), strict=False))
        for place, name in enumerate(self._integers, len(values)):
            values[name] = int(values[name]) + int(numbers[place])
        return values

    def plan_key(self, numbers: Sequence[float]) -> tuple[str, ...]:
        """The numbers that checks and plans depend on, as text, in which 0.0 and -0.0 differ.

        Mostly there are none, so a new learning rate finds the plan of the last one.
        """
        free = free_attributes(self.graph)
        return tuple(repr(each) for name, each in self.values(numbers).items() if name not in free)

    def by_parameter(self, flat: Sequence[torch.Tensor]) -> tuple[list[torch.Tensor], ...]:
        count = len(self.graph.inputs)
        length = len(flat) // count
        return tuple(list(flat[index * length : (index + 1) * length]) for index in range(count))

    def by_position(self, flat: Sequence[torch.Tensor]) -> list[tuple[torch.Tensor, ...]]:
        """For each position of the lists, its tensor of each parameter."""
        return list(zip(*self.by_parameter(flat), strict=True))

    def check(self, flat: Sequence[torch.Tensor], numbers: Sequence[float]) -> list[Result]:
        """From shapes and dtypes alone, so the tensors may be fake or sharded."""
        arguments = Arguments(self.by_parameter(flat), {}, None)
        call = Call.of(self._over_lists.formula, arguments, tensors.outline)
        call.over_lists = len(flat) > len(self.graph.inputs)  # for the wording of errors
        tensors.common_device(flat)
        return call.check(self.values(numbers))

    def run_on_cpu(
        self, flat: Sequence[torch.Tensor], numbers: Sequence[float]
    ) -> list[torch.Tensor]:
        """The results, flat as the inputs are."""
        names = self.graph.inputs
        values = self.values(numbers)
        if len(flat) == len(names):
            found = self._plain.call_plainly(dlpack.borrow_all(names, tuple(flat)), values)
        else:
            lists = self._over_lists.call_plainly(
                dlpack.borrow_all(names, self.by_parameter(flat)), values
            )
            found = [array for arrays in lists for array in arrays]
        return list(dlpack.results_to_torch(found))

    def inputs_behind(self, used: tuple[int, ...]) -> frozenset[int]:
        """The inputs that a gradient can reach from the `used` results."""
        nodes = set(walk([self.graph.marked[index] for index in used], _is_test))
        return frozenset(at for at, node in enumerate(self.graph.input_nodes) if node in nodes)

    def gradient(self, used: tuple[int, ...], wanted: tuple[int, ...]) -> Program:
        """From the gradients of the `used` results to those of the `wanted` inputs.

        The other results are left out, not given zeros: 0 times an infinite slope is NaN.
        """
        outputs = tuple(self.graph.outputs[index] for index in used)
        marked = tuple(self.graph.marked[index] for index in used)
        return from_graph(gradient(replace(self.graph, outputs=outputs, marked=marked), wanted), {})

    def result_strides(
        self, members: Sequence[torch.Tensor], numbers: Sequence[float], result: Result
    ) -> list[tuple[int, ...]]:
        """The strides that a run on one set of tensors gives. The sizes may be symbolic."""
        if not self.keeps_layout or all(tensor.is_contiguous() for tensor in members):
            return strides.contiguous(result.shapes)
        roots = specialise(self.graph, self.values(numbers), result.tensors).roots
        return strides.as_scheduled(roots, members, result.shapes)


load = lru_cache(maxsize=1024)(Program)
Run = Callable[[Program, Sequence[torch.Tensor], Sequence[float]], list[torch.Tensor]]


def _is_test(node: Node) -> bool:
    """Whether it gives a truth value, through which no gradient passes."""
    return node.op.row.rule in (Rule.COMPARISON, Rule.PREDICATE)


def from_graph(graph: Graph, values: Mapping[str, Value]) -> Program:
    """`values` fills in the choices, flags and axes."""
    content = json.loads(serial.dumps(graph, values)) | {_KEEPS_LAYOUT: True}
    return load(json.dumps(content, separators=(",", ":")))


def as_floats(numbers: Collection[float]) -> list[float]:
    """The custom operator takes only floats: the numbers, then what each integer lost as one."""
    remainders = (number - int(float(number)) for number in numbers if isinstance(number, int))
    return list(map(float, (*numbers, *remainders)))
