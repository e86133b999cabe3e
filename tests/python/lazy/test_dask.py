import os
import signal
import time
import warnings

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import xarray

import exact
import tenfold

X = np.random.default_rng(0).integers(1, 5, (11, 8, 6)).astype(np.float32)
CHUNKS = ((3, 0, 7, 1), (1, 1, 2, 1, 1, 2), (6,))
STATISTICS = ["var", "std", "count_nonzero", "mean_var", "min_max", "min_argmin", "max_argmax"]
STATISTICS += ["count", "linf", "nanprod"]
NAN_FAMILY = [f"nan{op}" for op in ("sum", "mean", "var", "std", "min", "max", "argmin", "argmax")]


def assert_same(lazy, expected):
    for got, part in (
        zip(lazy, expected, strict=True) if isinstance(expected, tuple) else [(lazy, expected)]
    ):
        assert isinstance(got, da.Array)
        assert (got.shape, got.dtype) == (part.shape, part.dtype)
        np.testing.assert_allclose(got.compute(scheduler="synchronous"), part, 2e-7, strict=True)


@pytest.mark.parametrize("op", [*exact.OPS, *STATISTICS, *NAN_FAMILY])
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_every_op_over_uneven_chunks(op):
    function = getattr(tenfold, op)
    for axis, keepdims in [(None, False), (0, True), (-2, False), (2, False), ((0, 2), False)]:
        assert_same(
            function(da.from_array(X, CHUNKS), axis, keepdims=keepdims),
            function(X, axis, keepdims=keepdims),
        )


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("argmax", {"last": True}),
        ("std", {"ddof": 1, "dtype": np.float64}),
        ("max", {"initial": 3.5, "where": X > 1}),
        ("mean", {"where": np.arange(8)[:, None] > 2}),
        ("sum", {"where": da.from_array(X > 2, 4)}),
    ],
)
def test_options(op, options):
    eager = {
        name: np.asarray(value) if name == "where" else value for name, value in options.items()
    }
    function = getattr(tenfold, op)
    assert_same(function(da.from_array(X, CHUNKS), (0, 1), **options), function(X, (0, 1), **eager))


@pytest.mark.parametrize("op", ["sum", "argmax", "mean_var"])
@pytest.mark.parametrize("rows", [6, 40])
def test_wide_chunks_of_few_rows(op, rows):
    x, function = np.random.default_rng(1).random((rows, 3, 9001), np.float32), getattr(tenfold, op)
    assert_same(function(da.from_array(x, (2, -1, -1)), 0), function(x, 0))
    assert_same(function(da.from_array(x.T, (-1, -1, 2)), 2), function(x.T, 2))


def test_nothing_is_computed_early_and_mistakes_show_at_once():
    def never(block):
        raise AssertionError("computed")

    x = da.ones((4, 4), chunks=2).map_blocks(never, meta=np.empty((0, 0)))
    assert tenfold.var(x, 0).shape == (4,)
    with pytest.raises(np.exceptions.AxisError):
        tenfold.var(x, 2)
    assert tenfold.softmax(x).shape == (4, 4)
    with pytest.raises(TypeError, match="cannot go to out"):
        tenfold.sum(x, out=np.empty(()))


def test_chunks_of_unknown_size():
    x = da.from_array(X, CHUNKS)
    assert tenfold.var(x[x > 1]).compute() == tenfold.var(X[X > 1])


@pytest.mark.parametrize("chunked", [False, True])
def test_xarray(chunked):
    labelled = xarray.DataArray(da.from_array(X, CHUNKS) if chunked else X, dims=("time", "y", "x"))
    for dim in ("time", ("x", "y"), ...):
        got = labelled.reduce(tenfold.mean, dim=dim)
        assert isinstance(got.data, da.Array) == chunked
        xarray.testing.assert_allclose(got, labelled.mean(dim))


