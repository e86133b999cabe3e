"""Histograms, against NumPy's for each set, and against exact sums of the weights."""

import pickle

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import exact
import tenfold

RNG = np.random.default_rng(32)
CUBE = RNG.normal(size=(40, 7, 30))


def by_numpy(x, edges, axis, where=True):
    """It compares each element with the edges."""
    axes = np.atleast_1d(range(x.ndim) if axis is None else axis)
    kept = [n for i, n in enumerate(x.shape) if i not in axes]
    rows, masks = (
        np.moveaxis(each, axes, range(-len(axes), 0)).reshape(int(np.prod(kept)), -1)
        for each in (x, np.broadcast_to(where, x.shape))
    )
    counts = [np.histogram(row[mask], edges)[0] for row, mask in zip(rows, masks, strict=True)]
    return np.reshape(counts, (*kept, len(edges) - 1))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
@pytest.mark.parametrize(
    ("bins", "limits"),
    [(10, (0, 1)), (7, (-0.3, 2.2)), (256, (-5, 5)), (100, (1000, 1000.1)), (3000, (-1e-3, 7))],
)
def test_an_element_on_or_beside_an_edge_lands_where_numpy_puts_it(dtype, bins, limits):
    if dtype == "f2" and (bins > 256 or limits[0] > 1):
        bins, limits = 13, (-3, 1000)
    edges = np.histogram_bin_edges(np.empty(0, dtype), bins, limits)
    near = [np.nextafter(edges, edges.dtype.type(side)) for side in (-np.inf, np.inf)]
    x = RNG.permutation(
        np.concatenate([edges, edges, *near, [np.nan, np.inf, -np.inf]]).astype(dtype)
    )
    counts, own = tenfold.histogram(x, bins, limits)
    np.testing.assert_array_equal(own, edges, strict=True)
    np.testing.assert_array_equal(counts, np.histogram(x, bins, limits)[0], strict=True)


@pytest.mark.parametrize("dtype", exact.INTEGERS + exact.FLOATS[::2] + [np.dtype("f8")])
@pytest.mark.parametrize(
    "bins", [9, [0, 0.5, 3, 3, 17, 40], np.arange(60) ** 1.1, [-np.inf, 20, np.inf]]
)
def test_any_dtype_axis_and_mask(dtype, bins):
    x, where = np.abs(CUBE * 20).astype(dtype), CUBE[:, :1] > -1
    for axis in (None, 0, 1, 2, (0, 2)):
        counts, edges = tenfold.histogram(x, bins, axis=axis)
        np.testing.assert_array_equal(edges, np.histogram_bin_edges(x, bins), strict=True)
        np.testing.assert_array_equal(counts, by_numpy(x, edges, axis), strict=True)
        counts, edges = tenfold.histogram(x[::-1, :, ::2], bins, axis=axis, where=where[..., ::2])
        np.testing.assert_array_equal(
            counts, by_numpy(x[::-1, :, ::2], edges, axis, where[..., ::2])
        )


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_floats_that_numpy_lacks_count_as_float32(dtype):
    x = CUBE.astype(dtype)
    np.testing.assert_equal(tenfold.histogram(x, 12), np.histogram(x.astype("f4"), 12))


def test_large_integers_meet_integer_edges_exactly():
    x = 2**62 + np.arange(6)
    assert tenfold.histogram(x, x[[0, 1, 4]])[0].tolist() == [1, 4]


@pytest.mark.parametrize(
    "shape", [(1_000_003,), (3, 200_000), (200_000, 3), (500, 700), (4, 50_000)]
)
def test_large_arrays(shape):
    x = RNG.integers(0, 50, shape, np.uint8)
    for axis in {0, int(np.argmax(shape))}:
        counts = tenfold.bincount(x, axis=axis)
        for value in (0, 17, 49):
            np.testing.assert_array_equal(counts[..., value], (x == value).sum(axis))
        np.testing.assert_array_equal(tenfold.histogram(x, 50, (0, 50), axis=axis)[0], counts)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_weights_are_summed_exactly_in_memory_and_in_chunks(dtype):
    weights = np.concatenate([exact.hard_columns(RNG, 41, dtype).T] * 2, axis=1)
    x = np.broadcast_to(np.repeat([0.5, 2.5], 41), weights.shape)
    right = [[exact.rounded_once("sum", row[:41].tolist(), dtype), 0] for row in weights]
    right = np.array(right, dtype)[:, [0, 1, 0]]
    stream = tenfold.Accumulator("histogram", 1, bins=3, range=(0, 3))
    for part in np.array_split(RNG.permutation(82), 5):
        stream = pickle.loads(pickle.dumps(stream.update(x[:, part], weights=weights[:, part])))
    lazy = tenfold.histogram(da.from_array(x, (4, 30)), 3, (0, 3), weights=weights, axis=1)[0]
    whole = tenfold.histogram(x, 3, (0, 3), weights=weights, axis=1)[0]
    for found in (whole, stream.result()[0], lazy.compute(scheduler="sync")):
        np.testing.assert_array_equal(found, right, strict=True)


