"""The plain structs that a kernel sees in place of tiling data in the macro form.

The host's macros have told us each struct's fields. As the toolkit's build does, we write the
structs ahead of the kernel's own text: those that it names and does not define itself.
"""

import re

from tilewright.ascend.load import rewrite
from tilewright.ascend.load.definition import Definition

PLACEHOLDER = "tilewright_tiling_structs"  # where they go
_DEFAULT = "tilewright_tiling_data"  # the alias that REGISTER_TILING_DEFAULT declares


def with_structs(text: str, definition: Definition, key: int | None) -> str:
    """`text` is preprocessed. They go on the placeholder's line, so that no other line moves."""
    head, _, own = text.partition(PLACEHOLDER)
    by_key = definition.struct_by_key
    chosen = by_key.get(key) or by_key.get(None) or next(iter(by_key.values()), None)
    registrations = list(re.finditer(rf"\busing {_DEFAULT}\b", own))
    written: dict[str, str] = {}

    def is_defined(name: str) -> bool:
        """One in a namespace counts if it is registered; otherwise it is another chip's."""
        return any(
            registrations or rewrite.scope(text, len(text) - len(own) + found.start()) == "::"
            for found in re.finditer(rf"\b(struct|class)\s+(alignas\(\w+\)\s*)?{name}\s*\{{", own)
        )

    def write(name: str) -> None:
        if name in written or is_defined(name):
            return
        fields = definition.structs.get(name, [])
        for field in fields:
            if field.type in definition.structs:
                write(field.type)
        members = (f"{f.type} {f.name}{f'[{f.length}]' * bool(f.length)};" for f in fields)
        written[name] = f"struct {name} {{ {' '.join(members)} }};"

    words = set(re.findall(r"\w+", own))
    for name in definition.structs:
        if name in words:
            write(name)
    default = ""
    if chosen and not registrations:
        write(chosen)
        default = f"using {_DEFAULT} = struct {chosen};"
    return f"{head}{' '.join(written.values())} {default}{own}"
