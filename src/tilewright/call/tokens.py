"""Numbers that stand for operators.

torch.compile cannot put an `Operator` into its graph, but it can carry an integer, by which
`torch/compiling.py` finds the operator again.
"""

import itertools
from typing import Any
from weakref import WeakValueDictionary

by_token: WeakValueDictionary[int, Any] = WeakValueDictionary()
_tokens = itertools.count()


def token_for(operator: Any) -> int:
    token = next(_tokens)
    by_token[token] = operator
    return token
