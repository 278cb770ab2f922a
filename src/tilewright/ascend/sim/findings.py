"""What the sanitizer finds."""

import linecache
from dataclasses import dataclass, replace
from typing import Literal

from tilewright.ascend.program.source import Site

Severity = Literal["error", "warning"]

KINDS: dict[str, Severity] = {
    "race": "error",
    "deadlock": "error",
    "flag-misuse": "error",
    "overrun": "error",
    "unallocated": "error",
    "ub-exhausted": "error",
    "misaligned": "error",
    "overlap": "error",
    "queue-misuse": "error",
    "dropped-bytes": "error",
    "unwritten-output": "error",
    "input-written": "error",
    "stale-cache": "error",
    "false-sharing": "error",
    "bad-argument": "error",
    "wrapped": "error",
    "crash": "error",
    "timeout": "error",
    "padding": "warning",
    "unwritten-read": "warning",
    "unread-load": "warning",
    "narrowing": "warning",
    "mask-misuse": "warning",
    "mode-left-on": "warning",
    "schedule-mode": "warning",
}


@dataclass(frozen=True)
class Finding:
    """A fault, or a suspicion of one. Repeats at one line are folded into the first."""

    kind: str
    file: str
    line: int
    problem: str
    fix: str
    core: int | None = None
    buffer: str = ""
    bytes: range | None = None  # within `buffer`
    other: Site | None = None  # the earlier of two accesses that conflict
    count: int = 1
    harmless: bool = False  # a rule is broken, but the device cannot go wrong from it

    @property
    def severity(self) -> Severity:
        return "warning" if self.harmless else KINDS[self.kind]

    @property
    def message(self) -> str:
        return f"{self._located_problem}; {self.fix}"

    @property
    def _located_problem(self) -> str:
        return self.problem if self.core is None else f"on core {self.core}, {self.problem}"

    def __str__(self) -> str:
        repeats = f" ({self.count} times)" if self.count > 1 else ""
        source = linecache.getline(self.file, self.line).strip()
        heading = f"{self.file}:{self.line}: {self.severity} [{self.kind}]{repeats}"
        lines = [f"{heading}: {self._located_problem}", source and f"    {source}"]
        return "\n".join([*filter(None, lines), f"Fix: {self.fix}"])


class Halt(Exception):
    """The launch cannot go on. Its cause has been reported."""


class Report:
    """The findings of one simulation."""

    def __init__(self) -> None:
        self._first: dict[tuple[object, ...], Finding] = {}
        self._counts: dict[tuple[object, ...], int] = {}
        self.count = 0  # repeats included
        self.stopped_early = False  # whether a finding ended a launch before its kernel returned

    def add(self, finding: Finding) -> None:
        # The buffers of a queue, and the members of a list, differ only in their [index].
        buffer = finding.buffer.split("[")[0]
        key = (finding.kind, finding.severity, finding.file, finding.line, buffer, finding.fix)
        self.count += 1
        self.stopped_early |= finding.kind in ("crash", "timeout")
        self._first.setdefault(key, finding)
        self._counts[key] = self._counts.get(key, 0) + 1

    @property
    def findings(self) -> list[Finding]:
        """Errors first, then in the order in which they were met."""
        folded = (replace(first, count=self._counts[key]) for key, first in self._first.items())
        return sorted(folded, key=lambda finding: finding.severity != "error")


def describe(name: str, span: range) -> str:
    return f"bytes {span.start} to {span.stop - 1} of {name}"
