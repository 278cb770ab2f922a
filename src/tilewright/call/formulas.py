"""One call of a formula: the graph that serves it, its tensors as arrays, and what it will give.

Every target takes the same steps. `Call.of` finds the graph and views the tensors, `check` gives
the results' dtypes and shapes, the target computes, and `hand_back` returns the results in the
form in which the arguments came.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewright.call import tensors
from tilewright.call.outs import check_elements_apart, fill
from tilewright.call.signature import Arguments, Parameter, Signature
from tilewright.errors import ArgumentTypeError, ArgumentValueError, DTypeError, ShapeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Attribute, Kind, Value
from tilewright.ir.dtypes import NUMBER_RANK, Array, DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.results import dtypes_of, specialised_results
from tilewright.ir.shapes import Shape, output_shapes
from tilewright.lang.source import Source


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula as callers see it. Nothing is traced until a call or `describe` needs it."""

    source: Source
    over_lists: bool
    signature: Signature  # enough to sort a call's arguments; only a trace tells the rest

    @staticmethod
    def of(source: Source, over_lists: bool, outputs: Sequence[str] = ()) -> Formula:
        signature = Signature(
            source.name,
            tuple(Parameter(name, over_lists, name in source.optional) for name in source.tensors),
            tuple(Parameter(name, over_lists) for name in outputs),
            tuple(Attribute(name, Kind.UNUSED, each) for name, each in source.defaults.items()),
        )
        return Formula(source, over_lists, signature)

    @staticmethod
    def of_graph(graph: Graph, over_lists: bool) -> Formula:
        defaults = {attribute.name: attribute.default for attribute in graph.attributes}
        source = Source(graph.name, graph.inputs, frozenset(), defaults, lambda _: graph)
        return Formula.of(source, over_lists, graph.output_names)

    def graph_for(self, arguments: Arguments) -> Graph:
        def first(name: str, value: Any) -> Any:
            """A list has one dtype and one graph, so its first tensor decides both."""
            members = self.signature.members(Parameter(name, self.over_lists), value)
            return members[0] if members else 0.0

        def type_of(name: str, value: Any) -> TensorType:
            return tensors.type_of(name, first(name, value))

        def shape_of(name: str, value: Any) -> Shape:
            return tuple(tensors.outline(name, first(name, value)).shape)

        return self.source.graph_for(
            self.source.facts(arguments.tensors, arguments.attributes, type_of, shape_of)
        )

    def describe(self, graph: Graph) -> Signature:
        """The whole signature, as one of the formula's graphs shows it."""
        outputs = tuple(Parameter(name, self.over_lists) for name in result_names(graph))
        return Signature(self.source.name, self.signature.inputs, outputs, graph.attributes)


def result_names(graph: Graph) -> tuple[str, ...]:
    """The author's names, or else y, or y0, y1 and so on, with another stem if an input has it."""
    if graph.output_names:
        return graph.output_names
    free = (stem for stem in "yz" if not any(name.startswith(stem) for name in graph.inputs))
    stem = next(free, "out")
    names = [f"{stem}{i}" for i in range(len(graph.outputs))] if graph.returns_tuple else [stem]
    return tuple(f"{name}_" if name in graph.inputs else name for name in names)


class Result(NamedTuple):
    """What one set of tensors gives."""

    tensors: tuple[TensorType, ...]  # the types that it was worked out for
    dtypes: tuple[DType, ...]  # one for each output
    shapes: tuple[Shape, ...]


class Destination(NamedTuple):
    """Memory of the caller's that takes one result: `out`, or an input that is written in place."""

    parameter: Parameter
    given: Any
    members: Sequence[Any]  # the tensors in `given`
    arrays: list[Array]


