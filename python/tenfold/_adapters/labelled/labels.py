"""Matches the axes of xarray's and pandas' objects by their labels, where NumPy goes by position.

Labels that differ are refused: joining them would drop or invent elements without a word.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tenfold._arrays import (
    as_labels,
    as_mask,
    as_masked,
    has_named_dims,
    is_lazy,
    is_of_pandas,
    permuted,
)
from tenfold._call.call import OPERANDS, Call, listed_axes
from tenfold._types import Array


class LabelledAxis(NamedTuple):
    name: Hashable
    #: xarray identifies an axis by its name. In pandas a name is only a hint, and is often None.
    is_dimension: bool
    extent: int
    #: A `pandas.Index`, or None if the axis has no coordinate.
    coordinate: Array
    #: Any further indexes along it, which `set_xindex` makes, with their names.
    others: tuple[tuple[Hashable, Array], ...] = ()

    @property
    def has_labels(self) -> bool:
        return self.coordinate is not None or bool(self.others)

    def agrees_with(self, other: LabelledAxis) -> bool:
        own = dict(self.others)
        if any(name in own and not own[name].equals(index) for name, index in other.others):
            return False
        if self.coordinate is None or other.coordinate is None:
            return self.extent == other.extent
        return bool(self.coordinate.equals(other.coordinate))


Labels = tuple[LabelledAxis, ...]


def labels_of(x: Array) -> Labels:
    """Empty for an array without labels."""
    if type(x) is np.ndarray:
        return ()
    if has_named_dims(x):
        return tuple(_along(x, dim) for dim in x.dims)
    if is_of_pandas(x):
        return tuple(LabelledAxis(index.name, False, len(index), index) for index in x.axes)
    return ()


def _along(x: Array, dim: Hashable) -> LabelledAxis:
    # xarray allows a variable with several axes to bear a dimension's name, but it labels nothing.
    coords = x.coords.variables if hasattr(x, "coords") else {}
    along = {name: each for name, each in coords.items() if each.dims == (dim,)}
    own = along.pop(dim).to_index() if dim in along else None
    levels = () if own is None else own.names
    further = [name for name in along if name not in levels and name in x.xindexes]
    return LabelledAxis(
        dim, True, x.sizes[dim], own, tuple((name, along[name].to_index()) for name in further)
    )


def _place_of(own: LabelledAxis, whole: Labels, usual: int | None, role: str) -> int:
    """The axis of `whole` that `own` stands for.

    Where several would do, it is the `usual` one, or else the one that `own` was taken from.
    """
    places = [i for i, each in enumerate(whole) if own.name is not None and each.name == own.name]
    if not places and own.is_dimension and whole[0].is_dimension:
        raise ValueError(
            f"{role} has the dimension {own.name!r}, which is not among "
            f"{tuple(each.name for each in whole)}: xarray.broadcast gives two arrays the same ones"
        )
    places = [i for i in places or range(len(whole)) if own.agrees_with(whole[i])]
    if not places:
        along = "" if own.name is None else f" along {own.name!r}"
        raise ValueError(
            f"the labels or the length of {role}{along} differ from the other array's: align the "
            "two first. Only an array without labels is matched by position"
        )
    if usual is not None and usual in places:
        return usual
    if len(places) > 1 and own.coordinate is not None:
        places = [i for i in places if own.coordinate.is_(whole[i].coordinate)]
    if len(places) != 1:
        raise ValueError(
            f"the labels of {role} fit several axes of the other array: name the axes with "
            "rename_axis, or pass a plain array that broadcasts, such as mask.to_numpy()[:, None]"
        )
    return places[0]


def places_in(own: Labels, whole: Labels, role: str, along: Sequence[int] = ()) -> list[int]:
    """For each axis of an operand, the axis of the whole array that has its labels.

    Without labels the axes would lie `along` those given.
    """
    usual: Sequence[int | None] = range(len(whole))
    if len(own) < len(whole):
        usual = along if len(along) == len(own) else [None] * len(own)
    places = [_place_of(each, whole, i, role) for each, i in zip(own, usual, strict=False)]
    if len(set(places)) != len(own):
        raise ValueError(f"the axes of {role} do not each match an axis of the other array")
    return places


def _refuse_if_ambiguous(own: Labels, shape: tuple[int, ...], role: str) -> None:
    """`DataArray.reduce` passes its data without the names, and its other arguments with them."""
    for each in own:
        if each.is_dimension and each.extent > 1 and shape.count(each.extent) > 1:
            raise ValueError(
                f"{role} has the dimension {each.name!r}, but the input has no names, and several "
                "axes of that length: pass the input as a DataArray too, or else pass a plain "
                "array whose axes broadcast to it by position"
            )


def laid_along(array: Array, axes: Sequence[int], rank: int) -> Array:
    """A view of this rank, with the array's axes at the places `axes`."""
    in_order = permuted(array, [list(axes).index(each) for each in sorted(axes)])
    return in_order[tuple(slice(None) if each in axes else None for each in range(rank))]


