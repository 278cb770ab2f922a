"""The cases that break kernels, for any operator: awkward lengths, values and attributes.

Each public method of `_Generator` varies one thing and keeps the rest ordinary, so the number of
cases is a sum and not a product. It asks for plain shapes, and `CaseMaker` bends them to ones that
the formula takes.
"""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT
from tilewright.ascend.program.program import LIST_LIMIT
from tilewright.errors import ArgumentValueError, SanitizerError
from tilewright.files.cases.values import Values
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Attribute, Kind
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import MOVEMENTS, REDUCTIONS, walk
from tilewright.ir.shapes import Shape
from tilewright.verify.cases.boundaries import Measure, find_boundaries
from tilewright.verify.cases.case import Case
from tilewright.verify.cases.large import largest_length
from tilewright.verify.cases.maker import CaseMaker, Changes, Settings
from tilewright.verify.cases.options import NOT_PICKED, CaseOptions
from tilewright.verify.cases.recipes import HUGE, ORDINARY, RECIPES, UNIT, Ties
from tilewright.verify.cases.settings import FLOATS, INTEGERS, SIZES, candidates
from tilewright.verify.columns import Columns, size_attributes
from tilewright.verify.judge.comparison import REFUSALS, Comparison
from tilewright.verify.subject import Tensors, pick
from tilewright.verify.targets import CoreTarget

Family = Callable[[int], Shape]  # places a length in a shape, as in (3, n)

_MAX_REPEATS = 255  # of one vector instruction
_LONG = 70_001  # past 16-bit counts, and enough for several CPU threads
_LONGEST = 1 << 21  # elements, in the search for boundaries
_VERY_LARGE = 1 << 24, 1 << 22, 1 << 22  # elements, in the first layouts
_FIRST_PROBE = 1 << 15  # elements
_FEW = 3  # rows or columns beside a long axis
# Prime lengths, which leave a tail in every tiling. 1,031 groups are enough to show a bias.
_BULK, _BULK_GROUPS, _SHORT_GROUP = 4099, 1031, 5
_SECOND_MEMBER = (7,)  # of a list
_ROOM_TO_ROUND = 0.9  # of the elements allowed, as a formula may need sizes rounded up
_MODERATE = 8  # the first so many of the numbers for an attribute are not extreme
_USUAL = 3  # the place among them of the one that a required attribute gets
# The recipes for each mixture of dtypes, and for attributes other than the first ones.
_FOR_EACH_COLUMN = ("both signs", "every magnitude", "special values")
_TELLING = ("both signs", "ties", "huge values", "tiny values", "special values", "small values")


def generate(comparison: Comparison, options: CaseOptions) -> list[Case]:
    generator = _Generator(comparison, options)
    generator.maker.learn_rule(generator.base)
    parts = [generator.values(), generator.attributes(), generator.columns()]
    parts += [generator.optional_inputs()]
    if not options.shapes:
        parts += [generator.lengths(), generator.structures(), generator.boundaries()]
        parts += [generator.very_large()]
    cases = {repr((c.inputs, c.attributes)): c for c in itertools.chain(*parts) if c is not None}
    if not cases and generator.maker.refusal:
        raise generator.maker.refusal
    return [
        options.capped(case if options.picks(case.name) else replace(case, skip=NOT_PICKED))
        for case in cases.values()
    ]


