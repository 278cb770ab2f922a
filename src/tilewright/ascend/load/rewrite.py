"""Edits a kernel's preprocessed text, so that a host compiler takes it. No line moves."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tilewright.ascend.program.source import Site

ENTRY_MARK = "__tilewright_entry__"  # what __global__ expands to
VECTOR_MARK = "__tilewright_vector_function__"  # and __simd_vf__
_LINE_MARKER = re.compile(r'^# (\d+) "((?:[^"\\]|\\.)*)".*$', re.MULTILINE)
_NO_CODE = re.compile(r"""^#.*$|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'""", re.MULTILINE)
_ENTRY = re.compile(rf"{ENTRY_MARK}(?:__attribute__\s*\(\(.*?\)\)|[^(;{{])*?\b(?!__)(\w+)\s*\(")
# A run of lines that come from the system's headers.
_SYSTEM_TEXT = re.compile(r'^(?:# \d+ "/usr/(?:include|lib)/.*\n(?:(?!# \d).*\n)*)+', re.MULTILINE)
_SET_ASIDE = "#pragma tilewright_system_headers\n"
_CLOSERS = {"{": "}", "(": ")", "<": ">", ">": "<"}
_KEYWORD = re.compile(
    "auto|bool|break|char|const|continue|default|delete|do|double|else|enum|false|float|int|long"
    r"|mutable|noexcept|nullptr|operator|return|short|signed|struct|this|true|try|union|unsigned"
    r"|void|volatile|_[_A-Z]\w*"
)


class Entry(NamedTuple):
    """A function that is declared __global__."""

    name: str
    position: int  # of the name
    site: Site
    template: tuple[str, ...]  # for each parameter its type, or "typename"


def blanked(text: str) -> str:
    """`text` with its literals and directives blanked, and everything else in its place."""
    return _NO_CODE.sub(lambda found: " " * len(found[0]), text)


def partner(code: str, start: int) -> int:
    """The position of the bracket that pairs with the one at `start`."""
    opener, depth = code[start], 0
    for position in range(start, -1, -1) if opener == ">" else range(start, len(code)):
        depth += (code[position] == opener) - (code[position] == _CLOSERS[opener])
        if depth == 0:
            return position
    return start


