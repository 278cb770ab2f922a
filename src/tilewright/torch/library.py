"""The custom operator, and autograd.

Every formula goes through the one operator `tilewright::apply`, which takes the formula as text.
So a first call inside torch.compile has nothing to register, PyTorch's caches tell formulas apart,
and a saved program needs none of its author's Python.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright.call import tensors
from tilewright.torch import on_gpu, programs, sharded
from tilewright.torch.programs import Program


def _run_on_device(
    program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]
) -> list[Tensor]:
    if all(tensor.is_cpu for tensor in inputs):
        return program.run_on_cpu(inputs, numbers)
    return on_gpu.run(program, inputs, numbers)


@torch.library.custom_op("tilewright::apply", mutates_args=())
def apply(formula: str, inputs: Sequence[Tensor], numbers: Sequence[float]) -> list[Tensor]:
    program = programs.load(formula)
    results = _run_on_device(program, inputs, numbers)
    return results if program.keeps_layout else [result.contiguous() for result in results]


@apply.register_fake
def _apply_fake(formula: str, inputs: Sequence[Tensor], numbers: Sequence[float]) -> list[Tensor]:
    program = programs.load(formula)
    results, device = program.check(inputs, numbers), tensors.common_device(inputs)
    by_position = [
        [
            inputs[0].new_empty_strided(
                shape, strides, dtype=getattr(torch, dtype.name), device=device
            )
            for dtype, shape, strides in zip(
                result.dtypes,
                result.shapes,
                program.result_strides(members, numbers, result),
                strict=True,
            )
        ]
        for result, *members in zip(results, *program.by_parameter(inputs), strict=True)
    ]
    return [tensor for output in zip(*by_position, strict=True) for tensor in output]


def _remember(
    ctx: Any, program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]
) -> None:
    ctx.program, ctx.numbers = program, numbers
    ctx.save_for_backward(*inputs)
    ctx.set_materialize_grads(False)  # so that an unused result's gradient is None


def _save(ctx: Any, inputs: tuple[str, Sequence[Tensor], Sequence[float]], output: object) -> None:
    _remember(ctx, programs.load(inputs[0]), inputs[1], inputs[2])


def _gradients(
    ctx: Any, incoming: Sequence[Tensor | None], needed: Sequence[bool]
) -> list[Tensor | None]:
    """One for each input; None, as in PyTorch, where no result that was used depends on it."""
    program: Program = ctx.program
    by_output = programs.split(incoming, len(program.graph.outputs))
    saved, count = program.by_parameter(ctx.saved_tensors), len(by_output[0])
    # Positions of the lists that had the same results used share a call. Mostly that is all.
    alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for position, given in enumerate(zip(*by_output, strict=True)):
        alike[tuple(i for i, dy in enumerate(given) if dy is not None)].append(position)

    gradients: list[Tensor | None] = [None] * len(needed)
    for used, positions in alike.items():
        wanted = tuple(
            index
            for index in sorted(program.inputs_behind(used))
            if any(needed[index * count + position] for position in positions)
        )
        if not wanted:
            continue
        lists = [*(by_output[output] for output in used), *saved]
        operands = [members[position] for members in lists for position in positions]
        found = run(program.gradient(used, wanted), operands, ctx.numbers)
        places = (index * count + position for index in wanted for position in positions)
        for place, gradient in zip(places, found, strict=True):
            gradients[place] = gradient if needed[place] else None
    return gradients


def _apply_backward(ctx: Any, incoming: Sequence[Tensor]) -> tuple[Any, ...]:
    # The answer must mirror the arguments, and PyTorch takes an empty list for one of tensors.
    return None, _gradients(ctx, incoming, ctx.needs_input_grad[1]), None if ctx.numbers else []


apply.register_autograd(_apply_backward, setup_context=_save)


class _Eager(torch.autograd.Function):
    """The same, without the dispatcher: for calls that nothing watches, and for DTensors."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Any, Program, Sequence[float]], *inputs: Tensor) -> Any:
        execute, program, numbers = call
        _remember(ctx, program, inputs, numbers)
        return tuple(execute(program, inputs, numbers))

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> Any:
        return None, *_gradients(ctx, incoming, ctx.needs_input_grad[1:])


_apply_eagerly: Callable[..., Sequence[Tensor]] = _Eager.apply


def _run_sharded(
    program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]
) -> list[Tensor]:
    return sharded.run(program, inputs, numbers, run_locally=run)


def run(program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]) -> list[Tensor]:
    """Run a program. It goes through the custom operator only if something traces or watches."""
    if tensors.is_ordinary(inputs) and not any(tensor.is_meta for tensor in inputs):
        execute: Any = _run_on_device
    elif any(map(sharded.is_sharded, inputs)):
        execute = _run_sharded
    else:
        return list(apply(program.text, list(inputs), list(numbers)))
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
        return list(_apply_eagerly((execute, program, numbers), *inputs))
    return list(execute(program, inputs, numbers))
