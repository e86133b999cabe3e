"""Reduces xarray's objects over named dimensions, and labels the results as xarray would."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Hashable

import numpy as np

from tenfold._adapters.labelled import keys as keying
from tenfold._adapters.labelled import labels as labelling
from tenfold._adapters.labelled import pandas_results
from tenfold._adapters.labelled.names import Names
from tenfold._adapters.numpy import dates
from tenfold._arrays import PANDAS, as_masked, has_named_dims, is_instance, is_lazy, kind_of
from tenfold._arrays.pandas import time_zone_of
from tenfold._call import operands as laying
from tenfold._call.call import OPERANDS, Call, Request, Runner, as_tuple, listed_axes, mapped
from tenfold._call.ops import op_named
from tenfold._types import Array, Dim, NumPyDType

#: As in xarray, these leave a variable that lacks their dimensions as it is.
_UNTOUCHED_BY = ("boxes", "blocks", "decays")


def _named_operands(call: Call) -> dict[str, Array]:
    """The offsets of segments lie along no dimension of the input."""
    has_offsets = call.is_over("segments")
    return {
        name: operand
        for name, operand in call.operands().items()
        if has_named_dims(operand) and name != "x" and not (has_offsets and name == "labels")
    }


def _dims_named(dim: Dim, known: list[Hashable]) -> list[Hashable]:
    if dim is ...:
        return known
    dims: list[Hashable] = [dim]
    if isinstance(dim, list | set) or (isinstance(dim, tuple) and dim not in known):
        dims = list(dim)
    for each in dims:
        if each not in known:
            raise ValueError(f"there is no dimension {each!r}, only {tuple(known)}")
    return dims


def _with_all_dims(call: Call) -> Array:
    """The input, broadcast along the dimensions that only its operands have."""
    x = call.x
    for name, operand in _named_operands(call).items():
        extra = {dim: n for dim, n in operand.sizes.items() if dim not in x.dims}
        if extra and name == "labels":
            raise ValueError(f"{OPERANDS[name]} has dimensions that the input lacks: {[*extra]}")
        if extra:
            own = operand.coords.items() if hasattr(operand, "coords") else ()
            coords = {key: each.variable for key, each in own if set(each.dims) & set(extra)}
            x = x.expand_dims(extra, list(range(x.ndim, x.ndim + len(extra))))
            x = x.assign_coords({key: each for key, each in coords.items() if key not in x.coords})
        if is_lazy(operand.data) and not is_lazy(x.data):
            x = x.chunk()
    return x


def _keeps_attributes() -> bool:
    return sys.modules["xarray"].get_options()["keep_attrs"] is not False


def _coordinates_of_groups(call: Call, count: int, taken: set[Hashable]) -> dict[Hashable, Array]:
    """A dimension for each key. Its coordinate has the key's attributes."""
    found: dict[Hashable, Array] = {}
    for place, key in enumerate(call.keys):
        name = key.name
        if name is None or name in taken or name in found:
            name = "group" if len(call.keys) == 1 else f"group_{place}"
        values = np.arange(count) if key.values is None else key.values
        attrs = key.like.attrs if has_named_dims(key.like) and key.values is not None else None
        found[name] = sys.modules["xarray"].Variable([name], values, attrs)
    return found


def _with_sizes_along(call: Call, dims: list[Hashable], own: list[Hashable]) -> Call:
    """A box or a block along `dims`, for an array that has only its `own` of them."""
    if call.sets is None or len(call.sets.sizes) != len(dims) or len(own) == len(dims):
        return call
    sizes = tuple(call.sets.sizes[dims.index(each)] for each in own)
    least = call.sets.min_count and min(call.sets.min_count, math.prod(sizes))
    return call._replace(sets=call.sets._replace(sizes=sizes, min_count=least))


