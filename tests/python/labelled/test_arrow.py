"""Arrays and tables that come through Arrow's C data interface."""

import datetime
import gc
import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tenfold
from child import check_script

BIG = 2**53 + 1
WRAPS = {
    "array": lambda array: array,
    "chunks": lambda array: pa.chunked_array([array[:1], array[1:1], array[1:]]),
    "polars": pl.Series,
}
wraps = pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)


def listed(result):
    return result.to_list() if isinstance(result, pl.Series) else result.to_pylist()


@wraps
def test_integers_with_nulls_stay_exact(wrap):
    x = wrap(pa.array([BIG, None, 2]))
    assert (tenfold.nanmax(x), tenfold.nansum(x), tenfold.count(x)) == (BIG, BIG + 2, 2)
    assert tenfold.sum(x) is None
    assert np.isnan(tenfold.mean(x))
    assert type(found := tenfold.cumsum(x)) is type(x)
    assert listed(found) == [BIG, None, None]
    assert listed(tenfold.moving("nanmax", x, 2)) == [None, None, None]
    assert listed(tenfold.cumulative("nanlast", x)) == [BIG, BIG, 2]


@pytest.mark.parametrize("dtype", [*"bBhHiIlLefd", "?"])
def test_slices_at_every_bit(dtype):
    rng = np.random.default_rng(0)
    values, gaps = rng.integers(0, 3, 40).astype(dtype), rng.random(40) < 0.3
    whole = pa.array(values, mask=gaps)
    for first in range(18):
        for end in (first, first + 1, 29, 40):
            kept = values[first:end][~gaps[first:end]]
            for x in (whole[first:end], pa.chunked_array([whole[first:end]] * 2)):
                copies = len(x) // max(end - first, 1)
                assert tenfold.nansum(x) == copies * kept.sum(dtype=float)
                assert tenfold.nansum(x).dtype == tenfold.nansum(kept).dtype


def test_what_lies_under_a_null_is_never_used():
    values = np.array([1.0, np.nan, np.inf, 0, 2])
    validity = pa.py_buffer(np.packbits([1, 0, 0, 0, 1], bitorder="little"))
    x = pa.Array.from_buffers(pa.float64(), 5, [validity, pa.py_buffer(values)])
    assert (tenfold.nanmax(x), tenfold.argmax(x), tenfold.all(x)) == (2, 1, True)
    assert listed(tenfold.top_k(x, 3).values) == [2, 1, None]


@pytest.mark.parametrize("chunks", [1, 7])
@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_values_are_not_copied(chunks, library):
    size = 1 << 20
    part = pa.array(np.ones(size), mask=np.arange(size) % 5 == 0)
    x = pa.chunked_array([part] * chunks)
    x = pl.from_arrow(x, rechunk=False) if library == "polars" else x
    tracemalloc.start()
    try:
        assert (tenfold.nanmean(x), tenfold.nanargmax(x)) == (1, 1)
        assert tracemalloc.get_traced_memory()[1] < 2 * size * chunks
    finally:
        tracemalloc.stop()


def test_the_producer_gets_its_memory_back():
    gc.collect()
    before = pa.total_allocated_bytes()
    tenfold.nansum(pa.table({"a": pa.array([1, None] * 1000)}), 0).num_rows  # noqa: B018
    with pytest.raises(TypeError):
        tenfold.sum(pa.array(["a"] * 1000))
    gc.collect()
    assert pa.total_allocated_bytes() == before


@wraps
def test_times(wrap):
    first, last = datetime.date(2030, 1, 1), datetime.date(2030, 1, 5)
    days = wrap(pa.array([first, None, last]))
    assert tenfold.nanmean(days) == np.datetime64("2030-01-03")
    assert listed(tenfold.cumulative("nanmax", days)) == [first, first, last]
    assert np.isnat(tenfold.max(days))
    zoned = pa.array([1, None, 2**60 + 3], pa.timestamp("ns", "Asia/Tokyo"))
    found = tenfold.moving("nanmax", wrap(zoned), 2, min_count=1)
    assert (found.to_arrow() if isinstance(found, pl.Series) else found).type == zoned.type
    assert tenfold.nanmax(found).view("i8") == 2**60 + 3
    assert tenfold.nansum(wrap(pa.array([1, None, 2], pa.duration("ms")))) == np.timedelta64(
        3, "ms"
    )


