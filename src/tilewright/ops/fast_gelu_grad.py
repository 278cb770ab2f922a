from tilewright import lang
from tilewright.api.operator import operator
from tilewright.lang import Expr
from tilewright.lang.branching import require_float

K = 1.702


def fast_gelu_grad_grad(ddy: Expr, dy: Expr, x: Expr) -> tuple[Expr, Expr]:
    """Written out, because a derived one would be wrong at 0, where abs(x) has no slope."""
    s, rest = lang.sigmoid(K * x), lang.sigmoid(-K * x)
    bell = s * rest
    return ddy * (s + K * (x * bell)), ddy * (dy * K * (2 * bell + K * (x * bell) * (rest - s)))


@operator(grad=fast_gelu_grad_grad)
def fast_gelu_grad(dy: Expr, x: Expr) -> Expr:
    """The gradient of fast_gelu: dy * s * (1 + 1.702 * x * (1 - s)), s = sigmoid(1.702 * x)."""
    require_float()
    e = lang.exp(-K * abs(x))
    # x * e comes before K, and dy comes last: in any other order a finite result can overflow.
    numerator = K * (x * e) + e + lang.where(x < 0, e * e, 1.0)
    return dy * (numerator / (1 + e) ** 2)
