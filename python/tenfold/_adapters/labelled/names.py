"""Finds the columns, levels and coordinates that a call names in place of arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np

from tenfold._arrays import is_instance, is_labelled
from tenfold._call.call import Call
from tenfold._types import Array

_OF_ARRAYS = ("__len__", "__array__", "__arrow_c_array__", "__arrow_c_stream__", "__dlpack__")


def _is_scalar(given: object) -> bool:
    if isinstance(given, str | bytes | np.generic):
        return True
    return not any(hasattr(given, each) for each in _OF_ARRAYS)


class Names:
    def __init__(self, find: Callable[[Hashable], Array]) -> None:
        #: Gives None for a name that the input lacks.
        self._find = find
        self.used: list[Hashable] = []

    def _has(self, given: Array) -> bool:
        """A column of a MultiIndex has a tuple for its name."""
        is_flat = _is_scalar(given) or (isinstance(given, tuple) and all(map(_is_scalar, given)))
        return is_flat and not isinstance(given, bool) and self._find(given) is not None

    def _taken(self, name: Hashable, role: str) -> Array:
        if (found := self._find(name)) is None:
            raise ValueError(f"{role}: the input has no column, level or coordinate {name!r}")
        self.used.append(name)
        return found

    def with_operands(self, call: Call) -> Call:
        """The weights, the mask and a second operand may be names."""
        if call.broadcasts_both and isinstance(call.other, str):
            call = call._replace(other=self._taken(call.other, "other"))
        if (name := call.weights) is not None and (isinstance(name, str) or self._has(name)):
            weights = self._taken(name, "weights")
            if getattr(getattr(weights, "dtype", None), "kind", "f") not in "biuf":
                raise TypeError(f"the weights, {name!r}, are not real numbers")
            call = call.having({call.field_of_weights: weights})
        if isinstance(call.where, str):
            call = call._replace(where=self._taken(call.where, "where"))
        return call

    def taken_if_named(self, given: Array, role: str) -> Array:
        return self._taken(given, role) if _is_scalar(given) or self._has(given) else given

    def keys(self, given: Array, rank: int, length: int | None) -> list[Array]:
        """The array of each key. One has `rank` axes, and `length` along the first.

        As in pandas, a list is of keys if it can be, and otherwise has the labels themselves.
        """
        if is_instance(given, "pandas", "MultiIndex"):
            return [given.get_level_values(level) for level in range(given.nlevels)]
        if is_instance(given, "pandas", "DataFrame") and rank == 1:
            return [column for _, column in given.items()]
        if _is_scalar(given) or self._has(given):
            return [self._taken(given, "labels")]
        if not isinstance(given, list | tuple) or not given:
            return [given]

        def is_name(each: Array) -> bool:
            # A list of numbers has labels, even where columns bear those numbers.
            return (len(given) != length or isinstance(each, str | tuple)) and self._has(each)

        def is_array(each: Array) -> bool:
            shape = each.shape if hasattr(each, "shape") else np.shape(each)
            return not _is_scalar(each) and (is_labelled(each) or len(shape) == rank)

        are_keys = all(is_name(each) or is_array(each) for each in given)
        # Looking up a misspelt name will say which it is.
        if not (are_keys or (len(given) != length and any(map(is_name, given)))):
            return [given]
        return [self._taken(e, "labels") if _is_scalar(e) or is_name(e) else e for e in given]
