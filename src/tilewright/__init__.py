"""Write an Ascend NPU operator once, as a Python formula."""

import importlib
from typing import TYPE_CHECKING, Any

from tilewright import lang
from tilewright._version import __version__
from tilewright.api.operator import Operator, foreach, grad, operator, release_memory
from tilewright.errors import CheckError, Error, SanitizerError
from tilewright.ops import (
    fast_gelu,
    fast_gelu_grad,
    foreach_round_off_number,
    lp_norm,
    lp_norm_v3,
    normalize,
    softplus_v2,
    softplus_v2_grad,
)

if TYPE_CHECKING:
    from tilewright.api.from_torch import from_torch
    from tilewright.api.load import load
    from tilewright.api.simulate import estimate, simulate
    from tilewright.files.exports import export
    from tilewright.verify.check import check

# Loaded on first use, to keep the import light.
_LAZY = {
    "check": "verify.check",
    "estimate": "api.simulate",
    "export": "files.exports",
    "from_torch": "api.from_torch",
    "load": "api.load",
    "simulate": "api.simulate",
}

__all__ = [
    "CheckError",
    "Error",
    "Operator",
    "SanitizerError",
    "__version__",
    "check",
    "estimate",
    "export",
    "fast_gelu",
    "fast_gelu_grad",
    "foreach",
    "foreach_round_off_number",
    "from_torch",
    "grad",
    "lang",
    "load",
    "lp_norm",
    "lp_norm_v3",
    "normalize",
    "operator",
    "release_memory",
    "simulate",
    "softplus_v2",
    "softplus_v2_grad",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tilewright' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tilewright.{_LAZY[name]}"), name)
