"""Reads the compiler's complaints: an API that we lack, the user's own error, or a finding."""

import difflib
import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from tilewright.ascend.sim.findings import Finding
from tilewright.errors import CompileError, MissingApiError

_LINES_SHOWN = 24
_ERROR = re.compile(
    r"^(?P<place>.+?:\d+):\d+: (?:fatal |internal compiler )?error: (?P<text>.*)$", re.MULTILINE
)
_WARNING = re.compile(r".+?:\d+:\d+: warning: ")
_NARROWING = re.compile(
    r"^(?P<file>.+?):(?P<line>\d+):\d+: warning: narrowing conversion of '.*' "
    r"from '(?:const )?(?P<source>[^']+)'(?: \{aka '(?:const )?(?P<aka>[^']+)'\})? "
    r"to '(?P<target>[^']+)'",
    re.MULTILINE,
)
_UNSIGNED_BITS = {"bool": 1, "unsigned char": 8, "short unsigned int": 16, "unsigned int": 32}
_VENDOR = r"(?:AscendC|gert|ge|ops|Ops|optiling|platform_ascendc|matmul|matmul_tiling|fe)\b[\w:]*"
_UNKNOWN_MEMBER = [
    re.compile(pattern)
    for pattern in (
        rf"'(?P<name>\w+)' (?:is not a member of|in namespace) '(?P<scope>{_VENDOR})'",
        rf"(?:class|struct) (?P<scope>{_VENDOR}).* has no member named '(?P<name>\w+)'",
        rf"'(?P<scope>{_VENDOR})::(?P<name>\w+)' has not been declared",
        rf"no (?:member|type|template) named '(?P<name>\w+)' in \w* ?'(?P<scope>{_VENDOR})",
    )
]
_UNKNOWN_NAME = re.compile(
    r"'(\w+)' (?:was not declared|does not name a type|has not been declared|is not a namespace)"
    r"|(?:undeclared identifier|unknown type name|no template named) '(\w+)'"
)
_UNKNOWN_FORM = re.compile(r"no matching (?:member )?function for call to '(?:[\w:]*::)?(\w+)")
_UNKNOWN_HEADER = re.compile(r"(\S+): No such file or directory|'(\S+)' file not found")
_FORMULA_HEADER = re.compile(
    rb"#\s*ifndef\s+(\w+).*?#\s*include[^\n]*atvoss/util/dag\.h", re.DOTALL
)

# What belongs to the toolkit, though no namespace says so.
_VENDOR_HEADER = re.compile(
    r"(acl|aclnn|adv_api|ascendc|atvoss|base|basic_api|error|exe_graph|graph|impl|lib|log"
    r"|op_common|opdev|platform|register|runtime|simt_api|tiling|tiling_base|toolchain|util)/"
    r"|op_(host|kernel)/(util/|\w*(util|common|base|cache))|op_(util|const|common)\.h"
    r"|(\w+/)*((runtime|math|platform|shape|tiling|infershape_\w+)_util|error_log)\.h"
    r"|kernel_(operator|tensor|tpipe|struct|log|event|macros)|aclrtlaunch_"
)
_ATVOSS = ("atvoss/", "op_common/atvoss/")
_VENDOR_NAME = re.compile(
    r"(ASCENDC|OPS?|TILING|REGISTER|GET_TILING|GET_TPL|IMPL_OP|ACL|ACLRT|PIPE)_\w+|aclrt\w+"
    r"|Get\w+TmpSize|Matmul\w*|matmul\w*|MicroAPI|Simt|Mmad\w*|LoadData\w*|Fixpipe\w*|TCubeTiling"
    r"|(Nd2Nz|Nz2Nd|MrgSort|Sort|TopK|TransData|SoftMax|Softmax|LayerNorm|RmsNorm)\w*"
    r"|Ascend(Anti|De)?[qQ]uant|Concat|DropOut|GeGLU|ReGlu|SelectWithBytesMask|Pad|UnPad"
    r"|(Add|Sub|Mul)(Relu|Deq)*Cast|CastDeq|SetSaturationFlag|ShapeInfo|TensorTrait|DataFormat"
    r"|v(add|sub|mul|div|max|min|abs|exp|ln|sel|conv|cadd|cmp|ector_dup)\w*|copy_\w+_to_\w+"
    r"|set_(vector_mask|mask_\w+|atomic_\w+)|get_\w+_val|__c[abc]__|__cbuf__|__simt_\w+"
)


def first_error(output: str) -> str:
    first = _ERROR.search(output)
    return first["text"] if first else ""


def unknown_header(output: str) -> str | None:
    found = _UNKNOWN_HEADER.search(first_error(output))
    return found[1] or found[2] if found else None


