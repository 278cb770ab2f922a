"""What host code sees of the chip and the call, and the tiling data that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilewright.ascend.program import flow
from tilewright.ascend.program.builder import current
from tilewright.ascend.program.program import Argument, Launch, Require, SetShape
from tilewright.ascend.program.scalars import (
    Number,
    Scalar,
    Scope,
    Variable,
    as_scalar,
    convert,
    query,
)
from tilewright.ascend.program.scalars import read as read_variable
from tilewright.ascend.program.source import caller, mistake
from tilewright.ir.attributes import Attribute, Kind


class Extents:
    """A tensor's shape, or the axes that an attribute lists."""

    def __init__(self, length: Scalar, *element_query: Any) -> None:
        self.length, self._element_query = length, element_query

    def __getitem__(self, index: Number) -> Scalar:
        return query(*self._element_query, convert(index, int))

    def __iter__(self) -> Any:
        raise mistake("Python loops over a shape", "loop with k.range up to its length")


class Shape(Extents):
    def __init__(self, name: str, member: Scalar) -> None:
        super().__init__(query("rank", name, member), "dim", name, member)
        self.rank = self.length
        self.size = query("size", name, member)


class Host:
    """The argument of InferShape and Tiling. `cores` and `ub_bytes` are the chip's."""

    def __init__(self, arguments: Sequence[Argument], attributes: Sequence[Attribute]) -> None:
        self.cores = query("cores")
        self.ub_bytes = query("ub_bytes")
        self._arguments = {argument.name: argument for argument in arguments}
        self._attributes = {attribute.name: attribute for attribute in attributes}

    def shape(self, name: str, member: Number = 0) -> Shape:
        """The shape of a tensor, or of one member of a list."""
        return Shape(_known("tensor", name, self._arguments), convert(member, int))

    def _same_shape(self, first: str, second: str, member: Number = 0) -> Scalar:
        return query("same_shape", first, second, convert(member, int), kind=bool)

    def length(self, name: str) -> Scalar:
        """How many tensors of a list this launch has."""
        return query("length", _known("tensor", name, self._arguments))

    def attribute(self, name: str) -> Scalar:
        """The value of an attribute: a float, an integer or a bool, as its default is."""
        kind = self._attributes[_known("attribute", name, self._attributes)].kind
        if kind is Kind.AXES:
            raise mistake(f"attribute {name!r} is a list of axes", f"use host.axes({name!r})")
        return query("attribute", name, kind={Kind.CHOICE: int, Kind.FLAG: bool}.get(kind, float))

    def axes(self, name: str) -> Extents:
        """The axes that an attribute lists. None arrives as an empty list."""
        if self._attributes[_known("attribute", name, self._attributes)].kind is not Kind.AXES:
            raise mistake(f"attribute {name!r} is one value", f"use host.attribute({name!r})")
        return Extents(query("axis_count", name), "axis", name)

    def require(self, condition: Number, message: str) -> None:
        """Refuse calls that fail `condition`. `message` tells the caller the fix."""
        statement = Require(convert(condition, bool), message)
        current().emit(statement, statement.condition)

    def set_shape(
        self, output: str, rank: Number, dims: flow.Array, member: Number | None = None
    ) -> None:
        """In InferShape: `output`, or its `member`, has the last `rank` of `dims` as its shape."""
        name = _known("tensor", output, self._arguments)
        index = None if member is None else convert(member, int)
        statement = SetShape(name, convert(rank, int), dims.variable, index)
        current().emit(statement, statement.rank, statement.dims, index)

    def launch(self, cores: Number, *, key: Number = 0, workspace_bytes: Number = 0) -> None:
        """In Tiling: the number of cores, the tiling key and the size of the workspace."""
        values = convert(cores, int), convert(key, int), convert(workspace_bytes, int)
        current().emit(Launch(*values, caller()), *values)


def _known(what: str, name: str, known: dict[str, Any]) -> str:
    if name not in known:
        raise mistake(
            f"the kernel has no {what} {name!r}",
            f"use one of {', '.join(known)}" if known else "declare it in the class",
        )
    return name


class TilingData:
    """`self.tiling`: Tiling sets its fields by assignment, and the stages read them."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        variable = current().fields.get(name)
        if variable is None:
            raise mistake(f"the tiling data has no field {name!r}", "set it in Tiling first")
        return read_variable(variable) if variable.length is None else flow.Array(variable)

    def __setattr__(self, name: str, value: Number) -> None:
        scalar = as_scalar(value)
        field = current().fields.setdefault(name, Variable(name, Scope.TILING, scalar.kind))
        flow.assign(field, scalar)

    def array(self, name: str, length: int, fill: Number = 0) -> flow.Array:
        """Add a field that holds `length` values."""
        field = Variable(name, Scope.TILING, as_scalar(fill).kind, flow.check_length(length))
        if current().fields.setdefault(name, field) is not field:
            raise mistake(f"the tiling data already has a field {name!r}", "use another name")
        flow.assign(field, fill)
        return flow.Array(field)
