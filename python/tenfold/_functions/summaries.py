"""Several statistics from one reading of memory."""

from __future__ import annotations

from collections.abc import Iterable

from tenfold._call.arguments import NO_CORRECTION, correction_of, op_name
from tenfold._call.call import Call, Request, request_for
from tenfold._call.dispatch import mask_of, run
from tenfold._call.ops import OPS
from tenfold._functions.docstrings import documented_with
from tenfold._types import Array, Axis, Dim, DTypeLike, Scalar

#: The order statistics that need no further argument.
_MEDIANS = [op.name for op in OPS.values() if op.family == "quantiles" and "q" not in op.options]


@documented_with(
    bias="""bias : bool
        If false, correct skewness and kurtosis for the bias of a sample.""",
    fisher="""fisher : bool
        Subtract 3 from a kurtosis.""",
    ops="""ops : list of str
        The names of any reductions of one array, such as ["mean", "std", "min", "argmax"].""",
    initial="""initial : scalar, optional
        One more element for every minimum and maximum. Sums and products do not take it here.""",
    returns="""A dict with the result for each name in `ops`.""",
)
def summarize(
    x: Array,
    ops: Iterable[str],
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = NO_CORRECTION,
    ddof: float = 0,
    dtype: DTypeLike = None,
    initial: Scalar | None = None,
    last: bool = False,
    bias: bool = True,
    fisher: bool = True,
    where: Array = True,
    dim: Dim = None,
) -> dict[str, Array]:
    """Find several statistics of `x` while reading it once, and give them by name.

    Each option applies to the statistics that have it. With `where`, a minimum or a maximum needs
    `initial` only if some set is wholly hidden. A median takes a reading of its own.

    >>> summarize([[1, 2], [3, 6]], ["mean", "max"], axis=0)
    {'mean': array([2., 4.]), 'max': array([3, 6])}
    """
    names = list(dict.fromkeys(op_name(op) for op in ([ops] if isinstance(ops, str) else ops)))
    together = tuple(name for name in names if name not in _MEDIANS)
    correction = correction_of(correction, ddof)
    request = Request(together, axis, bool(keepdims), dtype, initial, bool(last), correction)
    request = request._replace(unbiased=not bias, pearson=not fisher)
    call = Call(request, x, mask_of(where), dim=dim)
    results = list(run(call)) if together else []
    found = {}
    for name in names:
        if name not in together:
            found[name] = run(call._replace(request=request_for(request, name)))
        else:
            found[name] = (
                (results.pop(0), results.pop(0)) if len(OPS[name].parts) == 2 else results.pop(0)
            )
    return found
