"""Builds a whole program: the user's sources, and whatever their kind of program needs besides.

The kind is read off the text. A program may launch kernels, call aclnn functions, be a unit test of
a kernel or of host code, or several of these at once.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.host_build import host_units, with_stubs
from tilewright.ascend.load.kernel_build import chip_units, kernel_runtime, program_unit
from tilewright.ascend.load.programs import unit_tests
from tilewright.ascend.load.programs.aclnn_api import aclnn_api
from tilewright.ascend.load.programs.operators import Operators
from tilewright.ascend.load.sources import code_of, with_implementations, with_includes
from tilewright.ascend.load.tiling_structs import PLACEHOLDER
from tilewright.ascend.load.toolchain import Unit, build_program, including, runtime_unit
from tilewright.errors import CompileError

_HAS_KERNELS = re.compile(r"<<<|__global__|__aicore__|kernel_operator|tikicpulib")
_DEFINES_KERNEL = re.compile(r"(?<!def )(?<!define )__global__[^;{]*\{")
_CALLS_ACLNN = re.compile(r"\baclnn\w+\s*\(|\baclCreate(Tensor|Scalar|\w+Array)\b")
_TESTS_KERNEL = re.compile(r"\bICPU_\w+\s*\(")
_TESTS_HOST_CODE = re.compile(r"\b(ExecuteTestCase\w*|ExecuteTiling)\s*\(")
_USES_GOOGLE_TEST = re.compile(r'#\s*include\s*["<](gtest/|\w+_case_executor\.h)')


def build(sources: Sequence[Path], operators: Operators, chip: Chip, flags: Sequence[str]) -> Path:
    plan = _Plan(sources, operators, chip, flags)
    if _USES_GOOGLE_TEST.search(plan.code):
        unit_tests.require_google_test(flags)
        plan.libraries += unit_tests.GOOGLE_TEST
    if _TESTS_KERNEL.search(plan.code):
        plan.add_kernel_test()
    if _TESTS_HOST_CODE.search(plan.code):
        plan.add_host_code()
    if _CALLS_ACLNN.search(plan.code):
        plan.add_aclnn()
    units = [*map(plan.unit, plan.sources), *plan.units, *map(runtime_unit, ["acl", "commands"])]
    units += chip_units(chip)
    if operators.projects:
        # Operators call the toolkit's own and other chips' code, mostly in branches that are not
        # taken. Stubs let them link.
        prefix = "" if operators.in_checkout else "l0op::"
        units = with_stubs(units, kernel_runtime(chip), plan.libraries, prefix)
    try:
        return build_program(units, kernel_runtime(chip), plan.libraries)
    except CompileError as error:
        if re.search("undefined reference to .main'", str(error)):
            raise CompileError(
                f"{sources[0]} has no main; add the source that has it, or run a lone kernel with "
                "tw.load, and an operator's folder with `tilewright sim`"
            ) from None
        raise


class _Plan:
    """The sources, flags and libraries so far. Each `add_` method serves one kind of program."""

    def __init__(
        self, sources: Sequence[Path], operators: Operators, chip: Chip, flags: Sequence[str]
    ) -> None:
        self.sources, self.operators, self.chip = list(sources), operators, chip
        self.user_flags = tuple(flags)
        self.macros: list[str] = []  # before the user's flags, which override them
        self.search: list[str] = []
        self.folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
        self.before_api = self.after_api = ""  # text around the kernel API's header
        self.units: list[Unit] = []
        self.libraries = ["-pthread", "-Wl,--wrap=system"]  # see runtime/commands.cpp
        self.code = "\n".join(with_includes(sources, self.folders).values())

    def unit(self, source: Path) -> Unit:
        flags = (*self.macros, *self.user_flags, *self.search)
        code = "\n".join(with_includes([source], self.folders).values())
        if _HAS_KERNELS.search(code):
            # The device compiler knows the language's types and qualifiers without any header.
            prelude = f"{self.before_api}#include <kernel_operator.h>\n{self.after_api}"
            definition = self.operators.first if PLACEHOLDER in prelude else None
            unit = program_unit(source, prelude, self.chip, flags, definition)
        else:
            unit = Unit(including(source), flags, precompiled=self.operators.in_checkout)
        return unit._replace(find_header=self._find_header)

    def _find_header(self, name: str) -> Path | None:
        found = (project.find_header(name) for project in self.operators.projects)
        return unit_tests.stand_in(name) or next(filter(None, found), None)

    def _search_last(self, folders: Sequence[Path]) -> None:
        self.folders += folders
        self.search += (f"-idirafter{folder}" for folder in folders)

    def add_kernel_test(self) -> None:
        # The first source that runs a kernel, or else simply the first.
        test = max(self.sources, key=lambda source: bool(_TESTS_KERNEL.search(code_of(source))))
        self.before_api = unit_tests.KERNEL_TEST_MACROS
        if "ge::" not in self.code:  # else DT_FLOAT must stay an enumerator
            self.before_api += "#define TILEWRIGHT_CODES_AS_MACROS 1\n"
        self.after_api = "#include <tikicpulib.h>\n"
        self.macros += unit_tests.declared_macros(test)
        for project in self.operators.projects[:1]:
            self.after_api += unit_tests.tiling_header(test, project, self.operators)
            self._search_last([project.folder / "op_kernel", *unit_tests.helper_folders(project)])
            self.search += project.kernel_flags(self.chip, self.operators.first_type)
            self.sources = with_implementations(self.sources, self.folders, "tests/ut/op_kernel")
            texts = with_includes(self.sources, self.folders).values()
            if not any(map(_DEFINES_KERNEL.search, texts)):
                self.sources.append(unit_tests.kernel_entry(project, self.operators, self.chip))

    def add_host_code(self) -> None:
        # Some tests include a source file of the operator.
        self.libraries.append("-Wl,--allow-multiple-definition")
        for project in self.operators.projects:
            self.units += host_units(project, self.user_flags, self.chip)
            self.search += project.host_flags()
            self._search_last(unit_tests.helper_folders(project))

    def add_aclnn(self) -> None:
        api = aclnn_api(self.code, self.operators, self.user_flags)
        self.units += api.units
        self._search_last(api.folders)
