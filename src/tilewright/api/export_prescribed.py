"""Which versions an export with a prototype holds: each of its columns with each variant.

The prototype gives the columns. The variants are those of a call with the defaults, with every
optional tensor given or left out, and those of the examples.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tilewright.api.core_graphs import USUAL_RANK, Need, each_arm
from tilewright.api.export_examples import (
    Example,
    LabelledCall,
    about,
    read_examples,
    usual_ranks,
    with_ranks,
)
from tilewright.api.export_matching import Match
from tilewright.api.export_traces import Trace, other_forms, other_ranks
from tilewright.api.export_versions import MAX_VERSIONS, VersionSet
from tilewright.ascend.export import options
from tilewright.ascend.export.prototype import Prototype
from tilewright.ascend.export.versions import Version, columns_of, with_columns
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.lower.design import AttributeTensor
from tilewright.call.formulas import Formula
from tilewright.call.signature import Signature
from tilewright.errors import DTypeError, Error
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Kind
from tilewright.ir.dtypes import DType, TensorType

_Column = tuple[DType, ...]


def match_formula(formula: Formula, prototype: Prototype, like: object) -> Match:
    """Only a trace shows a formula's results, so one of the prototype's columns is traced."""
    source, refusal = formula.source, None
    calls = [Example((TensorType(dtypes.float32, USUAL_RANK),) * len(source.tensors), {})]
    for column in itertools.islice(prototype.input_columns(), MAX_VERSIONS):
        padded = itertools.islice(itertools.cycle(column), len(source.tensors))
        calls.append(Example(tuple(TensorType(each, USUAL_RANK) for each in padded), {}))
    with suppress(Error):
        calls += read_examples(formula.signature, like)
    calls += [with_ranks(calls[0], ranks) for ranks in usual_ranks(len(source.tensors))]
    for call in calls:
        try:
            own = formula.describe(Trace.graph_of(formula, call))
        except Error as error:
            refusal = refusal or error
        else:
            return Match.of(prototype, own, is_formula=True)
    assert refusal is not None
    raise refusal


def prescribed_formula(
    formula: Formula, match: Match, like: object, chip: Chip, broadcast: bool
) -> tuple[Signature, list[Version]]:
    examples = [] if like is None else _examples(formula, match, like)
    return _Pairings(match.renamed(formula), match, examples, chip, broadcast).declare()


def prescribed_kernel(match: Match, versions: Sequence[Version]) -> tuple[Signature, list[Version]]:
    """A kernel class has its dtypes already, and the prototype picks among them."""
    prototype, own = match.prototype, match.own
    for declared, use in zip(prototype.attributes, own.attributes, strict=True):
        match.check_attribute(declared, use)
    known = dict(zip(columns_of(own), versions, strict=True))
    chosen = {}
    for inputs in prototype.input_columns():
        column = next((c for c in known if c[: len(inputs)] == inputs and prototype.takes(c)), None)
        if column is None:
            raise match.refusal(
                f"it has no kernel for the column with {_listed(prototype, inputs)}"
            )
        chosen[column] = known[column]
    declared_as = Signature(prototype.type, prototype.inputs, prototype.outputs, own.attributes)
    return with_columns(declared_as, list(chosen)), list(chosen.values())


def _examples(formula: Formula, match: Match, like: object) -> list[Example]:
    """They are calls of the formula, but may also use the prototype's names."""
    old = {new: name for name, new in match.names.items() if new not in match.names}

    def in_own_names(call: Any) -> Any:
        if not (isinstance(call, list | tuple) and call and isinstance(call[-1], Mapping)):
            return call
        own = [*call[:-1], {old.get(name, name): value for name, value in call[-1].items()}]
        return LabelledCall(call.label, own) if isinstance(call, LabelledCall) else own

    calls = list(map(in_own_names, like)) if isinstance(like, list | tuple) else like
    return [
        each._replace(attributes={match.names[n]: value for n, value in each.attributes.items()})
        for each in read_examples(formula.signature, calls)
    ]


def _listed(prototype: Prototype, inputs: Sequence[DType | None]) -> str:
    pairs = zip(prototype.inputs, inputs, strict=True)
    return ", ".join(f"{each.name} of {dtype}" for each, dtype in pairs if dtype is not None)


