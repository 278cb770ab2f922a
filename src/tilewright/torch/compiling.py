"""How a call enters torch.compile.

`Operator.__call__` imports this module while Dynamo traces it. Dynamo runs an import for real, so
the function below is registered just in time, and nothing imports PyTorch's compiler before that.
"""

from typing import Any

import torch

from tilewright.call.tokens import by_token


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_in_graph(token: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Dynamo records this call whole; the tracer after it finds the custom operator inside."""
    return by_token[int(token)]._call(tuple(args), dict(kwargs))
