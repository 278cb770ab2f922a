"""The dtypes that the vendor registers for each call on each chip."""

from tilewright.ascend.isa.chips import CHIPS, find_chip
from tilewright.errors import ArgumentValueError
from tilewright.ir.dtypes import DType, bfloat16, float16, float32, int16

_NOT_SIMULATED = ("310P", "910")
_HALF_FLOAT: tuple[DType, ...] = (float16, float32)
_WITH_BFLOAT16: tuple[DType, ...] = (*_HALF_FLOAT, bfloat16)

_FAST_GELU = dict.fromkeys(("910B", "910_93", "950"), _WITH_BFLOAT16)
_ROUND: dict[str, tuple[DType, ...]] = {
    "910B": (*_WITH_BFLOAT16, int16),
    "910_93": (*_WITH_BFLOAT16, int16),
    "950": _WITH_BFLOAT16,
}
_NORM = _FAST_GELU | {"310B": _HALF_FLOAT, "910": _HALF_FLOAT}

DTYPES: dict[str, dict[str, tuple[DType, ...]]] = {
    "aclnnSoftplus": dict.fromkeys(("310B", "950", *_NOT_SIMULATED), _HALF_FLOAT)
    | {"910B": _WITH_BFLOAT16, "910_93": _WITH_BFLOAT16},
    "aclnnSoftplusBackward": _FAST_GELU | {"310B": _WITH_BFLOAT16, "910": _HALF_FLOAT},
    "aclnnFastGelu": _FAST_GELU,
    "aclnnFastGeluBackward": _FAST_GELU,
    "aclnnForeachRoundOffNumber": _ROUND,
    "aclnnForeachRoundOffNumberV2": _ROUND,
    "aclnnLpNormV3": {"910B": _HALF_FLOAT, "310B": _HALF_FLOAT},
    "aclnnNorm": _NORM | {"310P": _HALF_FLOAT},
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
