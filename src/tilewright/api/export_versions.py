"""Which versions of a formula an export holds.

A column is one dtype for each tensor. A variant is one set of optional tensors, and of the
attributes that are compiled in. A version is the tile program for one column and one variant.

Each example call is traced, and gives a column and a variant. Every other pairing of those is
added too, if the formula takes it and it needs no new column. Without examples, all tensors have
one dtype and the attributes have their defaults. A formula that reads sizes is traced for each
example's ranks, or else for the usual ones.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tilewright.api.core_graphs import CoreGraph, Need, core_graph, each_arm
from tilewright.api.export_examples import Example, about, read_examples
from tilewright.api.export_traces import Trace, other_forms, other_ranks, usual_traces
from tilewright.ascend import lower as lowering
from tilewright.ascend.export.versions import Variant, Version, with_columns
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.lower.views.cases import case_of, needs_sizes
from tilewright.ascend.lower.views.design import Design
from tilewright.call.formulas import Formula
from tilewright.call.signature import Signature
from tilewright.errors import Error, ExportError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind
from tilewright.ir.dtypes import DType, TensorType

MAX_VERSIONS = 256
_Column = tuple[DType, ...]


class VersionSet:
    """The versions that some traces need. `least_need` makes a number attribute an Int.

    `floats` are the attributes that a prototype declares as Float.
    """

    def __init__(
        self,
        formula: Formula,
        traces: Sequence[Trace],
        chip: Chip,
        least_need: Need,
        broadcast: bool = True,
        floats: Iterable[str] = (),
    ) -> None:
        self._formula, self._chip, self._least_need = formula, chip, least_need
        self._one_shape = not broadcast
        self._first = traces[0].graph
        self._by_rank = not formula.over_lists and _differ_in_rank(traces)
        self._integers = {name for trace in traces for name in self._needed(trace)}
        # Where another call passes a float, the attribute is a Float that must at times be whole.
        defaults = formula.source.defaults
        self._floats = {name for name in defaults if isinstance(defaults[name], float)}
        self._floats.update(floats)
        self._floats |= {name for trace in traces for name in trace.numbers(float)}
        self._versions: dict[object, Version] = {}
        # Traces that differ in ranks, or in what Python read of sizes, share a version.
        self._cores: dict[object, list[CoreGraph]] = {}
        self._examples: list[tuple[object, Example]] = []  # each with the key of its version

    @property
    def versions(self) -> list[Version]:
        for key, cores in self._cores.items():
            if len(cores) > 1:
                traces = [(core.graph, core.tensors) for core in cores]
                program = lowering.lower_traces(traces, self._chip, self._one_shape)
                self._versions[key] = replace(self._versions[key], program=program)
        return list(self._versions.values())

    def _is_case(self, core: CoreGraph) -> bool:
        """Whether its program has a case for each trace, which host code chooses from."""
        return self._by_rank or needs_sizes(core.graph)

    def _needed(self, trace: Trace) -> set[str]:
        """The attributes that must be integers in this trace."""
        return {name for name, need in trace.needs.items() if need >= self._least_need}

    def _identify(self, trace: Trace) -> tuple[object, Variant, CoreGraph]:
        """What the host can tell the trace's version by, and the graph of that version."""
        own = self._needed(trace) & self._integers
        integers = own | (trace.numbers(int) & self._integers - self._floats)
        core = core_graph(
            trace.graph, trace.tensors, trace.values, frozenset(integers), self._by_rank
        )
        attributes = list(enumerate(trace.graph.attributes))
        fixed = {a.name: a.traced for _, a in attributes if a.kind is Kind.FIXED}
        fixed |= core.pinned
        whole = integers & self._floats - {each.name for each in trace.example.attribute_tensors}
        is_given = [tensor is not None for tensor in trace.example.tensors]
        for each in trace.example.attribute_tensors:
            is_given.insert(each.position, True)
            if each.name in fixed:
                raise ExportError(
                    f"{each.name} is a tensor, whose value only the kernel sees, but dtypes depend "
                    "on it; end each arm of its switch in lang.cast to one dtype"
                )
        variant = Variant(
            frozenset(at for at, given in enumerate(is_given) if not given),
            tuple((at, fixed[a.name]) for at, a in attributes if a.name in fixed),
            frozenset(at for at, a in attributes if a.name in whole),
        )
        stored = tuple(tensor.dtype for tensor in core.tensors)
        return (variant, stored, trace.example.attribute_tensors), variant, core

    def serves(self, trace: Trace) -> bool:
        """Whether some version computes the call that `trace` is of."""
        key, _, core = self._identify(trace)
        fits_types = self._needed(trace) <= self._integers
        fits_types &= trace.numbers(float).isdisjoint(self._integers - self._floats)
        return fits_types and core in self._cores.get(key, ())

    def add(self, trace: Trace, within: Sequence[_Column] | None = None) -> None:
        """With `within`, only if its version serves one of those columns."""
        key, variant, core = self._identify(trace)
        if key in self._cores:
            known = self._cores[key]
            if known[0].results != core.results:
                raise ExportError(
                    "its results differ in dtype from those of an earlier example with the same "
                    "dtypes, because a tensor has rank 0; keep one, or end the results in lang.cast"
                )
            if self._is_case(core) and self._is_case(known[0]) and _is_new(core, known):
                Design([case_of(core.graph, core.tensors, self._one_shape)])  # it may be refused
                known.append(core)
                self._examples.append((key, trace.example))
            return
        self._check(trace, core)
        stored = iter(tensor.dtype for tensor in core.tensors)
        column = [tensor and next(stored) for tensor in trace.example.tensors] + [*core.results]
        if within is not None and not any(_agrees(column, each) for each in within):
            return
        # The program has no input for a tensor that is left out.
        stand_ins = tuple(
            each._replace(position=sum(at not in variant.left_out for at in range(each.position)))
            for each in trace.example.attribute_tensors
        )
        program = lowering.lower(
            core.graph,
            core.tensors,
            self._chip,
            self._formula.over_lists,
            self._one_shape,
            stand_ins,
            self._by_rank,
        )
        self._versions[key], self._cores[key] = Version(program, variant), [core]
        self._examples.append((key, trace.example))

    def _check(self, trace: Trace, core: CoreGraph) -> None:
        if self._one_shape and len({tensor.rank for tensor in trace.tensors}) > 1:
            raise ExportError(
                "its tensors differ in rank, but with broadcast=False all must have one shape; "
                "leave that option out"
            )
        if len(core.results) != len(self._first.outputs):
            raise ExportError(
                f"{trace.graph.name} has {len(self._first.outputs)} results in one example and "
                f"{len(core.results)} in another; export those calls separately"
            )
        if len(self._versions) == MAX_VERSIONS:
            raise ExportError(
                f"the examples need more than {MAX_VERSIONS} kernels, one for each combination of "
                "dtypes and variant; use fewer"
            )

    def add_if_possible(
        self, examples: Iterable[Example], within: Sequence[_Column] | None = None
    ) -> None:
        for example in examples:
            with suppress(Error):
                self.add(Trace.of(self._formula, example), within)

    def add_pairings(self) -> None:
        """Add each column with each variant, where the formula takes that."""
        columns = self.columns()
        given = [example.tensors for _, example in self._examples]
        types = dict.fromkeys(_completed(tensors, given) for tensors in given)
        one_of_each = {self._versions[key].variant: example for key, example in self._examples}
        sized = [each for key, each in self._examples if self._is_case(self._cores[key][0])]
        if sized:  # their ranks stay
            for example, new in itertools.product(sized, types):
                pairs = zip(example.tensors, new, strict=True)
                tensors = tuple(old and old._replace(dtype=own.dtype) for old, own in pairs)
                self.add_if_possible([example._replace(tensors=tensors)], columns)
        self.add_if_possible(
            (
                Example(tuple(t and own for t, own in zip(old, new, strict=True)), attributes)
                for old, attributes, *_ in one_of_each.values()
                for new in types
                if not any(old is each.tensors for each in sized)
            ),
            columns,
        )

    def other_arms(self) -> Iterator[Example]:
        """Where a switch is compiled in, the examples with each of its arms."""
        for key, example in list(self._examples):
            is_pinned = self._cores[key][0].pinned
            for arm in each_arm(Trace.of(self._formula, example).graph, {}) if is_pinned else ():
                yield example._replace(attributes={**example.attributes, **arm})

    def columns(self) -> list[_Column]:
        """A version that leaves an input out shares the column of one that has it, if it can."""
        own = [version.dtypes() for version in self._versions.values()]
        types = [[None if d is None else TensorType(d, 1) for d in each] for each in own]
        found: dict[int, _Column] = {}
        for at in sorted(range(len(own)), key=lambda at: sum(d is None for d in own[at])):
            if not any(_agrees(own[at], column) for column in found.values()):
                found[at] = tuple(each.dtype for each in _completed(types[at], types))
        return [found[at] for at in sorted(found)]

    def declare(self) -> tuple[Signature, list[Version]]:
        inputs = self._formula.signature.input_names
        signature = self._formula.describe(replace(self._first, inputs=inputs))
        return with_columns(signature, self.columns()), self.versions


