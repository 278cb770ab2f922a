from tilewright import lang
from tilewright.api.operator import operator
from tilewright.lang import Expr, Operand
from tilewright.lang.branching import require_float
from tilewright.ops.softplus_v2_grad import softplus_v2_grad


@operator(grad=softplus_v2_grad)
def softplus_v2(x: Expr, *, beta: Operand = 1.0, threshold: Operand = 20.0) -> Expr:
    """log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold."""
    require_float()
    z = beta * x
    # The exponent is never positive, so nothing overflows below a high threshold.
    smooth = lang.where(z > 0, x, 0.0) + lang.log1p(lang.exp(-abs(z))) / beta
    return lang.where(z > threshold, x, smooth)
