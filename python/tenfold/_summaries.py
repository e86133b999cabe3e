"""Several statistics from one reading of memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, SupportsFloat

from tenfold import _core, _labels
from tenfold._arrays import as_mask, is_lazy, kind_of
from tenfold._calls import deliver
from tenfold._order import median, nanmedian
from tenfold._request import (
    NO_CORRECTION,
    TWO_RESULTS,
    Axis,
    Request,
    as_initial,
    correction_of,
    op_name,
)

_MEDIANS = {"median": median, "nanmedian": nanmedian}


def summarize(
    x: Any,
    ops: Iterable[str],
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = NO_CORRECTION,
    ddof: float = 0,
    dtype: Any = None,
    initial: SupportsFloat | None = None,
    last: bool = False,
    where: Any = True,
) -> dict[str, Any]:
    """Find several statistics of `x` while reading it once, and give them by name.

    `ops` names any reductions of one array, such as ["mean", "std", "min", "argmax"]. Each option
    is as for those functions, and applies to the ones that have it. With `where`, a minimum or a
    maximum needs `initial` only if some set is wholly hidden. A median takes a reading of its own.
    """
    names = tuple(dict.fromkeys(map(op_name, [ops] if isinstance(ops, str) else ops)))
    if not names:
        return {}
    if not _MEDIANS.keys().isdisjoint(names):
        shared = {"keepdims": keepdims, "dtype": dtype, "where": where}
        folds = [name for name in names if name not in _MEDIANS]
        others = {"correction": correction, "ddof": ddof, "initial": initial, "last": last}
        folded = summarize(x, folds, axis, **shared, **others)  # type: ignore[arg-type]
        return {
            name: _MEDIANS[name](x, axis, **shared) if name in _MEDIANS else folded[name]
            for name in names
        }
    kind = kind_of(x)
    request = Request(
        names,
        axis,
        bool(keepdims),
        None if dtype is None else kind.engine_dtype(dtype),
        as_initial(initial),
        bool(last),
        correction_of(correction, ddof),
    )
    where = _labels.aligned(where, x, "the mask")
    if is_lazy(x):
        # It imports Dask, which only a caller with a Dask array is known to have.
        from tenfold import _dask

        return _dask.summarize(request, x, where)
    if kind.cuda_device(x) is not None:
        raise NotImplementedError("summarize runs only on the CPU; call each op's own function")
    found = _core.reduce(request, kind.to_numpy(x), as_mask(where), None)
    results = (deliver(each, kind, None) for each in found)
    return {
        name: (next(results), next(results)) if name in TWO_RESULTS else next(results)
        for name in names
    }
