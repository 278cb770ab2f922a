"""Four designs from the Ascend community, written by hand in the kernel language.

docs/kernels.md#the-reference-kernels compares them.
"""

from tilewright.kernel import Kernel
from tilewright.reference.fast_gelu_grad import FastGeluGrad
from tilewright.reference.foreach_round_off_number import ForeachRoundOffNumber
from tilewright.reference.lp_norm_v3 import LpNormV3
from tilewright.reference.softplus_v2_grad import SoftplusV2Grad

__all__ = ["FastGeluGrad", "ForeachRoundOffNumber", "LpNormV3", "SoftplusV2Grad"]

# Each under the name of the built-in operator that it computes.
KERNELS: dict[str, type[Kernel]] = {
    "fast_gelu_grad": FastGeluGrad,
    "foreach_round_off_number": ForeachRoundOffNumber,
    "lp_norm_v3": LpNormV3,
    "softplus_v2_grad": SoftplusV2Grad,
}
