"""What the templates of a contribution's tests, example and documents are filled from."""

import math
import re
import warnings
from collections.abc import Iterator
from typing import Any

from tilewright.ascend.export import text
from tilewright.ascend.export.contribution import calls, constraints, design, latex
from tilewright.ascend.export.contribution.descriptions import Descriptions, sentence
from tilewright.ascend.export.contribution.samples import TEST_CORES, Sample, Sampler
from tilewright.ascend.export.contribution.tensors import PERIOD
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.options import Option
from tilewright.ascend.export.versions import Version
from tilewright.ascend.program.program import Assign, statements
from tilewright.ascend.program.scalars import Scope
from tilewright.ascend.sim.tiling import Tiling
from tilewright.call.formulas import Formula
from tilewright.errors import ExportWarning

# Tests and documents, as opposed to what the operator is built from.
SUPPORTING_PATHS = ("tests/", "examples/", "docs/", "README.md")
_MOST_EQUATIONS = 24
_MOST_DIGITS = 6  # of an expected float; its tolerance is far wider


class Contribution:
    period, test_cores = PERIOD, TEST_CORES

    def __init__(self, op: Declaration, formula: Formula | None, words: Descriptions) -> None:
        """`formula` has the declaration's tensors and attributes. A kernel class has none."""
        self._op, self.has_formula = op, formula is not None
        self.summary = sentence(words.summary)
        self.descriptions = {name: sentence(each) for name, each in words.parameters.items()}
        sampler = Sampler(op, formula)
        samples = sampler.for_tests()
        self.cases = {_case_name(op, sample, at): sample for at, sample in enumerate(samples, 1)}
        self.example = sampler.for_example(samples) if samples else None
        self.empty_call = calls.emptied(samples[0].version, samples[0].call) if samples else None
        self.estimates = design.estimates_of(op, samples)
        self.by_steps = design.grouped(self.estimates, design.steps_of)
        layouts = design.grouped(self.estimates, lambda s: self.estimates[s][-1].launch.buffers)
        self.by_layout = list(layouts.values())
        self.adds_atomically = design.adds_atomically(op)
        self.refusals = design.refusals_of(op)
        self.constraints = list(dict.fromkeys(map(constraints.in_chinese, self.refusals)))
        self.merges_totals = calls.merges_totals(op)
        self.equations: list[str] = []
        if self.example and self.example.graph:
            lines = latex.equations(self.example.graph, [each.name for each in op.outputs])
            self.equations = lines if len(lines) <= _MOST_EQUATIONS else []
        self._warn()

    def _warn(self) -> None:
        tested = {sample.version for sample in self.cases.values()}
        problems = []
        if untested := len(self._op.versions) - len(tested):
            problems.append(
                f"{self._op.type} refuses all the calls that were tried for {untested} of its "
                f"{len(self._op.versions)} kernels, so those have no unit test; write them by hand"
            )
        if failing := [name for name, sample in self.cases.items() if not sample.passes]:
            problems.append(
                f"on the simulator, {self._op.type} misses the tolerance of its unit tests "
                f"{', '.join(failing)}; run `tilewright check` on the formula to see why"
            )
        for problem in problems:
            warnings.warn(problem, ExportWarning, stacklevel=2)

    def has_file(self, path: str) -> bool:
        if path.startswith("examples/"):
            return self.example is not None
        return bool(self.cases) or not path.startswith("tests/")

    @property
    def header(self) -> str:
        """Of the aclnn functions, as CANN's generator names it."""
        parts = re.sub(r"(?<=[^A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self._op.type)
        return f"aclnn_{parts.lower()}.h"

    def fields(self, version: Version, tiling: Tiling) -> dict[str, Any]:
        """The tiling data, under the names of the exported struct."""
        names = self._op.field_names
        return {names[f]: tiling[f.name] for f in version.program.fields if f in names}

    def tile_bits(self, sample: Sample) -> dict[str, int]:
        estimates = self.estimates[sample]
        tilings = (self.fields(sample.version, each.launch.tiling) for each in estimates)
        return design.tile_bits([each.get("tileLength") for each in tilings], estimates)

    def assignments(self, sample: Sample) -> Iterator[tuple[str, str]]:
        """The parts of the tiling data that are not 0, each with its value in C++."""
        lengths = {field.name: field.length or 0 for field in self._op.fields}
        fills = {
            self._op.field_names[each.variable]: each.value.args[0]
            for each in statements(sample.version.program.tiling)
            if isinstance(each, Assign) and each.variable.scope is Scope.TILING
            if each.variable.length and each.element is None and each.value.op == "constant"
        }
        for name, value in self.fields(sample.version, sample.tiling).items():
            if is_array := isinstance(value, list):
                # The struct's array is as long as any version needs, and the host fills all of it.
                value = value + [fills.get(name, 0)] * (lengths[name] - len(value))
            for at, item in enumerate(value if is_array else [value]):
                if item:
                    spelled = "true" if item is True else text.number(item)
                    yield f"{name}[{at}]" if is_array else name, spelled

    @staticmethod
    def literal(option: Option, value: Any) -> str:
        return option._replace(default=value).cpp_default

    @staticmethod
    def double(value: float) -> str:
        if not math.isfinite(value):
            return "NAN" if math.isnan(value) else "-INFINITY" if value < 0 else "INFINITY"
        if abs(value) < 2**53 and value == int(value):
            return str(int(value))
        return f"{value:.{_MOST_DIGITS if abs(value) < 2**53 else 17}g}"


def _case_name(op: Declaration, sample: Sample, number: int) -> str:
    dtypes = (op.columns[sample.column][leader.tensor.position] for leader in op.leaders)
    return f"Case{number}{''.join(str(dtype).capitalize() for dtype in dtypes)}"
