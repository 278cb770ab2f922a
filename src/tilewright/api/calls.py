"""One call of an operator: sorting out its arguments, and checking them. No target is involved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewright.api import tensors
from tilewright.api.outs import check_elements_apart, fill
from tilewright.errors import ArgumentTypeError, ArgumentValueError, DTypeError, ShapeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.graph import Graph
from tilewright.ir.shapes import Shape, output_shapes


class Arguments(NamedTuple):
    tensors: tuple[Any, ...]  # as given, one per tensor parameter
    attributes: dict[str, Any]  # as given, without defaults
    out: Any


def sort_arguments(graph: Graph, args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
    """Tensors and attributes may each come by position or by name."""
    named = dict(kwargs)
    out = named.pop("out", None)
    if len(args) == len(graph.inputs) and named.keys().isdisjoint(graph.inputs):
        return Arguments(tuple(args), named, out)
    names = [*graph.inputs, *(attribute.name for attribute in graph.attributes)]
    usage = f"call {graph.name}({', '.join(names)})"
    if len(args) > len(names):
        raise ArgumentTypeError(f"{graph.name} is given {len(args)} arguments; {usage}")
    for name, value in zip(names, args, strict=False):
        if name in named:
            raise ArgumentTypeError(f"{name} is given twice; {usage}")
        named[name] = value
    for name in graph.inputs:
        if name not in named:
            raise ArgumentTypeError(f"the tensor {name} is missing; {usage}")
    return Arguments(tuple(named.pop(name) for name in graph.inputs), named, out)


class Result(NamedTuple):
    """What one set of tensors gives."""

    dtype: DType
    shapes: tuple[Shape, ...]  # one per output


@dataclass
class Call:
    """A call's tensors as arrays. A plain call is treated as lists of one."""

    graph: Graph
    over_lists: bool
    inputs: list[list[Array]]  # by parameter, then by position in the lists
    outs: list[list[Array]]  # by output, likewise; empty without `out`
    given_outs: list[Any]  # the objects behind `outs`, flat
    numbers: tuple[int, ...]  # which parameters were given as Python numbers
    uses_torch: bool

    @staticmethod
    def of(
        graph: Graph,
        over_lists: bool,
        arguments: Arguments,
        see: Callable[[str, Any, bool], Array] = tensors.as_array,
    ) -> Call:
        """With `see=tensors.outline` the call can be checked, but not run."""

        def listed(name: str, value: Any) -> Sequence[Any]:
            if not over_lists:
                return [value]
            if not isinstance(value, list | tuple):
                raise ArgumentTypeError(
                    f"{name} is a {type(value).__name__}, but {graph.name} takes a list of "
                    f"tensors; pass [{name}]"
                )
            return value

        def convert(name: str, value: Any, written: bool = False) -> list[Array]:
            members = enumerate(listed(name, value))
            return [see(_label(name, i, over_lists), m, written) for i, m in members]

        given = list(zip(graph.inputs, arguments.tensors, strict=True))
        outs = list(zip(_out_names(graph), _each_out(graph, arguments.out), strict=False))
        return Call(
            graph,
            over_lists,
            [convert(name, value) for name, value in given],
            [convert(name, value, written=True) for name, value in outs],
            [member for name, value in outs for member in listed(name, value)],
            tuple(i for i, (_, value) in enumerate(given) if tensors.is_number(value)),
            any(
                tensors.is_torch(member) for name, value in given for member in listed(name, value)
            ),
        )

    def check(self, values: dict[str, Value]) -> list[Result]:
        """Refuse what is wrong, and give the result for each position of the lists."""
        graph = self.graph
        lists = list(
            zip((*graph.inputs, *_out_names(graph)), self.inputs + self.outs, strict=False)
        )
        for name, members in lists:
            if len(members) != len(self.inputs[0]):
                raise ShapeError(
                    f"{name} has {len(members)} tensors, but {graph.inputs[0]} has "
                    f"{len(self.inputs[0])}; pass lists of one length"
                )
        for name, members in lists[: len(self.inputs)]:
            _check_one_dtype(name, members)
        known: dict[str, Result] = {}
        results = []
        for position, arrays in enumerate(zip(*self.inputs, strict=True)):
            shapes = tuple(array.shape for array in arrays)
            key = repr(shapes)  # symbolic sizes cannot be hashed
            if key not in known:
                known[key] = self._infer(values, arrays, position)
            results.append(result := known[key])
            for (name, members), shape in zip(lists[len(arrays) :], result.shapes, strict=False):
                _check_out(
                    _label(name, position, self.over_lists), members[position], result.dtype, shape
                )
        return results

    def _infer(self, values: dict[str, Value], arrays: Sequence[Array], position: int) -> Result:
        ranks = [-1 if i in self.numbers else array.ndim for i, array in enumerate(arrays)]
        dtype = self.graph.result_dtype([array.dtype for array in arrays], ranks)
        try:
            return Result(
                dtype, tuple(output_shapes(self.graph, values, [a.shape for a in arrays]))
            )
        except ShapeError as error:
            if self.over_lists:
                raise ShapeError(f"at position {position} of the lists: {error}") from None
            raise

    def out_labels(self) -> list[str]:
        """The name in messages of each of `given_outs`."""
        return [
            _label(name, position, self.over_lists)
            for name, members in zip(_out_names(self.graph), self.outs, strict=False)
            for position in range(len(members))
        ]

    def fill_outs(self, results: list[Array]) -> None:
        """`results` are flat, output by output."""
        flat = [out for members in self.outs for out in members]
        fill(list(zip(self.out_labels(), flat, strict=True)), results)

    def hand_back(self, results: list[Array]) -> Any:
        """New results, flat and output by output, in the form that the caller expects."""
        flat = [tensors.to_torch(result) for result in results] if self.uses_torch else results
        return arrange(self.graph, self.over_lists, flat)


