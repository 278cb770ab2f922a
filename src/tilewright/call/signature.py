"""`Signature`: what an operator shows to callers, be it a formula, a kernel class or loaded C++.

`sort` parts a call's arguments into tensors, attributes and `out`, and `bind` checks attributes.
"""

from collections.abc import Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tilewright.errors import ArgumentTypeError
from tilewright.ir.attributes import Attribute, Value, parse_attributes
from tilewright.ir.dtypes import DType


class Parameter(NamedTuple):
    """A tensor that an operator takes or gives."""

    name: str
    is_list: bool = False
    optional: bool = False
    # Its dtype in each combination that the operator declares. A formula declares none.
    dtypes: tuple[DType, ...] = ()

    def label(self, position: int) -> str:
        """The name in messages of one of its tensors."""
        return f"{self.name}[{position}]" if self.is_list else self.name


class Arguments(NamedTuple):
    tensors: tuple[Any, ...]  # as given, one for each input; None if it is left out
    attributes: dict[str, Any]  # as given, without defaults
    out: Any


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]  # one with the name of an input is written into that input
    attributes: tuple[Attribute, ...]

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.inputs)

    @cached_property
    def writes_inputs(self) -> bool:
        return any(parameter.name in self.input_names for parameter in self.outputs)

    @cached_property
    def takes_out(self) -> bool:
        """Loaded C++ may have an input or an attribute of that name."""
        return "out" not in (*self.input_names, *(each.name for each in self.attributes))

    def sort(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        """Tensors and attributes may each come by position or by name."""
        named = dict(kwargs)
        out = named.pop("out", None) if self.takes_out else None
        if len(args) == len(self.inputs) and named.keys().isdisjoint(self.input_names):
            return Arguments(tuple(args), named, out)
        names = [*self.input_names, *(attribute.name for attribute in self.attributes)]
        usage = f"call {self.name}({', '.join(names)})"
        if len(args) > len(names):
            raise ArgumentTypeError(f"{self.name} is given {len(args)} arguments; {usage}")
        for name, value in zip(names, args, strict=False):
            if name in named:
                raise ArgumentTypeError(f"{name} is given twice; {usage}")
            named[name] = value
        for parameter in self.inputs:
            if parameter.name not in named and not parameter.optional:
                raise ArgumentTypeError(f"the tensor {parameter.name} is missing; {usage}")
        return Arguments(tuple(named.pop(name, None) for name in self.input_names), named, out)

    def bind(self, attributes: Mapping[str, Any]) -> dict[str, Value]:
        """Check a call's attributes, and fill in the defaults."""
        return parse_attributes(self.name, self.attributes, attributes)

    def members(self, parameter: Parameter, value: Any) -> Sequence[Any]:
        """The tensors of one argument: those of a list, the one, or none if it is left out."""
        if value is None and parameter.optional:
            return []
        if not parameter.is_list:
            return [value]
        if not isinstance(value, list | tuple):
            name = parameter.name
            holds_tensors = isinstance(value, Iterator | ValuesView)  # as model.parameters() does
            raise ArgumentTypeError(
                f"{name} is a {type(value).__name__}, but {self.name} takes a list of tensors; "
                f"pass {f'list({name})' if holds_tensors else f'[{name}]'}"
            )
        return value
