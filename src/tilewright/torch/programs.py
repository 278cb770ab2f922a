"""A program: a graph in text form, and how to check it and run it on the CPU."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from tilewright.call import tensors
from tilewright.call.formulas import Call, Formula, Result
from tilewright.call.signature import Arguments
from tilewright.cpu import dlpack
from tilewright.cpu.caller import CpuCaller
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
    """Tensors come flat: each parameter's in turn. With one of each it is a plain call."""

    def __init__(self, text: str) -> None:
        self.text, self.graph = text, serial.loads(text)
        # A program saved without this key was traced with contiguous results, and relies on them.
        # A formula that moves data has them too.
        self.keeps_layout = _KEEPS_LAYOUT in json.loads(text) and not self.graph.moves_data
        self._inputs_behind: dict[tuple[int, ...], frozenset[int]] = {}
        self._gradients: dict[tuple[tuple[int, ...], tuple[int, ...]], Program] = {}
        self._plain, self._over_lists = (
            CpuCaller(Formula.of_graph(self.graph, over_lists), in_openmp=True)
            for over_lists in (False, True)
        )

    def values(self, numbers: Sequence[float]) -> dict[str, Any]:
        """The attributes by name, from what `as_floats` made of them."""
        attributes = self.graph.attributes
        remainders = iter(numbers[len(attributes) :])
        return {
            each.name: int(number) + int(next(remainders)) if each.keeps_integers else float(number)
            for each, number in zip(attributes, numbers, strict=False)
        }

    def by_parameter(self, flat: Sequence[torch.Tensor]) -> tuple[list[torch.Tensor], ...]:
        return split(flat, len(self.graph.inputs))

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
        if used not in self._inputs_behind:
            nodes = set(walk([self.graph.marked[i] for i in used], _is_test))
            found = (index for index, node in enumerate(self.graph.input_nodes) if node in nodes)
            self._inputs_behind[used] = frozenset(found)
        return self._inputs_behind[used]

    def gradient(self, used: tuple[int, ...], wanted: tuple[int, ...]) -> Program:
        """From the gradients of the `used` results to those of the `wanted` inputs.

        The other results are left out, not given zeros: 0 times an infinite slope is NaN.
        """
        if (used, wanted) not in self._gradients:
            outputs, marked = (
                tuple(roots[index] for index in used)
                for roots in (self.graph.outputs, self.graph.marked)
            )
            graph = replace(self.graph, outputs=outputs, marked=marked)
            self._gradients[used, wanted] = from_graph(gradient(graph, wanted), {})
        return self._gradients[used, wanted]

    def result_strides(
        self, members: Sequence[torch.Tensor], numbers: Sequence[float], result: Result
    ) -> list[tuple[int, ...]]:
        """The strides that a run on one set of tensors gives. The sizes may be symbolic."""
        if not self.keeps_layout or all(tensor.is_contiguous() for tensor in members):
            return strides.contiguous(result.shapes)
        roots = specialise(self.graph, self.values(numbers), result.tensors).roots
        return strides.as_scheduled(roots, members, result.shapes)


load = lru_cache(maxsize=1024)(Program)


def _is_test(node: Node) -> bool:
    return node.op.row.rule in (Rule.COMPARISON, Rule.PREDICATE)


def from_graph(graph: Graph, values: Mapping[str, Value]) -> Program:
    """`values` fills in the choices, flags and axes."""
    content = json.loads(serial.dumps(graph, values)) | {_KEEPS_LAYOUT: True}
    return load(json.dumps(content, separators=(",", ":")))


def as_floats(numbers: Collection[float]) -> list[float]:
    """The custom operator takes only floats: the numbers, then what each integer lost as one."""
    remainders = (number - int(float(number)) for number in numbers if isinstance(number, int))
    return list(map(float, (*numbers, *remainders)))


def split(flat: Sequence[Any], parts: int) -> tuple[list[Any], ...]:
    length = len(flat) // parts
    return tuple(list(flat[part * length : (part + 1) * length]) for part in range(parts))
