"""Prints the bodies of InferShape and Tiling. The templates declare what they refer to."""

from __future__ import annotations

from typing import Any, NamedTuple

from tilewright.ascend.export import sections
from tilewright.ascend.export.code import Code, Compound, Line, fill
from tilewright.ascend.export.declaration import Declaration, Tensor
from tilewright.ascend.export.function import SCALAR_TYPES, Function, host_parameter
from tilewright.ascend.export.merge import Feature, Key, Selector, merge_body
from tilewright.ascend.export.prune import prune
from tilewright.ascend.export.refusals import Origins, with_values
from tilewright.ascend.export.scalars import is_constant, summand
from tilewright.ascend.export.variant_choice import print_choice
from tilewright.ascend.export.versions import Version
from tilewright.ascend.program.program import (
    Assign,
    Block,
    Invoke,
    Launch,
    Loop,
    Program,
    Require,
    Section,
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
    sections: str  # the functions that `tiling` calls
    choose_variant: str  # empty if every call has the only variant
    shaped: set[str]  # the outputs that do not start with the first input's shape
    only_checks: bool  # whether there is none, and `infer_shape` just refuses calls
    tiles_empty_calls: bool  # whether `tiling` serves a call with no element to write
    sets_every_field: bool  # of the tiling data, in every call, so that it need not be zeroed
    # Expressions of the features:
    element_bytes: str
    dtypes: dict[Tensor, str]
    is_version: dict[Key, str]

    @property
    def tiling_code(self) -> str:
        """All of it, to see which helpers it needs."""
        return f"{self.sections}\n{self.tiling}"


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
    functions, tiling = sections.outlined(body("tiling"), _ambient(op, direct), checked, direct)
    programs = [version.program for version in op.versions.values()]
    return HostCode(
        infer_shape=infer_shape,
        tiling=tiling,
        sections=functions,
        choose_variant=print_choice(op, selector, direct) if op.checks_variant else "",
        shaped=set.intersection(*shaped),
        only_checks=only_checks and not op.has_lists and not op.checks_variant,
        tiles_empty_calls=all(program.tiles_empty_calls for program in programs),
        sets_every_field=all(len(_always_set(p.tiling)) == len(op.fields) for p in programs),
        element_bytes=selector.choose({key: str(key[0].itemsize) for key in op.versions}),
        dtypes={tensor: dtype_of(tensor) for tensor in op.tensors},
        is_version={key: " && ".join(map(Feature.test, features, key)) for key in op.versions},
    )


def _ambient(op: Declaration, direct: bool) -> dict[str, str]:
    """The variables that the templates declare for the tiling function, with their types."""
    shape, dtype = ("Shape", "DataType ") if direct else ("gert::Shape", "ge::DataType ")
    found = {
        each.shape: f"const {f'std::vector<{shape}>' if each.is_list else shape} &"
        for each in op.tensors
    }
    found |= {leader.variable: dtype for leader in op.leaders}
    for option in op.attributes:
        is_plain = option.held.cpp in SCALAR_TYPES.values()
        found[option.local] = f"{option.held.cpp} " if is_plain else f"const {option.held.cpp} &"
    found |= dict.fromkeys(("variant", "elementBytes", "aivNum", "ubBytes"), "int64_t ")
    return found | {"tiling": f"{op.type}TilingData *"}


def _always_set(block: Block) -> set[Variable]:
    """The plain fields of the tiling data that are set outside any branch or loop."""
    assigned = (each.variable for each in block if isinstance(each, Assign))
    fields = {each for each in assigned if each.scope is Scope.TILING and each.length is None}
    return fields.union(*(_always_set(each.body) for each in block if isinstance(each, Section)))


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


def _plain(code: Code) -> str:
    """Of code that is the same for every dtype."""
    return "".join(str(getattr(token, "value", token)) for token in code)


class _HostFunction(Function):
    def __init__(self, body: Block, op: Declaration, version: Version, direct: bool) -> None:
        super().__init__(body, op.taken)
        self._op, self._direct, self._origins = op, direct, Origins(self.body)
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
                    logged = with_values(message, {} if self._direct else self._values(condition))
                    self.emit("REQUIRE({0}, {1});", self.scalar(condition), logged)
            case Section():
                self._section(statement)
            case Assign(variable, Scalar() as value, None) if self._is_zeroed(variable, value):
                pass
            case SetShape():
                self._set_shape(statement)
            case Launch():
                self._launch(statement)
            case _:
                super().statement(statement)

    def _values(self, condition: Scalar) -> dict[str, str]:
        """What the caller has passed that bears on the condition, each as a string in C++."""
        values: dict[str, str] = {}
        for query in filter(self._is_in_scope, self._origins.queries(condition)):
            match query.args:
                case ("ub_bytes",):  # then the chip is at fault, and not the call
                    return {"UB": "std::to_string(ubBytes)"}
                case "attribute", name:
                    values |= self._attributes[name].logged
                case "axis", name, _:
                    values[self._attributes[name].name] = self._as_text(query)
                case "length", name:
                    values[f"{self._tensors[name].name} of length"] = self._as_text(query)
                case "same_shape", first, second, member:
                    values |= self._shape_text(first, member) | self._shape_text(second, member)
                case "dim" | "rank" | "size", name, member, *_:
                    values |= self._shape_text(name, member)
        return values

    def _is_in_scope(self, query: Scalar) -> bool:
        """A shape is logged whole, so the axis that was asked for does not count."""
        args = query.args[:-1] if query.args[0] == "dim" else query.args
        used = (each for each in expressions(args) if isinstance(each, Variable))
        return all(self.visible.get(self.locals.get(each, "")) is each for each in used)

    def _as_text(self, number: Scalar) -> str:
        return f"std::to_string({_plain(self.scalar(number))})"

    def _shape_text(self, name: str, member: Scalar) -> dict[str, str]:
        return {self._tensors[name].name: f"ToString({_plain(self._shape(name, member))})"}

    def _section(self, section: Section) -> None:
        inner = list(statements(section.body, into_stages=False))
        used = {each for each in expressions(tuple(inner)) if isinstance(each, Variable)}
        own = {each.variable for each in inner if isinstance(each, Assign) and each.declares}
        own |= {each.counter for each in inner if isinstance(each, Loop)}
        own |= {each.result for each in inner if isinstance(each, Invoke) and each.result}
        outer = [each for each in self.locals if each in used and each not in own]
        parameters = (host_parameter(each, self.locals[each], section.body) for each in outer)
        head = f"{sections.MARK}{section.name}({', '.join(parameters)})"
        body = [Line((f"// {section.doc}",)), *self.block(section.body)]
        self.lines.append(Compound((((head,), body),)))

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
