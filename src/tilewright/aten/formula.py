"""A PyTorch function as a formula, which `lang` traces like any other.

The function runs on stand-ins under the `Interpreter`. Its float and integer attributes are passed
as symbolic numbers, so that they stay run-time values. Python can tell those from plain numbers, as
`isinstance` does. So the function first runs with plain ones, and a symbolic run counts only if it
dispatches the same operations.
"""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from tilewright import lang
from tilewright.aten.interpreter import Interpreter, Refusal
from tilewright.aten.numbers import Number
from tilewright.aten.parameters import Parameter
from tilewright.aten.stand_ins import StandIn, as_tensor, dtype_of, held_as
from tilewright.errors import FormulaError
from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import substitute
from tilewright.lang import recorder
from tilewright.lang.expr import Expr
from tilewright.lang.recorder import ArgumentTypes, Facts, Recorder

_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (__file__, torch.__file__))
_NEXT = "next "  # before a list's name, it names a second member


class _Run(NamedTuple):
    record: Recorder
    results: Any  # as the function returns them, with expressions for tensors
    calls: list[str]


class TorchFormula:
    """`function` takes a dict of its arguments, and `source` is where the user wrote it."""

    def __init__(
        self,
        name: str,
        function: Callable[[dict[str, Any]], Any],
        parameters: Sequence[Parameter],
        source: Callable[..., Any],
    ) -> None:
        self.__name__, self.__wrapped__, self._function = name, source, function
        self._tensors = [each for each in parameters if each.is_tensor]
        self._attributes = [each for each in parameters if not each.is_tensor]
        self._lists = [each.name for each in self._tensors if each.is_list]
        kinds = inspect.Parameter
        self.__signature__ = inspect.Signature(
            [kinds(t.name, kinds.POSITIONAL_OR_KEYWORD, default=t.default) for t in self._tensors]
            + [kinds(a.name, kinds.KEYWORD_ONLY, default=a.default) for a in self._attributes],
            __validate_parameters__=False,  # an optional tensor may stand before a required one
        )

    def __call__(self, /, *tensors: Expr | None, **attributes: Expr | None) -> Any:
        record = recorder.current("a PyTorch function")
        facts = record.facts
        if self._lists:
            pairs = self._run(_with_second_members(facts), (), _NEXT).results
            _check_positions_apart(pairs, self._lists)
        run = self._run(facts, ())
        # Make all numbers symbolic if the function allows, or else at least the floats.
        numbers = {type(facts.peek(each.name)) for each in self._attributes if each.is_number}
        for kinds in dict.fromkeys(frozenset(numbers & each) for each in ({float, int}, {float})):
            with suppress(Exception):  # whatever the function makes of a symbolic number
                if kinds and (symbolic := self._run(facts, tuple(kinds))).calls == run.calls:
                    run = symbolic
                    break
        vars(record).update(vars(run.record))  # what the chosen run has asked and required
        return _only_members(run.results) if self._lists else run.results

    def _run(self, facts: Facts, symbolic: tuple[type, ...], *members: str) -> _Run:
        """Run the function, with a recorder of its own so that a dropped run narrows nothing.

        Attributes of the `symbolic` types stay symbolic. Each list gets a further member for each
        of the prefixes in `members`.
        """
        record, interpreter = Recorder(facts), Interpreter()
        record.libraries += _LIBRARIES
        with _tracing(record):
            arguments = {a.name: _attribute(a, symbolic, interpreter) for a in self._attributes}
            for parameter in self._tensors:
                name = parameter.name
                if name in facts.absent:
                    arguments[name] = None
                    continue
                found = [_tensor(prefix + name, interpreter) for prefix in ("", *members)]
                arguments[name] = found if parameter.is_list else found[0]
            with interpreter:
                returned = self._function(arguments)
            interpreter.loans.settle()
            return _Run(record, _results(returned), interpreter.calls)


