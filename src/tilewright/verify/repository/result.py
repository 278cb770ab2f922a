"""What became of each operator of a repository, and of each of its programs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tilewright.ascend.sim.findings import Finding
from tilewright.verify.judge.outcome import finding_as_json, printable

# From worst to best, each with its element in JUnit XML. An operator has its programs' worst.
STATUSES = {
    "findings": "failure",  # the sanitizer has found an error
    "failed": "failure",  # its own check, or its exit status
    "crashed": "error",  # Tilewright, or the process that it ran in
    "does not compile": "error",
    "missing": "skipped",  # an API of ours, a package, or its data
    "ran": "skipped",  # without an error, but it checks nothing
    "passed": "",
    "skipped": "skipped",
}
_FAILING = [status for status, element in STATUSES.items() if element in ("failure", "error")]


@dataclass(frozen=True)
class ProgramOutcome:
    path: str  # within the operator's folder
    kind: str
    status: str
    reason: str = ""
    launches: int = 0
    findings: Sequence[Finding] = ()
    output: str = ""  # the end of what it has printed, or what the compiler has said

    def details(self) -> str:
        errors = [str(finding) for finding in self.findings if finding.severity == "error"]
        return printable("\n".join(errors or [self.output]))


@dataclass(frozen=True)
class OperatorRow:
    operator: str  # its folder within the repository
    programs: Sequence[ProgramOutcome] = ()
    why_skipped: str = ""

    @property
    def status(self) -> str:
        statuses = [program.status for program in self.programs]
        return min(statuses, key=list(STATUSES).index, default="skipped")

    @property
    def reason(self) -> str:
        """Of each program that has not passed, the worst first."""
        ranked = sorted(self.programs, key=lambda each: list(STATUSES).index(each.status))
        reasons = (f"{each.kind}: {each.reason}" for each in ranked if each.status != "passed")
        return printable("; ".join(dict.fromkeys(reasons)) or self.why_skipped)

    def as_json(self) -> dict[str, Any]:
        programs = [
            vars(each) | {"findings": list(map(finding_as_json, each.findings))}
            for each in self.programs
        ]
        summary = {"operator": self.operator, "status": self.status, "reason": self.reason}
        return summary | {"programs": programs}


@dataclass(frozen=True, repr=False)
class RepositoryResult:
    repository: str
    rows: Sequence[OperatorRow]

    @property
    def counts(self) -> Counter[str]:
        """Of operators, by status."""
        return Counter(row.status for row in self.rows)

    @property
    def failures(self) -> list[OperatorRow]:
        return [row for row in self.rows if row.status in _FAILING]

    @property
    def verdict(self) -> str:
        """RAN: nothing has failed, but not every operator is shown to be right."""
        programs = [program for row in self.rows for program in row.programs]
        if self.failures:
            return "FAIL"
        if not any(program.status in ("passed", "ran") for program in programs):
            return "INCOMPLETE"
        return "PASS" if all(row.status == "passed" for row in self.rows) else "RAN"

    @property
    def passed(self) -> bool:
        """Whether something has run, and nothing has failed."""
        return self.verdict in ("PASS", "RAN")

    def __bool__(self) -> bool:
        return self.passed

    @property
    def refusal(self) -> str:
        return f"no example or kernel test under {self.repository} can run"

    @property
    def totals(self) -> str:
        counts = ", ".join(
            f"{status} {self.counts[status]}" for status in STATUSES if self.counts[status]
        )
        return f"{len(self.rows):,} operator{'s' * (len(self.rows) != 1)}: {counts}"

    def __repr__(self) -> str:
        return f"<RepositoryResult: {self.totals}>"

    def __str__(self) -> str:
        lines = (f"{row.operator}: {row.status}; {row.reason}" for row in self.failures)
        return printable("\n".join([self.totals, *lines]))

    def as_json(self) -> dict[str, Any]:
        return {
            "repository": self.repository,
            "passed": self.passed,
            "verdict": self.verdict,
            "counts": {status: self.counts[status] for status in STATUSES},
            "rows": [row.as_json() for row in self.rows],
        }

    def as_junit(self) -> str:
        """A test case for each operator. One that checks nothing is skipped, and not passed."""
        elements = Counter(STATUSES[row.status] for row in self.rows)
        counts = len(self.rows), elements["error"], elements["failure"], elements["skipped"]
        names = "tests", "errors", "failures", "skipped"
        suites = Element("testsuites")
        suite = SubElement(suites, "testsuite", name="tilewright check")
        suite.attrib |= zip(names, map(str, counts), strict=True)
        for row in self.rows:
            category, _, name = printable(row.operator).rpartition("/")
            case = SubElement(suite, "testcase", classname=category or name, name=name)
            if tag := STATUSES[row.status]:
                element = SubElement(case, tag, message=row.reason, type=row.status)
                worst = (each for each in row.programs if each.status == row.status)
                element.text = "\n\n".join(each.details() for each in worst)
        indent(suites)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, "unicode")}\n'
