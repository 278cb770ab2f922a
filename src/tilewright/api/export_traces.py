"""An export's examples with their graphs, and the examples that stand in where none is given."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tilewright.api.core_graphs import USUAL_RANK, Need, integer_needs
from tilewright.api.export_examples import Example, usual_ranks, with_ranks
from tilewright.ascend import lower as lowering
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.lower.views.cases import needs_sizes
from tilewright.call.formulas import Formula
from tilewright.errors import DTypeError, Error, ExportError, FormulaError
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Attribute, Kind, Value
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import ALL_AXES
from tilewright.ir.results import dtypes_of, specialised_results

_INTEGERS = (dtypes.int32, dtypes.int64, dtypes.int16, dtypes.int8, dtypes.uint8)
_MOST_COMBINED = 3  # optional arguments that get every combination, without examples
_MOST_RANKS = 12  # combinations of ranks that are served without examples


@dataclass(frozen=True, eq=False)
class Trace:
    """An example with its graph."""

    example: Example
    graph: Graph
    values: dict[str, Value]  # parsed, with a stand-in for each that the example lacks

    @staticmethod
    def graph_of(formula: Formula, example: Example) -> Graph:
        # Tracing may need a value before it is known which kind of attribute this is.
        source = formula.source
        guesses = {
            n: example.guesses.get(n, 1) for n, d in source.defaults.items() if d is REQUIRED
        }
        given = {**guesses, **example.attributes}
        shapes = dict(zip(source.tensors, example.shapes, strict=False))
        shape_of = (lambda name, _: shapes[name]) if shapes else None
        return source.graph_for(source.facts(example.tensors, given, lambda _, own: own, shape_of))

    @staticmethod
    def of(formula: Formula, example: Example) -> Trace:
        source, given = formula.source, example.attributes
        unknown = [n for n, d in source.defaults.items() if d is REQUIRED and n not in given]
        graph = Trace.graph_of(formula, example)
        values = {
            a.name: _stand_in(a, example.guesses.get(a.name, 1))
            if a.name in unknown
            else a.parse(given.get(a.name, a.default))
            for a in graph.attributes
        }
        if given and not unknown:
            graph.bind(given)  # the formula's own requirements
        trace = Trace(example, graph, values)
        specialised_results(graph, trace.tensors, values)
        return trace

    @property
    def tensors(self) -> list[TensorType]:
        return [tensor for tensor in self.example.tensors if tensor is not None]

    @property
    def results(self) -> tuple[DType, ...]:
        return dtypes_of(specialised_results(self.graph, self.tensors, self.values))

    @property
    def needs(self) -> dict[str, Need]:
        return integer_needs(self.graph, self.tensors, self.values)

    def numbers(self, kind: type) -> set[str]:
        """The number attributes that it has a value of this type for."""
        names = (each.name for each in self.graph.attributes if each.kind is Kind.NUMBER)
        return {name for name in names if isinstance(self.values[name], kind)}


def _stand_in(attribute: Attribute, guess: Any) -> Value:
    if attribute.kind is Kind.FIXED:
        raise ExportError(
            f"the formula needs the value of {attribute.name} to be traced, and it has no default; "
            f"give it in each example, as in like=[[x, {{{attribute.name!r}: 4}}]], or with --cases"
        )
    if attribute.kind is Kind.CHOICE:
        return (attribute.codes or (0,))[0]
    if attribute.kind is Kind.FLAG:
        return True
    return ALL_AXES if attribute.kind is Kind.AXES else attribute.parse(guess)


def usual_traces(formula: Formula, chip: Chip) -> list[Trace]:
    """With every tensor given, in one dtype: floats, or integers if the formula takes no floats."""

    def trace(dtype: DType) -> Trace:
        matrices = Example((TensorType(dtype, USUAL_RANK),) * len(formula.source.tensors), {})
        return Trace.of(formula, next(_ranks_taken(formula, matrices), matrices))

    try:
        usual = lowering.kernel_dtypes(trace(dtypes.float32).graph)
    except (DTypeError, FormulaError) as refusal:
        found = []
        for dtype in _INTEGERS:
            with suppress(DTypeError, FormulaError):
                found.append(trace(dtype))
        if not found and isinstance(refusal, DTypeError):
            refusal.add_note("If its tensors differ in dtype, give examples: like=, or --cases.")
        if not found:
            raise
        return found
    return [trace(dtype) for dtype in usual if chip.bfloat16 or dtype != dtypes.bfloat16]


def _ranks_taken(formula: Formula, example: Example) -> Iterator[Example]:
    """`example` with each of the usual ranks that the formula can be traced for."""
    for ranks in usual_ranks(len(example.tensors)):
        try:
            Trace.graph_of(formula, other := with_ranks(example, ranks))
        except Error:
            continue
        yield other


def other_ranks(formula: Formula, example: Example) -> Iterator[Example]:
    """Where a trace serves only its own ranks: `example` with the usual ones."""
    others = list(itertools.islice(_ranks_taken(formula, example), 1))
    if others and needs_sizes(Trace.graph_of(formula, others[0])):
        yield from itertools.islice(_ranks_taken(formula, example), _MOST_RANKS)


def other_forms(formula: Formula, example: Example) -> Iterator[Example]:
    """`example` with optional tensors left out, and with numbers for attributes that are None."""
    source = formula.source
    nones = [name for name, default in source.defaults.items() if default is None]
    names = [name for name in source.tensors if name in source.optional] + nones
    sizes = range(1, len(names) + 1) if len(names) <= _MOST_COMBINED else (1, len(names))
    for changed in (each for size in sizes for each in itertools.combinations(names, size)):
        pairs = zip(source.tensors, example.tensors, strict=True)
        numbers: Mapping[str, Any] = dict.fromkeys(set(nones).intersection(changed), 1.0)
        yield Example(tuple(None if name in changed else own for name, own in pairs), numbers)
