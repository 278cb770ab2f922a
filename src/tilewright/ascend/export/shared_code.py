"""Prints the functions and structs of the shared headers."""

from __future__ import annotations

import inspect
from copy import copy
from typing import Any

from tilewright.ascend.export import text
from tilewright.ascend.export.function import SCALAR_TYPES, Function, host_parameter
from tilewright.ascend.export.merge import Selector, merge_body, merge_code
from tilewright.ascend.export.stage import StageFunction
from tilewright.ascend.isa.chips import DEFAULT_CHIP, find_chip
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.lower.folds import Combine
from tilewright.ascend.program.barriers import add_barriers
from tilewright.ascend.program.builder import building
from tilewright.ascend.program.program import Return
from tilewright.ascend.program.shared import SharedFunction, note_on
from tilewright.ir.dtypes import float32

_ONLY = (float32,)  # the key of a function that has one version
_SELECTOR = Selector("if", (), "")


def _spelled(instruction: Instruction, spelling: str) -> Instruction:
    renamed = copy(instruction)
    object.__setattr__(renamed, "cpp", spelling + "(" + instruction.spelling.partition("(")[2])
    return renamed


class _AnyOperation:
    """Stands for the template's parameter. The headers' own functions pick its instructions."""

    template_argument, tile_first = "OP", True
    pairwise = instruction = _spelled(Combine.SUM.pairwise, "Pairwise<OP>")
    in_blocks = _spelled(Combine.SUM.in_blocks, "BlockReduce<OP>")
    across = _spelled(Combine.SUM.across, "WholeReduce<OP>")
    atomic = _spelled(Combine.SUM.atomic, "SetAtomic<OP>")


def print_part(part: SharedFunction | type, on_host: bool) -> str:
    if isinstance(part, type):
        return _struct(part)
    chip, is_template = find_chip(DEFAULT_CHIP), "operation" in part.kinds.values()
    with building(chip) as builder:
        builder.on_host = on_host
        stage = part.trace(_AnyOperation if is_template else None)
    function: Function
    if on_host:
        function = Function(stage.body, ())
        parameters = [
            host_parameter(each, function.declare(each), stage.body) for each in stage.parameters
        ]
        last = stage.body[-1]
        head = (
            f"static inline {SCALAR_TYPES[last.value.kind] if isinstance(last, Return) else 'void'}"
        )
    else:
        add_barriers(stage, chip)
        function = StageFunction(stage, {}, {}, ())
        parameters = [
            ("const {} &{}" if each.by_reference else "{} {}").format(
                merge_code({_ONLY: each.type}, _SELECTOR), each.name
            )
            for each in function.parameters
        ]
        head = "template <Op OP>\n" * is_template + "__aicore__ inline void"
    body = merge_body({_ONLY: function.print()}, _SELECTOR).splitlines()
    signature = f"{head} {part.name}({', '.join(parameters)})"
    return "\n".join([*text.comment(stage.doc), signature, "{", *_indented(body), "}"])


def _struct(kind: Any) -> str:
    fields = [
        f"{SCALAR_TYPES[type(value)]} {name} = {str(value).lower()}; // {note_on(kind, name)}"
        for name, value in kind._field_defaults.items()
    ]
    comment = text.comment(inspect.getdoc(kind) or "")
    return "\n".join([*comment, f"struct {kind.__name__} {{", *_indented(fields), "};"])


def _indented(lines: list[str]) -> list[str]:
    return [text.INDENT + line for line in lines]
