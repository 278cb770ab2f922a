"""Functions whose code is the same for every operator, so that exports keep them in shared headers.

Such a function sees only its parameters. Their annotations give their types, which lets the
exporter trace it with no operator in hand. A call with tensors of other dtypes still works: it
gets a member function of the operator's own kernel.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_type_hints

from tilewright.ascend.isa.operands import Space
from tilewright.ascend.program import flow
from tilewright.ascend.program.builder import current
from tilewright.ascend.program.program import Assign, Invoke, Return, Stage
from tilewright.ascend.program.scalars import Scalar, Scope, Variable, as_scalar, convert, read
from tilewright.ascend.program.tensors import Tensor, TensorType
from tilewright.ir import dtypes

_Struct = TypeVar("_Struct", bound=NamedTuple)


class ArrayOf(NamedTuple):
    kind: type


Int = Annotated[Any, int]
Flag = Annotated[Any, bool]
Ints = Annotated[flow.Array, ArrayOf(int)]
Flags = Annotated[flow.Array, ArrayOf(bool)]
Floats = Annotated[Tensor, TensorType(Space.UB, dtypes.float32)]
Mask = Annotated[Tensor, TensorType(Space.UB, dtypes.uint8)]
GlobalFloats = Annotated[Tensor, TensorType(Space.GM, dtypes.float32)]
# Picks the function's instructions. Its `template_argument` names them in C++, and is empty if a
# shared header cannot; its `label` then goes into the name of the operator's own function.
Operation = Annotated[Any, "operation"]


class Field(Scalar):
    """Of a struct in host code. The struct is an array whose elements have names."""

    __slots__ = ()

    def set(self, value: Any) -> None:
        (struct, index), scalar = self.args, convert(value, self.kind)
        current().emit(Assign(struct, scalar, index), struct, scalar)


def struct(name: str, values: _Struct) -> _Struct:
    """Declare a struct in host code, and give its `Field`s.

    Each field of the NamedTuple has a default, and is `Annotated` with its comment.
    """
    kind = type(values)
    variable = current().declare(name, int, len(values))
    variable.struct = kind
    current().emit(Assign(variable, as_scalar(0), declares=True))
    fields = _fields_of(variable)
    for field, value, default in zip(fields, values, kind(), strict=True):  # type: ignore[call-overload]
        if isinstance(value, Scalar) or value != default:
            field.set(value)
    return fields  # type: ignore[no-any-return]


@cache
def note_on(kind: type, field: str) -> str:
    """The comment of a struct's field."""
    note: str = get_args(get_type_hints(kind, include_extras=True)[field])[1]
    return note


def _fields_of(variable: Variable) -> Any:
    defaults = enumerate(variable.struct())
    return variable.struct(
        *(Field("element", (variable, as_scalar(at)), as_scalar(x).kind) for at, x in defaults)
    )


class SharedFunction:
    """Decorates a function of host code, or of a kernel. One of host code may return a number."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.name = function, function.__name__

    @cached_property
    def kinds(self) -> dict[str, Any]:
        """Of each parameter: what its annotation carries, or else the class of a struct."""
        hints = get_type_hints(self._function, include_extras=True)
        hints.pop("return")
        return {name: (get_args(hint) or [hint])[-1] for name, hint in hints.items()}

    def __call__(self, *args: Any) -> Any:
        builder, given = current(), dict(zip(self.kinds, args, strict=True))
        operation = given.pop(next((n for n in given if self.kinds[n] == "operation"), ""), None)
        passed = tuple(_argument(value, self.kinds[name]) for name, value in given.items())
        tensors = {name: x.type for name, x in given.items() if isinstance(x, Tensor)}
        known = builder.host_functions if builder.on_host else builder.stages
        key = self, operation, *tensors.values()
        if key not in known:
            known[key] = self.trace(operation, **tensors)
        stage, result = known[key], None
        if isinstance(last := stage.body[-1], Return):
            result = builder.declare(self.name[0].lower() + self.name[1:], last.value.kind)
        builder.emit(Invoke(stage, passed, result), passed)
        return result and read(result)

    def named(self, name: str, *args: Any) -> Scalar:
        """Call it, and keep its result in a variable of this name."""
        result: Scalar = self(*args)
        result.args[0].name = name
        return result

    def trace(self, operation: Any = None, **tensors: TensorType) -> Stage:
        kinds = self.kinds | tensors
        parameters = {n: _parameter(n, kind) for n, kind in kinds.items() if kind != "operation"}
        stage = Stage(self.name, inspect.getdoc(self._function) or "", tuple(parameters.values()))
        if kinds == self.kinds and (operation is None or operation.template_argument):
            stage.is_shared = True
            stage.name += "" if operation is None else f"<{operation.template_argument}>"
        else:
            stage.name += "" if operation is None else operation.label
        values = (_value(parameters[name]) if name in parameters else operation for name in kinds)
        with current().function(stage.body, *stage.parameters):
            if (result := self._function(*values)) is not None:
                current().emit(Return(as_scalar(result)), result)
        return stage


def _parameter(name: str, kind: Any) -> Variable:
    if isinstance(kind, ArrayOf):  # its length is the caller's business
        return Variable(name, Scope.PARAMETER, kind.kind, flow.MAX_ARRAY)
    if isinstance(kind, TensorType) or kind in (int, bool):
        return Variable(name, Scope.PARAMETER, kind)
    return Variable(name, Scope.PARAMETER, int, len(kind._fields), struct=kind)


def _value(parameter: Variable) -> Any:
    if parameter.struct:
        return _fields_of(parameter)
    if parameter.length:
        return flow.Array(parameter)
    return Tensor.of(parameter) if isinstance(parameter.type, TensorType) else read(parameter)


def _argument(value: Any, kind: Any) -> Scalar | Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, flow.Array):
        return value.reference()
    if kind in (int, bool):
        return convert(value, kind)
    return flow.Array(value[0].args[0]).reference()  # the fields of one struct
