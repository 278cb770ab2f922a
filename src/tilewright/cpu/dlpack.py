"""The short way between PyTorch tensors and arrays: natively, and whole lists at a time."""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from tilewright.call.tensors import borrowed, in_forward_mode, is_watched, to_torch
from tilewright.cpu.runtime.native import runtime


@cache
def _exchange() -> Any:
    """The runtime, if it can convert this PyTorch's tensors natively."""
    torch = sys.modules["torch"]
    return runtime() if runtime().find_dlpack(torch.Tensor, torch.nn.Parameter) else None


def plain_views(args: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """The short way for the commonest PyTorch call: arrays over its tensors, if all are plain."""
    torch = sys.modules.get("torch")
    if torch is None or is_watched(torch) or in_forward_mode(torch):
        return None
    views = (exchange := _exchange()) and exchange.as_arrays(args, torch.is_grad_enabled())
    return views if views and (type(views[0]) is np.ndarray or views[0]) else None


def borrow_all(names: Sequence[str], values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Arrays over CPU tensors, or lists of them, whatever autograd thinks."""
    views = (exchange := _exchange()) and exchange.as_arrays(values, False)
    return views or tuple(
        [borrowed(name, t) for t in value] if isinstance(value, list) else borrowed(name, value)
        for name, value in zip(names, values, strict=True)
    )


def results_to_torch(results: Any) -> Any:
    """A target's new results, in whatever lists or tuples they come."""
    if exchange := _exchange():
        return exchange.as_tensors(results)
    is_array = type(results) is np.ndarray
    return to_torch(results) if is_array else type(results)(map(results_to_torch, results))
