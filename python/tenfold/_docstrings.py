"""The descriptions of the parameters that the reductions share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

_PARAMETERS = {
    "x": """x : array
        A NumPy array, also a masked one, a PyTorch tensor or another DLPack array on the CPU,
        which is not copied; a CUDA array; a Dask array, which gives a lazy result; an object of
        xarray or pandas; or anything else that `numpy.asarray` takes.""",
    "axis": """axis : int or tuple of ints, optional
        The axes to reduce. None reduces all of them, and () none.""",
    "dim": """dim : name or list of names, optional
        In place of `axis`, the dimensions of an object of xarray or pandas, or ... for all. The
        result then has labels too.""",
    "mean": """mean : array, optional
        The mean to measure from, as `keepdims` would give it. It saves no time.""",
    "q": """q : float or array of floats
        As in NumPy, an array lends its dtype to an interpolated result.""",
    "method": """method : str
        One of NumPy's 13, such as "linear", "lower", "nearest" or "inverted_cdf".""",
    "weights": """weights : array, optional
        Only for "inverted_cdf". They lie along the reduced axes, or else broadcast to `x`.""",
    "overwrite_input": """overwrite_input : bool
        NumPy's argument. It has no effect, since `x` is neither changed nor copied.""",
    "keepdims": """keepdims : bool
        Keep the reduced axes, with extent 1.""",
    "dtype": """dtype : dtype, optional
        The result's type: any float type, or any integer type if `x` is not float. It never
        narrows the accumulator.""",
    "initial": """initial : scalar, optional
        One more element for every output. Without it, an extreme of nothing is an error.""",
    "last": """last : bool
        Give the last of equal elements instead of the first.""",
    "correction": """correction : float
        Divide by the count less this: 1 gives the sample variance.""",
    "ddof": """ddof : float
        NumPy's name for `correction`.""",
    "where": """where : array of bool, optional
        Only elements where it is true count. It broadcasts to `x`, or is matched to its
        labels if both are xarray's or pandas'.""",
    "out": """out : array, optional
        A NumPy array or a PyTorch tensor with the result's shape, and a dtype that the result can
        be cast to. It may overlap `x`. For two results, a pair of them.""",
}


def documented(function: _Function) -> _Function:
    """Append the parameters and the result, which all the reductions share, to a docstring."""
    names = [
        *function.__code__.co_varnames[: function.__code__.co_argcount],
        *(function.__kwdefaults__ or {}),
    ]
    parameters = "\n    ".join(_PARAMETERS[name] for name in names)
    function.__doc__ = f"""{(function.__doc__ or "").rstrip()}

    Parameters
    ----------
    {parameters}

    Returns
    -------
    `out`, or a new array of the same kind as `x`. NumPy's rank-0 results are scalars.
    """
    return function
