"""Turning each ATen operation that a function dispatches into `lang`.

PyTorch's meta kernel checks the operation, and gives its results' dtypes. Their values come from
the operation's rule. Where there is none, they come from PyTorch's decomposition of it, whose
operations arrive here in turn. Under inference mode PyTorch hands over composite operations whole,
so a rule for `group_norm` sees that and not its parts.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from tilewright import lang
from tilewright.aten import rules
from tilewright.aten.numbers import SYMBOLIC, Loans
from tilewright.aten.rules.table import Operands, Rule
from tilewright.aten.stand_ins import (
    QUESTIONS,
    StandIn,
    View,
    as_tensor,
    dtype_of,
    held_as,
    rounded_to,
)
from tilewright.errors import FormulaError
from tilewright.ir import dtypes
from tilewright.lang.expr import Expr

_MAX_CONSTANT = 64  # elements of a tensor that is written into the formula
_READS_VALUES = {"item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

Arguments = dict[str, Any]  # every parameter of an operation's schema, in order


class Refusal(Exception):
    """Carries a TypeError, such as a `FormulaError`, which PyTorch's `@` and `+` would swallow."""


class Interpreter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.loans = Loans()
        self.calls: list[str] = []  # the function's own operations, with their numbers
        self._open: list[Any] = []  # the operations that are being decomposed

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import all of torch.compile

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return self._dispatch(op, args, kwargs or {})
        except TypeError as error:
            raise Refusal(error) from None

    def _dispatch(self, op: Any, args: Any, kwargs: Arguments) -> Any:
        name = op.overloadpacket.__name__
        if name in QUESTIONS and isinstance(args[0], StandIn):
            answer = args[0].describe(name)
            return answer[args[1]] if isinstance(answer, list) and args[1:] else answer
        if name == "_assert_tensor_metadata":  # torch.export's note of a dtype that it saw
            return None
        if name == "lift_fresh":  # the end of torch.tensor(...)
            return self._literal(args[0])
        arguments = self.loans.restore(_by_name(op, args, kwargs))
        arguments = tree_map(self._adopted, arguments)
        if not self._open:
            self.calls.append(f"{op}{tree_map(_hint, arguments)}")
        if name in _READS_VALUES:
            raise FormulaError(
                "Python needs the value of a tensor here, but only a call will have one",
                "keep it a tensor, and use torch.where in place of if",
            )
        if name.startswith("_foreach_"):
            with self:
                return rules.each_member(name, arguments)
        if name == "detach_":
            arguments["self"].write(rules.detach(arguments["self"].value))
            return args[0]
        if op._schema.is_mutable:
            return self._mutation(op, arguments)
        return self._results(op, arguments)

    def _results(self, op: Any, arguments: Arguments) -> Any:
        rule = rules.find(op, arguments)
        found = NotImplemented if rule is None else self._apply(rule, op, arguments)
        return self._decomposed(op, arguments) if found is NotImplemented else found

    def _apply(self, rule: Rule, op: Any, arguments: Arguments) -> Any:
        """The results as stand-ins, or NotImplemented if the rule declines."""
        returned = _call(op, {**tree_map(_meta, arguments), **_on_meta(arguments)})
        is_single = isinstance(returned, torch.Tensor)
        metas = [returned] if is_single else list(returned)
        first = next(iter(arguments.values()))
        if isinstance(first, StandIn) and returned is first.meta and rule.operands is Operands.SAME:
            return first
        positional, keywords = rule.split(op, _operands(rule, arguments, metas))
        if rule.takes("result"):
            keywords["result"] = dtype_of(metas[0])

        def values(x: Any) -> Any:
            """With `x` as the first operand, since a view is read again when its base changes."""
            found = rule.function(x, *positional[1:], **keywords)
            return [found] if is_single and found is not NotImplemented else found

        def stand_in(at: int, value: Expr) -> StandIn:
            meta, value = metas[at], held_as(value, dtype_of(metas[at]))
            if isinstance(first, StandIn) and _share_memory(meta, first.meta):
                view = _view(first, rule, positional[1:], lambda x: values(x)[at])
                return StandIn.of(meta, value, self.loans, view)
            is_kept = _records_gradients() or not meta.is_floating_point()
            return StandIn.of(meta, value if is_kept else rules.detach(value), self.loans)

        if (found := values(positional[0])) is NotImplemented:
            return found
        results = [stand_in(at, value) for at, value in enumerate(found)]
        return results[0] if is_single else type(returned)(results)

    def _decomposed(self, op: Any, arguments: Arguments) -> Any:
        is_composite = _COMPOSITE in op.py_kernels or op.has_kernel_for_dispatch_key(_COMPOSITE)
        decomposition = op.decompose if is_composite else decomposition_table.get(op)
        if decomposition is None or self._open.count(op) > 1:  # or it decomposes in a circle
            raise self._lacking(op)
        self._open.append(op)
        try:
            with self:
                found = _call(op, arguments, decomposition)
            if found is NotImplemented:
                raise self._lacking(op)
        finally:
            self._open.pop()
        return found

    def _lacking(self, op: Any) -> FormulaError:
        """Names the operation that the function called, which `op` may be only a part of."""
        outer = (self._open[0] if self._open else op).overloadpacket
        inner = op.overloadpacket
        return FormulaError(
            f"Tilewright has no {outer}" + f" (it needs {inner})" * (inner is not outer),
            "compute that outside the function, and pass its result as an argument",
        )

    def _mutation(self, op: Any, arguments: Arguments) -> Any:
        """`add_` and `add(out=...)` are `add`, followed by a write."""
        written = [a.name for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]
        outs = {each.name for each in op._schema.arguments if each.is_out}
        operands = {name: value for name, value in arguments.items() if name not in outs}
        pure = _without_writes(op, list(operands))
        if pure is None or len(written) > max(len(outs), 1):
            return self._decomposed(op, arguments)
        targets = [arguments[name] for name in written]
        before = [target.meta.shape for target in targets]
        _call(op, {**tree_map(_meta, arguments), **_on_meta(arguments)})  # for its checks
        results = self._results(pure, _by_name(pure, (), operands))
        for target, shape, result in zip(targets, before, tree_leaves(results), strict=True):
            if result.meta.shape != shape or torch.Tag.inplace_view in op.tags:
                raise self._lacking(op)
            if sum(isinstance(each, StandIn) for each in tree_leaves(arguments)) > 1:
                for own, given in zip(target.value.shape, result.value.shape, strict=True):
                    lang.require(own == given, "a result must fit the tensor it is written into")
            is_converted = result.dtype != target.dtype
            target.write(
                rounded_to(result.value, dtype_of(target)) if is_converted else result.value
            )
        return targets[0] if len(targets) == 1 else tuple(targets)

    def _literal(self, tensor: torch.Tensor) -> StandIn:
        """What `torch.tensor` has made. If it read one symbolic number, it stands for that."""
        if isinstance(tensor, StandIn):
            return tensor
        if len(self.loans) == 1 and tensor.dim() == 0:
            value = rounded_to(self.loans.pop().value, dtype_of(tensor))
            made = StandIn.of(tensor.to("meta"), value, self.loans)
        else:
            self.loans.settle()
            made = self._constant(tensor)
        if not self._open:
            self.calls.append(f"tensor({tensor.tolist()}, {tensor.dtype})")
        return made

    def _adopted(self, value: Any) -> Any:
        """A tensor from outside the function is a constant."""
        if not isinstance(value, torch.Tensor) or isinstance(value, StandIn):
            return value
        made = self._constant(value)
        made.owner = "a tensor from outside"
        return made

    def _constant(self, tensor: torch.Tensor) -> StandIn:
        if tensor.numel() > _MAX_CONSTANT or tensor.requires_grad:
            raise FormulaError(
                f"the function uses a tensor of shape {tuple(tensor.shape)} that is no argument",
                "pass it as an argument, or keep it in a module as a parameter or a buffer",
            )
        value = rules.constant(tensor.flatten().tolist(), tensor.shape, dtype_of(tensor))
        return StandIn.of(tensor.to("meta"), value, self.loans)


