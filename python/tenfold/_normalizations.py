"""Reduce, then apply. Each gives an array of the input's shape; integers give float64.

`axis` may be a tuple, or None for all axes. `out` may be `x` itself. An element that `where` hides
does not count, and its result is 0, or -inf in `log_softmax`.
"""

from __future__ import annotations

from typing import Any

from tenfold._calls import mask_of, run
from tenfold._request import Axis, Call, Dim, Request, as_real


def _normalize(
    op: str,
    x: Any,
    axis: Axis,
    where: Any,
    out: Any,
    dim: Dim,
    eps: float | None = None,
    weight: Any = None,
    bias: Any = None,
) -> Any:
    request = Request(op, axis, eps=None if eps is None else as_real(eps, "eps"))
    return run(Call(request, x, mask_of(where), out, dim, weight, bias))


def softmax(x: Any, axis: Axis = -1, *, where: Any = True, out: Any = None, dim: Dim = None) -> Any:
    """Give exp(x) / sum(exp(x)) over `axis`, without overflow. An element of -inf gives 0.

    So does one that `where` hides, and the others then add to 1.

    >>> softmax([1000, 1000, -np.inf])
    array([0.5, 0.5, 0. ])
    """
    return _normalize("softmax", x, axis, where, out, dim)


def log_softmax(
    x: Any, axis: Axis = -1, *, where: Any = True, out: Any = None, dim: Dim = None
) -> Any:
    """Give x - logsumexp(x) over `axis`. A result near 0 keeps its digits.

    >>> log_softmax([1000, 1000])
    array([-0.69314718, -0.69314718])
    """
    return _normalize("log_softmax", x, axis, where, out, dim)


def layer_norm(
    x: Any,
    axis: Axis = -1,
    *,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Give (x - mean) / sqrt(var + eps) * weight + bias over `axis`.

    `weight` and `bias` broadcast against `x`: for the channels of NCHW, their shape is (C, 1, 1).

    >>> layer_norm([1, 3], eps=0)
    array([-1.,  1.])
    """
    return _normalize("layer_norm", x, axis, where, out, dim, eps, weight, bias)


def rms_norm(
    x: Any,
    axis: Axis = -1,
    *,
    weight: Any = None,
    eps: float = 1e-5,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Give x / sqrt(mean(x * x) + eps) * weight over `axis`. `weight` broadcasts against `x`.

    >>> rms_norm([2, -2], weight=[1, 10], eps=0)
    array([  1., -10.])
    """
    return _normalize("rms_norm", x, axis, where, out, dim, eps, weight)


def l2_normalize(
    x: Any,
    axis: Axis = -1,
    *,
    eps: float = 1e-12,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Give x / max(l2(x), eps) over `axis`, without overflow or underflow.

    >>> l2_normalize([3, 4])
    array([0.6, 0.8])
    """
    return _normalize("l2_normalize", x, axis, where, out, dim, eps)
