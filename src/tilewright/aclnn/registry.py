"""The dtypes that the vendor registers for each call on each chip."""

from tilewright.ascend.isa.chips import CHIPS, find_chip
from tilewright.errors import ArgumentValueError
from tilewright.ir.dtypes import DType, bfloat16, float16, float32, int16

_NOT_SIMULATED = ("310P", "910")
_TWO: tuple[DType, ...] = (float16, float32)
_THREE: tuple[DType, ...] = (*_TWO, bfloat16)

_FAST_GELU = dict.fromkeys(("910B", "910_93", "950"), _THREE)
_ROUND: dict[str, tuple[DType, ...]] = {
    "910B": (*_THREE, int16),
    "910_93": (*_THREE, int16),
    "950": _THREE,
}
_NORM = _FAST_GELU | {"310B": _TWO, "910": _TWO}

DTYPES: dict[str, dict[str, tuple[DType, ...]]] = {
    "aclnnSoftplus": dict.fromkeys(("310B", "950", *_NOT_SIMULATED), _TWO)
    | {"910B": _THREE, "910_93": _THREE},
    "aclnnSoftplusBackward": _FAST_GELU | {"310B": _THREE, "910": _TWO},
    "aclnnFastGelu": _FAST_GELU,
    "aclnnFastGeluBackward": _FAST_GELU,
    "aclnnForeachRoundOffNumber": _ROUND,
    "aclnnForeachRoundOffNumberV2": _ROUND,
    "aclnnLpNormV3": {"910B": _TWO, "310B": _TWO},
    "aclnnNorm": _NORM | {"310P": _TWO},
    "aclnnLinalgVectorNorm": _NORM,
}


def product(chip: str, simulated: bool) -> str:
    """The key of `chip` in the tables."""
    name = chip.strip().upper().removeprefix("ASCEND") if isinstance(chip, str) else None
    if name in _NOT_SIMULATED and not simulated:
        return str(name)
    if name in _NOT_SIMULATED:
        raise ArgumentValueError(
            f"chip {chip!r} is not simulated; pass on='cpu', or one of {', '.join(CHIPS)}"
        )
    found = find_chip(chip)
    return "910_93" if found.name == "910_93" else found.architecture
