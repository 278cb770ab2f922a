"""What became of one case on one target. It holds no tensor, so thousands are cheap."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from tilewright.ascend.sim.explain.steps import Explanation
from tilewright.ascend.sim.findings import Finding

Status = Literal["passed", "failed", "skipped"]
_STEPS_SHOWN = 20


@dataclass(frozen=True)
class Mismatch:
    """Where a result is wrong, with its worst element as the example."""

    output: str
    wrong: int
    total: int
    index: tuple[int, ...]
    actual: float
    expected: float
    inputs: Mapping[str, float]  # at `index`, for inputs that line up with the output
    ranges: Mapping[str, tuple[float, float]]  # of those inputs, over all wrong elements
    place: str  # of all wrong elements, in words
    core: int | None = None
    tile: int | None = None
    member: int = 0  # of a list

    def lines(self) -> list[str]:
        at = ", ".join(f"{name} = {_spell(value)}" for name, value in self.inputs.items())
        spans = [f"{n} from {low:.6g} to {high:.6g}" for n, (low, high) in self.ranges.items()]
        example = f"{self.output}{list(self.index) or ''} is {_spell(self.actual)}"
        return [
            f"{self.wrong:,} of {self.total:,} values wrong" + f", {self.place}" * bool(self.place),
            *([f"for {', '.join(spans)}"] if spans and self.wrong > 1 else []),
            f"{example}, expected {_spell(self.expected)}" + f", at {at}" * bool(at),
        ]


@dataclass(frozen=True)
class Shrunk:
    """The smallest input found that fails in the same way."""

    shapes: Sequence[Any]
    mismatch: Mismatch | None
    files: Sequence[str] = ()
    command: str = ""
    chain: Explanation = field(default_factory=Explanation)  # of its wrong value, on the AI Core


@dataclass(frozen=True)
class Outcome:
    case: str
    operator: str
    target: str
    status: Status
    dtype: str = ""
    shapes: Sequence[Any] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    kind: str = ""  # of failure: a verdict's, "shape", "dtype", "stopped", or a finding's
    reason: str = ""
    mere: float | None = None
    mare: float | None = None
    ulp: float | None = None
    excused: bool = False  # passed, though MERE or MARE is over its limit
    mismatch: Mismatch | None = None
    findings: Sequence[Finding] = ()
    notes: Mapping[str, str] = field(default_factory=dict)
    shrunk: Shrunk | None = None

    @property
    def call(self) -> str:
        settings = [f"{name}={value}" for name, value in self.attributes.items()]
        return " ".join([self.dtype, describe_shapes(self.shapes), *settings])

    @property
    def figures(self) -> str:
        if self.mere is None:
            return ""
        return f"MERE {self.mere:.2e}, MARE {self.mare:.2e}, {self.ulp:.3g} ulp"

    def details(self, findings: int = 2, repeat: bool = True, chain: bool = True) -> list[str]:
        lines = list(filter(None, [self.reason, self.figures]))
        lines += self.mismatch.lines() if self.mismatch else []
        errors = [finding for finding in self.findings if finding.severity == "error"]
        lines += [line for finding in errors[:findings] for line in str(finding).splitlines()]
        lines += [f"{name}: {note}" for name, note in self.notes.items()]
        if shrunk := self.shrunk:
            example = f": {shrunk.mismatch.lines()[-1]}" if shrunk.mismatch else ""
            if shrunk.shapes != self.shapes:
                lines.append(f"shrunk to {describe_shapes(shrunk.shapes)}{example}")
            if chain and shrunk.chain:
                lines.append("that value was made so:")
                lines += (f"  {line}" for line in shrunk.chain.shortened(_STEPS_SHOWN))
            if repeat and shrunk.files:
                lines.append(f"repeat: {shrunk.command or ', '.join(shrunk.files)}")
        return lines

    def __str__(self) -> str:
        heading = (
            f"{self.status.upper()} {self.operator} on {self.target}, {self.case}: {self.call}"
        )
        return printable("\n    ".join([heading, *self.details()]))

    def as_json(self) -> dict[str, Any]:
        findings = list(map(finding_as_json, self.findings))
        return dict(plain_json(vars(self) | {"findings": findings}))


def finding_as_json(finding: Finding) -> dict[str, Any]:
    fields = "kind", "severity", "file", "line", "message", "core", "count"
    return {name: getattr(finding, name) for name in fields}


def _spell(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.9g}"


def describe_shapes(shapes: Sequence[Any]) -> str:
    def one(shape: Any) -> str:
        if not isinstance(shape, list):
            return str(shape)
        more = [f"... {len(shape)} in all"] if len(shape) > 3 else []
        return f"[{', '.join([*map(str, shape[:3]), *more])}]"

    return " ".join(map(one, shapes))


def printable(text: str) -> str:
    """Names from files must not steer a terminal, or break XML."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def plain_json(value: Any) -> Any:
    """Numbers that are not finite become "inf", "-inf" and "nan", as in case files."""
    if isinstance(value, Mismatch | Shrunk):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
