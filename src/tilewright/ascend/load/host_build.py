"""Chooses the host sources that one operator needs, and builds them into its host program.

A repository's build compiles every source into one library. That would take minutes, and much of
it is for other chips. So we start from the operator's own sources, and those of its dependencies
that name its type. The linker then says what is still undefined, and the files that define it are
added. What is left, such as another chip's tiling, becomes a stub that reports it.
"""

import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.project import Project
from tilewright.ascend.load.toolchain import Unit, compiles, including, undefined_symbols
from tilewright.errors import CompileError

STUB = "a build of"  # how the report of a stub that is reached begins
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_REGISTERS_TILING = r"\b(IMPL_OP_OPTILING|SetTiling)\b"


def host_units(
    project: Project, flags: Sequence[str], chip: Chip, all_chips: bool = False
) -> list[Unit]:
    """With our "host" runtime they link into a program.

    With `all_chips`, a stub stands only for code that does not compile.
    """
    sources = _Sources(project, flags, chip)
    units = list(map(sources.unit, sources.first()))
    # The graph engine's files may hold the only InferDataType. A call can do without it.
    units += filter(compiles, map(sources.unit, sources.dtype_inference()))
    untried = [path for path in sources.owners if path not in sources.first()]
    while undefined := _demangled(undefined_symbols(units, "host")):
        definers = {
            symbol: [path for path in untried if _defines(sources.code(path), name)]
            for symbol, name in undefined.items()
        }
        # A stub can stand for a function or a class, but not for a variable's value.
        wanted = dict.fromkeys(
            path
            for symbol, name in undefined.items()
            for path in definers[symbol]
            if all_chips or path not in sources.for_other_chips or not _is_code(name)
        )
        if not wanted:
            for symbol, name in undefined.items():
                if not _is_code(name) or not (definers[symbol] or project.repository):
                    raise CompileError(
                        f"the C++ does not link: undefined reference to {name}; "
                        f"define it in a source file under {project.folder / 'op_host'}"
                    )
            return [*units, _stubs(undefined)]
        untried = [path for path in untried if path not in wanted]
        units += filter(compiles, map(sources.unit, wanted))
    return units


def with_stubs(units: list[Unit], runtime: str, libraries: Sequence[str], start: str) -> list[Unit]:
    """`units`, and a stub for each function that they lack whose name has that `start`."""
    undefined = _demangled(undefined_symbols(units, runtime, libraries)).items()
    lacked = {s: name for s, name in undefined if _is_code(name) and name.startswith(start)}
    return [*units, _stubs(lacked)]


class _Sources:
    """Every host source that the operator's build could use."""

    def __init__(self, project: Project, flags: Sequence[str], chip: Chip) -> None:
        self.project, self.flags, self.chip = project, flags, chip
        self.owners: dict[Path, Project] = {}
        self.for_other_chips: set[Path] = set()
        self._code: dict[Path, str] = {}
        for each in [project, *project.dependencies]:
            self._add(each)
        if project.repository:
            for path in project.repository.shared_sources():
                self.owners.setdefault(path, project)
        self._first = self._choose()

    def _add(self, project: Project) -> list[Path]:
        ours, others = project.host_sources(self.chip)
        self.owners |= dict.fromkeys(ours + others, project)
        self.for_other_chips.update(others)
        return ours

    def code(self, path: Path) -> str:
        if path not in self._code:
            self._code[path] = _COMMENT.sub("", path.read_text("utf-8", errors="replace"))
        return self._code[path]

    def unit(self, path: Path) -> Unit:
        """Its flags are those of its own folder, so that operators share a dependency's build."""
        owner = self.owners.get(path, self.project)
        if owner.repository is None:  # a dependency in a checkout that is copied only in part
            owner = self.project
        flags = (*self.flags, *owner.host_flags())
        is_large = bool(self.project.repository)
        return Unit(including(path), flags, find_header=owner.find_header, precompiled=is_large)

    def first(self) -> list[Path]:
        return self._first

    def dtype_inference(self) -> list[Path]:
        if self._matching(self._first, r"InferDataType\s*\("):
            return []
        paths = sorted((self.project.folder / "op_graph").glob("*.cpp"))
        return self._matching(paths, r"\.InferDataType\s*\(")

    def _matching(self, paths: Iterable[Path], pattern: str) -> list[Path]:
        return [path for path in paths if re.search(pattern, self.code(path))]

    def _choose(self) -> list[Path]:
        own, others = self.project.host_sources(self.chip)
        code = "".join(map(self.code, own + others))
        types = "|".join(re.findall(r"\bOP_ADD\s*\(\s*(\w+)", code)) or "(?!)"
        shared = [
            path
            for path, owner in self.owners.items()
            if owner in self.project.dependencies and not re.search(r"\bOP_ADD\b", self.code(path))
        ]
        named = self._matching(shared, rf"\b({types})\b")
        chosen = own + [path for path in named if path not in self.for_other_chips]
        registration = rf"\bIMPL_OP_OPTILING\s*\(\s*({types})\s*\)"
        if self._matching(own, _REGISTERS_TILING) or self._matching(chosen, registration):
            return chosen
        # Files for other chips count if they alone register a tiling function.
        if self._matching(others, _REGISTERS_TILING) or self._matching(named, registration):
            return own + others + named
        return chosen


def _demangled(symbols: Sequence[str]) -> dict[str, str]:
    if not symbols:
        return {}
    names = subprocess.run(["c++filt"], input="\n".join(symbols), capture_output=True, text=True)
    return dict(zip(symbols, names.stdout.splitlines(), strict=True))


def _is_code(name: str) -> bool:
    return "(" in name or name.startswith(("vtable for", "typeinfo for"))


def _defines(code: str, name: str) -> bool:
    """Whether `code` seems to define what the linker calls `name`. A wrong yes only costs time."""
    plain = re.sub(r"\[abi:\w+\]|<.*>", "", name.partition("(")[0])
    *scopes, last = map(re.escape, plain.split()[-1].split("::"))
    if not _is_code(name):
        return bool(re.search(rf"\b{last}\s*(\[\w*\]\s*)?[={{(]", code))
    if "(" not in name:  # a class's tables lie with its first method
        return bool(re.search(rf"\b{last}::~?\w+\s*\([^;{{]*\{{", code))
    if scopes and not re.search(rf"\b{scopes[-1]}\b", code):
        return False
    is_method = scopes and not re.search(rf"\bnamespace\s+[\w:]*\b{scopes[-1]}\b", code)
    start = rf"\b{scopes[-1]}(<[^;{{]*>)?::" if is_method else r"[\w>&*]\s+[&*]?"
    return bool(re.search(rf"{start}{last}\s*\([^;{{]*\{{", code))


def _stubs(undefined: dict[str, str]) -> Unit:
    lines = ["#include <tilewright/wire.h>"]
    for index, (symbol, name) in enumerate(undefined.items()):
        what = re.sub(r"[^\w:~ ]", "", name.partition("(")[0])
        lines.append(f'void Stub{index}() asm("{symbol}");')
        lines.append(f'void Stub{index}() {{ tilewright::Missing("{STUB} {what}"); }}')
    return Unit("\n".join(lines))
