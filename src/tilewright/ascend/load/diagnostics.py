"""Reads the compiler's complaints, and tells an API that we lack from the user's own errors."""

import difflib
import re
from functools import cache
from pathlib import Path

from tilewright.errors import CompileError, MissingApiError

_LINES_SHOWN = 24
_ERROR = re.compile(r"^(?P<place>.+?:\d+):\d+: (?:fatal )?error: (?P<text>.*)$", re.MULTILINE)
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

# What belongs to the toolkit, though no namespace says so.
_VENDOR_HEADER = re.compile(
    r"(acl|aclnn|adv_api|ascendc|atvoss|base|basic_api|error|exe_graph|graph|impl|lib|log"
    r"|op_common|opdev|platform|register|runtime|simt_api|tiling|tiling_base|toolchain|util)/"
    r"|op_(host|kernel)/(util/|\w*(util|common|base|cache))|op_(util|const|common)\.h"
    r"|(\w+/)*((runtime|math|platform|shape|tiling|infershape_\w+)_util|error_log)\.h"
    r"|kernel_(operator|tensor|tpipe|struct|log|event|macros)|aclrtlaunch_"
)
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


def is_toolkit_header(name: str) -> bool:
    return bool(_VENDOR_HEADER.match(name))


def explain(output: str, include_dir: Path) -> CompileError:
    """The error for a failed compilation. Its first complaint decides which kind it is."""
    lines = [line for line in output.splitlines() if "/unit.cpp:" not in line]
    shown = "\n".join(lines[:_LINES_SHOWN] + ["..."] * (len(lines) > _LINES_SHOWN))
    first = _ERROR.search(output)
    if first and (lacked := _lacked(first["text"], include_dir)):
        return missing_api(lacked, first["place"])
    form = _UNKNOWN_FORM.search(first["text"]) if first else None
    if form and form[1] in _declared_names(include_dir):
        shown += (
            f"\nTilewright has {form[1]}, but not for these arguments. If the real toolkit takes "
            "them, that form is ours to add."
        )
    return CompileError(f"the C++ does not compile:\n{shown}")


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