def aligned(
    operand: Array, x: Array, role: str, along: Sequence[int] = (), lazily: bool = False
) -> Array:
    """`operand` with its axes where `x` has the same labels. It is as it was unless both have any.

    `role` names the operand in messages, and `along` is as for `places_in`. A Dask array inside it
    stays one if `x` is one, or with `lazily`.
    """
    if not (own := labels_of(operand)):
        return operand
    if (lazily or is_lazy(x)) and is_lazy(getattr(operand, "data", None)):
        operand = operand.data
    if not (whole := labels_of(x)):
        if not len(own) == len(along) == 1:
            _refuse_if_ambiguous(own, tuple(getattr(x, "shape", ())), role)
        return operand
    places = places_in(own, whole, role, along)
    if not is_lazy(operand):
        if role == OPERANDS["where"]:
            operand = as_mask(operand)
        else:
            operand = as_labels(operand) if role == OPERANDS["labels"] else as_masked(operand)
    return laid_along(operand, places, len(whole))


class Source(NamedTuple):
    """Where an axis of a result comes from."""

    #: "same" keeps the labels of the input's axis, and "new" only its name.
    role: Literal["same", "new", "groups", "blocks", "q", "bins"]
    axis: int = 0


def sources_of(call: Call, rank: int) -> list[Source]:
    axes, sets = listed_axes(call.request.axis, rank), call.sets
    sources = [Source("q")] * call.quantiles.has_axis
    slides = sets is not None and call.slides and not sets.include_initial
    for axis in range(rank):
        if axis not in axes or slides or call.family == "normalization":
            sources.append(Source("same", axis))
        elif call.is_over("blocks"):
            sources.append(Source("blocks", axis))
        elif sets is not None and axis == min(axes):
            sources.append(Source("groups" if call.keys else "new", axis))
        elif sets is None and (call.request.keepdims or call.family == "top_k"):
            sources.append(Source("new", axis))
    return sources + [Source("bins")] * (call.family == "histogram")


def shared_by_chunks(labels: Labels, result_extents: Sequence[int]) -> Labels:
    """A chunk's labels, with coordinates only on the kept axes that it spans whole."""
    return tuple(
        each if each.extent == extent > 1 else each._replace(coordinate=None, others=())
        for each, extent in zip(labels, result_extents, strict=False)
    )


def joined(earlier: Labels, later: Labels) -> Labels:
    """The labels of an accumulator that has had chunks with both. Raises if they conflict."""
    for axis, (old, new) in enumerate(zip(earlier, later, strict=False)):
        if old.is_dimension and new.is_dimension and old.name != new.name:
            raise ValueError(
                f"chunks with the dimensions {tuple(each.name for each in later)} cannot follow "
                f"chunks with {tuple(each.name for each in earlier)}: transpose or rename them"
            )
        if old.has_labels and new.has_labels and not old.agrees_with(new):
            raise ValueError(
                f"the chunks' labels differ along axis {axis}, which is kept: align them first. "
                "Only chunks without labels are matched by position"
            )
    return earlier or later