def _share_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.untyped_storage() is b.untyped_storage()


def _records_gradients() -> bool:
    """False under `no_grad`. An `autograd.Function` turns both modes off, and is differentiated."""
    return torch.is_grad_enabled() or not torch._C._is_fwd_grad_enabled()


def _view(base: StandIn, rule: Rule, rest: list[Any], read: Callable[..., Expr]) -> View:
    """A write goes through the rule's inverse, or else through a scatter, which any view allows."""
    if (inverse := rule.inverse) is None:
        return View(base, read, partial(rules.write_through, read))
    return View(base, read, lambda old, new: inverse(old, new, *rest))


def _operands(rule: Rule, arguments: Arguments, results: list[torch.Tensor]) -> Arguments:
    """The arguments as the rule takes them: expressions, in the dtype that it asks for."""
    tensors = [each for each in tree_leaves(arguments) if isinstance(each, StandIn)]
    for is_float in True, False:
        alike = [each for each in tensors if each.is_floating_point() == is_float]
        if rule.operands.promotes and len({each.dtype for each in alike} - {torch.bool}) > 1:
            for each in alike:
                each.describe("dim")  # a tensor of rank 0 has less say in promotion
    dtype = None
    if rule.operands is Operands.COMPARED:
        dtype = dtype_of(torch.result_type(*map(_meta, arguments.values())))
    elif rule.operands is Operands.CONVERTED:
        dtype = dtype_of(results[0])

    def convert(given: Any) -> Any:
        value = given.node.value if isinstance(given, SYMBOLIC) else given
        if isinstance(given, StandIn):
            value = given.value if rule.is_pointwise else as_tensor(given.value)
            if dtype is None or dtype_of(given) == dtype:
                return value
        if rule.operands is Operands.COMPARED and dtype in dtypes.HALVES:
            return rounded_to(value, dtype)  # a 16-bit 0.1 equals the number 0.1
        return held_as(value, dtype) if isinstance(given, StandIn) and dtype else value

    converted: Arguments = tree_map(convert, arguments)
    return converted