def failed_formula_guard(output: str) -> str | None:
    """The include guard of the header with the first error, if that is written in atvoss's DAGs."""
    first = _ERROR.search(output)
    header = Path(first["place"].rpartition(":")[0]) if first else None
    if header and header.is_file() and (found := _FORMULA_HEADER.search(header.read_bytes())):
        return found[1].decode()
    return None


def is_toolkit_header(name: str) -> bool:
    return bool(_VENDOR_HEADER.match(name))


def lacks_atvoss(output: str) -> bool:
    return (unknown_header(output) or "").startswith(_ATVOSS)


def explain(output: str, include_dir: Path) -> CompileError:
    """The error for a failed compilation. Its first complaint decides which kind it is."""
    lines = [line for line in _without_warnings(output).splitlines() if "/unit.cpp:" not in line]
    shown = "\n".join(lines[:_LINES_SHOWN] + ["..."] * (len(lines) > _LINES_SHOWN))
    first = _ERROR.search(output)
    if first and lacks_atvoss(output):
        return MissingApiError(
            f"{first['place']}: {unknown_header(output)} is one of the vendor's atvoss templates, "
            "which Tilewright does not have. Pass your own copy, from the opbase repository: "
            "flags=['-I<the folder that holds atvoss/>']"
        )
    if first and (lacked := _lacked(first["text"], include_dir)):
        return missing_api(lacked, first["place"])
    form = _UNKNOWN_FORM.search(first["text"]) if first else None
    if form and form[1] in _declared_names(include_dir):
        shown += (
            f"\nTilewright has {form[1]}, but not for these arguments. If the real toolkit takes "
            "them, that form is ours to add."
        )
    if (unknown_header(output) or "").startswith("nlohmann/"):
        shown += "\nInstall the package nlohmann-json3-dev (Debian, Ubuntu) or json-devel (Fedora)."
    return CompileError(f"the C++ does not compile:\n{shown}")


def _without_warnings(output: str) -> str:
    """A diagnostic is its context, its own line, and then source lines and notes."""
    kept: list[str] = []
    context: list[str] = []
    is_warning = False
    for line in output.splitlines():
        if _ERROR.match(line) or _WARNING.match(line):
            is_warning = not _ERROR.match(line)
            if not is_warning:
                kept += [*context, line]
                context = []
        elif line.startswith(" ") or ": note: " in line:
            kept += [line] * (not is_warning)
        else:
            context = [*context, line] if not is_warning else [line]
            is_warning = False
    return "\n".join(kept + context)


def narrowing_warnings(output: str, include_dir: Path) -> list[str]:
    """The lines that tell of braces around a value that their type might not hold."""
    return [
        found[0]
        for found in _NARROWING.finditer(output)
        if not Path(found["file"]).is_relative_to(include_dir) and _narrows(found)
    ]


def _types(warning: re.Match[str]) -> tuple[str, str]:
    """From and to. For our own structs, see for_uint8_t in kernel/arguments.h."""
    return warning["aka"] or warning["source"], warning["target"].removeprefix("tilewright::for_")


def _narrows(warning: re.Match[str]) -> bool:
    source, target = _types(warning)
    if not warning["target"].startswith("tilewright::for_"):
        return True
    return _UNSIGNED_BITS.get(source, math.inf) > int(target.strip("uint_"))


def narrowing_findings(warnings: Sequence[str]) -> Iterator[Finding]:
    """g++ only warns of these. The device's compiler is a clang, which by default refuses them."""
    for found in filter(None, map(_NARROWING.match, dict.fromkeys(warnings))):
        source, target = _types(found)
        yield Finding(
            "narrowing",
            os.path.normpath(found["file"]),
            int(found["line"]),
            f"braces narrow {source} to {target}, which the toolkit's compiler may refuse",
            f"write static_cast<{target}>(...) around the value",
        )


def missing_api(what: str, place: str) -> MissingApiError:
    return MissingApiError(
        f"{place}: Tilewright does not have {what}. If the real toolkit does, that is ours to add, "
        "and no fault of this code; `tilewright include-dir` shows the headers that there are"
    )


def _lacked(complaint: str, include_dir: Path) -> str | None:
    if found := _UNKNOWN_NAME.search(complaint):
        name = found[1] or found[2]
        if _VENDOR_NAME.fullmatch(name) and name not in _declared_names(include_dir):
            return name
    for pattern in _UNKNOWN_MEMBER:
        if found := pattern.search(complaint):
            name = found["name"]
            others = _declared_names(include_dir) - {name}
            is_typo = difflib.get_close_matches(name, others, n=1, cutoff=0.9)
            if _VENDOR_NAME.fullmatch(name) or not is_typo:
                return f"{found['scope']}::{name}"
    return None


@cache
def _declared_names(include_dir: Path) -> frozenset[str]:
    code = "".join(header.read_text() for header in include_dir.glob("tilewright/**/*.h"))
    return frozenset(re.findall(r"\b[A-Z]\w+", re.sub(r"//.*", "", code)))