def _coordinates_of_blocks(
    call: Call, x: Array, dims: list[Hashable], run: Runner
) -> dict[Hashable, Array]:
    """As in xarray, they are the means of those of the blocks' places, where that has a meaning."""
    found = {}
    for key, each in x.coords.items():
        own = [dim for dim in dims if dim in each.dims]
        if own and each.dtype.kind in "biufmM":
            sets = _with_sizes_along(call, dims, own).sets
            assert sets is not None
            request = Request("nanmean", tuple(each.get_axis_num(own)))
            means = run(Call(request, each.data, sets=sets.unfilled(), quiet=True))
            variable = sys.modules["xarray"].Variable
            found[key] = variable(each.dims, _in_zone_of(each.dtype, means), each.attrs)
    return found


def _labelled(result: Array, call: Call, x: Array, coords: dict[Hashable, Array]) -> Array:
    sources = labelling.sources_of(call, x.ndim)
    same = {x.dims[each.axis] for each in sources if each.role == "same"}
    gone = [key for key, each in x.coords.items() if not same.issuperset(each.dims)]
    kept = x.coords.to_dataset().drop_vars(gone).coords
    sizes: dict[Hashable, int] = {}
    coords = dict(coords)
    if call.family == "quantiles" and call.quantiles.q:
        if call.row.plain in same:
            raise ValueError(f"the input keeps a dimension {call.row.plain!r}: rename it first")
        q = call.quantiles.q
        coords[call.row.plain] = list(q) if call.quantiles.has_axis else q[0]
    for source, extent in zip(sources, np.shape(result), strict=True):
        if source.role == "groups":
            own = _coordinates_of_groups(call, extent, same)
            coords |= own
            sizes |= {name: len(each) for name, each in own.items()}
        elif source.role == "bins":
            if "bin" in sizes or "bin" in kept:
                raise ValueError("the input keeps a dimension or coordinate 'bin': rename it first")
            sizes["bin"] = extent
        else:
            sizes[call.row.plain if source.role == "q" else x.dims[source.axis]] = extent
    if len(call.keys) > 1:
        result = result.reshape(tuple(sizes.values()))
    attrs = x.attrs if _keeps_attributes() else None
    array = sys.modules["xarray"].DataArray(result, kept, list(sizes), attrs=attrs).rename(x.name)
    return array.assign_coords(coords) if coords else array


def _in_zone_of(dtype: Array, values: Array) -> Array:
    if np.asarray(values).dtype.kind != "M" or time_zone_of(dtype) is None or np.ndim(values) > 1:
        return values
    zoned = pandas_results.as_column(np.reshape(values, -1), {dtype})
    return zoned if np.ndim(values) else np.array(zoned[0], object)


def _of_array(call: Call, dims: list[Hashable], run: Runner) -> Array:
    x, wants_arrays = _with_all_dims(call), call.out is not None
    call = call._replace(x=x, dim=None, out=None).asking(axis=tuple(x.get_axis_num(dims)))
    if call.family == "top_k" and len(dims) != 1:
        raise TypeError(f"top_k takes one dimension, not {dims}")
    call = laying.by_labels(call, lazily=True)
    # A column of a DataFrame keeps its nullable dtype, or its time zone, in a DataArray.
    is_column = kind_of(x.data) is PANDAS
    result = run(call._replace(x=x.data if is_lazy(x.data) or is_column else as_masked(x)))
    if is_column and not wants_arrays:
        result = mapped(functools.partial(_in_zone_of, x.dtype), result)
    if wants_arrays:
        return mapped(lambda each: each.compute() if is_lazy(each) else each, result)
    coords = _coordinates_of_blocks(call, x, dims, run) if call.is_over("blocks") else {}
    return mapped(lambda each: _labelled(each, call, x, coords), result)


def _takes_dtype(op: str, dtype: NumPyDType) -> bool:
    """As in xarray, a Dataset loses the variables for which the op means nothing."""
    if dtype.kind in "mM":
        return dates.has_meaning(op_named(op), dtype)
    return bool(dtype.kind in "biufcV")