def _by_name(op: Any, args: Any, kwargs: Arguments) -> Arguments:
    """All the operation's arguments, with the defaults filled in."""
    parameters = op._schema.arguments
    given = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    # The schema's default for a dtype or a memory format is a bare number, so those stay out.
    return {
        each.name: given.get(each.name, each.default_value)
        for each in parameters
        if each.name in given or not (each.kwarg_only and each.name in rules.SETTINGS)
    }


def _call(op: Any, arguments: Arguments, function: Any = None) -> Any:
    """Call `op`, or `function` in its place, passing each argument as the schema says."""
    by_name = {each.name for each in op._schema.arguments if each.kwarg_only}
    positional = [value for name, value in arguments.items() if name not in by_name]
    return (function or op)(*positional, **{n: arguments[n] for n in by_name & arguments.keys()})


def _without_writes(op: Any, names: list[str]) -> Any:
    """The overload with the same parameters that returns its result."""
    name = op.overloadpacket.__name__
    name = name.replace("__i", "__", 1) if name.endswith("__") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, op.namespace), name, None)

    def parameters(overload: Any) -> list[tuple[str, str]]:
        return [(a.name, str(a.type)) for a in overload._schema.arguments if a.name in names]

    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    alike = (each for each in overloads if parameters(each) == parameters(op))
    return next((each for each in alike if not each._schema.is_mutable), None)


def _hint(value: Any) -> Any:
    return value.node.hint if isinstance(value, SYMBOLIC) else value


def _meta(value: Any) -> Any:
    return value.meta if isinstance(value, StandIn) else _hint(value)


def _on_meta(arguments: Arguments) -> Arguments:
    return {"device": torch.device("meta")} if "device" in arguments else {}
