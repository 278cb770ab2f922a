"""Planning a backward pass: which gradient programs to run, and on which tensors.

That depends only on which results were used and which inputs need a gradient, so it is worked out
once. The positions of a list whose results were used alike share a call; mostly that is all.
"""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from tilewright.torch.programs import Program


class GradientCall(NamedTuple):
    program: Program
    operands: tuple[int, ...]  # places among the results' gradients, followed by the saved inputs
    inputs: tuple[int, ...]  # for each of its results, the input whose gradient that is


@lru_cache(maxsize=1024)
def plan_backward(
    program: Program, is_used: tuple[bool, ...], is_needed: tuple[bool, ...]
) -> list[GradientCall]:
    """`is_used` has a flag for each result and `is_needed` for each input, flat as in `Program`."""
    outputs, parameters = len(program.graph.outputs), len(program.graph.inputs)
    length = len(is_used) // outputs  # of each list
    alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for position in range(length):
        used = tuple(output for output in range(outputs) if is_used[output * length + position])
        alike[used].append(position)

    calls = []
    for used, positions in alike.items():
        wanted = tuple(
            parameter
            for parameter in sorted(program.inputs_behind(used))
            if any(is_needed[parameter * length + position] for position in positions)
        )
        if wanted:
            lists = [*used, *range(outputs, outputs + parameters)]
            operands = tuple(each * length + position for each in lists for position in positions)
            inputs = tuple(each * length + position for each in wanted for position in positions)
            calls.append(GradientCall(program.gradient(used, wanted), operands, inputs))
    return calls
