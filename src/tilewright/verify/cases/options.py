"""What the user has settled about the cases of a check. Everything else varies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tilewright.errors import ArgumentValueError
from tilewright.files.cases.model import Malformed, check_size
from tilewright.ir.dtypes import DType
from tilewright.verify.cases.case import Case


@dataclass(frozen=True)
class CaseOptions:
    seed: int = 0
    attributes: Mapping[str, Any] = field(default_factory=dict)
    dtypes: Sequence[DType] = ()
    shapes: Sequence[Sequence[int]] = ()  # one for all inputs, or one each
    domain: tuple[float, float] | None = None  # of the generated values
    only: Sequence[str] = ()  # the names, ids or lines of the cases to run
    max_elements: int | None = None  # of the cases to run

    def __post_init__(self) -> None:
        if type(self.seed) is not int or self.seed < 0:
            raise ArgumentValueError(f"seed={self.seed!r} is not valid; pass an integer from 0 up")
        most = self.max_elements
        if most is not None and (type(most) is not int or most < 1):
            raise ArgumentValueError(f"max_elements={most!r} is not valid; pass 1 or more")
        for shape in self.shapes:
            if not isinstance(shape, list | tuple) or not all(
                type(n) is int and n >= 0 for n in shape
            ):
                raise ArgumentValueError(
                    f"{shape!r} is no shape; pass a list such as [(300, 1001)]"
                )
        try:
            check_size(self.shapes)
        except Malformed as cause:
            raise ArgumentValueError(f"the case is too large: {cause}") from None
        match self.domain:
            case None:
                pass
            case (int() | float() as low, int() | float() as high) if low <= high:
                pass
            case _:
                raise ArgumentValueError(
                    f"{self.domain!r} is no range; give its low end, then its high"
                )

    def picks(self, *names: str) -> bool:
        """Whether the case that goes by `names` is to run."""
        return not self.only or any(is_named(each, names) for each in self.only)

    def capped(self, case: Case) -> Case:
        if case.skip or self.max_elements is None or case.elements <= self.max_elements:
            return case
        return replace(case, skip=f"it has more than the {self.max_elements:,} elements asked for")


NOT_PICKED = "it is not among the cases asked for"


def is_named(wanted: str, names: Sequence[str]) -> bool:
    return wanted.strip().casefold() in (name.casefold() for name in names if name)
