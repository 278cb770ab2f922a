"""The custom operator, and autograd.

Every formula goes through the one operator `tilewright::apply`, which takes the formula as text.
So a first call inside torch.compile has nothing to register, PyTorch's caches tell formulas apart,
and a saved program needs none of its author's Python.

The custom operator costs more than a small kernel does, so a call that nothing traces or watches
goes around it, through an `autograd.Function` with the same backward pass.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from tilewright.call import tensors
from tilewright.torch import on_gpu, programs, sharded
from tilewright.torch.backward import plan_backward
from tilewright.torch.programs import Program, Run

# Mapping these over tensors takes a fraction of a generator's time, on every call's path.
_is_cpu, _is_meta, _requires_grad = map(attrgetter, ("is_cpu", "is_meta", "requires_grad"))


def _run_on_device(
    program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]
) -> list[Tensor]:
    if all(map(_is_cpu, inputs)):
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
    found = []
    for result, members in zip(results, program.by_position(inputs), strict=True):
        strides = program.result_strides(members, numbers, result)
        found.append(
            [
                inputs[0].new_empty_strided(
                    shape, steps, dtype=getattr(torch, dtype.name), device=device
                )
                for dtype, shape, steps in zip(result.dtypes, result.shapes, strides, strict=True)
            ]
        )
    return [tensor for output in zip(*found, strict=True) for tensor in output]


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
    is_used = tuple([gradient is not None for gradient in incoming])
    available: list[Any] = [*incoming, *ctx.saved_tensors]
    gradients: list[Tensor | None] = [None] * len(needed)
    for program, operands, inputs in plan_backward(ctx.program, is_used, tuple(needed)):
        found = run(program, [available[place] for place in operands], ctx.numbers)
        for place, gradient in zip(inputs, found, strict=True):
            if needed[place]:
                gradients[place] = gradient
    return gradients


def _apply_backward(ctx: Any, incoming: Sequence[Tensor]) -> tuple[Any, ...]:
    # The answer must mirror the arguments, and PyTorch takes an empty list for one of tensors.
    return None, _gradients(ctx, incoming, ctx.needs_input_grad[1]), None if ctx.numbers else []


apply.register_autograd(_apply_backward, setup_context=_save)


class _Eager(torch.autograd.Function):
    """The same, without the dispatcher: for calls that nothing watches, and for DTensors."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Run, Program, Sequence[float]], *inputs: Tensor) -> Any:
        execute, program, numbers = call
        _remember(ctx, program, inputs, numbers)
        return tuple(execute(program, inputs, numbers))

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> Any:
        return None, *_gradients(ctx, incoming, ctx.needs_input_grad[1:])


# `Function.apply` adds checks for `torch.func`, whose calls never come here, and they take a
# tenth of a small step's time. This is the native method that it ends in.
_apply_eagerly: Callable[..., Sequence[Tensor]] = super(torch.autograd.Function, _Eager).apply
# It also unwraps a tensor that has outlived a `torch.func` transform, and has no memory of its own.
_unwrapped = torch._C._functorch.unwrap_if_dead


def _run_sharded(
    program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]
) -> list[Tensor]:
    return sharded.run(program, inputs, numbers, run_locally=run)


def run(program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]) -> list[Tensor]:
    """Run a program. It goes through the custom operator only if something traces or watches."""
    if tensors.is_ordinary(inputs) and not any(map(_is_meta, inputs)):
        return run_unwatched(program, inputs, numbers)
    if any(map(sharded.is_sharded, inputs)):
        return _run_eagerly(_run_sharded, program, inputs, numbers)
    return list(apply(program.text, list(inputs), list(numbers)))


def run_unwatched(
    program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]
) -> list[Tensor]:
    """As `run`, for a caller that knows that the tensors are ordinary and have memory."""
    return _run_eagerly(_run_on_device, program, inputs, numbers)


def _run_eagerly(
    execute: Run, program: Program, inputs: Sequence[Tensor], numbers: Sequence[float]
) -> list[Tensor]:
    if torch.is_grad_enabled() and any(map(_requires_grad, inputs)):
        return list(_apply_eagerly((execute, program, numbers), *map(_unwrapped, inputs)))
    return execute(program, inputs, numbers)