def test_a_small_weight_survives_beside_a_large_one():
    assert tenfold.histogram([0, 5], [0, 1, 9], weights=[1e20, 1])[0].tolist() == [1e20, 1]


def test_kinds_of_weights():
    x = np.array([[0, 1, 1], [2, 2, 0]])
    for lazy in (np.asarray, lambda each: da.from_array(each, 2)):
        counts = np.asarray(
            tenfold.histogram(lazy(x), 3, (0, 3), weights=np.int8([100] * 3), axis=1)[0]
        )
        np.testing.assert_array_equal(counts, [[100, 200, 0], [100, 0, 200]], strict=True)
        counts = np.asarray(tenfold.bincount(lazy(x), [1, 2], 3, axis=0))
        np.testing.assert_array_equal(counts, [[1.0, 0, 2], [0, 1, 2], [2, 1, 0]], strict=True)
        counts = np.asarray(tenfold.histogram(lazy(x), 2, (0, 2), weights=x * 1j + 1)[0])
        assert counts.tolist() == [2, 4 + 6j]
    with pytest.raises(OverflowError):
        tenfold.histogram([1, 1], 1, weights=[2**62, 2**62])


def test_each_sets_density_integrates_to_one():
    for x in (CUBE, da.from_array(CUBE, 9)):
        density, edges = tenfold.histogram(x, [-9, -1, 0, 0.5, 9], density=True, axis=0)
        np.testing.assert_allclose((density * np.diff(edges)).sum(-1), 1)


def test_a_named_rule_sees_only_what_counts():
    np.testing.assert_equal(
        tenfold.histogram(CUBE, "fd", where=CUBE > 0), np.histogram(CUBE[CUBE > 0], "fd")
    )


