"""What `tilewright check` prints."""

from tilewright.cli import common
from tilewright.verify.judge.outcome import printable
from tilewright.verify.result import CheckResult

_LISTED = 6  # warnings, notes, and reasons for skipping


def show(result: CheckResult) -> None:
    several = len(result.references) > 1
    heading = ["operator"] * several + ["target", "dtype", ""]
    figures = "passed", "failed", "skipped", "MERE", "MARE", "ulp"
    table = common.table(*heading, *figures, left=len(heading))
    for row in result.rows:
        table.add_row(
            *[printable(row.operator)] * several,
            row.target,
            row.dtype,
            row.verdict,
            *(f"{count:,}" for count in (row.passed, row.failed, row.skipped)),
            *row.figures,
            style="red" if row.failed else None,
        )
    print(printable(result.title))
    common.console().print(table)
    if result.footnote:
        print(result.footnote)
    for paragraph in (*result.examples, *result.warnings[:_LISTED]):
        print(f"\n{printable(str(paragraph))}")
    reasons = result.skipped.most_common()
    lines = [f"skipped {count:,}: {reason}" for reason, count in reasons[:_LISTED]]
    if rest := sum(count for _, count in reasons[_LISTED:]):
        lines.append(f"skipped {rest:,} for other reasons, which --json lists")
    lines += [f"note: {note}" for note in result.notes[:_LISTED]]
    print(printable("\n".join(["", *lines, f"{result.verdict}: {result.totals}"])))
