"""Seeded random reductions against exact arithmetic."""

import math
import os
import subprocess
import sys
import warnings

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import exact
import tenfold


def draw_values(generator, dtype, count):
    style = generator.integers(6)
    if dtype.kind == "b":
        return generator.random(count) < [0, 0.02, 0.5, 0.5, 0.98, 1][style]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        low, high = (limits.min, limits.max) if style < 3 else (max(limits.min, -3), 3)
        return generator.integers(low, high, count, dtype, endpoint=True)
    limits = ml_dtypes.finfo(dtype)
    values = generator.normal(size=count)
    if style == 0:
        values = np.round(values)
    elif style == 1:
        values = np.abs(values) * 50
    elif style == 2:
        values = np.ldexp(values, generator.integers(limits.minexp - 9, limits.maxexp, count))
    elif style == 3:
        values = np.ldexp(values, generator.choice([limits.minexp - 3, limits.maxexp - 3]))
    elif style == 4:
        special = generator.choice([np.inf, -np.inf, np.nan, 0.0], count)
        values = np.where(generator.random(count) < 0.02, special, values)
    return values.astype(dtype)


@st.composite
def arrays(draw):
    extents = st.integers(0, 5) | st.sampled_from([8, 9, 17, 33, 70, 300])
    shape = draw(st.lists(extents, max_size=4).filter(lambda shape: math.prod(shape) <= 700))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -3])) for _ in shape]
    stored = [extent * abs(step) for extent, step in zip(shape, steps, strict=True)]
    dtype = draw(st.sampled_from(exact.FLOATS) | st.sampled_from(exact.DTYPES))
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    with np.errstate(all="ignore"):
        base = draw_values(generator, dtype, math.prod(stored)).reshape(stored)
    view = base[(*(slice(None, None, step) for step in steps), ...)]
    return view.transpose(draw(st.permutations(range(len(shape)))))


@pytest.mark.parametrize("op", exact.OPS)
@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(x=arrays(), data=st.data())
def test_bounds_hold(op, x, data):
    axes = tuple(axis - x.ndim * data.draw(st.booleans()) for axis in range(x.ndim))
    axes = tuple(axis for axis in data.draw(st.permutations(axes)) if data.draw(st.booleans()))
    options = {}
    if op in exact.ARITHMETIC:
        choices = exact.FLOATS if x.dtype in exact.FLOATS else exact.FLOATS + exact.INTEGERS
        options["dtype"] = data.draw(st.none() | st.sampled_from(choices))
    elif op not in ("all", "any"):
        assume(all(x.shape[axis] for axis in axes))
        if op.startswith("arg"):
            options["last"] = data.draw(st.booleans())
    keepdims = data.draw(st.booleans())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice")
        warnings.filterwarnings("ignore", "overflow encountered")
        if options.get("dtype") is None and exact.overflows(op, x, axes):
            with pytest.raises(OverflowError):
                getattr(tenfold, op)(x, axes, keepdims=keepdims, **options)
            return
        result = getattr(tenfold, op)(x, axes, keepdims=keepdims, **options)
    assert result.shape == np.zeros(x.shape).sum(axes, keepdims=keepdims).shape
    exact.check(op, x, axes, result, options.get("last", False))


def test_bounds_hold_on_every_instruction_set():
    others = [
        name for name in tenfold.available_instruction_sets() if name != tenfold.instruction_set()
    ]
    assert len(others) == len(tenfold.available_instruction_sets()) - 1
    for name in others:
        script = (
            f"import pytest, tenfold; assert tenfold.instruction_set() == {name!r}; "
            f"raise SystemExit(pytest.main(['-q', {__file__ + '::test_bounds_hold'!r}]))"
        )
        subprocess.run(
            [sys.executable, "-c", script], env={**os.environ, "TENFOLD_ISA": name}, check=True
        )


def test_the_check_refuses_a_wrong_answer():
    x = np.array([1e8, 1, -1e8], np.float32)
    exact.check("sum", x, (0,), np.float32(1))
    with pytest.raises(AssertionError):
        exact.check("sum", x, (0,), np.float32(0))


@pytest.mark.parametrize("dtype", exact.FLOATS[:2], ids=str)
def test_every_16_bit_float_is_read_and_written_exactly(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        wide = x.astype(np.float64)
        np.testing.assert_array_equal(tenfold.sum(x, (), dtype=np.float64), wide)
        for op in ("sum", "prod", "max", "logsumexp"):
            np.testing.assert_array_equal(getattr(tenfold, op)(x, ()).astype(np.float64), wide)


@pytest.mark.parametrize("dtype", exact.FLOATS[:2], ids=str)
def test_results_round_once_to_16_bits(dtype):
    count = int(np.array(np.inf, dtype).view(np.uint16))
    steps = np.arange(count, dtype=np.uint16).view(dtype).astype(np.float64)
    middles = (steps[:-1] + steps[1:]) / 2
    below = np.arange(count - 1)

    def bits(values):
        return tenfold.sum(values, (), dtype=dtype).view(np.uint16)

    np.testing.assert_array_equal(bits(np.nextafter(middles, 0)), below)
    np.testing.assert_array_equal(bits(np.nextafter(middles, np.inf)), below + 1)
    np.testing.assert_array_equal(bits(middles), below + below % 2)
