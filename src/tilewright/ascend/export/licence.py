"""The licence header of an export's source files: the user's text, or that of their checkout."""

import re
import textwrap
from pathlib import Path

from tilewright.ascend.export import text

_LEADING_COMMENT = re.compile(r"\s*((?:#.*\n)+)")
_MARKER = re.compile(r"^\s*(?:/\*+|\*+(?!/)|//+|#+)|\*+/\s*$")
_RULER = re.compile(r"\s*[-=*]{4,}\s*")


def checkout_header(folder: Path) -> str:
    """The comment that opens the top CMakeLists.txt of the repository that `folder` lies in.

    CANN's repositories have an OAT.xml, which configures the scan that asks for the header.
    """
    for root in folder.resolve().parents:
        script = root / "CMakeLists.txt"
        if (root / "OAT.xml").is_file() and script.is_file():
            comment = _LEADING_COMMENT.match(script.read_text("utf-8-sig", errors="replace"))
            return comment[1] if comment and "copyright" in comment[1].lower() else ""
    return ""


def with_header(path: str, content: str, header: str) -> str:
    """Documents and JSON go without."""
    if not (lines := _bare_lines(header)):
        return content
    if path.endswith((".cpp", ".h")):
        inert = (re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line) for line in lines)
        return "\n".join(["/**", *(f" * {line}".rstrip() for line in inert), " */", "", content])
    if path.endswith(("CMakeLists.txt", ".py", ".sh")):
        start = content.index("\n") + 1 if content.startswith("#!") else 0
        comment = "".join(f"# {line}".rstrip() + "\n" for line in lines)
        return f"{content[:start]}{comment}\n{content[start:]}"
    return content


def _bare_lines(header: str) -> list[str]:
    """A header may be given as plain text, or as a comment of C++ or of a script."""
    lines = text.printable(header.removeprefix("\ufeff"))
    if "".join(lines).lstrip().startswith(("/*", "//", "#")):
        lines = [_MARKER.sub("", line).rstrip() for line in lines]
    kept = "\n".join(line for line in lines if not _RULER.fullmatch(line))
    return textwrap.dedent(kept).strip("\n").splitlines()
