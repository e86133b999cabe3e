"""NumPy's functions and methods. `x.argmax()` and `x.cumsum()` are all C, and have no hook."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from tenfold import _core
from tenfold._accelerate import float_errors, layouts, speed
from tenfold._accelerate.hooks import Declined, Hook, Record, aside
from tenfold._call.call import listed_axes
from tenfold._call.ops import OPS, Op
from tenfold._call.settings import quietly
from tenfold._functions import (
    counts,
    domains,
    extremes,
    histograms,
    order,
    spreads,
    totals,
    two_operands,
)
from tenfold._types import Array, NumPyDType

#: The methods of an array call these, and so do `numpy.mean`, `numpy.var` and `numpy.std`.
_METHODS = {"sum": "_sum", "prod": "_prod", "min": "_amin", "max": "_amax", "any": "_any"}
_METHODS |= {"all": "_all", "mean": "_mean", "var": "_var", "std": "_std"}
_FUNCTIONS = (
    *("sum", "prod", "min", "max", "amin", "amax", "any", "all", "argmin", "argmax", "average"),
    *("nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "count_nonzero"),
    *("nanargmin", "nanargmax", "cumsum", "cumprod", "nancumsum", "nancumprod"),
    *("median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile"),
)
_RUNNING = {"cumsum": "sum", "cumprod": "prod", "nancumsum": "nansum", "nancumprod": "nanprod"}
#: With any other argument the call is NumPy's.
_TAKEN = ("axis", "dtype", "keepdims", "initial", "ddof", "correction", "q", "method")
_TAKEN_AS_ARRAYS = ("where", "weights", "mean")
_IGNORED = ("overwrite_input",)
#: From this length on, NumPy's `nanmedian` goes set by set, and fills its result in rows.
_LONG_MEDIAN = 600
_NO_VALUE = vars(np)["_NoValue"]


def tenfold_function(name: str) -> Callable[..., Array]:
    modules = (counts, domains, extremes, order, spreads, totals, two_operands)
    function: Callable[..., Array] = next(
        vars(each)[name] for each in modules if name in vars(each)
    )
    return function


def row_of(name: str) -> Op:
    """That of the statistic which one of NumPy's functions finds."""
    return OPS[_RUNNING.get(name, name)]


@functools.lru_cache(maxsize=256)
def _parameters_of(function: Callable[..., Array]) -> tuple[dict[str, Any], int]:
    """The names after the array's, with their defaults, and how many can go by position."""
    _, *parameters = inspect.signature(function).parameters.values()
    count = sum(each.kind is not each.KEYWORD_ONLY for each in parameters)
    return {each.name: each.default for each in parameters}, count


