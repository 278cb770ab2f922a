"""What `tilewright exec` does: check a whole program's options, then build and run it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tilewright.api.load import DEFAULT_MEMORY_BYTES, limits_of
from tilewright.api.simulate import Simulation
from tilewright.ascend.isa.chips import DEFAULT_CHIP, find_chip
from tilewright.ascend.load.child import Invocation
from tilewright.ascend.load.programs.run import Program
from tilewright.ascend.load.project import SOURCE_SUFFIXES
from tilewright.errors import ArgumentValueError, FileError

__all__ = ["Execution", "Invocation", "execute", "prepare"]

_DEFINITION = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=.*)?", re.ASCII)


@dataclass(frozen=True, eq=False, repr=False)
class Execution(Simulation):
    """All the launches of one run of a program. It has no `output`."""

    status: int | None  # the program's exit status; None if a finding has ended it

    @property
    def passed(self) -> bool:
        return self.status == 0 and all(finding.severity != "error" for finding in self.findings)


def prepare(
    sources: Sequence[Path],
    *,
    defines: Sequence[str] = (),
    includes: Sequence[Path] = (),
    chip: str | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
    auto_sync: bool | None = None,
    timeout: float | None = None,
    memory_bytes: int | None = None,
) -> Program:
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
    for define in defines:
        if not _DEFINITION.fullmatch(define):
            raise ArgumentValueError(f"-D {define!r} is not valid; write NAME or NAME=VALUE")
    flags = (*(f"-D{d}" for d in defines), *(f"-I{folder.absolute()}" for folder in includes))
    limits = limits_of(timeout, DEFAULT_MEMORY_BYTES if memory_bytes is None else memory_bytes)
    found = find_chip(chip or DEFAULT_CHIP)
    if cores is not None:
        found = replace(found, vector_cores=cores)
    if ub_bytes is not None:
        found = replace(found, ub_bytes=ub_bytes)
    files = list(dict.fromkeys(source.resolve() for source in sources))
    return Program(files, found, flags, limits, auto_sync)


def execute(program: Program, invocation: Invocation) -> Execution:
    status, findings, launches = program.run(invocation)
    return Execution(program.chip, launches, None, findings, status is None, status)
