"""The schemas of the PyTorch operator in the `direct` layout.

cann-bench calls `torch.ops.cann_bench.<name>` itself, with attributes as the formula has them: an
axis as an integer, a choice by its name, and nothing for a default. Ascend C declares a list and a
code for those. So the operator's main schema has the formula's forms and converts them, and where
any differ, an overload named `declared` takes those of Ascend C.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilewright.ascend.export import text
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.options import INT, INTS, Option
from tilewright.ir.attributes import Kind


class Argument(NamedTuple):
    """An attribute in the main schema."""

    option: Option
    schema: str  # its type there
    default: str  # as the schema spells it; empty if it has none
    cpp: str  # its type in the function
    converted: str  # the C++ that gives its value as Ascend C declares it


class Binding(NamedTuple):
    arguments: list[Argument]
    schema: str  # a C++ literal
    overload: str  # likewise; empty if no attribute needs converting


def binding_of(op: Declaration) -> Binding:
    arguments = list(map(_argument, op.attributes))
    main = _schema(op, op.name, [(a.schema, a.option.name, a.default) for a in arguments])
    if all(each.converted == each.option.local for each in arguments):
        return Binding(arguments, main, "")
    declared = [(a.type.schema, a.name, _spelled(a.default)) for a in op.attributes]
    return Binding(arguments, main, _schema(op, f"{op.name}.declared", declared))


def _argument(option: Option) -> Argument:
    kind, name, default = option.type, option.local, option.default
    names = {code: label for label, code in option.use.names}
    if kind is INT and names and (default is None or default in names):
        pairs = ", ".join(f"{{{text.string(label)}, {code}}}" for code, label in names.items())
        if default is None or _spelled(names[default]):
            lookup = f'CodeOf("{option.name}", {name}, {{{pairs}}})'
            return Argument(option, "str", _spelled(names.get(default)), "std::string", lookup)

    is_axes = kind is INTS and option.use.kind is Kind.AXES
    if is_axes and isinstance(option.use.default, int) and len(default or ()) == 1:
        return Argument(option, "int", str(default[0]), "int64_t", f"at::IntArrayRef({name})")

    schema = "int[1]" if is_axes else kind.schema  # which takes a lone integer too
    takes_none = option.takes_none or (is_axes and default == [])
    if not takes_none and (default is None or _spelled(default)):
        return Argument(option, schema, _spelled(default), kind.torch, name)
    # None stands for the formula's None, or else for a default that no schema can spell.
    absent = option._replace(default=option.passed(None)) if takes_none else option
    shown = "None" if absent.cpp_default == option.cpp_default else _spelled(default)
    value = f"{kind.torch}({absent.cpp_default * (absent.default != [])})"
    cpp = "at::OptionalIntArrayRef" if kind is INTS else f"std::optional<{kind.torch}>"
    return Argument(option, f"{schema}?", shown, cpp, f"{name}.has_value() ? *{name} : {value}")


def _spelled(value: Any) -> str:
    """Empty for what a schema has no way to write, such as infinity."""
    if isinstance(value, list):
        items = list(map(_spelled, value))
        return f"[{', '.join(items)}]" if all(items) else ""
    if isinstance(value, str):
        is_plain = value.isascii() and value.isprintable() and not set(value) & set('"\\')
        return f'"{value}"' if is_plain else ""
    is_number = value is not None and math.isfinite(value) and value != INT.none
    return repr(value) if is_number else ""


def _schema(op: Declaration, name: str, attributes: Sequence[tuple[str, str, str]]) -> str:
    """`attributes` has the type, the name and the default of each."""
    parameters = []
    for tensor in op.inputs:
        written = f"(a{tensor.position}!)" * tensor.in_place
        form = "[]" if tensor.is_list else "?" * tensor.optional
        may_end = all(each.param_type == "OPTIONAL" for each in op.inputs[tensor.position :])
        parameters.append((f"Tensor{written}{form}", tensor.name, "None" * may_end))

    # One without a default can follow one with a default only if it is passed by name.
    parts: list[str] = []
    follows_default = False
    for kind, label, default in [*parameters, *attributes]:
        if follows_default and not default and "*" not in parts:
            parts.append("*")
        parts.append(f"{kind} {label}{'=' * bool(default)}{default}")
        follows_default |= bool(default)

    results = ["Tensor" + "[]" * tensor.is_list for tensor in op.outputs if not tensor.in_place]
    returned = results[0] if len(results) == 1 else f"({', '.join(results)})"
    return text.string(f"{name}({', '.join(parts)}) -> {returned}")