def arrange(graph: Graph, over_lists: bool, flat: list[Any]) -> Any:
    if not graph.returns_tuple:
        return flat if over_lists else flat[0]
    if not over_lists:
        return tuple(flat)
    count = len(flat) // len(graph.outputs)
    return tuple(flat[index * count : (index + 1) * count] for index in range(len(graph.outputs)))


def _label(name: str, position: int, over_lists: bool) -> str:
    return f"{name}[{position}]" if over_lists else name


def _out_names(graph: Graph) -> list[str]:
    return [_label("out", index, graph.returns_tuple) for index in range(len(graph.outputs))]


def _each_out(graph: Graph, out: Any) -> Sequence[Any]:
    if out is None or not graph.returns_tuple:
        return [] if out is None else [out]
    if not isinstance(out, list | tuple) or len(out) != len(graph.outputs):
        found = f"{len(out)} entries" if isinstance(out, list | tuple) else "one entry"
        raise ArgumentTypeError(
            f"out has {found}, but {graph.name} has {len(graph.outputs)} results; "
            "pass a tuple with one entry for each"
        )
    return out


def _check_one_dtype(name: str, members: Sequence[Array]) -> None:
    for position, member in enumerate(members):
        if dtypes.native(member.dtype) != dtypes.native(members[0].dtype):
            raise DTypeError(
                f"{name}[{position}] has dtype {member.dtype}, but {name}[0] has "
                f"{members[0].dtype}; pass one dtype per list"
            )


def _check_out(name: str, out: Array | tensors.Outline, dtype: DType, shape: Shape) -> None:
    if dtypes.native(out.dtype) != dtype:
        raise DTypeError(
            f"{name} has dtype {out.dtype}, but the result is {dtype}; pass {dtype} memory"
        )
    if out.shape != shape:
        raise ShapeError(
            f"{name} has shape {out.shape}, but the result has {shape}; pass that shape"
        )
    if isinstance(out, tensors.Outline):  # `torch.outs` checks its memory
        return
    check_elements_apart(name, shape, out.strides, out.itemsize)
    if not out.flags.writeable:
        raise ArgumentValueError(f"{name} is read-only; pass a writable array, or leave out= away")
