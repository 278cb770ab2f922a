"""Tracing: run a formula on stand-ins, and keep the graph for every call that it serves.

Each trace is cached under the questions that it asked of its call (dtypes, ranks, the values of
attributes) and the answers that it got. A later call is asked the same questions, and reuses the
graph if it gives the same answers and its sizes meet the graph's guards.
"""

import inspect
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple

from tilewright.errors import FormulaError, ShapeError
from tilewright.ir import marks
from tilewright.ir.attributes import REQUIRED, Attribute, Kind, infer_attributes, value_node
from tilewright.ir.graph import Graph, RankRequirement
from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import ZERO, make, substitute
from tilewright.lang import recorder
from tilewright.lang.expr import Expr, as_number
from tilewright.lang.inlining import inline
from tilewright.lang.mistakes import explain, located
from tilewright.lang.recorder import MAX_NODES, Facts, Recorder
from tilewright.lang.source import MAX_TRACES, Source

Function = Callable[..., Any]


def source_of(formula: Function, outputs: tuple[str, ...], gradient: Source | None) -> Source:
    """`outputs` names the results, if the author has. Nothing is traced yet."""
    tracer = _Tracer(formula, outputs, gradient)
    optional = frozenset(tracer.optional)
    return Source(formula.__name__, tracer.tensors, optional, tracer.defaults, tracer.graph_for)


class _Questions(NamedTuple):
    """What one trace asked of its call."""

    reads_types: bool
    ranked: tuple[str, ...]  # the tensors whose rank it needed
    fixed: tuple[str, ...]