def _split_list(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [" ".join(part.split()) for part in parts if part.strip()]


def _site(text: str, position: int) -> Site:
    *_, marker = _LINE_MARKER.finditer(text, 0, position)
    line = int(marker[1]) + text.count("\n", marker.end(), position) - 1
    return Site(re.sub(r"\\(.)", r"\1", marker[2]), line)


def scope(text: str, position: int) -> str:
    """The namespaces around `position`, as a prefix such as "::outer::inner::"."""
    start, names = _own_start(text), []
    for found in re.finditer(r"(?:\bnamespace\s+([\w:]+)\s*)?\{|\}", blanked(text[start:position])):
        if found[0] != "}":
            names.append(found[1])
        elif names:
            names.pop()
    return "".join(f"{name}::" for name in ["", *filter(None, names)])


def entries(text: str) -> list[Entry]:
    code, found = blanked(text), []
    for entry in _ENTRY.finditer(code):
        start = max(code.rfind(end, 0, entry.start()) for end in ";{}")
        head = re.search(r"\btemplate\s*<(.*)>", code[start : entry.start()], re.DOTALL)
        kinds = (
            re.sub(r"\s*\b\w+$", "", parameter.partition("=")[0].strip())
            for parameter in _split_list(head[1] if head else "")
        )
        template = tuple("typename" if kind == "class" else kind for kind in kinds)
        found.append(Entry(entry[1], entry.start(1), _site(text, entry.start(1)), template))
    return found


def renamed(text: str, declarations: list[Entry], name: str) -> str:
    """With another name for one entry, wherever it is declared."""
    for entry in reversed(declarations):
        text = text[: entry.position] + name + text[entry.position + len(entry.name) :]
    return text


def without_launches(text: str) -> str:
    """An operator's build is for the device alone, so a launcher left in it need not be valid."""
    code = blanked(text)
    for start, launch in reversed(list(_find_launches(code))):
        end = partner(code, code.index("(", launch.end())) + 1
        lines = re.findall(r"\n(?:#.*)?", text[start:end])
        text = f"{text[:start]} void(){''.join(lines)}{text[end:]}"
    return text


def outside_system_headers(text: str, edit: Callable[[str], str]) -> str:
    """Apply `edit` with the system's headers set aside: they are long, and need no editing."""
    aside = iter(_SYSTEM_TEXT.findall(text))
    return re.sub(_SET_ASIDE, lambda _: next(aside), edit(_SYSTEM_TEXT.sub(_SET_ASIDE, text)))


def has_kernel_api(text: str) -> bool:
    return _own_start(text) >= 0


def portable(text: str) -> str:
    """Without the device compiler's own syntax."""
    for find_edits in (_launches, _member_specialisations, _copied_elements, _vector_functions):
        for start, end, replacement in reversed(list(find_edits(text))):
            text = text[:start] + replacement + text[end:]
    return text.replace(ENTRY_MARK, "").replace(VECTOR_MARK, "")


def _find_launches(code: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Where each launched kernel's name starts, and the <<<...>>> after it."""
    for launch in re.finditer(r"(?<!operator)<<<([^;]*?)>>>(?=\s*\()", code):
        start = len(code[: launch.start()].rstrip())
        if code[start - 1] == ">":
            start = len(code[: partner(code, start - 1)].rstrip())
        while code[start - 1].isalnum() or code[start - 1] in "_:":
            start -= 1
        yield start, launch


def _launches(text: str) -> Iterator[tuple[int, int, str]]:
    """kernel<<<...>>> becomes a call. Its generic lambda keeps the deduction of templates."""
    code = blanked(text)
    for start, launch in _find_launches(code):
        kernel = text[start : launch.start()]
        call = f"{' '.join(code[start : launch.start()].split())}(tilewright_args...)"
        yield (
            start,
            launch.end(),
            f" ::tilewright::Chevrons([&](const auto&... tilewright_args) -> decltype({call}) "
            f"{{ return {kernel}(tilewright_args...); }}, ::tilewright::Site(), "
            f"{text[launch.start(1) : launch.end(1)]})",
        )


def _class_bodies(code: str, start: int = 0) -> Iterator[tuple[str, int, int]]:
    head = re.compile(r"\b(?:struct|class)\s+(?:alignas\s*\(\w+\)\s*)?(\w+)[^;{}()=]*\{")
    for found in head.finditer(code, start):
        yield found[1], found.end(), partner(code, found.end() - 1)


def _own_start(text: str) -> int:
    """Where the kernel's own text begins: our header is always included first."""
    return text.rfind("void ShowFields(")


def _member_specialisations(text: str) -> Iterator[tuple[int, int, str]]:
    """g++ takes no `template <>` inside a class, so each becomes a constrained overload."""
    code, start = blanked(text), _own_start(text)
    pattern = re.compile(r"\btemplate\s*<\s*>([^;{}()]*?\b\w+)\s*(<[^;{}()]*>)?\s*\(")
    candidates = list(pattern.finditer(code, start))
    bodies = list(_class_bodies(code, start)) if candidates else []
    for found in candidates:
        if not any(begin <= found.start() < end for _, begin, end in bodies):
            continue
        parameters, conditions = [], []
        for index, argument in enumerate(_split_list((found[2] or "")[1:-1])):
            name = f"tilewright_{index}"
            if re.fullmatch(r"true|false|-?\d\w*|(\w+::)+[A-Z_\d]+", argument):
                parameters.append(f"std::decay_t<decltype({argument})> {name} = {argument}")
                conditions.append(f"{name} == {argument}")
            else:
                parameters.append(f"class {name} = {argument}")
                conditions.append(f"std::is_same_v<{name}, {argument}>")
        head = f"template <{', '.join(parameters) or 'class...'}>"
        head += f" requires ({' && '.join(conditions)})" * bool(conditions)
        lost_lines = "\n" * (found[0].count("\n") - found[1].count("\n"))
        yield found.start(), found.end(), f"{head}{lost_lines} {text[slice(*found.span(1))]}("


def _copied_elements(text: str) -> Iterator[tuple[int, int, str]]:
    """`auto v = tensor(i);` must read the element now. See ByValue in kernel/tensors.h."""
    code = blanked(text)
    pattern = re.compile(r"\bauto\s+(?:const\s+)?(?!__)\w+\s*=\s*((?:[\w.\[\]]|->)+)\s*\(")
    for found in pattern.finditer(code, _own_start(text)):
        end = partner(code, found.end() - 1) + 1
        if re.compile(r"\s*;").match(code, end) and "{" not in code[found.end() : end]:
            start = found.start(1)
            yield start, end, f"(::tilewright::ByValue(), {text[start:end]})"


def _vector_functions(text: str) -> Iterator[tuple[int, int, str]]:
    """Each __simd_vf__ function opens a Scope, however it is called. See 950/register_unit.h."""
    for found in re.finditer(
        rf"{VECTOR_MARK}[^;{{]*\{{", blanked(text) if VECTOR_MARK in text else ""
    ):
        yield found.end(), found.end(), " const ::tilewright::reg::Scope tilewright_scope; "


def field_printer(text: str) -> str:
    """The definition of ShowFields. It passes over any name that is no field of its struct."""
    code, start = blanked(text), _own_start(text)
    bodies: dict[str, str] = {}
    for name, begin, end in _class_bodies(code, start):
        bodies[name] = bodies.get(name, "") + code[begin:end]
    uses = re.findall(r"(?:ReadTiling\s*<|tilewright_tiling_data\s*=)([^;(]*)", code[start:])
    pending, fields = re.findall(r"\w+", " ".join(uses)), []
    while pending:
        body = bodies.pop(pending.pop(), "")
        pending += re.findall(r"\w+", body)
        fields += re.findall(r"\b[A-Za-z_]\w*(?=\s*[;,=\[{])", body)
    shows = "".join(
        f"ShowIfPresent(data, [](const auto& d) -> decltype(void(&d.{field})) "
        f'{{ ShowField("{field}", d.{field}); }});\n'
        for field in dict.fromkeys(fields)
        if not _KEYWORD.fullmatch(field)
    )
    return (
        f"template <class Struct> void tilewright::ShowFields(const Struct& data) {{\n{shows}}}\n"
    )