class _Generator:
    def __init__(self, comparison: Comparison, options: CaseOptions) -> None:
        self.comparison, self.subject, self.options = comparison, comparison.subject, options
        if len(options.shapes) not in (0, 1, len(self.subject.inputs)):
            raise ArgumentValueError(
                f"{len(options.shapes)} shapes are given, but {self.subject.name} takes "
                f"{', '.join(self.subject.inputs)}; give one for all, or one each"
            )
        self.dtypes = list(options.dtypes or self.subject.dtypes)
        # Cases that go through the dtypes in turn should use those that every target takes.
        self.common_dtypes = [d for d in self.dtypes if d != dtypes.float64] or self.dtypes
        self.floats = [d for d in self.common_dtypes if d in dtypes.FLOATS] or self.common_dtypes
        self.maker = CaseMaker(comparison, options, self.floats[0])
        free = [a for a in comparison.shared_attributes if not pick([a], options.attributes)]
        self._numbers: dict[str, Sequence[float]] = {}
        self.numbers = [each for each in free if each.kind is Kind.NUMBER]
        self.variants = self._variants(free)
        self.base = self.variants[0]
        nodes = [node for graph in comparison.graphs for node in walk(graph.outputs)]
        self.may_reduce = not nodes or any(node.op in REDUCTIONS | MOVEMENTS for node in nodes)

    # The kinds of cases. One that the formulas do not allow is None. No name has a comma, at
    # which --case would split it.

    def values(self) -> Iterator[Case | None]:
        for settings, dtype in itertools.product(self.variants, self.dtypes):
            for name in RECIPES if settings is self.base else _TELLING:
                yield self._bulk(name, dtype, settings, RECIPES[name])
        inputs = self.subject.inputs if len(self.subject.inputs) > 1 else ()
        for dtype, chosen in itertools.product(self.dtypes, inputs):
            recipes = [HUGE if name == chosen else UNIT for name in inputs]
            yield self._bulk(f"huge {chosen}", dtype, self.base, *recipes)

    def attributes(self) -> Iterator[Case | None]:
        """Each number at its extremes, alone and with the others chosen at random."""
        rng = np.random.default_rng(self.options.seed)
        turns = itertools.cycle(self.floats)
        for attribute, value in ((a, v) for a in self.numbers for v in self._numbers_for(a)):
            others = {
                each.name: self._numbers_for(each)[int(rng.integers(_MODERATE))]
                for each in self.numbers
            }
            variant = self.variants[rng.integers(len(self.variants))]
            for name, settings in (
                ("both signs", self.base),
                ("ties", self.base),
                ("special values", variant),
                ("values up to 120", variant | others),
            ):
                settings = settings | {attribute.name: value}
                yield self._bulk(name, next(turns), settings, RECIPES[name])

    def columns(self) -> Iterator[Case | None]:
        """Mixed dtypes. Another reference gets fewer, as its integers may wrap otherwise."""
        if self.subject.graph is None or self.options.dtypes:
            return
        is_own = self.comparison.reference.op is self.subject.op
        for column in Columns(self.subject.op).mixed(with_integers=is_own):
            dtype = next(iter(column.values()))
            for name in _FOR_EACH_COLUMN:
                title = f"{name} as {'/'.join(each.name for each in column.values())}"
                yield self._bulk(title, dtype, self.base, RECIPES[name], column=column)

    def optional_inputs(self) -> Iterator[Case | None]:
        """The other cases give them all. These leave out each, and then all."""
        optional = [name for name in self.subject.inputs if name in self.subject.optional]
        for absent in dict.fromkeys([*zip(optional), tuple(optional)] if optional else []):
            for dtype, name in itertools.product(self.dtypes, ("both signs", "special values")):
                title = f"{name} without {'/'.join(absent)}"
                yield self._bulk(
                    title, dtype, self.base, RECIPES[name], column=dict.fromkeys(absent)
                )

    def lengths(self) -> Iterator[Case | None]:
        for settings, family, dtype in self._layouts():
            block, repeat = BLOCK // dtype.itemsize, REPEAT // dtype.itemsize
            lengths = {0: "empty", 1: "one element"}
            lengths |= dict.fromkeys((block - 1, block, block + 1), "around a block")
            lengths |= dict.fromkeys((repeat - 1, repeat, repeat + 1), "around a repeat")
            lengths |= {_MAX_REPEATS * repeat + 1: "past 255 repeats", _LONG: "long"}
            for length, name in lengths.items():
                yield self.maker.case(name, dtype, settings, [[family(length)]], [ORDINARY])

    def structures(self) -> Iterator[Case | None]:
        count = len(self.subject.inputs)
        shapes: dict[str, list[list[Shape]]] = {
            "rank 0": [[()]],
            "rank 4": [[(2, 3, 5, 7)]],
            "ragged rows": [[(67, 259)]],
        }
        if self.subject.lists:
            shapes["an empty list"] = [[]]
            shapes["empty members"] = [[(0,), (5,), (3, 0), (33,), (0,)]]
            shapes["a long list"] = [[(1 + n % 37,) for n in range(LIST_LIMIT + 2)]]
        if count > 1 and self.subject.graph and self.comparison.reference.graph:
            whole: list[Shape] = [(37, 70)]
            row: list[Shape] = [(70,)]
            column: list[Shape] = [(37, 1)]
            shapes["a broadcast row"] = [whole, *[row] * (count - 1)]
            for rows in range(1, min(count - 1, 3)):  # as a layer's weight and bias
                shapes[f"the last {rows} as rows"] = [*[whole] * (count - rows), *[row] * rows]
            shapes["a broadcast column"] = [*[column] * (count - 1), whole]
        turns = itertools.cycle(self.floats)
        for settings in self.variants if self.may_reduce else [self.base]:
            for name, layout in shapes.items():
                yield self.maker.case(name, next(turns), settings, layout, [ORDINARY])

    def boundaries(self) -> Iterator[Case | None]:
        cores = [each for each in self.comparison.targets if isinstance(each, CoreTarget)]
        for target, layout in itertools.product(cores[:1], self._layouts()):
            yield from self._boundaries(target, *layout)

    def very_large(self) -> Iterator[Case | None]:
        """For hand-written kernels, whose counts and offsets may outgrow what holds them."""
        cores = [each for each in self.comparison.targets if isinstance(each, CoreTarget)]
        if self.subject.graph or not cores:
            return
        dtype = dtypes.float32 if dtypes.float32 in self.floats else self.floats[0]
        ways = sorted(self._ways(), key=lambda way: len(way[1](1)))  # the flat one first
        for (settings, family), elements in zip(ways, _VERY_LARGE, strict=False):
            shortest = self._of_length("", dtype, settings, family, 1)
            if shortest is None:
                continue
            width = max(1, shortest.elements)
            measures = self._measures(cores[0], settings, family, dtype)
            if length := largest_length(*measures, _FIRST_PROBE // width, elements // width):
                yield self._of_length("very large", dtype, settings, family, length)

    # Their parts.

    def _variants(self, free: Sequence[Attribute]) -> list[Settings]:
        """The usual attributes, those of further examples, and each other choice, flag or axis."""
        required = {
            each.name: self._numbers_for(each)[_USUAL]
            if each.kind is Kind.NUMBER
            else candidates(each)[0]
            for each in free
            if each.default is REQUIRED and candidates(each)
        }
        examples = [pick(free, each.attributes) for each in self.maker.examples] or [{}]
        base, *others = (required | each | dict(self.options.attributes) for each in examples)
        changed = [
            base | {each.name: value}
            for each in free
            for value in (() if each.kind is Kind.NUMBER else candidates(each))
            if value != base.get(each.name, each.default)
        ]
        return [base, *others, *changed]

    def _numbers_for(self, attribute: Attribute) -> Sequence[float]:
        """Integers if the formula takes no float there, or has none for a tensor."""
        if any(attribute.name in size_attributes(graph) for graph in self.comparison.graphs):
            return SIZES
        if attribute.name not in self._numbers:
            takes_floats = self.floats[0] in dtypes.FLOATS
            if takes_floats and self.subject.graph:
                takes_floats = Columns(self.subject.op).takes_float(attribute.name)
            self._numbers[attribute.name] = FLOATS if takes_floats else INTEGERS
        return self._numbers[attribute.name]

    def _of_length(
        self, name: str, dtype: DType, settings: Settings, family: Family, length: int
    ) -> Case | None:
        return self.maker.case(name, dtype, settings, [[family(length)]], [ORDINARY])

    def _measures(
        self, target: CoreTarget, settings: Settings, family: Family, dtype: DType
    ) -> tuple[Measure, Measure]:
        """The cores that a length takes, and the transfers of the busiest."""

        def measure(ask: Callable[[Tensors, Settings], int], length: int) -> int | None:
            found = self._of_length("", dtype, settings, family, length)
            try:
                return ask(found.stand_ins(), settings) if found else None
            except (*REFUSALS, SanitizerError):  # running that length will tell more
                return None

        # Counting the transfers of loaded C++ simulates it, so go no further than cases may.
        shortest = self._of_length("", dtype, settings, family, 1)
        width = max(1, shortest.elements) if shortest else 1
        limit = max(1, (self.options.max_elements or sys.maxsize) // width)
        transfers = cache(partial(measure, target.transfers))
        return partial(measure, target.cores), lambda length: transfers(min(length, limit))

    def _boundaries(
        self, target: CoreTarget, settings: Settings, family: Family, dtype: DType
    ) -> Iterator[Case | None]:
        def case(length: int, name: str = "") -> Case | None:
            return self._of_length(name, dtype, settings, family, length)

        shortest = case(1)
        width = shortest.elements if shortest else 1
        longest = _LONGEST // width
        wanted = min(longest, (self.options.max_elements or _LONGEST) // width + 1)
        measures = self._measures(target, settings, family, dtype)
        # A third tile is the first to reuse a double buffer. Reductions have too many layouts.
        tiles = 1 if self.may_reduce else 2
        for length, what in find_boundaries(*measures, longest, wanted, tiles).items():
            yield case(length - 1, f"just before {what}")
            yield case(length, f"just enough for {what}")

    def _layouts(self) -> Iterator[tuple[Settings, Family, DType]]:
        """Each way to lay out a length gets one dtype, and each dtype at least one way."""
        ways = self._ways()
        for turn in range(max(len(ways), len(self.common_dtypes)) if ways else 0):
            yield *ways[turn % len(ways)], self.common_dtypes[turn % len(self.common_dtypes)]

    def _ways(self) -> list[tuple[Settings, Family]]:
        """The attributes and shapes that make a kernel walk its tensors in different ways."""
        families: list[Family] = [lambda n: (n,)]
        if self.may_reduce:
            families = [lambda n: (_FEW, n), lambda n: (n, _FEW)]
            families += [lambda n: (n,)] * (not self.comparison.graphs)
        distinct: dict[str, tuple[Settings, Family]] = {}
        for settings, family in itertools.product(self.variants, families):
            shapes = self.maker.fit(settings, (family(7),) * len(self.subject.inputs)) or [()]
            # An example's last input may be a weight, and a gradient's first may be reduced.
            shape = shapes[0 if self.maker.examples else -1]
            groups = self.maker.groups(settings, shape)
            # Rows do not matter to a reduction of everything, but they do to any other.
            key = repr([groups, shape if any(groups) or not groups else None])
            if shape:
                distinct.setdefault(key, (settings, family))
        return list(distinct.values())

    def _bulk(
        self,
        name: str,
        dtype: DType,
        settings: Settings,
        *recipes: Values,
        column: Changes | None = None,
    ) -> Case | None:
        """Enough results for a mean to show a bias: short groups, where there are reductions."""
        shape: Shape = (_BULK,)
        if self.may_reduce:
            options = (_BULK_GROUPS, _SHORT_GROUP), (_SHORT_GROUP, _BULK_GROUPS)
            shape = max(options, key=lambda s: sum(map(math.prod, self.maker.groups(settings, s))))
        # A result may jump where a value equals an attribute, such as a threshold.
        numbers = {each.name: each.default for each in self.numbers} | settings
        marks = Ties(
            tuple(v for v in numbers.values() if isinstance(v, float) and 0 < abs(v) < 1e4)
        )
        chosen = [marks if isinstance(recipe, Ties) else recipe for recipe in recipes]

        def of_shape(shape: Shape) -> Case | None:
            shape = self.maker.rule.rounded(shape)  # the cases of lengths show what is refused
            layout = [[tuple(each)] for each in self.options.shapes] or [[shape, _SECOND_MEMBER]]
            return self.maker.case(name, dtype, settings, layout, chosen, column)

        case, most = of_shape(shape), self.options.max_elements
        if case is None or most is None or case.elements <= most:
            return case
        # Most values, attributes and dtypes are tried in no other case, so it is cut to fit.
        length = int(max(shape) * _ROOM_TO_ROUND * most / case.elements) | 1
        shorter = of_shape(tuple(length if size == max(shape) else size for size in shape))
        return shorter if shorter and shorter.elements <= most else case
