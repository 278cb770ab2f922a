"""The calls that a contribution's tests and example make, with their right results and tiling.

A formula's results are computed in float64, apart from the kernel. A kernel class has no formula,
so its results are those of its tile program on the simulator.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilewright.ascend.export.contribution import calls
from tilewright.ascend.export.contribution.tensors import RANGES, Expected, Input
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.versions import Version
from tilewright.ascend.sim.findings import Report
from tilewright.ascend.sim.tiling import Tiling
from tilewright.call.formulas import Formula
from tilewright.errors import Error
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.evaluate import evaluate
from tilewright.ir.graph import Graph
from tilewright.ir.shapes import Shape

# The tests tile for few cores, so that each has several tiles of a tensor that is still quick.
TEST_CORES = 3
_LARGE, _SMALL, _EXAMPLE = (37, 2003), (3, 5), (2, 4)  # no row ends with a 32-byte block
_LONG_ROW = (1, 500_003)  # cores merge their totals, and each has enough tiles to compensate a sum
_MOST_SHAPES = 2  # that are simulated in the search for one sample


@dataclass(frozen=True, eq=False)
class Sample:
    """Tensors are in the declaration's order. Each has a list of its members."""

    version: Version
    call: calls.Call
    column: int
    inputs: list[list[Input]]  # one that is left out has no member
    attributes: list[Any]  # as callers pass them
    outputs: list[list[Expected]]
    tiling: Tiling
    results: list[list[Array]]  # simulated
    graph: Graph | None  # the formula, as traced for this call

    def pairs(self) -> Iterator[tuple[Expected, Array]]:
        flat = itertools.chain.from_iterable
        return zip(flat(self.outputs), flat(self.results), strict=True)

    @property
    def passes(self) -> bool:
        return all(expected.accepts(result) for expected, result in self.pairs())

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(expected.flat).all() for expected, _ in self.pairs())

    @property
    def errors(self) -> Array:
        each = [expected.relative_errors(result) for expected, result in self.pairs()]
        joined = np.concatenate(each)
        return joined if joined.size else np.zeros(1)


class Sampler:
    def __init__(self, op: Declaration, formula: Formula | None) -> None:
        self._op, self._formula = op, formula

    def for_tests(self) -> list[Sample]:
        """A large call of each version. One version also gets other shapes and other attributes."""
        found = (
            self._find(each, calls.usual_values(each), _LARGE)
            for each in self._op.versions.values()
        )
        if not (samples := [sample for sample in found if sample]):
            return []
        typical = _most_typical(samples)
        version, values = typical.version, typical.call.values
        more = [self._find(version, [values], _SMALL)]
        if calls.merges_totals(self._op):
            more.append(self._find(version, [values], _LONG_ROW))
        more += (
            self._find(version, [other], _LARGE)
            for other in calls.other_values(self._op, version, values)
        )
        return samples + [sample for sample in more if sample and sample.passes]

    def for_example(self, samples: Sequence[Sample]) -> Sample | None:
        typical = _most_typical(samples)
        return self._find(typical.version, [typical.call.values], _EXAMPLE)

    def _find(
        self, version: Version, settings: Iterable[Sequence[Any]], matrix: Shape
    ) -> Sample | None:
        """Preferably one with finite results. It may be one that the kernel gets wrong."""
        proposed = (
            call
            for values in settings
            for call in calls.accepted_calls(version.program, values, matrix)
        )
        made = []
        for call in itertools.islice(proposed, _MOST_SHAPES):
            for attempt in range(len(RANGES)):
                with suppress(Error), np.errstate(all="ignore"):
                    if sample := self._run(version, call, attempt):
                        if sample.is_finite and sample.passes:
                            return sample
                        made.append(sample)
        made += [_with_slack(sample) for sample in made]
        return max(made, key=lambda sample: sample.passes, default=None)

    def _run(self, version: Version, call: calls.Call, attempt: int) -> Sample | None:
        op, program = self._op, version.program
        known = calls.tensor_values(program, call)
        given = [
            [Input(argument.dtype, (1,), known[argument.name], 0, 0)]
            if argument.name in known
            else [Input.of(argument.dtype, shape, at, attempt) for shape in shapes]
            for at, (argument, shapes) in enumerate(zip(program.inputs, call.shapes, strict=True))
        ]
        chip = replace(program.chip, vector_cores=min(TEST_CORES, program.chip.vector_cores))
        arrays = [[member.array for member in members] for members in given]
        launcher, report = calls.launcher_for(replace(program, chip=chip), call, arrays), Report()
        results, (launch,) = launcher.simulate(report)
        if report.stopped_early:
            return None

        for position in sorted(version.variant.left_out):
            given.insert(position, [])
        graph, exact = self._exact(given, call.values) if self._formula else (None, results)
        outputs = [
            [Expected(_rounded(e, r.dtype).reshape(r.shape)) for e, r in zip(*pair, strict=True)]
            for pair in zip(exact, results, strict=True)
        ]
        column = next(at for at, column in enumerate(op.columns) if version.serves(column))
        passed = [each.passed(call.values[each.position]) for each in op.attributes]
        tiling = replace(launch.tiling, key=launch.tiling.key + op.variants.index(version.variant))
        return Sample(version, call, column, given, passed, outputs, tiling, results, graph)

    def _exact(
        self, given: Sequence[Sequence[Input]], values: Sequence[Any]
    ) -> tuple[Graph, list[list[Array]]]:
        """The formula's graph, and its results by output and member."""
        inputs = [
            given[t.position] for t in self._op.inputs if t.name not in self._op.attribute_inputs
        ]
        assert self._formula is not None
        source = self._formula.source
        attributes = dict(zip(source.defaults, values, strict=True))
        by_member = []
        for at in range(max(map(len, inputs))):
            arrays = [members[at].array if members else None for members in inputs]
            types = tuple(None if array is None else dtypes.type_of(array) for array in arrays)
            graph = source.graph_for(source.facts(types, attributes, lambda _, own: own))
            by_member.append(evaluate(graph, [a for a in arrays if a is not None], attributes))
        return graph, [list(members) for members in zip(*by_member, strict=True)]


def _most_typical(samples: Sequence[Sample]) -> Sample:
    """Among those with the most tensors, one in float32: it shows errors best."""
    return max(
        samples,
        key=lambda s: (sum(map(bool, s.inputs)), s.inputs[0][0].dtype == dtypes.float32),
    )


def _rounded(exact: Array, dtype: DType) -> Array:
    return np.asarray(exact).astype(dtype)


def _with_slack(sample: Sample) -> Sample:
    """An integer that is rounded from a float may be one off, where that float is near a step."""
    if not any(dtypes.is_float(members[0].dtype) for members in sample.inputs if members):
        return sample
    outputs = [
        [each._replace(slack=int(each.dtype.kind in "iu")) for each in members]
        for members in sample.outputs
    ]
    return replace(sample, outputs=outputs)
