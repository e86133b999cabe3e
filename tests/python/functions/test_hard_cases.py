"""Small inputs that other engines get wrong."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tenfold

CASES = json.loads((Path(__file__).parents[2] / "data/hard-cases.json").read_text(encoding="utf-8"))


def f32(values):
    return np.array(values, np.float32)


def numbers(values, dtype):
    return np.array([float(v) if isinstance(v, str) else v for v in values], dtype)


def test_the_cases_are_there():
    assert len(CASES) == 50


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_hard_case(case):
    op, dtype = case["op"], np.dtype(case["dtype"])
    if "fill" in case:
        x = np.full(case["shape"], numbers([case["fill"]], dtype)[0])
    else:
        x = numbers(case["data"], dtype).reshape(case["shape"])
    options = {"initial": -np.inf} if case["id"] == "max-empty" else {}
    if op in ("all", "any", "argmin", "argmax"):
        dtype = np.dtype(np.int64 if op.startswith("arg") else bool)
    elif op not in ("min", "max"):
        options["dtype"] = dtype
    axis = None if case["axes"] is None else tuple(case["axes"])

    got = getattr(tenfold, op)(x, axis, keepdims=case["keepdims"], **options)

    assert (got.dtype, list(got.shape)) == (dtype, case["expect_shape"])
    if dtype.kind in "biu":
        assert got.ravel().tolist() == case["expect"]
    else:
        expect = numbers(case["expect"], np.float64)
        np.testing.assert_allclose(got.astype(np.float64).ravel(), expect, rtol=case["rtol"])


@pytest.mark.parametrize(
    ("op", "values", "right"),
    [
        ("max", [-1], -1),
        ("min", [np.inf], np.inf),
        ("max", [5, np.nan, 1], np.nan),
        ("logsumexp", [89], 89),
        ("logsumexp", [-104], -104),
        ("l2", [2e19], 2e19),
        ("l2", [1e-23], 1e-23),
        ("sum", [16777216, 1, 1], 16777218),
    ],
)
def test_defects_of_value(op, values, right):
    np.testing.assert_equal(getattr(tenfold, op)(f32(values)), np.float32(right))


def test_defects_of_shape():
    with pytest.raises(np.exceptions.AxisError):
        tenfold.sum(f32([1, 2]), axis=1, keepdims=True)
    assert tenfold.sum(f32([1, 2]), axis=np.array(0)) == 3
    assert tenfold.sum(f32([1, 2]), axis=()).tolist() == [1, 2]
    assert tenfold.sum(np.zeros((0, 2), np.float32), axis=1).shape == (0,)
    tenfold.set_num_threads(3)
    assert tenfold.sum(f32(7), axis=()) == 7
    with pytest.raises(ValueError, match="shape"):
        tenfold.sum(np.ones((2, 2, 2), np.float32), axis=2, out=f32([0, 0]))


def test_range():
    assert tenfold.prod(f32([100, 0.01] * 2048)) == pytest.approx(1, rel=1e-4)
    assert tenfold.sum(np.array([1e308, 1e308, -1e308])) == 1e308
    norm = tenfold.l2(np.array([1e30, 1e30], ml_dtypes.bfloat16))
    assert float(norm) == pytest.approx(1.414e30, rel=0.01)
