"""Matches the axes of xarray's and pandas' objects by their labels, where NumPy goes by position.

Labels that differ are refused: joining them would drop or invent elements without a word.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenfold._arrays import is_instance, is_lazy


class LabelledAxis(NamedTuple):
    name: Hashable
    #: xarray identifies an axis by its name. In pandas a name is only a hint, and is often None.
    is_dimension: bool
    extent: int
    #: A `pandas.Index`, or None if the axis has no coordinate.
    coordinate: Any

    def agrees_with(self, other: LabelledAxis) -> bool:
        if self.coordinate is None or other.coordinate is None:
            return self.extent == other.extent
        return bool(self.coordinate.equals(other.coordinate))


Labels = tuple[LabelledAxis, ...]


def labels_of(x: Any) -> Labels:
    """Empty for an array without labels."""
    if type(x) is np.ndarray:
        return ()
    if is_instance(x, "xarray", "DataArray") or is_instance(x, "xarray", "Variable"):
        coords = getattr(x, "coords", ())
        return tuple(
            LabelledAxis(dim, True, extent, _coordinate(x[dim]) if dim in coords else None)
            for dim, extent in zip(x.dims, x.shape, strict=True)
        )
    if is_instance(x, "pandas", "Series") or is_instance(x, "pandas", "DataFrame"):
        return tuple(LabelledAxis(index.name, False, len(index), index) for index in x.axes)
    return ()


def _coordinate(values: Any) -> Any:
    # xarray allows a variable with several axes to bear a dimension's name, but it labels nothing.
    return values.to_index() if values.ndim == 1 else None


def _place_of(own: LabelledAxis, whole: Labels, usual: int, role: str) -> int:
    """The axis of `whole` that `own` stands for. Where several would do, it is the `usual` one."""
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
    if usual not in places and len(places) > 1:
        raise ValueError(f"the labels of {role} fit several axes of the other array")
    return usual if usual in places else places[0]


def places_in(own: Labels, whole: Labels, role: str, along: Sequence[int] = ()) -> list[int]:
    """For each axis of an operand, the axis of the whole array that has its labels.

    Without labels the axes would lie `along` those given, or else along the last ones.
    """
    usual = along if len(along) == len(own) < len(whole) else range(len(whole))[-len(own) :]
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


def aligned(operand: Any, x: Any, role: str, along: Sequence[int] = ()) -> Any:
    """`operand` with its axes where `x` has the same labels. It is as it was unless both have any.

    `role` names the operand in messages, and `along` is as for `places_in`.
    """
    if not (own := labels_of(operand)):
        return operand
    if is_lazy(x) and is_lazy(getattr(operand, "data", None)):
        operand = operand.data
    if not (whole := labels_of(x)):
        if not len(own) == len(along) == 1:
            _refuse_if_ambiguous(own, tuple(getattr(x, "shape", ())), role)
        return operand
    places = places_in(own, whole, role, along)
    in_order = np.asarray(operand).transpose(np.argsort(places))
    return in_order[tuple(slice(None) if i in places else None for i in range(len(whole)))]


def shared_by_chunks(labels: Labels, result_extents: Sequence[int]) -> Labels:
    """A chunk's labels, with coordinates only on the kept axes that it spans whole."""
    return tuple(
        each if each.extent == extent > 1 else each._replace(coordinate=None)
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
        if old.coordinate is not None and new.coordinate is not None and not old.agrees_with(new):
            raise ValueError(
                f"the chunks' labels differ along axis {axis}, which is kept: align them first. "
                "Only chunks without labels are matched by position"
            )
    return earlier or later
