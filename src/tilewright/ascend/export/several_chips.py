"""One project for several architectures, laid out as the vendor's repositories lay theirs out.

Each chip is exported alone first. Its kernel and its tiling then move into a folder named after its
architecture, such as arch35, which the build scripts choose by the chip. The rest is the first's.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.isa.architectures import ARCHITECTURES
from tilewright.ascend.isa.chips import Chip, find_chip
from tilewright.errors import ArgumentValueError


def find_chips(wanted: Chip | str | Sequence[Chip | str], layout: str) -> list[Chip]:
    """From one chip, a list of them, or their names with commas between."""
    given: Any = wanted.split(",") if isinstance(wanted, str) else wanted
    chips = list(map(find_chip, given if isinstance(given, list | tuple) else [given]))
    folders = {chip.traits.folder for chip in chips} - {""}
    if len(chips) != 1 and (not chips or len(folders) != len(chips) or layout == "direct"):
        known = " and one ".join(name for name, each in ARCHITECTURES.items() if each.folder)
        raise ArgumentValueError(
            f"chip={[chip.name for chip in chips]} cannot be one project of the layout {layout}; "
            f"pass one chip, or with the layout standalone or ops-nn one {known}"
        )
    return chips


def declare_together(declarations: Sequence[Declaration]) -> None:
    """Each names the chips of all, in its definition, its build scripts and its README."""
    folders = {soc: each.chip.traits.folder for each in declarations for soc in each.socs}
    for each in declarations:
        each.socs, each.folders = list(folders), folders


def joined(projects: Mapping[Declaration, Mapping[str, str]]) -> dict[str, str]:
    """The files of one project, from those of each chip's."""
    files: dict[str, str] = {}
    for op, project in projects.items():
        folder, tiling = op.chip.traits.folder, (f"{op.name}.cpp", f"{op.name}_tiling.cpp")
        for name, content in project.items():
            path = PurePosixPath(name)
            content = re.sub(r'(#include "[./]*op_kernel/)', rf"\1{folder}/", content)
            if path.parts[0] == "op_host" and path.name in tiling:
                beside = [PurePosixPath(each).name for each in project if "op_host/" in each]
                own = "|".join([r"\.\./", *map(re.escape, beside)])
                content = re.sub(rf'(#include ")(?={own})', r"\1../", content)
                path = path.parent / folder / path.name
            elif path.parts[0] == "op_kernel" and path.suffix != ".txt":
                path = path.parent / folder / path.name
            files.setdefault(str(path), content)
    return files
