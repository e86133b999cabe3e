"""The one rule for arrays that mean more than their numbers.

A mask counts, however it arrives. An unknown class that overrides NumPy's arithmetic is refused,
since only that class knows what its numbers mean.
"""

from __future__ import annotations

import sys

import numpy as np

from tenfold._types import Array, NumPyArray

#: The packages whose overrides do NumPy's own arithmetic on the values that Tenfold reads.
_KNOWN_PACKAGES = ("numpy", "pandas", "xarray", "dask", "polars")
_PROTOCOLS = ("__array_ufunc__", "__array_function__")
#: A subclass can also change what its numbers mean by its operators alone.
_OPERATORS = ("__add__", "__sub__")


def is_instance(value: object, module: str, name: str) -> bool:
    """Like `isinstance`, for a class of a module that may not have been imported."""
    # Another thread may be half way through importing the module, which then lacks the class.
    found = getattr(sys.modules.get(module), name, None)
    return found is not None and isinstance(value, found)


def is_lazy(x: object) -> bool:
    return is_instance(x, "dask.array", "Array")


def is_masked(x: object) -> bool:
    return x is not None and type(x) is not np.ndarray and is_instance(x, "numpy.ma", "MaskedArray")


def has_masked_chunks(x: Array) -> bool:
    return is_lazy(x) and is_masked(x._meta)


def has_named_dims(x: object) -> bool:
    return is_instance(x, "xarray", "DataArray") or is_instance(x, "xarray", "Variable")


def is_of_pandas(x: object) -> bool:
    return is_instance(x, "pandas", "Series") or is_instance(x, "pandas", "DataFrame")


def is_of_xarray(x: object) -> bool:
    return has_named_dims(x) or is_instance(x, "xarray", "Dataset")


def is_labelled(x: object) -> bool:
    return type(x) is not np.ndarray and (is_of_pandas(x) or is_of_xarray(x))


def _is_known(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _KNOWN_PACKAGES


def _overrides_arithmetic(x: object) -> bool:
    kind = type(x)
    if is_instance(x, "pandas.api.extensions", "ExtensionArray"):
        # The override that these inherit from pandas hands the arithmetic back to their class.
        return not _is_known(kind)
    is_subclass = isinstance(x, np.ndarray)
    for name in _PROTOCOLS + _OPERATORS if is_subclass else _PROTOCOLS:
        owner = next((each for each in kind.__mro__ if name in vars(each)), None)
        if owner is None or _is_known(owner):
            continue
        # Another library's own array may opt out of NumPy's functions, and still be just numbers.
        if vars(owner)[name] is not None or is_subclass or not hasattr(kind, "__dlpack__"):
            return True
    return False


def check_arithmetic(x: Array) -> None:
    """Raises for an unknown class that overrides NumPy's arithmetic, and for what holds one."""
    if type(x) is np.ndarray or isinstance(x, np.generic):
        return
    if _overrides_arithmetic(x):
        raise TypeError(
            f"a {type(x).__name__} overrides NumPy's arithmetic, so it may have units or a mask, "
            "which Tenfold would drop: pass its plain values, such as x.to_value(unit), "
            "x.m_as(unit) or numpy.asarray(x), and any mask as where= or in a numpy.ma.MaskedArray"
        )
    if is_masked(x):
        check_arithmetic(np.ma.getdata(x))
    elif is_lazy(x):
        check_arithmetic(x._meta)
    elif is_instance(x, "pandas", "Series") or is_instance(x, "pandas", "Index"):
        check_arithmetic(None if isinstance(x.dtype, np.dtype) else x.array)


def values_and_mask(x: Array) -> Array:
    """Like `numpy.asarray`, but what has a mask gives a masked array."""
    if type(x) is np.ndarray:
        return x
    check_arithmetic(x)
    if is_instance(x, "polars", "LazyFrame"):
        raise TypeError("a LazyFrame has no data yet: collect() it")
    # The `__array__` of these two would strip what they hold of its mask and its units.
    if is_lazy(x):
        return values_and_mask(x.compute())
    if has_named_dims(x):
        # xarray copies a CuPy array to the host, which NumPy refuses to do.
        return x.to_numpy() if is_instance(x.data, "cupy", "ndarray") else values_and_mask(x.data)
    array = np.asanyarray(x)
    check_arithmetic(array)
    return array if is_masked(array) else np.asarray(array)


def without_mask(x: Array, refusal: str) -> NumPyArray:
    """For a place that takes no mask. Files give masked arrays even where nothing is masked."""
    array = values_and_mask(x)
    if is_masked(x) or (is_masked(array) and np.ma.is_masked(array)):
        raise TypeError(refusal)
    return np.asarray(array)
