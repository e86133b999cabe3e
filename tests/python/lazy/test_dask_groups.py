"""The shape of the graphs of groups, segments and windows, and every family on a cluster."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask.core import flatten, get_deps
from distributed import Client

import exact
import tenfold
from every_op import GAPS, NUMBERS, assert_same, cases, outcome

HOURS = np.arange(24 * 60)


def graph_of(lazy):
    return dict(lazy.dask.cull(set(flatten(lazy.__dask_keys__()))))


def blocks_read_by(lazy, x):
    return sum(key[0] == x.name for key in graph_of(lazy))


def edges_in(lazy):
    return sum(map(len, get_deps(graph_of(lazy))[0].values()))


def depth_of(lazy):
    needs, depths = get_deps(graph_of(lazy))[0], {}
    for key in dask.core.toposort(graph_of(lazy)):
        depths[key] = 1 + max((depths[each] for each in needs[key]), default=0)
    return max(depths.values())


@pytest.mark.parametrize("chunk", [48, 100])
@pytest.mark.parametrize("op", ["mean", "argmax", "median"])
def test_a_day_reads_only_its_own_chunks(chunk, op):
    values = np.random.default_rng(0).random((len(HOURS), 3))
    x = da.from_array(values, (chunk, 3))
    for function, sets in ((tenfold.grouped, HOURS // 24), (tenfold.segmented, np.arange(61) * 24)):
        daily = function(op, x, sets)
        assert blocks_read_by(daily[30], x) <= 2
        assert edges_in(daily) < 10 * x.npartitions
        np.testing.assert_allclose(daily.compute(), function(op, values, sets))


def test_groups_that_are_everywhere_reduce_in_a_tree():
    x = da.ones(len(HOURS), chunks=2)
    for labels in (HOURS * 0, HOURS % 24, da.from_array(HOURS % 24, 2)):
        lazy = tenfold.grouped("sum", x, labels, size=24)
        assert depth_of(lazy) < 12
        assert edges_in(lazy) < 12 * x.npartitions
        assert lazy.compute().sum() == len(HOURS)


@pytest.mark.parametrize("op", ["sum", "nanvar", "argmin", "nanlast", "quantile", "average"])
def test_any_labels_in_any_chunks(op):
    rng = np.random.default_rng(1)
    for _ in range(25):
        length, size = rng.integers(1, 60), rng.integers(1, 12)
        x = rng.integers(0, 9, (length, 2)).astype(float)
        edges = np.sort(rng.integers(0, length + 1, rng.integers(0, 14)))
        chunks = (tuple(np.diff([0, *edges, length]).tolist()), (1, 1))
        labels = rng.integers(-1, size, length)
        options = {"where": rng.random((length, 1)) < 0.8, "min_count": int(rng.integers(3))}
        options |= {"quantile": {"q": [0.4]}, "average": {"weights": x + 1}}.get(op, {})
        offsets = np.sort(rng.integers(0, length + 1, size))
        for function, sets in [
            (tenfold.grouped, labels),
            (tenfold.grouped, np.sort(labels)),
            (tenfold.segmented, offsets),
        ]:
            with dask.config.set(split_every=2):
                lazy = function(op, da.from_array(x, chunks), sets, **options)
            expected = function(op, x, sets, **options)
            np.testing.assert_allclose(lazy.compute(scheduler="sync"), expected, 1e-14, 1e-14)


def test_a_total_on_the_way_need_not_fit():
    x = da.from_array(np.array([2**62] * 9 + [-(2**62)] * 9 + [5]), 1)
    assert tenfold.grouped("sum", x, [0] * 19).compute().tolist() == [5]
    with pytest.raises(OverflowError):
        tenfold.grouped("sum", x, [0] * 9 + [1] * 10).compute()


def test_labels_and_offsets_are_taken_at_the_call():
    labels, offsets, x = np.array([0, 1, 1, 1]), np.array([0, 1, 4]), da.ones(4, chunks=2)
    results = tenfold.grouped("sum", x, labels), tenfold.segmented("sum", x, offsets)
    labels[1], offsets[1] = 0, 3
    assert [each.compute().tolist() for each in results] == [[1, 3], [1, 3]]


def test_a_windows_graph_does_not_grow_with_it():
    values = np.arange(600.0)
    x = da.from_array(values, 1)
    for window in (3, 40, 365):
        lazy = tenfold.moving("argmax", x, window, center=True)
        assert edges_in(lazy) < 6 * len(values)
        assert lazy.chunks == x.chunks
        np.testing.assert_array_equal(lazy, tenfold.moving("argmax", values, window, center=True))


@pytest.fixture(scope="module")
def client():
    options = {"dashboard_address": "127.0.0.1:0", "set_as_default": False, "host": "127.0.0.1"}
    with Client(n_workers=2, threads_per_worker=1, **options) as own:
        yield own


#: One op of each way of running.
ON_A_CLUSTER = (
    "nanvar",
    "argmax",
    "nanlast",
    "nanskew",
    "average",
    "vecdot",
    "nanquantile",
    "top_k",
    "softmax",
)


@cases(lambda op: op.name in ON_A_CLUSTER)
def test_every_family_on_a_cluster(client, case):
    x = np.where(GAPS & (NUMBERS > 60), np.nan, NUMBERS)
    with dask.config.set({"array.chunk-size": "32B", "split_every": 2}):
        found = outcome(
            lambda: case(da.from_array(x, (3, 3))), lambda lazy: client.compute(lazy).result(120)
        )
    assert_same(found, outcome(lambda: case(x)))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8"])
@pytest.mark.filterwarnings("ignore:overflow")
def test_random_chunks_on_a_cluster_do_not_show_in_a_sum(client, dtype):
    generator = np.random.default_rng(0)
    x = exact.hard_columns(generator, 900, dtype)
    result = "f8" if dtype == "i8" else dtype
    labels, offsets = generator.integers(0, 3, 900), [0, 1, 500, 900]
    members = [
        [np.arange(900)],
        [labels == i for i in range(3)],
        np.split(np.arange(900), [1, 500]),
    ]
    for op in ("sum", "nanmean", "l1"):
        cuts = np.sort(generator.choice(899, 6, replace=False) + 1)
        lazy = da.from_array(x, (tuple(np.diff([0, *cuts, 900]).tolist()), 4))
        calls = [
            getattr(tenfold, op)(lazy, 0, dtype=result, keepdims=True),
            tenfold.grouped(op, lazy, labels, axis=0, dtype=result),
            tenfold.segmented(op, lazy, offsets, axis=0, dtype=result),
        ]
        for found, sets in zip(client.compute(calls, sync=True), members, strict=True):
            assert found.tolist() == [
                [exact.rounded_once(op, each, result) for each in exact.sets_of(x[own], [0])]
                for own in sets
            ]


def test_the_running_mean_of_equal_values_is_that_value_in_any_chunks():
    x = da.full((3000, 2), 19.99, chunks=(701, 1))
    assert (tenfold.cumulative("mean", x, axis=0) == 19.99).all().compute()
    assert (tenfold.moving("mean", x, 7, axis=0, min_count=1) == 19.99).all().compute()


def test_a_search_on_a_cluster(client):
    x = np.random.default_rng(0).random((40, 40))
    with client.as_current(), dask.config.set({"scheduler": client}):
        inputs = [client.persist(da.from_array(x, (7, 9))) + 0]
        inputs.append(da.from_array(x, (4, 40)).rechunk((40, 4), method="p2p"))
        for each in inputs:
            with dask.config.set({"array.chunk-size": "1KiB"}):
                lazy = tenfold.median(each)
            assert client.compute(lazy).result(120) == np.median(x)
