"""Lays a call's other operands along the axes of its input: by their labels, then by their shapes.

Only shapes are read, so this serves NumPy's arrays, Dask's and tensors alike.
"""

from __future__ import annotations

import operator

import numpy as np

from tenfold._adapters.labelled import labels as labelling
from tenfold._arrays import broadcast, has_masked_chunks, is_lazy, is_masked, permuted
from tenfold._call.call import OPERANDS, Call, listed_axes
from tenfold._types import Array, Axis


def shares_axis(call: Call) -> bool:
    """As in NumPy, a single axis of `vecdot` counts in each operand."""
    return call.op == "vecdot" and isinstance(call.request.axis, (int, np.integer))


def _pair_by_labels(call: Call, lazily: bool) -> Call:
    """Lays the operand with fewer axes along those of the other that have the same labels."""
    a, b, axis = call.x, call.other, call.request.axis
    first, second = labelling.labels_of(a), labelling.labels_of(b)
    if not second:
        return call
    along = listed_axes(axis, max(len(first), len(second))) if shares_axis(call) else []
    if 0 < len(first) < len(second):
        if along:
            places = labelling.places_in(first, second, "the first operand", along)
            call = call.asking(axis=places[listed_axes(axis, len(first))[0]])
        return call._replace(x=labelling.aligned(a, b, "the first operand", along, lazily))
    role = "the second operand"
    if first and along and along[0] not in labelling.places_in(second, first, role, along):
        raise ValueError(f"the second operand has no axis with the labels of the first's {axis}")
    return call._replace(other=labelling.aligned(b, a, role, along, lazily))


def groups_by_labels(labels: Array, x: Array, axis: Axis, lazily: bool) -> Array:
    rank = np.ndim(x)
    axes = listed_axes(axis, rank)
    laid = labelling.aligned(labels, x, OPERANDS["labels"], axes, lazily)
    if not labelling.labels_of(x):
        return laid
    others = [each for each in range(rank) if each not in axes]
    if any(laid.shape[each] != 1 for each in others):
        raise ValueError(f"the labels lie along other dimensions than the axes {tuple(axes)}")
    along = permuted(laid, others + axes)[(0,) * len(others)]
    return broadcast(along, tuple(x.shape[each] for each in axes))


def by_labels(call: Call, lazily: bool = False) -> Call:
    """Matches operands that have labels to the input's. `lazily` keeps their Dask arrays."""
    whole, axis = call.x, call.request.axis
    if call.broadcasts_both:
        whole = max(call.x, call.other, key=lambda each: len(labelling.labels_of(each)))
        call = _pair_by_labels(call, lazily)
    for name, operand in call.operands().items():
        if name == "x" or (name == "other" and call.broadcasts_both):
            continue
        if not labelling.labels_of(operand) or (name == "labels" and not call.is_over("groups")):
            continue
        if name == "labels":
            laid = groups_by_labels(operand, whole, axis, lazily)
        else:
            lies_along = (
                name == call.field_of_weights and call.weights is not None and axis is not None
            )
            along = listed_axes(axis, rank) if lies_along and (rank := np.ndim(whole)) else []
            laid = labelling.aligned(operand, whole, call.role_of(name), along, lazily)
        call = call.having({name: laid})
    return call


def _weights_along(weights: Array, shape: tuple[int, ...], axis: Axis) -> Array:
    """As in NumPy, weights with one axis for each reduced axis lie along those, in that order."""
    if weights.shape in ((), shape):
        return weights
    if axis is not None:
        axes = listed_axes(axis, len(shape))
        if weights.shape == tuple(shape[each] for each in axes):
            return labelling.laid_along(weights, axes, len(shape))
    if weights.ndim == 1 < len(shape) and axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    fits = weights.ndim == len(shape) or 1 < weights.ndim < len(shape)
    extents = zip(weights.shape[::-1], shape[::-1], strict=False)
    if not fits or any(own not in (1, extent) for own, extent in extents):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis. Weights of "
            f"shape {weights.shape} do not fit axis {axis} of shape {shape}, or broadcast to it"
        )
    return weights