def test_a_frame_with_arrow_dates():
    frame = pd.DataFrame(
        {"day": pd.array([0, None, 4], "int32[pyarrow]").astype("date32[pyarrow]")}
    )
    assert tenfold.nanmax(frame, 0)["day"] == datetime.date(1970, 1, 5)
    assert tenfold.count(frame.assign(v=1), 0).to_dict() == {"day": 2, "v": 3}
    assert tenfold.cumulative("nanlast", frame).dtypes["day"] == frame.dtypes["day"]


def test_dictionaries_lists_and_structs():
    assert tenfold.nansum(pa.array([5, None, 5, BIG]).dictionary_encode()) == BIG + 10
    assert tenfold.count(pa.nulls(3)) == 0
    lists = pa.array([[0, 0], [1, 2], None, [3, None]], pa.list_(pa.int8(), 2))[1:]
    for x in (lists, pl.Series(lists)):
        assert listed(tenfold.nansum(x, 0)) == [4, 2]
        assert listed(tenfold.nancumsum(x, 1)) == [[1, 3], [0, 0], [3, 3]]
    assert tenfold.nansum(pa.table({"v": lists}), 0).to_pydict() == {"v": [[4, 2]]}
    rows = pa.StructArray.from_arrays(
        [pa.array([9, 1, 2, 4])], ["a"], mask=pa.array([0, 0, 1, 0], "int8").cast("bool")
    )
    assert tenfold.nansum(rows[1:], 0).to_pydict() == {"a": [5]}


TRADES = {
    "side": [1, -1, 1, None, -1],
    "shop": ["b", "a", "b", "a", "a rather long name"],
    "qty": [10, 20, None, 40, BIG],
    "price": [1.0, 2, 3, 4, 5],
}
TABLES = {
    "table": lambda: pa.Table.from_batches(pa.table(TRADES).to_batches(2)),
    "batch": lambda: pa.record_batch(TRADES),
    "reader": lambda: pa.table(TRADES).to_reader(2),
    "polars": lambda: pl.DataFrame(TRADES),
    "categories": lambda: pl.DataFrame(TRADES).with_columns(pl.col("shop").cast(pl.Categorical)),
    "duckdb": lambda: duckdb.from_arrow(pa.table(TRADES)),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_groups_of_a_table(make):
    found = tenfold.grouped(["nansum", "count"], make(), ["side", "shop"])
    assert type(found["count"]) in (type(make()), pa.Table)
    assert pa.table(found["nansum"]).to_pydict() == {
        "side": [-1, -1, 1],
        "shop": ["a", "a rather long name", "b"],
        "qty": [20, BIG, 10],
        "price": [2, 5, 4],
    }
    found = tenfold.grouped("nanaverage", make(), ["shop", "side"], weights="price", min_count=1)
    assert pa.table(found).column_names == ["shop", "side", "qty"]
    with pytest.raises(TypeError, match=r"column 'shop'.*text"):
        tenfold.grouped("sum", make(), "side")
    with pytest.raises(ValueError, match=r"no column.*'shoe'"):
        tenfold.grouped("sum", make(), ["side", "shoe"])


def test_tables_over_axes():
    table = pl.DataFrame({"n": [BIG, 1, None], "x": [0.5, 1.5, 4]})
    assert tenfold.nanmax(table, 0).rows() == [(BIG, 4)]
    assert tenfold.nanmax(table, dim="index").schema == table.schema
    assert tenfold.nansum(table[1:], 1).to_list() == [2.5, 4]
    assert tenfold.nansum(table[1:]) == 6.5
    assert tenfold.moving("max", table, 2).rows() == [(None, None), (BIG, 1.5), (None, 4)]
    assert tenfold.nanquantile(table[1:], [0, 1.0], 0).rows() == [(0, 1, 1.5), (1, 1, 4)]
    assert tenfold.sum(table, 0, where=np.array([[False], [True], [False]])).rows() == [(1, 1.5)]
    with pytest.raises(OverflowError, match="column 'n'"):
        tenfold.nanmax(table, 1)


def test_arrow_beside_another_input():
    x = np.array([1.0, 2, 4])
    assert tenfold.sum(x, where=pa.array([True, None, False])) == 1
    assert tenfold.grouped("sum", x, pl.Series([1, None, 0])).tolist() == [4, 1]
    assert tenfold.grouped("sum", pl.Series(x), pl.Series([1, None, 0])).to_list() == [4, 1]
    found = tenfold.grouped("sum", pl.Series("v", x), pl.Series("k", ["y", None, "x"]))
    assert found.to_dict(as_series=False) == {"k": ["x", "y"], "v": [4, 1]}
    assert tenfold.grouped("sum", pd.Series(x), pa.array(["y", None, "y"])).to_dict() == {"y": 5}
    with pytest.raises(OverflowError, match="missing values"):
        tenfold.vecdot(pa.array([BIG, None]), [1, 1])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (pa.array([1], pa.decimal128(5)), "decimals"),
        (pa.array([[1]]), "lists of any length"),
        (pa.array([1], pa.time64("us")), "times of day"),
        (pa.array([1], pa.bool8()), "extension type"),
        (pa.DictionaryArray.from_arrays([0], [5], ordered=True), "ordered categories"),
    ],
)
def test_what_is_not_numbers_is_refused(x, message):
    with pytest.raises(TypeError, match=f"column 'c'.*{message}"):
        tenfold.sum(pa.table({"c": x}), 0)


