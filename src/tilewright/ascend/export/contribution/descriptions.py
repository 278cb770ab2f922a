"""The author's own words about an operator and its parameters, for a contribution's documents.

They come from the prototype's `description` fields, or else from the docstring: its first
paragraph, and its entries in Google's style (`Args:`, `Returns:`) or Sphinx's (`:param x:`).
"""

# ruff: noqa: RUF001 (Chinese has its own punctuation)

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_RESULTS = "Returns|Return|Outputs|返回值|返回|输出"
_HEADING = re.compile(
    rf"(?:Args|Arguments|Parameters|Inputs|Attributes|参数|输入|属性|({_RESULTS}))[:：]"
)
_ENTRY = re.compile(r"(\w+) *(?:\(.*?\)|（.*?）)? *[:：](.*)")
_FIELD = re.compile(r":(?:param (?:.*? )?(\w+)|returns?):(.*)")
_RESULT = ""  # stands for the name of a result that the docstring does not name


class Descriptions(NamedTuple):
    summary: str
    parameters: Mapping[str, str]  # by name

    def before(self, other: "Descriptions") -> "Descriptions":
        """`other` fills the gaps."""
        return Descriptions(self.summary or other.summary, {**other.parameters, **self.parameters})


def from_docstring(doc: str, names: Mapping[str, str], results: Sequence[str]) -> Descriptions:
    """`names` has the declared name for each of the function's, and `results` are declared ones."""
    known = {**names, _RESULT: results[0]} if len(results) == 1 else names
    summary: list[str] = []
    entries: dict[str, str] = {}
    for name, line in _lines(inspect.cleandoc(doc), known):
        if name is None:
            summary.append(line)
        elif name in known:
            entries[known[name]] = f"{entries.get(known[name], '')} {line}".strip()
    first_paragraph = "\n".join(summary).strip().partition("\n\n")[0]
    return Descriptions(" ".join(first_paragraph.split()), entries)


def _lines(doc: str, known: Mapping[str, str]) -> Iterator[tuple[str | None, str]]:
    """Each line's text, with the name that it describes. Before the first entry that is None."""
    name: str | None = None
    in_section, entry_depth = False, 0
    for line in doc.splitlines():
        words, depth = line.strip(), len(line) - len(line.lstrip())
        if heading := _HEADING.fullmatch(words):
            name, words, in_section = _RESULT if heading[1] else words, "", True
            entry_depth = len(doc)
        elif field := _FIELD.fullmatch(words):
            name, words, in_section = field[1] or _RESULT, field[2], False
        elif name is not None and words and not depth:
            name, in_section = words, False  # some other part, such as `Raises:`
        elif in_section and depth <= entry_depth and (entry := _ENTRY.fullmatch(words)):
            # A result may be described as `Tensor: its meaning`.
            is_type = name == _RESULT and entry[1] not in known
            name, words, entry_depth = name if is_type else entry[1], entry[2], depth
        yield name, words.strip()


def sentence(words: str) -> str:
    """With a full stop, since the documents go on after it."""
    if not words or words[-1] in "。！？.!?":
        return words
    return words + ("." if words.isascii() else "。")
