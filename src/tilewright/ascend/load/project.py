"""An operator project's folder: which files are host code, and which one is the kernel."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilewright.errors import FileError

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
# What is no part of an operator's own host code.
_NOT_HOST_CODE = re.compile(r"op_api|tests?|config|build\w*|autogen|aclnn_.*")
_FOR_OTHER_CHIPS = re.compile(r"arch3[58]|.*_(arch35|regbase|apt)\.\w+")
_CALLS_OPERATORS = re.compile(rb'#\s*include\s*["<]opdev/')  # the aclnn side of a project
_REGISTERS_TILING = re.compile(rb"\b(IMPL_OP_OPTILING|SetTiling)\b")
_ANCESTORS_SEARCHED = 4  # operators in a repository include from its root


def same_name(a: str, b: str) -> bool:
    """Whether two names differ only as FastGelu does from fast_gelu."""
    return a.replace("_", "").lower() == b.replace("_", "").lower()


@dataclass(frozen=True)
class Project:
    folder: Path

    def __post_init__(self) -> None:
        if not all((self.folder / part).is_dir() for part in ("op_host", "op_kernel")):
            inner = sorted(path.parent for path in self.folder.glob("*/op_kernel"))
            fix = f"pass {inner[0]}" if inner else "pass the folder that holds both, or a .cpp file"
            raise FileError(f"{self.folder} does not hold op_host and op_kernel; {fix}")

    def _sources(self, part: str) -> Iterator[Path]:
        for path in sorted((self.folder / part).rglob("*")):
            is_hidden = any(name.startswith(".") for name in path.relative_to(self.folder).parts)
            if path.suffix in SOURCE_SUFFIXES and not is_hidden and path.is_file():
                yield path

    def host_sources(self) -> list[Path]:
        """Files for other chips count only if they alone register a tiling function."""

        def lies_in(path: Path, place: re.Pattern[str]) -> bool:
            return any(map(place.fullmatch, path.relative_to(self.folder).parts))

        texts = {
            path: text
            for path in self._sources("op_host")
            if not lies_in(path, _NOT_HOST_CODE)
            and not _CALLS_OPERATORS.search(text := path.read_bytes())
        }
        ours = [path for path in texts if not lies_in(path, _FOR_OTHER_CHIPS)]
        return ours if any(_REGISTERS_TILING.search(texts[path]) for path in ours) else list(texts)

    def kernel_source(self, names: Sequence[str]) -> Path:
        """The file that goes by the first of `names` that any does, or else the only entry's."""
        sources = sorted(self._sources("op_kernel"), key=lambda path: len(path.parts))
        named = [path for name in names for path in sources if same_name(path.stem, name)]
        if len(sources) > 1:
            sources = [
                path
                for path in sources
                if b"__global__" in path.read_bytes() and not _FOR_OTHER_CHIPS.fullmatch(path.name)
            ]
        if not named and len(sources) != 1:
            raise FileError(
                f"{self.folder / 'op_kernel'} has no source file named after {names[-1]}; "
                "name the kernel's file after the operator, in snake_case"
            )
        return (named or sources)[0]

    def search_flags(self) -> tuple[str, ...]:
        """The project's folders are searched last, as its files are written for that."""
        folders = [self.folder / "op_host", self.folder / "op_kernel", self.folder]
        folders += self.folder.parents[:_ANCESTORS_SEARCHED]
        return tuple(f"-idirafter{folder}" for folder in folders)

    def auto_sync(self) -> bool:
        scripts = [self.folder / part / "CMakeLists.txt" for part in ("", "op_host", "op_kernel")]
        text = b"\n".join(script.read_bytes() for script in scripts if script.is_file())
        return not re.search(rb"(?m)^[^#\n]*--cce-auto-sync=(off|false)", text)
