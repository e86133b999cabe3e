"""Tenfold's reductions with PyTorch's spellings and result types.

Each stands in for the function of its name in `torch`, `torch.linalg` or `torch.nn.functional`.
Importing this module registers the custom ops, which loading an exported program needs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

import tenfold
import tenfold._torch

__all__ = [
    "all",
    "amax",
    "amin",
    "aminmax",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "layer_norm",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "nanmean",
    "nanmedian",
    "nanquantile",
    "nansum",
    "normalize",
    "prod",
    "quantile",
    "rms_norm",
    "softmax",
    "std",
    "std_mean",
    "sum",
    "topk",
    "var",
    "var_mean",
    "vecdot",
    "vector_norm",
]

_Dims: TypeAlias = int | Sequence[int] | None


def _axes(input: Any, dim: _Dims) -> Any:
    """In PyTorch an empty list names all the axes, and a scalar has an axis 0."""
    axes = tuple(dim) if isinstance(dim, (list, tuple)) else dim
    return None if axes == () or (input.ndim == 0 and axes in (0, -1, (0,), (-1,))) else axes


def _cast(input: Any, dtype: Any) -> Any:
    """PyTorch casts before it reduces, which matters only where that cuts off a fraction."""
    is_cut = dtype is not None and input.is_floating_point() and not dtype.is_floating_point
    return input.to(dtype) if is_cut else input


def _is_integral(input: Any) -> bool:
    return not (input.is_floating_point() or input.is_complex())


def _sum_dtype(input: Any, dtype: Any) -> Any:
    return torch.int64 if dtype is None and _is_integral(input) else dtype


def _real_dtype(input: Any) -> Any:
    return torch.get_default_dtype() if _is_integral(input) else None


def _correction(dim: Any, unbiased: bool | None, correction: float | None) -> tuple[_Dims, float]:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError("give unbiased or correction, not both")
    return dim, int(unbiased is not False) if correction is None else correction


def _along_an_axis(input: Any, function: Any) -> Any:
    """A scalar is taken as a series of one element."""
    if input.ndim > 0:
        return function(input)
    found = function(input[None])
    return tuple(each[0] for each in found) if isinstance(found, tuple) else found[0]


def sum(
    input: Any, dim: _Dims = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """Add the elements. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.sum`.

    >>> sum(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([4., 8.])
    """
    return tenfold.sum(
        _cast(input, dtype), _axes(input, dim), _sum_dtype(input, dtype), out, keepdim
    )


def nansum(
    input: Any, dim: _Dims = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """Add the elements that are not NaN.

    The parameters have the meanings that they have in `torch.nansum`.

    >>> nansum(torch.tensor([1, torch.nan, 3]))
    tensor(4.)
    """
    return tenfold.nansum(
        _cast(input, dtype), _axes(input, dim), _sum_dtype(input, dtype), out, keepdim
    )


def prod(
    input: Any, dim: _Dims = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """Multiply the elements. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.prod`.

    >>> prod(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([ 3., 12.])
    """
    return tenfold.prod(
        _cast(input, dtype), _axes(input, dim), _sum_dtype(input, dtype), out, keepdim
    )


def mean(
    input: Any, dim: _Dims = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """Average the elements.

    The parameters have the meanings that they have in `torch.mean`.

    >>> mean(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([2., 4.])
    """
    return tenfold.mean(input, _axes(input, dim), dtype or _real_dtype(input), out, keepdim)


def nanmean(
    input: Any, dim: _Dims = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """Average the elements that are not NaN.

    The parameters have the meanings that they have in `torch.nanmean`.

    >>> nanmean(torch.tensor([1, torch.nan, 3]))
    tensor(2.)
    """
    return tenfold.nanmean(input, _axes(input, dim), dtype or _real_dtype(input), out, keepdim)


def logsumexp(input: Any, dim: _Dims = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Take log(sum(exp(input))), without overflow or underflow.

    The parameters have the meanings that they have in `torch.logsumexp`.

    >>> logsumexp(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([3.1269, 6.0181])
    """
    return tenfold.logsumexp(
        input, _axes(input, dim), keepdims=keepdim, dtype=_real_dtype(input), out=out
    )


def amin(input: Any, dim: _Dims = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Find the least element. Ties share its gradient.

    The parameters have the meanings that they have in `torch.amin`.

    >>> amin(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([1., 2.])
    """
    return tenfold.min(input, _axes(input, dim), out, keepdim)


def min(input: Any, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Find the least element and, along a `dim`, its index too.

    The parameters have the meanings that they have in `torch.min`.

    >>> tuple(min(torch.tensor([3.0, 1, 4, 2]), dim=0))
    (tensor(1.), tensor(1))
    """
    if dim is None:
        return tenfold.min(input, out=out)
    if isinstance(dim, torch.Tensor):
        return torch.minimum(input, dim, out=out)
    found = tenfold.min_argmin(input, _axes(input, dim), keepdims=keepdim, out=out)
    return torch.return_types.min(found)


def argmin(input: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """Find the index of the first NaN, or else of the least element.

    The parameters have the meanings that they have in `torch.argmin`.

    >>> argmin(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([0, 0])
    """
    return tenfold.argmin(input, _axes(input, dim), keepdims=keepdim)


def cummin(input: Any, dim: int) -> Any:
    """Find the least element so far, and its index. A tie goes to the later one.

    The parameters have the meanings that they have in `torch.cummin`.

    >>> cummin(torch.tensor([3.0, 1, 4, 2]), dim=0).values
    tensor([3., 1., 1., 1.])
    """
    places = _along_an_axis(input, lambda x: tenfold.cumulative("argmin", x, dim, last=True))
    return torch.return_types.cummin((input.gather(dim, places), places))


def amax(input: Any, dim: _Dims = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Find the greatest element. Ties share its gradient.

    The parameters have the meanings that they have in `torch.amax`.

    >>> amax(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([3., 6.])
    """
    return tenfold.max(input, _axes(input, dim), out, keepdim)


def max(input: Any, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Find the greatest element and, along a `dim`, its index too.

    The parameters have the meanings that they have in `torch.max`.

    >>> tuple(max(torch.tensor([3.0, 1, 4, 2]), dim=0))
    (tensor(4.), tensor(2))
    """
    if dim is None:
        return tenfold.max(input, out=out)
    if isinstance(dim, torch.Tensor):
        return torch.maximum(input, dim, out=out)
    found = tenfold.max_argmax(input, _axes(input, dim), keepdims=keepdim, out=out)
    return torch.return_types.max(found)


def argmax(input: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """Find the index of the first NaN, or else of the greatest element.

    The parameters have the meanings that they have in `torch.argmax`.

    >>> argmax(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([1, 1])
    """
    return tenfold.argmax(input, _axes(input, dim), keepdims=keepdim)


def cummax(input: Any, dim: int) -> Any:
    """Find the greatest element so far, and its index. A tie goes to the later one.

    The parameters have the meanings that they have in `torch.cummax`.

    >>> cummax(torch.tensor([3.0, 1, 4, 2]), dim=0).values
    tensor([3., 3., 4., 4.])
    """
    places = _along_an_axis(input, lambda x: tenfold.cumulative("argmax", x, dim, last=True))
    return torch.return_types.cummax((input.gather(dim, places), places))


def aminmax(input: Any, *, dim: int | None = None, keepdim: bool = False, out: Any = None) -> Any:
    """Find the least and the greatest element, reading the input once.

    The parameters have the meanings that they have in `torch.aminmax`.

    >>> tuple(aminmax(torch.tensor([3.0, 1, 4, 2])))
    (tensor(1.), tensor(4.))
    """
    found = tenfold.min_max(input, _axes(input, dim), keepdims=keepdim, out=out)
    return torch.return_types.aminmax(found)


def all(input: Any, dim: _Dims = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Test whether every element is non-zero. As in PyTorch, uint8 gives uint8.

    The parameters have the meanings that they have in `torch.all`.

    >>> all(torch.tensor([[0, 2], [0, 6]]), dim=0)
    tensor([False,  True])
    """
    axes = () if dim in ((), []) else _axes(input, dim)
    found = tenfold.all(input, axes, out, keepdim)
    return found.to(torch.uint8) if input.dtype == torch.uint8 and out is None else found


def any(input: Any, dim: _Dims = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Test whether some element is non-zero. As in PyTorch, uint8 gives uint8.

    The parameters have the meanings that they have in `torch.any`.

    >>> any(torch.tensor([[0, 2], [0, 6]]), dim=0)
    tensor([False,  True])
    """
    axes = () if dim in ((), []) else _axes(input, dim)
    found = tenfold.any(input, axes, out, keepdim)
    return found.to(torch.uint8) if input.dtype == torch.uint8 and out is None else found


def count_nonzero(input: Any, dim: _Dims = None) -> Any:
    """Count the elements that are not zero.

    The parameters have the meanings that they have in `torch.count_nonzero`.

    >>> count_nonzero(torch.tensor([[0, 2], [0, 6]]), dim=0)
    tensor([0, 2])
    """
    return tenfold.count_nonzero(input, _axes(input, dim))


def var(
    input: Any,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Any = None,
) -> Any:
    """Find the variance. By default it is that of a sample: the correction is 1.

    The parameters have the meanings that they have in `torch.var`.

    >>> var(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([2., 8.])
    """
    dim, ddof = _correction(dim, unbiased, correction)
    return tenfold.var(input, _axes(input, dim), None, out, ddof, keepdim)


def std(
    input: Any,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Any = None,
) -> Any:
    """Find the standard deviation. By default it is that of a sample: the correction is 1.

    The parameters have the meanings that they have in `torch.std`.

    >>> std(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([1.4142, 2.8284])
    """
    dim, ddof = _correction(dim, unbiased, correction)
    return tenfold.std(input, _axes(input, dim), None, out, ddof, keepdim)


def var_mean(
    input: Any,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Any:
    """Find the variance and the mean, reading the input once.

    The parameters have the meanings that they have in `torch.var_mean`.

    >>> var_mean(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    (tensor([2., 8.]), tensor([2., 4.]))
    """
    dim, ddof = _correction(dim, unbiased, correction)
    centre, variance = tenfold.mean_var(input, _axes(input, dim), keepdims=keepdim, ddof=ddof)
    return variance, centre


def std_mean(
    input: Any,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Any:
    """Find the standard deviation and the mean.

    The parameters have the meanings that they have in `torch.std_mean`.

    >>> std_mean(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    (tensor([1.4142, 2.8284]), tensor([2., 4.]))
    """
    dim, ddof = _correction(dim, unbiased, correction)
    found = tenfold.summarize(
        input, ["std", "mean"], _axes(input, dim), keepdims=keepdim, ddof=ddof
    )
    return found["std"], found["mean"]


def _lower_median(name: str, input: Any, dim: int | None, keepdim: bool) -> Any:
    quantile = tenfold.nanquantile if name == "nanmedian" else tenfold.quantile
    if dim is None:
        return quantile(input, 0.5, method="lower")
    axis = _axes(input, dim)
    middle = quantile(input.detach(), 0.5, axis, method="lower", keepdims=True)
    is_middle = (input == middle) | (input.isnan() & middle.isnan())
    places = tenfold.argmax(is_middle, axis, keepdims=True)
    found = (input.gather(dim, places), places)
    return getattr(torch.return_types, name)(
        found if keepdim else [each.squeeze(dim) for each in found]
    )


def median(input: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """Find the lower of the middle two elements and, along a `dim`, its first index.

    The parameters have the meanings that they have in `torch.median`.

    >>> tuple(median(torch.tensor([3.0, 1, 4, 2]), dim=0))
    (tensor(2.), tensor(3))
    """
    return _lower_median("median", input, dim, keepdim)


def nanmedian(input: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """Find the lower median of what is not NaN and, along a `dim`, its first index.

    The parameters have the meanings that they have in `torch.nanmedian`.

    >>> nanmedian(torch.tensor([1, torch.nan, 3]))
    tensor(1.)
    """
    return _lower_median("nanmedian", input, dim, keepdim)


def quantile(
    input: Any,
    q: Any,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Any = None,
) -> Any:
    """Find the quantiles q, from 0 to 1. The axis of q comes first.

    The parameters have the meanings that they have in `torch.quantile`.

    >>> quantile(torch.tensor([3.0, 1, 4, 2]), 0.25)
    tensor(1.7500)
    """
    return tenfold.quantile(
        input, q, _axes(input, dim), out, method=interpolation, keepdims=keepdim
    )


def nanquantile(
    input: Any,
    q: Any,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Any = None,
) -> Any:
    """Find the quantiles q, from 0 to 1, of the elements that are not NaN.

    The parameters have the meanings that they have in `torch.nanquantile`.

    >>> nanquantile(torch.tensor([1, torch.nan, 3]), 0.25)
    tensor(1.5000)
    """
    return tenfold.nanquantile(
        input, q, _axes(input, dim), out, method=interpolation, keepdims=keepdim
    )


def topk(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """Find the k largest or smallest elements. Unlike in PyTorch, NaN ranks last in both.

    The parameters have the meanings that they have in `torch.topk`.

    >>> topk(torch.tensor([3.0, 1, 4, 2]), 2).indices
    tensor([2, 0])
    """
    mode: Any = "largest" if largest else "smallest"
    values, indices = _along_an_axis(
        input, lambda x: tenfold.top_k(x, k, axis=dim, mode=mode, sorted=sorted)
    )
    return torch.return_types.topk((values, indices))


def cumsum(input: Any, dim: int, *, dtype: Any = None) -> Any:
    """Add up the elements so far. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.cumsum`.

    >>> cumsum(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([ 3.,  4.,  8., 10.])
    """
    wide = _sum_dtype(input, dtype)
    return _along_an_axis(_cast(input, dtype), lambda x: tenfold.cumsum(x, dim, wide))


def cumprod(input: Any, dim: int, *, dtype: Any = None) -> Any:
    """Multiply the elements so far. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.cumprod`.

    >>> cumprod(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([ 3.,  3., 12., 24.])
    """
    wide = _sum_dtype(input, dtype)
    return _along_an_axis(_cast(input, dtype), lambda x: tenfold.cumprod(x, dim, wide))


def logcumsumexp(input: Any, dim: int) -> Any:
    """Take log(cumsum(exp(input))), without overflow or underflow.

    The parameters have the meanings that they have in `torch.logcumsumexp`.

    >>> logcumsumexp(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([3.0000, 3.1269, 4.3490, 4.4402])
    """
    return _along_an_axis(input, lambda x: tenfold.cumulative("logsumexp", x, dim))


def softmax(input: Any, dim: int, dtype: Any = None) -> Any:
    """Give exp(input) / sum(exp(input)) along `dim`.

    The parameters have the meanings that they have in `torch.softmax`.

    >>> softmax(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([0.2369, 0.0321, 0.6439, 0.0871])
    """
    return tenfold.softmax(input if dtype is None else input.to(dtype), _axes(input, dim))


def log_softmax(input: Any, dim: int, dtype: Any = None) -> Any:
    """Give input - logsumexp(input) along `dim`.

    The parameters have the meanings that they have in `torch.log_softmax`.

    >>> log_softmax(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([-1.4402, -3.4402, -0.4402, -2.4402])
    """
    return tenfold.log_softmax(input if dtype is None else input.to(dtype), _axes(input, dim))


def _trailing_axes(input: Any, shape: Sequence[int]) -> tuple[int, ...]:
    if tuple(input.shape[input.ndim - len(shape) :]) != tuple(shape):
        raise ValueError(f"the input has shape {[*input.shape]}, which does not end in {[*shape]}")
    return tuple(range(-len(shape), 0))


def layer_norm(
    input: Any,
    normalized_shape: Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
) -> Any:
    """Give (input - mean) / sqrt(var + eps) * weight + bias over the last axes.

    The parameters have the meanings that they have in `torch.nn.functional.layer_norm`.

    >>> layer_norm(torch.tensor([3.0, 1, 4, 2]), [4])
    tensor([ 0.4472, -1.3416,  1.3416, -0.4472])
    """
    axes = _trailing_axes(input, normalized_shape)
    return tenfold.layer_norm(input, axes, weight=weight, bias=bias, eps=eps)


def rms_norm(
    input: Any, normalized_shape: Sequence[int], weight: Any = None, eps: float | None = None
) -> Any:
    """Give input / sqrt(mean(input * input) + eps) * weight over the last axes.

    The parameters have the meanings that they have in `torch.nn.functional.rms_norm`.

    >>> rms_norm(torch.tensor([3.0, 1, 4, 2]), [4])
    tensor([1.0954, 0.3651, 1.4606, 0.7303])
    """
    if eps is None:
        eps = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps
    return tenfold.rms_norm(input, _trailing_axes(input, normalized_shape), weight=weight, eps=eps)


def vector_norm(
    x: Any,
    ord: float = 2,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Take the norm of order 1, 2 or infinity.

    The parameters have the meanings that they have in `torch.linalg.vector_norm`.

    >>> vector_norm(torch.tensor([3.0, 4]))
    tensor(5.)
    """
    norm = {1: tenfold.l1, 2: tenfold.l2, math.inf: tenfold.linf}.get(ord)
    if norm is None:
        raise ValueError(f"the norm must be of order 1, 2 or inf, not {ord}")
    return norm(x, _axes(x, dim), keepdims=keepdim, dtype=dtype, out=out)


def normalize(input: Any, p: float = 2.0, dim: _Dims = 1, eps: float = 1e-12) -> Any:
    """Divide by the norm of order `p` along `dim`, or by `eps` if that is more.

    The parameters have the meanings that they have in `torch.nn.functional.normalize`.

    >>> normalize(torch.tensor([[3.0, 4]]))
    tensor([[0.6000, 0.8000]])
    """
    if p == 2:
        return tenfold.l2_normalize(input, _axes(input, dim), eps=eps)
    return input / vector_norm(input, p, dim, keepdim=True).clamp(min=eps)


def vecdot(x: Any, y: Any, *, dim: int = -1, out: Any = None) -> Any:
    """Add the products of `x`, conjugated, and `y`, which broadcast with no temporary.

    The parameters have the meanings that they have in `torch.linalg.vecdot`.

    >>> vecdot(torch.tensor([1.0, 2]), torch.tensor([10.0, 1]))
    tensor(12.)
    """
    return tenfold.vecdot(x, y, (dim,), out=out)
