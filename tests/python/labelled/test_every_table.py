"""Every op, in every domain, gives the same in a table or a labelled array as in NumPy's array."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from every_op import GAPS, NUMBERS, SHAPE, assert_same, cases, outcome

NAMES = list("abcde")


def of_pyarrow(values, gaps):
    """Its columns are sliced out of longer ones, in chunks that differ."""

    def column(j):
        padded = pa.array(
            np.append([7] * 3, values[:, j]).astype(values.dtype),
            mask=np.append([True] * 3, gaps[:, j]),
        )[3:]
        return pa.chunked_array([padded[: 2 * j], padded[2 * j :]])

    return pa.table({name: column(j) for j, name in enumerate(NAMES)})


TABLES = {
    "pyarrow": of_pyarrow,
    "polars": lambda values, gaps: pl.from_arrow(of_pyarrow(values, gaps), rechunk=False),
    "arrow-backed": lambda values, gaps: of_pyarrow(values, gaps).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "nullable": lambda values, gaps: of_pyarrow(values, gaps).to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.float64(): pd.Float64Dtype()}.get
    ),
}


def as_floats(case, result):
    """The result as NumPy would lay it out, with NaN for what is missing."""
    if isinstance(result, pl.DataFrame | pl.Series):
        result = result.to_arrow()
    if isinstance(result, pa.Table):
        values = np.array([result[name].to_pylist() for name in NAMES], float).T
    elif isinstance(result, pa.Array | pa.ChunkedArray):
        return np.array(result.to_pylist(), float)
    else:
        values = result.astype(object).where(result.notna(), np.nan).to_numpy(float)
    if case.domain != "axes" and "q" in case.op.options:
        return values.reshape(-1, 2, SHAPE[1]).swapaxes(0, 1)
    return values


@cases()
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_a_null_acts_as_nan(case, table, dtype):
    for gaps in (GAPS & (NUMBERS > 55), np.zeros(SHAPE, bool)):
        x = TABLES[table](NUMBERS.astype(dtype), gaps)
        expected = outcome(lambda: case(np.where(gaps, np.nan, NUMBERS)))  # noqa: B023
        found = outcome(lambda: case(x), lambda result: as_floats(case, result))  # noqa: B023
        if dtype == "int64" and found is OverflowError:
            assert case.op.plain == "prod"
            continue
        for own, wanted in zip(found, expected, strict=True):
            wanted = wanted.astype(float)
            if case.op.gives in ("element", "index"):
                # A column has a null where an array has the identity of a minimum or a maximum.
                wanted[np.isinf(wanted)] = np.nan
            assert_same([own.reshape(wanted.shape)], [wanted])


def named(values):
    return xr.DataArray(values, {"row": np.arange(SHAPE[0]) * 2}, ("row", "column"))


def framed(values):
    return pd.DataFrame(values, np.arange(SHAPE[0]) * 2, NAMES)


@cases()
@pytest.mark.parametrize(
    "wrap", [named, framed, lambda x: named(x).chunk(row=5)], ids=["xarray", "pandas", "lazy"]
)
def test_a_labelled_array_gives_a_labelled_result(case, wrap):
    def values_of(result):
        assert isinstance(result, xr.DataArray if wrap is not framed else pd.Series | pd.DataFrame)
        assert wrap in (named, framed) or result.chunks is not None
        return as_floats(case, result) if wrap is framed else result.to_numpy().astype(float)

    for x in (NUMBERS, np.where(GAPS, np.nan, NUMBERS)):
        found = outcome(lambda: case(wrap(x), wrap), values_of)  # noqa: B023
        assert_same(found, outcome(lambda: case(x), lambda result: result.astype(float)))  # noqa: B023
