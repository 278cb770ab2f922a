"""A tile program's calls, as a script keeps them and as a later core's are compared with them.

The later core's kernel is run dry: it is given the first core's queues and buffers, and each call
only returns what it returned there. Scalar code has no effect of its own, so at the first
difference the kernel can simply start again.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from math import copysign
from typing import Any, NamedTuple, TypeAlias

from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.scripts import Copy, Player, Script
from tilewright.ascend.sim.translate import RunError

Execute: TypeAlias = Callable[..., Any]  # as `Core.execute`
Kernel: TypeAlias = Callable[[Execute, Sequence[Any]], Iterator[None]]  # with its resources
# The arguments of `Core.execute`, its result, and what equal arguments do not settle: the place of
# a copy, or the signs of the zeros at some positions.
# A plain tuple unpacks faster than a named one.
_Call: TypeAlias = tuple[tuple[Any, ...], Any, Copy | list[int] | None]
_FIRST_OPERAND = 2  # after the instruction and its site
_END: _Call = ((), None, None)


class _Differs(Exception):
    """A call is not the script's."""


class _Calls(NamedTuple):
    resources: Sequence[Any]
    calls: list[_Call]


def recording(core: Core, script: Script, resources: Sequence[Any]) -> Execute:
    """`Core.execute`, for the core that writes the script."""
    calls: list[_Call] = []
    script.calls = _Calls(resources, calls)

    def execute(*made: Any) -> Any:
        result = core.execute(*made)
        if not script.is_spoilt:
            copy, script.new_copy = script.new_copy, None
            calls.append((made, result, copy or _zeros_in(made)))
        return result

    return execute


def _zeros_in(made: tuple[Any, ...]) -> list[int]:
    """-0 equals 0, so comparing two calls does not tell them apart."""
    return [at for at, arg in enumerate(made) if not arg and not isinstance(arg, Enum)]


def match_calls(kernel: Kernel, player: Player) -> bool:
    resources, calls = player.script.calls
    next_call = iter([*calls, _END]).__next__

    def compare(*made: Any) -> Any:
        expected, result, more = next_call()
        if not more and made == expected:
            return result
        if type(more) is Copy and len(made) == len(expected):
            at = _FIRST_OPERAND + more.side
            is_alike = made[:at] == expected[:at] and made[at + 1 :] == expected[at + 1 :]
            if is_alike and player.accept(more, made[at]):
                return result
        elif type(more) is list and made == expected:
            for at in more:
                if copysign(1, made[at]) != copysign(1, expected[at]):
                    raise _Differs
            return result
        raise _Differs

    try:
        for _ in kernel(compare, resources):
            return False  # it waits, which the script's core did not
    except (_Differs, RunError, ArithmeticError, ValueError):
        return False
    return next_call() is _END
