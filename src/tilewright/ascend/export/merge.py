"""Prints the versions of a function, one for each dtype column and variant, as a single function.

Statements that differ only in numbers and types are printed once, in terms of the dtypes. What
is left stands under a test of the dtypes or the variant.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple, TypeAlias, TypeVar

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

_FEWEST_SHARED = 3  # lines that are worth ending a test for, and starting another
_Item = TypeVar("_Item")
_Row = tuple[int, ...]  # a position in each version
Key: TypeAlias = tuple[Any, ...]  # a version's value of each feature; the first is a dtype


class Feature(NamedTuple):
    """A dtype or a number in which versions differ. The tests are patterns over its value."""

    name: str
    matches: str
    differs: str

    def test(self, value: DType | int, holds: bool = True) -> str:
        pattern = self.matches if holds else self.differs
        return pattern.format(value if isinstance(value, int) else SPELLINGS[value])


@dataclass(frozen=True)
class Selector:
    """How code asks which version it is."""

    keyword: str
    features: Sequence[Feature]
    size: str  # the name of the bytes in an element of the first feature's dtype
    aliases: dict[str, str] = field(default_factory=dict)  # of the types that are T only at times

    def test(self, chosen: Sequence[Key], among: Sequence[Key]) -> str:
        """A condition that holds for `chosen`, and for no other of `among`."""
        others = [key for key in among if key not in chosen]
        for at, feature in enumerate(self.features):
            own, rest = (dict.fromkeys(key[at] for key in keys) for keys in (chosen, others))
            if own.keys().isdisjoint(rest):
                if len(own) <= len(rest):
                    return " || ".join(feature.test(value) for value in own)
                return " && ".join(feature.test(value, holds=False) for value in rest)
        terms = dict.fromkeys(self._term(key, others) for key in chosen)
        return " || ".join(f"({t})" if "&&" in t and len(terms) > 1 else t for t in terms)

    def _term(self, key: Key, others: Sequence[Key]) -> str:
        """Tests of just enough features to tell `key` from `others`."""
        needed = list(range(len(key)))
        for spare in reversed(range(len(key))):
            fewer = [at for at in needed if at != spare]
            if not any(all(other[at] == key[at] for at in fewer) for other in others):
                needed = fewer
        return " && ".join(self.features[at].test(key[at]) for at in needed)

    def choose(self, values: Mapping[Key, str], pattern: str = "{0} ? {1} : {2}") -> str:
        """An expression that has each version's value."""
        *rare, (result, _) = sorted(_groups(values).items(), key=lambda group: len(group[1]))
        for value, keys in reversed(rare):
            result = pattern.format(self.test(keys, list(values)), value, result)
        return result

    def dtype(
        self, dtypes: Mapping[Key, DType], literal: str, pattern: str = "{0} ? {1} : {2}"
    ) -> str:
        """As `choose`, in terms of the feature that has these dtypes most often."""
        names = {key: literal.format(SPELLINGS[dtype]) for key, dtype in dtypes.items()}
        if len(set(names.values())) > 1:
            agreeing = (
                (feature, [key for key, dtype in dtypes.items() if _is(key[at], dtype)])
                for at, feature in enumerate(self.features)
            )
            feature, keys = max(agreeing, key=lambda pair: len(pair[1]))
            names |= dict.fromkeys(keys, feature.name)
        return self.choose(names, pattern)


def _groups(values: Mapping[Key, _Item]) -> dict[_Item, list[Key]]:
    groups: dict[_Item, list[Key]] = {}
    for key, value in values.items():
        groups.setdefault(value, []).append(key)
    return groups


def _is(value: DType | int, dtype: DType) -> bool:
    return not isinstance(value, int) and value == dtype


def merge_code(versions: Mapping[Key, Code], selector: Selector) -> str:
    """The versions must have one outline."""
    first, parts = next(iter(versions.values())), []
    for at, token in enumerate(first):
        tokens: dict[Key, Any] = {key: code[at] for key, code in versions.items()}
        match token:
            case str():
                parts.append(token)
            case Number() if all(t.is_size and t.value == d[0].itemsize for d, t in tokens.items()):
                parts.append(selector.size)
            case Number():
                values = {key: each.value for key, each in tokens.items()}
                is_assigned = _is_alone(first, at) and str(first[at - 1]).endswith(" = ")
                value = _number(values, selector, may_divide=not is_assigned)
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