def test_a_stream_that_fails_says_why():
    def batches():
        yield pa.record_batch({"a": [1]})
        raise RuntimeError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches())
    with pytest.raises(OSError, match="the disk is gone"):
        tenfold.sum(reader, 0)


def test_no_library_is_imported_for_anothers_data():
    script = """
import sys, tenfold
assert not {"pyarrow", "polars", "pandas"} & set(sys.modules)
import polars
tenfold.grouped("nansum", polars.DataFrame({"k": ["a", None], "v": [None, 1]}), "k")
assert not {"pyarrow", "pandas"} & set(sys.modules)
"""
    check_script(script)


def test_operands_beside_a_table():
    table = pl.DataFrame({"k": [1, 1, 2], "a": [1, 2, 3], "b": [10, 20, 30], "c": [4, 5, 6]})
    expected = [(1, 2, 20, 5), (2, 3, 30, 6)]
    assert tenfold.grouped("sum", table, "k", where=table["a"] > 1).rows() == expected
    marked = table.with_columns(m=pl.col("a") > 1)
    assert tenfold.grouped("sum", marked, "k", where="m").rows() == expected
    mask = pl.DataFrame({"b": [True] * 3, "a": [False] * 3})
    assert tenfold.sum(table["a", "b"], 0, where=mask).rows() == [(0, 60)]
    with pytest.raises(ValueError, match="the mask has no column 'k'"):
        tenfold.sum(table, 0, where=mask)
    with pytest.raises(TypeError, match="collect"):
        tenfold.grouped("sum", table.lazy(), "k")


@pytest.mark.parametrize(
    "labels",
    [
        [BIG, np.nan, BIG - 1],
        [2**63 + 1, None, 1],
        [datetime.date(2030, 1, 2), None, datetime.date(2030, 1, 1)],
        ["b", np.nan, "a"],
        pd.array(["b", None, "a"], "string"),
        pd.to_datetime([2, None, 1], unit="s", utc=True).tz_convert("Asia/Tokyo"),
        pa.DictionaryArray.from_arrays([0, None, 1], [3, 1], ordered=True),
    ],
)
def test_labels_from_elsewhere(labels):
    items = labels.to_pylist() if isinstance(labels, pa.Array) else list(labels)
    found = tenfold.grouped("sum", pa.table({"v": [1, 2, 4]}), labels)
    assert found.to_pydict() == {"group": [items[2], items[0]], "v": [4, 1]}
    assert tenfold.grouped("sum", pd.Series([1, 2, 4]), labels).to_dict() == {
        items[2]: 4,
        items[0]: 1,
    }


def test_time_zones_are_not_dropped():
    times = {zone: pa.array([0, 5], pa.timestamp("s", zone)) for zone in ("Asia/Tokyo", "CET")}
    assert tenfold.max(pa.table(times), 1).type.tz == "UTC"
    assert str(tenfold.max(pa.table(times).to_pandas(), 1).dt.tz) == "UTC"
    assert str(tenfold.grouped("sum", pd.Series([1, 2]), times["CET"]).index.tz) == "CET"
    mixed = pa.table({**times, "naive": pa.array([0, 5], pa.timestamp("s"))})
    for table in (mixed, mixed.to_pandas()):
        with pytest.raises(TypeError, match="column 'naive' has no time zone"):
            tenfold.max(table, 1)
