"""`tilewright list`: each operator's signature, and the first line of its docstring."""

import inspect
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tilewright.api.operator import Operator
from tilewright.cli import common
from tilewright.files.operators import NO_OPERATOR_FIX, operators_in
from tilewright.ir.attributes import REQUIRED
from tilewright.ops import BUILT_IN


def list_operators(
    file: Annotated[Path | None, typer.Argument(help="A Python file of your own.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """List the built-in operators, or those of a file."""
    found = BUILT_IN if file is None else operators_in(file)
    entries = [_describe(name, op) for name, op in found.items()]
    if as_json:
        common.print_json({"operators": entries})
        return
    if not entries:
        print(f"{file} has no operator; {NO_OPERATOR_FIX}", file=sys.stderr)
    for entry in entries:
        tensors = [f"[{name}, ...]" if entry["lists"] else name for name in entry["inputs"]]
        tensors = [
            f"{text}=None" if name in entry["optional"] else text
            for name, text in zip(entry["inputs"], tensors, strict=True)
        ]
        attributes = [
            each["name"] + ("" if each["default"] is None else f"={each['default']}")
            for each in entry["attributes"]
        ]
        results = f" -> {', '.join(entry['outputs'])}" if entry["outputs"] else ""
        print(f"{entry['name']}({', '.join(tensors + attributes)}){results}")
        if entry["summary"]:
            print(f"    {entry['summary']}")


def _describe(name: str, op: Operator) -> dict[str, Any]:
    attributes = [
        {
            "name": each.name,
            "default": None if each.default is REQUIRED else str(each.default),  # as -a takes it
            "takes": each.expects,
        }
        for each in op._attributes
    ]
    return {
        "name": name,
        "inputs": op._formula.source.tensors,
        "optional": sorted(op._formula.source.optional),
        "outputs": [each.name for each in op._formula.signature.outputs],
        "lists": op._over_lists,
        "attributes": attributes,
        "summary": inspect.cleandoc(op.__doc__ or "").partition("\n")[0],
    }
