"""C++ for one dtype, with the numbers and types marked in which another dtype's may differ."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from string import Formatter
from typing import TypeAlias

from tilewright.ir.dtypes import DType


@dataclass(frozen=True)
class Number:
    value: int | float
    is_size: bool = False  # of an element


@dataclass(frozen=True)
class Type:
    dtype: DType


@dataclass(frozen=True)
class FromFloat:
    """One end of a cast from float, which is left out where the target is always float."""

    dtype: DType
    opens: bool


@dataclass(frozen=True)
class Const:
    """The keyword, which is left out where a variable changes for some dtype."""

    holds: bool


Token: TypeAlias = str | Number | Type | FromFloat | Const
Code: TypeAlias = tuple[Token, ...]


@dataclass(frozen=True)
class Line:
    code: Code
    declares: str = ""


@dataclass(frozen=True)
class Compound:
    """A loop, or a chain of if and else: each arm is a head and a body."""

    arms: tuple[tuple[Code, list[Node]], ...]
    is_whole: bool = False  # whether versions share it only if they share all its lines


Node: TypeAlias = Line | Compound


def concat(*parts: Token | Code) -> Code:
    tokens: list[Token] = []
    for part in parts:
        for token in part if isinstance(part, tuple) else (part,):
            if isinstance(token, str) and tokens and isinstance(tokens[-1], str):
                tokens[-1] += token
            elif token != "":
                tokens.append(token)
    return tuple(tokens)


def fill(pattern: str, *args: Token | Code, **named: Token | Code) -> Code:
    """`str.format` for code. Every field has a number or a name."""
    parts: list[Token | Code] = []
    for text, field, _, _ in Formatter().parse(pattern):
        parts.append(text)
        if field is not None:
            parts.append(args[int(field)] if field.isdecimal() else named[field])
    return concat(*parts)


def commas(items: Iterable[Token | Code]) -> Code:
    return concat(*[part for item in items for part in (", ", item)][1:])


def outline(code: Code) -> tuple[object, ...]:
    """What must be equal for two pieces of code to be printed as one."""
    return tuple(token if isinstance(token, str) else _kind(token) for token in code)


def _kind(token: Token) -> type:
    return type(token.value if isinstance(token, Number) else token)


def words(nodes: Iterable[Node]) -> Iterator[str]:
    """All the plain text, at any depth."""
    for node in nodes:
        for code, body in node.arms if isinstance(node, Compound) else ((node.code, []),):
            yield from (token for token in code if isinstance(token, str))
            yield from words(body)
