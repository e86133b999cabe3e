"""NumPy's functions and methods. `x.argmax()` and `x.cumsum()` are all C, and have no hook."""

from __future__ import annotations

import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenfold import _domains, _order, _reductions, _statistics, _two_operands
from tenfold._accelerate.hooks import Declined, Hook, Record, aside
from tenfold._request import listed_axes

#: The methods of an array call these, and so do `numpy.mean`, `numpy.var` and `numpy.std`.
_METHODS = {"sum": "_sum", "prod": "_prod", "min": "_amin", "max": "_amax", "any": "_any"}
_METHODS |= {"all": "_all", "mean": "_mean", "var": "_var", "std": "_std"}
_FUNCTIONS = (
    *("sum", "prod", "min", "max", "amin", "amax", "any", "all", "argmin", "argmax", "average"),
    *("nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "count_nonzero"),
    *("nanargmin", "nanargmax", "cumsum", "cumprod", "nancumsum", "nancumprod"),
    *("median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile"),
)
#: NumPy reads an array once for these, with vectors. Tenfold's lead covers the 5 µs that a taken
#: call costs only from about 1 MB, which is 64 bytes for each element of the default threshold.
_LEAST_BYTES = dict.fromkeys(
    ("sum", "mean", "min", "max", "any", "all", "argmin", "argmax", "count_nonzero"), 64
)
#: With any other argument the call is NumPy's. Its `dtype`, for one, names the accumulator.
_TAKEN = ("axis", "keepdims", "initial", "ddof", "correction", "q", "method")
_TAKEN_AS_ARRAYS = ("where", "weights", "mean")
_IGNORED = ("overwrite_input",)
_NO_VALUE = vars(np)["_NoValue"]


def tenfold_function(name: str) -> Callable[..., Any]:
    modules = (_reductions, _statistics, _order, _domains, _two_operands)
    return next(vars(each)[name] for each in modules if name in vars(each))  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=256)
def _parameters_of(function: Callable[..., Any]) -> tuple[dict[str, Any], int]:
    """The names after the array's, with their defaults, and how many can go by position."""
    _, *parameters = inspect.signature(function).parameters.values()
    count = sum(each.kind is not each.KEYWORD_ONLY for each in parameters)
    return {each.name: each.default for each in parameters}, count


def _options_of(original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    defaults, count = _parameters_of(original)
    if len(args) > count or not kwargs.keys().isdisjoint([*defaults][: len(args)]):
        raise Declined("the arguments do not fit")
    options = {}
    for name, value in {**dict(zip(defaults, args, strict=False)), **kwargs}.items():
        if value is defaults.get(name, _NO_VALUE) or value is _NO_VALUE or name in _IGNORED:
            continue
        is_array = name in _TAKEN_AS_ARRAYS and type(value) is np.ndarray
        if not is_array and (name not in _TAKEN or value is None):
            raise Declined(f"it is given this {name}")
        options[name] = value
    if isinstance(options.get("axis"), list):
        raise Declined("the axes are a list")
    return options


def check_dtype(x: Any, kinds: str = "biuf") -> None:
    if x.dtype.kind not in kinds or x.itemsize > 8 or not x.dtype.isnative or x.dtype.metadata:
        raise Declined(f"the dtype is {x.dtype}")
    if x.size == 0 or x.ndim == 0:
        raise Declined("the array is empty, or a scalar")


def _check_is_faster(name: str, x: Any, axis: Any) -> None:
    """NumPy reads a dense array in one vectorised run for these, or stops at the first hit."""
    is_one_run = x.flags.forc and (axis is None or x.ndim == 1)
    if x.dtype == bool and is_one_run and name in ("any", "all", "min", "max", "argmin", "argmax"):
        raise Declined("NumPy stops at the first bool that decides")


def _check_means_the_same(name: str, x: Any, options: dict[str, Any]) -> None:
    axis = options.get("axis", ())
    if "arg" in name and isinstance(options.get("axis"), tuple):
        raise Declined("NumPy takes one axis for an index")
    if "q" in options and np.asarray(options["q"]).dtype.char in "ef":
        raise Declined("NumPy finds the ranks in the narrow dtype of q")
    if "weights" in options:
        along = tuple(x.shape[each] for each in listed_axes(axis, x.ndim))
        if options["weights"].shape not in (x.shape, along):
            raise Declined("NumPy does not broadcast weights")


_agreements: dict[Any, bool] = {}


def _check_same_type(name: str, original: Any, x: Any, options: dict[str, Any]) -> None:
    """NumPy's result types vary with its version, so both are asked, once for each kind of call."""
    q, is_whole, keepdims = options.get("q"), "axis" not in options, bool(options.get("keepdims"))
    of_q = None if q is None else (type(q), np.asarray(q).dtype, np.ndim(q))
    arrays = tuple((each, options[each].dtype) for each in _TAKEN_AS_ARRAYS if each in options)
    key = (name, x.dtype.char, is_whole, keepdims, of_q, arrays, options.get("method"))
    if key not in _agreements:
        sample = np.ones(2, x.dtype)
        own: dict[str, Any] = {
            each: options[each] for each in ("q", "method", "keepdims") if each in options
        }
        own |= {} if is_whole else {"axis": 0}
        own |= {each: np.ones(2, dtype) for each, dtype in arrays}
        with aside(sys.maxsize), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs, ours = original(sample, **own), tenfold_function(name)(sample, **own)
        _agreements[key] = (type(theirs), np.result_type(theirs), np.shape(theirs)) == (
            (type(ours), np.result_type(ours), np.shape(ours))
        )
    if not _agreements[key]:
        raise Declined("the result would have another type")


def _take(
    name: str, function: Any, record: Record, original: Any, x: Any, *args: Any, **kwargs: Any
) -> Any:
    check_dtype(x)
    options = _options_of(original, args, kwargs)
    _check_means_the_same(name, x, options)
    if record.threshold > 0:
        _check_is_faster(name, x, options.get("axis"))
    _check_same_type(name, original, x, options)
    result = function(x, **options)
    # NumPy lays these out in rows, and its other results like the input.
    is_in_rows = "arg" in name or "q" in options or "median" in name
    return np.ascontiguousarray(result) if is_in_rows and np.ndim(result) > 1 else result


def _test(name: str, call: Callable[..., Any]) -> bool:
    x = np.array([[1.0, 5, 2], [4, 3, 9]])
    q = [0.5] if name.endswith("ile") else []
    return bool(call(x, *q, axis=1).tolist() == tenfold_function(name)(x, *q, axis=1).tolist())


def _by_name(name: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(np, name)(*args, **kwargs)


def of_numpy() -> Iterator[Hook]:
    methods = "numpy._core._methods" if int(np.__version__[0]) >= 2 else "numpy.core._methods"
    for name, inner in _METHODS.items():
        take = functools.partial(_take, name, tenfold_function(name))
        test = functools.partial(_test, name, getattr(np.ndarray, name))
        label = f"numpy.{name}" if name not in _FUNCTIONS else f"numpy.ndarray.{name}"
        yield Hook(label, (methods, inner), take, test, least_bytes=_LEAST_BYTES.get(name, 0))
    for name in _FUNCTIONS:
        own = {"amin": "min", "amax": "max"}.get(name, name)
        take = functools.partial(_take, own, tenfold_function(own))
        test = functools.partial(_test, own, functools.partial(_by_name, name))
        yield Hook(
            f"numpy.{name}", ("numpy", name), take, test, least_bytes=_LEAST_BYTES.get(own, 0)
        )