def _options_of(
    original: Callable[..., Array], args: tuple[object, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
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


def check_dtype(x: Array, kinds: str = "biuf") -> None:
    if x.dtype.kind not in kinds or x.itemsize > 8 or not x.dtype.isnative or x.dtype.metadata:
        raise Declined(f"the dtype is {x.dtype}")
    if x.size == 0 or x.ndim == 0:
        raise Declined("the array is empty, or a scalar")


def _check_accumulator(name: str, x: Array, dtype: NumPyDType) -> None:
    """NumPy converts each element to its `dtype` first, where Tenfold rounds only the result."""
    is_real = dtype.kind == "f" or (dtype.kind in "iu" and row_of(name).gives == "total")
    is_plain = dtype.isnative and dtype.itemsize <= 8 and not dtype.metadata
    if not (is_real and is_plain and np.can_cast(x.dtype, dtype)):
        raise Declined("it is given this dtype")


def _check_means_the_same(name: str, x: Array, options: dict[str, Any]) -> None:
    axis = options.get("axis", ())
    if "dtype" in options:
        options["dtype"] = np.dtype(options["dtype"])
        _check_accumulator(name, x, options["dtype"])
    if row_of(name).gives == "index" and isinstance(options.get("axis"), tuple):
        raise Declined("NumPy takes one axis for an index")
    if "q" in options and np.asarray(options["q"]).dtype.char in "ef":
        raise Declined("NumPy finds the ranks in the narrow dtype of q")
    if "q" in options and row_of(name).skips_nan and np.ndim(options["q"]) > 1:
        raise Declined("NumPy puts the axes of q in places of its own")
    if (initial := options.get("initial", 0)) != initial:
        raise Declined("NumPy does not pass over an initial of NaN")
    if "weights" in options:
        along = tuple(x.shape[each] for each in listed_axes(axis, x.ndim))
        if options["weights"].shape not in (x.shape, along):
            raise Declined("NumPy does not broadcast weights")


_agreements: dict[object, bool] = {}


def _check_same_type(
    name: str, original: Callable[..., Array], x: Array, options: dict[str, Any]
) -> None:
    """NumPy's result types vary with its version, so both are asked, once for each kind of call."""
    q, is_whole, keepdims = options.get("q"), "axis" not in options, bool(options.get("keepdims"))
    of_q = None if q is None else (type(q), np.asarray(q).dtype, np.ndim(q))
    arrays = tuple((each, options[each].dtype) for each in _TAKEN_AS_ARRAYS if each in options)
    named = (options.get("method"), str(options.get("dtype")))
    key = (name, x.dtype.char, is_whole, keepdims, of_q, arrays, named)
    if key not in _agreements:
        sample = np.ones(2, x.dtype)
        own: dict[str, Any] = {
            each: options[each] for each in ("q", "method", "keepdims", "dtype") if each in options
        }
        own |= {} if is_whole else {"axis": 0}
        own |= {each: np.ones(2, dtype) for each, dtype in arrays}
        functions = (original, tenfold_function(name))
        theirs, ours = aside(Record(sys.maxsize), lambda: [f(sample, **own) for f in functions])
        _agreements[key] = (type(theirs), np.result_type(theirs), np.shape(theirs)) == (
            (type(ours), np.result_type(ours), np.shape(ours))
        )
    if not _agreements[key]:
        raise Declined("the result would have another type")


_orders: dict[Hashable, layouts.Order] = {}


def laid_out(
    result: Array, name: str, original: Callable[..., Array], x: Array, options: dict[str, Any]
) -> Array:
    """NumPy's layouts follow from its temporaries, so it is asked, once for each kind of call."""
    if np.ndim(result) < 2:
        return result
    if name == "nanmedian" and x.size >= _LONG_MEDIAN * result.size and x.dtype.kind == "f":
        return np.ascontiguousarray(result)
    outlines = {key: layouts.outline_of(options[key]) for key in _TAKEN_AS_ARRAYS if key in options}
    own: dict[str, Any] = {
        key: options[key] for key in ("axis", "keepdims", "method") if key in options
    }
    of_x, of_q = layouts.outline_of(x), tuple(min(n, 2) for n in np.shape(options.get("q", 0)))
    key = (name, of_x, of_q, *outlines.items(), *own.items())
    if key not in _orders:
        own |= {each: layouts.miniature(*outline) for each, outline in outlines.items()}
        own |= {"q": np.full(of_q, 0.5)} if "q" in options else {}
        own |= {"initial": 1} if "initial" in options else {}
        theirs = aside(Record(sys.maxsize), lambda: original(layouts.miniature(*of_x), **own))
        _orders[key] = layouts.order_of(theirs)
    return layouts.in_order(result, _orders[key])


def _computed(
    name: str, function: Callable[..., Array], x: Array, options: dict[str, Any]
) -> Array:
    if x.dtype.kind != "f" and name in ("prod", "nanprod"):
        # Products often wrap, and Tenfold would refuse them only after all its work.
        options = {"dtype": np.uint if x.dtype.kind == "u" else np.int_} | options
    if not (row_of(name).skips_nan or float_errors.can_arise(row_of(name), x)):
        return function(x, **options)
    others = [options[each] for each in ("weights", "mean", "initial") if each in options]
    result, has_nan = float_errors.silently(
        row_of(name), lambda: function(x, **options), x, *others
    )
    # NumPy's `nan` functions hand integers to the plain ones.
    if has_nan and row_of(name).skips_nan and x.dtype.kind == "f":
        if others:
            raise Declined("a NaN may come of another operand, or of too few elements")
        _core.report_too_few_elements(name)
    elif has_nan and ("where" in options or _lacks_freedom(x, result, options)):
        raise Declined("NumPy may divide by a count of 0")
    return result


def _lacks_freedom(x: Array, result: Array, options: dict[str, Any]) -> bool:
    return bool(options.get("ddof", options.get("correction", 0)) * result.size >= x.size)


def _take(
    name: str,
    function: Callable[..., Array],
    record: Record,
    original: Callable[..., Array],
    x: Array,
    *args: object,
    **kwargs: Any,
) -> Array:
    check_dtype(x)
    options = _options_of(original, args, kwargs)
    _check_means_the_same(name, x, options)
    if record.threshold > 0:
        speed.check_is_faster(name, x, options.get("axis"), record.threshold)
    _check_same_type(name, original, x, options)
    result = _computed(name, function, x, options)
    return laid_out(result, name, original, x, options)


def _test(name: str, call: Callable[..., Array]) -> bool:
    x = np.array([[1.0, 5, 2], [4, 3, 9]])
    q = [0.5] if "q" in row_of(name).options else []
    return bool(call(x, *q, axis=1).tolist() == tenfold_function(name)(x, *q, axis=1).tolist())


def _by_name(name: str, *args: object, **kwargs: Any) -> Array:
    return getattr(np, name)(*args, **kwargs)


def _check_weights(x: Array, weights: Array, dtypes: str) -> None:
    """NumPy sums them in their own dtype, and does not broadcast them."""
    if weights is None:
        return
    if type(weights) is not np.ndarray or weights.shape != x.shape:
        raise Declined("the weights are not a plain NumPy array of the input's shape")
    check_dtype(weights)
    if weights.dtype.char not in dtypes:
        raise Declined(f"the weights are {weights.dtype}")


def _histogram(
    record: Record,
    original: Callable[..., Array],
    x: Array,
    bins: Array = 10,
    range: Array = None,
    density: Array = None,
    weights: Array = None,
) -> Array:
    check_dtype(x, "iuf")
    _check_weights(x, weights, "fdl")
    edges = []

    def counted() -> Array:
        counts, own = histograms.histogram(x, bins, range, None, weights)
        edges.append(own)
        return counts

    counts = (
        counted() if weights is None else float_errors.silently(OPS["sum"], counted, weights)[0]
    )
    if density:
        # These are NumPy's own steps, so that they round and warn as it would.
        counts = counts / np.array(np.diff(edges[0]), float) / counts.sum()
    return counts, edges[0]


def _bincount(
    record: Record,
    original: Callable[..., Array],
    x: Array,
    /,
    weights: Array = None,
    minlength: Array = 0,
) -> Array:
    check_dtype(x, "biu")
    _check_weights(x, weights, "?bhilBHILefd")
    if x.ndim != 1 or not np.can_cast(x.dtype, np.intp):
        raise Declined("NumPy takes one axis of integers that fit an index")
    with quietly():
        return histograms.bincount(x, weights, minlength)


def _test_counts(name: str) -> bool:
    x = np.array([0, 2, 2])
    counts = np.histogram(x, 3)[0] if name == "histogram" else np.bincount(x)
    return bool(counts.tolist() == [1, 0, 2])


def of_numpy() -> Iterator[Hook]:
    methods = "numpy._core._methods" if int(np.__version__[0]) >= 2 else "numpy.core._methods"
    for name, inner in _METHODS.items():
        take = functools.partial(_take, name, tenfold_function(name))
        test = functools.partial(_test, name, getattr(np.ndarray, name))
        label = f"numpy.{name}" if name not in _FUNCTIONS else f"numpy.ndarray.{name}"
        yield Hook(label, (methods, inner), take, test, least_bytes=speed.LEAST_BYTES.get(name, 0))
    for name in _FUNCTIONS:
        own = {"amin": "min", "amax": "max"}.get(name, name)
        take = functools.partial(_take, own, tenfold_function(own))
        test = functools.partial(_test, own, functools.partial(_by_name, name))
        yield Hook(
            f"numpy.{name}", ("numpy", name), take, test, least_bytes=speed.LEAST_BYTES.get(own, 0)
        )
    for name, counter in (("histogram", _histogram), ("bincount", _bincount)):
        test = functools.partial(_test_counts, name)
        yield Hook(
            f"numpy.{name}",
            ("numpy", name),
            counter,
            test,
            least_bytes=speed.LEAST_BYTES.get(name, 0),
        )
