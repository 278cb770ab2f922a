"""From a command line to the arguments of a loaded Ascend C operator, and its results back."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tilewright.api.operator import Operator
from tilewright.errors import ArgumentValueError
from tilewright.ir.dtypes import Array
from tilewright.ir.graph import Graph

if TYPE_CHECKING:
    from tilewright.api.load import LoadedOperator
    from tilewright.ascend.load.definition import Parameter


def split_arguments(
    op: LoadedOperator, files: Sequence[str], attributes: dict[str, Any]
) -> tuple[Operator, dict[str, Any]]:
    """A stand-in formula with the inputs that files or --shape give, and the other keywords.

    A small input, such as a mode, may be given with -a instead.
    """
    keywords = dict(attributes)
    wanted: list[Parameter] = []
    for parameter in op.inputs:
        if parameter.name in keywords:
            value = keywords[parameter.name]
            try:
                keywords[parameter.name] = np.array(value, parameter.dtypes[0], ndmin=1)
            except (OverflowError, TypeError, ValueError):
                raise ArgumentValueError(
                    f"-a {parameter.name}={value} is not valid; pass {parameter.dtypes[0]}"
                ) from None
        elif not parameter.optional or len(wanted) < len(files):
            wanted.append(parameter)
    if len({parameter.is_list for parameter in wanted}) > 1:
        plain = next(parameter.name for parameter in wanted if not parameter.is_list)
        raise ArgumentValueError(
            f"{op.__name__} takes both lists and plain tensors; give {plain} as -a {plain}=VALUES"
        )
    alike = SimpleNamespace(
        __name__=op.__name__,
        _graph=Graph("", tuple(parameter.name for parameter in wanted), (), ()),
        _over_lists=any(parameter.is_list for parameter in wanted),
    )
    return cast(Operator, alike), keywords


def name_results(op: LoadedOperator, result: Any, members: list[str]) -> dict[str, Array]:
    """By the definition's names. The members of a lone list keep those of the input's."""
    results = result if isinstance(result, tuple) else (result,)
    names = [output.name for output in op.outputs] or [f"out{i}" for i in range(len(results))]
    named: dict[str, Array] = {}
    for name, value in zip(names, results, strict=True):
        if isinstance(value, list):
            labels = members if len(members) == len(value) else map(str, range(len(value)))
            prefix = f"{name}." * (len(names) > 1)
            named |= {prefix + label: each for label, each in zip(labels, value, strict=True)}
        else:
            named[name] = value
    return named
