"""How a call enters torch.compile, which runs this module's import even while it traces."""

from typing import Any

import torch

from tilewright.call.tokens import by_token


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_in_graph(token: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Dynamo records this call whole; the tracer after it finds the custom operator inside."""
    return by_token[int(token)]._call(tuple(args), dict(kwargs))
