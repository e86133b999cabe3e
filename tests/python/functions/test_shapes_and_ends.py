"""Skewness, kurtosis, and the first and last elements, against exact arithmetic."""

import math
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
from command import output_of

RANDOM = np.random.default_rng(29)


def exact_shape(values):
    """The skewness, and Pearson's kurtosis."""
    exact = [Fraction(each) for each in np.asarray(values).tolist()]
    mean = sum(exact) / len(exact)
    m2, m3, m4 = (sum((each - mean) ** k for each in exact) / len(exact) for k in (2, 3, 4))
    return math.sqrt(m3**2 / m2**3) * (1 if m3 > 0 else -1), float(m4 / m2**2)


def every_way(op, x, **options):
    """The statistic of all of `x`, by each road that the engine has."""
    yield getattr(tenfold, op)(x, **options)
    yield getattr(tenfold, op)(np.stack([x] * 9, 1), 0, **options)[8]
    yield tenfold.grouped(op, x, np.zeros(len(x), int), **options)[0]
    yield tenfold.segmented(op, x, [0, len(x)], **options)[0]
    yield tenfold.moving(op, np.concatenate([x[:1] * 0, x]), len(x), **options)[-1]
    yield tenfold.cumulative(op, x, **options)[-1]
    yield getattr(tenfold, op)(da.from_array(x, 70), **options).compute()
    stream = tenfold.Accumulator(op, **options)
    for chunk in np.split(x, [1, 2, 3, 150]):
        stream = tenfold.Accumulator.from_bytes(stream.update(chunk).to_bytes())
    yield stream.result()


@pytest.mark.parametrize(
    "x",
    [
        RANDOM.exponential(size=300),
        RANDOM.exponential(size=300) + 1e12,
        RANDOM.exponential(size=300) * 1e305,
        RANDOM.exponential(size=300) * 1e77,
        RANDOM.exponential(size=300) * 1e-200,
        RANDOM.integers(1, 99, 300) ** 2 * 5e-324,
        10.0 ** RANDOM.uniform(-300, 300, 300),
        np.repeat([1e-200, 2e-200, 7e-200], [1, 149, 150]),
        RANDOM.integers(0, 9, 300) ** 2 + (2**63 - 100),
        (RANDOM.integers(0, 9, 300) ** 2).astype(np.uint64) + np.uint64(2**64 - 100),
        RANDOM.integers(-9, 3, 300) ** 3,
    ],
    ids=lambda x: f"{x.dtype}-{x[0]:.0e}",
)
def test_shape_keeps_its_bound_at_any_offset_and_scale(x):
    skew, kurtosis = exact_shape(x)
    bound = 2.0**-36 * kurtosis
    assert_allclose([*every_way("skew", x)], skew, rtol=0, atol=bound)
    assert_allclose([*every_way("kurtosis", x, fisher=False)], kurtosis, rtol=0, atol=bound)


def test_the_correction_for_bias_is_that_of_pandas():
    x = RANDOM.exponential(size=300)
    assert_allclose([*every_way("skew", x, bias=False)], pd.Series(x).skew(), rtol=1e-12)
    assert_allclose([*every_way("kurtosis", x, bias=False)], pd.Series(x).kurt(), rtol=1e-12)
    found = tenfold.summarize(x, ["mean", "skew", "kurtosis", "last"], bias=False, fisher=False)
    series = pd.Series(x)
    assert_allclose([*found.values()], [x.mean(), series.skew(), series.kurt() + 3, x[-1]])


def test_equal_elements_have_no_shape_even_after_a_spike():
    x = np.full(40, 0.1)
    x[5] = 1e30
    assert np.isnan(tenfold.moving("kurtosis", x, 7)[12:]).all()
    assert np.isnan(tenfold.skew(x[6:]))


def test_an_end_follows_the_indices_and_not_the_memory():
    x = RANDOM.integers(2**62, 2**63, (7, 300, 9))
    for view in (x, x[::-1, ::-1, ::-1], x.T, x.T[::-1], np.asfortranarray(x)[:, ::-2]):
        assert (tenfold.first(view), tenfold.last(view)) == (view[0, 0, 0], view[-1, -1, -1])
        assert_array_equal(tenfold.first(view, (1, 0)), view[0, 0], strict=True)
        assert_array_equal(tenfold.last(view, (0, 2)), view[-1, :, -1], strict=True)


def test_nanlast_fills_forward_and_nanfirst_backward():
    x = np.where(RANDOM.random((5000, 3)) < 0.7, np.nan, RANDOM.random((5000, 3)))
    assert_array_equal(tenfold.cumulative("nanlast", x, 0), pd.DataFrame(x).ffill())
    assert_array_equal(tenfold.cumulative("nanfirst", x, 0, reverse=True), pd.DataFrame(x).bfill())
    column = pd.Series([None, 2**62 + 1, None, 5], dtype="Int64")
    assert tenfold.first(column, dim="index") is pd.NA
    assert tenfold.nanfirst(column, dim="index") == 2**62 + 1
    assert tenfold.last(column, dim="index") == 5


def test_an_end_of_nothing_is_nan_or_refused():
    with pytest.warns(RuntimeWarning, match="first of empty slice"):
        assert np.isnan(tenfold.first(np.ones(3), where=False))
    with pytest.raises(ValueError, match="integers lack"):
        tenfold.last([1, 2], where=False)
    with pytest.raises(ValueError, match="fill_value"):
        tenfold.grouped("first", [1, 2], [0, 2])
    assert tenfold.grouped("first", [1, 2], [0, 2], fill_value=-1).tolist() == [1, -1, 2]
    with pytest.raises(TypeError, match="no option 'initial'"):
        tenfold.grouped("first", [1, 2], [0, 0], initial=1)


def test_the_command_has_them(tmp_path):
    x = RANDOM.exponential(size=50)
    np.save(tmp_path / "a.npy", x[:20])
    np.save(tmp_path / "b.npy", x[20:])
    files = [tmp_path / "a.npy", tmp_path / "b.npy"]
    text = output_of("reduce", "first,last,kurtosis", *files, "--unbiased", "--pearson")
    found = [float(word) for word in text.split() if word[0].isdigit()]
    assert_allclose(found, [x[0], x[-1], pd.Series(x).kurt() + 3], rtol=1e-6)
