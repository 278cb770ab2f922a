"""C++ as text: literals, comments and line breaks. Users' text never becomes code here."""

import math
import re
from collections.abc import Iterator

import numpy as np

WIDTH = 120
INDENT = "    "

_STRING = r'"(?:\\.|[^"\\])*"'
_TOKEN = re.compile(rf"{_STRING}|<<<|>>>|[()\[\]{{}}]|[,;] | [-+*/?:=] | \|\| | && ")
_BREAKS = (";", ",", "?:", "|", "&", "+-", "*/", "=")  # the better places first
_RANKS = {mark: rank for rank, marks in enumerate(_BREAKS) for mark in marks}


def number(value: int | float) -> str:
    """An integer, or a float32 that reads back to the same bits."""
    if isinstance(value, int):
        return "INT64_MIN" if value == -(2**63) else str(value)
    with np.errstate(over="ignore"):
        narrow = np.float32(value)
    if math.isnan(narrow):
        return '__builtin_nanf("")'
    if math.isinf(narrow):
        return "__builtin_inff()" if narrow > 0 else "-__builtin_inff()"
    return f"{narrow!s}f"


def string(text: str) -> str:
    def escape(byte: int) -> str:
        character = chr(byte)
        if character in '"\\?':  # two question marks may start a trigraph
            return f"\\{character}"
        return character if " " <= character <= "~" else f"\\{byte:03o}"

    return f'"{"".join(map(escape, text.encode(errors="replace")))}"'


def printable(text: str) -> list[str]:
    """The lines of `text`, without control characters."""
    return [
        "".join(c if c.isprintable() else " " for c in line).rstrip()
        for line in text.expandtabs(4).splitlines()
    ]


def comment(text: str) -> list[str]:
    # A closing backslash, or its trigraph, would pull the next line into the comment.
    return [
        f"// {line} //" if line.endswith(("\\", "??/")) else f"// {line}".rstrip()
        for line in printable(text)
    ]


def mentions(code: str, name: str) -> bool:
    """Whether `code` uses the variable or function `name`, as opposed to a member of that name."""
    bare = re.sub(rf"{_STRING}|//.*", "", code)
    return re.search(rf"(?<![\w.])(?<!->)(?<!::){re.escape(name)}\b", bare) is not None


def identifiers(code: str) -> set[str]:
    """Every name that `code` `mentions`."""
    bare = re.sub(rf"{_STRING}|//.*", "", code)
    return set(re.findall(r"(?<![\w.])(?<!->)(?<!::)[A-Za-z_]\w*", bare))


def tidy(source: str) -> str:
    """Break long lines, and leave no blank line doubled or at the edge of a block."""
    lines = (part for line in source.splitlines() for part in _wrap(line.rstrip()))
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines).strip())
    text = re.sub(r"^(\s*(?:\{|public:|private:))\n\n", r"\1\n", text, flags=re.MULTILINE)
    return re.sub(r"\n\n(\s*\};?)$", r"\n\1", text, flags=re.MULTILINE) + "\n"


def _wrap(line: str) -> Iterator[str]:
    """Break after the outermost comma or operator that leaves a line neither long nor stubby."""
    if len(line) > WIDTH and (noted := re.fullmatch(r'( *)([^"/ ][^"]*?;) (// .*)', line)):
        yield noted[1] + noted[3]
        line = noted[1] + noted[2]
    if line.lstrip().startswith(("//", "#")) or line.endswith("\\"):
        yield line
        return
    margin = " " * (len(line) - len(line.lstrip())) + 2 * INDENT
    start, lead, breaks = 0, "", list(_breaks(line))
    while len(lead) + len(line) - start > WIDTH:
        room = WIDTH - len(lead)
        fitting = [(rank, -end) for rank, end in breaks if start + room // 4 < end <= start + room]
        later = [end for _, end in breaks if end > start]
        if not later:
            break
        end = -min(fitting)[1] if fitting else later[0]
        yield lead + line[start:end].rstrip()
        start, lead = end, margin
    yield lead + line[start:]


def _breaks(line: str) -> Iterator[tuple[tuple[int, int], int]]:
    depth = 0
    for match in _TOKEN.finditer(line):
        token = match.group()
        if token.endswith(" "):
            yield (depth + (token == " = "), _RANKS[token.strip()[0]]), match.end()
        elif token in ("(", "[", "{", "<<<"):
            depth += 1
        elif token in (")", "]", "}", ">>>"):
            depth -= 1
