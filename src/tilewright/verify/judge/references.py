"""What a result is held against: a formula, a NumPy or PyTorch function, or golden tensors."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright.api.operator import Operator
from tilewright.call import formulas as calls
from tilewright.call import tensors
from tilewright.errors import ArgumentTypeError, ArgumentValueError, FileError, ShapeError
from tilewright.files.cases.model import Unusable
from tilewright.files.cases.values import narrow
from tilewright.files.cases.vendor_names import attribute_key, operator_key
from tilewright.files.read import read_tensors
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Attribute
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.graph import Graph
from tilewright.ops import BUILT_IN
from tilewright.verify.columns import graph_of
from tilewright.verify.judge.errors import wide
from tilewright.verify.judge.intervals import Interval
from tilewright.verify.judge.precision import Evaluation, only_rounds
from tilewright.verify.judge.verdict import Expected, Tolerance
from tilewright.verify.subject import Results, Subject, Tensors, as_results, for_each, members, pick

_NUDGE = 2.0**-21  # four units in the last place of float32
_PATTERNS = 4  # of signs, in which a function's inputs are nudged


class Answer(NamedTuple):
    """For one output: the shape of each member, and all their values in a row."""

    shapes: list[tuple[int, ...]]
    expected: Expected
    dtypes: Sequence[DType]  # of the members, as the reference gave them


class Reference:
    name: str
    attributes: Sequence[Attribute] = ()  # those that it heeds
    op: Operator | None = None  # if it is a formula
    graph: Graph | None = None
    exact = False
    follows_inputs = True  # whether it can answer for inputs other than the given ones

    def answer(
        self, given: Tensors, attributes: Mapping[str, Any], actual: Results
    ) -> list[Answer]:
        """`actual` tells only how raw golden files are laid out."""
        raise NotImplementedError


def reference_for(subject: Subject, against: Any) -> Reference:
    if against is None:
        against = subject.op if subject.graph else BUILT_IN.get(operator_key(subject.name))
    if against is None:
        raise ArgumentValueError(
            f"{subject.name} has no formula, and no built-in operator has its name; "
            "give the reference with --against (from Python: against=)"
        )
    if isinstance(against, Operator):
        return Formula(against)
    if inspect.isclass(against) and hasattr(against, "Process"):
        raise ArgumentTypeError(f"against is the kernel {against.__name__}; pass its formula")
    return Function(against, subject) if callable(against) else Golden(against)


def in_a_row(arrays: Sequence[Array]) -> Array:
    flat = [np.ravel(array) for array in arrays]
    return flat[0] if len(flat) == 1 else np.concatenate(flat or [np.empty(0)])


def _by_output(per_member: Sequence[Sequence[Array]], count: int) -> Results:
    return [[outputs[index] for outputs in per_member] for index in range(count)]


def _answers(results: Results, explain: Callable[[], list[Tolerance]]) -> list[Answer]:
    explained = cache(explain)

    def tolerance(output: int) -> Tolerance:
        return explained()[output]

    return [
        Answer(
            [array.shape for array in arrays],
            Expected(in_a_row(arrays), partial(tolerance, index)),
            [array.dtype for array in arrays],
        )
        for index, arrays in enumerate(results)
    ]


class Formula(Reference):
    op: Operator
    graph: Graph

    def __init__(self, op: Operator) -> None:
        self.op, self.graph, self.attributes = op, op._graph, op._graph.attributes
        self.name, self.exact = f"{self.graph.name} in float64", only_rounds(self.graph)

    def answer(
        self, given: Tensors, attributes: Mapping[str, Any], actual: Results
    ) -> list[Answer]:
        count = max((len(each) for each in given if isinstance(each, list)), default=1)
        lists = [each if isinstance(each, list) else [each] * count for each in given]
        settings = pick(self.attributes, attributes)
        graph = graph_of(self.op, [group[0] if group else 0.0 for group in lists], settings)
        values = graph.bind(settings)
        present = [group for each, group in zip(given, lists, strict=True) if each is not None]
        calls.Call(graph, False, tuple(given), present, {}, (), False).check(values)
        evaluations = [Evaluation(graph, arrays, values) for arrays in zip(*present, strict=True)]

        def each(method: Callable[[Evaluation], list[Array]]) -> Results:
            return _by_output(list(map(method, evaluations)), len(graph.outputs))

        @cache
        def intervals(may_overflow: bool) -> list[Interval]:
            found = [evaluation.intervals(may_overflow) for evaluation in evaluations]
            outputs = zip(*found, strict=True)
            return [Interval(*map(in_a_row, zip(*output, strict=True))) for output in outputs]

        def with_overflow(output: int) -> Interval:
            return intervals(True)[output]

        def explain() -> list[Tolerance]:
            return [
                Tolerance(in_a_row(own), intervals(False)[index], partial(with_overflow, index))
                for index, own in enumerate(each(Evaluation.rounded))
            ]

        return _answers(each(Evaluation.exact), explain)


class Function(Reference):
    """Is called in float64, with PyTorch tensors if NumPy arrays do not suit it."""

    def __init__(self, function: Callable[..., Any], subject: Subject) -> None:
        self.name = getattr(function, "__name__", repr(function))
        self._function = function
        self._formula = Formula(subject.op) if subject.graph else None
        self._wants_torch: bool | None = None  # settled by the first call that succeeds
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # native code: try it with every attribute
            parameters = [inspect.Parameter("all", inspect.Parameter.VAR_KEYWORD)]
        spelled = {attribute_key(each.name): each.name for each in parameters}
        if "axis" in spelled and not any(each.name == "axis" for each in subject.attributes):
            spelled.setdefault("dim", spelled["axis"])  # NumPy's word for it
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self._keywords = {
            each.name: spelled.get(attribute_key(each.name), each.name)
            for each in subject.attributes
            if takes_any or attribute_key(each.name) in spelled
        }
        self.attributes = [each for each in subject.attributes if each.name in self._keywords]
        # Tensors that follow an attribute, as in scatter(data, dim, index), must be passed by name.
        names, taken = [each.name for each in parameters], set(self._keywords.values())
        self._first_attribute = next((at for at, n in enumerate(names) if n in taken), None)
        self._tensor_names = [name for name in names if name not in taken]

    def answer(
        self, given: Tensors, attributes: Mapping[str, Any], actual: Results
    ) -> list[Answer]:
        values = {
            each.name: each.default for each in self.attributes if each.default is not REQUIRED
        }
        values |= pick(self.attributes, attributes)
        keywords = {self._keywords[name]: value for name, value in values.items()}
        if any(array.dtype != dtypes.float64 for each in given for array in members(each)):
            keywords = {
                name: float(narrow(np.array(value), dtypes.float32))
                if type(value) is float
                else value
                for name, value in keywords.items()
            }

        def call(convert: Callable[[Array], Array]) -> Results:
            def floats(array: Array) -> Array:
                return np.array(convert(array) if array.dtype in dtypes.FLOATS else array)

            return self._call(for_each(floats, given), keywords)

        def flat(convert: Callable[[Array], Array]) -> list[Array]:
            return [wide(in_a_row(arrays)) for arrays in call(convert)]

        def nudged(pattern: int, sign: int) -> list[Array]:
            """Pattern 0 moves all inputs one way. The others mix ways, which shows cancellation."""
            rng = np.random.default_rng(pattern)

            def nudge(array: Array) -> Array:
                ways = rng.choice([-1.0, 1.0], array.shape) if pattern else 1.0
                return np.asarray(wide(array) * (1 + sign * _NUDGE * ways))

            return flat(nudge)

        def explain() -> list[Tolerance]:
            try:
                narrowed = flat(lambda array: narrow(array, dtypes.float32))
                moved = [nudged(pattern, sign) for pattern in range(_PATTERNS) for sign in (1, -1)]
            except Unusable:
                return [Tolerance()] * len(results)
            return [
                _tolerance_of(wide(exact), own, others)
                if dtypes.is_float((exact := in_a_row(arrays)).dtype)
                else _integer_tolerance([own, *others], partial(may_round, index))
                for index, (arrays, own, *others) in enumerate(
                    zip(results, narrowed, *moved, strict=True)
                )
            ]

        def may_round(output: int) -> Any:
            """The subject's formula knows which values are computed, and which are exact ties."""
            if self._formula is None:
                return True
            answer = self._formula.answer(given, attributes, actual)[output]
            low, high, _ = answer.expected.tolerance.interval or Interval.point(0)
            return low != high

        results = call(wide)
        return _answers(results, explain)

    def _call(self, arrays: list[Any], keywords: dict[str, Any]) -> Results:
        causes = []
        # Both ways may work and yet differ, as x.var() does, so it keeps to one.
        ways = [False, True] if "torch" in sys.modules else [False]
        for with_torch in ways if self._wants_torch is None else [self._wants_torch]:
            try:
                with np.errstate(all="ignore"):
                    args = for_each(tensors.to_torch, arrays) if with_torch else arrays
                    first = args[: self._first_attribute]
                    late = dict(list(zip(self._tensor_names, args, strict=False))[len(first) :])
                    first = first if late else args
                    returned = as_results(self._function(*first, **late, **keywords))
            except Exception as error:  # the user's code, which may raise anything
                cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
                causes.append(f"{cause} (given {'tensors' if with_torch else 'arrays'})")
            else:
                self._wants_torch = with_torch
                return [
                    [_array(f"the result of {self.name}", r) for r in each] for each in returned
                ]
        raise Unusable(f"the reference raises {'; '.join(causes)}")


