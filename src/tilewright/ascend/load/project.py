"""An operator project's folder: its host code, its kernel, and how its build would treat them.

The build scripts are read and never run. They name the operator's dependencies, and for each chip
its tiling folder, its entry file and whether synchronisation is automatic.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tilewright.ascend.isa.chips import CHIPS, DEFAULT_CHIP, Chip, chip_of_soc
from tilewright.ascend.load.cmake import Command, read_commands
from tilewright.ascend.load.repository import Repository
from tilewright.ascend.load.sources import code_of
from tilewright.ascend.program.source import Site
from tilewright.errors import FileError

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
# What is no part of an operator's own host code.
_NOT_HOST_CODE = re.compile(r"op_api|tests?|config|build\w*|autogen|aclnn_.*")
_CALLS_OPERATORS = re.compile(rb'#\s*include\s*["<]opdev/')  # the aclnn side of a project
_SETS_CORES = re.compile(rb"[>.]Set(BlockDim|SimdNumBlocks)\s*\(")
_SYNC_OFF = re.compile(r"--cce-auto-sync=(off|false)")
_ANCESTORS_SEARCHED = 4  # operators in a repository include from its root


def same_name(a: str, b: str) -> bool:
    """Whether two names differ only as FastGelu does from fast_gelu."""
    return a.replace("_", "").lower() == b.replace("_", "").lower()


def is_for_other_chips(path: Path, chip: Chip) -> bool:
    """Whether a path within a project names another architecture than that of `chip`."""
    return any(re.fullmatch(chip.traits.foreign_names, part) for part in path.parts)


@dataclass(frozen=True)
class Project:
    folder: Path

    @staticmethod
    def of_operator(folder: Path) -> Project:
        """A dependency may lack a part, but an operator needs both."""
        if not all((folder / part).is_dir() for part in ("op_host", "op_kernel")):
            inner = sorted(path.parent for path in folder.glob("*/op_kernel"))
            fix = f"pass {inner[0]}" if inner else "pass the folder that holds both, or a .cpp file"
            raise FileError(f"{folder} does not hold op_host and op_kernel; {fix}")
        return Project(folder)

    @cached_property
    def socs(self) -> list[str]:
        """The chips that its definition names. That is read as text, so that nothing is built."""
        host = self.folder / "op_host"
        sources = filter(Path.is_file, [*host.glob("*.cpp"), *host.glob("arch*/*.cpp")])
        code = "".join(map(code_of, sources))
        return sorted({name.lower() for name in re.findall(r'AddConfig\s*\(\s*"(\w+)"', code)})

    @property
    def default_chip(self) -> Chip:
        named = set(map(chip_of_soc, self.socs))
        return CHIPS[next((name for name in CHIPS if name in named), DEFAULT_CHIP)]

    # The build scripts

    def _commands(self) -> list[Command]:
        parts = ("", "op_host", "op_kernel")
        return list(read_commands(self.folder / part / "CMakeLists.txt" for part in parts))

    def _declared(self, *keywords: str) -> list[str]:
        declarations = (c for c in self._commands() if c.name.endswith("modules_sources"))
        return [value for command in declarations for value in command.values(*keywords)]

    def _kernel_command(self, chip: Chip) -> Command:
        """The add_kernel_sources that names the chip, or else the one for all chips."""
        calls = [command for command in self._commands() if command.name == "add_kernel_sources"]
        own = [call for call in calls if chip.soc in call.values("COMPUTE_UNITS")]
        general = [call for call in calls if not call.values("COMPUTE_UNITS")]
        return [*own, *general, Command("", [])][0]

    @cached_property
    def repository(self) -> Repository | None:
        return Repository.around(self.folder, bool(self._declared("DEPENDENCIES")))

    @cached_property
    def dependencies(self) -> list[Project]:
        """Followed transitively. Each category's common/ is one without being named."""
        known = self.repository.operators if self.repository else {}
        found = [self]
        for project in found if known else ():
            names = project._declared("DEPENDENCIES")
            folders = [known[name] for name in names if name in known]
            for folder in [*folders, project.folder.parent / "common"]:
                if Project(folder) not in found and folder.is_dir():
                    found.append(Project(folder))
        return found[1:]

    def auto_sync(self, chip: Chip, operator_type: str) -> bool:
        kernel = self._kernel_command(chip)
        if [value.lower() for value in kernel.values("AUTO_SYNC")] == ["false"]:
            return False
        # Where the option lies in a variable, the commands that use it say for which chips.
        commands = [c for c in self._commands() if any(map(_SYNC_OFF.search, c.words))]
        uses = [c for c in commands if c.name not in ("set", "list")] or commands
        for command in uses:
            chips = [unit.lower() for unit in command.values("COMPUTE_UNIT", "COMPUTE_UNITS")]
            if not chips or any(unit.startswith(chip.soc) for unit in chips):
                return False
        return not any(
            entry.get("auto_sync") is False or _SYNC_OFF.search(str(entry.get("compile_options")))
            for entry in self._settings(chip, operator_type)
        )

    def _settings(self, chip: Chip, operator_type: str) -> list[dict[str, Any]]:
        return self.repository.settings(operator_type, chip.soc) if self.repository else []

    # Host code

    def _sources(self, part: str) -> Iterator[Path]:
        for path in sorted((self.folder / part).rglob("*")):
            is_hidden = any(name.startswith(".") for name in path.relative_to(self.folder).parts)
            if path.suffix in SOURCE_SUFFIXES and not is_hidden and path.is_file():
                yield path

    def core_count_site(self, chip: Chip) -> Site | None:
        """The first line of host code that calls SetBlockDim."""
        for path in self._sources("op_host"):
            if not is_for_other_chips(path.relative_to(self.folder), chip):
                text = path.read_bytes()
                if found := _SETS_CORES.search(text):
                    return Site(str(path), text.count(b"\n", 0, found.start()) + 1)
        return None

    def host_sources(self, chip: Chip) -> tuple[list[Path], list[Path]]:
        """Those for this chip, and those for others."""
        by_chip = dict(
            zip(self._declared("COMPUTE_UNIT"), self._declared("TILING_DIR"), strict=False)
        )
        own_folder = by_chip.get(chip.soc)
        other_folders = set(by_chip.values()) - {own_folder} if own_folder else set()
        ours: list[Path] = []
        others: list[Path] = []
        for path in self._sources("op_host"):
            parts = path.relative_to(self.folder).parts
            if any(map(_NOT_HOST_CODE.fullmatch, parts)) or _CALLS_OPERATORS.search(
                path.read_bytes()
            ):
                continue
            is_other = other_folders & set(parts) or is_for_other_chips(Path(*parts), chip)
            (others if is_other and own_folder not in parts else ours).append(path)
        return ours, others

    def host_flags(self) -> tuple[str, ...]:
        """A checkout's shared headers come before our stand-ins for them."""
        shared = self.repository.host_folders() if self.repository else []
        near = [
            folder
            for project in self.dependencies
            for folder in (project.folder / "op_host", project.folder.parent)
        ]
        return (*(f"-I{folder}" for folder in shared), *self._searched_last(near))

    def find_header(self, name: str) -> Path | None:
        """For an include that the search paths miss."""
        # A project that has left its repository still names its own files by their path there.
        own = re.search(r"/(op_(?:host|kernel)/.+)", name)
        if own and (self.folder / own[1]).is_file():
            return self.folder / own[1]
        return self.repository.find_host_header(name) if self.repository else None

    def _searched_last(self, more: Sequence[Path]) -> tuple[str, ...]:
        """The project's folders come after the toolkit's, as its files are written for that."""
        folders = [self.folder / "op_host", self.folder / "op_kernel", self.folder, *more]
        above = self.folder.parents[:_ANCESTORS_SEARCHED]
        return tuple(f"-idirafter{folder}" for folder in dict.fromkeys([*folders, *above]))

    # The kernel

    def kernel_source(self, chip: Chip, names: Sequence[str]) -> Path:
        """The file that the build names, or the first of `names`, or else the only entry's."""
        folder = self.folder / "op_kernel"
        for name in self._kernel_command(chip).values("KERNEL_SRC"):
            path = folder / (name if name.endswith(SOURCE_SUFFIXES) else f"{name}.cpp")
            if not path.is_file():
                raise FileError(
                    f"add_kernel_sources names {path}, which is missing; mend KERNEL_SRC"
                )
            return path
        sources = sorted(
            self._sources("op_kernel"),
            key=lambda path: (is_for_other_chips(path.relative_to(folder), chip), len(path.parts)),
        )
        named = [path for name in names for path in sources if same_name(path.stem, name)]
        if len(sources) > 1:
            sources = [
                path
                for path in sources
                if b"__global__" in path.read_bytes()
                and not is_for_other_chips(Path(path.name), chip)
            ]
        if not named and len(sources) != 1:
            raise FileError(
                f"{folder} has no source file named after {names[-1]}; "
                "name the kernel's file after the operator, in snake_case"
            )
        return (named or sources)[0]

    def kernel_flags(self, chip: Chip, operator_type: str) -> tuple[str, ...]:
        options = self._kernel_command(chip).values("OPTIONS")
        for entry in self._settings(chip, operator_type):
            options += entry.get("compile_options") or []
        words = " ".join(map(str, options)).split()
        macros = [word for word in words if re.fullmatch(r"-D\w+(=.*)?", word)]
        staged = self.repository.kernel_folders() if self.repository else []
        return (*macros, *self._searched_last(staged))