@pytest.mark.parametrize("axis", [None, 0, (1, 2), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_dask_and_masked_arrays(axis, keepdims):
    x, where = np.ma.masked_greater(CUBE, 1), CUBE[0] > -1
    options = {"axis": axis, "keepdims": keepdims}
    right = tenfold.histogram(CUBE, 6, (-3, 3), where=where & ~x.mask, **options)[0]
    np.testing.assert_array_equal(
        tenfold.histogram(x, 6, (-3, 3), where=where, **options)[0], right, strict=True
    )
    for chunks in ((1, 7, 30), (13, 3, 11), -1):
        lazy = tenfold.histogram(
            da.from_array(x, chunks, asarray=False), 6, (-3, 3), where=where, **options
        )[0]
        assert (lazy.shape, lazy.dtype) == (right.shape, right.dtype)
        np.testing.assert_array_equal(lazy.compute(scheduler="sync"), right, strict=True)
    assert tenfold.histogram(x, 6)[1][-1] == x.max()


def test_dates():
    x = np.array(["2020-01-01", "NaT", "2020-02-15", "2020-03-01"], "M8[D]")
    edges = np.array(["2020-01", "2020-02", "2020-03"], "M8[M]")
    assert tenfold.histogram(x, edges)[0].tolist() == [1, 2]


def test_labelled_results():
    cube = xr.DataArray(CUBE, {"y": np.arange(7) * 2}, ("time", "y", "x"))
    right = by_numpy(CUBE, np.linspace(-2, 2, 5), (0, 2))
    for x in (cube, cube.chunk(time=9), cube.to_dataset(name="a")):
        counts, _ = tenfold.histogram(x, 4, (-2, 2), dim=["time", "x"])
        counts = counts["a"] if isinstance(x, xr.Dataset) else counts
        xr.testing.assert_equal(counts, xr.DataArray(right, {"y": cube.y}, ("y", "bin")))
    assert tenfold.histogram(cube, 4, dim="x", where=cube.y > 4)[1][0] == CUBE[:, 3:].min()


def test_tables_and_their_gaps():
    table = pa.table({"a": [0, 2, None, 2], "b": [1, 1, 1, 0], "w": [1.0, 2, 4, 8]})
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    counts = tenfold.bincount(frame, "w", axis=0)
    assert (counts.index.tolist(), counts.columns.name) == (["a", "b"], "bin")
    assert counts.to_numpy().tolist() == [[1, 0, 10], [8, 7, 0]]
    assert tenfold.histogram(table, 3, (0, 3), axis=0)[0].to_pylist() == [
        [1, 0, 2],
        [1, 3, 0],
        [0, 1, 1],
    ]
    for column in (table["a"], pl.Series(table["a"]), frame.a):
        assert np.asarray(tenfold.bincount(column)).tolist() == [1, 0, 2]


def test_a_stream_of_counts():
    parts = [tenfold.Accumulator("bincount", bins=3).update(each) for each in ([0, 2], [2])]
    with pytest.raises(ValueError, match="not under the number of bins"):
        parts[0].update([1, 3])
    assert parts[0].merge(parts[1]).result().tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match="different bins"):
        tenfold.Accumulator("histogram", bins=[0, 1]).merge(
            tenfold.Accumulator("histogram", bins=[0, 2])
        )


def test_no_elements():
    np.testing.assert_equal(tenfold.histogram([], 2), np.histogram([], 2))
    assert tenfold.histogram(np.ones((0, 2)), 3, axis=0)[0].tolist() == [[0] * 3] * 2
    assert tenfold.bincount(np.ones((2, 0), int), axis=1).shape == (2, 0)
    assert tenfold.bincount([5, -1], where=[False, False]).tolist() == []


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tenfold.histogram(CUBE, [0, 2, 1]), ValueError, "monotonically"),
        (lambda: tenfold.histogram(CUBE, [0, np.nan, 1]), ValueError, "NaN"),
        (lambda: tenfold.histogram(CUBE, 3, (0, np.inf)), ValueError, "not finite"),
        (lambda: tenfold.histogram([1, np.nan]), ValueError, "give range="),
        (lambda: tenfold.histogram(CUBE, 10**13), MemoryError, "too many"),
        (lambda: tenfold.bincount([10**13]), MemoryError, "too many"),
        (lambda: tenfold.bincount([1, -1]), ValueError, "negative"),
        (lambda: tenfold.bincount([1.0]), TypeError, "integers"),
        (lambda: tenfold.histogram(da.ones(3)), ValueError, "a range"),
        (lambda: tenfold.bincount(da.ones(3, int)), ValueError, "minlength"),
        (lambda: tenfold.histogram([1j], [0, 1]), TypeError, "complex"),
        (lambda: tenfold.Accumulator("histogram", bins=4), ValueError, "share their bins"),
        (lambda: tenfold.moving("histogram", CUBE, 2), NotImplementedError, "over windows"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("weight", [np.int8(100), np.float16(6e4), np.int64(2**62)])
def test_a_density_holds_weights_whose_total_does_not_fit_their_dtype(weight):
    weights = np.full(4, weight)
    density, _ = tenfold.histogram([0, 0, 0, 1], 2, (0, 2), density=True, weights=weights)
    np.testing.assert_array_equal(density, [0.75, 0.25], strict=True)


def test_a_density_takes_only_a_float_dtype():
    assert tenfold.histogram([0, 1], 2, density=True, dtype="f4")[0].dtype == np.float32
    with pytest.raises(TypeError, match="float dtype"):
        tenfold.histogram([0, 1], 2, density=True, dtype=int)


@pytest.mark.parametrize("wrap", [pa.array, pl.Series, lambda x: pd.Series(x, dtype="Float64")])
def test_a_null_has_no_say_in_the_range(wrap):
    counts, edges = tenfold.histogram(wrap([1.0, None, 3.0, 3.0]), 2)
    assert (np.asarray(counts).tolist(), edges.tolist()) == ([1, 2], [1, 2, 3])


def test_large_integers_beside_floats_are_not_rounded_into_another_bin():
    frame = pd.DataFrame({"a": [2**53 + 1], "b": [0.5]})
    with pytest.raises(OverflowError):
        tenfold.histogram(frame, np.array([0, 2**53 + 1, 2**53 + 2]))
