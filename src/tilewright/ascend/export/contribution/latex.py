"""A formula's graph as LaTeX equations. A value that is used twice, or is long, gets a name."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.ir.simplify import rewrite

_LONGEST_TERM = 200  # characters
_CONDITION, _SUM, _PRODUCT, _ATOM = range(4)  # how tightly a term binds
_INFIX = {
    Op.OR: (r"\lor", _CONDITION),
    Op.AND: (r"\land", _CONDITION),
    Op.LT: (r"\lt", _CONDITION),
    Op.LE: (r"\le", _CONDITION),
    Op.EQ: ("=", _CONDITION),
    Op.ADD: ("+", _SUM),
    Op.SUB: ("-", _SUM),
    Op.MUL: (r"\cdot", _PRODUCT),
}
_ENCLOSED = {
    Op.DIV: r"\frac{{{0}}}{{{1}}}",
    Op.SQRT: r"\sqrt{{{0}}}",
    Op.ABS: r"\left\lvert {0} \right\rvert",
    Op.FLOOR: r"\left\lfloor {0} \right\rfloor",
    Op.CEIL: r"\left\lceil {0} \right\rceil",
    Op.WHERE: r"\begin{{cases}} {1}, & {0} \\ {2}, & \text{{otherwise}} \end{{cases}}",
}


class _Term(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else rf"\left({self.text}\right)"


def equations(graph: Graph, results: Sequence[str]) -> list[str]:
    """`results` has the name of each output."""
    outputs = rewrite(graph.outputs, _without_float_cast)
    nodes = walk(outputs)
    uses = Counter([*(arg for node in nodes for arg in node.args), *outputs])
    terms: dict[Node, _Term] = {}
    lines: list[str] = []
    for node in nodes:
        term = terms[node] = _term(node, [terms[arg] for arg in node.args])
        is_long = len(term.text) > _LONGEST_TERM and node not in outputs
        if node.args and (uses[node] > 1 or is_long):
            terms[node] = _Term(f"t_{{{len(lines) + 1}}}")
            lines.append(f"{terms[node].text} = {term.text}")
    pairs = zip(results, outputs, strict=True)
    return lines + [f"{_name(name)} = {terms[node].text}" for name, node in pairs]


def _without_float_cast(node: Node, args: tuple[Node, ...]) -> Node | None:
    """The equations serve every dtype column, and a cast to a float type changes no real number."""
    return args[0] if node.op is Op.CAST and "float" in str(node.value) else None


def _name(name: str, font: str = "mathit") -> str:
    escaped = re.sub(r"\W", "", name).replace("_", r"\_")
    return escaped if len(name) == 1 and font == "mathit" else rf"\{font}{{{escaped}}}"


def _term(node: Node, args: Sequence[_Term]) -> _Term:
    texts = [arg.text for arg in args]
    function = _name(node.op.name.lower(), "operatorname")
    match node.op:
        case Op.INPUT | Op.ATTRIBUTE:
            return _Term(_name(node.value))
        case Op.CONSTANT:
            return _number(node.value)
        case Op.AXES:
            listed = ", ".join(map(str, node.value.dims))
            all_but = r"\text{all}" + r" \setminus " * bool(listed)
            chosen = rf"\lbrace {listed} \rbrace" * bool(listed)
            return _Term(all_but * node.value.complement + chosen)
        case Op.MARK | Op.FIT | Op.UNSQUEEZE:
            return args[0]
        case Op.NEG:
            return _Term(f"-{args[0].within(_PRODUCT)}", _SUM)
        case Op.POW:
            return _Term(f"{{{args[0].within(_ATOM)}}}^{{{texts[1]}}}")
        case Op.SWITCH:
            tests = [f"{texts[0]} = {code}" for code in node.value.codes] + [r"\text{otherwise}"]
            rows = r" \\ ".join(f"{a}, & {t}" for a, t in zip(texts[1:], tests, strict=False))
            return _Term(rf"\begin{{cases}} {rows} \end{{cases}}")
        case Op.CAST | Op.REINTERPRET:
            function += f"_{{{_name(str(node.value), 'mathrm')}}}"
        case op if op in REDUCTIONS:  # its arguments are the tensor, the axes, keepdim, and others
            function += f"_{{{texts[1]}}}"
            del texts[1:3]
        case op if op in _ENCLOSED:
            return _Term(_ENCLOSED[op].format(*texts))
        case op if op in _INFIX:
            sign, binding = _INFIX[op]
            left = args[0].within(max(binding, _SUM))
            return _Term(f"{left} {sign} {args[1].within(binding + (op is not Op.MUL))}", binding)
    return _Term(rf"{function}\left({', '.join(texts)}\right)")


def _number(value: float) -> _Term:
    digits, _, exponent = f"{value:.10g}".replace("inf", r"\infty").partition("e")
    if exponent:
        return _Term(rf"{digits} \times 10^{{{int(exponent)}}}", _SUM)
    return _Term(r"\mathrm{NaN}" if math.isnan(value) else digits, _SUM if value < 0 else _ATOM)
