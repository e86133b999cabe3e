"""The same data gives the same answer, in whatever container it comes and however it is chunked.

`tests/peers/test_every_op_on_tensors.py` adds PyTorch's tensors.
"""

import dask.array as da
import numpy as np
import pytest

import tenfold
from every_op import (
    GAPS,
    NUMBERS,
    SECOND,
    SHAPE,
    assert_same,
    cases,
    function_of,
    outcome,
    plain_inputs,
)
from tenfold._call.ops import OPS

CHUNKS = ((5, 1, 6), (2, 3))


def as_times(unit):
    return np.where(GAPS, np.array("NaT", unit), NUMBERS.astype(unit))


def chunked(x):
    return da.from_array(x, CHUNKS, asarray=False)


def computed(lazy):
    found = lazy.compute(scheduler="sync")
    assert (found.dtype, found.shape) == (lazy.dtype, lazy.shape)
    return found


@cases(lambda op: op.family in ("one_operand", "two_operands", "quantiles"))
def test_each_set_gives_what_its_elements_give_alone(case):
    if case.domain == "axes":
        x = np.where(GAPS, np.nan, NUMBERS)
        # Strides in either order and of either sign must not show in the result.
        turned = np.asfortranarray(x[::-1, ::-1])[::-1, ::-1]
        assert_same(outcome(lambda: case(turned)), outcome(lambda: case(x)))
        return
    if case.domain == "decays":
        # These sets have weights, for which see test_decays.py. With this alpha only one is left.
        found = outcome(lambda: case._replace(arguments={"alpha": 1})(NUMBERS))
        alone = [
            NUMBERS if OPS[e].plain in ("sum", "mean") else np.nan * NUMBERS for e in case.op.parts
        ]
        assert_same(found, [each.astype(float) for each in alone])
        return
    x = np.where(GAPS & (NUMBERS > 40), np.nan, NUMBERS)[:, [0, 3, 4]]
    found = outcome(lambda: case(x, lambda each: each[:, [0, 3, 4]]))
    alone = case._replace(domain="axes", arguments={"axis": 0})
    counts = case.counts(~np.isnan(x) if case.op.skips_nan else np.ones(x.shape, bool))
    checked = 0
    for number, places in enumerate(case.sets(x)):
        if counts[number].min() < case.arguments.get("min_count", 1):
            continue
        wanted = outcome(lambda: alone(x[places], lambda each: each[places][:, [0, 3, 4]]))  # noqa: B023
        if case.op.gives == "index":
            wanted[-1] = places[wanted[-1]]
            wanted[-1] = 3 * wanted[-1] + [0, 1, 2] if case.domain == "boxes" else wanted[-1]
        own = [each[..., number, :] for each in found]
        assert_same(own, [w.astype(o.dtype) for w, o in zip(wanted, own, strict=True)])
        checked += 1
    assert checked >= 2


@cases(lambda op: op.family != "top_k")
@pytest.mark.parametrize("dtype", ["int32", "float64"])
@pytest.mark.parametrize(
    "gaps", [GAPS, np.zeros(SHAPE, bool), None], ids=["gaps", "none", "nomask"]
)
def test_masked_array(case, dtype, gaps):
    op, x = case.op, NUMBERS.astype(dtype)
    found = outcome(lambda: case(np.ma.array(x) if gaps is None else np.ma.array(x, mask=gaps)))
    kept = np.ones(SHAPE, bool) if gaps is None else ~gaps

    def missing_in(op):
        least = max(
            case.arguments.get("min_count", 1),
            1 + ("correction" in op.options and not case.is_weighted),
        )
        is_always_known = op.gives == "count" and "min_count" not in case.arguments
        if "fill_value" in case.arguments or is_always_known:
            least = 0
        if op.family == "normalization":
            return ~kept
        return (case.counts(kept) < least) | (
            ~kept if case.domain == "prefixes" and least else False
        )

    missing = [missing_in(OPS[part]) for part in op.parts]
    # The plain array is given a way round each set that has no result, and which is masked.
    if case.domain == "axes" and op.family != "normalization":
        kept = kept | np.expand_dims(missing[0], case.arguments["axis"])
    fills = {} if case.domain in ("axes", "prefixes") else {"fill_value": 0}
    if case.domain == "prefixes" and op.gives == "element":
        x = x.astype(float)
    expected = outcome(lambda: case._replace(arguments=fills | case.arguments)(x, where=kept))
    if case.domain == "prefixes" and op.gives == "element":
        expected[0] = np.nan_to_num(expected[0], posinf=0, neginf=0).astype(dtype)
        expected[-1] = np.nan_to_num(expected[-1], posinf=0, neginf=0).astype(found[-1].dtype)
    marks = [np.broadcast_to(a, b.shape) for a, b in zip(missing, expected, strict=True)]
    assert_same(found, [np.ma.array(a, mask=b) for a, b in zip(expected, marks, strict=True)])


