"""Builds a kernel into a program: for one chip, one combination of dtypes and one tiling key."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load import rewrite, rewrite_simt, wire
from tilewright.ascend.load.definition import Definition
from tilewright.ascend.load.project import same_name
from tilewright.ascend.load.rewrite import Entry
from tilewright.ascend.load.sources import code_of
from tilewright.ascend.load.tiling_structs import PLACEHOLDER, with_structs
from tilewright.ascend.load.toolchain import HOOKED, Unit, build_program, including, runtime_unit
from tilewright.ascend.program.source import Site
from tilewright.errors import CompileError, TilingError
from tilewright.ir.dtypes import DType

_KEY_PARAMETERS = "tilewright_key_parameters"  # what ASCENDC_TPL_ARGS_DECL defines
_NO_KERNEL = re.compile(r"error: static.assert.*no kernel: ([\w ]+)")
_OWN_NAME = "tilewright_kernel"  # an entry such as `div` would clash with the C library's

# From the preprocessed text: that text, the expression of the function to call, and its place.
_Chooser = Callable[[str], tuple[str, str, Site]]


def build_operator(
    source: Path,
    definition: Definition,
    dtypes: Sequence[DType],
    key: int,
    chip: Chip,
    flags: Sequence[str],
    find_header: Callable[[str], Path | None] | None = None,
    left_out: Collection[str] = (),
) -> Path:
    """`dtypes` has one entry for each input, and then for each output.

    An optional input that is `left_out` has no macros if the kernel tests for their absence.
    """
    macros: dict[str, object] = {"TILEWRIGHT_OPERATOR_KERNEL": 1, "TILING_KEY_VAR": f"{key}ULL"}
    prelude = f"{PLACEHOLDER}\n"  # it follows our headers, where FORMAT_MAX is no input's format
    for parameter, dtype in zip(definition.inputs + definition.outputs, dtypes, strict=True):
        name, code = re.sub(r"\W", "_", parameter.name.upper()), wire.CODES[dtype]
        tests_absence = rf"(!\s*defined\W+|#\s*ifndef\s+)(ORIG_)?DTYPE_{name}\b"
        if parameter.name in left_out and re.search(tests_absence, code_of(source)):
            continue
        facts = {"DTYPE": wire.CPP_TYPES[code], "ORIG_DTYPE": code, "FORMAT": parameter.format}
        prelude += "".join(f"#define {fact}_{name} {value}\n" for fact, value in facts.items())

    def no_kernel(reason: str) -> TilingError:
        return TilingError(
            f"the tiling function of {definition.name} sets the key {key}, for which no kernel is "
            f"built: {reason}; set another key, or add this one in {source.parent}"
        )

    def choose(text: str) -> tuple[str, str, Site]:
        text = rewrite.without_launches(with_structs(text, definition, key))
        declarations = _declarations(rewrite.entries(text), source, definition.name)
        entry = declarations[-1]
        scope = rewrite.scope(text, entry.position)
        if entry.template:
            if _KEY_PARAMETERS not in text:
                raise CompileError(
                    f"{entry.site}: the entry is a template, but nothing says what its arguments "
                    "are; include the header with its ASCENDC_TPL_ARGS_DECL"
                )
            parameters = rewrite.scope(text, text.index(_KEY_PARAMETERS)) + _KEY_PARAMETERS
            check = (
                f"static_assert(::tilewright::IsDeclared({parameters}, {key}ULL), "
                '"no kernel: ASCENDC_TPL_ARGS_DECL does not list its values");'
            )
            return (
                f'{text}\n# 1 "the tiling key"\n{check}',
                scope + _instance(entry, parameters, key),
                entry.site,
            )
        if (keys := _tested_keys(text, key)) and key not in keys:
            listed = ", ".join(map(str, sorted(keys)))
            raise no_kernel(f"TILING_KEY_IS names only {listed}")
        return rewrite.renamed(text, declarations, _OWN_NAME), scope + _OWN_NAME, entry.site

    variant = _struct_facts(definition)
    unit = _entry_unit(source, prelude, macros, choose, variant, chip, flags)
    try:
        units = [unit._replace(find_header=find_header), *chip_units(chip)]
        return build_program(units, kernel_runtime(chip))
    except CompileError as error:
        if refusal := _NO_KERNEL.search(str(error)):
            raise no_kernel(refusal[1]) from None
        raise


def build_file(source: Path, entry: str | None, chip: Chip, flags: Sequence[str]) -> Path:
    """`entry` is a kernel or a host function. None stands for the file's only kernel."""

    def choose(text: str) -> tuple[str, str, Site]:
        kernels = {kernel.name: kernel for kernel in rewrite.entries(text)}
        name = entry or "".join(kernels if len(kernels) == 1 else ())
        bare = name.partition("<")[0].rpartition(":")[2].strip()
        if not bare or not re.search(rf"\b{bare}\s*[(<]", text):
            problem = f"has no function {entry}" if entry else "does not have exactly one kernel"
            raise CompileError(
                f"{source} {problem}; pass entry= with the name of a host function that launches, "
                f"or of a kernel: {', '.join(kernels) or 'it has none'}"
            )
        if bare in kernels and kernels[bare].template and "<" not in name:
            raise CompileError(f"{name} is a template; pass entry='{name}<...>' with its arguments")
        return text, name, kernels[bare].site if bare in kernels else Site(str(source), 0)

    # The file may be a whole program, whose own main is not wanted.
    unit = _entry_unit(source, "", {"main": "tilewright_main"}, choose, entry or "", chip, flags)
    return build_program([unit, runtime_unit("acl"), *chip_units(chip)], kernel_runtime(chip))