def _tolerance_of(exact: Array, own: Array, moved: Sequence[Array]) -> Tolerance:
    """From a function's results in float32, and for inputs `moved` each way in turn."""
    with np.errstate(all="ignore"):
        # The smaller side of each pair, lest a jump excuse a wrong tie.
        pairs = zip(moved[::2], moved[1::2], strict=True)
        gaps = [np.minimum(abs(up - exact), abs(down - exact)) for up, down in pairs]
        radius = np.nan_to_num(np.fmax.reduce(gaps))
        # An infinity or a NaN may hang on the last digit of a factor near zero.
        is_number = np.isfinite(exact)
        low = np.where(is_number, exact - radius, np.fmin.reduce([exact, *moved]))
        high = np.where(is_number, exact + radius, np.fmax.reduce([exact, *moved]))
        is_lost = is_number & ~(abs(own - exact) <= abs(exact) / 2)
    interval = Interval(low, high, ~is_number & (np.isnan(own) | (low < high)))
    # A function's steps cannot be seen. If it loses any result in float32, then another order of
    # the same steps may overflow for others.
    with_overflow = interval._replace(may_be_nan=interval.may_be_nan | is_lost.any())
    return Tolerance(own, interval, lambda: with_overflow)


def _integer_tolerance(moved: Sequence[Array], may_round: Callable[[], Any]) -> Tolerance:
    """An integer or a mask that comes from floats may be that of a slightly different float."""
    low, high = np.min(moved, axis=0), np.max(moved, axis=0)
    if not np.any(low < high):
        return Tolerance()
    return Tolerance(interval=Interval(low, np.where(may_round(), high, low)))


