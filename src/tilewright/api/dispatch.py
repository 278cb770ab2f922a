"""Where a call goes: the CPU target, PyTorch's machinery, or into another formula."""

from typing import TYPE_CHECKING, Any

from tilewright.call import tensors
from tilewright.call.formulas import Formula, arrange
from tilewright.cpu import dlpack
from tilewright.cpu.caller import CpuCaller
from tilewright.errors import FormulaError
from tilewright.ir.dtypes import Array
from tilewright.lang.expr import Expr
from tilewright.lang.inlining import inline

if TYPE_CHECKING:
    from tilewright.torch.calling import TorchCaller


class Dispatcher:
    def __init__(self, formula: Formula) -> None:
        self._formula, self._cpu = formula, CpuCaller(formula)
        self._torch: TorchCaller | None = None  # made by the first call that needs PyTorch

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        cpu, formula = self._cpu, self._formula
        arrays: list[Array] = []
        key = cpu.describe(args, kwargs, arrays)
        plan = cpu.direct.get(key)
        if plan is not None and (results := cpu.run(plan.table, arrays, kwargs)) is not None:
            if plan.writes_outs:
                return kwargs["out"]
            if formula.over_lists or plan.graph.returns_tuple:
                return arrange(plan.graph, formula.over_lists, results)
            return results[0]
        in_place = formula.signature.writes_inputs
        if in_place and (found := cpu.repeat_in_place(args, kwargs, key, arrays)) is not None:
            return found
        by_position = kwargs.keys().isdisjoint(formula.signature.input_names)
        is_plain = by_position and "out" not in kwargs
        if key is None and is_plain and (views := dlpack.plain_views(args)) is not None:
            found = self.call(views, kwargs)
            return _for_tensors(found, views, args) if in_place else dlpack.results_to_torch(found)

        arguments = formula.signature.sort(args, kwargs)
        if self._torch is not None and (found := self._torch.repeat(arguments)) is not None:
            return found
        if not formula.over_lists and any(isinstance(t, Expr) for t in arguments.tensors):
            if arguments.out is not None:
                raise FormulaError("out= is used inside a formula", "use what the call returns")
            return inline(formula.source, arguments.tensors, arguments.attributes)
        if key is None and tensors.need_pytorch([arguments.tensors, arguments.out]):
            from tilewright.torch.calling import TorchCaller

            self._torch = self._torch or TorchCaller(formula)
            return self._torch.call(arguments)
        attributes_by_name = len(args) <= len(formula.signature.inputs)
        return cpu.call(arguments, key if by_position else None, arrays, attributes_by_name)


def _for_tensors(found: Any, views: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
    """The results of a call on `views` of `args`. One in place is the caller's own argument."""
    given = {id(view): arg for view, arg in zip(views, args, strict=True)}
    is_single = id(found) in given
    results: list[Any] = []
    written: list[Any] = []
    for result in [found] if is_single else found:
        if id(result) in given:
            results.append(given[id(result)])
            written += results[-1] if type(results[-1]) in (list, tuple) else results[-1:]
        else:
            results.append(dlpack.results_to_torch(result))
    tensors.mark_written(written)
    return results[0] if is_single else tuple(results)
