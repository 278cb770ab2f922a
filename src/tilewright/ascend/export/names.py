"""Names in C++: those of the dtypes, which of a user's are safe, and fresh ones."""

import keyword
import re
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from tilewright.errors import ExportError
from tilewright.ir.dtypes import DType, bfloat16

LONGEST_NAME = 100  # it becomes part of file names


class Spelling(NamedTuple):
    """A dtype in the kernel, in `ge::DT_`, in msopgen's JSON and in `at::`."""

    cpp: str
    code: str
    json: str
    torch: str


SPELLINGS: dict[DType, Spelling] = {
    np.dtype("float16"): Spelling("half", "FLOAT16", "fp16", "kHalf"),
    np.dtype("float32"): Spelling("float", "FLOAT", "float", "kFloat"),
    bfloat16: Spelling("bfloat16_t", "BF16", "bfloat16", "kBFloat16"),
    np.dtype("float64"): Spelling("double", "DOUBLE", "double", "kDouble"),
    np.dtype("bool"): Spelling("bool", "BOOL", "bool", "kBool"),
    np.dtype("int8"): Spelling("int8_t", "INT8", "int8", "kChar"),
    np.dtype("int16"): Spelling("int16_t", "INT16", "int16", "kShort"),
    np.dtype("int32"): Spelling("int32_t", "INT32", "int32", "kInt"),
    np.dtype("int64"): Spelling("int64_t", "INT64", "int64", "kLong"),
    np.dtype("uint8"): Spelling("uint8_t", "UINT8", "uint8", "kByte"),
    np.dtype("uint16"): Spelling("uint16_t", "UINT16", "uint16", "kUInt16"),
    np.dtype("uint32"): Spelling("uint32_t", "UINT32", "uint32", "kUInt32"),
    np.dtype("uint64"): Spelling("uint64_t", "UINT64", "uint64", "kUInt64"),
}


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEYWORDS = words("""
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto half if inline int long mutable namespace new noexcept not not_eq nullptr operator
    or or_eq private protected public register reinterpret_cast requires return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
""")
_MACROS = words("assert block_idx block_num errno i386 linux offsetof stderr stdin stdout unix")
# CANN's build adds these parameters to the kernel and to the aclnn functions.
_PARAMETERS = words("executor tiling workspace workspaceSize")
# A kernel with the name of a function of the C library is an overload of it, so not extern "C".
_MATHS = words("""
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp10 exp2
    expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isfinite isinf isnan j0
    j1 jn ldexp lgamma log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter pow
    remainder rint round roundeven scalb scalbn signbit significand sin sincos sinh sqrt tan tanh
    tgamma trunc y0 y1 yn
""")
C_FUNCTIONS = words("""
    abort abs clock clone close copy div dup exit free index labs link malloc max memcpy memset min
    open pause pipe printf rand random read remove rename select signal sleep swab sync system time
    truncate wait write
""").union(_MATHS, (name + suffix for name in _MATHS for suffix in "fl"))
_NAMESPACES = words("at ge gert main ops optiling std torch")  # and main, which has no overloads
# The definition is a class that derives from OpDef, and would hide these.
_DEFINITION = words("Attr Format InferDataType InferShape Input OpDef Option Output")


def _flaw(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or "__" in name:
        return "a name is ASCII letters, digits and single underscores, and starts with a letter"
    return f"it is longer than {LONGEST_NAME} characters" if len(name) > LONGEST_NAME else ""


def _meaning(name: str) -> str:
    if name in _KEYWORDS or re.fullmatch(r"([a-z]+\d+|size|event)_t", name):
        return "it is a keyword or a type in Ascend C"
    if name in _MACROS or (name.isupper() and len(name) > 2):
        return "it may be a macro"
    return ""


def _refuse(what: str, name: str, reason: str, fix: str = "rename it") -> None:
    if reason:
        raise ExportError(f"the {what} {name!r} is not safe in C++: {reason}; {fix}")


def check_public(what: str, name: str) -> None:
    """For a name that callers of the exported operator see, so that it cannot be changed."""
    _refuse(what, name, _flaw(name) or _meaning(name))
    _refuse(what, name, "CANN's build has a parameter of that name" * (name in _PARAMETERS))
    _refuse(what, name, "CANN's build makes Python of it, too" * keyword.iskeyword(name))


def function_name(name: str) -> str:
    """A kernel's name that a prototype prescribes."""
    operator_names(name)
    return name


def operator_names(name: str, is_prescribed: bool = False) -> tuple[str, str]:
    """The operator's type and its kernel's name, such as LpNormV3 and lp_norm_v3."""
    _refuse("operator name", name, _flaw(name))
    camel = "".join(part.capitalize() for part in _snake(name).split("_"))
    # CANN's two rules for the kernel's name disagree on runs of capitals.
    camel = re.sub(r"[A-Z]{2,}", lambda run: run.group().capitalize(), camel)
    if is_prescribed and name[0].isupper():
        camel = name
    snake = _snake(camel)
    taken = snake in _NAMESPACES or camel in _DEFINITION or keyword.iskeyword(snake)
    reason = _meaning(snake) or "a library or language has it already" * taken
    _refuse("operator name", snake, reason, f"rename it, for example to {snake}_custom")
    return camel, snake


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def fresh(wanted: str, taken: Container[str]) -> str:
    """A name for something that callers do not see. It never ends as a member's does."""
    stem = re.sub("_+", "_", wanted).strip("_")
    _refuse("name", wanted, _flaw(stem[:LONGEST_NAME]))
    if _meaning(stem):
        stem += "Value"
    name, count = stem, 1
    while name in taken:
        count += 1
        name = f"{stem}{'_' * stem[-1].isdigit()}{count}"
    return name
