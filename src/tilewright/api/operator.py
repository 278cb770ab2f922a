"""`Operator`, and the ways to make one."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, SupportsIndex, overload

from tilewright.call.formulas import Formula
from tilewright.call.shaped_calls import ShapedCall, read_shaped_calls
from tilewright.call.signature import Arguments
from tilewright.call.tokens import token_for
from tilewright.errors import ArgumentTypeError, ArgumentValueError, Error
from tilewright.ir.attributes import REQUIRED, Attribute
from tilewright.ir.gradient import gradient, incoming_names
from tilewright.ir.graph import Graph
from tilewright.lang.source import Source
from tilewright.lang.trace import Function, source_of


class Operator:
    """A formula that can be called on NumPy arrays and PyTorch tensors.

    Make one with `operator`, `from_torch`, `foreach` or `grad`. A call gives the tensors, then the
    attributes by name, and maybe `out=`; see docs/operators.md#arguments.
    """

    _guesses_first = True  # whether a guessed call describes it, even if a real one is at hand

    def __init__(
        self, formula: Formula, recipe: tuple[Callable[..., Operator], tuple[Any, ...]]
    ) -> None:
        """`recipe` is a function and its arguments that make this operator again, for pickles."""
        self.__name__ = self.__qualname__ = formula.source.name
        self.__signature__ = _python_signature(formula.source)
        self._formula, self._recipe, self._over_lists = formula, recipe, formula.over_lists
        self._named_gradient: Operator | None = None
        self._gradient: Operator | None = None
        self._like: Sequence[Any] | None = None  # the example calls of an export that names none
        self._examples: Sequence[ShapedCall] = ()  # from which `check` makes its cases
        self._token = token_for(self)  # stands for it in a graph of torch.compile

    @functools.cached_property
    def _graph(self) -> Graph:
        """For describing the operator. A call may have another; see `Formula.graph_for`."""
        return self._formula.source.sample()

    def _describe_by(self, calls: Iterable[Arguments]) -> None:
        """If no guessed call suits the formula, `_graph` becomes that of the first real one."""
        with suppress(Error):
            if self._guesses_first or "_graph" in vars(self):
                _ = self._graph
                return
        refusals = []
        for arguments in calls:
            if len(arguments.tensors) == len(self._formula.source.tensors):
                try:
                    self._graph = self._formula.graph_for(arguments)
                    return
                except Error as refusal:
                    refusals.append(refusal)
        if refusals:
            raise refusals[0]

    @property
    def _attributes(self) -> tuple[Attribute, ...]:
        """With their kinds, unless only a real call can tell those."""
        try:
            return self._graph.attributes
        except Error:
            return self._formula.signature.attributes

    def _for_call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Operator:
        """The operator whose signature these arguments follow. Only a gradient has several."""
        return self

    @functools.cached_property
    def _call(self) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
        from tilewright.api.dispatch import Dispatcher  # LLVM loads with the first call

        return Dispatcher(self._formula).call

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


def _python_signature(source: Source) -> inspect.Signature:
    parameter = inspect.Parameter
    defaults = dict.fromkeys(source.tensors, REQUIRED) | dict.fromkeys(source.optional)
    tensors = [
        parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=d) for name, d in defaults.items()
    ]
    keywords = {**source.defaults, "out": None}
    return inspect.Signature(
        tensors
        + [parameter(name, parameter.KEYWORD_ONLY, default=d) for name, d in keywords.items()],
        __validate_parameters__=False,  # a module's weights may follow an optional tensor
    )


@overload
def operator(
    formula: Function,
    *,
    grad: Function | None = None,
    outputs: Sequence[str] = (),
    examples: Sequence[Sequence[Any]] = (),
) -> Operator: ...
@overload
def operator(
    *,
    grad: Function | None = None,
    outputs: Sequence[str] = (),
    examples: Sequence[Sequence[Any]] = (),
) -> Callable[[Function], Operator]: ...
def operator(
    formula: Function | None = None,
    *,
    grad: Function | None = None,
    outputs: Sequence[str] = (),
    examples: Sequence[Sequence[Any]] = (),
) -> Any:
    """Make an operator of a function that is written in `lang`. It is used as a decorator.

    Positional parameters are tensors, and optional if they default to None. Keyword-only ones are
    attributes. See docs/writing-operators.md.

    `grad` names its gradient, which is otherwise derived; it is called as `tilewright.grad` says.
    `outputs` names the results. One with the name of a tensor is written into that tensor.
    `examples` are calls that it takes, for `check` to start from: a shape for each tensor, and
    then perhaps a dict of attributes.
    """
    if formula is None:
        return functools.partial(operator, grad=grad, outputs=outputs, examples=examples)
    if not inspect.isfunction(formula):
        raise ArgumentTypeError(f"formula is {formula!r}; pass a Python function")
    named, names = None if grad is None else _plain("grad", grad), _result_names(outputs)
    source = source_of(formula, names, None if named is None else named._formula.source)
    for name in set(names).intersection(source.defaults):
        raise ArgumentValueError(f"outputs has {name!r}, which is an attribute; use another name")
    recipe = functools.partial(operator, grad=named, outputs=names, examples=examples), (formula,)
    made = Operator(Formula.of(source, False, names), recipe)
    made._named_gradient, made._examples = named, read_shaped_calls(source, examples)
    return functools.update_wrapper(made, formula, updated=())


def _result_names(outputs: object) -> tuple[str, ...]:
    names = [outputs] if isinstance(outputs, str) else outputs
    if not isinstance(names, list | tuple) or not all(
        isinstance(name, str) and name.isidentifier() for name in names
    ):
        raise ArgumentTypeError(f'outputs={outputs!r} is not valid; pass names, as ("y", "rstd")')
    if len(set(names)) < len(names):
        raise ArgumentValueError(f"outputs={outputs!r} has a name twice; give each result its own")
    return tuple(names)


def _plain(name: str, op: Function) -> Operator:
    if not isinstance(op, Operator):
        return operator(op)
    if op._over_lists:
        raise ArgumentTypeError(
            f"{name} is {op.__name__}, which takes lists; pass a plain operator"
        )
    return op


def foreach(op: Function) -> Operator:
    """Lift an operator over lists: each tensor parameter becomes a list of tensors.

    So does each result. The lists have one length, and the whole call is one parallel job.
    """
    plain = _plain("op", op)
    name = f"foreach_{plain.__name__}"
    source = plain._formula.source.derive(name, (), lambda graph: replace(graph, name=name))
    outputs = [output.name for output in plain._formula.signature.outputs]
    made = Operator(Formula.of(source, True, outputs), (foreach, (op,)))
    made.__doc__, made.__module__ = plain.__doc__, plain.__module__
    made._examples = plain._examples
    return made


def grad(op: Operator) -> Operator:
    """The gradient of `op`, as an operator with the same attributes.

    It takes the gradient of each of `op`'s results, then `op`'s tensors. It gives the gradient of
    each of those tensors that is not left out, in a tuple if there are several.
    """
    if not isinstance(op, Operator):
        raise ArgumentTypeError(f"op is {op!r}; pass an operator, such as tilewright.normalize")
    if op._gradient is None:
        named = op._named_gradient
        with suppress(Error):
            if named is not None and named._graph.attributes == op._graph.attributes:
                return named
        try:
            count, numbered = len(op._graph.outputs), op._graph.returns_tuple
        except Error:  # no guessed call suits the formula, but a real one may
            count = max(len(op._formula.signature.outputs), 1)
            numbered = count > 1
        op._gradient = _Gradient(op, count, numbered)
    return op._gradient


class _Gradient(Operator):
    """The derived gradient of `op`, for the calls in which `op` has `count` results.

    That number may depend on the call, as it does with `lang.split`. A call that brings another
    number of gradients is handed to a sibling, which takes that many.
    """

    def __init__(self, op: Operator, count: int, numbered: bool) -> None:
        source = op._formula.source
        incoming = incoming_names(count, numbered, [*source.tensors, *source.defaults])

        def differentiate(graph: Graph) -> Graph:
            if len(graph.outputs) != count:
                raise ArgumentValueError(
                    f"{graph.name} has {len(graph.outputs)} results in this call, but its gradient "
                    f"is given {count}; pass a gradient for each result, then the tensors"
                )
            return gradient(graph, range(len(graph.inputs)), incoming)

        derived = source.derive(f"{op.__name__}_grad", incoming, differentiate)
        super().__init__(Formula.of(derived, op._over_lists), (grad, (op,)))
        self.__doc__, self.__module__ = f"The gradient of {op.__name__}.", __name__
        self._op, self._by_count = op, {count: self}

    def _for_call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Operator:
        """The gradients end where the remaining arguments give exactly that many results."""
        formula = self._op._formula
        graphs: dict[int, Graph] = {}  # by the number of arguments that are taken for gradients
        for count in dict.fromkeys([*self._by_count, *range(1, len(args) + 1)]):
            with suppress(Error):
                graphs[count] = formula.graph_for(formula.signature.sort(args[count:], kwargs))
                if len(graphs[count].outputs) == count:
                    return self._sibling(count, graphs[count])
        # None fits. The sibling that the caller seems to mean will say how many are needed.
        meant = len(args) - len(formula.source.tensors)
        return self._sibling(meant, graphs[meant]) if meant in graphs else self

    def _sibling(self, count: int, graph: Graph) -> _Gradient:
        if count not in self._by_count:
            sibling = _Gradient(self._op, count, numbered=count > 1 or graph.returns_tuple)
            sibling._by_count = self._by_count
            self._by_count[count] = sibling
        return self._by_count[count]

    @functools.cached_property
    def _call(self) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
        own = super()._call

        def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            try:
                return own(args, kwargs)
            except Error:
                if (sibling := self._for_call(args, kwargs)) is self:
                    raise
            return sibling._call(args, kwargs)

        return call


def release_memory() -> int:
    """Give the system the memory of freed results, which is otherwise kept for reuse.

    Returns the number of bytes. See docs/performance.md#memory.
    """
    from tilewright.cpu.runtime.native import runtime

    return runtime().release()
