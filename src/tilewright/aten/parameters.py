"""Which parameters of a PyTorch function are tensors, and which are attributes.

An example says so, or else the annotation. Failing both, it is a tensor unless it has a
default. A default of None makes an optional tensor, unless an attribute stands before it.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewright.errors import ArgumentTypeError
from tilewright.ir.attributes import REQUIRED


class Parameter(NamedTuple):
    name: str
    default: Any
    is_tensor: bool
    is_list: bool  # of tensors
    example: Any = REQUIRED
    is_number: bool = False  # whether an attribute may be one
    takes_tuples: bool = False  # an attribute's sequences are lists unless this is set
    is_positional: bool = False  # whether it cannot be passed by name


def parameters_of(
    function: Callable[..., Any], examples: Sequence[Any], named: Mapping[str, Any]
) -> list[Parameter]:
    name = getattr(function, "__name__", "the function")
    declared = _declared(function, examples, named)
    remaining, given = list(examples), dict(named)
    for each in declared:
        if not remaining or each.kind is each.KEYWORD_ONLY:
            break
        # The examples may be just the tensors, although attributes stand between those.
        if each.name not in named and not (is_tensors(remaining[0]) and _is_attribute(each)):
            given[each.name] = remaining.pop(0)
    names = [each.name for each in declared]
    if remaining or given.keys() - set(names):
        raise ArgumentTypeError(
            f"the examples do not fit {name}({', '.join(names)}); pass the arguments of one call"
        )
    found: list[Parameter] = []
    for each in declared:
        is_late = each.kind is each.KEYWORD_ONLY or not all(known.is_tensor for known in found)
        found.append(_parameter(each, given.get(each.name, REQUIRED), is_late))
    return found


def _declared(
    function: Callable[..., Any], examples: Sequence[Any], named: Mapping[str, Any]
) -> list[inspect.Parameter]:
    """`*args` stands for the examples that are left, and `**kwargs` for the named ones."""
    kinds = inspect.Parameter
    try:
        found = list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in, such as torch.tanh
        found = [kinds("x", kinds.VAR_POSITIONAL), kinds("options", kinds.VAR_KEYWORD)]
    declared: list[inspect.Parameter] = []
    for each in found:
        if each.kind is each.VAR_POSITIONAL:
            declared = [known.replace(kind=kinds.POSITIONAL_ONLY) for known in declared]
            count = len(examples) - len(declared) if examples else int(not declared)
            declared += [kinds(f"{each.name}{n}", kinds.POSITIONAL_ONLY) for n in range(count)]
        elif each.kind is each.VAR_KEYWORD:
            others = [name for name in named if all(name != known.name for known in declared)]
            declared += [kinds(name, kinds.KEYWORD_ONLY, default=named[name]) for name in others]
        elif each.name != "out" or each.default is not None:
            declared.append(each)
    return declared


def _annotation(parameter: inspect.Parameter) -> str:
    written = parameter.annotation
    return "" if written is parameter.empty else str(written).lower()


def _is_attribute(parameter: inspect.Parameter) -> bool:
    """Whether its annotation or its default says so."""
    if written := _annotation(parameter):
        return not re.search(r"tensor|parameter'|\bany\b", written)
    return parameter.default is not REQUIRED and parameter.default is not None


def is_tensors(value: Any) -> bool:
    """Whether it is a tensor or an array, or a list of those."""
    members = value if isinstance(value, list | tuple) else [value]
    return bool(members) and all(
        getattr(each, "shape", None) is not None and not np.isscalar(each) for each in members
    )


def _parameter(declared: inspect.Parameter, example: Any, is_late: bool) -> Parameter:
    """`is_late` says that it is keyword-only, or that an attribute stands before it."""
    written = _annotation(declared)
    if example is REQUIRED or example is None:
        is_option = is_late and not written and declared.default is None
        is_tensor = not (_is_attribute(declared) or is_option)
        is_list = is_tensor and bool(re.search(r"(list|tuple|sequence)\[", written))
    else:
        is_tensor = is_tensors(example)
        is_list = is_tensor and isinstance(example, list | tuple)
    default = declared.default
    if is_tensor:
        default = None if default is None or example is None else REQUIRED
    takes_tuples = "tuple" in written or tuple in (type(default), type(example))
    is_other = re.search(r"list|tuple|sequence|str|bool|size", written) or isinstance(default, bool)
    return Parameter(
        declared.name,
        default,
        is_tensor,
        is_list,
        example,
        is_number=not is_other,
        takes_tuples=takes_tuples,
        is_positional=declared.kind is declared.POSITIONAL_ONLY,
    )
