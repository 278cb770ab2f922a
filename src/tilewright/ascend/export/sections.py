"""Makes functions of the sections of a tiling function.

A section is first printed where it stands, as a block under a marked head, so that the versions of
all dtypes merge as any code does. Only then is it known which of the call's shapes, dtypes and
attributes the block mentions. They become parameters, beside the variables that its head lists.
"""

import re
import textwrap
from collections.abc import Collection, Mapping

from tilewright.ascend.export import names, text

MARK = "@"
_CONTEXT = "[[maybe_unused]] gert::TilingContext *context"  # only some logs name their subject
_SECTION = re.compile(
    rf"^(?P<margin> *){MARK}(?P<name>\w+)\((?P<parameters>.*)\) \{{\n"
    r" *(?P<doc>//.*)\n(?P<body>(?s:.*?))^(?P=margin)\}$\n*",
    re.MULTILINE,
)


def outlined(
    code: str, ambient: Mapping[str, str], checked: Collection[str], direct: bool
) -> tuple[str, str]:
    """The functions, and `code` with calls of them. Both lose the lines that are `checked`.

    `ambient` has the type of each name that the layout declares for the tiling function.
    """
    functions: dict[str, str] = {}

    def unchecked(lines: str) -> str:
        return "\n".join(line for line in lines.splitlines() if line not in checked)

    def outline(section: re.Match[str]) -> str:
        name = names.fresh(section["name"], functions)
        body = unchecked(textwrap.dedent(section["body"]))
        used = text.identifiers(body)
        may_refuse = "REQUIRE" in used
        parameters = [_CONTEXT] * (may_refuse and not direct)
        parameters += [f"{kind}{each}" for each, kind in ambient.items() if each in used]
        parameters += filter(None, section["parameters"].split(", "))
        arguments = (re.split(r"[ &*]", each)[-1] for each in parameters)
        result, ending, call = _handling(f"{name}({', '.join(arguments)})", may_refuse, direct)
        lines = textwrap.indent(f"{body}\n{ending}", text.INDENT)
        head = f"static {result}{name}({', '.join(parameters)})"
        functions[name] = f"{section['doc']}\n{head}\n{{\n{lines}\n}}\n"
        return textwrap.indent(call, section["margin"]) + "\n"

    calling = unchecked(_SECTION.sub(outline, code))
    return "\n".join(functions.values()), calling


def _handling(call: str, may_refuse: bool, direct: bool) -> tuple[str, str, str]:
    """The function's type, its last statement, and the statement that calls it."""
    if not may_refuse:
        return "void ", "", f"{call};"
    if direct:
        passed_on = f"if (const char *problem = {call}) {{\n{text.INDENT}return problem;\n}}"
        return "const char *", "return nullptr;", passed_on
    passed_on = f"if ({call} != ge::GRAPH_SUCCESS) {{\n{text.INDENT}return ge::GRAPH_FAILED;\n}}"
    return "ge::graphStatus ", "return ge::GRAPH_SUCCESS;", passed_on
