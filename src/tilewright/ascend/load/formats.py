"""Chooses the formats that host code is told of, since an array has none. No data is rearranged."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilewright.ascend.load import wire
from tilewright.ascend.load.definition import Parameter
from tilewright.ascend.load.host import HostCall


def with_formats(call: HostCall, infers: bool = False) -> HostCall:
    """Each tensor gets the format that `data_format` names, or else ND, or else one for its rank.

    Tiling sees only formats that the definition lists. InferShape is written for a graph, whose
    tensors have the format of `data_format` even where the definition lists only ND.
    """
    definition = call.definition
    values = {a.name: v for a, v in zip(definition.attributes, call.attributes, strict=True)}
    named = wire.FORMATS.get(str(values.get("data_format")), wire.ND)

    def chosen(parameter: Parameter, group: Sequence[Any] | None, is_output: bool) -> Parameter:
        if not group:
            return parameter
        rank, is_unknown = len(group[0].shape), infers and is_output
        suits = is_unknown or wire.FORMAT_RANKS.get(named) == rank
        if named != wire.ND and suits and (infers or named in parameter.formats):
            return parameter._replace(format=named)
        if parameter.format == wire.ND:
            return parameter
        fitting = (each for each in parameter.formats if wire.FORMAT_RANKS.get(each) == rank)
        return parameter._replace(format=next(fitting, parameter.format))

    inputs = itertools.zip_longest(definition.inputs, call.inputs)
    outputs = itertools.zip_longest(definition.outputs, call.outputs)
    return call._replace(
        definition=replace(
            definition,
            inputs=tuple(chosen(*pair, is_output=False) for pair in inputs),
            outputs=tuple(chosen(*pair, is_output=True) for pair in outputs),
        )
    )
