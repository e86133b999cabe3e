"""The domains of Dask arrays give what those of the whole array give."""

import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client
from numpy.testing import assert_allclose

import tenfold

RANDOM = np.random.default_rng(0)
X = np.where(RANDOM.random((40, 6, 9)) < 0.1, np.nan, RANDOM.normal(size=(40, 6, 9)))
CHUNKS = ((1, 12, 0, 20, 7), (4, 2), 5)
LABELS = RANDOM.integers(-1, 5, 40)
OPS = ["sum", "nanmean", "nanstd", "nanmax", "nanargmin", "nanprod", "count", "min_max"]


def check(function, op, *arguments, x=X, chunks=CHUNKS, **options):
    def plain(value):
        return value.compute() if isinstance(value, da.Array) else value

    lazy = function(op, da.from_array(x, chunks), *arguments, **options)
    whole = function(op, x, *map(plain, arguments), **{k: plain(v) for k, v in options.items()})
    for got, wanted in zip(lazy, whole, strict=True) if type(lazy) is tuple else [(lazy, whole)]:
        assert (type(got), got.shape, got.dtype) == (da.Array, wanted.shape, wanted.dtype)
        assert_allclose(got.compute(), wanted, 1e-13, 1e-14, strict=True)


@pytest.mark.parametrize("op", [*OPS, "nanmedian"])
def test_groups_and_segments(op):
    check(tenfold.grouped, op, LABELS)
    check(tenfold.grouped, op, da.from_array(LABELS, 7), size=6, fill_value=2, where=X[:, :1] > 0)
    check(tenfold.grouped, op, RANDOM.integers(-1, 3, (9, 40)), (2, 0))
    check(tenfold.segmented, op, [2, 2, 15, 39])


@pytest.mark.parametrize("op", [*OPS, "nanmedian"])
@pytest.mark.parametrize("window", [1, 4, 25, 100])
def test_windows(op, window):
    check(tenfold.moving, op, window, 0, min_count=1)
    check(tenfold.moving, op, window, 0, min_count=1, center=True, where=X[0] > -1)
    check(tenfold.moving, op, window, -1, fill_value=0)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("reverse", [False, True])
def test_prefixes(op, reverse):
    check(tenfold.cumulative, op, 0, reverse=reverse)
    check(tenfold.cumulative, op, 2, reverse=reverse, include_initial=True, where=X > -1)
    check(tenfold.cumulative, op, reverse=reverse, include_initial=True, x=X.ravel(), chunks=700)


def test_empty_chunks_of_a_short_axis():
    short = {"x": np.array([5.0]), "chunks": ((0, 0, 1),)}
    check(tenfold.grouped, "sum", [0], **short)
    check(tenfold.segmented, "argmax", [0, 1], **short)
    check(tenfold.moving, "max", 2, min_count=1, where=[True], **short)
    check(tenfold.moving, "max", 2, where=np.ones(0, bool), x=np.ones(0), chunks=((0, 0),))


def test_segments_of_a_huge_array_cost_nothing_yet():
    x = da.ones(10**12, chunks=10**10)
    assert tenfold.segmented("sum", x, [0, 5, 10**12]).shape == (2,)


def test_weights_and_quantiles():
    check(tenfold.grouped, "nanaverage", LABELS, weights=da.from_array(np.arange(40), 9))
    check(tenfold.grouped, "nanquantile", LABELS, q=[0.1, 0.9])
    check(tenfold.moving, "nanpercentile", 5, 0, q=[10, 90], min_count=2)


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_states_keep_what_a_result_would_round_away():
    x = da.from_array(np.float32([2**24, 1, 1, 1, 1]), 1)
    assert tenfold.cumsum(x).compute()[-1] == 2**24 + 4
    assert tenfold.cumsum(da.from_array([1e308, 1e308, -1e308], 1)).compute()[-1] == 1e308
    assert tenfold.cumsum(da.ones((2, 3), chunks=2)).compute().tolist() == [1, 2, 3, 4, 5, 6]


def test_nothing_is_computed_early_and_bad_arguments_raise_at_once():
    def fail(block):
        raise AssertionError("computed")

    x = da.ones(9, chunks=3).map_blocks(fail, meta=np.empty(0))
    labels = x.astype(int)
    assert tenfold.grouped("sum", x, labels, size=4).shape == (4,)
    assert tenfold.moving("sum", tenfold.cumsum(x), 4).chunks == x.chunks
    for call, message in [
        (lambda: tenfold.grouped("sum", x, labels), "need size"),
        (lambda: tenfold.grouped("sum", x, np.arange(9), size=8), "label is 8"),
        (lambda: tenfold.grouped("sum", x, [0]), "shape"),
        (lambda: tenfold.segmented("sum", x, [0, 10]), "offset 1"),
        (lambda: tenfold.moving("sum", x, 0), "at least 1"),
        (lambda: tenfold.cumsum(x[x > 0]), "compute_chunk_sizes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


# The cluster warns of sockets that it leaves to the collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_on_a_cluster(tmp_path):
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path,
    }
    with Client(n_workers=2, threads_per_worker=1, **settings):
        check(tenfold.grouped, "nanvar", LABELS)
        check(tenfold.grouped, "nanmedian", LABELS)
        check(tenfold.moving, "nanmean", 15, 0, min_count=1, center=True)
        check(tenfold.cumulative, "nanargmax", 0)
        times = RANDOM.poisson(2, 40).cumsum()
        check(tenfold.moving, "nanmedian", 9, 0, by=times, center=True)
        check(tenfold.moving, "nanstd", (15, 3), (0, 2), min_count=2)
        check(tenfold.blocks, "nanmean", (7, 2), (0, 2), boundary="pad")
        check(tenfold.ewm, "nanvar", 0, span=6, adjust=False)
        check(tenfold.ewm, "nanmean", 0, halflife=5, by=times, groups=LABELS)


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("op", ["nanmean", "nanstd"])
def test_a_decay_goes_on_from_chunk_to_chunk(op, adjust):
    x = np.where(RANDOM.random(3000) < 0.3, np.nan, RANDOM.normal(size=3000))
    check(tenfold.ewm, op, x=x, chunks=((1001, 0, 7, 1992),), span=50, adjust=adjust)


def test_boxes_blocks_and_windows_by_key_keep_the_axes_in_chunks():
    x = da.ones((40, 40), chunks=10)
    assert tenfold.moving("mean", x, (3, 5)).chunks == x.chunks
    assert tenfold.moving("mean", x, 2.5, by=np.arange(40)).chunks == x.chunks
    assert tenfold.blocks("mean", x, (4, 5)).chunks == ((2, 3, 2, 3), (2,) * 4)


@pytest.mark.parametrize("own", [(0, 1), (1, 0), (0, 1, 0)])
def test_empty_chunks_on_an_axis_of_one_place(own):
    x, chunks = X[:, :1], (13, own, 5)
    check(tenfold.moving, "nanmean", (3, 1), (0, 1), x=x, chunks=chunks, min_count=1)
    check(tenfold.blocks, "nanmax", (2, 1), (0, 1), x=x, chunks=chunks)
    check(tenfold.moving, "nancovariance", 4, 0, x=x, chunks=chunks, other=x[::-1])
