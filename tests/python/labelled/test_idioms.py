"""Each row of the recipes' tables gives the same in its library as in Tenfold."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import tenfold

PAGE = (Path(__file__).parents[3] / "docs/recipes/labelled-data.md").read_text()
ROWS = [
    (library, *row)
    for library, table in re.findall(r"^\| (\w+) \| Tenfold \|\n((?:\|.*\n)+)", PAGE, re.M)
    for row in re.findall(r"^\| `(.*)` \| `(.*)` \|$", table, re.M)
]


def names_in(library):
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=40, freq="6h", name="time")
    v = np.where(np.arange(40) % 7 == 2, np.nan, rng.random(40))
    columns = {
        "k": rng.integers(-1, 2, 40),
        "j": rng.integers(0, 2, 40),
        "v": v,
        "w": rng.random(40),
    }
    df = pd.DataFrame(columns, times)
    a = xr.DataArray(df[["v", "w"]].to_numpy(), {"time": times, "lat": [1.0, 3]})
    df = pl.from_pandas(df) if library == "Polars" else df
    return {**vars(tenfold), "df": df, "s": df["v"], "a": a}


def test_each_library_has_rows():
    assert {row[0] for row in ROWS} == {"pandas", "Polars", "xarray"}


@pytest.mark.parametrize(("library", "theirs", "ours"), ROWS)
def test_an_idiom(library, theirs, ours):
    names = names_in(library)
    found, expected = eval(ours, names), eval(theirs, names)
    if isinstance(expected, xr.DataArray):
        xr.testing.assert_allclose(found, expected)
    elif isinstance(expected, pl.DataFrame):
        pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas())
    elif isinstance(expected, pl.Series):
        assert found.is_null().equals(expected.is_null())
        np.testing.assert_allclose(found, expected)
    elif isinstance(expected, pd.Series | pd.DataFrame):
        options = {"check_names": False, "check_freq": False}
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), **options)
    else:
        assert found == (
            expected if isinstance(expected, pd.Timestamp) else pytest.approx(expected)
        )
