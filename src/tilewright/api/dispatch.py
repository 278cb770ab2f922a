"""Where a call goes: the CPU target, PyTorch's machinery, or into another formula."""

from typing import Any

from tilewright.api import tensors
from tilewright.api.calls import arrange, sort_arguments
from tilewright.api.on_cpu import CpuCaller
from tilewright.ir.dtypes import Array
from tilewright.ir.graph import Graph
from tilewright.lang.expr import Expr
from tilewright.lang.trace import inline


class Dispatcher:
    def __init__(self, graph: Graph, over_lists: bool, in_openmp: bool = False) -> None:
        self._graph, self._over_lists = graph, over_lists
        self._cpu = CpuCaller(graph, over_lists, in_openmp)
        self._single = not (over_lists or graph.returns_tuple)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        cpu = self._cpu
        arrays: list[Array] = []
        key = cpu.describe(args, kwargs, arrays)
        plan = cpu.direct.get(key)
        if plan is not None and (results := cpu.run(plan.table, arrays)) is not None:
            if plan.writes_outs:
                return kwargs["out"]
            return results[0] if self._single else arrange(self._graph, self._over_lists, results)
        if key is None and "out" not in kwargs and (views := tensors.plain_views(args)) is not None:
            return tensors.results_to_torch(self.call(views, kwargs))

        arguments = sort_arguments(self._graph, args, kwargs)
        if not self._over_lists and any(isinstance(t, Expr) for t in arguments.tensors):
            return inline(self._graph, arguments.tensors, arguments.attributes, arguments.out)
        if key is None and tensors.need_pytorch([arguments.tensors, arguments.out]):
            from tilewright.torch.calling import call

            return call(self._graph, self._over_lists, arguments)
        by_position = len(args) >= len(self._graph.inputs)
        return cpu.call(arguments, key if by_position else None, arrays)
