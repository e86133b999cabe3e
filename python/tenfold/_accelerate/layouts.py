"""Gives a result the order in memory that the original's would have."""

from __future__ import annotations

import numpy as np

from tenfold._types import NumPyArray, NumPyDType

#: The axes from the outermost in memory to the innermost.
Order = tuple[int, ...]


def order_of(x: NumPyArray) -> Order:
    return tuple(sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis])))


def in_order(x: NumPyArray, order: Order) -> NumPyArray:
    """It copies only if `x` lies otherwise."""
    return np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


def outline_of(x: NumPyArray) -> tuple[NumPyDType, tuple[int, ...], Order, tuple[bool, ...]]:
    """All that `miniature` needs to know of an array."""
    shape = tuple(min(extent, 2) for extent in x.shape)
    return x.dtype, shape, order_of(x), tuple(stride == 0 for stride in x.strides)


def miniature(
    dtype: NumPyDType, shape: tuple[int, ...], order: Order, repeats: tuple[bool, ...]
) -> NumPyArray:
    """A few ones, which NumPy walks as it walks the array of this outline."""
    own = [1 if is_repeated else extent for extent, is_repeated in zip(shape, repeats, strict=True)]
    ones = np.ones([own[axis] for axis in order], dtype).transpose(np.argsort(order))
    return np.broadcast_to(ones, shape)