def _differ_in_rank(traces: Sequence[Trace]) -> bool:
    """Whether Python read other ranks in two traces that no variant tells apart."""
    found: dict[object, set[object]] = {}
    for graph in (trace.graph for trace in traces):
        fixed = tuple(each.traced for each in graph.attributes if each.kind is Kind.FIXED)
        ranks = tuple(requirement.ranks for requirement in graph.rank_requirements)
        found.setdefault((graph.inputs, fixed), set()).add(ranks)
    return any(len(each) > 1 for each in found.values())


def _is_new(core: CoreGraph, known: Sequence[CoreGraph]) -> bool:
    """Whether host code can tell its calls from those of each known trace."""

    def calls(each: CoreGraph) -> object:
        return each.tensors, frozenset(guard.condition for guard in each.graph.guards)

    return calls(core) not in map(calls, known)


def _agrees(own: Sequence[DType | None], column: _Column) -> bool:
    """Whether a version with the dtypes `own` fits `column`. An absent tensor fits any."""
    return all(a is None or a == b for a, b in zip(own, column, strict=True))


def _completed(
    tensors: Sequence[TensorType | None], among: Sequence[Sequence[TensorType | None]]
) -> tuple[TensorType, ...]:
    """With a type for each that is left out: the first tensor's, unless `among` says otherwise."""
    first = tensors[0]
    assert first is not None

    def guess(position: int) -> TensorType:
        pairs = [(each[0], each[position]) for each in among]
        seen = [(lead, own) for lead, own in pairs if lead and own]
        if all(lead.dtype == own.dtype for lead, own in seen):
            return first
        return next((own for lead, own in seen if lead.dtype == first.dtype), seen[0][1])

    return tuple(tensor or guess(position) for position, tensor in enumerate(tensors))


