"""Tenfold's reductions with PyTorch's spellings and result types.

Each stands in for the function of its name in `torch`, `torch.linalg` or `torch.nn.functional`.
Importing this module registers the custom ops, which loading an exported program needs.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tenfold._adapters.torch.guest import run, standing_in_for, written
from tenfold._adapters.torch.point import is_surely
from tenfold._call.arguments import as_count, as_real
from tenfold._call.call import Call, Request, Sets, TopK
from tenfold._functions.order import ask_quantiles
from tenfold._types import Array, Axis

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


def _axes(input: Tensor, dim: _Dims) -> Axis:
    """In PyTorch an empty list names all the axes, and a scalar has an axis 0."""
    axes: Any = tuple(dim) if isinstance(dim, (list, tuple)) else dim
    return None if axes == () or (input.ndim == 0 and axes in (0, -1, (0,), (-1,))) else axes


def _cast(input: Tensor, dtype: torch.dtype | None) -> Tensor:
    """PyTorch casts before it reduces, which matters only where that cuts off a fraction."""
    is_cut = dtype is not None and input.is_floating_point() and not dtype.is_floating_point
    return input.to(dtype) if is_cut else input


def _is_integral(input: Tensor) -> bool:
    return not (input.is_floating_point() or input.is_complex())


def _sum_dtype(input: Tensor, dtype: torch.dtype | None) -> torch.dtype | None:
    """Naming the dtype also asks for integers to wrap, as PyTorch's do."""
    return torch.int64 if dtype is None and _is_integral(input) else dtype


def _real_dtype(input: Tensor) -> torch.dtype | None:
    return torch.get_default_dtype() if _is_integral(input) else None


def _correction(dim: _Dims, unbiased: bool | None, correction: float | None) -> tuple[_Dims, float]:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError("give unbiased or correction, not both")
    return dim, as_real(
        int(unbiased is not False) if correction is None else correction, "correction"
    )


def _along_an_axis(input: Tensor, function: Callable[[Tensor], Array]) -> Array:
    """A scalar is taken as a series of one element."""
    if input.ndim > 0:
        return function(input)
    found = function(input[None])
    return tuple(each[0] for each in found) if isinstance(found, tuple) else found[0]


def _reduced(
    op: str | tuple[str, ...],
    input: Tensor,
    dim: _Dims,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    **options: Any,
) -> Array:
    return run(Call(Request(op, _axes(input, dim), bool(keepdim), dtype, **options), input))


def _running(
    op: str, input: Tensor, dim: int, dtype: torch.dtype | None = None, last: bool = False
) -> Tensor:
    request = Request(op, operator.index(dim), dtype=dtype, last=last)
    return _along_an_axis(input, lambda x: run(Call(request, x, sets=Sets("prefixes"))))


