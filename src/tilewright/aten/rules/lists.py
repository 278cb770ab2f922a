"""The `_foreach_` operations, as the plain operation at each position of their lists."""

from typing import Any

import torch

_RENAMED = {"norm": "linalg_vector_norm"}
# Parameters that the plain operation takes by keyword, each with its name there.
_KEYWORDS = {"scalars": "value", "value": "value", "alpha": "alpha", "dtype": "dtype"}


def each_member(name: str, arguments: dict[str, Any]) -> Any:
    plain = name.removeprefix("_foreach_")
    op = getattr(torch.ops.aten, _RENAMED.get(plain, plain))
    count = max(len(value) for value in arguments.values() if isinstance(value, list))
    results = []
    for at in range(count):
        own = {key: v[at] if isinstance(v, list) else v for key, v in arguments.items()}
        # Only `addcmul` and `addcdiv` have factors in `scalars`. For others it is an operand.
        named = [key for key in own if key in _KEYWORDS and (key != "scalars" or "addc" in plain)]
        keywords = {_KEYWORDS[key]: own.pop(key) for key in named}
        results.append(op(*own.values(), **keywords))
    return None if plain.endswith("_") else results
