"""Medians, quantiles and top-k, against NumPy and exact arithmetic."""

import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
from child import check_script
from command import output_of, refusal_of, run, run_in_little_memory

PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
METHODS = (
    *PICKING,
    *("linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen"),
    *("weibull", "median_unbiased", "normal_unbiased"),
)
X = np.random.default_rng(0).normal(size=(6, 7, 40))


def assert_same(got, expected):
    assert type(got) is type(expected)
    assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_is_numpys(method):
    q = np.concatenate([np.arange(101) / 100, np.arange(25) / 24, X.ravel()[:20] % 1])
    for count in (*range(1, 26), 100, 1000, 30_000):
        x = np.random.default_rng(count).permutation(count).astype(float)
        assert_allclose(
            tenfold.quantile(x, q, method=method),
            np.quantile(x, q, method=method),
            rtol=0 if method in PICKING else 1e-15,
        )
    assert_allclose(
        tenfold.percentile(X, np.arange(101), 2, method=method),
        np.percentile(X, np.arange(101), 2, method=method),
        atol=1e-15,
    )


@pytest.mark.parametrize("name", ["quantile", "nanquantile", "percentile", "nanpercentile"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint64"])
def test_shapes_and_dtypes_are_numpys(name, dtype):
    x = (X % 1 * 100).astype(dtype)
    for q, axis, keepdims, method in itertools.product(
        (0.5, 1, [0.25], [0, 1], np.float32([0.5, 0.75]), np.float64(0.5), [[0.5], [0.25]], []),
        (None, 1, (2, 0)),
        (False, True),
        ("linear", "lower"),
    ):
        options = {"keepdims": keepdims, "method": method}
        # NumPy's own nan functions put the axes of a q of rank 2 in the wrong place.
        expected = getattr(np, name.removeprefix("nan"))(x, q, axis, **options)
        got = getattr(tenfold, name)(x, q, axis, **options)
        assert (type(got), got.dtype, got.shape) == (type(expected), expected.dtype, expected.shape)
        assert_allclose(got, expected, rtol=2e-3)


def rounded_once(value, dtype):
    """The nearest number of the dtype, with ties to even."""
    info = ml_dtypes.finfo(dtype)
    size = abs(value)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    return float(round(value / step) * step)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int64", "uint64"])
def test_interpolation_rounds_once(dtype):
    random = np.random.default_rng(1)
    dtype = np.dtype(getattr(ml_dtypes, dtype, dtype))
    bits = random.integers(0, 256, (900, 2 * dtype.itemsize), np.uint8).view(f"u{dtype.itemsize}")
    bits[:300, 1] = bits[:300, 0] + random.integers(0, 9, 300).astype(bits.dtype)
    bits[300:400] >>= 4 * dtype.itemsize
    bits[400:500, 1] = bits[400:500, 0] ^ bits.dtype.type(1 << (8 * dtype.itemsize - 1) | 1)
    pairs = bits.view(dtype)
    with np.errstate(invalid="ignore"):
        pairs = pairs[np.isfinite(pairs.astype(float)).all(axis=1)]
    exact = [sorted(Fraction(int(v) if dtype.kind in "iu" else float(v)) for v in p) for p in pairs]
    for q in (0.5, 0.25, 0.1, 1 / 3, 0.5 + 2**-53, 2**-60, 1 - 2**-53, 1e-310):
        got = tenfold.quantile(pairs, q, axis=1)
        expected = [rounded_once(a + (b - a) * Fraction(q), got.dtype) for a, b in exact]
        assert got.astype(float).tolist() == expected


def test_where_numpy_is_wrong():
    inf = math.inf
    assert tenfold.quantile([1, 2, inf], 0.5) == 2
    assert tenfold.quantile([inf, inf], 0.5) == inf
    assert tenfold.quantile([-inf, 3], [0, 0.9, 1]).tolist() == [-inf, -inf, 3]
    assert math.isnan(tenfold.median([-inf, inf]))
    assert tenfold.quantile(np.int8([-128, 127]), 0.5) == -0.5
    assert tenfold.median(np.float32([3e38, 3e38])) == np.float32(3e38)
    assert tenfold.quantile([-1.7e308, 1.7e308], 0.75) == 0.85e308
    assert tenfold.quantile(np.int64([2**62 + 1, 0]), 1.0, method="nearest") == 2**62 + 1
    assert np.signbit(tenfold.median([0.0, -0.0, -0.0]))
    assert tenfold.median([True, False]) == 0.5


def test_nan_masks_and_empty_sets():
    x = np.where(X > 0.5, np.nan, X)
    assert_same(tenfold.median(x, 0), np.median(x, 0))
    assert_same(tenfold.nanmedian(x, 2), np.nanmedian(x, 2))
    assert_same(tenfold.median(X, 2, where=X <= 0.5), np.nanmedian(x, 2))
    with pytest.warns(RuntimeWarning, match="All-NaN slice"):
        assert_same(tenfold.nanmedian([[np.nan], [1]], 1), np.array([np.nan, 1]))
    with pytest.warns(RuntimeWarning, match="empty slice"):
        assert np.isnan(tenfold.quantile(np.zeros((0, 3), int), [0.1, 0.2], 0)).shape == (2, 3)
    with pytest.raises(ValueError, match="ask for a float type"):
        tenfold.quantile([1, 2], 0.5, method="lower", where=[False, False])
    assert tenfold.median(np.zeros((0, 3)), 1).shape == (0,)


def test_out_may_be_the_input():
    x = X.copy()
    expected = np.quantile(X, [0, 1], 0)
    assert tenfold.quantile(x, [0.0, 1.0], 0, out=x[:2]).base is x
    assert_same(x[:2], expected)
    out = np.empty((2, 1, 7, 40))
    assert tenfold.quantile(X, [[0.0], [1.0]], 0, out=out) is out
    assert_same(out[:, 0], expected)


@pytest.mark.parametrize("length", [9, 1000, 100_000])
def test_weights_are_numpys(length):
    random = np.random.default_rng(length)
    x, q = random.normal(size=(3, length)), np.arange(21) / 20
    whole = random.integers(0, 4, length)
    for weights in (whole, whole * 2.0**-1070, whole * 2.0**1000, random.random(x.shape)):
        options = {"axis": 1, "method": "inverted_cdf", "weights": weights}
        assert_same(tenfold.quantile(x, q, **options), np.quantile(x, q, **options))
    holes = np.where(x > 1, np.nan, x)
    assert_same(tenfold.nanquantile(holes, q, **options), np.nanquantile(holes, q, **options))


def test_equal_weights_are_no_weights_however_their_sum_would_round():
    options = {"method": "inverted_cdf", "weights": np.full(10, 0.1)}
    assert tenfold.quantile(np.arange(10), np.arange(1, 11) / 10, **options).tolist() == [
        *range(10)
    ]


def weighted(weights, length=2, method="inverted_cdf"):
    return tenfold.quantile(np.ones(length), 0.5, 0, method=method, weights=weights)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tenfold.quantile(X, 1.01), ValueError, r"range \[0, 1\], and 1.01"),
        (lambda: tenfold.quantile(X, [0.5, np.nan]), ValueError, "and nan is not"),
        (lambda: tenfold.percentile(X, -1), ValueError, r"range \[0, 100\]"),
        (lambda: tenfold.quantile(X, "half"), TypeError, "q must be real"),
        (lambda: tenfold.quantile(X, 0.5, method="near"), ValueError, "methods are linear, lower"),
        (lambda: tenfold.median(X, 3), np.exceptions.AxisError, "out of bounds"),
        (lambda: tenfold.median(X, dtype=int), TypeError, "ask for a float"),
        (lambda: weighted([1, 1], method="linear"), ValueError, "'inverted_cdf' supports weights"),
        (lambda: weighted([1, -1]), ValueError, "one is -1"),
        (lambda: weighted([1, np.nan]), ValueError, "one is nan"),
        (lambda: weighted([1, np.inf]), ValueError, "one is inf"),
        (lambda: weighted([0, 0]), ValueError, "all zero"),
        (lambda: weighted(np.zeros(10**5), 10**5), ValueError, "all zero"),
        (lambda: weighted([1, 1, 1]), ValueError, "or broadcast to it"),
        (lambda: tenfold.top_k(X, 41), ValueError, "k is 41, but .* 40"),
        (lambda: tenfold.top_k(X, -1), ValueError, "k is -1"),
        (lambda: tenfold.top_k(X, 10**30), ValueError, "out of range"),
        (lambda: tenfold.top_k(X, 1.0), TypeError, "integer"),
        (lambda: tenfold.top_k(X, 1, axis=None), TypeError, "one axis"),
        (lambda: tenfold.top_k(3.0, 1), np.exceptions.AxisError, "out of bounds"),
        (lambda: tenfold.top_k(X, 1, mode="max"), ValueError, "'largest' or 'smallest'"),
        (lambda: tenfold.top_k(X, 9, where=X > 2), ValueError, "the mask keeps only"),
        (lambda: tenfold.Accumulator("median"), ValueError, "is an order statistic"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_top_k_puts_nan_last_and_gives_ties_to_the_lower_index():
    x = np.float32([np.nan, -0.0, 2, 0.0, -np.inf, 2, np.nan])
    found = tenfold.top_k(x, 7)
    assert found.indices.tolist() == [2, 5, 1, 3, 4, 0, 6]
    assert found.values.tobytes() == x[found.indices].tobytes()
    assert tenfold.top_k(x, 6, mode="smallest").indices.tolist() == [4, 1, 3, 2, 5, 0]
    assert tenfold.top_k(x, 3, sorted=False).indices.tolist() == [1, 2, 5]
    assert tenfold.top_k(x, 0).values.shape == (0,)
    out = (np.empty(2, np.float32), np.empty(2, np.int64))
    assert tenfold.top_k(x, 2, where=x != 2, out=out).indices is out[1]
    assert out[1].tolist() == [1, 3]


def test_summarize_and_explain_take_a_median():
    found = tenfold.summarize(X, ["median", "max"], 1, keepdims=True)
    assert list(found) == ["median", "max"]
    assert_same(found["median"], np.median(X, 1, keepdims=True))
    assert "network" in tenfold.explain("quantile", X, 0)
    assert "insertion" in tenfold.explain("top_k", X, 0)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_long_sets_of_any_pattern_on_any_threads(threads):
    tenfold.set_num_threads(threads)
    ramp = np.arange(1_200_001, dtype=np.float32)
    holes = np.where(ramp % 1000 == 7, ramp, np.nan)
    for x in (
        ramp,
        ramp[::-1],
        ramp * 0,
        ramp % 2,
        np.minimum(ramp, ramp[::-1]),
        ramp % 512,
        holes,
    ):
        ordered = np.sort(x[~np.isnan(x)])
        for q in (np.array([0.001, 0.5]), np.arange(33) / 32):
            expected = ordered[((ordered.size - 1) * q).astype(int)]
            assert_same(tenfold.nanquantile(x, q, method="lower"), expected)
        assert_same(tenfold.top_k(x, 700).indices, np.argsort(-x, kind="stable")[:700])


def test_ctrl_c_ends_a_selection():
    check_script("""
        x = ENDLESS[: 2**26]
        assert is_interrupted(lambda: tenfold.median(x))
        assert is_interrupted(lambda: tenfold.median(x, 1))
        assert is_interrupted(lambda: tenfold.top_k(x, 9, axis=0))
    """)


def test_a_mapped_file_of_4_gb_needs_a_heap_of_under_256_mb(tmp_path):
    path = tmp_path / "large.npy"
    # The file is sparse: all but its first and last million elements are 0.
    x = np.lib.format.open_memmap(path, "w+", np.float32, (2**30,))
    x[: 10**6], x[-(10**6) :] = -np.arange(10**6) - 1, np.arange(10**6) + 1
    del x
    code = """x = np.load(path, mmap_mode="r")
print(tenfold.median(x), *tenfold.quantile(x, [1e-4, 0.9999], method="lower"))
print(*tenfold.top_k(x, 2).indices)"""
    low, high = (int((2**30 - 1) * q) for q in (1e-4, 0.9999))
    expected = [0, low - 10**6, high + 1 - (2**30 - 10**6), 2**30 - 1, 2**30 - 2]
    assert [*map(float, run_in_little_memory(code, path, 256).split())] == expected
    path.unlink()


def shards_of(x, folder, cuts):
    paths = [folder / f"{i}.npy" for i in range(len(cuts) + 1)]
    for path, shard in zip(paths, np.split(x, cuts), strict=True):
        np.save(path, shard)
    return paths


@pytest.mark.parametrize("cuts", [[], [1, 1, 4]])
@pytest.mark.parametrize("axis", [0, 2])
def test_the_command(tmp_path, cuts, axis):
    x = np.asfortranarray(X.round()) if axis else X.round()
    given = (*shards_of(x, tmp_path, cuts), "--axis", str(axis), "-o", tmp_path / "y.npy")
    output_of("reduce", "median", *given, "--keepdims")
    assert_same(np.load(tmp_path / "y.npy"), np.median(x, axis, keepdims=True))
    output_of("reduce", "percentile", *given, "--q", "10,75", "--method", "higher")
    assert_same(np.load(tmp_path / "y.npy"), np.percentile(x, [10, 75], axis, method="higher"))
    output_of("reduce", "top_k", *given, "-o", tmp_path / "i.npy", "--k", "3", "--smallest")
    indices = np.argsort(x, axis, kind="stable").take([0, 1, 2], axis)
    assert_same(np.load(tmp_path / "i.npy"), indices)
    assert_same(np.load(tmp_path / "y.npy"), np.take_along_axis(x, indices, axis))


def test_the_command_searches_sets_that_are_too_long_to_join(tmp_path):
    x = np.random.default_rng(0).normal(size=(4_300_000, 2)).astype(np.float32)
    paths = shards_of(x, tmp_path, [1000, 3_000_000])
    output_of(
        "reduce", "quantile", *paths, "--axis", "0", "-q", "0.1,0.5", "-o", tmp_path / "y.npy"
    )
    assert_same(np.load(tmp_path / "y.npy"), tenfold.quantile(x, [0.1, 0.5], 0, dtype=np.float32))


def test_the_command_prints_and_refuses(tmp_path):
    (path,) = shards_of(np.int16([3, 9, 4, 1]), tmp_path, [])
    assert output_of("reduce", "quantile", path, "--q", "0.5") == "3.5\n"
    assert output_of("reduce", "top_k", path, "-k", "2") == "values: [9, 4]\nindices: [1, 2]\n"
    assert "k is 5" in refusal_of("reduce", "top_k", path, "-k", "5")
    for message, arguments in {
        "--q is required": ("quantile",),
        "range [0, 1]": ("quantile", "--q", "50"),
        "only top_k": ("median", "--k", "1"),
        "is an order statistic": ("mean,median",),
    }.items():
        finished = run("reduce", arguments[0], path, *arguments[1:])
        assert finished.returncode == 2
        assert message in finished.stderr


def test_an_empty_out_inside_the_input_overlaps_nothing():
    x = np.arange(128.0).reshape(8, 16)
    out = x[1:, ::2][:0]
    assert tenfold.quantile(x[:, :8], [], axis=0, out=out) is out
    assert tenfold.grouped("sum", x[:, :8], np.full(8, -1), size=0, out=out) is out
    np.testing.assert_array_equal(x.ravel(), np.arange(128))


@pytest.mark.parametrize("length", [2, 300_000])
def test_a_set_with_no_weight_left_is_empty(length):
    x = np.arange(2.0 * length).reshape(2, length)
    x[0, -1] = np.nan
    weights = np.arange(length) == length - 1
    options = {"weights": weights, "method": "inverted_cdf"}
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        found = tenfold.nanquantile(x, 0.5, axis=1, **options)
    np.testing.assert_array_equal(found, [np.nan, x[1, -1]])
    found = tenfold.grouped("quantile", x[1], weights.astype(int), q=0.5, **options)
    np.testing.assert_array_equal(found, [np.nan, x[1, -1]])
    offsets = [0, length - 1, length]
    found = tenfold.segmented("quantile", x[1], offsets, q=0.5, fill_value=-1, **options)
    np.testing.assert_array_equal(found, [-1, x[1, -1]])
    with pytest.raises(ValueError, match="Weights"):
        tenfold.quantile(x[1], 0.5, weights=np.zeros(length), method="inverted_cdf")