def _array(name: str, value: Any) -> Array:
    array = tensors.as_array(name, value.detach() if tensors.is_torch(value) else value)
    dtypes.check_supported(name, array.dtype)
    return array.astype(dtypes.native(array.dtype), copy=False)


class Golden(Reference):
    """Tensors, or files of them, in the order of the outputs."""

    follows_inputs = False

    def __init__(self, sources: Any) -> None:
        self._sources = [each for group in as_results(sources) for each in group]
        files = [os.fspath(each) for each in self._sources if isinstance(each, str | os.PathLike)]
        self.name = ", ".join(files) or "the golden tensors"

    def answer(
        self, given: Tensors, attributes: Mapping[str, Any], actual: Results
    ) -> list[Answer]:
        layout = [array for arrays in actual for array in arrays]
        found: list[Array] = []
        for source in self._sources:
            if not isinstance(source, str | os.PathLike):
                found.append(_array("against", source))
            elif len(found) < len(layout):
                read = _read_golden(Path(source), layout[len(found)])
                found += [_array(str(source), array) for array in read]
            else:
                raise FileError(f"{source} is one golden file too many; give one for each result")
        if len(found) != len(layout):
            raise ShapeError(
                f"{self.name} holds {len(found)} tensors, but there are {len(layout)} results; "
                "give one for each, in order"
            )
        rest = iter(found)
        results = [[next(rest) for _ in arrays] for arrays in actual]
        return _answers(results, lambda: [Tolerance()] * len(results))


def _read_golden(path: Path, result: Array) -> list[Array]:
    try:
        return list(read_tensors(path, result.dtype, result.shape).values())
    except FileError as error:
        fix = "a raw golden file has the result's dtype and shape"
        raise FileError(str(error).replace("check --dtype and --shape", fix)) from None
