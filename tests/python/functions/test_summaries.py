import itertools
import warnings

import dask.array as da
import numpy as np
import pytest

import exact
import tenfold

RANDOM = np.random.default_rng(0)
USUAL = ["mean", "std", "min", "max"]
EVERY = [*exact.OPS, "var", "std", "linf", "count", "count_nonzero", "mean_var", "min_max"]
EVERY += [f"nan{op}" for op in ("sum", "mean", "prod", "var", "min", "max", "argmin", "argmax")]


def assert_like_single_calls(x, ops, axis, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = tenfold.summarize(x, ops, axis, **options)
        assert list(found) == list(ops)
        for op in ops:
            expected = np.asarray(getattr(tenfold, op)(x, axis, **options))
            got = np.asarray(found[op])
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), op
            if expected.dtype not in exact.FLOATS or "min" in op or "max" in op:
                np.testing.assert_array_equal(got.astype(float), expected.astype(float), op)
            else:
                rtol = {2: 2**-7, 4: 2**-22, 8: 2**-44}[expected.itemsize]
                np.testing.assert_allclose(
                    got.astype(float), expected.astype(float), rtol, 0, True, op
                )


@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
def test_many_ops_at_once(dtype):
    # Few enough are 2 that the product fits.
    x = RANDOM.choice([1, 1, 1, 1, 1, 2], (5, 1, 43)).astype(dtype)
    for axis in (None, 0, 1, 2, (), (0, 2)):
        for first in range(0, len(EVERY), 7):
            assert_like_single_calls(x, (EVERY * 2)[first : first + 14], axis)


@pytest.mark.parametrize("shape", [(3, 70_001), (70_001, 3), (300, 301), (9, 5), (2, 9000)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elements_that_are_not_finite_reach_only_their_own_sets(shape, dtype):
    x = (RANDOM.standard_normal(shape) + 100).astype(dtype)
    for odd in ([], [np.inf], [-np.inf], [np.nan], [np.inf, -np.inf]):
        for axis, place in itertools.product((0, 1, None), (0, -1)):
            spoiled = x.copy()
            spoiled[place, place] = odd[0] if odd else 7
            spoiled[place, 1] = odd[-1] if odd else 200
            assert_like_single_calls(spoiled, USUAL, axis)


def test_a_mean_beside_a_variance_keeps_its_bound():
    x = np.tile(np.float32([1e30, 1, -1e30, 3e-3]), 2500)
    for scaled in (x, x.astype(np.float64) * 1e278):
        exact.check("mean", scaled, (0,), tenfold.summarize(scaled, USUAL)["mean"])


def test_the_bits_do_not_depend_on_the_threads():
    x = RANDOM.standard_normal((1500, 1500), np.float32)
    for axis in (None, 0, 1):
        results = set()
        for threads in (1, 2, 5):
            tenfold.set_num_threads(threads)
            found = tenfold.summarize(x, [*USUAL, "l2"], axis)
            results.add(b"".join(each.tobytes() for each in found.values()))
        assert len(results) == 1


def test_each_option_goes_to_the_ops_that_have_it():
    x = np.array([[1, 5, 5], [2, 2, 8]], np.int8)
    options = {"ddof": 1, "last": True, "initial": 6, "dtype": np.float32, "keepdims": True}
    found = tenfold.summarize(x, ["var", "argmax", "max", "sum"], 1, **options)
    np.testing.assert_array_equal(found["var"], np.float32([[16 / 3], [12]]), strict=True)
    np.testing.assert_array_equal(found["max"], np.int8([[6], [8]]), strict=True)
    np.testing.assert_array_equal(found["sum"], np.float32([[11], [12]]), strict=True)
    assert found["argmax"].tolist() == [[2], [2]]


def test_a_mask():
    x = np.float32([[1, np.nan, 3], [9, 4, -np.inf]])
    found = tenfold.summarize(x, [*USUAL, "argmax", "count"], 1, where=np.isfinite(x))
    assert [each.tolist() for each in found.values()] == [
        [2, 6.5],
        [1, 2.5],
        [1, 4],
        [3, 9],
        [2, 0],
        [2, 2],
    ]


def test_mistakes():
    x = np.ones((0, 3))
    with pytest.raises(ValueError, match=r"unknown op 'meen'(?!.*softmax)"):
        tenfold.summarize(x, ["sum", "meen"])
    with pytest.raises(ValueError, match="softmax"):
        tenfold.summarize(x, ["sum", "softmax"])
    with pytest.raises(ValueError, match="'last' is for"):
        tenfold.summarize(x, ["sum", "mean"], last=True)
    with pytest.raises(TypeError, match="gives float64, not float32"):
        tenfold.summarize(np.ones(3), ["max", "min"], dtype=np.float32)
    with pytest.raises(ValueError, match="hides the whole of a set"):
        tenfold.summarize(np.ones(3), ["sum", "max"], where=False)
    with pytest.raises(ValueError, match="no identity"):
        tenfold.summarize(x, ["sum", "max"])
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert tenfold.summarize(x, ["sum", "mean"])["sum"] == 0


def test_dask_loads_each_block_once():
    x, loads = RANDOM.random((8, 6)), []

    def load(block):
        loads.append(block.shape)
        return block

    lazy = da.from_array(x, (2, 6)).map_blocks(load, meta=x[:0])
    found = tenfold.summarize(lazy, [*USUAL, "argmin"], 0, ddof=1)
    (computed,) = da.compute(found, scheduler="synchronous")
    assert loads == [(2, 6)] * 4
    for op, expected in tenfold.summarize(x, list(found), 0, ddof=1).items():
        np.testing.assert_allclose(computed[op], expected, 1e-14, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_masked_extremes_of_dask_arrays_need_no_initial(dtype):
    x = np.arange(6, dtype=dtype).reshape(3, 2)
    found = tenfold.summarize(da.from_array(x, 1), ["min", "nanmin", "nanmax"], 0, where=x % 5 > 0)
    assert [each.compute().tolist() for each in found.values()] == [[2, 1], [2, 1], [4, 3]]
