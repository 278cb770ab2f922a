"""Calls on the CPU. One like an earlier call is recognised natively, and reuses its plan.

Native code describes a call's arguments as a key, which is looked up twice. `direct` is keyed by
the call as it was made, so a hit runs no more Python. After a miss the arguments are converted to
arrays and checked, and described again: many ways of calling then share one plan.
"""

import sys
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tilewright.call.formulas import Call, Formula, Result, arrange
from tilewright.call.signature import Arguments
from tilewright.cpu.free_attributes import free_attributes
from tilewright.cpu.plan import Member, Plan
from tilewright.cpu.runtime.native import runtime
from tilewright.ir.dtypes import Array
from tilewright.schedule.layout import View

_MAX_PLANS = 512  # per operator
_MAX_KEY_BYTES = 4 << 20  # of all their keys; a plan's size follows its key's


class _Planned(NamedTuple):
    plan: Plan
    results: list[Result]


class _InPlace(NamedTuple):
    """How to repeat a call that has results in place."""

    planned: _Planned
    arguments: dict[int, int]  # for each such result, which positional argument takes it


class CpuCaller:
    def __init__(self, formula: Formula, in_openmp: bool = False) -> None:
        self.formula = formula
        # Keys leave out the floats of these. A name goes once any graph needs its value.
        self._free = set(formula.source.defaults)
        self.describe = runtime().describe_without(self._free)
        self.run = runtime().run_in_openmp if in_openmp else runtime().run
        self.direct: dict[bytes | None, Plan] = {}  # by the description of a call as it was made
        self._plans: dict[bytes | None, _Planned] = {}  # by that of its arguments, once converted
        self._in_place: dict[bytes | None, _InPlace] = {}  # keyed as `direct` is
        self._key_bytes = 0

    def call_plainly(self, tensors: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
        """For a caller that has sorted its arguments, and wants new results."""
        arrays: list[Array] = []
        key = self.describe(tensors, attributes, arrays)
        if (plan := self.direct.get(key)) is None:
            return self.call(Arguments(tensors, attributes, None), key, arrays)
        results = self.run(plan.table, arrays, attributes) or []
        return arrange(plan.graph, self.formula.over_lists, results)

    def repeat_in_place(
        self,
        args: tuple[Any, ...],
        attributes: dict[str, Any],
        key: bytes | None,
        arrays: list[Array],
    ) -> Any:
        """The short way for a call with results in place. None if it must go the long one."""
        if (known := self._in_place.get(key)) is None:
            return None
        (plan, results), over_lists = known.planned, self.formula.over_lists
        found: list[Any] = []
        outs: list[Array] = []
        for output in range(len(plan.graph.outputs)):
            if output in known.arguments:
                found.append(args[known.arguments[output]])
            else:
                new = _new_arrays(results, output)
                found.append(new if over_lists else new[0])
            outs += found[-1] if over_lists else found[-1:]
        if self.run(plan.table, arrays + outs, attributes) is None:
            return None
        return tuple(found) if plan.graph.returns_tuple else found[0]

    def call(
        self, arguments: Arguments, key: bytes | None, arrays: list[Array], by_name: bool = True
    ) -> Any:
        """`key` and `arrays` are what `describe` found. If they suffice, `direct` gets the plan.

        Unless the attributes came `by_name`, the runtime will not see them, so the plan must be
        one that was made for their values.
        """
        call = Call.of(self.formula, arguments)
        if call.outs and call.graph.reads_indices:  # a bad index must leave the caller's as it is
            call.check(call.graph.bind(arguments.attributes))
            return self._hand_back(call, arguments, self._through_new_memory(call, arguments))
        planned, inputs, outs = self._plan(call, arguments, by_name)
        plan = planned.plan
        if key is not None and _same_objects(arrays, inputs + outs):
            self._remember(self.direct, key, plan)
        elif key is not None and call.graph.in_place and _same_objects(arrays, inputs):
            names = [parameter.name for parameter in self.formula.signature.inputs]
            places = {i: names.index(out.parameter.name) for i, out in call.outs.items()}
            self._remember(self._in_place, key, _InPlace(planned, places))
        results = self.run(plan.table, inputs + outs, arguments.attributes)
        if results is None:  # a result meets a tensor in a way that no order of work makes safe
            results = self._through_new_memory(call, arguments)
        return self._hand_back(call, arguments, results or outs)

    def _through_new_memory(self, call: Call, arguments: Arguments) -> list[Array]:
        planned, inputs, _ = self._plan(replace(call, outs={}), arguments)
        results = self.run(planned.plan.table, inputs, arguments.attributes) or []
        call.fill_outs(results)
        return results

    def _hand_back(self, call: Call, arguments: Arguments, results: list[Array]) -> Any:
        found = call.hand_back(results)
        return found if arguments.out is None else arguments.out

    def _plan(
        self, call: Call, arguments: Arguments, by_name: bool = True
    ) -> tuple[_Planned, list[Array], list[Array]]:
        """The plan for a call, and the flat inputs and outs that it runs on."""
        inputs = [array for members in call.inputs for array in members]
        given_outs = [out.arrays for out in call.outs.values()]
        self._free.intersection_update(free_attributes(call.graph))
        seen: list[Array] = []
        tensors = call.graph.inputs, call.inputs, given_outs, call.numbers
        describe = self.describe if by_name else runtime().describe
        key = describe(tensors, arguments.attributes, seen)
        if len(seen) != len(inputs) + sum(map(len, given_outs)):
            key = None  # an attribute is an array, whose value is not in the key
        if (planned := self._plans.get(key)) is not None:
            outs = _all_outs(call, planned.results)
        else:
            values = call.graph.bind(arguments.attributes)
            results = call.check(values)
            outs = _all_outs(call, results)
            members = [
                Member(
                    tuple(View.of(arrays[position]) for arrays in call.inputs),
                    tuple(View.of(arrays[position]) for arrays in outs),
                    result,
                )
                for position, result in enumerate(results)
            ]
            planned = _Planned(Plan(call.graph, values, members, bool(outs)), results)
            if key is not None:
                self._remember(self._plans, key, planned)
        return planned, inputs, [array for members in outs for array in members]

    def _remember(self, plans: dict[bytes | None, Any], key: bytes, plan: Any) -> None:
        names_left_out = int.from_bytes(key[:8], sys.byteorder)  # the key's first word
        if names_left_out > len(self._free):
            return  # the key has left out a float that this plan may depend on
        if len(plans) >= _MAX_PLANS or self._key_bytes > _MAX_KEY_BYTES:
            self._plans.clear()
            self.direct.clear()
            self._in_place.clear()
            self._key_bytes = 0
        self._key_bytes += len(key) * (key not in plans)
        plans[key] = plan


def _all_outs(call: Call, results: list[Result]) -> list[list[Array]]:
    """A plan is given the memory of all results or of none, so any that are missing are made."""
    return [
        call.outs[index].arrays if index in call.outs else _new_arrays(results, index)
        for index in range(len(call.graph.outputs) if call.outs else 0)
    ]


def _new_arrays(results: list[Result], output: int) -> list[Array]:
    return [np.empty(result.shapes[output], result.dtypes[output]) for result in results]


def _same_objects(first: list[Array], second: list[Array]) -> bool:
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))