def _padded(x: Array, axis: Array, rank: int) -> Array:
    """Leaves `x`'s own `axis` at that place, where broadcasting would move it to the right."""
    own, missing = operator.index(axis), rank - x.ndim
    if x.ndim > 0 and not -x.ndim <= own < x.ndim:
        raise np.exceptions.AxisError(own, x.ndim)
    order = list(range(rank))
    if 0 <= own < x.ndim:
        order.insert(own, order.pop(own + missing))
    return permuted(x[(None,) * missing], order)


def _axis_of_a_series(call: Call) -> int:
    """Where an operand with one axis lies in a statistic of two series: along the sets, if it fits.

    Plain broadcasting would make it constant within each set, which nobody correlates.
    """
    series, whole = sorted((call.x, call.other), key=lambda each: each.ndim)
    if series.ndim != 1 or "weights" not in call.row.options or call.request.axis is None:
        return -1
    axes = listed_axes(call.request.axis, whole.ndim)
    return axes[0] if len(axes) == 1 and whole.shape[axes[0]] == series.shape[0] else -1


def _pair_by_shapes(call: Call) -> Call:
    a, b = call.x, call.other
    if a.ndim != b.ndim and (own := _axis_of_a_series(call)) >= 0:
        after = (slice(None), *[None] * (max(a.ndim, b.ndim) - 1 - own))
        a, b = (each[after] if each.ndim == 1 else each for each in (a, b))
    if a.ndim != b.ndim:
        rank = max(a.ndim, b.ndim)
        axis = call.request.axis if shares_axis(call) else -1
        a, b = _padded(a, axis, rank), _padded(b, axis, rank)
    if (is_lazy(a) or is_lazy(b)) and any(is_masked(e) or has_masked_chunks(e) for e in (a, b)):
        # Dask's own broadcasting would drop a mask.
        shape = np.broadcast_shapes(a.shape, b.shape) if a.shape != b.shape else a.shape
        a, b = broadcast(a, shape), broadcast(b, shape)
    return call if a is call.x and b is call.other else call._replace(x=a, other=b)


def _flattened(call: Call) -> Call:
    where = None if call.where is None else broadcast(call.where, call.x.shape).reshape(-1)
    axis = call.request.axis
    x = call.x.ravel() if is_lazy(call.x) else call.x.reshape(-1)
    return call._replace(x=x, where=where).asking(axis=0 if axis is None else axis)


def by_shapes(call: Call) -> Call:
    """Afterwards all operands but the labels broadcast, and `axis` counts in `x`.

    The labels' axes are then in the ascending order of those that they label.
    """
    if call.broadcasts_both:
        call = _pair_by_shapes(call)
    x, axis = call.x, call.request.axis
    if call.weights is not None:
        shape = tuple(x.shape)
        if call.broadcasts_both:
            shape = tuple(b if a == 1 else a for a, b in zip(shape, call.other.shape, strict=True))
        call = call.having({call.field_of_weights: _weights_along(call.weights, shape, axis)})
    if call.sets is None:
        return call
    if call.sets.kind == "prefixes" and (axis is None or x.ndim == 0):
        return _flattened(call)
    if call.sets.sizes:
        axes = listed_axes(axis, x.ndim)
        if len(axes) != len(call.sets.sizes):
            raise ValueError(f"there are the sizes {call.sets.sizes}, but the axes {tuple(axes)}")
        sizes = tuple(call.sets.sizes[axes.index(each)] for each in sorted(axes))
        return call._replace(sets=call.sets._replace(sizes=sizes)).asking(axis=tuple(sorted(axes)))
    if call.is_over("groups") and call.labels.ndim > 1:
        axes = listed_axes(axis, x.ndim)
        if len(axes) == call.labels.ndim:
            labels = permuted(call.labels, [axes.index(each) for each in sorted(axes)])
            return call._replace(labels=labels).asking(axis=tuple(sorted(axes)))
    return call
