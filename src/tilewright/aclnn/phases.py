"""The two phases, and the checks that the first one is made of.

Each call is written as a planner: it checks its arguments in the vendor's order, with `Checks`,
and gives a `Job`. `two_phase` wraps that in the pair of public functions, and turns a refusal into
a status, since aclnn calls do not raise.
"""

from __future__ import annotations

import inspect
import numbers
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tilewright.aclnn import registry
from tilewright.aclnn.status import INVALID, NULL, TILING, Refused, aclnnStatus, fail
from tilewright.api.core_calls import CoreCall
from tilewright.api.operator import Operator
from tilewright.api.simulate import simulate
from tilewright.ascend.isa.chips import DEFAULT_CHIP, find_chip
from tilewright.ascend.sim.launch import Launcher
from tilewright.call import outs, tensors
from tilewright.errors import ArgumentValueError, Error, TilingError
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import MAX_RANK


@dataclass(frozen=True)
class Job:
    """`op`, computed in `dtype`, with its results cast into `outs`."""

    op: Operator
    inputs: Sequence[Any]  # arrays, or lists of them
    outs: Sequence[Array]
    dtype: DType
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        first = self.inputs[0]
        return not any(array.size for array in (first if isinstance(first, list) else [first]))

    def converted(self, convert: Callable[[Array], Array]) -> list[Any]:
        return [list(map(convert, x)) if isinstance(x, list) else convert(x) for x in self.inputs]


class Executor:
    """A planned call. It reads its inputs when it runs, and it runs once."""

    def __init__(self, name: str, job: Job, chip: str | None, written: list[Any]) -> None:
        self._name, self._job, self._chip, self._written = name, job, chip, written
        self._unused = threading.Lock()  # taken by the one run, and never released
        self.workspace_size = 0
        if chip is not None and not job.is_empty:
            shapes = job.converted(lambda x: np.broadcast_to(np.zeros((), job.dtype), x.shape))
            call = CoreCall.of(job.op, shapes, job.attributes, find_chip(chip))
            tilings = (each.tiling for each in call.launchers if isinstance(each, Launcher))
            self.workspace_size = max(t.workspace_bytes for t in tilings if t is not None)

    def _run(self) -> None:
        job = self._job
        with np.errstate(all="ignore"):
            if job.is_empty:
                if not isinstance(job.inputs[0], list):
                    for out in job.outs:
                        out[...] = 0  # the norm of nothing
                return
            inputs = job.converted(lambda x: x.astype(job.dtype, copy=False))
            if self._chip is None:
                results = job.op(*inputs, **job.attributes)
            else:
                results = simulate(job.op, *inputs, chip=self._chip, **job.attributes).output
            found = zip(job.outs, results if isinstance(results, list) else [results], strict=True)
            named = [(f"out[{position}]", out) for position, out in enumerate(job.outs)]
            outs.fill(named, [result.reshape(out.shape) for out, result in found])
        tensors.mark_written(self._written)


class Plan(NamedTuple):
    status: aclnnStatus
    workspace_size: int = 0
    executor: Executor | None = None


class Checks:
    """What a call's first phase checks with. Each failure ends the phase."""

    def __init__(self, name: str, chip: str, registered: tuple[DType, ...]) -> None:
        self.name, self.chip, self.registered = name, chip, registered
        self.written: list[Any] = []

    def tensor(self, name: str, value: Any, written: bool = False) -> Array:
        if tensors.is_number(value):
            raise Refused(f"{name} is a number; pass a tensor")
        array = tensors.as_array(name, value, written)
        if written and not array.flags.writeable:
            raise Refused(f"{name} is read-only; pass a writable tensor")
        if written:
            outs.check_elements_apart(name, array.shape, array.strides, array.itemsize)
            self.written.append(value)
        return array

    def tensor_list(self, name: str, value: Any, written: bool = False) -> list[Array]:
        if not isinstance(value, list | tuple):
            raise Refused(f"{name} is a {type(value).__name__}; pass a list of tensors")
        return [self.tensor(f"{name}[{i}]", member, written) for i, member in enumerate(value)]

    def number(self, name: str, value: Any) -> float:
        if not isinstance(value, numbers.Real | np.bool_ | dtypes.bfloat16.type):
            raise Refused(f"{name} is {value!r}; pass a number")
        return float(value)

    def dtype(self, name: str, array: Array, also: Iterable[DType] = ()) -> DType:
        """The dtype of `array`, which the chip registers or which is among `also`."""
        allowed, found = [*self.registered, *also], dtypes.native(array.dtype)
        if found not in allowed:
            raise Refused(
                f"{name} has dtype {found}, which {self.name} does not take on chip {self.chip}; "
                f"use {', '.join(map(str, allowed))}"
            )
        return found

    def same(self, what: str, status: aclnnStatus = INVALID, /, **values: Any) -> None:
        if len(set(values.values())) > 1:
            found = ", ".join(f"{name} has {value}" for name, value in values.items())
            raise Refused(f"{found}; give them one {what}", status)

    def ranks(self, status: aclnnStatus = INVALID, /, **arrays: Array) -> None:
        for name, array in arrays.items():
            if array.ndim > MAX_RANK:
                raise Refused(f"{name} has rank {array.ndim}; pass at most {MAX_RANK} axes", status)

    def same_shape(self, /, **arrays: Array) -> None:
        self.ranks(**arrays)
        self.same("shape", **{name: array.shape for name, array in arrays.items()})