def _of_variable(call: Call, dims: list[Hashable], sizes: Array, run: Runner) -> Array:
    """None for a variable that the result leaves out."""
    x = call.x
    has_meaning = all(_takes_dtype(part.op, x.dtype) for part in call.parts())
    if not set(dims) & set(x.dims):
        if call.family == "top_k":
            return None
        if not has_meaning or (call.family == "quantiles" and call.row.of_times == "time"):
            return (x,) * call.result_count
        if call.within is not None or (call.sets is not None and call.sets.kind in _UNTOUCHED_BY):
            return (x,) * call.result_count
        if call.sets is not None:
            # As in xarray, each of its elements is a set of its own.
            call = call._replace(sets=None, labels=None, keys=(), where=None)
    elif not has_meaning:
        return None
    if call.labels is not None and (lacking := [dim for dim in dims if dim not in x.dims]):
        call = call._replace(x=x.expand_dims({dim: sizes[dim] for dim in lacking}))
    own = [dim for dim in dims if dim in _with_all_dims(call).dims]
    return _of_array(_with_sizes_along(call, dims, own), own, run)


def _of_dataset(call: Call, dims: list[Hashable], run: Runner) -> Array:
    xarray, dataset, count = sys.modules["xarray"], call.x, call.result_count
    results: list[dict[Hashable, Array]] = [{} for _ in range(count)]
    for key in dataset.data_vars:
        own = {
            name: operand[key] if is_instance(operand, "xarray", "Dataset") else operand
            for name, operand in call.operands().items()
        }
        try:
            found = _of_variable(call.having(own), dims, dataset.sizes, run)
        except (TypeError, OverflowError) as error:
            raise type(error)(f"variable {key!r}: {error}") from None
        for variables, each in zip(results, () if found is None else as_tuple(found), strict=False):
            variables[key] = each
    slides = call.slides or call.family == "normalization"
    gone = set() if slides and not (call.sets and call.sets.include_initial) else set(dims)
    kept = {key: each for key, each in dataset.coords.items() if not gone & set(each.dims)}
    attrs = dataset.attrs if _keeps_attributes() else None
    datasets = tuple(xarray.Dataset(variables, kept, attrs) for variables in results)
    return datasets if count > 1 or call.op == "summarize" else datasets[0]


def _found_in(x: Array, name: Hashable) -> Array:
    """A variable, a coordinate, or a part of one such as "time.month"."""
    if not isinstance(name, str) or not hasattr(x, "coords"):
        return None
    try:
        return x[name]
    except (KeyError, AttributeError):
        return None


def _dims_of_axis(call: Call) -> Dim:
    """What `axis` stands for, where it is given in place of `dim`."""
    x, axis = call.x, call.request.axis
    if axis is None and call.sets is None and call.within is None:
        return ...
    if axis is None and len(x.dims) == (len(call.sets.sizes or [1]) if call.sets else 1):
        return list(x.dims)
    if is_instance(x, "xarray", "Dataset"):
        raise TypeError("a Dataset's variables have different axes: name them with dim")
    if axis is None and call.labels is None:
        kind = call.sets.kind if call.sets else "groups"
        if call.sets and len(call.sets.sizes) > 1:
            raise TypeError(f"{kind} need their dimensions: name some of {x.dims} with dim")
        raise TypeError(f"{kind} run along one dimension: name one of {x.dims} with dim")
    is_of_other = call.broadcasts_both and np.ndim(call.other) > x.ndim
    like = call.other if is_of_other and not laying.shares_axis(call) else x
    if like.ndim == 0 and axis in (0, -1):
        return []
    return [like.dims[each] for each in listed_axes(0 if axis is None else axis, like.ndim)]


def _dims_of_arrays_along(call: Call) -> list[Hashable]:
    """Those of `by=` or `groups=`, which then need not be named."""
    for given in (call.sets and call.sets.by, call.within and call.within.labels):
        first = given[0] if isinstance(given, list | tuple) and given else given
        found: Array = _found_in(call.x, first) if isinstance(first, str) else first
        if has_named_dims(found):
            return list(found.dims)
    return []


