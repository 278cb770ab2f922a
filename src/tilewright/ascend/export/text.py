"""C++ as text: literals, comments and names. Users' text never becomes code here."""

import math
import re

import numpy as np

INDENT = "    "

STRING = r'"(?:\\.|[^"\\])*"'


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
    bare = re.sub(rf"{STRING}|//.*", "", code)
    return re.search(rf"(?<![\w.])(?<!->)(?<!::){re.escape(name)}\b", bare) is not None


def identifiers(code: str) -> set[str]:
    """Every name that `code` `mentions`."""
    bare = re.sub(rf"{STRING}|//.*", "", code)
    return set(re.findall(r"(?<![\w.])(?<!->)(?<!::)[A-Za-z_]\w*", bare))
