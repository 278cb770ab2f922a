"""What `tilewright exec` does: check a whole program's options, then build and run it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilewright.api.core_calls import resized_chip
from tilewright.api.load import DEFAULT_MEMORY_BYTES, limits_of
from tilewright.api.simulate import Simulation
from tilewright.ascend.isa.chips import Chip, find_chip
from tilewright.ascend.load.child import Invocation
from tilewright.ascend.load.programs.aclnn import LaunchOptions
from tilewright.ascend.load.programs.operators import Operators, operator_around
from tilewright.ascend.load.programs.run import WholeProgram
from tilewright.ascend.load.project import SOURCE_SUFFIXES, Project
from tilewright.ascend.load.sources import chip_for_sources
from tilewright.errors import ArgumentValueError, FileError

__all__ = ["Execution", "Invocation", "LaunchOptions", "execute", "prepare"]

_DEFINITION = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=.*)?", re.ASCII)


@dataclass(frozen=True, eq=False, repr=False)
class Execution(Simulation):
    """All the launches of one run of a program. It has no `output`."""

    status: int | None  # the program's exit status; None if a finding has ended it
    commands: dict[str, bool]  # what it has run with system(), and whether that ever failed

    @property
    def passed(self) -> bool:
        return self.status == 0 and all(finding.severity != "error" for finding in self.findings)


def prepare(
    sources: Sequence[Path],
    *,
    folders: Sequence[Path] = (),
    defines: Sequence[str] = (),
    includes: Sequence[Path] = (),
    chip: Chip | str | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
    options: LaunchOptions | None = None,
    timeout: float | None = None,
    memory_bytes: int | None = None,
) -> WholeProgram:
    """`folders` are those of its operators. By default it is the one that the program lies in."""
    for source in sources:
        if not source.is_file() or source.suffix not in SOURCE_SUFFIXES:
            problem = "is no C++ source file" if source.exists() else "does not exist"
            raise FileError(
                f"{source} {problem}; pass files that end in {' or '.join(SOURCE_SUFFIXES)}, "
                "and the program's own arguments after --"
            )
    for folder in includes:
        if not folder.is_dir():
            raise FileError(f"-I {folder} is no folder; pass the folder that holds the headers")
    for folder in folders:
        if not folder.is_dir():
            raise FileError(f"--op {folder} is no folder; pass the one with op_host and op_kernel")
    for define in defines:
        if not _DEFINITION.fullmatch(define):
            raise ArgumentValueError(f"-D {define!r} is not valid; write NAME or NAME=VALUE")
    flags = (*(f"-D{d}" for d in defines), *(f"-I{folder.absolute()}" for folder in includes))
    limits = limits_of(timeout, DEFAULT_MEMORY_BYTES if memory_bytes is None else memory_bytes)
    files = list(dict.fromkeys(source.resolve() for source in sources))
    around = filter(None, map(operator_around, files))
    places = dict.fromkeys([folder.resolve() for folder in folders] or around)
    projects = list(map(Project.of_operator, places))
    own_chip = projects[0].default_chip if projects else chip_for_sources(files, includes)
    found = find_chip(chip or own_chip)
    operators = Operators(projects, flags, limits, found)
    found = resized_chip(found, cores, ub_bytes)
    return WholeProgram(files, operators, found, flags, limits, options or LaunchOptions())


def execute(program: WholeProgram, invocation: Invocation) -> Execution:
    status, findings, launches, commands = program.run(invocation)
    return Execution(program.chip, launches, None, findings, status is None, status, commands)