def _stand_in_for(x: Array) -> Array:
    """An array with all the dimensions and coordinates of a Dataset."""
    if has_named_dims(x):
        return x
    nothing = np.broadcast_to(False, tuple(x.sizes.values()))
    return sys.modules["xarray"].DataArray(nothing, x.coords, list(x.sizes))


def _as_dataset(call: Call) -> Call:
    """An array beside a Dataset meets each of its variables."""
    if not call.broadcasts_both:
        raise TypeError("the weights can be a Dataset only beside an input that is one too")
    variables = dict.fromkeys(call.other.data_vars, call.x)
    return call._replace(x=sys.modules["xarray"].Dataset(variables))


def prepared(call: Call) -> Call:
    """Turns `axis` and names into dimensions and arrays, and numbers the groups."""
    if is_instance(call.other, "xarray", "Dataset") and is_instance(call.x, "xarray", "DataArray"):
        call = _as_dataset(call)
    x, names = call.x, Names(functools.partial(_found_in, call.x))
    call = names.with_operands(call)
    is_named = call.dim is not None
    is_told = is_named or call.request.axis is not None
    dim: Dim = call.dim if is_named else _dims_of_axis(call) if is_told else None
    if call.is_over("groups") and not call.keys:
        like = _stand_in_for(x)
        dims = _dims_named(dim, list(like.dims)) if is_told else list(like.dims[:1])
        length = like.sizes[dims[0]] if dims else None
        keys = names.keys(call.labels, len(dims), length)
        if any(has_named_dims(each) and each.ndim == 0 for each in keys):
            raise ValueError("labels must lie along a dimension, and a scalar coordinate has none")
        if not is_told and all(map(has_named_dims, keys)):
            own = dict.fromkeys(each for key in keys for each in key.dims)
            dims = _dims_named(list(own), list(like.dims))
            dim = dims
        elif not is_told:
            dim = _dims_of_axis(call)
        call = keying.with_numbered_groups(call, keys, like, like.get_axis_num(dims))
    elif not is_told:
        dim = _dims_of_arrays_along(call) or _dims_of_axis(call)
    if call.has_arrays_along:
        like = _stand_in_for(x)
        axes = like.get_axis_num(_dims_named(dim, list(like.dims)))
        call = keying.with_arrays_along(call, names, like, axes)
    if not is_named and has_named_dims(x) and _named_operands(call):
        # An axis cannot name a dimension that only an operand has, so this refuses any such.
        laying.by_labels(call._replace(labels=None), lazily=True)
        if call.broadcasts_both and np.ndim(call.other) > x.ndim:
            own = x if hasattr(x, "coords") else sys.modules["xarray"].DataArray(x)
            x = _with_all_dims(call._replace(x=own)).transpose(*call.other.dims, ...)
    used = [each for each in names.used if each in getattr(x, "data_vars", ())]
    return call._replace(x=x.drop_vars(used) if used else x, dim=dim).asking(axis=None)


def run(call: Call, run_plainly: Runner) -> Array:
    """With `out`, the results are NumPy's arrays for the caller to copy."""
    xarray, x = sys.modules["xarray"], call.x
    if isinstance(x, xarray.Variable):
        found = run(call._replace(x=xarray.DataArray(x)), run_plainly)
        return found if call.out is not None else mapped(lambda each: each.variable, found)
    others = [dim for operand in _named_operands(call).values() for dim in operand.dims]
    dims = _dims_named(call.dim, list(dict.fromkeys([*x.dims, *others])))
    if not isinstance(x, xarray.Dataset):
        return _of_array(call, dims, run_plainly)
    if call.out is not None:
        raise TypeError("a Dataset has a result for each variable, and those cannot go to out")
    return _of_dataset(call, dims, run_plainly)
