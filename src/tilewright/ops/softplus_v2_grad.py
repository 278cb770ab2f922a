from tilewright import lang
from tilewright.api.operator import operator
from tilewright.lang import Expr, Operand
from tilewright.lang.branching import require_float


@operator
def softplus_v2_grad(dy: Expr, x: Expr, *, beta: Operand = 1.0, threshold: Operand = 20.0) -> Expr:
    """The gradient of softplus_v2: dy * sigmoid(beta * x), or dy above the threshold."""
    require_float()
    z = beta * x
    return dy * lang.where(z > threshold, 1.0, lang.sigmoid(z))
