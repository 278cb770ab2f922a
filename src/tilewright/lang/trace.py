"""Tracing: run a formula once on stand-ins, and keep the graph."""

import inspect
import linecache
import sysconfig
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tilewright.errors import Error, FormulaError
from tilewright.ir import marks
from tilewright.ir.attributes import REQUIRED, Kind, infer_attributes, value_node
from tilewright.ir.graph import Graph, RankRequirement, Requirement
from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import ZERO, make, substitute
from tilewright.lang import branching
from tilewright.lang.expr import Expr, as_number
from tilewright.lang.reductions import as_axes

MAX_NODES = 2000  # compile time grows faster than the formula
Formula = Callable[..., Any]


def parameters(formula: Formula) -> tuple[tuple[str, ...], dict[str, Any]]:
    """The names of the tensors, and the attributes with their defaults."""
    tensors, attributes = [], {}
    for name, parameter in inspect.signature(formula).parameters.items():
        if name == "out":
            problem = "a parameter is named 'out', which callers use for the result", "rename it"
        elif parameter.kind is parameter.KEYWORD_ONLY:
            attributes[name] = parameter.default
            continue
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            problem = f"the formula takes {parameter}", "name each one; for lists use tw.foreach"
        elif parameter.default is not REQUIRED:
            problem = (
                f"{name!r} has a default, but positional parameters are tensors",
                f"make it an attribute with a star before it: (..., *, {parameter})",
            )
        else:
            tensors.append(name)
            continue
        raise _located(FormulaError(*problem), formula)
    if not tensors:
        raise _located(FormulaError("the formula takes no tensor", "add a parameter"), formula)
    return tuple(tensors), attributes


def trace(formula: Formula, name: str, gradient: Graph | None = None) -> Graph:
    tensors, defaults = parameters(formula)
    stand_ins = [Expr(intern(Op.INPUT, value=tensor)) for tensor in tensors]
    symbols = {attribute: Expr(intern(Op.ATTRIBUTE, value=attribute)) for attribute in defaults}
    required: list[Requirement | RankRequirement] = []
    token = branching.collected.set(required)
    try:
        result = formula(*stand_ins, **symbols)
        marked = _outputs(result)
        if gradient is not None:
            marked = _with_gradient(marked, gradient, stand_ins, symbols)
        outputs, conditions = marks.strip(marked), [requirement[0] for requirement in required]
        _check_graph([*outputs, *conditions], {e.node for e in (*stand_ins, *symbols.values())})
        attributes = infer_attributes(defaults, [*marked, *conditions])
    except FormulaError as error:
        raise (error if error.file else _located(error, formula)) from None
    except Exception as error:
        raise _located(_explain(error), formula, error) from error
    finally:
        branching.collected.reset(token)
    return Graph(
        name,
        tensors,
        attributes,
        outputs,
        returns_tuple=isinstance(result, tuple | list),
        requirements=tuple(r for r in required if isinstance(r, Requirement)),
        rank_requirements=tuple(r for r in required if isinstance(r, RankRequirement)),
        marked=marked,
    )


def _with_gradient(
    results: tuple[Node, ...], rule: Graph, tensors: list[Expr], symbols: dict[str, Expr]
) -> tuple[Node, ...]:
    if (len(rule.inputs), len(rule.outputs)) != (len(results) + len(tensors), len(tensors)):
        raise FormulaError(
            f"the gradient {rule.name} takes {len(rule.inputs)} tensors and gives "
            f"{len(rule.outputs)}",
            f"make it take {len(results) + len(tensors)} (a gradient for each result, then the "
            f"formula's tensors) and give {len(tensors)}",
        )
    shared = {a.name: symbols[a.name] for a in rule.attributes if a.name in symbols}
    number, marked = marks.unused_number(rule.marked), []
    for index, result in enumerate(results):
        incoming = [make(Op.FIT, ZERO, other) for other in results]
        incoming[index] = marks.placeholder(number)
        found = inline(rule, [*map(Expr, incoming), *tensors], shared, None)
        gradients = [each.node for each in (found if rule.returns_tuple else [found])]
        marked.append(marks.mark(result, [tensor.node for tensor in tensors], gradients, number))
    return tuple(marked)


def inline(graph: Graph, tensors: Sequence[Any], given: Mapping[str, Any], out: Any) -> Any:
    """Call an operator from within another formula."""
    if out is not None:
        raise FormulaError("out= is used inside a formula", "use the value that the call returns")
    leaves = dict(zip(graph.input_nodes, map(as_number, tensors), strict=True))
    graph.check_names(given)
    for attribute in graph.attributes:
        value = given.get(attribute.name, attribute.default)
        if not isinstance(value, Expr):
            leaves[attribute.node] = value_node(attribute.parse(value))
        elif attribute.kind is Kind.AXES:
            leaves[attribute.node] = as_axes(value)
        elif value.node.op is Op.ATTRIBUTE or (
            attribute.kind is Kind.NUMBER and value.node.uniform
        ):
            leaves[attribute.node] = as_number(value)
        else:
            raise FormulaError(
                f"{graph.name} is given a computed value for {attribute.name}",
                "pass a plain value or one of the formula's own attributes",
            )
    for condition, message in graph.requirements:
        branching.require(Expr(*substitute([condition], leaves)), message)
    for tensor, ranks in graph.rank_requirements:
        branching.require_rank(Expr(*substitute([tensor], leaves)), *ranks)
    has_tensor = not all(leaves[node].uniform for node in graph.input_nodes)
    results = tuple(map(Expr, substitute((has_tensor and graph.marked) or graph.outputs, leaves)))
    return results if graph.returns_tuple else results[0]


def _outputs(result: Any) -> tuple[Node, ...]:
    results = result if isinstance(result, tuple | list) else [result]
    if not results or not all(isinstance(r, Expr) and not r.node.uniform for r in results):
        raise FormulaError(
            f"the formula returns {result!r}, which does not come from its tensors",
            "return an expression of the positional parameters, or a tuple of them",
        )
    return tuple(map(as_number, results))


def _check_graph(roots: list[Node], own_leaves: set[Node]) -> None:
    nodes = walk(roots)
    if len(nodes) > MAX_NODES:
        raise FormulaError(
            f"the formula has {len(nodes)} operations, above the limit of {MAX_NODES}",
            "split it into several operators",
        )
    for node in nodes:
        if node.op in (Op.INPUT, Op.ATTRIBUTE) and node not in own_leaves:
            raise FormulaError(
                f"the formula uses {node.value!r} of another formula", "pass it as a parameter"
            )


def _explain(error: Exception) -> FormulaError:
    if isinstance(error, AttributeError) and isinstance(error.obj, Expr):
        return FormulaError(
            f"a traced value has no .{error.name}: one trace serves every shape and dtype",
            "use the lang functions, such as lang.sum(x, dim), and lang.mean to divide by a count",
        )
    return FormulaError(
        str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    )


def _located(error: FormulaError, formula: Formula, cause: Exception | None = None) -> FormulaError:
    """`error` at the innermost line of the user's code, or else at the formula's definition."""
    code = getattr(inspect.unwrap(formula), "__code__", None)
    file, line = (code.co_filename, code.co_firstlineno) if code else ("", 0)
    own_file = file
    libraries = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))
    for frame, number in traceback.walk_tb((cause or error).__traceback__):
        name = frame.f_code.co_filename
        if name == own_file or not name.startswith(libraries):
            file, line = name, number
    return FormulaError(error.problem, error.fix, file, line, linecache.getline(file, line).strip())
