"""`from_torch`: a PyTorch function or module as an operator."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from tilewright.api.operator import Operator
from tilewright.aten.formula import TorchFormula
from tilewright.aten.parameters import Parameter, is_tensors, parameters_of
from tilewright.call.formulas import Formula
from tilewright.call.signature import Arguments, Signature
from tilewright.errors import ArgumentTypeError
from tilewright.ir.attributes import REQUIRED
from tilewright.ir.dtypes import as_dtype
from tilewright.lang.trace import source_of

_MAX_SAMPLES = 10  # a trace takes long, and examples or cases describe the function better


@dataclass(frozen=True)
class TorchSignature(Signature):
    """It also takes arguments in the function's own order, and supplies a module's weights."""

    order: tuple[str, ...] = ()  # of the function's parameters
    weights: Callable[[], Mapping[str, Any]] = dict

    def tensors_first(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], weights: Mapping[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        named = dict(kwargs)
        passed = [
            pair for pair in zip(self.order, args, strict=False) if pair[0] not in self.input_names
        ]
        if passed and passed[0][0] not in named and not is_tensors(passed[0][1]):
            if len(args) > len(self.order) or not named.keys().isdisjoint(self.order[: len(args)]):
                usage = f"call {self.name}({', '.join(self.order)})"
                raise ArgumentTypeError(
                    f"{self.name} is given too many arguments, or one twice; {usage}"
                )
            args, named = (), named | dict(zip(self.order, args, strict=False))
        rest = self.inputs[len(args) :]
        named = {n: w for n, w in weights.items() if n in self.input_names[len(args) :]} | named
        if all(each.name in named or each.optional for each in rest):  # by position is fastest
            args = (*args, *(named.pop(each.name, None) for each in rest))
        return tuple(args), named

    def sort(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        """For the simulator, `check` and exports, where no gradient is recorded."""
        weights = {name: each.detach() for name, each in self.weights().items()}
        return super().sort(*self.tensors_first(args, kwargs, weights))


class TorchOperator(Operator):
    """A call may give its arguments in the function's order, and leave out a module's weights."""

    _guesses_first = False
    _is_reordered = False  # whether an attribute stands before a tensor

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        signature = self._formula.signature
        if len(args) != len(signature.inputs) or self._is_reordered:
            assert isinstance(signature, TorchSignature)
            args, kwargs = signature.tensors_first(args, kwargs, signature.weights())
        return super().__call__(*args, **kwargs)


def from_torch(function: Callable[..., Any], /, *examples: Any, **attributes: Any) -> Operator:
    """Make an operator of a PyTorch function or module. Sizes and floats stay run-time values.

    The examples are the arguments of one call, or just its tensors. They tell tensors from
    attributes where annotations and defaults do not, and make a refusal show at once. A module's
    parameters and buffers become the operator's last tensors, which a call may leave out.
    See docs/from-torch.md.
    """
    if isinstance(function, Operator) or inspect.isclass(function) or not callable(function):
        raise ArgumentTypeError(f"function is {function!r}; pass a PyTorch function or a module")
    module = function if isinstance(function, torch.nn.Module) else None
    written = function if module is None else module.forward
    name = _identifier(getattr(function, "__name__", type(function).__name__))
    own = parameters_of(written, examples, attributes)
    paths = _weight_paths(module, [each.name for each in own])
    parameters = [*own, *(Parameter(each, REQUIRED, True, False) for each in paths)]
    over_lists = _over_lists(name, parameters)

    def call(arguments: dict[str, Any]) -> Any:
        args = tuple(arguments[each.name] for each in own if each.is_positional)
        kwargs = {each.name: arguments[each.name] for each in own if not each.is_positional}
        if module is None:
            return function(*args, **kwargs)
        held = {path: arguments[each] for each, path in paths.items()}
        return torch.func.functional_call(module, held, args, kwargs)

    def weights() -> dict[str, Any]:
        return {n: functools.reduce(getattr, p.split("."), module) for n, p in paths.items()}

    source = source_of(TorchFormula(name, call, parameters, written), (), None)
    formula = Formula.of(replace(source, max_samples=_MAX_SAMPLES), over_lists)
    plain, order = formula.signature, tuple(each.name for each in own)
    signature = TorchSignature(name, plain.inputs, (), plain.attributes, order, weights)
    recipe = functools.partial(_remake, tree_map(_outline, (examples, attributes))), (function,)
    made = TorchOperator(replace(formula, signature=signature), recipe)
    made.__doc__, made.__module__ = function.__doc__, getattr(function, "__module__", None) or ""
    made._is_reordered = order[: len(plain.inputs)] != plain.input_names
    given = {each.name: each.example for each in own if each.example is not REQUIRED}
    if examples and all(each.name in given or each.default is not REQUIRED for each in own):
        made._graph = made._formula.graph_for(signature.sort((), given))
        if made._graph.rank_requirements or len({each.dtype for each in _tensors(given)}) > 1:
            made._like = [[tree_map(_outline, given)]]
    return made


def _remake(call: tuple[Sequence[Any], Mapping[str, Any]], function: Any) -> Operator:
    return from_torch(function, *call[0], **call[1])


def _tensors(given: Any) -> list[Any]:
    return [each for each in tree_leaves(given) if is_tensors(each)]


def _outline(example: Any) -> Any:
    """Without its elements, which the operator must not keep alive."""
    if not is_tensors(example):
        return example
    dtype = getattr(torch, as_dtype(example.dtype).name)
    return torch.empty(tuple(example.shape), dtype=dtype, device="meta")


def _identifier(name: str) -> str:
    return "function" if name == "<lambda>" else re.sub(r"\W", "_", name)


def _weight_paths(module: torch.nn.Module | None, taken: Sequence[str]) -> dict[str, str]:
    """The name of each parameter and buffer as a tensor of the operator, with its path."""
    paths: dict[str, str] = {}
    for path, _ in () if module is None else (*module.named_parameters(), *module.named_buffers()):
        name = re.sub(r"\W", "_", path)
        name = f"layer{name}" if name[0].isdigit() else name
        while name in (*taken, *paths, "out"):
            name += "_"
        paths[name] = path
    return paths


def _over_lists(name: str, parameters: Sequence[Parameter]) -> bool:
    lists = [each.name for each in parameters if each.is_list]
    plain = [each.name for each in parameters if each.is_tensor and not each.is_list]
    if lists and plain:
        raise ArgumentTypeError(
            f"{name} takes the list {lists[0]} beside the single tensor {plain[0]}; "
            "make all its tensors lists, or none"
        )
    return bool(lists)
