"""Builds a whole program: the user's sources, and the parts of our runtime that they call."""

import re
from collections.abc import Sequence
from pathlib import Path

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.kernel_build import program_unit
from tilewright.ascend.load.toolchain import build_program, runtime_unit

_HAS_KERNELS = re.compile(rb"<<<|__global__|__aicore__|kernel_operator|tikicpulib")


def build(sources: Sequence[Path], chip: Chip, flags: Sequence[str]) -> Path:
    units = [program_unit(source, _prelude(source), chip, flags) for source in sources]
    return build_program([*units, runtime_unit("acl")], "kernel", ["-pthread"])


def _prelude(source: Path) -> str:
    """The device compiler knows the language's types and qualifiers without any header."""
    return "#include <kernel_operator.h>\n" if _HAS_KERNELS.search(source.read_bytes()) else ""
