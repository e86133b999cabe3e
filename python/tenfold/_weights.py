"""Where the weights of a mean or a quantile lie."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold import _labels
from tenfold._arrays import as_numpy, is_lazy
from tenfold._request import Axis, listed_axes


def _along_axes(weights: Any, shape: tuple[int, ...], axis: Axis) -> Any:
    """As in NumPy, weights with one axis for each reduced axis lie along those, in that order."""
    if weights.shape in ((), shape):
        return weights
    if axis is not None:
        axes = listed_axes(axis, len(shape))
        if weights.shape == tuple(shape[each] for each in axes):
            padded = weights[(..., *[None] * (len(shape) - weights.ndim))]
            return np.moveaxis(padded, range(weights.ndim), axes)
    if weights.ndim == len(shape):
        return weights
    if weights.ndim == 1 and axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.ndim == 1 or weights.ndim > len(shape):
        raise ValueError(
            f"weights of shape {weights.shape} do not fit axis {axis} of shape {shape}"
        )
    return weights


def weights_for(x: Any, shape: tuple[int, ...], axis: Axis, weights: Any) -> Any:
    """An array that broadcasts to the shape of `x`. It is Dask's only if both were."""
    along = listed_axes(axis, len(shape)) if shape and axis is not None else []
    weights = _labels.aligned(weights, x, "the array of weights", along)
    given = _along_axes(
        weights if is_lazy(x) and is_lazy(weights) else as_numpy(weights), shape, axis
    )
    if any(
        own not in (1, extent) for own, extent in zip(given.shape[::-1], shape[::-1], strict=False)
    ):
        raise ValueError(f"weights of shape {given.shape} do not broadcast to shape {shape}")
    return given
