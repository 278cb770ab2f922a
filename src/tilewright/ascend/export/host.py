"""Prints the bodies of InferShape and Tiling. The templates declare what they refer to."""

from __future__ import annotations

from typing import Any, NamedTuple

from tilewright.ascend.export import text
from tilewright.ascend.export.code import Code, Compound, Line, fill
from tilewright.ascend.export.declaration import Declaration, Tensor
from tilewright.ascend.export.function import SCALAR_TYPES, Function
from tilewright.ascend.export.merge import Feature, Key, Selector, merge_body
from tilewright.ascend.export.prune import prune
from tilewright.ascend.export.scalars import is_constant, summand
from tilewright.ascend.export.variant_choice import print_choice
from tilewright.ascend.export.versions import Version
from tilewright.ascend.program.program import (
    Assign,
    Block,
    Launch,
    Program,
    Require,
    SetShape,
    Statement,
    expressions,
    statements,
)
from tilewright.ascend.program.scalars import Scalar, Scope, Variable, as_scalar

_LITERALS = {False: "ge::DT_{0.code}", True: "DataType::{0.torch}"}  # by whether it is direct


class HostCode(NamedTuple):
    infer_shape: str
    tiling: str
    choose_variant: str  # empty if every call has the only variant
    shaped: set[str]  # the outputs that do not start with the first input's shape
    only_checks: bool  # whether that is all of them, and `infer_shape` just refuses calls
    # Expressions of the features:
    element_bytes: str
    dtypes: dict[Tensor, str]
    is_version: dict[Key, str]


def print_host(op: Declaration, direct: bool) -> HostCode:
    """With `direct` the code fills in a plan, and otherwise CANN's tiling context."""
    literal = _LITERALS[direct]
    pairs = [(leader.variable, literal) for leader in op.leaders]
    pairs += [("variant", "{0}")] * op.numbers_variants
    features = [Feature(name, f"{name} == {value}", f"{name} != {value}") for name, value in pairs]
    selector = Selector("if", features, "elementBytes")

    def body(which: str) -> str:
        functions = {
            key: _HostFunction(getattr(version.program, which), op, version, direct).print()
            for key, version in op.versions.items()
        }
        return merge_body(functions, selector)

    def dtype_of(tensor: Tensor) -> str:
        unused = {next(iter(op.versions)): tensor.dtypes[0]}
        return selector.dtype(op.dtype_by_key(tensor) or unused, literal)

    shaped = (
        {_own_names(op, version)[name].name for name in _always_shaped(version.program)}
        for version in op.versions.values()
    )
    infer_shape = body("infer_shape")
    # Every layout checks a call as InferShape does before it tiles it.
    checked = {line for line in infer_shape.splitlines() if line.startswith("REQUIRE(")}
    blocks = (prune(version.program.infer_shape) for version in op.versions.values())
    only_checks = all(isinstance(each, Require) for block in blocks for each in block)
    return HostCode(
        infer_shape,
        "\n".join(line for line in body("tiling").splitlines() if line not in checked),
        print_choice(op, selector) if op.checks_variant else "",
        set.intersection(*shaped),
        only_checks and not op.has_lists and not op.checks_variant,
        selector.choose({key: str(key[0].itemsize) for key in op.versions}),
        {tensor: dtype_of(tensor) for tensor in op.tensors},
        {key: " && ".join(map(Feature.test, features, key)) for key in op.versions},
    )


def _own_names(op: Declaration, version: Version) -> dict[str, Tensor]:
    """The declared tensors, by what a version's program calls them."""
    pairs = zip(version.names(), op.tensors, strict=True)
    return {name: tensor for name, tensor in pairs if name is not None}


def _always_shaped(program: Program) -> set[str]:
    """The plain outputs whose shape InferShape sets outside any branch, and never asks for."""
    block = program.infer_shape
    queries = (s for s in expressions(tuple(statements(block))) if getattr(s, "op", "") == "query")
    asked = {arg for query in queries for arg in query.args[1:] if isinstance(arg, str)}
    lists = {output.name for output in program.outputs if output.is_list}
    return {each.output for each in block if isinstance(each, SetShape)} - asked - lists


class _HostFunction(Function):
    def __init__(self, body: Block, op: Declaration, version: Version, direct: bool) -> None:
        super().__init__(body, op.taken)
        self._op, self._direct = op, direct
        self._tensors = _own_names(op, version)
        self._first_key = op.variants.index(version.variant)
        own = (attribute.name for attribute in version.program.attributes)
        self._attributes = dict(zip(own, op.attributes, strict=True))

    def outer_name(self, variable: Variable) -> str:
        return f"tiling->{self._op.field_names[variable]}"

    def leaf(self, scalar: Scalar) -> Code:
        if scalar.op != "query" or scalar.args[0] != "attribute":
            return super().leaf(scalar)
        # Versions may read one attribute as different types.
        option, wanted = self._attributes[scalar.args[1]], SCALAR_TYPES[scalar.kind]
        as_declared = wanted == option.held.cpp
        return (option.local if as_declared else f"static_cast<{wanted}>({option.local})",)

    def query(self, question: str, *args: Any) -> Code:
        match question, args:
            case "cores", ():
                return ("aivNum",)
            case "ub_bytes", ():
                return ("ubBytes",)
            case "axis_count", (name,):
                return fill("Length({0})", self._attributes[name].local)
            case "axis", (name, index):
                return fill("{0}[{1}]", self._attributes[name].local, self.scalar(index))
            case "length", (name,):
                tensor = self._tensors[name]
                return (f"Length({tensor.shape})" if tensor.is_list else "int64_t{1}",)
            case "dim", (name, member, axis):
                return fill("{0}[{1}]", self._shape(name, member), self.scalar(axis))
            case "same_shape", (first, second, member):
                return fill("{0} == {1}", self._shape(first, member), self._shape(second, member))
            case "size", (name, member) if not self._direct:
                return fill("{0}.GetShapeSize()", self._shape(name, member))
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
            case Assign(variable, Scalar() as value, None) if self._is_zeroed(variable, value):
                pass
            case SetShape():
                self._set_shape(statement)
            case Launch():
                self._launch(statement)
            case _:
                super().statement(statement)

    def _is_zeroed(self, variable: Variable, value: Scalar) -> bool:
        """An array of the tiling data is filled once, and every layout has zeroed it by then."""
        is_array = variable.scope is Scope.TILING and variable.length is not None
        return is_array and value.kind is not float and is_constant(value, 0)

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
        cores, workspace = self.scalar(launch.cores), self.scalar(launch.workspace_bytes)
        if self._direct:
            self.emit("plan.blockDim = static_cast<uint32_t>({0});", cores)
            self.emit("plan.workspaceBytes = {0};", workspace)
            return
        self.emit("context->SetBlockDim(static_cast<uint32_t>({0}));", cores)
        self.emit("context->SetTilingKey({0});", self.scalar(launch.key + self._first_key))
        system = "platform.GetLibApiWorkSpaceSize()"
        if not is_constant(launch.workspace_bytes, 0):
            self.emit("workspaceSizes[0] = {0} + {1};", system, summand(launch[2], self.leaf))
        else:
            self.emit("workspaceSizes[0] = {0};", system if self._op.syncs_cores else "0")
