"""The aclnn functions of a program's operators: hand-written ones, and those that we generate.

The toolkit's build generates `aclnnOp` and `aclnnOpGetWorkspaceSize` from an operator's definition,
with its inputs, attributes and outputs as parameters. Ours hand those to the executor, as one step.
"""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tilewright.ascend.load.cache import cached_folder
from tilewright.ascend.load.definition import Attribute, Definition, Parameter
from tilewright.ascend.load.programs.operators import Operators
from tilewright.ascend.load.project import Project
from tilewright.ascend.load.sources import code_of, with_implementations
from tilewright.ascend.load.toolchain import INCLUDE_DIR, Unit, including, runtime_unit
from tilewright.errors import FileError

_FIRST_PHASE = re.compile(r"\b(aclnn\w+)GetWorkspaceSize\b")
_DEFINED = re.compile(r"\b(?:aclnnStatus|ACLNN_API)\s+(aclnn\w+)GetWorkspaceSize\s*\([^;{]*\{")
_ATTRIBUTE_TYPES = {
    "Bool": "bool",
    "Int": "int64_t",
    "Float": "double",
    "String": "char*",
    "ListBool": "const aclBoolArray*",
    "ListInt": "const aclIntArray*",
    "ListFloat": "const aclFloatArray*",
}
_ARRAY_KINDS = {"b": "ListBool", "i": "ListInt", "u": "ListInt"}  # by NumPy's kind of dtype


class Api(NamedTuple):
    """What a build needs, so that a program's aclnn calls compile and link."""

    units: list[Unit]
    folders: list[Path]  # with the headers


def aclnn_api(code: str, operators: Operators, flags: Sequence[str]) -> Api:
    """`code` is the program's own. Only the functions that it calls are built."""
    own_folders = [folder for project in operators.projects for folder in _api_folders(project)]
    folders = [*own_folders, *_shared_folders(operators.projects)]
    headers, definers = _hand_written(own_folders)

    called = _called(code)
    first = sorted({definers[name] for name in called & definers.keys()})
    sources = with_implementations(first, folders, "op_api")
    # A hand-written function may wrap a generated one, which is then named aclnnInnerOp.
    called |= {n for n in _called("\n".join(map(code_of, sources))) if n.startswith("aclnnInner")}
    to_generate = called - definers.keys()
    bodies: dict[str, str] = {}
    for project in operators.projects if to_generate else ():  # loading one builds its host code
        for definition in operators.load(project)[1]:
            for name, header, declarations, body in _generated(definition):
                if name not in definers:
                    bodies |= dict.fromkeys((name, f"{name}Tensor"), body)
                    headers.setdefault(header, declarations)
    if unknown := to_generate - bodies.keys():
        raise _unknown_functions(unknown, {*definers, *bodies})

    folders.insert(0, _header_folder(headers))
    search = (*flags, *(f"-idirafter{folder}" for folder in folders))
    blank = Unit("", search, find_header=_toolkit_header, precompiled=operators.in_checkout)
    units = [blank._replace(text=including(path)) for path in sources]
    units += map(Unit, sorted({bodies[name] for name in to_generate}))
    return Api([*units, runtime_unit("aclnn"), runtime_unit("aclnn_layout")], folders)


def _hand_written(folders: Sequence[Path]) -> tuple[dict[str, str], dict[str, Path]]:
    """The text of each header by its name, and the source of each function. Earlier folders win."""
    headers: dict[str, str] = {}
    definers: dict[str, Path] = {}
    for folder in reversed(folders):
        headers |= {path.name: including(path) for path in folder.glob("aclnn*.h")}
        for path in sorted(folder.glob("*.cpp")):
            definers |= dict.fromkeys(_DEFINED.findall(code_of(path)), path)
    return headers, definers


def _called(code: str) -> set[str]:
    return set(_FIRST_PHASE.findall(code)) - set(_DEFINED.findall(code))


def _unknown_functions(unknown: set[str], known: set[str]) -> FileError:
    shown = ", ".join(sorted(name for name in known if not re.search("Inner|Tensor$", name)))
    return FileError(
        f"the program calls {', '.join(sorted(unknown))}, and the operators that are given have "
        f"{f'only {shown}' if shown else 'no such function'}; pass each operator's folder with "
        "--op (the toolkit's built-in operators are not simulated)"
    )