def test_a_cluster_survives_the_loss_of_a_worker(tmp_path):
    x = np.random.default_rng(1).standard_normal((3000, 700)) + 1e9
    gate = tmp_path / "gate"

    def held_back(block, block_id=None):
        while block_id[0] >= 3 and not gate.exists():
            time.sleep(0.01)
        return block

    def own_threads():
        names = (path.read_text() for path in type(gate)("/proc/self/task").glob("*/comm"))
        return sum(name.startswith("tenfold") for name in names)

    lazy = da.from_array(x, ((1100, 7, 793, 1, 1099), (650, 50))).map_blocks(
        held_back, meta=x[:0, :0]
    )
    with warnings.catch_warnings():
        # The cluster warns of the lost worker, and of sockets that it leaves to the collector.
        warnings.simplefilter("ignore")
        settings = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "silence_logs": 50,
            "local_directory": tmp_path,
        }
        with (
            distributed.LocalCluster(n_workers=2, threads_per_worker=3, **settings) as cluster,
            distributed.Client(cluster) as client,
        ):
            futures = client.compute([tenfold.var(lazy, 0), tenfold.argmax(lazy)])
            while not (
                holders := [
                    worker
                    for worker, keys in client.has_what().items()
                    if any("var" in str(key) for key in keys)
                ]
            ):
                time.sleep(0.01)
            os.kill(client.run(os.getpid)[holders[0]], signal.SIGKILL)
            assert not any(future.done() for future in futures)
            gate.touch()
            variance, index = client.gather(futures)
            assert not any(client.run(own_threads, on_error="ignore").values())
    np.testing.assert_allclose(variance, (x - 1e9).var(0), 1e-13)
    assert index == x.argmax()
    tenfold.set_num_threads(2)
    tenfold.var(x)
    assert own_threads() > 0


def test_unknown_chunk_sizes():
    lazy = da.from_array(X, CHUNKS)
    chosen, mask = X[:, 0, 0] > 2, np.arange(6) % 2 == 0
    selection = lazy[lazy[:, 0, 0] > 2]
    np.testing.assert_array_equal(
        tenfold.sum(selection, 0, where=mask).compute(), X[chosen].sum(0, where=mask)
    )
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        tenfold.sum(selection, 0, where=X[chosen] > 1)
    numbers = da.arange(10, chunks=3)
    with pytest.raises(ValueError, match="no identity"):
        tenfold.nanmax(numbers[numbers > 100]).compute()


@pytest.mark.parametrize("chunks", [3, -1])
def test_what_is_refused_does_not_depend_on_the_chunks(chunks):
    with pytest.raises(TypeError, match="cannot give int64"):
        tenfold.mean(da.arange(10, chunks=chunks), dtype=int)


@pytest.mark.parametrize("op", [*exact.OPS, *STATISTICS, *NAN_FAMILY])
@pytest.mark.parametrize("case", ["nothing", "only NaN", "one number"])
def test_too_few_elements_give_the_same_in_any_chunks(op, case):
    x = np.array([[np.nan], [np.nan], [2]])
    chosen = {"nothing": [0, 0, 0], "only NaN": [1, 1, 0], "one number": [0, 0, 1]}[case]
    chosen = np.array(chosen, bool)

    def outcome(make):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = getattr(tenfold, op)(make(), 0)
                values = dask.compute(result, scheduler="synchronous")
            except ValueError:
                return ValueError
        return repr(values), {str(each.message) for each in caught}

    def selection(chunks):
        return da.from_array(x, chunks)[da.from_array(chosen, chunks)]

    expected = outcome(lambda: x[chosen])
    assert [outcome(lambda n=n: selection(n)) for n in (1, 2, 3)] == [expected] * 3


def test_bfloat16_comes_back_as_it_went_in():
    lazy = da.from_array(X.astype(exact.FLOATS[1]), CHUNKS)
    for result in (tenfold.max(lazy, 0), tenfold.mean(lazy, 2, dtype="bfloat16")):
        assert result.dtype == result.compute().dtype == exact.FLOATS[1]
