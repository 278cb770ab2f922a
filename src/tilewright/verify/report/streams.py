"""JSON and JUnit XML with an entry for each outcome. Entries wait on disk, not in memory."""

from __future__ import annotations

import json
import shutil
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

from tilewright.verify.judge.outcome import Outcome, printable
from tilewright.verify.result import CheckResult

JSON_VERSION = 1


class JsonStream:
    def __init__(self, spool: IO[str]) -> None:
        self._spool, self._separator = spool, ""

    def add(self, outcome: Outcome) -> None:
        self._spool.write(
            f"{self._separator}\n    {json.dumps(outcome.as_json(), allow_nan=False)}"
        )
        self._separator = ","

    def write(self, result: CheckResult, out: IO[str]) -> None:
        head = json.dumps({"version": JSON_VERSION} | result.as_json(), indent=2, allow_nan=False)
        out.write(head.removesuffix("\n}") + ',\n  "cases": [')
        self._spool.seek(0)
        shutil.copyfileobj(self._spool, out)
        out.write("\n  ]\n}\n")


class JunitStream:
    def __init__(self, spool: IO[str]) -> None:
        self._spool = spool

    def add(self, outcome: Outcome) -> None:
        case = Element(
            "testcase",
            classname=printable(f"{outcome.operator or 'unknown'}.{outcome.target}"),
            name=printable(f"{outcome.case}: {outcome.call}".strip(": ")),
        )
        if outcome.status == "failed":
            failure = SubElement(
                case, "failure", message=printable(outcome.reason), type=outcome.kind
            )
            failure.text = printable("\n".join(outcome.details()))
        elif outcome.status == "skipped":
            SubElement(case, "skipped", message=printable(outcome.reason))
        else:
            SubElement(case, "system-out").text = outcome.figures
        self._spool.write(f"    {tostring(case, 'unicode')}\n")

    def write(self, result: CheckResult, out: IO[str]) -> None:
        counts = result.counts
        out.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n'
            f'  <testsuite name="tilewright check" tests="{counts.total()}" errors="0" '
            f'failures="{counts["failed"]}" skipped="{counts["skipped"]}">\n'
        )
        self._spool.seek(0)
        shutil.copyfileobj(self._spool, out)
        if result.gaps:
            gaps = Element("system-err")
            gaps.text = printable("\n".join(result.gaps))
            out.write(f"    {tostring(gaps, 'unicode')}\n")
        out.write("  </testsuite>\n</testsuites>\n")
