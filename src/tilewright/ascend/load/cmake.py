"""Reads the commands of CMake scripts, without running them.

Variables that `set` gives plain values are expanded. Conditions and loops are not followed: every
command counts.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT_OR_STRING = re.compile(rf"#\[(=*)\[.*?\]\1\]|#[^\n]*|({_STRING})", re.DOTALL)
_COMMAND = re.compile(rf'(\w+)\s*\(((?:{_STRING}|[^()"]|\([^()]*\))*)\)', re.DOTALL)
_WORD = re.compile(rf'{_STRING}|[^\s"]+', re.DOTALL)
_KEYWORD = re.compile(r"(?!(?:TRUE|FALSE|ON|OFF)$)[A-Z][A-Z_]+")


class Command(NamedTuple):
    name: str  # in lower case
    words: list[str]

    def values(self, *keywords: str) -> list[str]:
        """The words after one of `keywords`, up to the next keyword."""
        found, is_wanted = [], False
        for word in self.words:
            if _KEYWORD.fullmatch(word):
                is_wanted = word in keywords
            elif is_wanted:
                found.append(word)
        return found


def read_commands(scripts: Iterable[Path]) -> Iterator[Command]:
    """Of those scripts that exist. A variable holds on into the scripts that follow."""
    variables: dict[str, str] = {}
    for script in filter(Path.is_file, scripts):
        text = script.read_text("utf-8", errors="replace")
        for name, arguments in _COMMAND.findall(_COMMENT_OR_STRING.sub(r"\2", text)):
            words = [
                item
                for word in _WORD.findall(arguments)
                for item in _expand(word.strip('"'), variables).split(";")
                if item
            ]
            if name.lower() == "set" and words:
                variables[words[0]] = ";".join(words[1:])
            elif name.lower() == "list" and words[:1] == ["APPEND"] and words[1:]:
                variables[words[1]] = ";".join([variables.get(words[1], ""), *words[2:]])
            yield Command(name.lower(), words)


def _expand(word: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda found: variables.get(found[1], found[0]), word)
