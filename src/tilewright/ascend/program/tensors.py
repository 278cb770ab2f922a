"""Tensors, queues and buffers, as a kernel's source sees them."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import numpy as np

from tilewright.ascend.isa.instructions import control, scalar_access
from tilewright.ascend.isa.operands import Position, Space
from tilewright.ascend.program.scalars import Number, Scalar, Scope, Variable, convert, read
from tilewright.ascend.program.source import mistake
from tilewright.ir.dtypes import FLOATS, INTEGERS, DType


class TensorType(NamedTuple):
    space: Space
    dtype: DType
    is_list: bool = False


def as_dtype(dtype: Any) -> DType:
    try:
        found: DType = np.dtype(dtype)
    except TypeError:
        found = np.dtype(object)
    if dtype is None or found not in FLOATS + INTEGERS:
        raise mistake(f"{dtype!r} is not a dtype", "pass one such as k.float32 or self.dtype")
    return found


class Tensor:
    """A GlobalTensor, a LocalTensor or a list of GlobalTensors.

    `tensor[n]` starts `n` elements later. Of a list, it is member `n`.
    """

    # `op` and its `args`: "variable" (Variable), "offset" (tensor, elements), "cast" (tensor) or
    # "member" (list, index).
    __slots__ = ("args", "op", "type")

    def __init__(self, op: str, args: tuple[Any, ...], tensor_type: TensorType) -> None:
        self.op, self.args, self.type = op, args, tensor_type

    @classmethod
    def of(cls, variable: Variable) -> Tensor:
        return cls("variable", (variable,), variable.type)

    @property
    def space(self) -> Space | None:
        return None if self.type.is_list else self.type.space

    @property
    def is_local(self) -> bool:
        return self.space is Space.UB

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    def __repr__(self) -> str:
        return f"a {self.dtype} {'tensor list' if self.type.is_list else self.type.space.value}"

    def __getitem__(self, index: Number) -> Tensor:
        """The tensor that starts `index` elements later, or member `index` of a list."""
        position = convert(index, int)
        if self.type.is_list:
            return Tensor("member", (self, position), self.type._replace(is_list=False))
        if position.op == "constant" and position.args[0] == 0:
            return self
        return Tensor("offset", (self, position), self.type)

    def __iter__(self) -> NoReturn:
        raise mistake("Python loops over a tensor", "loop with k.range, and index the tensor")

    def ReinterpretCast(self, dtype: Any) -> Tensor:
        """The same bytes, as elements of `dtype`."""
        dtype = as_dtype(dtype)
        if self.type.is_list:
            raise mistake("a tensor list is reinterpreted", "reinterpret one of its members")
        if dtype == self.dtype:
            return self
        return Tensor("cast", (self,), self.type._replace(dtype=dtype))

    def GetValue(self, index: Number) -> Scalar:
        """Read one element, on the scalar pipe."""
        result = Variable("value", Scope.LOCAL, float if self.dtype in FLOATS else int)
        scalar_access.GetValue(self, index, result=result)
        return read(result)

    def SetValue(self, index: Number, value: Number) -> None:
        """Write one element, on the scalar pipe."""
        scalar_access.SetValue(self, index, value)


class Resource:
    """A member of the kernel class that owns UB. It takes its name from `self.name = ...`."""

    name = ""
    kinds: tuple[str, ...]  # what it passes for in the instruction table

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name}".strip()

    def _tensor(self, instruction: Any, dtype: Any, *args: Any) -> Tensor:
        stem = self.name.removesuffix("Queue").removesuffix("Buf") or "tensor"
        result = Variable(f"{stem}Local", Scope.LOCAL, TensorType(Space.UB, as_dtype(dtype)))
        instruction(self, result.type.dtype, *args, result=result)
        return Tensor.of(result)


class TBuf(Resource):
    """Scratch memory. Using it orders nothing."""

    kinds = ("TBuf",)

    def Get(self, dtype: Any) -> Tensor:
        """The whole buffer, as a tensor of `dtype`."""
        return self._tensor(control.Get, dtype)


class TQue(Resource):
    """Hands tensors from one pipe to another. At most `depth` may be enqueued at once."""

    kinds = ("TQue",)

    def __init__(self, position: Position, depth: int = 1) -> None:
        if not isinstance(position, Position) or not isinstance(depth, int) or depth < 1:
            raise mistake(
                f"a queue has the position {position!r} and the depth {depth!r}",
                "write k.TQue(k.VECIN, 2) or k.TQue(k.VECOUT, 2)",
            )
        self.position, self.depth = position, depth

    def AllocTensor(self, dtype: Any) -> Tensor:
        """Take a free buffer, once the pipe that last used it is done."""
        return self._tensor(control.AllocTensor, dtype)

    def EnQue(self, tensor: Tensor) -> None:
        """Hand a tensor that has been filled to the pipe that uses it."""
        control.EnQue(self, tensor)

    def DeQue(self, dtype: Any) -> Tensor:
        """Take the oldest enqueued tensor, once it is filled."""
        return self._tensor(control.DeQue, dtype)

    def FreeTensor(self, tensor: Tensor) -> None:
        """Give a tensor's buffer back."""
        control.FreeTensor(self, tensor)


class _Allocator(Resource):
    def InitBuffer(self, target: TQue | TBuf, *sizes: Number) -> None:
        """`InitBuffer(queue, buffers, bytes)` or `InitBuffer(buf, bytes)`."""
        instruction = control.InitQueue if isinstance(target, TQue) else control.InitBuffer
        instruction(self, target, *sizes)

    def InitBufPool(self, pool: TBufPool, size: Number) -> None:
        """Give `pool` so many bytes to hand out."""
        control.InitBufPool(self, pool, size)

    def Reset(self) -> None:
        """Forget every buffer handed out, so that the memory can be laid out anew."""
        control.Reset(self)


class TPipe(_Allocator):
    """Hands out a core's UB."""

    kinds = ("TPipe",)


class TBufPool(_Allocator):
    """Hands out a part of UB."""

    kinds = ("TBufPool",)
