"""How a reduction would run."""

from __future__ import annotations

from tenfold import _core
from tenfold._arrays import as_numpy, kind_of
from tenfold._call.arguments import op_name
from tenfold._call.call import Call, Request
from tenfold._functions.docstrings import documented_with
from tenfold._types import Array, Axis, DTypeLike


@documented_with(
    op="""op : str
        The name of the reduction, such as "mean".""",
    x="""x : array
        The array that it would reduce.""",
    returns="""Several lines of text.""",
)
def explain(op: str, x: Array, axis: Axis = None, *, dtype: DTypeLike = None) -> str:
    """Describe how the reduction named `op` would run on `x`: its kernel and its division of work.

    The text is for people to read, and may change between releases.

    >>> print(explain("mean", np.zeros((64, 1000), np.float32), axis=1))
    mean of float32[64, 1000] over axes [1] -> float32
    ...
    """
    request = Request(op_name(op), axis, dtype=kind_of(x).engine_dtype(dtype))
    return _core.explain(Call(request, as_numpy(x)))
