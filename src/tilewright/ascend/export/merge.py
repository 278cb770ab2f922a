"""Prints the versions of a function, one for each dtype, as a single function.

Statements that differ only in numbers and types are printed once, in terms of the dtype. What
is left stands under a test of the dtype.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, TypeVar

from tilewright.ascend.export import text
from tilewright.ascend.export.code import (
    Code,
    Compound,
    Const,
    FromFloat,
    Line,
    Node,
    Number,
    Type,
    outline,
    words,
)
from tilewright.ascend.export.names import SPELLINGS
from tilewright.ascend.isa.chips import BLOCK
from tilewright.ir.dtypes import DType, float32

_FEWEST_SHARED = 3  # lines that are worth ending a test of the dtype for, and starting another
_Item = TypeVar("_Item")
_Row = tuple[int, ...]  # a position in each version


@dataclass(frozen=True)
class Selector:
    """How code asks for its dtype. The tests are patterns over a dtype's `Spelling`."""

    keyword: str
    matches: str
    differs: str
    size: str  # the name of the bytes in an element
    aliases: dict[str, str] = field(default_factory=dict)  # of the types that are T only at times

    def test(self, chosen: Sequence[DType], among: Sequence[DType]) -> str:
        others = [dtype for dtype in among if dtype not in chosen]
        if len(chosen) <= len(others):
            return " || ".join(self.matches.format(SPELLINGS[dtype]) for dtype in chosen)
        return " && ".join(self.differs.format(SPELLINGS[dtype]) for dtype in others)

    def choose(self, values: Mapping[DType, str], pattern: str = "{0} ? {1} : {2}") -> str:
        """An expression that has each dtype's value."""
        *rare, (result, _) = sorted(_groups(values).items(), key=lambda group: len(group[1]))
        for value, dtypes in reversed(rare):
            result = pattern.format(self.test(dtypes, list(values)), value, result)
        return result


def _groups(values: Mapping[DType, _Item]) -> dict[_Item, list[DType]]:
    groups: dict[_Item, list[DType]] = {}
    for dtype, value in values.items():
        groups.setdefault(value, []).append(dtype)
    return groups


def merge_code(versions: Mapping[DType, Code], selector: Selector) -> str:
    """The versions must have one outline."""
    first, parts = next(iter(versions.values())), []
    for at, token in enumerate(first):
        tokens: dict[DType, Any] = {dtype: code[at] for dtype, code in versions.items()}
        match token:
            case str():
                parts.append(token)
            case Number():
                value = _number({d: t.value for d, t in tokens.items()}, selector)
                parts.append(value if " " not in value or _is_alone(first, at) else f"({value})")
            case Type():
                parts.append(_type({d: t.dtype for d, t in tokens.items()}, selector))
            case Const() if all(each.holds for each in tokens.values()):
                parts.append("const ")
            case FromFloat() if any(each.dtype != float32 for each in tokens.values()):
                target = _type({d: t.dtype for d, t in tokens.items()}, selector)
                parts.append(f"static_cast<{target}>(" if token.opens else ")")
    return "".join(parts)


def _is_alone(code: Code, at: int) -> bool:
    before, after = (code[i] if 0 <= i < len(code) else None for i in (at - 1, at + 1))
    return (
        isinstance(before, str)
        and isinstance(after, str)
        and before.endswith(("(", "[", "{", ", ", " = "))
        and after.startswith((")", "]", "}", ",", ";"))
    )


def _number(values: Mapping[DType, int | float], selector: Selector) -> str:
    literals = {dtype: text.number(value) for dtype, value in values.items()}
    if len(set(literals.values())) > 1 and all(isinstance(v, int) for v in values.values()):
        shares = {divmod(value, dtype.itemsize) for dtype, value in values.items()}
        products = {value * dtype.itemsize for dtype, value in values.items()}
        if len(shares) == 1 and (share := shares.pop())[1] == 0:
            return selector.size if share[0] == 1 else f"{share[0]} * {selector.size}"
        if len(products) == 1 and (product := products.pop()) % BLOCK == 0:
            return f"{product} / {selector.size}"
    return selector.choose(literals)


def _type(types: Mapping[DType, DType], selector: Selector) -> str:
    varies = len(set(types.values())) > 1
    names = {d: "T" if varies and t == d else SPELLINGS[t].cpp for d, t in types.items()}
    chosen = selector.choose(names, "std::conditional_t<{0}, {1}, {2}>")
    if chosen in names.values():
        return chosen
    return selector.aliases.setdefault(chosen, f"Stored{len(selector.aliases) or ''}")