def kernel_runtime(chip: Chip) -> str:
    return "kernel_with_threads" if chip.traits.has_registers else "kernel"


def chip_units(chip: Chip) -> list[Unit]:
    """The parts of our runtime that only some chips need."""
    return [runtime_unit("registers")] if chip.traits.has_registers else []


def program_unit(
    source: Path,
    prelude: str,
    chip: Chip,
    flags: Sequence[str],
    definition: Definition | None = None,
) -> Unit:
    """A source file of a whole program, which may hold host code, kernels, or both.

    If `prelude` has the PLACEHOLDER, the tiling structs of `definition` go there.
    """

    def finish(expanded: str) -> str:
        if definition:
            expanded = with_structs(expanded, definition, None)
        return rewrite.outside_system_headers(expanded, _with_portable_kernels)

    text = f"{_defines(chip, {})}{prelude}{including(source)}"
    return Unit(text, (*flags, *HOOKED), finish, f"whole program {_struct_facts(definition)}")


def _struct_facts(definition: Definition | None) -> str:
    """What `with_structs` depends on, for the cache."""
    return repr(definition and (definition.name, definition.structs, definition.struct_by_key))


def _portable(text: str) -> str:
    return rewrite.portable(rewrite_simt.portable(text))


def _with_portable_kernels(text: str) -> str:
    if not rewrite.has_kernel_api(text):
        return rewrite_simt.portable(text)
    return f'{_portable(text)}\n# 1 "the tiling fields"\n{rewrite.field_printer(text)}'


def _entry_unit(
    source: Path,
    prelude: str,
    macros: Mapping[str, object],
    choose: _Chooser,
    variant: str,
    chip: Chip,
    flags: Sequence[str],
) -> Unit:
    def finish(expanded: str) -> str:
        text, function, site = choose(expanded)
        file = "".join(f"\\{byte:03o}" for byte in os.fsencode(os.path.normpath(site.file)))
        return (
            f"{_portable(text)}\n"
            '# 1 "the call of the entry"\n'
            f"{rewrite.field_printer(text)}"
            f"static const auto tilewright_entry = &{function};\n"
            "int main() { tilewright::Enter(tilewright_entry, "
            f'tilewright::Site("{file}", {site.line})); }}\n'
        )

    text = f"{_defines(chip, macros)}#include <kernel_operator.h>\n{prelude}{including(source)}"
    return Unit(text, (*flags, *HOOKED), finish, variant, "kernel_operator.h")


def _defines(chip: Chip, macros: Mapping[str, object]) -> str:
    defined = {
        "__global__": rewrite.ENTRY_MARK,
        "__simd_vf__": rewrite.VECTOR_MARK,
        **chip.traits.macros,
        **macros,
    }
    defined |= rewrite_simt.MACROS if chip.traits.has_registers else {}
    return "".join(f"#define {name} {value}\n" for name, value in defined.items())


def _declarations(entries: list[Entry], source: Path, operator: str) -> list[Entry]:
    """Those of the operator's own entry."""
    for wanted in (operator, source.stem):
        if named := [entry for entry in entries if same_name(entry.name, wanted)]:
            return named
    if len({entry.name for entry in entries}) != 1:
        raise CompileError(
            f"{source} has no __global__ function named after {operator}; "
            "name the entry after the operator, in snake_case"
        )
    return entries


def _tested_keys(text: str, key: int) -> set[int]:
    """Those that TILING_KEY_IS names, if all are literals. The toolkit builds a kernel for each."""
    tests = re.findall(rf"\({key}ULL == \(([^;{{]*?)\)\)", text)
    literals = [re.fullmatch(r"[\s(]*(0|[1-9]\d*)[uUlL]*[\s)]*", test) for test in tests]
    return {int(found[1]) for found in literals if found} if all(literals) else set()


def _instance(entry: Entry, parameters: str, key: int) -> str:
    """The templated entry, with the arguments that its tiling key stands for."""
    arguments = []
    for index, kind in enumerate(entry.template):
        value = f"::tilewright::Unpack({parameters}, {key}ULL, {index})"
        is_type = kind == "typename"
        arguments.append(
            f"::tilewright::TypeOfCode<{value}>" if is_type else f"static_cast<{kind}>({value})"
        )
    return f"{entry.name}<{', '.join(arguments)}>"
