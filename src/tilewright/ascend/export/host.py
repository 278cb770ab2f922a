"""Prints the bodies of InferShape and Tiling. The templates declare what they refer to."""

from __future__ import annotations

from typing import Any, NamedTuple

from tilewright.ascend.export import text
from tilewright.ascend.export.code import Code, Compound, Line, fill
from tilewright.ascend.export.function import Function
from tilewright.ascend.export.merge import Selector, merge_body
from tilewright.ascend.export.scalars import is_constant, summand
from tilewright.ascend.export.signature import Signature
from tilewright.ascend.program.program import (
    Block,
    Launch,
    Program,
    Require,
    SetShape,
    Statement,
    expressions,
    statements,
)
from tilewright.ascend.program.scalars import Scalar, Variable, as_scalar

_REGISTERED = Selector("if", "dtype == ge::DT_{0.code}", "dtype != ge::DT_{0.code}", "elementBytes")
_DIRECT = Selector(
    "if", "dtype == DataType::{0.torch}", "dtype != DataType::{0.torch}", "elementBytes"
)


class HostCode(NamedTuple):
    infer_shape: str
    tiling: str
    shaped: set[str]  # the outputs that do not start with the first input's shape
    element_bytes: str  # as an expression of `dtype`


def print_host(op: Signature, direct: bool) -> HostCode:
    """With `direct` the code fills in a plan, and otherwise CANN's tiling context."""
    selector = _DIRECT if direct else _REGISTERED

    def body(which: str) -> str:
        versions = {
            dtype: _HostFunction(getattr(program, which), op, direct).print()
            for dtype, program in op.programs.items()
        }
        return merge_body(versions, selector)

    sizes = selector.choose({dtype: str(dtype.itemsize) for dtype in op.dtypes})
    shaped = set.intersection(*map(_always_shaped, op.programs.values()))
    return HostCode(body("infer_shape"), body("tiling"), shaped, sizes)


def _always_shaped(program: Program) -> set[str]:
    """The plain outputs whose shape InferShape sets outside any branch, and never asks for."""
    block = program.infer_shape
    queries = (s for s in expressions(tuple(statements(block))) if getattr(s, "op", "") == "query")
    asked = {arg for query in queries for arg in query.args[1:] if isinstance(arg, str)}
    lists = {output.name for output in program.outputs if output.is_list}
    return {each.output for each in block if isinstance(each, SetShape)} - asked - lists


class _HostFunction(Function):
    def __init__(self, body: Block, op: Signature, direct: bool) -> None:
        super().__init__(body, op.taken)
        self._op, self._direct = op, direct
        self._tensors = {tensor.name: tensor for tensor in op.tensors}
        self._attributes = {attribute.name: attribute.local for attribute in op.attributes}

    def outer_name(self, variable: Variable) -> str:
        return f"tiling->{variable.name}"

    def query(self, question: str, *args: Any) -> Code:
        match question, args:
            case "cores", ():
                return ("aivNum",)
            case "ub_bytes", ():
                return ("ubBytes",)
            case "attribute", (name,):
                return (self._attributes[name],)
            case "axis_count", (name,):
                return fill("Length({0})", self._attributes[name])
            case "axis", (name, index):
                return fill("{0}[{1}]", self._attributes[name], self.scalar(index))
            case "length", (name,):
                tensor = self._tensors[name]
                return (f"Length({tensor.shape})" if tensor.is_list else "int64_t{1}",)
            case "dim", (name, member, axis):
                return fill("{0}[{1}]", self._shape(name, member), self.scalar(axis))
            case "rank" | "size", (name, member):
                return fill("{0}({1})", question.title(), self._shape(name, member))
        raise AssertionError(f"unknown query {question}")

    def _shape(self, name: str, member: Scalar) -> Code:
        tensor = self._tensors[name]
        return fill("{0}[{1}]" if tensor.is_list else "{0}", tensor.shape, self.scalar(member))

    def statement(self, statement: Statement) -> None:
        match statement:
            case Require(condition, message):
                if not is_constant(condition, True):
                    self.emit("REQUIRE({0}, {1});", self.scalar(condition), text.string(message))
            case SetShape():
                self._set_shape(statement)
            case Launch():
                self._launch(statement)
            case _:
                super().statement(statement)

    def _set_shape(self, statement: SetShape) -> None:
        output, rank = self._tensors[statement.output], self.scalar(statement.rank)
        dims = self.name(statement.dims)
        if not output.is_list or statement.member is not None:
            shape = self._shape(
                statement.output, as_scalar(0) if statement.member is None else statement.member
            )
            self.emit("SetShape({0}, {1}, {2});", shape, rank, dims)
            return
        with self.scope():
            member = self.new_name("shape")
        line = Line(fill("SetShape({0}, {1}, {2});", member, rank, dims))
        self.lines.append(Compound((((f"for (auto &{member} : {output.shape})",), [line]),)))

    def _launch(self, launch: Launch) -> None:
        cores, key, workspace = map(self.scalar, launch)
        if self._direct:
            self.emit("plan.blockDim = static_cast<uint32_t>({0});", cores)
            self.emit("plan.workspaceBytes = {0};", workspace)
            return
        self.emit("context->SetBlockDim(static_cast<uint32_t>({0}));", cores)
        self.emit("context->SetTilingKey({0});", key)
        system = "platform.GetLibApiWorkSpaceSize()"
        if not is_constant(launch.workspace_bytes, 0):
            self.emit("workspaceSizes[0] = {0} + {1};", system, summand(launch[2], self.leaf))
        else:
            self.emit("workspaceSizes[0] = {0};", system if self._op.syncs_cores else "0")
