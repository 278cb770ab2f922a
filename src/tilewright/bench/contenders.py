"""For each contender, a case as calls that take no arguments. The fastest of them counts."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np

from tilewright import lang
from tilewright.api.operator import Operator, operator
from tilewright.bench import formulas
from tilewright.bench.grid import Case
from tilewright.bench.subjects import find_subject
from tilewright.call.tensors import to_torch
from tilewright.cpu.machine import thread_count
from tilewright.ir.dtypes import Array, parse_dtype

Calls = list[Callable[[], Any]]


def _arguments(case: Case, convert: Callable[[Array], Any]) -> list[Any]:
    lists = [[convert(array) for array in arrays] for arrays in case.arrays()]
    return lists if case.list_length else [members[0] for members in lists]


def _tensors(case: Case) -> list[Any]:
    return _arguments(case, lambda array: to_torch(array).to(case.device, copy=True))


def tilewright(case: Case) -> Calls:
    args = _arguments(case, np.asarray) if case.device == "cpu" else _tensors(case)
    return [partial(find_subject(case.operator), *args, **case.attributes)]


def _torch(case: Case, compiled: bool) -> Calls:
    import torch

    torch.set_num_threads(thread_count())
    function = formulas.for_torch(case)
    if compiled:
        torch.compiler.reset()  # or many shapes would run into its limit on recompiling
        eager = function
        function = torch.compile(lambda *args: eager(*args), fullgraph=True, dynamic=False)
    return [partial(function, *_tensors(case))]


def _jax(case: Case) -> Calls:
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", case.dtype == "float64")
    function, args = jax.jit(formulas.for_jax(case)), _arguments(case, jax.numpy.array)

    def call() -> Any:
        result = first = function(*args)
        while isinstance(first, list):  # all results of one computation are ready together
            first = first[0]
        first.block_until_ready()
        return result

    return [call]


@cache
def _streams() -> tuple[Operator, Operator, ThreadPoolExecutor]:
    copy, read = operator(lambda x: x), operator(lambda x: lang.sum(x))
    return copy, read, ThreadPoolExecutor(thread_count())


def limit(case: Case) -> Calls:
    """Move as many bytes into memory that exists already: by NumPy, or by our own threads."""
    elements = (
        case.input_elements
        if case.only_reads
        else (case.input_elements + case.result_elements) // 2
    )
    source = np.ones(max(elements * parse_dtype(case.dtype).itemsize // 4, 1), np.float32)
    if case.device != "cpu":
        return _device_limit(source, case)
    sources, (copy, read, pool) = np.array_split(source, thread_count()), _streams()
    if case.only_reads:
        return [source.max, lambda: list(pool.map(np.max, sources)), partial(read, source)]
    target = np.ones_like(source)
    targets = np.array_split(target, thread_count())
    return [
        partial(np.copyto, target, source),
        lambda: list(pool.map(np.copyto, targets, sources)),
        partial(copy, source, out=target),
    ]


def _device_limit(array: Array, case: Case) -> Calls:
    source = to_torch(array).to(case.device)
    return [source.sum if case.only_reads else partial(source.clone().copy_, source)]


CONTENDERS: dict[str, Callable[[Case], Calls]] = {
    "tilewright": tilewright,
    "eager": partial(_torch, compiled=False),
    "compile": partial(_torch, compiled=True),
    "jax": _jax,
    "limit": limit,
}