@cases()
@pytest.mark.parametrize("unit", ["M8[s]", "m8[ns]"])
def test_dates_and_durations(case, unit):
    op, x = case.op, as_times(unit)
    if (
        op.of_times == "nothing"
        or case.is_weighted
        or (op.of_times, unit[0]) == ("total", "M")
        or case.domain == "decays"
    ):
        with pytest.raises(TypeError, match="no meaning"):
            case(x)
        return
    found = outcome(lambda: case(x))
    expected = outcome(lambda: case(np.where(GAPS, np.nan, NUMBERS)))
    if isinstance(expected, type):
        assert found is expected
        return
    for own, wanted, part in zip(found, expected, op.parts, strict=True):
        of_times = OPS[part].of_times
        if of_times == "number":
            assert_same([own], [wanted])
            continue
        assert own.dtype == (unit.replace("M", "m") if of_times == "duration" else unit)
        np.testing.assert_array_equal(np.isnat(own), ~np.isfinite(wanted))
        is_time = ~np.isnat(own)
        assert np.all(np.abs(own.view(np.int64)[is_time] - wanted[is_time]) < 1)


@cases()
def test_chunked_dask_array(case):
    inputs = [*plain_inputs(), (np.ma.array(NUMBERS, mask=GAPS), {})]
    if case.op.of_times != "nothing" and not case.is_weighted and case.domain != "decays":
        inputs.append((as_times("m8[s]"), {}))
    for x, options in inputs:
        found = outcome(lambda: case(chunked(x), chunked, **options), computed)  # noqa: B023
        assert_same(found, outcome(lambda: case(x, **options)))  # noqa: B023


@pytest.mark.parametrize(
    "op",
    [op for op in OPS.values() if op.family in ("one_operand", "two_operands")],
    ids=lambda op: op.name,
)
@pytest.mark.parametrize("axis", [0, (0, 1)])
def test_accumulator_takes_boxes_in_any_order(op, axis):
    x = np.where(GAPS & (NUMBERS > 40) & op.skips_nan, np.nan, NUMBERS)
    name = {"none": None, "partner": "other", "weights": "weights"}[op.second]
    parts = []
    for rows, columns in [(5, 2), (0, 0), (5, 0), (0, 2)]:
        box = (slice(rows, 12 if rows else 5), slice(columns, 5 if columns else 2))
        second = {name: SECOND[box]} if name else {}
        own = tenfold.Accumulator(op.name, axis, SHAPE).update(x[box], (rows, columns), **second)
        parts.append(tenfold.Accumulator.from_bytes(own.to_bytes()))
    whole = parts[0].merge(parts[1]).merge(parts[2].merge(parts[3]))
    operands = (x, SECOND) if name == "other" else (x,)
    options = {"weights": SECOND} if name == "weights" else {}
    expected = outcome(lambda: function_of(op)(*operands, axis=axis, **options))
    assert_same(outcome(whole.result), expected)
