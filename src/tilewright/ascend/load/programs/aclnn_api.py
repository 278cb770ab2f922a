"""The aclnn functions of a program's operators: hand-written ones, and those that we generate.

The toolkit's build generates `aclnnOp` and `aclnnOpGetWorkspaceSize` from an operator's definition,
with its inputs, attributes and outputs as parameters. Ours hand those to the executor, as one step.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tilewright.ascend.load.cache import cached_folder
from tilewright.ascend.load.definition import Attribute, Definition, Parameter
from tilewright.ascend.load.programs.operators import Operators
from tilewright.ascend.load.programs.sources import code_of, with_implementations
from tilewright.ascend.load.project import Project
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
    wanted = set(_FIRST_PHASE.findall(code)) - set(_DEFINED.findall(code))
    folders = [folder for project in operators.projects for folder in _api_folders(project)]
    definers = {
        name: path
        for folder in reversed(folders)
        for path in sorted(folder.glob("*.cpp"))
        for name in _DEFINED.findall(code_of(path))
    }
    headers = {
        h.name: including(h) for folder in reversed(folders) for h in folder.glob("aclnn*.h")
    }
    bodies: dict[str, str] = {}
    for project in operators.projects if wanted - definers.keys() else ():
        for definition in operators.load(project)[1]:
            for name, declarations, body in _generated(definition):
                if name not in definers:
                    bodies |= dict.fromkeys((name, f"{name}Tensor"), body)
                    headers.setdefault(_header_name(name), declarations)
    if unknown := sorted(wanted - definers.keys() - bodies.keys()):
        known = sorted(name for name in {*definers, *bodies} if not name.endswith("Tensor"))
        raise FileError(
            f"the program calls {', '.join(unknown)}, and the operators that are given have "
            f"{'only ' + ', '.join(known) if known else 'no such function'}; pass each operator's "
            "folder with --op (the toolkit's built-in operators are not simulated)"
        )
    folders = [_header_folder(headers), *folders, *_shared_folders(operators.projects)]
    search = (*flags, *(f"-idirafter{folder}" for folder in folders))
    own = sorted({definers[name] for name in wanted if name in definers})
    units = [
        Unit(
            including(path), search, find_header=_toolkit_header, precompiled=operators.in_checkout
        )
        for path in with_implementations(own, folders, "op_api")
    ]
    units += map(Unit, sorted({bodies[name] for name in wanted if name not in definers}))
    return Api([*units, runtime_unit("aclnn"), runtime_unit("aclnn_layout")], folders)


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
    is_ours = re.match(r"(opdev|aclnn_kernels|level0)/|(op_api/)?aclnn_util\.h", name)
    return INCLUDE_DIR / "tilewright/aclnn.h" if is_ours else None


def _header_folder(headers: dict[str, str]) -> Path:
    """An installed package has each header twice: bare, and under aclnnop/."""

    def fill(folder: Path) -> None:
        (folder / "aclnnop").mkdir()
        for name, text in headers.items():
            for place in (folder, folder / "aclnnop"):
                (place / name).write_bytes(os.fsencode(text))

    return cached_folder(sorted(headers.items()), fill)


def _header_name(function: str) -> str:
    """aclnnMaxPool3D has aclnn_max_pool3_d.h."""
    words = re.sub(r"(?<=[^A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", function)
    return f"{words.lower()}.h"


def _generated(definition: Definition) -> Iterator[tuple[str, str, str]]:
    """For each version of the API: its name, its header, and its source."""
    parts: list[Parameter | Attribute] = [*definition.inputs, *definition.attributes]
    versions = {0, *(part.version for part in [*parts, *definition.outputs])}
    for version in sorted(versions):
        name = f"aclnn{definition.name}{f'V{version}' * bool(version)}"
        functions = [
            _first_phase(definition, f"{name}GetWorkspaceSize", version, takes_values=True),
            _first_phase(definition, f"{name}TensorGetWorkspaceSize", version, takes_values=False),
            (
                f"{name}(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream on)",
                "CommonOpExecutorRun(workspace, size, executor, on)",
            ),
        ]
        start = "#include <aclnn/acl_meta.h>\n"
        yield (
            name,
            start + "".join(f'extern "C" aclnnStatus {head};\n' for head, _ in functions),
            start
            + "".join(f'extern "C" aclnnStatus {h} {{ return {c}; }}\n' for h, c in functions),
        )


def _first_phase(
    definition: Definition, name: str, version: int, takes_values: bool
) -> tuple[str, str]:
    """Its head, and the call that is its body. What a later version adds is left out."""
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
