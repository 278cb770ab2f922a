"""Lists the tiling keys that a program's host code can set."""

import itertools
from typing import Any

from tilewright.ascend.program.program import Assign, Block, Launch, Program, statements
from tilewright.ascend.program.scalars import OPERATIONS, Scalar, Variable
from tilewright.errors import ExportError

MAX_KEYS = 64


def keys_of(program: Program) -> set[int]:
    """CANN compiles a kernel for each tiling key, so all of them must be known."""
    launches = (each for each in statements(program.tiling) if isinstance(each, Launch))
    keys = {key for launch in launches for key in _values(launch.key, program.tiling, ())}
    if not all(isinstance(key, int) and key >= 0 for key in keys):
        raise ExportError(
            f"the tiling keys of {program.name} cannot be listed, but CANN compiles a kernel for "
            f"each; make the key a choice among at most {MAX_KEYS} integers from 0 up"
        )
    return keys


def _values(scalar: Scalar, block: Block, within: tuple[Variable, ...]) -> set[Any]:
    """All that `scalar` can be. None stands for values that cannot be listed."""
    found: set[Any] = {None}
    if scalar.op == "constant":
        found = {scalar.args[0]}
    elif scalar.kind is bool:
        found = {False, True}
    elif scalar.op == "variable" and (variable := scalar.args[0]) not in within:
        sources = [s.value for s in statements(block) if isinstance(s, Assign) and s[0] is variable]
        inner = (*within, variable)
        found = {v for s in sources if isinstance(s, Scalar) for v in _values(s, block, inner)}
    elif scalar.op in ("choose", "add", "sub", "mul", "to_int"):
        options = [_values(arg, block, within) for arg in scalar.args]
        if not any(None in each for each in options):
            found = set(
                itertools.starmap(OPERATIONS[scalar.op].meaning, itertools.product(*options))
            )
    return found if 0 < len(found) <= MAX_KEYS else {None}
