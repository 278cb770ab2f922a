"""Edits for the SIMT syntax that a macro cannot stand in for. No line moves.

The build defines each qualifier as a mark, which is found again in the preprocessed text.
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
_VECTOR = re.compile(
    r"\btypedef\s+([\w: ]+?)\s+(\w+)\s+__attribute__\s*\(\(ext_vector_type\((\w+)\)\)\)"
)


def portable(text: str) -> str:
    if not any(word in text for word in (_BOUND, _UB, "ext_vector_type")):
        return text
    code = blanked(text)
    edits = [*_bounds(code), *_arrays(code), *_vectors(code)]
    for start, end, replacement in sorted(edits, reverse=True):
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


def _vectors(code: str) -> Iterator[tuple[int, int, str]]:
    """g++ would ignore clang's attribute, and leave a type of one element."""
    for found in _VECTOR.finditer(code):
        element, name, count = found.groups()
        vector = f"::tilewright::simt::Vector<{element}, {count}>"
        yield found.start(), found.end(), f"using {name} = {vector}"
