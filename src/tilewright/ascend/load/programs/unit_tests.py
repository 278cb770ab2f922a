"""How an operator's unit tests are built: the macros, headers and files that CMake adds."""

import re
from collections.abc import Sequence
from pathlib import Path

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.cmake import read_commands
from tilewright.ascend.load.programs.operators import Operators
from tilewright.ascend.load.project import Project
from tilewright.ascend.load.tiling_structs import PLACEHOLDER
from tilewright.ascend.load.toolchain import INCLUDE_DIR, Unit, compiles, including
from tilewright.errors import FileError

_HEADER = "gtest/gtest.h"
GOOGLE_TEST = ("-lgtest_main", "-lgtest")  # a main of the test's own wins over the library's
# A test picks the tiling key when it runs, so every branch of the kernel is built.
KERNEL_TEST_MACROS = (
    "#define __CCE_KT_TEST__ 1\n"
    "#define KERNELUT 1\n"
    "#define TILING_KEY_VAR tilewright_tiling_key\n"
    "inline unsigned long long tilewright_tiling_key;\n"
)


def require_google_test(flags: Sequence[str]) -> None:
    probe = f'#if !__has_include(<{_HEADER}>)\n#error "no GoogleTest"\n#endif\n'
    if not compiles(Unit(probe, tuple(flags))):
        raise FileError(
            "the program needs GoogleTest, which is not installed; install the package "
            "libgtest-dev (Debian, Ubuntu) or gtest-devel (Fedora, openEuler)"
        )


def helper_folders(project: Project) -> list[Path]:
    """The checkout's own helpers for tests, which are plain C++."""
    tests = [project.repository.root / "tests/ut"] if project.repository else []
    return [folder / part for folder in tests for part in ("op_kernel", "common")]


def stand_in(name: str) -> Path | None:
    """For a test that has left its checkout."""
    return INCLUDE_DIR / "tilewright/testing/files.h" if name == "data_utils.h" else None


def declared_macros(test: Path) -> list[str]:
    """The -D flags of the AddOpTestCase beside a test: its operator's dtypes, for the most part."""
    scripts = [folder / "CMakeLists.txt" for folder in (test.parents[1], test.parent)]
    calls = [command for command in read_commands(scripts) if command.name == "addoptestcase"]
    # There may be a call for each chip. That for the 910B is preferred.
    calls.sort(key=lambda call: "ascend910b" not in " ".join(call.words).lower())
    return re.findall(r"(?<!\S)-D\w+(?:=\S+)?", " ".join(calls[0].words)) if calls else []


def tiling_header(test: Path, project: Project, operators: Operators) -> str:
    """What is put before each source, so that the kernel and the test know the tiling data."""
    name, category = project.folder.name, project.folder.parent
    candidates = [folder / f"{name}_tiling_def.h" for folder in test.parents[:2]]
    # The vendor's foreach operators share one such header.
    candidates.append(category / "foreach_abs/tests/ut/op_kernel/foreach_abs_tiling_def.h")
    if header := next(filter(Path.is_file, candidates), None):
        return including(header)
    # A test that fills a plain struct needs none of the host code.
    return f"{PLACEHOLDER}\n" if operators.first else ""


def kernel_entry(project: Project, operators: Operators, chip: Chip) -> Path:
    names = [*(operators.first.kernel_names(chip) if operators.first else ()), project.folder.name]
    return project.kernel_source(chip, names)
