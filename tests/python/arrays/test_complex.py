import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold

RNG = np.random.default_rng(0)
Z = RNG.integers(-2, 3, (4, 5, 6)) + 1j * RNG.normal(size=(4, 5, 6))
HOLES = np.where(RNG.random(Z.shape) < 0.1, complex(1, np.nan), Z)
OPS = ["sum", "mean", "prod", "var", "std", "min", "max", "median"]
OWN = {
    "l1": lambda z, axis: np.abs(z).sum(axis),
    "l2": lambda z, axis: np.sqrt((np.abs(z) ** 2).sum(axis)),
    "linf": lambda z, axis: np.abs(z).max(axis),
    "sum_square": lambda z, axis: (np.abs(z) ** 2).sum(axis),
    "log_sum": lambda z, axis: np.log(z.sum(axis)),
    "count": lambda z, axis: (z == z).sum(axis),
}


def assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert_allclose(found, expected, 1e-4 if found.dtype.char in "fF" else 1e-12)


@pytest.mark.parametrize("op", [*OPS, *OWN, "any", "all", *(f"nan{op}" for op in OPS)])
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_as_numpy(op, dtype):
    z = (HOLES if op.startswith("nan") or op == "count" else Z).astype(dtype)
    for view in (z, z.T[::-1]):
        for axis in (None, 0, 2, (0, 2)):
            expected = OWN[op](view, axis) if op in OWN else getattr(np, op)(view, axis)
            assert_same(getattr(tenfold, op)(view, axis), expected)


@pytest.mark.parametrize("op", ["argmin", "argmax", "nanargmin", "nanargmax", "min", "max"])
def test_extremes_go_by_the_real_part_and_then_the_imaginary(op):
    for axis in (None, 0, 2):
        found = getattr(tenfold, op)(HOLES, axis, keepdims=True)
        expected = getattr(np, op)(HOLES, axis, keepdims=True)
        assert_array_equal([found.real, found.imag], [expected.real, expected.imag])


def test_options():
    keep = Z.real > 0
    assert_same(tenfold.max(Z, 0, where=keep, initial=1j), np.max(Z, 0, where=keep, initial=1j))
    assert_same(tenfold.prod(Z, 1, where=keep), np.prod(Z, 1, where=keep))
    assert_same(tenfold.var(Z.astype(">c16"), 1, ddof=1), np.var(Z, 1, ddof=1))
    assert_same(tenfold.sum(Z.real, 0, np.complex64), np.sum(Z.real, 0, np.complex64))
    assert_same(tenfold.mean(Z, 0, out=np.zeros((5, 6), complex)), Z.mean(0))
    assert_same(tenfold.mean_var(Z, 0)[1], Z.var(0))
    assert_same(tenfold.l2_normalize(Z), Z / np.linalg.norm(Z, axis=-1, keepdims=True))
    assert tenfold.sum(np.array([complex(np.inf, 1)])) == complex(np.inf, 1)


def test_two_operands():
    w = Z.real[0, 0] + 3
    assert_same(tenfold.vecdot(Z, Z[::-1], 1), (Z.conj() * Z[::-1]).sum(1))
    assert_same(tenfold.vecdot(w, Z), (w * Z).sum(-1))
    assert_same(tenfold.squared_distance(Z, 1j), (np.abs(Z - 1j) ** 2).sum(-1))
    for found, expected in zip(
        tenfold.average(Z, 2, w, True), np.average(Z, 2, w, True), strict=True
    ):
        assert_same(found, expected)


def test_domains():
    z = Z[0, :, 0]
    assert_same(tenfold.cumsum(Z, 1), Z.cumsum(1))
    assert_same(tenfold.nancumprod(HOLES, 1), np.nancumprod(HOLES, 1))
    found = tenfold.grouped("std", z, [0, 0, 2, 2, 2], fill_value=7)
    assert_same(found, np.array([z[:2].std(), 7, z[2:].std()]))
    assert_same(tenfold.moving("mean", z, 2, fill_value=1j), np.r_[1j, (z[1:] + z[:-1]) / 2])


@pytest.mark.parametrize("op", ["nansum", "nanstd", "nanprod", "max", "nanargmin", "nancumsum"])
def test_dask(op):
    found = getattr(tenfold, op)(da.from_array(HOLES, (2, 3, 4)), 1)
    assert_same(found.compute(), getattr(tenfold, op)(HOLES, 1))
    assert found.dtype == found.compute().dtype


def test_a_sum_is_exact_and_copies_nothing():
    z = np.full(2**21, 0.1 + 0.2j, np.complex64)
    tracemalloc.start()
    found = tenfold.sum(z)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == z[0] * 2**21
    assert peak < 2**16


@pytest.mark.parametrize("call", [tenfold.softmax, lambda z: tenfold.quantile(z, 0.5)])
def test_what_has_no_meaning(call):
    with pytest.raises(TypeError, match="array of real numbers"):
        call(Z)
