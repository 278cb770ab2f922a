"""Rules for ATen's operations, by kind. Importing a file enters its rules in the table."""

from tilewright.aten.rules import (
    indexing,
    making,
    norms,
    pointwise,
    reductions,
    sampling,
    views,
    windows,
)
from tilewright.aten.rules.lists import each_member
from tilewright.aten.rules.making import constant, detach
from tilewright.aten.rules.table import SETTINGS, find
from tilewright.aten.rules.views import write_through

__all__ = ["SETTINGS", "constant", "detach", "each_member", "find", "write_through"]
_REGISTERED = indexing, making, norms, pointwise, reductions, sampling, views, windows
