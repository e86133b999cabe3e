import copy
import functools
import itertools
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tenfold
from tenfold import Accumulator

X = np.random.default_rng(0).integers(0, 4, (12, 5)).astype(np.float32)
STORED = Path(__file__).parents[2] / "data/accumulators"


def test_appending_and_reading_on_the_way():
    accumulator = Accumulator("argmax", keepdims=True, last=True)
    for start in range(0, 12, 5):
        accumulator.update(X[start : start + 5])
        expected = tenfold.argmax(X[: start + 5], 0, keepdims=True, last=True)
        np.testing.assert_array_equal(accumulator.result(), expected, strict=True)


def test_without_offsets_the_other_comes_after():
    first, second = (
        Accumulator("argmin", None).update(X[:7] + 1),
        Accumulator("argmin", None).update(X[7:]),
    )
    assert copy.copy(first).merge(second).result() == 35 + X[7:].argmin()
    assert second.merge(first).result() == X[7:].argmin()


def test_with_offsets_the_order_does_not_matter():
    parts = [
        Accumulator("max_argmax", None, X.shape).update(X[i : i + 4, j : j + 3], (i, j))
        for i in (8, 0, 4)
        for j in (3, 0)
    ]
    for part in parts[1:]:
        parts[0].merge(part)
    assert parts[0].result() == (X.max(), X.argmax())
    assert (
        Accumulator("argmax", 1).update(X[:, 3:], 3).update(X[:, :3], 0).result().tolist()
        == X.argmax(1).tolist()
    )


def test_the_state_stays_wide():
    assert Accumulator("sum").update([1e308, 1e308]).update([-1e308]).result() == 1e308
    assert Accumulator("prod").update([1e200, 1e200]).update([1e-300]).result() == pytest.approx(
        1e100
    )
    halves = (
        Accumulator("mean").update(np.full(3, 60000, np.float16)).update(np.full(1, 4, np.float16))
    )
    assert halves.result() == np.float16(45001)
    assert (
        Accumulator("sum").update(np.ones(3, ml_dtypes.bfloat16)).result().dtype
        == ml_dtypes.bfloat16
    )


def test_a_million_values_around_1e9():
    x = np.random.default_rng(1).standard_normal(1_000_000) + 1e9
    accumulator = Accumulator("var")
    for chunk in np.array_split(x, 777):
        accumulator.update(chunk)
    exact = np.var(x.astype(np.longdouble) - 1e9)
    assert [accumulator.result(), tenfold.var(x)] == pytest.approx([exact] * 2, 2**-45, 0)


def test_too_few_elements():
    with pytest.raises(ValueError, match="has had no chunk"):
        Accumulator("sum").result()
    with pytest.raises(ValueError, match="no identity"):
        Accumulator("max").update(X[:0]).result()
    with pytest.raises(ValueError, match="All-NaN"):
        Accumulator("nanargmax").update([np.nan]).result()
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert np.isnan(Accumulator("mean").update([1.0], where=[False]).result())
    assert Accumulator("max", initial=7).update(X[:0]).result().tolist() == [7] * 5


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (Accumulator("std").update(X), "different ops: var and std"),
        (Accumulator("var", 1).update(X), "different axes"),
        (Accumulator("var", shape=(99, 5)), r"different shapes: unknown and \[99, 5\]"),
        (Accumulator("var").update(X.astype(np.float64)), "different dtypes: float32 and float64"),
        (Accumulator("var").update(X[:, :4]), r"shape \[12, 4\] does not fit"),
        (Accumulator("var", ddof=1), "correction"),
        (Accumulator("var", keepdims=True), "keepdims"),
    ],
)
def test_a_mismatched_merge_is_refused_and_changes_nothing(other, message):
    accumulator = Accumulator("var").update(X)
    before = pickle.dumps(accumulator)
    with pytest.raises(ValueError, match=message):
        accumulator.merge(other)
    assert pickle.dumps(accumulator) == before


@pytest.mark.parametrize(
    ("shape", "chunk", "offset", "message"),
    [
        (None, X[:, :4], None, "does not fit earlier chunks"),
        (None, X, (0, 1), "give the accumulator a shape"),
        (None, X, -1, "lies outside"),
        (None, X, (0, 0, 0), "must have 2 entries"),
        ((20, 5), X, None, "at offset 12 along axis 0 lies outside"),
        ((30, 5), X[:, :4], None, "give its offset along every axis"),
    ],
)
def test_a_chunk_that_does_not_fit(shape, chunk, offset, message):
    accumulator = Accumulator("sum", 0, shape).update(X)
    with pytest.raises(ValueError, match=message):
        accumulator.update(chunk, offset)
    assert accumulator.result().tolist() == X.sum(0).tolist()


def test_bad_arguments():
    with pytest.raises(ValueError, match="takes reductions"):
        Accumulator("softmax")
    with pytest.raises(ValueError, match="'last' is for"):
        Accumulator("sum", last=True)
    with pytest.raises(TypeError, match="cannot follow chunks of float32"):
        Accumulator("sum").update(X).update(X.astype(int))


def test_damaged_and_later_pickles_are_refused():
    stored, *rest = Accumulator("var").update(X).__getstate__()
    for length in range(len(stored)):
        with pytest.raises(ValueError, match="stored accumulator"):
            Accumulator("sum").__setstate__((stored[:length], *rest))
    with pytest.raises(ValueError, match="format version 4"):
        Accumulator("sum").__setstate__((stored[:8] + b"\4" + stored[9:], *rest))