class _Tracer:
    def __init__(
        self, formula: Function, outputs: tuple[str, ...], gradient: Source | None
    ) -> None:
        self._formula, self._outputs, self._gradient = formula, outputs, gradient
        self.tensors, self.optional, self.defaults = _parameters(formula)
        self._questions: dict[_Questions, None] = {}
        self._graphs: dict[Hashable, list[Graph]] = {}  # several, if they have guards

    def graph_for(self, facts: Facts) -> Graph:
        """The graph that serves a call.

        An attribute that is None needs care, because a stand-in cannot intercept `is None`. The
        formula is traced with a stand-in first (`symbolic`), and that serves if the attribute is
        axes, for which None means all: one graph must serve every `dim`. Otherwise it is traced
        again with None itself (`literal`).
        """
        nones = facts.absent.intersection(self.defaults)
        left_out = facts.absent.intersection(self.optional)
        try:
            symbolic = self._cached(facts._replace(absent=left_out))
        except FormulaError:
            if not nones:
                raise
            return self._cached(facts)
        nones -= {each.name for each in symbolic.attributes if each.kind is Kind.AXES}
        if not nones:
            return symbolic
        try:
            literal = self._cached(facts._replace(absent=left_out | nones))
        except FormulaError:
            return symbolic  # binding the call will say what to pass instead of None
        unused = {each.name for each in symbolic.attributes if each.kind is Kind.UNUSED}
        makes_no_difference = nones <= unused and literal.marked == symbolic.marked
        return symbolic if makes_no_difference else literal

    def _cached(self, facts: Facts) -> Graph:
        for questions in tuple(self._questions):
            if not facts.absent.isdisjoint(questions.ranked):
                continue
            for graph in self._graphs.get(self._answers(questions, facts), ()):
                if facts.meet(graph.guards):
                    return graph
        record = Recorder(facts)
        graph = self._trace(record)
        if sum(map(len, self._graphs.values())) >= MAX_TRACES:
            self._graphs.clear()
        ranked = tuple(node.value for node in record.ranks if node.op is Op.INPUT)
        questions = _Questions(record.reads_types, ranked, tuple(record.fixed))
        self._questions[questions] = None
        self._graphs.setdefault(self._answers(questions, facts), []).append(graph)
        return graph

    def _answers(self, questions: _Questions, facts: Facts) -> Hashable:
        types: Hashable = None
        if questions.reads_types:
            tensors, floats = facts.types()
            types = tuple(map(tensors.get, self.tensors)), floats
        # repr tells 1 from True, and [1] from [1.0].
        values = tuple(repr(facts.value(name)) for name in questions.fixed)
        return questions, facts.absent, types, tuple(map(facts.rank, questions.ranked)), values

    def _trace(self, record: Recorder) -> Graph:
        def stand_in(op: Op, name: str) -> Expr | None:
            return None if name in record.facts.absent else Expr(intern(op, value=name))

        tensors = [stand_in(Op.INPUT, name) for name in self.tensors]
        attributes = {name: stand_in(Op.ATTRIBUTE, name) for name in self.defaults}
        record.fixed |= dict.fromkeys(record.facts.absent.intersection(attributes))
        token = recorder.active.set(record)
        try:
            result = self._formula(*tensors, **attributes)
            marked = _results(result, self._outputs)
            if self._gradient is not None:
                marked = _with_gradient(marked, self._gradient, tensors, attributes)
            return self._graph(record, marked, isinstance(result, tuple | list))
        except FormulaError as error:
            raise (error if error.file else located(error, self._formula)) from None
        except ShapeError as error:  # the call's fault, and not the formula's
            raise ShapeError(f"{self._formula.__name__}: {error}") from None
        except Exception as error:
            # A size that fails a requirement is the likelier cause, as with too few chunks.
            for requirement in record.size_requirements:
                if not record.facts.meet([requirement]):
                    problem = f"{self._formula.__name__} cannot use these shapes"
                    raise ShapeError(f"{problem}; {requirement.message}") from None
            raise located(explain(error), self._formula, error) from error
        finally:
            recorder.active.reset(token)

    def _graph(self, record: Recorder, marked: tuple[Node, ...], returns_tuple: bool) -> Graph:
        inputs = tuple(name for name in self.tensors if name not in record.facts.absent)
        # The graph holds only for the ranks that the trace has read.
        ranks = record.rank_requirements + [
            RankRequirement(node, (rank,))
            for node, rank in record.ranks.items()
            if node.op is Op.INPUT
        ]
        sized, guards = (dict.fromkeys(each) for each in (record.size_requirements, record.guards))
        tested = [each[0] for each in (*record.requirements, *ranks, *sized, *guards)]
        _check_nodes(list(marks.strip([*marked, *tested])), inputs, self.defaults)
        for name in self.optional.intersection(self._outputs).difference(inputs):
            raise FormulaError(
                f"a result is written into {name}, which is left out", f"pass {name}"
            )
        attributes = infer_attributes(self.defaults, [*marked, *tested])
        # An attribute that Python has read is a constant in the rest of the formula too.
        leaves = {
            each.node: value_node(each.parse(record.fixed[each.name]))
            for each in attributes
            if each.name in record.fixed
        }
        marked = substitute(marked, leaves)
        written = marks.strip(substitute(record.sites, leaves))

        def as_traced(attribute: Attribute) -> Attribute:
            if attribute.name not in record.fixed:
                return attribute
            value = record.fixed[attribute.name]
            return Attribute(attribute.name, Kind.FIXED, attribute.default, traced=value)

        return Graph(
            self._formula.__name__,
            inputs,
            attributes=tuple(map(as_traced, attributes)),
            outputs=marks.strip(marked),
            returns_tuple=returns_tuple,
            requirements=tuple(_filled(each, leaves) for each in record.requirements),
            rank_requirements=tuple(_filled(each, leaves) for each in ranks),
            marked=marked,
            output_names=self._outputs,
            needs_float=record.needs_float,
            sites=dict(zip(written, record.sites.values(), strict=True)),
            size_requirements=tuple(_filled(each, leaves) for each in sized),
            guards=tuple(_filled(each, leaves) for each in guards),
        )


