"""Users' text in Markdown. It never becomes a link, a tag, a formula or another table cell."""

import re

from tilewright.ascend.export import text

# A lone * between spaces and a _ within a word mean nothing, so they stay as they are.
_MARKUP = re.compile(
    r"""[\\`\[\]|$~] | &(?=\#?\w+;) | (?<!\ )\* | \*(?!\ ) | (?<![^\W_])_ | _(?![^\W_])
    | ^[#>] | ^[-+](?=\ )""",
    re.VERBOSE,
)


def prose(value: object) -> str:
    """On one line, for a sentence or a table's cell."""
    line = " ".join(text.printable(str(value))).strip()
    return _MARKUP.sub(r"\\\g<0>", line).replace("<", "&lt;")


def fenced(source: str, language: str) -> str:
    """A block of code, whose fence is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    return "\n".join([fence + language, *text.printable(source), fence])