@contextmanager
def _tracing(record: Recorder) -> Iterator[None]:
    """Hide the trace from the caller's own modes and transforms, and them from it."""
    token = recorder.active.set(record)
    try:
        with (
            _disable_current_modes(),
            torch._C._DisableFuncTorch(),
            torch.inference_mode(),
            torch.enable_grad(),  # only so that the function's own `no_grad` can be seen
            torch.autograd.forward_ad._set_fwd_grad_enabled(True),
        ):
            yield
    except Refusal as refusal:
        raise refusal.args[0].with_traceback(refusal.__traceback__) from None
    finally:
        recorder.active.reset(token)


def _attribute(parameter: Parameter, symbolic: tuple[type, ...], interpreter: Interpreter) -> Any:
    name, record = parameter.name, recorder.current("an attribute")
    value = record.facts.peek(name)
    if not parameter.is_number or type(value) not in (int, float):
        record.fixed[name] = record.facts.value(name)
        return _for_pytorch(value, parameter)
    number = Number(Expr(intern(Op.ATTRIBUTE, value=name)), value, interpreter.loans)
    return number.symbolic if type(value) in symbolic else number.decide()


def _for_pytorch(value: Any, parameter: Parameter) -> Any:
    if isinstance(value, tuple):
        members = [_for_pytorch(each, parameter) for each in value]
        return tuple(members) if parameter.takes_tuples else members
    return getattr(torch, value.name) if isinstance(value, np.dtype) else value


def _tensor(name: str, interpreter: Interpreter) -> StandIn:
    node, record = intern(Op.INPUT, value=name), recorder.current("a tensor")
    dtype, shape = record.own_type(node).dtype, list(map(int, record.facts.shape(name)))
    meta = torch.empty(shape, dtype=getattr(torch, dtype.name), device="meta")
    made = StandIn.of(meta, held_as(Expr(node), dtype), interpreter.loans)
    made.owner = f"its argument {name.removeprefix(_NEXT)}"
    return made


def _results(returned: Any) -> Any:
    if isinstance(returned, tuple | list):
        return tuple(map(_results, returned))
    if not isinstance(returned, StandIn):
        raise FormulaError(
            f"a result of the function is a {type(returned).__name__}",
            "return a tensor that is computed in it, or a tuple of those",
        )
    return lang.cast(as_tensor(returned.value), dtype_of(returned))


# Over lists, a formula gives the results for one position.


def _with_second_members(facts: Facts) -> Facts:
    """The facts of a call whose lists have a second member, just like the first."""

    def types() -> ArgumentTypes:
        tensors, floats = facts.types()
        return ArgumentTypes({p + n: t for n, t in tensors.items() for p in ("", _NEXT)}, floats)

    return facts._replace(
        types=types,
        rank=lambda name: facts.rank(name.removeprefix(_NEXT)),
        shape=lambda name: facts.shape(name.removeprefix(_NEXT)),
    )


def _is_one_list(results: Any) -> bool:
    return not isinstance(results, tuple) or not any(isinstance(each, tuple) for each in results)


def _only_members(results: Any) -> Any:
    return results[0] if _is_one_list(results) else tuple(each[0] for each in results)


def _check_positions_apart(results: Any, lists: Sequence[str]) -> None:
    """Given lists of two, the function must treat both positions alike, and each by itself."""
    renamed: Mapping[Node, Node] = {
        intern(Op.INPUT, value=name): intern(Op.INPUT, value=_NEXT + name) for name in lists
    }
    for pair in [results] if _is_one_list(results) else results:
        nodes = tuple(each.node for each in pair) if isinstance(pair, tuple) else ()
        is_mixed = not set(renamed.values()).isdisjoint(walk(nodes[:1]))
        if len(nodes) != 2 or is_mixed or substitute(nodes[:1], renamed) != nodes[1:]:
            raise FormulaError(
                "the function takes lists, but does not compute each position of them by itself",
                "give each tensor a parameter of its own, or return a result for each position",
            )