def _filled(requirement: Any, leaves: dict[Node, Node]) -> Any:
    """A `Requirement` or a `RankRequirement`, with `leaves` substituted in its node."""
    tested, rest = requirement
    return type(requirement)(*marks.strip(substitute([tested], leaves)), rest)


def _parameters(formula: Function) -> tuple[tuple[str, ...], set[str], dict[str, Any]]:
    """The names of the tensors, those that are optional, and the attributes with their defaults."""
    tensors, optional, attributes = [], set(), {}
    for name, parameter in inspect.signature(formula).parameters.items():
        if name == "out":
            problem = "a parameter is named 'out', which callers use for the result", "rename it"
        elif parameter.kind is parameter.KEYWORD_ONLY:
            attributes[name] = parameter.default
            continue
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            problem = f"the formula takes {parameter}", "name each one; for lists use tw.foreach"
        elif parameter.default is REQUIRED or parameter.default is None:
            tensors.append(name)
            if parameter.default is None:
                optional.add(name)
            continue
        else:
            problem = (
                f"{name!r} has a default other than None, but positional parameters are tensors",
                f"make it an attribute with a star before it: (..., *, {parameter})",
            )
        raise located(FormulaError(*problem), formula)
    if len(tensors) == len(optional):
        problem = "the formula takes no tensor that it requires", "add a positional parameter"
        raise located(FormulaError(*problem), formula)
    return tuple(tensors), optional, attributes


def _results(returned: Any, names: Sequence[str]) -> tuple[Node, ...]:
    results = returned if isinstance(returned, tuple | list) else [returned]
    if not results or not all(isinstance(r, Expr) and not r.node.uniform for r in results):
        raise FormulaError(
            f"the formula returns {returned!r}, which does not come from its tensors",
            "return an expression of the positional parameters, or a tuple of them",
        )
    if names and len(names) != len(results):
        raise FormulaError(
            f"the formula returns {len(results)} results, but outputs={tuple(names)} names "
            f"{len(names)}",
            "give each result one name",
        )
    return tuple(map(as_number, results))


def _with_gradient(
    results: tuple[Node, ...],
    rule: Source,
    tensors: list[Expr | None],
    attributes: dict[str, Expr | None],
) -> tuple[Node, ...]:
    """Each result, marked with the gradients that `rule` gives when only that result has one."""
    given = [tensor.node for tensor in tensors if tensor is not None]
    if len(rule.tensors) != len(results) + len(tensors):
        raise FormulaError(
            f"the gradient {rule.name} takes {len(rule.tensors)} tensors",
            f"make it take {len(results) + len(tensors)}: a gradient for each result, then the "
            "formula's tensors",
        )
    shared = {name: attributes[name] for name in rule.defaults if name in attributes}
    marked = []
    for index, result in enumerate(results):
        incoming = [make(Op.FIT, ZERO, other) for other in results]
        incoming[index] = marks.INCOMING_GRADIENT
        typed_as = dict(zip(incoming, results, strict=True))
        found = inline(rule, [*map(Expr, incoming), *tensors], shared, typed_as)
        gradients = [each.node for each in (found if isinstance(found, tuple) else [found])]
        if len(gradients) != len(given):
            raise FormulaError(
                f"the gradient {rule.name} gives {len(gradients)} results for {len(given)} tensors",
                "give one for each tensor that is not left out",
            )
        marked.append(marks.mark(result, given, gradients))
    return tuple(marked)


def _check_nodes(roots: list[Node], inputs: Sequence[str], attributes: Collection[str]) -> None:
    """Refuse a graph that is too long, or that uses a stand-in left over from another trace."""
    nodes = walk(roots)
    if len(nodes) > MAX_NODES:
        raise recorder.too_long(len(nodes))
    own = {Op.INPUT: inputs, Op.ATTRIBUTE: attributes}
    for node in nodes:
        if node.op in own and node.value not in own[node.op]:
            raise FormulaError(
                f"the formula uses {node.value!r} of another formula", "pass it as a parameter"
            )
