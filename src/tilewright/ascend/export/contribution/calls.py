"""Proposes calls of one version of an operator: its attributes, and the shapes of its inputs.

An operator declares neither the ranks that it takes nor how its inputs' shapes must fit together.
So the usual forms are tried in turn, and the version's own host code says which it takes.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np

from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.versions import Version
from tilewright.ascend.program.program import Program
from tilewright.ascend.sim.launch import Launcher
from tilewright.errors import Error
from tilewright.ir.attributes import REQUIRED, Attribute, Kind
from tilewright.ir.dtypes import Array
from tilewright.ir.shapes import Shape

_MOST_FORMS = 64  # combinations of the inputs' shapes, for each shape of the first
_MOST_CHOICES = 8  # codes of one attribute
_SHORT_MEMBER = 5  # the rows of a list's second tensor


class Call(NamedTuple):
    """The program's inputs, each with the shapes of its members, and its attributes."""

    shapes: list[list[Shape]]
    values: Sequence[Any]  # one for each of `settings_of`


def settings_of(program: Program) -> list[Attribute]:
    """Its attributes, and then those that callers pass as tensors of one element."""
    return [*program.attributes, *program.attribute_inputs.values()]


def merges_totals(op: Declaration) -> bool:
    """Whether cores may share one long reduction, which takes code that no short one reaches."""
    return any(field.name == "gathers" for field in op.fields)


def tensor_values(program: Program, call: Call) -> dict[str, float]:
    """The element of each input that stands for an attribute."""
    pairs = zip(
        program.attribute_inputs.items(), call.values[len(program.attributes) :], strict=True
    )
    return {name: float(cast(float, each.parse(value))) for (name, each), value in pairs}


def usual_values(version: Version) -> Iterator[list[Any]]:
    """The attributes: those compiled in, else their defaults, else one guess and then another."""
    pinned = dict(version.variant.values)
    for guess in range(2):
        yield [
            pinned[at] if at in pinned else _usual(each, guess)
            for at, each in enumerate(settings_of(version.program))
        ]


def _usual(attribute: Attribute, guess: int) -> Any:
    default = attribute.default
    if default is not REQUIRED and (default is not None or attribute.kind is Kind.AXES):
        with suppress(Error):
            attribute.parse(default)
            return default
    guesses: dict[Kind, Sequence[Any]] = {
        # The first code often means that nothing is done.
        Kind.CHOICE: _codes(attribute)[1:] or _codes(attribute) or (2, 1),
        Kind.FLAG: (True, False),
        Kind.AXES: (-1, 0),
    }
    options = guesses.get(attribute.kind, (2.0, 0.5))
    return options[guess % len(options)]


def _codes(attribute: Attribute) -> Sequence[int]:
    return attribute.codes or [code for _, code in attribute.names]


def other_values(op: Declaration, version: Version, usual: Sequence[Any]) -> Iterator[list[Any]]:
    """`usual` with one attribute changed, for each change that may lead to other code."""
    lists = {option.position for option in op.attributes if option.is_list}
    for at, attribute in enumerate(settings_of(version.program)):
        changes: dict[Kind, Sequence[Any]] = {
            Kind.CHOICE: _codes(attribute)[:_MOST_CHOICES],
            Kind.FLAG: (False, True),
            Kind.AXES: (0, -1, None) if at in lists else (0, -1),
            Kind.NUMBER: (3.0,),
        }
        for value in () if at in dict(version.variant.values) else changes.get(attribute.kind, ()):
            if attribute.parse(value) != attribute.parse(usual[at]):
                yield [*usual[:at], value, *usual[at + 1 :]]


def accepted_calls(program: Program, values: Sequence[Any], matrix: Shape) -> Iterator[Call]:
    """Calls with about as many elements as `matrix`, which the host code takes."""
    rows, columns = matrix
    aligned = (rows, -(-columns // 64) * 64)
    for shape in (matrix, (rows * columns,), (1, rows, columns), (1, 1, rows, columns), aligned):
        forms: list[Shape] = list(dict.fromkeys([shape, shape[-1:], (1,), shape[:-1] or shape]))
        choices = [
            [(1,)] if each.name in program.attribute_inputs else forms for each in program.inputs
        ]
        choices[choices.index(forms)] = [shape]
        for chosen in itertools.islice(itertools.product(*choices), _MOST_FORMS):
            shapes = [
                _members(own, shape, program.list_limit) if argument.is_list else [own]
                for argument, own in zip(program.inputs, chosen, strict=True)
            ]
            call = Call(shapes, values)
            try:
                has_work = launcher_for(program, call).tiling is not None
            except Error:
                continue
            if has_work:
                yield call
                break


def _members(own: Shape, first: Shape, limit: int) -> list[Shape]:
    shorter = (min(own[0], _SHORT_MEMBER), *own[1:]) if own == first else own
    return [own, shorter][:limit]


def emptied(version: Version, call: Call) -> tuple[list[list[Shape]], list[list[Shape]]] | None:
    """The shapes of the declared inputs and outputs of a like call with no rows.

    None if the operator refuses that call, or still has something to write.
    """
    program, full = version.program, call.shapes[0]
    shapes = [
        [(0, *shape[1:]) if shape in full else shape for shape in members]
        for members in call.shapes
    ]
    try:
        launcher = launcher_for(program, call._replace(shapes=shapes))
    except Error:
        return None
    for position in sorted(version.variant.left_out):
        shapes.insert(position, [])
    return (
        None
        if launcher.tiling is not None
        else (shapes, [list(each) for each in launcher.output_shapes])
    )


def launcher_for(
    program: Program, call: Call, inputs: Sequence[Sequence[Array]] | None = None
) -> Launcher:
    """Without `inputs`, it is good only for tiling and estimates."""
    values = {}
    for attribute, given in zip(program.attributes, call.values, strict=False):
        value: Any = attribute.parse(given)
        values[attribute.name] = float(value) if attribute.kind is Kind.NUMBER else value
    known = tensor_values(program, call)
    stand_ins = [
        [np.broadcast_to(np.array(known.get(argument.name, 1), argument.dtype), s) for s in shapes]
        for argument, shapes in zip(program.inputs, call.shapes, strict=True)
    ]
    return Launcher(program, inputs or stand_ins, values)