@pytest.mark.parametrize("version", [1, 2])
def test_pickles_of_earlier_formats_still_open(version):
    """They were made of the first chunk below, one for each kind of state."""
    first, second = np.array([[1e150, 3], [2, 3], [-3e150, 0.5]]), np.array([[4.0, 3]])
    stored = pickle.loads((STORED / f"format-{version}.pickle").read_bytes())
    assert len(stored) == 8
    for op, options, accumulator in stored:
        expected = getattr(tenfold, op)(np.vstack([first, second]), 0, **options)
        np.testing.assert_allclose(
            accumulator.update(second).result(), expected, 1e-14, strict=True
        )


def test_a_masked_extreme_needs_initial():
    with pytest.raises(ValueError, match="initial"):
        tenfold.Accumulator("max").update(np.int8([[1, 2]]), where=[True, False])


@pytest.mark.parametrize(
    ("op", "dtype", "each"),
    [
        ("sum", np.int32, 16),
        ("sum", np.float32, 16),
        ("max", np.float64, 16),
        ("var", np.float32, 40),
    ],
)
def test_it_keeps_only_what_the_op_needs_and_tells_its_size(op, dtype, each):
    accumulator = Accumulator(op).update(np.ones((1, 100_000), dtype))
    assert sys.getsizeof(accumulator) // 100_000 == len(accumulator.to_bytes()) // 100_000 == each


def test_the_stored_form_is_open_to_other_languages():
    stored = tenfold.Accumulator("max").update(np.array([[1, 5], [4, 2]])).to_bytes()
    assert stored.startswith(b"TENFOLDA")
    assert tenfold.Accumulator.from_bytes(stored, keepdims=True).result().tolist() == [[4, 5]]


def test_a_bool_is_no_axis():
    with pytest.raises(TypeError, match="integer"):
        tenfold.Accumulator("sum", axis=True)


def test_small_boxes_of_a_large_state_survive_failures_and_changes_to_their_memory():
    whole = np.random.default_rng(2).integers(0, 99, (4, 30_000)).astype(np.float64)
    total = Accumulator("sum", 0, whole.shape)
    box, mask = np.empty((4, 50)), np.empty((4, 50), bool)
    for start in range(0, 30_000, 50):
        box[...] = whole[:, start : start + 50]
        np.greater(box, 9, out=mask)
        total.update(box, (0, start), where=mask)
        if start % 7000 == 0:
            with pytest.raises(ValueError, match="lies outside"):
                total.update(box, (1, start))
        if start == 20_000:
            assert total.result()[start] == whole[:, start].sum(where=mask[:, 0])
    np.testing.assert_array_equal(total.result(), whole.sum(0, where=whole > 9))


def test_threads_may_share_one():
    total, chunk = Accumulator("sum"), np.ones((2, 9000))
    with ThreadPoolExecutor(4) as pool:
        for seen in pool.map(lambda _: total.update(chunk).result(), range(60)):
            assert (seen == seen[0]).all()
    assert (total.result() == 120).all()


@pytest.mark.parametrize("shape", [(12,), (5, 6), (3, 4, 3)])
def test_just_the_chunks_that_overlap_are_refused(shape):
    random = np.random.default_rng(0)
    for _ in range(30):
        seen, accumulator = np.zeros(shape, bool), Accumulator("sum", None, shape)
        for _ in range(25):
            first = random.integers(0, shape)
            box = tuple(map(slice, first, first + random.integers(1, 4, len(shape))))
            chunk = np.ones(seen[box].shape, int)
            if random.random() < 0.5:
                add = functools.partial(accumulator.update, chunk, first)
            else:
                other = Accumulator("sum", None, shape).update(chunk, first)
                add = functools.partial(accumulator.merge, other)
            if seen[box].any():
                with pytest.raises(ValueError, match="overlap"):
                    add()
            else:
                accumulator = pickle.loads(pickle.dumps(add()))
                seen[box] = True
            assert accumulator.result() == seen.sum()


def test_appended_chunks_have_places_too():
    appended = Accumulator("sum").update([1, 2])
    with pytest.raises(ValueError, match="overlap"):
        appended.update([3], offset=1)
    with pytest.raises(ValueError, match="overlap"):
        appended.merge(Accumulator("sum").update([3], offset=0))
    assert appended.merge(appended).update([4], offset=4).result() == 10


def test_chunks_that_join_up_take_no_more_room():
    whole = Accumulator("sum", None, (20, 30)).update(np.ones((20, 30)), (0, 0))
    pieces = Accumulator("sum", None, (20, 30))
    for place in np.random.default_rng(0).permutation(600):
        pieces.update(np.ones((1, 1)), divmod(place, 30))
    assert pieces.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("op", ["sum", "mean_var", "argmax"])
def test_any_damaged_bit_is_refused(op):
    stored = Accumulator(op).update([[1.0, 2]], 5).to_bytes()
    for at, bit in itertools.product(range(len(stored)), range(8)):
        with pytest.raises(ValueError, match="stored accumulator"):
            Accumulator.from_bytes(stored[:at] + bytes([stored[at] ^ 1 << bit]) + stored[at + 1 :])


@pytest.mark.parametrize("rows", [2, 3])
def test_a_second_operand_lies_where_the_function_lays_it(rows):
    x, second = np.arange(2.0 * rows).reshape(rows, 2), np.arange(1, rows + 1)
    found = tenfold.Accumulator("average", 0).update(x, weights=second).result()
    np.testing.assert_array_equal(found, tenfold.average(x, 0, second))
    found = tenfold.Accumulator("vecdot", 0).update(x, other=second).result()
    np.testing.assert_array_equal(found, second @ x)


def test_weights_that_add_to_zero_are_no_overflow():
    with pytest.raises(ZeroDivisionError):
        tenfold.Accumulator("average").update([1.0, 2], weights=[1, -1]).result()
