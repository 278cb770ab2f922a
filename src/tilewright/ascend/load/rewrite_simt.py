"""Edits for SIMT's two qualifiers that a macro cannot stand in for. No line moves.

The build defines each as a mark, which is found again in the preprocessed text.
"""

import re
from collections.abc import Iterator

from tilewright.ascend.load.rewrite import blanked, partner

_BOUND, _UB = "__tilewright_bound__", "__tilewright_ub__"
MACROS = {"__launch_bounds__(...)": f"{_BOUND}(__VA_ARGS__)", "__ubuf__": _UB}
_ARRAY = re.compile(
    rf"(?P<storage>\b(?:extern|static)\s+)?{_UB}\s+"
    r"(?:(?:alignas\s*\(\w+\)|__attribute__\s*\(\(aligned\(\w+\)\)\))\s*)?"
    r"(?P<type>[\w:<>, ]+?)\s+(?P<name>\w+)\s*(?P<sizes>(?:\[[^\];]*\]\s*)+);"
)


def portable(text: str) -> str:
    if _BOUND not in text and _UB not in text:
        return text
    code = blanked(text)
    for start, end, replacement in sorted([*_bounds(code), *_arrays(code)], reverse=True):
        lines = re.findall(r"\n(?:#.*)?", text[start:end])
        text = text[:start] + " ".join(replacement.split()) + "".join(lines) + text[end:]
    return text.replace(_UB, "")


def _bounds(code: str) -> Iterator[tuple[int, int, str]]:
    """A function's launch bound becomes its first statement."""
    for mark in re.finditer(rf"{_BOUND}\s*\(", code):
        end = partner(code, mark.end() - 1) + 1
        yield mark.start(), end, ""
        body = re.compile(r"[;{(]").search(code, end)
        while body and body[0] == "(":
            body = re.compile(r"[;{(]").search(code, partner(code, body.start()))
        if body and body[0] == "{":
            yield (
                body.end(),
                body.end(),
                f"::tilewright::simt::SetBound{code[mark.end() - 1 : end]};",
            )


def _arrays(code: str) -> Iterator[tuple[int, int, str]]:
    """An array in UB is one for all threads, where a local variable would be one for each."""
    for found in _ARRAY.finditer(code):
        name, kind = found["name"], f"{found['type']} {{}}{found['sizes']}"
        size = "0" if "extern" in (found["storage"] or "") else f"sizeof({kind.format('')})"
        address = f'::tilewright::simt::UbArray({found.start()}, "{name}", {size})'
        declaration = f"{kind.format(f'(&{name})')} = *({kind.format('(*)')}){address};"
        yield found.start(), found.end(), declaration