def _number(values: Mapping[Key, int | float], selector: Selector, may_divide: bool) -> str:
    """In terms of an element's size, where that fits. A named 8 or 16 is rarely 32 bytes' worth."""
    literals = {key: text.number(value) for key, value in values.items()}
    if len(set(literals.values())) > 1 and all(isinstance(v, int) for v in values.values()):
        shares = {divmod(value, key[0].itemsize) for key, value in values.items()}
        products = {value * key[0].itemsize for key, value in values.items()}
        if len(shares) == 1 and (share := shares.pop())[1] == 0:
            return selector.size if share[0] == 1 else f"{share[0]} * {selector.size}"
        if may_divide and len(products) == 1 and (product := products.pop()) % BLOCK == 0:
            return f"{product} / {selector.size}"
    return selector.choose(literals)


def _type(types: Mapping[Key, DType], selector: Selector) -> str:
    chosen = selector.dtype(types, "{0.cpp}", "std::conditional_t<{0}, {1}, {2}>")
    if chosen.isidentifier():
        return chosen
    return selector.aliases.setdefault(chosen, f"Stored{len(selector.aliases) or ''}")


def merge_body(versions: Mapping[Key, list[Node]], selector: Selector) -> str:
    """A function's statements, with a blank line before a comment and after an outermost block."""
    lines: list[str] = []
    for line in _merge_block(versions, selector):
        last = lines[-1].strip() if lines else "{"
        is_heading = _is_comment(line) and not (_is_comment(last) or last.endswith("{"))
        lines += ["", line] if is_heading or lines[-1:] == ["}"] else [line]
    return "\n".join(lines)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("//")


def _merge_block(versions: Mapping[Key, list[Node]], selector: Selector) -> list[str]:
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


def _merge_node(versions: Mapping[Key, Any], selector: Selector) -> list[str]:
    first = next(iter(versions.values()))
    if isinstance(first, Line):
        return [merge_code({key: line.code for key, line in versions.items()}, selector)]
    return _braced(
        [
            (
                merge_code({d: node.arms[arm][0] for d, node in versions.items()}, selector),
                _merge_block({d: node.arms[arm][1] for d, node in versions.items()}, selector),
            )
            for arm in range(len(first.arms))
        ]
    )


def _branches(gap: Mapping[Key, list[Node]], selector: Selector) -> list[str]:
    groups = _groups({key: tuple(map(_form, nodes)) for key, nodes in gap.items()})
    if len(groups) == 1:
        return _merge_block(gap, selector) if any(gap.values()) else []
    arms: list[tuple[str, list[str]]] = []
    remaining = list(gap)
    for keys in sorted((keys for forms, keys in groups.items() if forms), key=len):
        head = f"{'else ' * bool(arms)}{selector.keyword} ({selector.test(keys, remaining)})"
        body = _merge_block({key: gap[key] for key in keys}, selector)
        remaining = [key for key in remaining if key not in keys]
        arms.append((head if remaining else "else", body))
    return _braced(arms)


def _braced(arms: Sequence[tuple[str, list[str]]]) -> list[str]:
    lines: list[str] = []
    for head, body in arms:
        lines += [f"{'} ' * bool(lines)}{head} {{", *(text.INDENT + line for line in body)]
    return [*lines, "}"] if lines else []


def _form(node: Node) -> Hashable:
    if isinstance(node, Compound) and node.is_whole:
        return tuple((outline(head), *map(_form, body)) for head, body in node.arms)
    if isinstance(node, Compound):
        return tuple(outline(head) for head, _ in node.arms)
    return outline(node.code)


def _shared_rows(blocks: Sequence[list[Node]]) -> list[_Row]:
    """Where all versions have the same statement, and it can be printed once."""
    first, *others = ([_form(node) for node in block] for block in blocks)
    rows: list[_Row] = [(i,) for i in range(len(first))]
    for forms in others:
        matcher = SequenceMatcher(None, [first[row[0]] for row in rows], forms, autojunk=False)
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
