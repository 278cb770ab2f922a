"""A program: a graph in text form, and how to check it and run it on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from tilewright.api import tensors
from tilewright.api.calls import Arguments, Call, Result
from tilewright.api.dispatch import Dispatcher
from tilewright.cpu.runtime.native import runtime
from tilewright.ir import serial
from tilewright.lang.gradient import gradient

runtime().find_openmp(torch._C.__file__)


class Program:
    """Tensors come flat: each parameter's in turn. With one of each it is a plain call."""

    def __init__(self, text: str) -> None:
        self.text, self.graph = text, serial.loads(text)
        self._names = [attribute.name for attribute in self.graph.attributes]
        self._gradients: dict[tuple[int, ...], Program] = {}
        self._plain = Dispatcher(self.graph, over_lists=False, in_openmp=True)
        self._over_lists = Dispatcher(self.graph, over_lists=True, in_openmp=True)

    def values(self, numbers: Sequence[float]) -> dict[str, Any]:
        return dict(zip(self._names, numbers, strict=True))

    def by_parameter(self, flat: Sequence[torch.Tensor]) -> tuple[list[torch.Tensor], ...]:
        return split(flat, len(self.graph.inputs))

    def check(self, flat: Sequence[torch.Tensor], numbers: Sequence[float]) -> list[Result]:
        """From shapes and dtypes alone, so the tensors may be fake or sharded."""
        arguments = Arguments(self.by_parameter(flat), {}, None)
        call = Call.of(self.graph, True, arguments, tensors.outline)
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
            found = self._plain.call(tensors.borrow_all(names, tuple(flat)), values)
        else:
            lists = self._over_lists.call(
                tensors.borrow_all(names, self.by_parameter(flat)), values
            )
            found = [array for arrays in lists for array in arrays]
        return list(tensors.results_to_torch(found))

    def gradient(self, wanted: tuple[int, ...]) -> Program:
        if wanted not in self._gradients:
            self._gradients[wanted] = load(serial.dumps(gradient(self.graph, wanted), {}))
        return self._gradients[wanted]


load = lru_cache(maxsize=1024)(Program)


def split(flat: Sequence[Any], parts: int) -> tuple[list[Any], ...]:
    length = len(flat) // parts
    return tuple(list(flat[part * length : (part + 1) * length]) for part in range(parts))
