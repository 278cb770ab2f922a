"""Where a call goes: the CPU target, PyTorch's machinery, or into another formula."""

from typing import Any

from tilewright.api import dlpack
from tilewright.api.on_cpu import CpuCaller
from tilewright.call import tensors
from tilewright.call.formulas import Formula, arrange
from tilewright.errors import FormulaError
from tilewright.ir.dtypes import Array
from tilewright.lang.expr import Expr
from tilewright.lang.source import inline


class Dispatcher:
    def __init__(self, formula: Formula) -> None:
        self._formula, self._cpu = formula, CpuCaller(formula)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        cpu, formula = self._cpu, self._formula
        arrays: list[Array] = []
        key = cpu.describe(args, kwargs, arrays)
        plan = cpu.direct.get(key)
        if plan is not None and (results := cpu.run(plan.table, arrays)) is not None:
            if plan.writes_outs:
                return kwargs["out"]
            if formula.over_lists or plan.graph.returns_tuple:
                return arrange(plan.graph, formula.over_lists, results)
            return results[0]
        writes = "out" in kwargs or formula.signature.writes_inputs
        if key is None and not writes and (views := dlpack.plain_views(args)) is not None:
            return dlpack.results_to_torch(self.call(views, kwargs))

        arguments = formula.signature.sort(args, kwargs)
        if not formula.over_lists and any(isinstance(t, Expr) for t in arguments.tensors):
            if arguments.out is not None:
                raise FormulaError("out= is used inside a formula", "use what the call returns")
            return inline(formula.source, arguments.tensors, arguments.attributes)
        if key is None and tensors.need_pytorch([arguments.tensors, arguments.out]):
            from tilewright.torch.calling import call

            return call(formula, arguments)
        by_position = kwargs.keys().isdisjoint(formula.signature.input_names)
        return cpu.call(arguments, key if by_position else None, arrays)
