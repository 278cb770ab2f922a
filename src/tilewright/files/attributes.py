"""Attribute values from files and command lines, where none, true or 1 may also be a name."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from tilewright.api.operator import Operator

if TYPE_CHECKING:
    from tilewright.api.load import LoadedOperator


def restore_text(
    op: "Operator | LoadedOperator | type | None", given: Mapping[str, Any]
) -> dict[str, Any]:
    """Readers turn the text "none" into None. This turns it back where `op` takes that text."""
    # For each attribute that takes text: the words that it takes, or None for any.
    names: dict[str, Collection[str] | None] = {}
    if isinstance(op, Operator) and given:
        for each in op._attributes:
            if each.names or isinstance(each.default, str):
                names[each.name] = dict(each.names) or None
    elif op is not None and not isinstance(op, type | Operator):
        names = {each.name: None for each in op.attributes if each.kind == "String"}

    def restore(value: Any, known: Collection[str] | None) -> Any:
        text = str(value).lower()
        is_word = not isinstance(value, str | list | dict)
        return text if is_word and (known is None or text in known) else value

    return {name: restore(value, names.get(name, ())) for name, value in given.items()}
