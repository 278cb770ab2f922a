"""A tile program's calls, as a script keeps them and as a later core's are compared with them.

The later core's kernel is run dry: it is given the first core's queues and buffers, and each call
only returns what it returned there. Scalar code has no effect of its own, so at the first
difference the kernel can simply start again.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tilewright.ascend.isa.operands import View
from tilewright.ascend.sim.core import Core, signs_of_zeros
from tilewright.ascend.sim.scripts import Script
from tilewright.ascend.sim.translate import RunError

Execute = Callable[..., Any]  # as `Core.execute`
Kernel = Callable[[Execute, Sequence[Any]], Iterator[None]]  # is also given its queues and buffers
_FIRST_ARGUMENT = 2  # of `Core.execute`, after the instruction and its site


class _Call(NamedTuple):
    made: tuple[Any, ...]
    result: Any
    in_gm: int  # of a copy, the position of the view that may differ; otherwise 0
    zeros: list[float]


class _Differs(Exception):
    """A call is not the script's."""


def recording(core: Core, script: Script, resources: Sequence[Any]) -> Execute:
    """`Core.execute`, for the core that writes the script."""
    calls: list[_Call] = []
    script.calls = ScriptedCalls(resources, calls)

    def execute(*made: Any) -> Any:
        copies = len(script.copies)
        result = core.execute(*made)
        if not script.is_spoilt:
            is_copy = len(script.copies) > copies
            in_gm = _FIRST_ARGUMENT + script.copies[-1].side if is_copy else 0
            calls.append(_Call(made, result, in_gm, signs_of_zeros(made[_FIRST_ARGUMENT:])))
        return result

    return execute


class ScriptedCalls(NamedTuple):
    resources: Sequence[Any]
    calls: list[_Call]

    def match(self, kernel: Kernel) -> list[View] | None:
        """If `kernel` makes the same calls: where each of its copies reaches in GM."""
        calls, views = iter(self.calls), []
        beyond_the_end = _Call((), None, 0, [])

        def compare(*made: Any) -> Any:
            expected, result, in_gm, zeros = next(calls, beyond_the_end)
            if in_gm and len(made) == len(expected):
                views.append(made[in_gm])
                made = (*made[:in_gm], expected[in_gm], *made[in_gm + 1 :])
            if made != expected or (zeros and zeros != signs_of_zeros(made[_FIRST_ARGUMENT:])):
                raise _Differs
            return result

        try:
            for _ in kernel(compare, self.resources):
                return None  # it waits, which the script's core did not
        except (_Differs, RunError, ArithmeticError, ValueError):
            return None
        return views if next(calls, None) is None else None
