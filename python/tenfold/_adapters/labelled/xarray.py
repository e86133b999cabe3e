"""Reduces xarray's objects over named dimensions, and labels the results as xarray would."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from tenfold._adapters.labelled import labels as labelling
from tenfold._adapters.numpy import dates
from tenfold._arrays import as_masked, has_named_dims, is_instance, is_lazy
from tenfold._call import operands as laying
from tenfold._call.call import OPERANDS, Call, Runner, as_tuple, mapped
from tenfold._call.ops import op_named


def _named_operands(call: Call) -> dict[str, Any]:
    """The offsets of segments lie along no dimension of the input."""
    has_offsets = call.is_over("segments")
    return {
        name: operand
        for name, operand in call.operands().items()
        if has_named_dims(operand) and name != "x" and not (has_offsets and name == "labels")
    }


def _dims_named(dim: Any, known: list[Hashable]) -> list[Hashable]:
    if dim is ...:
        return known
    is_list = isinstance(dim, list | set) or (isinstance(dim, tuple) and dim not in known)
    dims = list(dim) if is_list else [dim]
    for each in dims:
        if each not in known:
            raise ValueError(f"there is no dimension {each!r}, only {tuple(known)}")
    return dims


def _with_all_dims(call: Call) -> Any:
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


def _labelled(result: Any, call: Call, x: Any, groups: tuple[Hashable, Any]) -> Any:
    sources = labelling.sources_of(call, x.ndim)
    same = {x.dims[each.axis] for each in sources if each.role == "same"}
    gone = [key for key, each in x.coords.items() if not same.issuperset(each.dims)]
    kept = x.coords.to_dataset().drop_vars(gone).coords
    dims: list[Hashable] = []
    coords: dict[Hashable, Any] = {}
    if call.family == "quantiles" and call.quantiles.q:
        if call.row.plain in same:
            raise ValueError(f"the input keeps a dimension {call.row.plain!r}: rename it first")
        q = call.quantiles.q
        coords[call.row.plain] = list(q) if call.quantiles.has_axis else q[0]
    for source, extent in zip(sources, np.shape(result), strict=True):
        if source.role == "groups":
            name, values = groups
            dims.append("group" if name is None or name in same else name)
            coords[dims[-1]] = np.arange(extent) if values is None else values
        else:
            dims.append(call.row.plain if source.role == "q" else x.dims[source.axis])
    attrs = x.attrs if _keeps_attributes() else None
    array = sys.modules["xarray"].DataArray(result, kept, dims, attrs=attrs).rename(x.name)
    return array.assign_coords(coords) if coords else array


def _of_array(call: Call, dims: list[Hashable], groups: tuple[Hashable, Any], run: Runner) -> Any:
    x = _with_all_dims(call)
    call = call._replace(x=x, dim=None).asking(axis=tuple(x.get_axis_num(dims)))
    if call.family == "top_k" and len(dims) != 1:
        raise TypeError(f"top_k takes one dimension, not {dims}")
    call = laying.by_labels(call, lazily=True)
    data = x.data if is_lazy(x.data) else as_masked(x)
    result = run(call._replace(x=data))
    return mapped(lambda each: _labelled(each, call, x, groups), result)


def _takes_dtype(op: str, dtype: Any) -> bool:
    """As in xarray, a Dataset loses the variables for which the op means nothing."""
    if dtype.kind in "mM":
        return dates.has_meaning(op_named(op), dtype)
    return bool(dtype.kind in "biufcV")


def _of_dataset(call: Call, dims: list[Hashable], groups: tuple[Hashable, Any], run: Runner) -> Any:
    xarray, dataset = sys.modules["xarray"], call.x
    parts = call.parts() if call.has_parts() else [call]
    count = call.result_count
    results: list[dict[Hashable, Any]] = [{} for _ in range(count)]
    for key, x in dataset.data_vars.items():
        own = {
            name: operand[key] if is_instance(operand, "xarray", "Dataset") else operand
            for name, operand in call.operands().items()
        }
        if not set(dims) & set(x.dims):
            found = (x,) * count
        elif all(_takes_dtype(part.op, x.dtype) for part in parts):
            single = call.having({**own, "x": x})
            if call.labels is not None and (lacking := [dim for dim in dims if dim not in x.dims]):
                x = x.expand_dims({dim: dataset.sizes[dim] for dim in lacking})
                single = single._replace(x=x)
            present = [dim for dim in dims if dim in _with_all_dims(single).dims]
            found = _of_array(single, present, groups, run)
        else:
            continue
        for variables, each in zip(results, as_tuple(found), strict=True):
            variables[key] = each
    kept = {key: each for key, each in dataset.coords.items() if not set(dims) & set(each.dims)}
    attrs = dataset.attrs if _keeps_attributes() else None
    datasets = tuple(xarray.Dataset(variables, kept, attrs) for variables in results)
    return datasets if count > 1 or call.op == "summarize" else datasets[0]


def by_name(call: Call, run: Runner) -> Any:
    xarray, x = sys.modules["xarray"], call.x
    if isinstance(x, xarray.Variable):
        found = by_name(call._replace(x=xarray.DataArray(x)), run)
        return mapped(lambda each: each.variable, found)
    name = values = None
    if call.is_over("groups"):
        call, name, values = labelling.with_numbered_groups(call)
    others = [dim for operand in _named_operands(call).values() for dim in operand.dims]
    dims = _dims_named(call.dim, list(dict.fromkeys([*x.dims, *others])))
    reduce = _of_dataset if isinstance(x, xarray.Dataset) else _of_array
    return reduce(call, dims, (name, values), run)