def _running_extreme(op: str, input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    places = _running(op, input.detach(), dim, last=True)
    if input.is_floating_point() and not is_surely(~(is_nan := input.isnan())):
        # The engine keeps the first NaN, and PyTorch the latest.
        latest = _running("argmax", is_nan, dim, last=True)
        places = torch.where(is_nan.gather(dim, places), latest, places)
    return input.gather(dim, places), places


def _of_whole(found: Tensor, input: Tensor) -> Tensor:
    """Over a whole tensor, PyTorch's NaNs share the gradient of a result of NaN, as ties do."""
    if not (found.requires_grad and input.numel()) or is_surely(~found.isnan()):
        return found
    is_nan = input.isnan()
    shared = torch.where(is_nan, input, 0).sum() / is_nan.sum().clamp(min=1)
    return torch.where(found.isnan(), shared, found)


def _truth(op: str, input: Tensor, dim: _Dims, keepdim: bool) -> Tensor:
    axes = () if dim in ((), []) else _axes(input, dim)
    found = run(Call(Request(op, axes, bool(keepdim)), input))
    return found.to(torch.uint8) if input.dtype == torch.uint8 else found


@standing_in_for(torch.sum)
def sum(
    input: Tensor,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Add the elements. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.sum`.

    >>> sum(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([4., 8.])
    """
    return written(
        _reduced("sum", _cast(input, dtype), dim, keepdim, _sum_dtype(input, dtype)), out
    )


@standing_in_for(torch.nansum)
def nansum(
    input: Tensor,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Add the elements that are not NaN.

    The parameters have the meanings that they have in `torch.nansum`.

    >>> nansum(torch.tensor([1, torch.nan, 3]))
    tensor(4.)
    """
    return written(
        _reduced("nansum", _cast(input, dtype), dim, keepdim, _sum_dtype(input, dtype)), out
    )


@standing_in_for(torch.prod)
def prod(
    input: Tensor,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Multiply the elements. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.prod`.

    >>> prod(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([ 3., 12.])
    """
    return written(
        _reduced("prod", _cast(input, dtype), dim, keepdim, _sum_dtype(input, dtype)), out
    )


@standing_in_for(torch.mean)
def mean(
    input: Tensor,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Average the elements.

    The parameters have the meanings that they have in `torch.mean`.

    >>> mean(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([2., 4.])
    """
    return written(_reduced("mean", input, dim, keepdim, dtype or _real_dtype(input)), out)


@standing_in_for(torch.nanmean)
def nanmean(
    input: Tensor,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Average the elements that are not NaN.

    The parameters have the meanings that they have in `torch.nanmean`.

    >>> nanmean(torch.tensor([1, torch.nan, 3]))
    tensor(2.)
    """
    return written(_reduced("nanmean", input, dim, keepdim, dtype or _real_dtype(input)), out)


@standing_in_for(torch.logsumexp)
def logsumexp(
    input: Tensor, dim: _Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Take log(sum(exp(input))), without overflow or underflow.

    The parameters have the meanings that they have in `torch.logsumexp`.

    >>> logsumexp(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([3.1269, 6.0181])
    """
    return written(_reduced("logsumexp", input, dim, keepdim, _real_dtype(input)), out)


@standing_in_for(torch.amin)
def amin(
    input: Tensor, dim: _Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Find the least element. Ties share its gradient.

    The parameters have the meanings that they have in `torch.amin`.

    >>> amin(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([1., 2.])
    """
    return written(_reduced("min", input, dim, keepdim), out)


@standing_in_for(torch.min)
def min(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | Sequence[Tensor] | None = None,
) -> Array:
    """Find the least element and, along a `dim`, its index too.

    The parameters have the meanings that they have in `torch.min`.

    >>> tuple(min(torch.tensor([3.0, 1, 4, 2]), dim=0))
    (tensor(1.), tensor(1))
    """
    if dim is None:
        return written(_of_whole(_reduced("min", input, None), input), out)
    if isinstance(dim, torch.Tensor):
        return torch.minimum(input, dim, out=out)
    return torch.return_types.min(written(_reduced("min_argmin", input, dim, keepdim), out))


@standing_in_for(torch.argmin)
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Find the index of the first NaN, or else of the least element.

    The parameters have the meanings that they have in `torch.argmin`.

    >>> argmin(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([0, 0])
    """
    return _reduced("argmin", input, dim, keepdim)


@standing_in_for(torch.cummin)
def cummin(input: Tensor, dim: int) -> torch.return_types.cummin:
    """Find the least element so far, and its index. A tie goes to the later one.

    The parameters have the meanings that they have in `torch.cummin`.

    >>> cummin(torch.tensor([3.0, 1, 4, 2]), dim=0).values
    tensor([3., 1., 1., 1.])
    """
    return torch.return_types.cummin(_running_extreme("argmin", input, dim))


@standing_in_for(torch.amax)
def amax(
    input: Tensor, dim: _Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Find the greatest element. Ties share its gradient.

    The parameters have the meanings that they have in `torch.amax`.

    >>> amax(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([3., 6.])
    """
    return written(_reduced("max", input, dim, keepdim), out)


@standing_in_for(torch.max)
def max(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | Sequence[Tensor] | None = None,
) -> Array:
    """Find the greatest element and, along a `dim`, its index too.

    The parameters have the meanings that they have in `torch.max`.

    >>> tuple(max(torch.tensor([3.0, 1, 4, 2]), dim=0))
    (tensor(4.), tensor(2))
    """
    if dim is None:
        return written(_of_whole(_reduced("max", input, None), input), out)
    if isinstance(dim, torch.Tensor):
        return torch.maximum(input, dim, out=out)
    return torch.return_types.max(written(_reduced("max_argmax", input, dim, keepdim), out))


@standing_in_for(torch.argmax)
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Find the index of the first NaN, or else of the greatest element.

    The parameters have the meanings that they have in `torch.argmax`.

    >>> argmax(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([1, 1])
    """
    return _reduced("argmax", input, dim, keepdim)


@standing_in_for(torch.cummax)
def cummax(input: Tensor, dim: int) -> torch.return_types.cummax:
    """Find the greatest element so far, and its index. A tie goes to the later one.

    The parameters have the meanings that they have in `torch.cummax`.

    >>> cummax(torch.tensor([3.0, 1, 4, 2]), dim=0).values
    tensor([3., 3., 4., 4.])
    """
    return torch.return_types.cummax(_running_extreme("argmax", input, dim))


@standing_in_for(torch.aminmax)
def aminmax(
    input: Tensor,
    *,
    dim: int | None = None,
    keepdim: bool = False,
    out: Tensor | Sequence[Tensor] | None = None,
) -> torch.return_types.aminmax:
    """Find the least and the greatest element, reading the input once.

    The parameters have the meanings that they have in `torch.aminmax`.

    >>> tuple(aminmax(torch.tensor([3.0, 1, 4, 2])))
    (tensor(1.), tensor(4.))
    """
    return torch.return_types.aminmax(written(_reduced("min_max", input, dim, keepdim), out))


@standing_in_for(torch.all)
def all(
    input: Tensor, dim: _Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Test whether every element is non-zero. As in PyTorch, uint8 gives uint8.

    The parameters have the meanings that they have in `torch.all`.

    >>> all(torch.tensor([[0, 2], [0, 6]]), dim=0)
    tensor([False,  True])
    """
    return written(_truth("all", input, dim, keepdim), out)


@standing_in_for(torch.any)
def any(
    input: Tensor, dim: _Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Test whether some element is non-zero. As in PyTorch, uint8 gives uint8.

    The parameters have the meanings that they have in `torch.any`.

    >>> any(torch.tensor([[0, 2], [0, 6]]), dim=0)
    tensor([False,  True])
    """
    return written(_truth("any", input, dim, keepdim), out)


@standing_in_for(torch.count_nonzero)
def count_nonzero(input: Tensor, dim: _Dims = None) -> Tensor:
    """Count the elements that are not zero.

    The parameters have the meanings that they have in `torch.count_nonzero`.

    >>> count_nonzero(torch.tensor([[0, 2], [0, 6]]), dim=0)
    tensor([0, 2])
    """
    return _reduced("count_nonzero", input, dim)


@standing_in_for(torch.var)
def var(
    input: Tensor,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Find the variance. By default it is that of a sample: the correction is 1.

    The parameters have the meanings that they have in `torch.var`.

    >>> var(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([2., 8.])
    """
    dim, ddof = _correction(dim, unbiased, correction)
    return written(_reduced("var", input, dim, keepdim, correction=ddof), out)


@standing_in_for(torch.std)
def std(
    input: Tensor,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Find the standard deviation. By default it is that of a sample: the correction is 1.

    The parameters have the meanings that they have in `torch.std`.

    >>> std(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    tensor([1.4142, 2.8284])
    """
    dim, ddof = _correction(dim, unbiased, correction)
    return written(_reduced("std", input, dim, keepdim, correction=ddof), out)


@standing_in_for(torch.var_mean)
def var_mean(
    input: Tensor,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Find the variance and the mean, reading the input once.

    The parameters have the meanings that they have in `torch.var_mean`.

    >>> var_mean(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    (tensor([2., 8.]), tensor([2., 4.]))
    """
    dim, ddof = _correction(dim, unbiased, correction)
    centre, variance = _reduced("mean_var", input, dim, keepdim, correction=ddof)
    return variance, centre


@standing_in_for(torch.std_mean)
def std_mean(
    input: Tensor,
    dim: _Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Find the standard deviation and the mean.

    The parameters have the meanings that they have in `torch.std_mean`.

    >>> std_mean(torch.tensor([[1.0, 2], [3, 6]]), dim=0)
    (tensor([1.4142, 2.8284]), tensor([2., 4.]))
    """
    dim, ddof = _correction(dim, unbiased, correction)
    deviation, centre = _reduced(("std", "mean"), input, dim, keepdim, correction=ddof)
    return deviation, centre


def _quantiles(
    op: str,
    input: Tensor,
    q: float | Sequence[float] | Tensor,
    dim: int | None,
    keepdim: bool,
    method: str,
) -> Tensor:
    asked, shape = ask_quantiles(op, input, q, method)
    if len(shape) > 1 or not input.numel():
        raise ValueError("q must be a number or a list of them, and the input must have elements")
    return run(Call(Request(op, _axes(input, dim), bool(keepdim)), input, quantiles=asked))


def _check_ranks_are_pytorchs(input: Tensor, interpolation: str) -> None:
    """PyTorch rounds a rank to the input's dtype, and refuses more elements than it counts."""
    if interpolation != "linear" and input.dtype == torch.float32 and input.numel() <= 2**24:
        raise NotImplementedError("a rank that is rounded to float32 may choose another element")


def _place_of_median(input: Tensor, middle: Tensor, dim: int) -> Tensor:
    """Of equal elements, PyTorch gives the one that a stable sort would put in the middle."""
    is_nan = input.isnan()
    count = _reduced("sum", ~is_nan, dim, True, torch.int64)
    earlier = (count - 1) // 2 - _reduced("sum", input < middle, dim, True, torch.int64)
    is_middle = _running("sum", input == middle, dim, torch.int64) > earlier
    return _reduced("argmax", torch.where(middle.isnan(), is_nan, is_middle), dim, True)


def _lower_median(name: str, input: Tensor, dim: int | None, keepdim: bool) -> Array:
    op = name.replace("median", "quantile")
    if dim is None:
        return _of_whole(_quantiles(op, input, 0.5, None, False, "lower"), input)
    middle = _quantiles(op, input.detach(), 0.5, dim, True, "lower")
    places = _place_of_median(input, middle, dim)
    found = (input.gather(dim, places), places)
    return getattr(torch.return_types, name)(
        found if keepdim else [each.squeeze(dim) for each in found]
    )


@standing_in_for(torch.median)
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Array:
    """Find the lower of the middle two elements and, along a `dim`, its index.

    The parameters have the meanings that they have in `torch.median`.

    >>> tuple(median(torch.tensor([3.0, 1, 4, 2]), dim=0))
    (tensor(2.), tensor(3))
    """
    return _lower_median("median", input, dim, keepdim)


@standing_in_for(torch.nanmedian)
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Array:
    """Find the lower median of what is not NaN and, along a `dim`, its index.

    The parameters have the meanings that they have in `torch.nanmedian`.

    >>> nanmedian(torch.tensor([1, torch.nan, 3]))
    tensor(1.)
    """
    return _lower_median("nanmedian", input, dim, keepdim)


@standing_in_for(torch.quantile)
def quantile(
    input: Tensor,
    q: float | Sequence[float] | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """Find the quantiles q, from 0 to 1. The axis of q comes first.

    The parameters have the meanings that they have in `torch.quantile`.

    >>> quantile(torch.tensor([3.0, 1, 4, 2]), 0.25)
    tensor(1.7500)
    """
    _check_ranks_are_pytorchs(input, interpolation)
    return written(_quantiles("quantile", input, q, dim, keepdim, interpolation), out)


@standing_in_for(torch.nanquantile)
def nanquantile(
    input: Tensor,
    q: float | Sequence[float] | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """Find the quantiles q, from 0 to 1, of the elements that are not NaN.

    The parameters have the meanings that they have in `torch.nanquantile`.

    >>> nanquantile(torch.tensor([1, torch.nan, 3]), 0.25)
    tensor(1.5000)
    """
    _check_ranks_are_pytorchs(input, interpolation)
    return written(_quantiles("nanquantile", input, q, dim, keepdim, interpolation), out)


@standing_in_for(torch.topk)
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> torch.return_types.topk:
    """Find the k largest or smallest elements. NaN is greater than any number.

    The parameters have the meanings that they have in `torch.topk`.

    >>> topk(torch.tensor([3.0, 1, 4, 2]), 2).indices
    tensor([2, 0])
    """
    asked = TopK(as_count(k, "k"), not largest, bool(sorted), nan_is_greatest=True)
    found = _along_an_axis(input, lambda x: run(Call(Request("top_k", dim), x, top_k=asked)))
    return torch.return_types.topk(found)


@standing_in_for(torch.cumsum)
def cumsum(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    """Add up the elements so far. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.cumsum`.

    >>> cumsum(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([ 3.,  4.,  8., 10.])
    """
    return _running("sum", _cast(input, dtype), dim, _sum_dtype(input, dtype))


@standing_in_for(torch.cumprod)
def cumprod(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    """Multiply the elements so far. Integers and bools give int64.

    The parameters have the meanings that they have in `torch.cumprod`.

    >>> cumprod(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([ 3.,  3., 12., 24.])
    """
    return _running("prod", _cast(input, dtype), dim, _sum_dtype(input, dtype))


@standing_in_for(torch.logcumsumexp)
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """Take log(cumsum(exp(input))), without overflow or underflow.

    The parameters have the meanings that they have in `torch.logcumsumexp`.

    >>> logcumsumexp(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([3.0000, 3.1269, 4.3490, 4.4402])
    """
    return _running("logsumexp", input, dim)


@standing_in_for(torch.softmax)
def softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """Give exp(input) / sum(exp(input)) along `dim`.

    The parameters have the meanings that they have in `torch.softmax`.

    >>> softmax(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([0.2369, 0.0321, 0.6439, 0.0871])
    """
    return _reduced("softmax", input if dtype is None else input.to(dtype), dim)


@standing_in_for(torch.log_softmax)
def log_softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """Give input - logsumexp(input) along `dim`.

    The parameters have the meanings that they have in `torch.log_softmax`.

    >>> log_softmax(torch.tensor([3.0, 1, 4, 2]), dim=0)
    tensor([-1.4402, -3.4402, -0.4402, -2.4402])
    """
    return _reduced("log_softmax", input if dtype is None else input.to(dtype), dim)


def _trailing_axes(input: Tensor, shape: Sequence[int]) -> tuple[int, ...]:
    if tuple(input.shape[input.ndim - len(shape) :]) != tuple(shape):
        raise ValueError(f"the input has shape {[*input.shape]}, which does not end in {[*shape]}")
    return tuple(range(-len(shape), 0))


@standing_in_for(torch.nn.functional.layer_norm)
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give (input - mean) / sqrt(var + eps) * weight + bias over the last axes.

    The parameters have the meanings that they have in `torch.nn.functional.layer_norm`.

    >>> layer_norm(torch.tensor([3.0, 1, 4, 2]), [4])
    tensor([ 0.4472, -1.3416,  1.3416, -0.4472])
    """
    request = Request(
        "layer_norm", _trailing_axes(input, normalized_shape), eps=as_real(eps, "eps")
    )
    return run(Call(request, input, other=weight, third=bias))


@standing_in_for(torch.nn.functional.rms_norm)
def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Give input / sqrt(mean(input * input) + eps) * weight over the last axes.

    The parameters have the meanings that they have in `torch.nn.functional.rms_norm`.

    >>> rms_norm(torch.tensor([3.0, 1, 4, 2]), [4])
    tensor([1.0954, 0.3651, 1.4606, 0.7303])
    """
    if eps is None:
        eps = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps
    request = Request("rms_norm", _trailing_axes(input, normalized_shape), eps=as_real(eps, "eps"))
    return run(Call(request, input, other=weight))


@standing_in_for(torch.linalg.vector_norm)
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Take a norm. Orders other than 1, 2 and infinity are left to PyTorch.

    The parameters have the meanings that they have in `torch.linalg.vector_norm`.

    >>> vector_norm(torch.tensor([3.0, 4]))
    tensor(5.)
    """
    norm = {1: "l1", 2: "l2", math.inf: "linf"}.get(ord)
    if norm is None:
        raise NotImplementedError(f"the norm must be of order 1, 2 or inf, not {ord}")
    return written(_reduced(norm, x, dim, keepdim, dtype), out)


@standing_in_for(torch.nn.functional.normalize)
def normalize(input: Tensor, p: float = 2.0, dim: _Dims = 1, eps: float = 1e-12) -> Tensor:
    """Divide by the norm of order `p` along `dim`, or by `eps` if that is more.

    The parameters have the meanings that they have in `torch.nn.functional.normalize`.

    >>> normalize(torch.tensor([[3.0, 4]]))
    tensor([[0.6000, 0.8000]])
    """
    if p == 2:
        return _reduced("l2_normalize", input, dim, eps=as_real(eps, "eps"))
    return input / vector_norm(input, p, dim, keepdim=True).clamp(min=eps)


@standing_in_for(torch.linalg.vecdot)
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """Add the products of `x`, conjugated, and `y`, which broadcast with no temporary.

    The parameters have the meanings that they have in `torch.linalg.vecdot`.

    >>> vecdot(torch.tensor([1.0, 2]), torch.tensor([10.0, 1]))
    tensor(12.)
    """
    dtype = torch.int64 if _is_integral(x) and _is_integral(y) else None
    return written(run(Call(Request("vecdot", (dim,), dtype=dtype), x, other=y)), out)
