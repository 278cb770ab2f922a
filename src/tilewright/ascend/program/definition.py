"""`Kernel`, the base of every kernel class, and tracing one into a tile program."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import CHIPS, Chip
from tilewright.ascend.isa.operands import Space
from tilewright.ascend.program import flow
from tilewright.ascend.program.barriers import add_barriers
from tilewright.ascend.program.builder import Builder, building, current
from tilewright.ascend.program.host import Host, TilingData
from tilewright.ascend.program.program import (
    LIST_LIMIT,
    Argument,
    Assign,
    Block,
    Invoke,
    Launch,
    Program,
    Stage,
    statements,
)
from tilewright.ascend.program.scalars import (
    Scalar,
    Scope,
    Variable,
    as_scalar,
    convert,
    is_number,
    read,
)
from tilewright.ascend.program.source import Site, caller, mistake, origin
from tilewright.ascend.program.tensors import Resource, Tensor, TensorType, as_dtype
from tilewright.call.signature import Parameter, Signature
from tilewright.errors import DTypeError, Error, UnsupportedError
from tilewright.ir import dtypes as types
from tilewright.ir.attributes import REQUIRED, Attribute, Kind
from tilewright.ir.dtypes import DType

_HOST_METHODS = ("InferShape", "Tiling")


class Kernel:
    """An operator as host tiling and a kernel, in the shape that Ascend C gives them.

    A subclass defines `Tiling(host)`, `Init(*inputs, *outputs, workspace)` and `Process()`, and
    maybe `InferShape(host)`. Its other capitalised methods are stages too: each is traced once
    and stays a function. Lower-case methods are plain Python, and so are inlined.
    """

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    lists: Sequence[str] = ()  # the inputs and outputs that are lists of tensors
    attributes: Mapping[str, Any] = {}  # each with its default, or with its type if it has none
    dtypes: Sequence[DType] = (types.float16, types.float32)
    fixed_dtypes: Mapping[str, DType] = {}  # the tensors that do not have the kernel's dtype
    architectures: Sequence[str] = ("910B", "310B", "950")
    auto_sync: bool = True

    # Set while the class is traced.
    dtype: DType
    chip: Chip
    tiling: Any

    _site = Site("", 0)
    _list_limit = LIST_LIMIT  # the tensors of a list in one launch
    _in_place: Mapping[str, str] = {}  # the outputs that are an input's memory, with that input
    _gets_barriers = False  # whether to add those that automatic synchronisation would
    _tiles_empty_calls = False  # whether Tiling serves a call with no element to write
    _attribute_inputs: Mapping[str, Attribute] = {}  # inputs of one element that stand for these
    _programs: dict[tuple[DType, Chip], Program]

    def __init_subclass__(cls) -> None:
        cls._site, cls._programs = caller(), {}
        for name, method in list(vars(cls).items()):
            if name[0].isupper() and name not in _HOST_METHODS and inspect.isfunction(method):
                setattr(cls, name, kernel_function(method))

    def __setattr__(self, name: str, value: Any) -> None:
        """Numbers and tensors become member variables; queues and buffers take their name."""
        builder = current()
        if isinstance(value, Resource) and not value.name:
            builder.require_side(repr(value), on_host=False)
            value.name = name
            builder.resources.append(value)
        elif isinstance(value, Tensor) or is_number(value):
            builder.require_side(f"the member {name}", on_host=False)
            value = _assign_member(builder, name, value)
        object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the kernel has no member {name!r} yet", name=name, obj=self)


def _type_of(value: Any) -> Any:
    return value.type if isinstance(value, Tensor) else as_scalar(value).kind


def _read(variable: Variable) -> Scalar | Tensor:
    return Tensor.of(variable) if isinstance(variable.type, TensorType) else read(variable)


def _assign_member(builder: Builder, name: str, value: Any) -> Scalar | Tensor:
    member = builder.members.setdefault(name, Variable(name, Scope.MEMBER, _type_of(value)))
    if not isinstance(value, Tensor) and not isinstance(member.type, TensorType):
        flow.assign(member, value)
    elif _type_of(value) == member.type:
        builder.emit(Assign(member, value), value)
    else:
        raise mistake(f"the member {name} changes its type to {value!r}", "use two members")
    return _read(member)


def kernel_function(method: Callable[..., None]) -> Callable[..., None]:
    """Make a method a stage: it is traced once, and stays a function of the kernel class.

    It may belong to any object. Objects that are equal share it, and their `label` is added to
    its name.
    """
    signature = inspect.signature(method)

    @functools.wraps(method)
    def invoke(self: object, *args: Any, **kwargs: Any) -> None:
        current().require_side(f"the stage {method.__name__}", on_host=False)
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        given = dict(list(bound.arguments.items())[1:])
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                given |= given.pop(name)
        stage, passed = _stage(self, method, given)
        current().emit(Invoke(stage, passed), passed)

    return invoke


def _stage(
    owner: object, method: Callable[..., object], given: dict[str, Any]
) -> tuple[Stage, tuple[Any, ...]]:
    """The stage for these arguments, and those of them that are passed at run time.

    Numbers and tensors are parameters. Any other argument selects a variant of the stage, and
    its `label`, if it has one, is added to the variant's name.
    """
    builder = current()
    passed = {
        name: value
        for name, value in given.items()
        if isinstance(value, Tensor) or (is_number(value) and not hasattr(value, "name"))
    }
    fixed = {name: value for name, value in given.items() if name not in passed}
    key = (
        method,
        id(owner) if isinstance(owner, Kernel) else owner,
        *passed,
        *map(_type_of, passed.values()),
        *fixed.values(),
    )
    if key not in builder.stages:
        labelled = [*fixed.values()] if isinstance(owner, Kernel) else [owner, *fixed.values()]
        stem = method.__name__ + "".join(getattr(value, "label", "") for value in labelled)
        taken = {stage.name for stage in builder.stages.values()}
        name = next(n for i in range(len(taken) + 1) if (n := f"{stem}{i or ''}") not in taken)
        parameters = tuple(Variable(n, Scope.PARAMETER, _type_of(v)) for n, v in passed.items())
        stage = builder.stages[key] = Stage(name, inspect.getdoc(method) or "", parameters)
        stage.origin = method
        with builder.function(stage.body, *parameters):
            result = method(owner, **fixed, **{p.name: _read(p) for p in parameters})
        if result is not None:
            raise mistake(
                f"the stage {name} returns a value",
                "keep the value in self, or start the method's name in lower case to inline it",
            )
    values = (v if isinstance(v, Tensor) else convert(v, _type_of(v)) for v in passed.values())
    return builder.stages[key], tuple(values)


def attributes_of(kernel: type[Kernel]) -> tuple[Attribute, ...]:
    kinds = {float: Kind.NUMBER, int: Kind.CHOICE, bool: Kind.FLAG}
    kinds |= dict.fromkeys((list, tuple, type(None)), Kind.AXES)
    found = []
    for name, default in kernel.attributes.items():
        if isinstance(default, Attribute):
            found.append(default)
        elif isinstance(default, type) and default in kinds:
            found.append(Attribute(name, kinds[default], REQUIRED))
        elif type(default) in kinds:
            found.append(Attribute(name, kinds[type(default)], default))
        else:
            raise mistake(
                f"attribute {name!r} has the default {default!r}",
                "give a float, an integer, a bool or a list of axes",
                kernel._site,
            )
    return tuple(found)


def signature_of(kernel: type[Kernel]) -> Signature:
    def parameter(name: str) -> Parameter:
        column = [kernel.fixed_dtypes.get(name, dtype) for dtype in kernel.dtypes]
        return Parameter(name, name in kernel.lists, dtypes=tuple(map(as_dtype, column)))

    inputs, outputs = (tuple(map(parameter, names)) for names in (kernel.inputs, kernel.outputs))
    return Signature(kernel.__name__, inputs, outputs, attributes_of(kernel))


def build(kernel: type[Kernel], dtype: DType, chip: Chip) -> Program:
    """The tile program of `kernel` for one dtype and chip. The class keeps it for next time."""
    if (dtype, chip) not in kernel._programs:
        _check_registered(kernel, dtype, chip)
        try:
            kernel._programs[dtype, chip] = _trace(kernel, dtype, chip)
        except Error:
            raise
        except Exception as error:
            site = origin(error, kernel._site)
            raise mistake(f"{type(error).__name__}: {error}", "", site) from error
    return kernel._programs[dtype, chip]


def check_definition(kernel: type[Kernel]) -> None:
    for what in ("inputs", "outputs"):
        names = getattr(kernel, what)
        if not names or isinstance(names, str):
            raise mistake(
                f"{kernel.__name__}.{what} is {names!r}",
                f'set it to a list of names, such as {what} = ["x"]',
                kernel._site,
            )
    for name in ("Tiling", "Init", "Process"):
        if not hasattr(kernel, name):
            raise mistake(f"{kernel.__name__} has no {name}", "add that method", kernel._site)


def _check_registered(kernel: type[Kernel], dtype: DType, chip: Chip) -> None:
    check_definition(kernel)
    if chip.architecture not in kernel.architectures:
        others = [name for name in CHIPS if CHIPS[name].architecture in kernel.architectures]
        raise UnsupportedError(
            f"{kernel.__name__} is not registered for chip {chip.name}; "
            f"use one of {', '.join(others)}"
        )
    known = [d for d in map(as_dtype, kernel.dtypes) if chip.bfloat16 or d != types.bfloat16]
    if dtype not in known:
        raise DTypeError(
            f"{kernel.__name__} has no kernel for {dtype} on chip {chip.name}; "
            f"convert to {' or '.join(map(str, known))}"
        )


def _trace(kernel: type[Kernel], dtype: DType, chip: Chip) -> Program:
    def arguments(names: Sequence[str]) -> tuple[Argument, ...]:
        return tuple(
            Argument(name, as_dtype(kernel.fixed_dtypes.get(name, dtype)), name in kernel.lists)
            for name in names
        )

    inputs, outputs = arguments(kernel.inputs), arguments(kernel.outputs)
    attributes = attributes_of(kernel)
    infer_shape: Block = []
    tiling: Block = []
    with building(chip) as builder:
        self = kernel.__new__(kernel)
        self.dtype, self.chip, self.tiling = dtype, chip, TilingData()
        kernel.__init__(self)  # it may plan with the dtype and the chip
        for name, block in zip(_HOST_METHODS, (infer_shape, tiling), strict=True):
            if hasattr(kernel, name):
                with builder.function(block):
                    getattr(self, name)(Host(inputs + outputs, attributes))
        if not any(isinstance(statement, Launch) for statement in statements(tiling)):
            raise mistake("Tiling starts no core", "call host.launch(cores)", kernel._site)
        builder.on_host = False
        _trace_entry(self, [*inputs, *outputs, Argument("workspace", np.dtype(np.uint8))])
    for stage in builder.stages.values() if kernel._gets_barriers else ():
        add_barriers(stage, chip)
    return Program(
        kernel.__name__,
        inspect.cleandoc(kernel.__doc__ or ""),
        kernel._site,
        chip,
        inputs,
        outputs,
        attributes,
        kernel.auto_sync,
        infer_shape,
        tiling,
        tuple(builder.fields.values()),
        tuple(builder.members.values()),
        tuple(builder.resources),
        {stage.name: stage for stage in builder.stages.values()},
        kernel._list_limit,
        kernel._in_place,
        needs_auto_sync=kernel.auto_sync and not kernel._gets_barriers,
        tiles_empty_calls=kernel._tiles_empty_calls,
        attribute_inputs=kernel._attribute_inputs,
    )


def _trace_entry(kernel: Kernel, arguments: Sequence[Argument]) -> None:
    """Trace Init, with a parameter for each argument whatever its own signature, and Process."""
    builder = current()
    parameters = tuple(
        Variable(name, Scope.PARAMETER, TensorType(Space.GM, dtype, is_list))
        for name, dtype, is_list in arguments
    )
    init = inspect.unwrap(kernel.Init.__func__)
    stage = builder.stages["Init"] = Stage("Init", inspect.getdoc(init) or "", parameters)
    with builder.function(stage.body, *parameters):
        init(kernel, *map(Tensor.of, parameters))
    with builder.function([]):
        kernel.Process()