def formula_versions(
    formula: Formula, like: object, chip: Chip, broadcast: bool = True
) -> tuple[Signature, list[Version]]:
    if like is None:
        return _usual_versions(formula, chip, broadcast).declare()
    traces = []
    for example in read_examples(formula.signature, like):
        with about(example.label):
            traces.append(Trace.of(formula, example))
    versions = VersionSet(formula, traces, chip, Need.MEETS_TENSOR, broadcast)
    for trace in traces:
        with about(trace.example.label):
            versions.add(trace)
    versions.add_if_possible(versions.other_arms(), versions.columns())
    versions.add_pairings()
    return versions.declare()


def _usual_versions(formula: Formula, chip: Chip, broadcast: bool) -> VersionSet:
    traces = usual_traces(formula, chip)
    takes_floats = dtypes.is_float(traces[0].tensors[0].dtype)
    # Beside floats a default of 1 need not mean an integer, and no example says that it does.
    least_need = Need.ESSENTIAL if takes_floats else Need.MEETS_TENSOR
    others = []
    for example in (other for trace in traces for other in other_forms(formula, trace.example)):
        with suppress(Error):
            others.append(Trace.of(formula, example))
    versions = VersionSet(formula, traces + others, chip, least_need, broadcast)
    for trace in traces:
        versions.add(trace)
    versions.add_if_possible(trace.example for trace in others)
    for trace in traces + others:
        versions.add_if_possible(other_ranks(formula, trace.example))
    versions.add_if_possible(versions.other_arms())
    return versions
