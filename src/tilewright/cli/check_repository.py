"""`tilewright check REPOSITORY`: its progress, and what it prints."""

import sys
from pathlib import Path

import typer

from tilewright.cli import common
from tilewright.errors import ArgumentValueError
from tilewright.verify.judge.outcome import printable
from tilewright.verify.repository.check import RepositoryCheck
from tilewright.verify.repository.result import OperatorRow, RepositoryResult
from tilewright.writing import replacing

_FINDINGS_SHOWN = 10


def run(check: RepositoryCheck, junit: Path | None, as_json: bool) -> None:
    total, done = len(check.operators), []
    with common.progress() as progress:
        bar = progress.add_task("operators", total=total)

        def advance(row: OperatorRow) -> None:
            done.append(row)
            text = printable(f"{row.operator}: {row.status}")
            progress.update(bar, advance=1, description=text)
            if progress.disable:  # a whole repository takes long, so a log gets its progress too
                print(f"[{len(done)}/{total}] {text}", file=sys.stderr, flush=True)

        result = check.run(advance)
    if junit:
        with replacing(junit) as draft:
            draft.write_text(result.as_junit(), "utf-8")
    if as_json:
        common.print_json(result.as_json())
    else:
        _show(result)
    if result.verdict == "INCOMPLETE":
        raise ArgumentValueError(result.refusal)
    if not result.passed:
        raise typer.Exit(1)


def _show(result: RepositoryResult) -> None:
    # Plain lines, so that each operator stays on one, however long its reason is.
    names = [printable(row.operator) for row in result.rows]
    width, status_width = max(map(len, names)), max(len(row.status) for row in result.rows)
    for name, row in zip(names, result.rows, strict=True):
        print(f"{name:{width}}  {row.status:{status_width}}  {row.reason}".rstrip())
    first_errors = [
        next(f for each in row.programs for f in each.findings if f.severity == "error")
        for row in result.rows
        if row.status == "findings"
    ]
    for finding in first_errors[:_FINDINGS_SHOWN]:
        print(f"\n{printable(str(finding))}")
    if first_errors:
        print("\nThese are first errors; --json has all findings, as does `tilewright exec FILE`.")
    print(f"\n{result.verdict}: {result.totals}")