def _api_folders(project: Project) -> list[Path]:
    """The operator's own come first. Some APIs lie among the other host code."""
    return [
        folder
        for each in [project, *project.dependencies]
        for part in ("op_api", "op_host/op_api", "op_host")
        if (folder := each.folder / part).is_dir()
    ]


def _shared_folders(projects: Sequence[Project]) -> list[Path]:
    parts = ("common/inc", "common/inc/op_api", "common/stub/op_api", "")
    roots = [project.repository.root for project in projects if project.repository]
    categories = [project.folder.parent for project in projects]
    return [*(root / part for root in roots for part in parts), *categories]


def _toolkit_header(name: str) -> Path | None:
    is_ours = re.match(r"(opdev|aclnn_kernels|level0|runtime)/|(op_api/)?aclnn_util\.h", name)
    return INCLUDE_DIR / "tilewright/aclnn.h" if is_ours else None


def _header_folder(headers: dict[str, str]) -> Path:
    """An installed package has each header twice: bare, and under aclnnop/."""

    def fill(folder: Path) -> None:
        (folder / "aclnnop").mkdir()
        for name, text in headers.items():
            for place in (folder, folder / "aclnnop"):
                (place / name).write_bytes(os.fsencode(text))

    return cached_folder(sorted(headers.items()), fill)


def _snake_case(name: str) -> str:
    """As the toolkit has it: MaxPool3D becomes max_pool3_d."""
    return re.sub(r"(?<=[^A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _generated(definition: Definition) -> Iterator[tuple[str, str, str, str]]:
    """For each form of the API: its name, its header's name and text, and its source."""
    parts: list[Parameter | Attribute] = [*definition.inputs, *definition.attributes]
    versions = {0, *(part.version for part in [*parts, *definition.outputs])}
    for prefix, version in itertools.product(("aclnn", "aclnnInner"), sorted(versions)):
        versioned = f"{definition.name}V{version}" if version else definition.name
        name = prefix + versioned
        functions = [
            _first_phase(definition, f"{name}GetWorkspaceSize", version, takes_values=True),
            _first_phase(definition, f"{name}TensorGetWorkspaceSize", version, takes_values=False),
            (
                f"{name}(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream on)",
                "CommonOpExecutorRun(workspace, size, executor, on)",
            ),
        ]
        header = source = "#include <aclnn/acl_meta.h>\n"
        for head, call in functions:
            header += f'extern "C" aclnnStatus {head};\n'
            source += f'extern "C" aclnnStatus {head} {{ return {call}; }}\n'
        yield name, f"{prefix}_{_snake_case(versioned)}.h", header, source


def _first_phase(
    definition: Definition, name: str, version: int, takes_values: bool
) -> tuple[str, str]:
    """The head of a GetWorkspaceSize function, and the call that is its body.

    Parameters that a later version adds are left out. With `takes_values`, an input that the host
    reads is passed as an array of values, and not as a tensor.
    """
    parameters: list[str] = []

    def declare(part: Parameter | Attribute, cpp_type: str) -> str:
        if part.version > version:
            return "nullptr"
        parameters.append(f"{cpp_type} argument{len(parameters)}")
        return parameters[-1].split()[-1]

    inputs = {p.name: declare(p, _tensor_type(p, takes_values)) for p in definition.inputs}
    attributes = [declare(a, _ATTRIBUTE_TYPES[a.kind]) for a in definition.attributes]
    outputs = [
        inputs[p.name]  # it works in place, and has no parameter of its own
        if p.name in inputs and not p.optional
        else declare(p, _tensor_type(p, False))
        for p in definition.outputs
    ]
    lists = ", ".join(f"{{{', '.join(names)}}}" for names in (inputs.values(), attributes, outputs))
    return (
        f"{name}({', '.join([*parameters, 'uint64_t* size', 'aclOpExecutor** executor'])})",
        f'tilewright::PlanOperator("{definition.name}", {lists}, size, executor)',
    )


def _tensor_type(parameter: Parameter, takes_values: bool) -> str:
    if parameter.scalar_form:
        return f"const acl{parameter.scalar_form}*"
    if parameter.is_list:
        return "const aclTensorList*"
    if parameter.host_reads and takes_values:
        return _ATTRIBUTE_TYPES[_ARRAY_KINDS.get(parameter.dtypes[0].kind, "ListFloat")]
    return "const aclTensor*"
