"""Words the host code's refusals as the constraints of a contribution's Chinese documents."""

# ruff: noqa: RUF001 (Chinese has its own punctuation)

import re

from tilewright.ascend.lower.costs import UB_TOO_SMALL

_BROADCASTS = "各输入的 shape 须满足 broadcast 关系。"
_WORDINGS = {
    r"pass (\w+) in the shape of (\w+)": "{0} 的 shape 须与 {1} 相同，不支持 broadcast。",
    r"pass (\w+) with at most (\d+) axes": "{0} 最多有 {1} 维。",
    r"pass one element in (\w+)": "{0} 须只有一个元素。",
    r"pass a tensor of rank (\d+)": "Tensor 须为 {0} 维。",
    r"pass (.*) with the ranks? (.*), or export it again .*": "{0} 的维数须为 {1}。",
    r"pass at most (\d+) tensors": "Tensor 列表最多含 {0} 个 Tensor。",
    "pass tensors that broadcast together": _BROADCASTS,
    "sizes .* do not broadcast; .*": _BROADCASTS,
    "pass axes that the tensor has": "轴须在输入的维数范围内。",
    re.escape(UB_TOO_SMALL): "芯片的 UB 须至少容纳一个 Tile。",
}


def in_chinese(message: str) -> str:
    """Any other message, such as one that the operator's author wrote, is quoted."""
    for pattern, wording in _WORDINGS.items():
        if found := re.fullmatch(pattern, message):
            return wording.format(*found.groups()).replace(" or ", " 或 ")
    return f"Host 侧的其他检查，日志原文：{message}"
