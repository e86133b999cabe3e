"""The descriptions of the parameters that the functions of arrays share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])

_PARAMETERS = {
    "x": """x : array
        A NumPy array, also a masked one, a PyTorch tensor or another DLPack array on the CPU,
        which is not copied; a Dask array, which gives a lazy result; an object of xarray or
        pandas, which gives a labelled one; an array or a table of Arrow; or anything else that
        `numpy.asarray` takes. Some reductions take CUDA arrays.""",
    "axis": """axis : int or tuple of ints, optional
        The axes to reduce. None reduces all of them, and () none.""",
    "dim": """dim : name or list of names, optional
        In place of `axis`, the dimensions of an object of xarray or pandas, or ... for all.""",
    "mean": """mean : array, optional
        The mean to measure from, as `keepdims` would give it. It saves no time.""",
    "q": """q : float or array of floats
        The quantiles or percentiles to find. As in NumPy, the dtype of an array of them takes part
        in choosing that of an interpolated result.""",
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
_RETURNS = "`out`, or a new array of the same kind as `x`. NumPy's rank-0 results are scalars."


def _parameter_names(function: Callable[..., object]) -> tuple[str, ...]:
    code = function.__code__
    takes_options = bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + takes_options]


def documented_with(returns: str = _RETURNS, **own: str) -> Callable[[_Function], _Function]:
    """Make a decorator that appends a function's parameters and its result to its docstring.

    `own` describes the parameters that the reductions lack, or that mean something else here.
    """
    described = _PARAMETERS | own

    def decorate(function: _Function) -> _Function:
        parameters = "\n    ".join(described[name] for name in _parameter_names(function))
        sections = f"""
    Parameters
    ----------
    {parameters}

    Returns
    -------
    {returns}"""
        # Only some releases of Python strip a docstring's indentation.
        function.__doc__ = "\n\n".join(map(inspect.cleandoc, [function.__doc__ or "", sections]))
        return function

    return decorate


documented = documented_with()
#: The weights of a variance, or of a statistic of two series.
FREQUENCIES = """weights : array, optional
        How many times each element counts; none may be negative. Their sum takes the place of the
        count. They lie along the reduced axes, or else broadcast."""
GROUPS = """groups : array, name, or tuple of them, optional
        The group of each place along the axis. Each group is then a series of its own, and the
        result keeps the shape and the order of `x`. A missing label is in no group, and nor is a
        negative integer beside an input that has no labels or columns."""
