"""Folding, with known and with symbolic sizes. NumPy runs the steps, and PyTorch the formula."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests import random_movement
from tests.movement import EXAMPLES, assert_matches, listed, tensors_for
from tilewright.ir import movement_meanings, sizes
from tilewright.ir.dtypes import type_of
from tilewright.ir.evaluate import evaluate_node
from tilewright.ir.movement_meanings import Move
from tilewright.ir.nodes import Op, intern, walk
from tilewright.ir.placing import place
from tilewright.ir.results import specialised_results
from tilewright.ir.shapes import check_sizes, infer_shapes
from tilewright.ir.simplify import substitute
from tilewright.ir.sizing import Sizing
from tilewright.schedule.folding import fold
from tilewright.schedule.steps import Fused, Scatter, Sort
from tilewright.schedule.windows import Window


class Program:
    """`knows` is "all" of the sizes, an "example" of them, or "nothing"."""

    def __init__(self, op, tensors, knows):
        self.graph = graph = op._formula.graph_for(op._formula.signature.sort(tensors, {}))
        self.symbols = {
            name: tuple(sizes.symbol(Op.INPUT, name, axis) for axis in range(each.ndim))
            for name, each in zip(graph.inputs, tensors, strict=True)
        }
        shapes = dict(self.symbols)
        if knows == "all":
            shapes = {name: each.shape for name, each in zip(shapes, tensors, strict=True)}
        self.sizing = Sizing({}, self.leaves(tensors) if knows == "example" else None)
        check_sizes(graph, {}, shapes, self.sizing)
        typed = specialised_results(graph, list(map(type_of, tensors)), {})
        roots, self.numbers = place(typed, shapes, self.sizing)
        leaves = [node for node in walk(roots) if node.op is Op.INPUT]
        numbered = {n: intern(Op.INPUT, (), graph.inputs.index(n.value), n.dtype) for n in leaves}
        roots = substitute(roots, numbered)
        found = infer_shapes(roots, dict(enumerate(shapes.values())), sizing=self.sizing)
        kinds = [*zip((t.dtype for t in tensors), shapes.values(), strict=True)]
        kinds += [(root.dtype, found[root]) for root in roots]
        self.whole = [Window.dense(number, *kind) for number, kind in enumerate(kinds)]
        inputs, results = self.whole[: len(tensors)], self.whole[len(tensors) :]
        self.folded = fold(roots, inputs, results, self.sizing)

    def leaves(self, tensors):
        pairs = zip(self.symbols.values(), tensors, strict=True)
        return {s: n for symbols, t in pairs for s, n in zip(symbols, t.shape, strict=True)}

    def serves(self, tensors):
        conditions = [*self.sizing.assumptions, *self.sizing.checks]
        return all(sizes.value_for(each, self.leaves(tensors)) for each in conditions)

    def run(self, tensors):
        self._leaves = self.leaves(tensors)
        self._memory = {number: each.ravel() for number, each in enumerate(tensors)}
        for window in [*self.whole[len(tensors) :], *self.folded.temporaries.values()]:
            self._memory[window.tensor] = np.full(
                self._value(window.shape), 77, window.dtype
            ).ravel()
        for step in self.folded.steps:
            for window, value in self._results(step).items():
                if window is not None:
                    at = self._offsets(window)
                    assert np.shape(value) == at.shape
                    self._memory[self.folded.windows[window].tensor][at] = value
        return tuple(self._load(w.tensor) for w in self.whole[len(tensors) :])

    def _value(self, size):
        if isinstance(size, tuple):
            return tuple(map(self._value, size))
        return sizes.value_for(size, self._leaves)

    def _offsets(self, number):
        shape, strides, offset = self._value(self.folded.windows[number][2:5])
        steps = zip(np.indices(shape), strides, strict=True)
        return np.asarray(offset + sum(at * stride for at, stride in steps))

    def _load(self, number, index=0):
        window, at = self.folded.windows[number], self._offsets(number)
        at = at + index * self._value(window.indexed.stride if window.indexed else 0)
        assert (at >= 0).all()
        return at.astype(window.dtype) if window.tensor is None else self._memory[window.tensor][at]

    def _results(self, step):
        if isinstance(step, Fused):
            values = {}
            for node in walk(step.roots.values()):
                values[node] = self._node(node, [values[arg] for arg in node.args])
            return {window: values[root] for window, root in step.roots.items()}
        source = self._load(step.source)
        move = Move(source.ndim, step.axis, step[0])
        if isinstance(step, Scatter):
            operands = self._load(step.target), source, self._load(step.positions)
            return {step.target: movement_meanings.scatter(move, *operands)}
        if isinstance(step, Sort):
            count = self._offsets(step.windows[-1]).shape[step.axis]
            found = movement_meanings.argsort(move, source, count)
        else:
            found = step.op.row.meaning(move, source)
        if step[0] is Op.CUMSUM:
            return {step.values: found}
        return {step.indices: found, step.values: np.take_along_axis(source, found, step.axis)}

    def _node(self, node, args):
        if node.op is Op.TAKE:
            return self._load(node.args[0].value, args[1])
        if node.op is Op.INPUT:
            return self._load(node.value)
        if node.op is Op.FIT:
            value = np.asarray(args[0])
            common = np.broadcast_shapes(value.shape, args[1].shape)
            return torch.tensor(value).expand(common).sum_to_size(args[1].shape).numpy()
        return evaluate_node(node, args, {n: self._value(s) for n, s in self.numbers.items()})


@pytest.mark.parametrize("knows", ["example", "nothing"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_symbolic_sizes(name, knows):
    example = EXAMPLES[name]
    tensors = tensors_for(example)
    program = Program(tw.operator(example.formula), tensors, knows)
    assert program.serves(tensors)
    assert_matches(example, tensors, program.run(tensors))


@pytest.mark.parametrize("knows", ["all", "example"])
@pytest.mark.parametrize("name", ["swiglu", "rotary", "interleaved", "group norm", "row scale"])
def test_one_step_with_no_temporary(name, knows):
    folded = Program(tw.operator(EXAMPLES[name].formula), tensors_for(EXAMPLES[name]), knows).folded
    assert (len(folded.steps), folded.temporaries) == (1, {})


@pytest.mark.parametrize("first", [0, pytest.param(40, marks=pytest.mark.slow)])
def test_random_formulas_at_two_shapes(first):
    for seed in range(first, 40 + 10 * first):
        example, knows = random_movement.example(seed), ["all", "example", "nothing"][seed % 3]
        (shape,) = example.shapes
        calls = [[random_movement.small_integers(s)] for s in (shape, (3, 1, 6)[-len(shape) :])]
        program = Program(tw.operator(example.formula), calls[0], knows)
        for tensors in calls[: 1 if knows == "all" else 2]:
            if tensors is calls[0] or knows == "nothing" or program.serves(tensors):
                assert program.serves(tensors), seed
                expected = example.reference(torch.from_numpy(tensors[0]))
                for found, wanted in zip(program.run(tensors), listed(expected), strict=True):
                    np.testing.assert_array_equal(
                        found, wanted.numpy(), f"seed {seed}", strict=True
                    )