def merge_body(versions: Mapping[DType, list[Node]], selector: Selector) -> str:
    """A function's statements, with a blank line before a comment and after an outermost block."""
    lines: list[str] = []
    for line in _merge_block(versions, selector):
        last = lines[-1].strip() if lines else "{"
        is_heading = _is_comment(line) and not (_is_comment(last) or last.endswith("{"))
        lines += ["", line] if is_heading or lines[-1:] == ["}"] else [line]
    return "\n".join(lines)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("//")


def _merge_block(versions: Mapping[DType, list[Node]], selector: Selector) -> list[str]:
    blocks, lines = list(versions.values()), []
    start = (0,) * len(blocks)
    for row in (*_shared_rows(blocks), None):
        end = row or tuple(map(len, blocks))
        gap = {d: b[i:j] for (d, b), i, j in zip(versions.items(), start, end, strict=True)}
        lines += _branches(gap, selector)
        if row is not None:
            nodes = {d: block[i] for (d, block), i in zip(versions.items(), row, strict=True)}
            lines += _merge_node(nodes, selector)
            start = tuple(i + 1 for i in row)
    return lines


def _merge_node(versions: Mapping[DType, Any], selector: Selector) -> list[str]:
    first = next(iter(versions.values()))
    if isinstance(first, Line):
        return [merge_code({dtype: line.code for dtype, line in versions.items()}, selector)]
    return _braced(
        [
            (
                merge_code({d: node.arms[arm][0] for d, node in versions.items()}, selector),
                _merge_block({d: node.arms[arm][1] for d, node in versions.items()}, selector),
            )
            for arm in range(len(first.arms))
        ]
    )


def _branches(gap: Mapping[DType, list[Node]], selector: Selector) -> list[str]:
    groups = _groups({dtype: tuple(map(_key, nodes)) for dtype, nodes in gap.items()})
    if len(groups) == 1:
        return _merge_block(gap, selector) if any(gap.values()) else []
    arms: list[tuple[str, list[str]]] = []
    remaining = list(gap)
    for dtypes in sorted((dtypes for keys, dtypes in groups.items() if keys), key=len):
        head = f"{'else ' * bool(arms)}{selector.keyword} ({selector.test(dtypes, remaining)})"
        body = _merge_block({dtype: gap[dtype] for dtype in dtypes}, selector)
        remaining = [dtype for dtype in remaining if dtype not in dtypes]
        arms.append((head if remaining else "else", body))
    return _braced(arms)


def _braced(arms: Sequence[tuple[str, list[str]]]) -> list[str]:
    lines: list[str] = []
    for head, body in arms:
        lines += [f"{'} ' * bool(lines)}{head} {{", *(text.INDENT + line for line in body)]
    return [*lines, "}"] if lines else []


def _key(node: Node) -> Hashable:
    if isinstance(node, Compound):
        return tuple(outline(head) for head, _ in node.arms)
    return outline(node.code)


def _shared_rows(blocks: Sequence[list[Node]]) -> list[_Row]:
    """Where all versions have the same statement, and it can be printed once."""
    first, *others = ([_key(node) for node in block] for block in blocks)
    rows: list[_Row] = [(i,) for i in range(len(first))]
    for keys in others:
        matcher = SequenceMatcher(None, [first[row[0]] for row in rows], keys, autojunk=False)
        rows = [
            (*rows[i + n], j + n)
            for i, j, size in matcher.get_matching_blocks()
            for n in range(size)
        ]
    while (unfit := _first_unfit(blocks, rows)) is not None:
        del rows[unfit]
    return rows


def _first_unfit(blocks: Sequence[list[Node]], rows: list[_Row]) -> int | None:
    """The first row that should join the gap before it."""
    edges = [(-1,) * len(blocks), *rows, tuple(map(len, blocks))]
    gaps = [n for n in range(len(rows) + 1) if any(_spans(edges[n], edges[n + 1]))]
    for n, following in zip(gaps, [*gaps[1:], None], strict=False):
        between = [blocks[0][row[0]] for row in rows[n:following]]
        is_short = len(between) < _FEWEST_SHARED and all(isinstance(x, Line) for x in between)
        if following is not None and is_short:
            return n
        # A variable that is declared under a test of the dtype ends with that test.
        for block, span in zip(blocks, _spans(edges[n], edges[n + 1]), strict=True):
            declared = [line.declares for i in span if isinstance(line := block[i], Line)]
            rest = "\n".join(words(block[span.stop :])) if any(declared) else ""
            if any(name and text.mentions(rest, name) for name in declared):
                return n
    return None


def _spans(before: _Row, after: _Row) -> list[range]:
    return [range(i + 1, j) for i, j in zip(before, after, strict=True)]
