"""`Simulation.explain`: check the question, run the call again with a recording, and walk it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewright.api.core_calls import CoreCall
from tilewright.ascend.load.wire import INT4
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.explain import chain
from tilewright.ascend.sim.explain.nodes import NotKept
from tilewright.ascend.sim.explain.recording import RECORDING, Recording
from tilewright.ascend.sim.explain.steps import Explanation
from tilewright.ascend.sim.findings import Report
from tilewright.errors import ArgumentTypeError, ArgumentValueError
from tilewright.ir.dtypes import Array
from tilewright.ir.shapes import Shape


class Repeatable(NamedTuple):
    """A call that has been simulated, and its results: the members of each output in a row."""

    call: CoreCall
    auto_sync: bool | None
    results: Sequence[Array]

    def explain(self, index: Any, output: int, kernel: Site) -> Explanation:
        if not isinstance(output, int) or not 0 <= output < len(self.results):
            raise ArgumentValueError(
                f"output={output!r} is not valid; the call has {len(self.results)} results, "
                "numbered from 0"
            )
        result = self.results[output]
        flat = _flat_index(index, result.shape)
        # A large recording keeps only some cores, so run again for each other one on the chain.
        wanted: set[int] = set()
        while True:
            recording, again = self._record(wanted)
            if np.asarray(again[output].flat[flat]).tobytes() != result.flat[flat].tobytes():
                raise ArgumentValueError(
                    f"a second run gives {again[output].flat[flat]} at index {index}, and the "
                    f"output has {result.flat[flat]}; explain it before you change either "
                    "the inputs or the output"
                )
            groups = zip(*recording.results, strict=True)
            tensors = [tensor for launches in groups for members in launches for tensor in members]
            try:
                element = flat // 2 if result.dtype == INT4 else flat  # its byte
                return chain.explain(recording, tensors[output], element, kernel)
            except NotKept as lacking:
                wanted.add(lacking.core)

    def _record(self, wanted: set[int]) -> tuple[Recording, list[Array]]:
        recording = Recording(wanted)
        token = RECORDING.set(recording)
        try:
            found = [each.simulate(Report(), self.auto_sync)[0] for each in self.call.launchers]
        finally:
            RECORDING.reset(token)
        groups = zip(*found, strict=True)
        return recording, [
            array for launches in groups for members in launches for array in members
        ]


def _flat_index(index: Any, shape: Shape) -> int:
    """One number counts through all the elements, in C order."""
    try:
        numbers = list(map(operator.index, index if isinstance(index, tuple | list) else [index]))
    except TypeError:
        raise ArgumentTypeError(
            f"index={index!r} is not valid; pass an integer, or a tuple with one for each axis"
        ) from None
    sizes = (int(np.prod(shape)),) if len(numbers) == 1 else shape
    if len(numbers) != len(sizes) or not all(map(_is_within, numbers, sizes)):
        raise ArgumentValueError(
            f"index {index} is outside the result, whose shape is {shape}; "
            "pass one number for each axis, or one that counts through all the elements"
        )
    flat = 0
    for number, size in zip(numbers, sizes, strict=True):
        flat = flat * size + number % size
    return flat


def _is_within(number: int, size: int) -> bool:
    return -size <= number < size
