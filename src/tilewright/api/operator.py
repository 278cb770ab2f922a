"""`Operator`, and the ways to make one."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, SupportsIndex, overload
from weakref import WeakValueDictionary

from tilewright.errors import ArgumentTypeError
from tilewright.ir.graph import Graph
from tilewright.lang.gradient import gradient
from tilewright.lang.trace import Formula, parameters, trace

# torch.compile can carry a number through its graph, but not an operator.
by_token: WeakValueDictionary[int, Operator] = WeakValueDictionary()
_tokens = itertools.count()


class Operator:
    """A formula that can be called on NumPy arrays and PyTorch tensors.

    Make one with `operator`, `foreach` or `grad`.
    """

    def __init__(
        self,
        name: str,
        signature: inspect.Signature,
        make_graph: Callable[[], Graph],
        recipe: tuple[Callable[..., Operator], tuple[Any, ...]],
        over_lists: bool = False,
    ) -> None:
        self.__name__ = self.__qualname__ = name
        self.__signature__ = signature
        self._make_graph, self._recipe, self._over_lists = make_graph, recipe, over_lists
        self._named_gradient: Operator | None = None
        self._gradient: Operator | None = None
        self._token = next(_tokens)
        by_token[self._token] = self

    @functools.cached_property
    def _graph(self) -> Graph:
        return self._make_graph()

    @functools.cached_property
    def _call(self) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
        from tilewright.api.dispatch import Dispatcher  # LLVM loads with the first call

        return Dispatcher(self._graph, self._over_lists).call

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            from tilewright.torch.compiling import call_in_graph

            return call_in_graph(self._token, args, kwargs)
        return self._call(args, kwargs)

    def __repr__(self) -> str:
        return f"<operator {self.__name__}{self.__signature__}>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Pickle as a function does: by name, or by value where cloudpickle would."""
        module, name = self.__module__, self.__name__
        if getattr(sys.modules.get(module), name, None) is not self:
            return self._recipe
        if module.startswith("tilewright.") or int(protocol) < 4:  # no dotted names before 4
            return str(name)
        return _unpickle, (module, name, self._remake)

    @functools.cached_property
    def _remake(self) -> Callable[[], Operator]:
        """A function of this operator's module, so that the pickler chooses name or value."""
        make, arguments = self._recipe

        def remake() -> Any:
            return make(*arguments)

        remake.__module__, remake.__qualname__ = self.__module__, f"{self.__name__}._remake"
        return remake

    def __deepcopy__(self, memo: object) -> Operator:
        return self


def _unpickle(module: str, name: str, remake: Callable[[], Operator]) -> Operator:
    """Pickles name this function and `Operator._remake`, so both keep their names."""
    found = getattr(sys.modules.get(module), name, None)
    return found if isinstance(found, Operator) and found._remake is remake else remake()


def _signature(tensors: tuple[str, ...], defaults: dict[str, Any]) -> inspect.Signature:
    keywords, kind = defaults | {"out": None}, inspect.Parameter.KEYWORD_ONLY
    return inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in tensors]
        + [inspect.Parameter(name, kind, default=default) for name, default in keywords.items()]
    )


@overload
def operator(formula: Formula, *, grad: Formula | None = None) -> Operator: ...
@overload
def operator(*, grad: Formula | None = None) -> Callable[[Formula], Operator]: ...
def operator(formula: Formula | None = None, *, grad: Formula | None = None) -> Any:
    """Make an operator. Positional parameters are tensors, keyword-only ones attributes.

    `grad` names its gradient, which is otherwise derived; it is called as `tilewright.grad` says.
    """
    if formula is None:
        return functools.partial(operator, grad=grad)
    if not inspect.isfunction(formula):
        raise ArgumentTypeError(f"formula is {formula!r}; pass a Python function")
    named = None if grad is None else _plain("grad", grad)
    made = Operator(
        formula.__name__,
        _signature(*parameters(formula)),
        lambda: trace(formula, formula.__name__, None if named is None else named._graph),
        (functools.partial(operator, grad=named), (formula,)),
    )
    made._named_gradient = named
    return functools.update_wrapper(made, formula, updated=())


def _plain(name: str, op: Formula) -> Operator:
    if not isinstance(op, Operator):
        return operator(op)
    if op._over_lists:
        raise ArgumentTypeError(
            f"{name} is {op.__name__}, which takes lists; pass a plain operator"
        )
    return op


def foreach(op: Formula) -> Operator:
    """Lift an operator over lists: each tensor parameter becomes a list of tensors."""
    plain = _plain("op", op)
    name = f"foreach_{plain.__name__}"
    made = Operator(
        name, plain.__signature__, lambda: replace(plain._graph, name=name), (foreach, (op,)), True
    )
    made.__doc__, made.__module__ = plain.__doc__, plain.__module__
    return made


def grad(op: Operator) -> Operator:
    """The gradient of `op`, as an operator with the same attributes.

    It takes the gradient of each of `op`'s results, then `op`'s tensors. It gives the gradient of
    each of those tensors, in a tuple if there are several.
    """
    if not isinstance(op, Operator):
        raise ArgumentTypeError(f"op is {op!r}; pass an operator, such as tilewright.normalize")
    if op._gradient is None:
        graph = gradient(op._graph, range(len(op._graph.inputs)))
        named = op._named_gradient
        if named is not None and named._graph.attributes == graph.attributes:
            return named
        signature = _signature(graph.inputs, {a.name: a.default for a in graph.attributes})
        op._gradient = Operator(graph.name, signature, lambda: graph, (grad, (op,)), op._over_lists)
        op._gradient.__doc__ = f"The gradient of {op.__name__}."
    return op._gradient


def release_memory() -> int:
    """Return the freed results that are kept for reuse to the system. Gives their bytes."""
    from tilewright.cpu.runtime.native import runtime

    return runtime().release()