@dataclass
class Call:
    """A call's tensors as arrays. A plain call is treated as lists of one."""

    graph: Graph
    over_lists: bool
    given: tuple[Any, ...]  # for each of the graph's inputs, as it was passed
    inputs: list[list[Array]]  # likewise, then by position in the lists
    outs: dict[int, Destination]  # by output; the other results go to new memory
    numbers: tuple[int, ...]  # which inputs were given as Python numbers
    uses_torch: bool

    @staticmethod
    def of(
        formula: Formula,
        arguments: Arguments,
        see: Callable[[str, Any, bool], Array] = tensors.as_array,
    ) -> Call:
        """With `see=tensors.outline` the call can be checked, but not run."""
        graph, signature = formula.graph_for(arguments), formula.signature

        def bound(parameter: Parameter, value: Any, written: bool) -> Destination:
            members = signature.members(parameter, value)
            arrays = [see(parameter.label(i), each, written) for i, each in enumerate(members)]
            return Destination(parameter, value, members, arrays)

        inputs = [
            bound(parameter, value, parameter.name in graph.output_names)
            for parameter, value in zip(signature.inputs, arguments.tensors, strict=True)
            if parameter.name in graph.inputs
        ]
        outs = {result: inputs[position] for result, position in graph.in_place.items()}
        for result, value in enumerate(_each_out(graph, arguments.out)):
            name = f"out[{result}]" if graph.returns_tuple else "out"
            outs[result] = bound(Parameter(name, formula.over_lists), value, True)
        return Call(
            graph,
            formula.over_lists,
            tuple(each.given for each in inputs),
            [each.arrays for each in inputs],
            outs,
            tuple(i for i, each in enumerate(inputs) if tensors.is_number(each.given)),
            any(tensors.is_torch(member) for each in inputs for member in each.members),
        )

    def check(self, values: dict[str, Value]) -> list[Result]:
        """Refuse what is wrong, and give the result for each position of the lists."""
        graph = self.graph
        lists = dict(zip(graph.inputs, self.inputs, strict=True))
        for name, members in lists.items():
            _check_one_dtype(name, members)
        lists |= {out.parameter.name: out.arrays for out in self.outs.values()}
        for name, members in lists.items():
            if len(members) != len(self.inputs[0]):
                raise ShapeError(
                    f"{name} has {len(members)} tensors, but {graph.inputs[0]} has "
                    f"{len(self.inputs[0])}; pass lists of one length"
                )
        known: dict[str, Result] = {}
        results = []
        for position, arrays in enumerate(zip(*self.inputs, strict=True)):
            key = repr([array.shape for array in arrays])  # symbolic sizes cannot be hashed
            if key not in known:
                known[key] = self._infer(values, arrays, position)
            results.append(result := known[key])
            for index, (parameter, _, _, outs) in self.outs.items():
                name = parameter.label(position)
                _check_out(name, outs[position], result.dtypes[index], result.shapes[index])
        return results

    def _infer(self, values: dict[str, Value], arrays: Sequence[Array], position: int) -> Result:
        types = tuple(
            TensorType(array.dtype, NUMBER_RANK if index in self.numbers else array.ndim)
            for index, array in enumerate(arrays)
        )
        stored = dtypes_of(specialised_results(self.graph, types, values))
        try:
            shapes = output_shapes(self.graph, values, [array.shape for array in arrays])
        except ShapeError as error:
            if self.over_lists:
                raise ShapeError(f"at position {position} of the lists: {error}") from None
            raise
        return Result(types, stored, tuple(shapes))

    @property
    def written(self) -> list[tuple[str, Any]]:
        """Each tensor of the caller's that takes a result, with its name in messages."""
        return [
            (out.parameter.label(position), member)
            for out in self.outs.values()
            for position, member in enumerate(out.members)
        ]

    def fill_outs(self, results: Sequence[Array]) -> None:
        """Copy results to where the caller wants them. They are flat, output by output."""
        count = len(self.inputs[0])
        outs = [array for out in self.outs.values() for array in out.arrays]
        wanted = [results[index * count + at] for index in self.outs for at in range(count)]
        fill([(name, out) for (name, _), out in zip(self.written, outs, strict=True)], wanted)

    def hand_back(self, results: Sequence[Array]) -> Any:
        """The flat results as the caller expects them. Those in `outs` must be there already."""
        tensors.mark_written([member for _, member in self.written])
        count = len(self.inputs[0])
        flat = list(results)
        if self.uses_torch:
            for at, result in enumerate(results):
                if at // count not in self.outs:
                    flat[at] = tensors.to_torch(result)
        return self.arrange(flat)

    def arrange(self, flat: list[Any]) -> Any:
        """As the function `arrange`, with the caller's own objects for the results in `outs`."""
        found = arrange(self.graph, self.over_lists, flat)
        if not self.graph.returns_tuple:
            return self.outs[0].given if self.outs else found
        return tuple(self.outs[i].given if i in self.outs else each for i, each in enumerate(found))


def arrange(graph: Graph, over_lists: bool, flat: list[Any]) -> Any:
    """Results that are flat, output by output, in the form that the formula returns."""
    if not graph.returns_tuple:
        return flat if over_lists else flat[0]
    if not over_lists:
        return tuple(flat)
    count = len(flat) // len(graph.outputs)
    return tuple(flat[index * count : (index + 1) * count] for index in range(len(graph.outputs)))


def _each_out(graph: Graph, out: Any) -> Sequence[Any]:
    """What `out=` has for each result. Empty if it is not given."""
    if out is None:
        return []
    if graph.in_place:
        names = ", ".join(graph.inputs[position] for position in graph.in_place.values())
        raise ArgumentTypeError(f"{graph.name} writes into {names} in place; do not pass out=")
    if not graph.returns_tuple:
        return [out]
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
        raise ArgumentValueError(f"{name} is read-only, but takes a result; pass a writable array")