class _Pairings:
    """Pairs each of the prototype's columns of dtypes with each form of call.

    A form is an example whose dtypes do not count: it has ranks, attributes and optional tensors.
    """

    def __init__(
        self,
        formula: Formula,
        match: Match,
        examples: Sequence[Example],
        chip: Chip,
        broadcast: bool,
    ) -> None:
        self._formula, self._match, self._prototype = formula, match, match.prototype
        self._chip, self._broadcast, self._examples = chip, broadcast, examples
        self._types = {each.name: each.type for each in self._prototype.attributes}
        self._floats = frozenset(n for n, kind in self._types.items() if kind is options.FLOAT)

    def declare(self) -> tuple[Signature, list[Version]]:
        inputs, forms = self._input_columns(), self._forms()
        # Each column must take the first form that it can. The other pairings are optional.
        needed = [self._first_fit(each, forms) for each in inputs]
        traces = [trace for trace, _ in needed]
        columns = list(dict.fromkeys(column for _, column in needed))
        self._check_all_met(columns)
        served = set()
        for column, form in itertools.product(columns, forms):
            with suppress(Error):
                traces.append(self._trace(column[: len(self._prototype.inputs)], form)[0])
                served.add(id(form))
        for form in self._examples:
            if id(form) not in served:
                with about(form.label):
                    self._trace(self._column_of(form, inputs), form)

        versions = VersionSet(
            self._formula, traces, self._chip, Need.MEETS_TENSOR, self._broadcast, self._floats
        )
        for trace in traces:
            versions.add(trace)
        prototype, optional = self._prototype, self._formula.source.optional
        signature = Signature(
            prototype.type,
            tuple(each._replace(optional=each.name in optional) for each in prototype.inputs),
            prototype.outputs,
            traces[0].graph.attributes[: len(prototype.attributes)],
        )
        return with_columns(signature, columns), versions.versions

    def _input_columns(self) -> list[_Column]:
        prototype = self._prototype
        listed = itertools.islice(prototype.input_columns(), MAX_VERSIONS + 1)
        columns = list(dict.fromkeys(listed))
        columns += [self._column_of(each, columns) for each in self._examples]
        columns = list(dict.fromkeys(columns))
        if len(columns) > MAX_VERSIONS:
            raise self._match.refusal(f"its dtypes make more than {MAX_VERSIONS} columns")
        if any(dtypes.float64 in each.dtypes for each in prototype.inputs + prototype.outputs):
            raise self._match.refusal(
                "the AI Core has no float64; take that dtype out of a copy of the file"
            )
        return columns

    def _column_of(self, example: Example, columns: Sequence[_Column]) -> _Column:
        """The prototype's dtypes for the inputs of an example."""
        prototype = self._prototype
        own = [None if each is None else each.dtype for each in example.tensors]
        for at, each in enumerate(example.tensors):
            if each is not None and each.rank == dtypes.NUMBER_RANK:
                own[at] = None  # a Python number takes any dtype
        for at in self._match.attribute_inputs:
            own.insert(at, None)
        candidates = list(columns)
        if not prototype.has_columns:  # any combination of the listed dtypes is allowed
            pairs = zip(own, prototype.inputs, strict=True)
            candidates.append(
                tuple(d if d is not None and d in t.dtypes else t.dtypes[0] for d, t in pairs)
            )
        for column in candidates:
            if all(a is None or a == b for a, b in zip(own, column, strict=True)):
                return column
        raise self._match.refusal(
            f"{example.label} has {_listed(prototype, own)}, as no column has"
        )

    def _forms(self) -> list[Example]:
        """The call with the defaults, the examples, and the calls that follow from those."""
        count = len(self._formula.source.tensors)
        ranks = [USUAL_RANK] * count
        for example in reversed(self._examples):
            ranks = [t.rank if t else rank for t, rank in zip(example.tensors, ranks, strict=True)]
        usual = Example(tuple(TensorType(dtypes.float32, rank) for rank in ranks), {})
        forms = [usual, *self._examples]
        for form in other_forms(self._formula, usual):
            given = {name: self._guess(name) for name in form.attributes}
            forms.append(form._replace(attributes=given))
        if not self._examples:
            forms += [other for form in forms for other in other_ranks(self._formula, form)]
        return [arm for form in forms for arm in (form, *self._other_arms(form))]

    def _other_arms(self, form: Example) -> Iterator[Example]:
        """Where a flag or a switch is compiled in, the form with each of its values."""
        column = next(self._prototype.input_columns())
        with suppress(Error):
            graph = Trace.of(self._formula, self._example(column, form, whole=False)).graph
            flags = [
                each.name
                for each in graph.attributes
                if each.kind is Kind.FIXED and self._types.get(each.name) is options.BOOL
            ]
            settings = itertools.product((False, True), repeat=len(flags))
            for values in itertools.islice(settings, MAX_VERSIONS):
                for arm in each_arm(graph, dict(zip(flags, values, strict=True))):
                    if arm:
                        yield form._replace(attributes={**form.attributes, **arm})

    def _guess(self, name: str) -> Any:
        """A value to trace with, of the type that the prototype declares."""
        is_list = name in self._types and self._types[name].is_list
        return 1.0 if name in self._floats else (0,) if is_list else 1

    def _example(self, inputs: _Column, form: Example, whole: bool) -> Example:
        """With `whole`, Float attributes are integers, as they must be beside integer tensors."""
        match, defaults = self._match, self._formula.source.defaults
        own = [dtype for at, dtype in enumerate(inputs) if at not in match.attribute_inputs]
        tensors = tuple(
            tensor and TensorType(dtype, max(tensor.rank, 0))
            for tensor, dtype in zip(form.tensors, own, strict=True)
        )
        given = dict(form.attributes)
        guesses = {name: self._guess(name) for name in defaults if defaults[name] is REQUIRED}
        for name in self._floats:
            value = given.get(name, defaults[name])
            if whole and name in guesses and name not in given:
                guesses[name] = 1
            elif isinstance(value, int | float):
                is_whole = whole and float(value).is_integer()
                given[name] = int(value) if is_whole else float(value)
        stand_ins = tuple(
            AttributeTensor(self._prototype.inputs[at].name, at, inputs[at])
            for at in match.attribute_inputs
        )
        for name, _, dtype in stand_ins:  # its dtype tells a float from an integer
            given.pop(name, None)
            guesses[name] = 1.0 if dtypes.is_float(dtype) else 1
        return Example(tensors, given, form.label, guesses, stand_ins, form.shapes)

    def _trace(self, inputs: _Column, form: Example) -> tuple[Trace, _Column]:
        """The trace whose results have the dtypes that the prototype allows, and its column."""
        has_integers = not all(map(dtypes.is_float, inputs))
        problems = []
        for whole in (False, True)[: 1 + (has_integers and bool(self._floats))]:
            try:
                trace = Trace.of(self._formula, self._example(inputs, form, whole))
            except DTypeError as error:
                problems.append(f"with {_listed(self._prototype, inputs)}: {error}")
                continue
            if self._prototype.takes(column := inputs + trace.results):
                return trace, column
            pairs = zip(self._prototype.outputs, trace.results, strict=True)
            problems.append(
                f"with {_listed(self._prototype, inputs)} it gives "
                f"{', '.join(f'{each.name} of {dtype}' for each, dtype in pairs)}, which the "
                "prototype does not declare; end its results in lang.cast"
            )
        raise self._match.refusal(problems[0])

    def _first_fit(self, inputs: _Column, forms: Sequence[Example]) -> tuple[Trace, _Column]:
        """The trace of the first form that takes these input dtypes, and its column."""
        refusals = []
        for form in forms:
            try:
                self._check_attributes(self._example(inputs, form, whole=False))
                return self._trace(inputs, form)
            except Error as error:
                refusals.append(error)
        raise refusals[0]

    def _check_attributes(self, example: Example) -> None:
        uses = Trace.graph_of(self._formula, example).attributes
        for declared, use in zip(self._prototype.attributes, uses, strict=False):
            self._match.check_attribute(declared, use)
        stand_ins = zip(
            uses[len(self._prototype.attributes) :], example.attribute_tensors, strict=True
        )
        for use, tensor in stand_ins:
            if use.kind is Kind.CHOICE and dtypes.is_float(tensor.dtype):
                raise self._match.refusal(
                    f"{use.name} is of {tensor.dtype}, but a choice is an integer"
                )
            if use.kind in (Kind.AXES, Kind.FIXED):
                raise self._match.refusal(
                    f"{use.name} is a tensor, whose value only the kernel sees, but the formula "
                    "needs it as axes or while it is traced; use it as a number or in lang.switch"
                )

    def _check_all_met(self, columns: Sequence[_Column]) -> None:
        """Columns that differ only in an output's dtype cannot all be served."""
        prototype = self._prototype
        if prototype.has_columns:
            declared = zip(*(t.dtypes for t in prototype.inputs + prototype.outputs), strict=True)
            for column in declared:
                if column not in columns:
                    inputs = _listed(prototype, column[: len(prototype.inputs)])
                    raise self._match.refusal(
                        f"it declares several dtypes of results for {inputs}, but a formula gives "
                        "one; keep one of those columns in a copy of the file"
                    )
