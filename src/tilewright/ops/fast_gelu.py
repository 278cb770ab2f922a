from tilewright import lang
from tilewright.api.operator import operator
from tilewright.lang import Expr
from tilewright.lang.branching import require_float
from tilewright.ops.fast_gelu_grad import K, fast_gelu_grad


@operator(grad=fast_gelu_grad)
def fast_gelu(x: Expr) -> Expr:
    """x * sigmoid(1.702 * x)."""
    require_float()
    return x / (1 + lang.exp(-K * x))
