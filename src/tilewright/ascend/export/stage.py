"""Prints one stage of a kernel: its tensors and its instructions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.export import text
from tilewright.ascend.export.code import (
    Code,
    FromFloat,
    Node,
    Type,
    commas,
    concat,
    fill,
)
from tilewright.ascend.export.function import SCALAR_TYPES, Function
from tilewright.ascend.export.prune import reads
from tilewright.ascend.export.registers import print_vector_function
from tilewright.ascend.export.scalars import is_constant, summand
from tilewright.ascend.isa.instructions import (
    control,
    copies,
    gathers,
    masks,
    scalar_access,
    sorting,
)
from tilewright.ascend.isa.instructions.vector_function import LANES, VectorFunction
from tilewright.ascend.isa.operands import (
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyParams,
    Pipe,
    Repeat,
    Space,
)
from tilewright.ascend.program.program import (
    Assign,
    Call,
    Invoke,
    Stage,
    Statement,
    expressions,
    statements,
)
from tilewright.ascend.program.scalars import Scalar, Scope, Variable, apply, as_scalar, convert
from tilewright.ascend.program.tensors import Resource, Tensor, TensorType, TPipe
from tilewright.errors import ExportError
from tilewright.ir.dtypes import FLOATS, DType, bfloat16, float32

_QUERIES = {  # the call, and a name for its answer
    "block_idx": ("AscendC::GetBlockIdx()", "core"),
    "block_num": ("AscendC::GetBlockNum()", "coreNum"),
}
_NO_PADDING = DataCopyPadExtParams(*map(as_scalar, DataCopyPadExtParams()))
# The fields of each struct of parameters, by their width in bits.
_WIDTHS = {
    "DataCopyParams": (16, 16, 16, 16),
    "DataCopyExtParams": (16, 32, 32, 32, 32),
    "UnaryRepeatParams": (16, 16, 8, 8),
    "BinaryRepeatParams": (8,) * 6,
}


def type_of(kind: Any) -> Code:
    """Of a variable."""
    if not isinstance(kind, TensorType):
        return (SCALAR_TYPES[kind],)
    if kind.is_list:
        return ("TensorList",)
    return fill("AscendC::{0}<{1}>", kind.space.value, Type(kind.dtype))


class Parameter(NamedTuple):
    type: Code
    name: str
    is_used: bool
    by_reference: bool = False


class StageFunction(Function):
    """`members` names the kernel's variables, resources and stages. `fields` its tiling data."""

    def __init__(
        self,
        stage: Stage,
        members: Mapping[object, str],
        fields: Mapping[Variable, str],
        taken: Iterable[str],
    ) -> None:
        super().__init__(stage.body, {*taken, *members.values()})
        self.stage, self._members, self._fields = stage, members, fields
        self._addresses = stage.parameters if stage.name == "Init" else ()
        self._answers: dict[str, str] = {}
        inner = list(statements(self.body))
        self._calls = [each for each in inner if isinstance(each, Call)]
        self._rebinds = any(isinstance(s, Assign) and isinstance(s.value, Tensor) for s in inner)
        self._moves_buffers = any(call.instruction is control.Reset for call in self._calls)
        used = {v for each in statements(self.body, into_stages=False) for v in reads(each)}
        self.parameters = [self._parameter(each, each in used) for each in stage.parameters]

    def _parameter(self, variable: Variable, is_used: bool) -> Parameter:
        kind, name = variable.type, self.declare(variable)
        if not isinstance(kind, TensorType) or kind.is_list:
            return Parameter(type_of(kind), name, is_used)
        if variable in self._addresses:
            return Parameter(("GM_ADDR",), name, is_used)
        # A reference could not be freed or written through, and would follow a member that moves.
        is_changed = self._rebinds or any(
            call.instruction is control.FreeTensor
            or (call.instruction is scalar_access.SetValue and kind.space is Space.GM)
            for call in self._calls
            if variable in reads(call)
        )
        return Parameter(type_of(kind), name, is_used, by_reference=not is_changed)

    def outer_name(self, variable: Variable) -> str:
        if variable.scope is Scope.TILING:
            return f"tiling_->{self._fields[variable]}"
        return self._members[variable]

    def query(self, question: str, *args: Any) -> Code:
        return (self._answers.get(question, _QUERIES[question][0]),)

    def print(self) -> list[Node]:
        """What the stage asks of the core more than once, it asks first."""
        parts = expressions(tuple(statements(self.body, into_stages=False)))
        asked = [part.args[0] for part in parts if getattr(part, "op", "") == "query"]
        for question, (call, wanted) in _QUERIES.items():
            if asked.count(question) > 1:
                name = self._answers[question] = self.new_name(wanted)
                self.emit("const int64_t {0} = {1};", name, call, declares=name)
        return [*self.lines, *super().print()]

    def statement(self, statement: Statement) -> None:
        match statement:
            case Assign(variable, Tensor() as value) if self._is_address(value):
                self.emit("{0}.SetGlobalBuffer({1});", self.name(variable), self._pointer(value))
            case Assign(variable, Tensor() as value):
                self.emit("{0} = {1};", self.name(variable), self.tensor(value))
            case Invoke(stage, args):
                values = (self.tensor(a) if isinstance(a, Tensor) else self.scalar(a) for a in args)
                name = stage.name if stage.is_shared else self._members[stage]
                self.emit("{0}({1});", name, commas(values))
            case Call(VectorFunction() as function, args):
                self._vector_function(function, args)
            case Call():
                self._call(statement)
            case _:
                super().statement(statement)

    # Tensors. One in GM may start as a bare address, which becomes a GlobalTensor where it is used.

    def _is_address(self, tensor: Tensor) -> bool:
        if tensor.space is not Space.GM:
            return False
        if tensor.op == "offset":
            return self._is_address(tensor.args[0])
        return tensor.op != "variable" or tensor.args[0] in self._addresses

    def _pointer(self, tensor: Tensor) -> Code:
        if not self._is_address(tensor):
            return fill("{0}.GetPhyAddr(0)", self.tensor(tensor))
        if tensor.op == "offset":
            base, elements = tensor.args
            return fill("{0} + {1}", self._pointer(base), summand(elements, self.leaf))
        return fill("reinterpret_cast<__gm__ {0} *>({1})", Type(tensor.dtype), self._raw(tensor))

    def _raw(self, tensor: Tensor) -> Code:
        """The address of `tensor`, as a pointer of any type."""
        first = tensor.args[0]
        if tensor.op == "cast":
            return self._raw(first)
        if tensor.op == "member":
            return fill("MemberAddress({0}, {1})", self.tensor(first), self.scalar(tensor.args[1]))
        is_argument = tensor.op == "variable" and first in self._addresses
        return (self.name(first),) if is_argument else self._pointer(tensor)

    def tensor(self, tensor: Tensor) -> Code:
        first = tensor.args[0]
        if self._is_address(tensor):
            return fill("AsGlobal({0})", self._pointer(tensor))
        if tensor.op == "variable":
            return (self.name(first),)
        if tensor.op == "offset" and first.op == "offset":
            return self.tensor(first.args[0][first.args[1] + tensor.args[1]])
        if tensor.op == "offset":
            return fill("{0}[{1}]", self.tensor(first), self.scalar(tensor.args[1]))
        # Merged with other versions, its type may come to depend on the template's parameters.
        return fill("{0}.template ReinterpretCast<{1}>()", self.tensor(first), Type(tensor.dtype))

    # Instructions.

    def _call(self, call: Call) -> None:
        instruction, args, result = call.instruction, call.args, call.result
        if instruction is control.Get and result and (name := self._view_of(*args)):
            self.locals[result] = name
            return
        if instruction is copies.DataCopyPad and args[0].space is Space.UB:
            args = (*args, _NO_PADDING)[:4]
        printed = list(self._arguments(call._replace(args=args)))
        if instruction is gathers.GatherMask:
            printed.append(self._hoist(("uint64_t",), "kept", (" = 0",)))
        if instruction is sorting.MrgSort:
            lengths = commas(self._field(length, 16) for length in args[3::2])
            printed.append(
                self._hoist(("const uint16_t",), "lengths", concat("[4] = {", lengths, "}"))
            )
        dtype = next((Type(arg.dtype) for arg in args if isinstance(arg, Tensor)), "")
        if instruction is gathers.TransDataTo5HD:  # five numbers, then targets and sources by turns
            kind = fill("const AscendC::LocalTensor<{0}>", dtype)
            for stem, blocks in ("targets", printed[5::2]), ("sources", printed[6::2]):
                printed.append(self._hoist(kind, stem, concat("[16] = {", commas(blocks), "}")))
        spelling = instruction.spelling
        if args and isinstance(args[0], TPipe):
            spelling = spelling.replace("{0}.", "{0}->")
        code = fill(spelling, *printed, args=commas(printed), dtype=dtype)
        if result is None:
            self.emit("{0};", code)
            return
        name = self.declare(result, args if instruction is control.Get else None)
        if isinstance(result.type, TensorType):
            self.emit("{0} {1} = {2};", type_of(result.type), name, code, declares=name)
        else:
            value = _widened(code, args[0].dtype)
            self.emit("const {0} {1} = {2};", type_of(result.type), name, value, declares=name)

    def _vector_function(self, function: VectorFunction, args: tuple[Any, ...]) -> None:
        """What the block reads is worked out before it, since it cannot reach the tiling data."""
        *operands, count = args
        tensors = operands[: len(function.stores) + len(function.loads)]
        # In the order of their names, which is the same for every dtype.
        ordered = sorted(enumerate(tensors), key=lambda pair: _stem(pair[1]))
        pointers = {at: self._local_pointer(tensor) for at, tensor in ordered}
        scalars = []
        for scalar, dtype in zip(operands[len(tensors) :], function.scalars, strict=True):
            value, kind = self._typed(scalar, dtype), fill("const {0}", Type(dtype))
            if not is_constant(scalar):
                value = self._hoist(kind, _stem(scalar), concat(" = ", value))
            scalars.append(value)
        steps = concat(" = ", self.scalar(count // LANES))
        repeats = self._hoist(("const uint16_t",), "repeats", steps)
        with self.scope():
            places = [pointers[at] for at in range(len(tensors))]
            block = print_vector_function(function, places, scalars, repeats, self.new_name)
        self.lines.append(block)

    def _local_pointer(self, tensor: Tensor) -> Code:
        base = self.tensor(tensor.args[0] if tensor.op == "cast" else tensor)
        start = fill(" = (__ubuf__ {0} *){1}.GetPhyAddr()", Type(tensor.dtype), base)
        return self._hoist(("auto",), f"{_stem(tensor)}Addr", start)

    def _view_of(self, buffer: Resource, dtype: DType) -> str | None:
        """The variable that already holds this TBuf's tensor."""
        views = (name for name, meaning in self.visible.items() if meaning == (buffer, dtype))
        return None if self._moves_buffers else next(views, None)

    def _arguments(self, call: Call) -> Iterator[Code]:
        dtype = float32  # a scalar has the dtype of the tensor before it
        for (_, kind), arg in zip(call.instruction.parameters, call.args, strict=False):
            match arg:
                case Tensor() if call.instruction is control.FreeTensor and arg.op != "variable":
                    yield self._hoist(type_of(arg.type), "freed", concat(" = ", self.tensor(arg)))
                case Tensor():
                    dtype = arg.dtype
                    yield self.tensor(arg)
                case Scalar():
                    yield self._typed(arg, dtype) if "number" in kind else self.scalar(arg)
                case Resource():
                    yield (self._members[arg],)
                case np.dtype():
                    yield (Type(arg),)
                case Pipe():
                    yield (f"PIPE_{arg.name}",)
                case Enum():
                    yield (f"AscendC::{type(arg).__name__}::{arg.name}",)
                case Repeat():
                    yield self._repeat(arg, call.instruction is masks.Select)
                case DataCopyParams() | DataCopyExtParams():
                    yield self._struct(type(arg).__name__, "copyParams", (*arg, as_scalar(0)))
                case DataCopyPadExtParams():
                    yield self._padding(arg, dtype)
                case _:
                    raise ExportError(
                        f"{call.site}: {call.instruction} is given {arg!r}, which has no C++ "
                        "spelling yet; use another form of the instruction"
                    )

    def _typed(self, scalar: Scalar, dtype: DType) -> Code:
        """`scalar` as an element. Arithmetic stays in float, and is narrowed last."""
        if dtype not in FLOATS:
            # The scalar unit has no cast from float to an unsigned type.
            whole = apply("to_int", scalar) if scalar.kind is float else scalar
            return fill("static_cast<{0}>({1})", Type(dtype), self.scalar(whole))
        value = convert(scalar, float)
        # As plain text, a constant keeps unlike instructions from being printed as one.
        code = (text.number(float(value.args[0])),) if is_constant(value) else self.scalar(value)
        if dtype == bfloat16:
            return fill("AscendC::ToBfloat16({0})", code)
        return concat(FromFloat(dtype, opens=True), code, FromFloat(dtype, opens=False))

    def _repeat(self, repeat: Repeat, selects: bool) -> Code:
        blocks, repeats = repeat.block_strides, repeat.repeat_strides
        if selects and len(blocks) == 2:  # its scalar form takes strides for a second source too
            blocks, repeats = (*blocks, as_scalar(1)), (*repeats, as_scalar(8))
        if isinstance(repeat.mask, tuple):
            bits = ", ".join(f"{word:#x}ULL" for word in repeat.mask)
            mask = self._hoist(("uint64_t",), "lanes", (f"[2] = {{{bits}}}",))
        else:
            mask = self.scalar(repeat.mask)
        if len(blocks) == 1:
            strides = commas(map(self.scalar, (*blocks, *repeats)))
        else:
            struct = "UnaryRepeatParams" if len(blocks) == 2 else "BinaryRepeatParams"
            strides = self._struct(struct, "repeatParams", (*blocks, *repeats))
        return commas([mask, self.scalar(repeat.times), strides])

    def _struct(self, struct: str, name: str, values: Sequence[Scalar]) -> Code:
        fields = commas(map(self._field, values, _WIDTHS[struct]))
        # clang-format would give each of six values in braces a line of its own.
        opening, closing = "()" if struct == "BinaryRepeatParams" else "{}"
        return self._hoist((f"const AscendC::{struct}",), name, concat(opening, fields, closing))

    def _padding(self, padding: DataCopyPadExtParams, dtype: DType) -> Code:
        pads, left, right, value = padding
        is_zero = value.kind is int and is_constant(value, 0)
        fields = [
            self.scalar(pads if pads.kind is bool else pads != 0),
            self._field(left, 8),
            self._field(right, 8),
            ("0",) if is_zero else self._typed(value, dtype),
        ]
        kind = fill("const AscendC::DataCopyPadExtParams<{0}>", Type(dtype))
        return self._hoist(kind, "padParams", concat("{", commas(fields), "}"))

    def _field(self, value: Scalar, bits: int) -> Code:
        code = self.scalar(value)
        return code if is_constant(value) else fill("static_cast<uint{0}_t>({1})", str(bits), code)

    def _hoist(self, kind: Code, wanted: str, start: Code) -> Code:
        """Declare an argument on a line of its own, unless an equal one is still good."""
        is_fixed = not self._mentions_changing(start)
        for name, meaning in self.visible.items():
            if is_fixed and meaning == (kind, start):
                return (name,)
        name = self.new_name(wanted, (kind, start) if is_fixed else None)
        self.emit("{0} {1}{2};", kind, name, start, declares=name)
        return (name,)

    def _mentions_changing(self, code: Code) -> bool:
        plain = " ".join(token for token in code if isinstance(token, str))
        changing = (self.locals[v] for v in self.updated if v in self.locals)
        return any(text.mentions(plain, name) for name in (*changing, *self._members.values()))


def _stem(value: Scalar | Tensor) -> str:
    """A name for it, after the first variable that it reads."""
    names = (part.name for part in expressions(value) if isinstance(part, Variable))
    return next(names, "value").removesuffix("Tile").removesuffix("Local")


def _widened(element: Code, dtype: DType) -> Code:
    """An element as a float or an int64_t: the scalar unit has no 16-bit float arithmetic."""
    if dtype == bfloat16:
        return fill("AscendC::ToFloat({0})", element)
    if dtype == float32:
        return element
    return fill("static_cast<{0}>({1})", "float" if dtype in FLOATS else "int64_t", element)