Execute = Callable[[Any, int, Executor | None, Any], aclnnStatus]


def two_phase(name: str, planner: Callable[..., Job]) -> tuple[Callable[..., Plan], Execute]:
    """The pair of calls for `planner(checks, *arguments)`."""
    signature = inspect.signature(planner)
    signature = signature.replace(parameters=list(signature.parameters.values())[1:])

    def get_workspace_size(
        *args: Any, chip: str = DEFAULT_CHIP, on: str = "cpu", **named: Any
    ) -> Plan:
        if on not in ("cpu", "sim"):
            raise ArgumentValueError(f"on={on!r} is not valid; pass 'cpu' or 'sim'")
        checks = Checks(
            name, chip, registry.DTYPES[name].get(registry.product(chip, on == "sim"), ())
        )
        arguments = signature.bind(*args, **named).arguments
        try:
            for parameter, value in arguments.items():
                if any(x is None for x in (value if isinstance(value, list | tuple) else [value])):
                    raise Refused(f"{parameter} is or holds None; pass a value", NULL)
            if not checks.registered:
                raise Refused(f"{name} is not registered for chip {chip}; use another chip")
            job = planner(checks, **arguments)
            executor = Executor(name, job, chip if on == "sim" else None, checks.written)
        except Refused as refused:
            return Plan(fail(refused.status, str(refused)))
        except Error as error:
            return Plan(fail(TILING if isinstance(error, TilingError) else INVALID, str(error)))
        return Plan(aclnnStatus.ACLNN_SUCCESS, executor.workspace_size, executor)

    def execute(
        workspace: Any, workspaceSize: int, executor: Executor | None, stream: Any = None
    ) -> aclnnStatus:
        """The work is done when this returns, so `stream` is not used."""
        if executor is None:
            return fail(NULL, f"executor is None; take it from {name}GetWorkspaceSize")
        if not isinstance(executor, Executor) or executor._name != name:
            return fail(
                INVALID, f"executor was not made by {name}GetWorkspaceSize; use one that was"
            )
        needed = executor.workspace_size
        if needed and workspace is None:
            return fail(NULL, f"workspace is None; pass a buffer of {needed} bytes")
        if (
            not isinstance(workspaceSize, numbers.Integral)
            or min(workspaceSize, _room(workspace)) < needed
        ):
            return fail(
                INVALID,
                f"workspaceSize is {workspaceSize!r}; pass {needed}, and a buffer that large",
            )
        if not executor._unused.acquire(blocking=False):
            return fail(INVALID, f"executor has run already; call {name}GetWorkspaceSize again")
        try:
            executor._run()
        except Error as error:
            return fail(aclnnStatus.ACLNN_ERR_RUNTIME_ERROR, str(error))
        return aclnnStatus.ACLNN_SUCCESS

    get_workspace_size.__name__, execute.__name__ = f"{name}GetWorkspaceSize", name
    get_workspace_size.__doc__ = f"Check and plan {name}({', '.join(signature.parameters)})."
    return get_workspace_size, execute


def _room(workspace: Any) -> int:
    """The bytes of a buffer, an array or a tensor."""
    if isinstance(workspace, bytes | bytearray):
        return len(workspace)
    return int(getattr(workspace, "nbytes", 0))
