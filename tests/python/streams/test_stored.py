"""Accumulators that earlier releases stored still open, and go on where they stopped.

Run as a script, this writes the file of the installed release's format. A file that is committed is
never written again.
"""

import warnings
from pathlib import Path

import numpy as np
import pytest

import exact
import tenfold

STORED = Path(__file__).parents[2] / "data/accumulators"
OPS = [*exact.OPS, "var", "std", "count_nonzero", "mean_var", "min_max", "min_argmin", "max_argmax"]
OPS += [f"nan{op}" for op in ("sum", "mean", "var", "std", "min", "max", "argmin", "argmax")]
OPS_OF_VERSION = {1: OPS, 2: [*OPS, "count", "linf", "nanprod"]}


def whole(dtype):
    """Five rows, of which three were stored. Each column is awkward in its own way."""
    columns = [[3, 1, 3, 2, 1], [0, 0, 0, 0, 1]]
    if dtype in exact.FLOATS:
        large, small = {2: (200, 1e-3), 4: (1e30, 1e-30), 8: (1e308, 1e-200)}[dtype.itemsize]
        columns += [[np.nan, 2, -1, 4, 1], [1, np.inf, 2, 3, 4], [np.nan] * 3 + [1, 2]]
        columns += [[large, large, 1, -large / 2, 2], [small, 3 * small, small, 0, small]]
    elif dtype in exact.INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        columns += [[high, high - 1, high, high - 3, high], [low, low + 2, 1, low, 5]]
    return np.array(columns, dtype).T


def stored_forms(version):
    for dtype in exact.DTYPES:
        for op in OPS_OF_VERSION[version]:
            yield tenfold.Accumulator(op).update(whole(dtype)[:3]).to_bytes()


def assert_goes_on_from_what_had_wrapped(op, x, accumulator):
    """These formats held integers modulo 2**64. What is added since then no longer wraps."""
    stored = getattr(tenfold, op)(x[:3], 0, dtype="u8" if x.dtype.kind == "u" else "i8")
    expected = [
        exact.whole_number("prod" if "prod" in op else "sum", [old, exact.whole_number(op, new)])
        for old, new in zip(stored, x[3:].T, strict=True)
    ]
    if all(exact.fits_64_bits(each, x.dtype) for each in expected):
        assert accumulator.result().tolist() == expected, (op, x.dtype)
    else:
        with pytest.raises(OverflowError):
            accumulator.result()


@pytest.mark.parametrize("version", OPS_OF_VERSION)
def test_every_op_and_dtype(version):
    with np.load(STORED / f"format-{version}.npz") as file:
        forms = np.split(file["bytes"], file["ends"][:-1])
    cases = [(dtype, op) for dtype in exact.DTYPES for op in OPS_OF_VERSION[version]]
    for (dtype, op), form in zip(cases, forms, strict=True):
        assert form[8] == version
        accumulator = tenfold.Accumulator.from_bytes(form.tobytes()).update(whole(dtype)[3:])
        again = tenfold.Accumulator.from_bytes(accumulator.to_bytes())
        if dtype in exact.INTEGERS and exact.whole_number(op, []) is not None:
            assert_goes_on_from_what_had_wrapped(op, whole(dtype), again)
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            got, expected = again.result(), getattr(tenfold, op)(whole(dtype), 0)
        parts = zip(got, expected, strict=True) if isinstance(got, tuple) else [(got, expected)]
        for own, right in parts:
            assert own.itemsize == right.itemsize
            own = own.view(right.dtype)
            if right.dtype in exact.FLOATS:
                rtol = {2: 2**-7, 4: 2**-22, 8: 2**-46}[right.itemsize]
                np.testing.assert_allclose(
                    own.astype(float), right.astype(float), rtol, 0, True, f"{op} of {dtype}"
                )
            else:
                np.testing.assert_array_equal(own, right, f"{op} of {dtype}")


@pytest.mark.parametrize("version", OPS_OF_VERSION)
def test_a_stored_sum_goes_on_exactly(version):
    """The stored total of column 5 is 2e308. Those releases had already lost its third element."""
    with np.load(STORED / f"format-{version}.npz") as file:
        forms = np.split(file["bytes"], file["ends"][:-1])
    cases = [(dtype, op) for dtype in exact.DTYPES for op in OPS_OF_VERSION[version]]
    x = whole(np.dtype("f8"))[:3]
    accumulator = tenfold.Accumulator.from_bytes(forms[cases.index((x.dtype, "sum"))].tobytes())
    accumulator.update(np.full((1, 7), 2.0**-1070)).update(-x[:2])
    assert accumulator.result()[[0, 1, 5]].tolist() == [3, 2.0**-1070, 2.0**-1070]


def test_only_the_sums_that_outgrow_two_doubles_take_more_room():
    x = np.random.default_rng(0).normal(size=(500, 1000))
    ordinary = tenfold.Accumulator("sum", 0).update(x)
    assert len(ordinary.to_bytes()) < 17 * 1000
    x[:3, 7] = 1e200, 1e-200, 1e100
    rare = tenfold.Accumulator("sum", 0).update(x)
    assert 0 < len(rare.to_bytes()) - len(ordinary.to_bytes()) < 500
    again = tenfold.Accumulator.from_bytes(rare.to_bytes())
    assert again.update(-x[[0, *range(2, 500)]]).result()[7] == 1e-200


if __name__ == "__main__":
    written = tenfold.Accumulator("sum").to_bytes()[8]
    pieces = list(stored_forms(written))
    with (STORED / f"format-{written}.npz").open("xb") as target:
        np.savez_compressed(
            target,
            bytes=np.frombuffer(b"".join(pieces), np.uint8),
            ends=np.cumsum([len(piece) for piece in pieces]),
        )
