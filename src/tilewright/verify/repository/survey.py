"""Finds the operators under a folder, and the programs that each one brings."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from tilewright.ascend.isa.chips import CHIPS, Chip, chip_of_soc
from tilewright.ascend.load.programs.operators import is_operator
from tilewright.ascend.load.project import SOURCE_SUFFIXES, Project, is_for_other_chips
from tilewright.ascend.load.sources import code_of

Kind = Literal["example", "kernel test"]
_KINDS: dict[Kind, tuple[str, str]] = {  # the folder that they lie in, and what marks one
    "example": ("examples", r"\bmain\s*\("),
    "kernel test": ("tests", r"\bICPU_RUN_KF\b"),
}


class OwnProgram(NamedTuple):
    kind: Kind
    source: Path


def operators_under(root: Path) -> list[Path]:
    found = []
    for folder, subfolders, _ in os.walk(root):
        if is_operator(Path(folder)):
            found.append(Path(folder))
            subfolders.clear()
        subfolders[:] = [name for name in subfolders if not re.match(r"\.|build(_out)?$", name)]
    # Some folders only hold code that operators share.
    return sorted(folder for folder in found if not _is_shared_code(folder))


def _is_shared_code(folder: Path) -> bool:
    return bool(re.search("(^|_)(common|utils)$", folder.name)) and not programs_of(folder)


def is_repository(name: object) -> bool:
    """Whether `name` is a folder that holds operators, and is none itself."""
    if not isinstance(name, str) or not os.path.isdir(name) or is_operator(Path(name)):
        return False
    return bool(operators_under(Path(name)))


def programs_of(operator: Path, chip: Chip | None = None) -> list[OwnProgram]:
    chip = chip or Project(operator).default_chip
    return [
        OwnProgram(kind, path)
        for kind, (part, mark) in _KINDS.items()
        for path in sorted((operator / part).rglob("*"))
        if path.suffix in SOURCE_SUFFIXES
        and path.is_file()
        and not path.name.startswith("test_geir")  # for the graph engine, which is not simulated
        and not is_for_other_chips(path.relative_to(operator), chip)
        and re.search(mark, code_of(path))
    ]


def other_chips(operator: Path, chip: Chip | None) -> list[str]:
    """The chips that the definition names, if none of them is `chip`, or any that is simulated."""
    named = Project(operator).socs
    wanted = {chip_of_soc(each.soc) for each in ([chip] if chip else CHIPS.values())}
    return [] if wanted & set(map(chip_of_soc, named)) else named
