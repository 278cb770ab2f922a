"""Lays printed C++ out in the style of CANN's operator repositories. It changes only white space.

`*` and `&` stand with their type, a continued line starts under the argument or operand that it
continues, a long list in braces stands in columns, and so do the comments at the ends of
neighbouring lines. The aim is that clang-format, which those repositories run, changes nothing.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tilewright.ascend.export.text import INDENT, STRING

WIDTH = 120

_CODE = re.compile(rf"(?:{STRING}|(?!//).)*")  # a line, up to its comment
# A binary operator is printed with a space on both sides, so only a declarator looks like this.
_DECLARATOR = re.compile(rf"{STRING}|\breturn |(\w>*) ([*&]+)(?=[\w>),])")
_TOKEN = re.compile(
    rf"{STRING}|<<<|>>>|[()\[\]{{}}]|[,;] | [-+*/?:=] | \|\| | && |(?<!\w)return |(?<= )<< "
)
_LIST = re.compile(r"([^{}]* = \{)((?:[^{}(),\"]+, ){5,}[^{}(),\"]+\};)")  # of six items or more
_MOST_PADDING = 10  # spaces after an item in a column
_BREAKS = (";", ",", "?:", "|", "&", "+-", "*/", "=")  # the better places first
_RANKS = {mark: rank for rank, marks in enumerate(_BREAKS) for mark in marks}


class _Break(NamedTuple):
    """A place where a line may end. Both positions count from the start of the unbroken line."""

    rank: tuple[int, int]
    end: int
    under: int | None  # what the next line starts under; otherwise it is indented once


def tidy(source: str) -> str:
    """Besides the style, leave no blank line doubled or at the edge of a block."""
    lines = [part for line in source.splitlines() for part in _wrap(_join_pointers(line.rstrip()))]
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(_align_comments(lines)).strip())
    text = re.sub(r"^(\s*(?:\{|public:|private:))\n\n", r"\1\n", text, flags=re.MULTILINE)
    return re.sub(r"\n\n(\s*\};?)$", r"\n\1", text, flags=re.MULTILINE) + "\n"


def _split(line: str) -> tuple[str, str]:
    """Its code and its comment."""
    code = _CODE.match(line)
    assert code is not None
    return code[0].rstrip(), line[code.end() :]


def _join_pointers(line: str) -> str:
    def join(found: re.Match[str]) -> str:
        gap = "" if found.string[found.end() :].startswith((">", ")", ",")) else " "
        return f"{found[1]}{found[2]}{gap}" if found[1] else found[0]

    code, _ = _split(line)
    return _DECLARATOR.sub(join, code) + line[len(code) :]


def _align_comments(lines: Sequence[str]) -> Iterator[str]:
    run: list[tuple[str, str]] = []  # neighbours whose comments fit in one column
    for line in (*lines, ""):
        code, note = parts = _split(line)
        is_noted = bool(code and note) and not note.startswith("// namespace")
        widest = sum(max(map(len, column)) for column in zip(*run, parts, strict=True))
        if not is_noted or widest >= WIDTH:
            column = max((len(each) for each, _ in run), default=0)
            yield from (f"{each:{column}} {own}" for each, own in run)
            run = []
        if is_noted:
            run.append(parts)
        else:
            yield line


def _wrap(line: str) -> list[str]:
    if len(line) <= WIDTH or line.lstrip().startswith(("//", "#")) or line.endswith("\\"):
        return [line]
    margin = line[: len(line) - len(line.lstrip())]
    code, note = _split(line)
    if note:
        return [margin + note, *_wrap(code)]
    if table := _table(line):
        return table
    breaks = list(_breaks(line))
    aligned = list(_fill(line, breaks, margin))
    # If that leaves too little room, the first bracket's contents start on a line of their own.
    opening = re.match(r'[^"]*?[({](?=[^)}])', line)
    if opening is None:
        return aligned
    hanging = [line[: opening.end()], *_fill(line, breaks, margin, opening.end())]
    # Between layouts of equal length, the better one keeps together what belongs together.
    if len(hanging) == 2 and "{" in line[opening.end() :]:
        aligned, hanging = hanging, aligned
    return min(
        aligned,
        hanging,
        key=lambda lines: (max(WIDTH, *map(len, lines)), len(lines), _depth(lines)),
    )


def _depth(lines: Sequence[str]) -> int:
    """The most brackets that are open at the end of any of the lines."""
    bare = (re.sub(STRING, "", line) for line in lines)
    return max(accumulate(line.count("(") - line.count(")") for line in bare))


def _table(line: str) -> list[str]:
    """A list of plain items in braces, in the fewest rows and then the fewest columns."""
    found = _LIST.fullmatch(line)
    if not found:
        return []
    head, cells = found[1], found[2].replace(", ", ",\n").split("\n")
    for count in sorted(range(1, len(cells)), key=lambda count: -(-len(cells) // count)):
        columns = [[len(cell) for cell in cells[at::count]] for at in range(count)]
        if len(cells) % count:  # the closing brace may reach into the next column
            columns[len(cells) % count - 1][-1] -= len("};")
        widths = list(map(max, columns))
        is_ragged = any(max(each) - min(each) > _MOST_PADDING for each in columns[:-1])
        if not is_ragged and len(head) + sum(widths) + count - 1 <= WIDTH:
            rows = (cells[at : at + count] for at in range(0, len(cells), count))
            texts = (" ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
            return (head + f"\n{' ' * len(head)}".join(texts)).split("\n")
    return []


def _fill(line: str, breaks: Sequence[_Break], margin: str, start: int = 0) -> Iterator[str]:
    """Break after the outermost comma or operator that leaves a line neither long nor stubby."""
    lead = len(margin + INDENT) if start else 0
    shifts = {0: 0, start: lead - start}  # from each line's start on: column less position
    while lead + len(line) - start > WIDTH:
        room = WIDTH + 1 - lead  # a break's space is dropped
        later = [each for each in breaks if each.end > start]
        if not later:
            break
        fitting = [each for each in later if room // 4 < each.end - start <= room]
        _, end, under = min(fitting, key=lambda each: (each.rank, -each.end), default=later[0])
        yield " " * lead + line[start:end].rstrip()
        if under is None:
            lead = len(margin + INDENT)
        else:
            lead = under + shifts[max(each for each in shifts if each <= under)]
        start, shifts[end] = end, lead - end
    yield " " * lead + line[start:]


def _breaks(line: str) -> Iterator[_Break]:
    # For each open bracket, where its contents start and where the operand in hand does.
    brackets: list[int | None] = [None]
    operands: list[int | None] = [None]
    questions: list[int] = []
    for match in _TOKEN.finditer(line):
        token, end, depth = match[0].strip(), match.end(), len(brackets)
        if token in ("(", "[", "{", "<<<"):
            brackets.append(end)
            operands.append(end)
        elif token in (")", "]", "}", ">>>") and depth > 1:
            del brackets[-1], operands[-1]
        elif token in (",", ";"):
            yield _Break((depth, _RANKS[token]), end, brackets[-1])
            operands[-1] = end
        elif token == "=":
            yield _Break((depth + 1, _RANKS[token]), end, None)
            operands[-1] = end
        elif token == "return":
            operands[-1] = end
        elif token == "<<":
            if "<<" not in line[: match.start()]:  # all that is written to a stream stays together
                yield _Break((depth, _RANKS["?"]), match.start(), None)
        elif token[0] in _RANKS:
            under = questions.pop() if token == ":" and questions else operands[-1]
            questions += [end] * (token == "?")
            yield _Break((depth, _RANKS[token[0]]), end, under)
