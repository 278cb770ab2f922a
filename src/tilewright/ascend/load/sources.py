"""Reads sources as text, to learn what kind of code they are before they are built."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilewright.ascend.isa.chips import CHIPS, DEFAULT_CHIP, Chip

_USES_REGISTERS = re.compile(r"\b(__sim[dt]_vf__|__VEC_SCOPE__|RegTensor|threadIdx|NdDmaParams)\b")
_TESTS_CHIP = re.compile(r"\b(__NPU_ARCH__|__CCE_AICORE__|__DAV_\w+)\b")
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:[^"\\\n]|\\.)*")', re.DOTALL)
_INCLUDE = re.compile(r'#\s*include\s*["<]([^">\n]+)[">]')


def code_of(path: Path) -> str:
    """Without its comments."""
    return _COMMENT_OR_STRING.sub(r"\1", path.read_text("utf-8", errors="replace"))


def with_includes(sources: Iterable[Path], folders: Sequence[Path]) -> dict[Path, str]:
    """The code of `sources`, and of all that they include from beside them or from `folders`.

    Conditions are not followed: every #include counts.
    """
    found: dict[Path, str] = {}
    pending = list(sources)
    while pending:
        path = pending.pop(0)
        if path in found:
            continue
        found[path] = code_of(path)
        for name in _INCLUDE.findall(found[path]):
            candidates = (folder / name for folder in (path.parent, *folders))
            pending += [each.resolve() for each in candidates if each.is_file()][:1]
    return found


def chip_for_sources(sources: Iterable[Path], folders: Sequence[Path]) -> Chip:
    """The default chip, unless the code needs registers or threads whatever it is built for."""
    code = "".join(with_includes(sources, folders).values())
    if _USES_REGISTERS.search(code) and not _TESTS_CHIP.search(code):
        return next(chip for chip in CHIPS.values() if chip.traits.has_registers)
    return CHIPS[DEFAULT_CHIP]


def with_implementations(
    sources: Iterable[Path], folders: Sequence[Path], within: str
) -> list[Path]:
    """`sources`, and the .cpp file beside each header that they reach in a folder `within`."""
    chosen = list(sources)
    while True:
        reached = with_includes(chosen, folders)
        beside = (path.with_suffix(".cpp") for path in reached if path.parent.match(within))
        if not (more := [path for path in beside if path.is_file() and path not in reached]):
            return chosen
        chosen += more
