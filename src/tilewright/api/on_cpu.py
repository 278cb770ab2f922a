"""Calls on the CPU. One like an earlier call is recognised natively, and reuses its plan."""

import math
from typing import Any

from tilewright.api import tensors
from tilewright.api.calls import Arguments, Call
from tilewright.cpu.plan import Member, Plan
from tilewright.cpu.runtime.native import runtime
from tilewright.ir.dtypes import Array
from tilewright.ir.graph import Graph
from tilewright.schedule.layout import View

_MAX_PLANS = 512  # per operator
_MAX_KEY_BYTES = 4 << 20  # of all their keys; a plan's size follows its key's


class CpuCaller:
    def __init__(self, graph: Graph, over_lists: bool, in_openmp: bool) -> None:
        self._graph, self._over_lists = graph, over_lists
        self.describe = runtime().describe
        self.run = runtime().run_in_openmp if in_openmp else runtime().run
        self.direct: dict[bytes | None, Plan] = {}  # by the description of a call as it was made
        self._plans: dict[bytes | None, Plan] = {}  # by that of its arguments, once converted
        self._key_bytes = 0

    def call(self, arguments: Arguments, key: bytes | None, arrays: list[Array]) -> Any:
        """`key` and `arrays` are what `describe` found. If they suffice, `direct` gets the plan."""
        call = Call.of(self._graph, self._over_lists, arguments)
        plan, flat = self._plan(call, arguments)
        if key is not None and _same_objects(arrays, flat):
            self._remember(self.direct, key, plan)
        results = self.run(plan.table, flat)
        if results is None:
            self._run_overlapping(call, arguments)
        if not call.outs:
            return call.hand_back(results or [])
        tensors.mark_written(call.given_outs)
        return arguments.out

    def _plan(self, call: Call, arguments: Arguments) -> tuple[Plan, list[Array]]:
        """The plan for a call, and the flat list of arrays that it runs on."""
        flat = [array for members in call.inputs + call.outs for array in members]
        seen: list[Array] = []
        key = self.describe((call.inputs, call.outs, call.numbers), arguments.attributes, seen)
        if len(seen) != len(flat):  # an attribute is an array, whose value is not in the key
            key = None
        plan = self._plans.get(key)
        if plan is None:
            values = self._graph.bind(arguments.attributes)
            members = [
                Member(
                    tuple(View.of(arrays[position]) for arrays in call.inputs),
                    tuple(View.of(arrays[position]) for arrays in call.outs),
                    dtype,
                    sum(map(math.prod, shapes)) * dtype.itemsize,
                )
                for position, (dtype, shapes) in enumerate(call.check(values))
            ]
            plan = Plan(self._graph, values, members, writes_outs=bool(call.outs))
            if key is not None:
                self._remember(self._plans, key, plan)
        return plan, flat

    def _remember(self, plans: dict[bytes | None, Plan], key: bytes, plan: Plan) -> None:
        if len(plans) >= _MAX_PLANS or self._key_bytes > _MAX_KEY_BYTES:
            self._plans.clear()
            self.direct.clear()
            self._key_bytes = 0
        self._key_bytes += len(key) * (key not in plans)
        plans[key] = plan

    def _run_overlapping(self, call: Call, arguments: Arguments) -> None:
        """`out` meets a tensor in a way that no order of work makes safe: go through new memory."""
        apart = Call(call.graph, call.over_lists, call.inputs, [], [], call.numbers, False)
        plan, flat = self._plan(apart, arguments)
        call.fill_outs(self.run(plan.table, flat) or [])


def _same_objects(first: list[Array], second: list[Array]) -> bool:
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))
