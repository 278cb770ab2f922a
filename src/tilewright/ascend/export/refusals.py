"""What host code logs when it refuses a call: its message, and the values that led there.

The values are the shapes, attributes and sizes of the platform that the failed condition was
computed from. They are found by following assignments back from the condition.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from tilewright.ascend.export import text
from tilewright.ascend.program.program import Assign, Block, Invoke, expressions, statements
from tilewright.ascend.program.scalars import Scalar, Variable


def with_values(message: str, values: Mapping[str, str]) -> str:
    """A string in C++. `values` has an expression of type std::string under each label."""
    if not values:
        return text.string(message)
    leads = [f"{message}; got ", *[", "] * (len(values) - 1)]
    pairs = zip(leads, values.items(), strict=True)
    return " + ".join(f"{text.string(f'{lead}{name} ')} + {shown}" for lead, (name, shown) in pairs)


class Origins:
    """Which queries a function's variables are computed from, in any of their assignments."""

    def __init__(self, body: Block) -> None:
        self._sources: dict[Variable, list[object]] = defaultdict(list)
        for statement in statements(body, into_stages=False):
            match statement:
                case Assign(variable, value):
                    self._sources[variable].append(value)
                case Invoke(_, args, Variable() as result):
                    self._sources[result] += args

    def queries(self, condition: Scalar) -> Iterator[Scalar]:
        """The nearest come first."""
        pending: list[object] = [condition]
        seen: set[Variable] = set()
        for source in pending:
            for part in reversed(list(expressions(source))):
                if isinstance(part, Variable) and part not in seen:
                    seen.add(part)
                    pending += self._sources[part]
                elif isinstance(part, Scalar) and part.op == "query":
                    yield part
