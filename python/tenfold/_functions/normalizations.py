"""Softmax and the norms, which reduce an array and then apply the result to each element."""

from __future__ import annotations

from tenfold._call.arguments import LAST_AXIS, as_real
from tenfold._call.call import Call, Request, Within
from tenfold._call.dispatch import mask_of, run
from tenfold._functions.docstrings import GROUPS, documented_with
from tenfold._functions.sets import axis_for
from tenfold._types import Array, Axis, Dim, Scalar

_documented = documented_with(
    axis="""axis : int or tuple of ints, optional
        The axes to normalise over: by default the last, and all of them for None.""",
    weight="""weight : array, optional
        Multiplies the result. It broadcasts against `x`, so for the channels of an NCHW batch its
        shape is (C, 1, 1).""",
    bias="""bias : array, optional
        Is added to the result. It broadcasts as `weight` does.""",
    eps="""eps : float
        The small number in the formula, which keeps the divisor away from 0.""",
    where="""where : array of bool, optional
        Only elements where it is true count. The others give 0, or -inf in `log_softmax`. It
        broadcasts to `x`.""",
    out="""out : array, optional
        A NumPy array or a PyTorch tensor with the shape of `x`. It may be `x` itself.""",
    groups=GROUPS,
    fill_value="""fill_value : scalar, optional
        The result for an element in none of the `groups`, in place of NaN.""",
    returns="""`out`, or a new array of the same kind and shape as `x`. Integers give float64.""",
)


def _normalize(
    op: str,
    x: Array,
    axis: Axis,
    where: Array,
    out: Array,
    dim: Dim,
    groups: Array,
    fill_value: Scalar | None,
    eps: float | None = None,
    weight: Array = None,
    bias: Array = None,
) -> Array:
    within = None
    if groups is not None:
        axis, within = axis_for(x, axis), Within(groups, None, fill_value)
    elif fill_value is not None:
        raise TypeError("fill_value is for the elements in no group, so it needs groups=")
    elif axis is LAST_AXIS:
        axis = -1
    request = Request(op, axis, eps=None if eps is None else as_real(eps, "eps"))
    return run(Call(request, x, mask_of(where), out, dim, weight, bias, within=within))


@_documented
def softmax(
    x: Array,
    axis: Axis = LAST_AXIS,
    *,
    where: Array = True,
    out: Array = None,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Give exp(x) / sum(exp(x)) over `axis`, without overflow. An element of -inf gives 0.

    So does one that `where` hides, and the others then add to 1.

    >>> softmax([1000, 1000, -np.inf])
    array([0.5, 0.5, 0. ])
    """
    return _normalize("softmax", x, axis, where, out, dim, groups, fill_value)


@_documented
def log_softmax(
    x: Array,
    axis: Axis = LAST_AXIS,
    *,
    where: Array = True,
    out: Array = None,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Give x - logsumexp(x) over `axis`. A result near 0 keeps its digits.

    >>> log_softmax([1000, 1000])
    array([-0.69314718, -0.69314718])
    """
    return _normalize("log_softmax", x, axis, where, out, dim, groups, fill_value)


@_documented
def layer_norm(
    x: Array,
    axis: Axis = LAST_AXIS,
    *,
    weight: Array = None,
    bias: Array = None,
    eps: float = 1e-5,
    where: Array = True,
    out: Array = None,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Give (x - mean) / sqrt(var + eps) * weight + bias over `axis`.

    >>> layer_norm([1, 3], eps=0)
    array([-1.,  1.])
    """
    return _normalize("layer_norm", x, axis, where, out, dim, groups, fill_value, eps, weight, bias)


@_documented
def rms_norm(
    x: Array,
    axis: Axis = LAST_AXIS,
    *,
    weight: Array = None,
    eps: float = 1e-5,
    where: Array = True,
    out: Array = None,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Give x / sqrt(mean(x * x) + eps) * weight over `axis`.

    >>> rms_norm([2, -2], weight=[1, 10], eps=0)
    array([  1., -10.])
    """
    return _normalize("rms_norm", x, axis, where, out, dim, groups, fill_value, eps, weight)


@_documented
def l2_normalize(
    x: Array,
    axis: Axis = LAST_AXIS,
    *,
    eps: float = 1e-12,
    where: Array = True,
    out: Array = None,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Give x / max(l2(x), eps) over `axis`, without overflow or underflow.

    >>> l2_normalize([3, 4])
    array([0.6, 0.8])
    """
    return _normalize("l2_normalize", x, axis, where, out, dim, groups, fill_value, eps)
