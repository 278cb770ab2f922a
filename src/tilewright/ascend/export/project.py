"""The layouts: each is a folder of templates that mirrors the project it makes."""

import json
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tilewright._version import __version__
from tilewright.ascend.export import markdown, text
from tilewright.ascend.export.binding import binding_of
from tilewright.ascend.export.contribution.facts import Contribution
from tilewright.ascend.export.declaration import Declaration, Tensor
from tilewright.ascend.export.formatting import tidy
from tilewright.ascend.export.headers import header_files, needs
from tilewright.ascend.export.host import print_host
from tilewright.ascend.export.kernel import print_kernel
from tilewright.ascend.export.names import SPELLINGS
from tilewright.ascend.export.options import Option
from tilewright.ascend.export.variant_choice import describe_variants
from tilewright.errors import ArgumentValueError, ExportError

LAYOUTS = ("standalone", "ops-nn", "direct")


def check_layout(layout: object) -> None:
    if not isinstance(layout, str) or layout not in LAYOUTS:
        raise ArgumentValueError(f"layout {layout!r} is not known; use one of {', '.join(LAYOUTS)}")


def project_files(
    op: Declaration, layout: str, formula: str, contribution: Contribution | None = None
) -> dict[str, str]:
    """Each file's path and text. The layout ops-nn needs `contribution`."""
    direct = layout == "direct"
    if direct and not op.chip.traits.has_direct_launch:
        raise ExportError(
            f"chip {op.chip.name} has no direct launch; use the layout standalone or ops-nn"
        )
    facts = {
        "op": op,
        "layout": layout,
        "formula": formula,
        "kernel": print_kernel(op),
        "host": print_host(op, direct),
        "variants": describe_variants(op),
        "binding": binding_of(op) if direct else None,
        "contribution": contribution,
    }
    files, templates = {}, _templates()
    for template in templates.list_templates(filter_func=lambda t: t.startswith(f"{layout}/")):
        path = template.removeprefix(f"{layout}/").removesuffix(".j2")
        path = path.replace("TYPE", op.type) if "TYPE" in path else path.replace("OP", op.name)
        if contribution and not contribution.has_file(path):
            continue
        content = templates.get_template(template).render(facts)
        if content.strip():  # a template is empty where the operator has no use for its file
            files[path] = tidy(content) if path.endswith((".cpp", ".h")) else content
    files |= header_files(files, templates)
    if layout == "standalone":
        files[f"{op.name}.json"] = json.dumps([_prototype(op)], indent=4) + "\n"
    return files


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("tilewright.ascend.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals |= {"spelling": SPELLINGS, "version": __version__, "needs": needs}
    templates.tests["using"] = text.mentions
    templates.tests["used_in"] = lambda name, code: text.mentions(code, name)
    templates.filters["comment"] = lambda prose: "\n".join(text.comment(prose))
    templates.filters["printable"] = lambda prose: "\n".join(text.printable(prose))
    templates.tests["search"] = lambda code, pattern: re.search(pattern, code) is not None
    templates.filters |= {"prose": markdown.prose, "fenced": markdown.fenced, "tidy": tidy}
    templates.filters["spelling"] = SPELLINGS.__getitem__
    templates.filters["code"] = "`{}`".format  # for names that have been checked
    return templates


def _prototype(op: Declaration) -> dict[str, Any]:
    """The operator as msopgen reads it."""

    def tensor(each: Tensor) -> dict[str, Any]:
        return {
            "name": each.name,
            "param_type": each.param_type.lower(),
            "format": ["ND"] * len(each.dtypes),
            "type": [SPELLINGS[dtype].json for dtype in each.dtypes],
        }

    def attribute(each: Option) -> dict[str, Any]:
        described = {"name": each.name, "param_type": "required", "type": each.type.json}
        if each.default is None:
            return described
        return described | {"param_type": "optional", "default_value": each.plain_default}

    return {
        "op": op.type,
        "language": "cpp",
        "input_desc": list(map(tensor, op.inputs)),
        "output_desc": list(map(tensor, op.outputs)),
        "attr": list(map(attribute, op.attributes)),
    }
