"""Each op in exact arithmetic, and the bounds of docs/reference/error-bounds.md."""

import math
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np

FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]
ARITHMETIC = ["sum", "mean", "prod", "l1", "l2", "sum_square", "log_sum", "logsumexp"]
OPS = [*ARITHMETIC, "min", "max", "all", "any", "argmin", "argmax"]

# Enough to add the square of the smallest float64 to that of the largest without rounding.
_EXACT_BITS = 4400


def sets_of(x, axes):
    """The elements of each output, as Python numbers, both in row-major order."""
    axes = sorted(axis % x.ndim for axis in axes)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [math.prod(x.shape[axis] for axis in group) for group in (kept, axes)]
    x = x.astype(np.float64) if x.dtype in FLOATS else x
    return x.transpose(kept + axes).reshape(shape).tolist()


def _log(value):
    if mpmath.isnan(value) or value < 0:
        return mpmath.nan
    with mpmath.workprec(200):
        return mpmath.log(value)


def _real(op, values, dtype):
    """The exact result, and the error allowed beyond 1 ulp."""
    size = dtype.itemsize if dtype in FLOATS else 8
    c = mpmath.ldexp(1, {2: -16, 4: -36, 8: -49}[size])
    terms = [mpmath.mpf(value) for value in values]
    if op == "prod":
        product = math.prod(terms, start=mpmath.mpf(1))
        return product, len(terms) * mpmath.ldexp(abs(product), -52)
    if op == "logsumexp":
        top = mpmath.mpf(_selected("max", values, False) if values else -math.inf)
        if not mpmath.isfinite(top):
            return top, 0
        terms.remove(top)
        with mpmath.workprec(200):
            gain = mpmath.log1p(sum(mpmath.exp(max(term - top, -1000)) for term in terms))
        relative = mpmath.ldexp(min(1, abs(top) + gain), {2: -14, 4: -20, 8: -48}[size])
        return top + gain, relative + mpmath.ldexp(len(values), -1074 if size == 8 else -154)
    if op in ("l1", "l2", "sum_square"):
        terms = [abs(term) if op == "l1" else term * term for term in terms]
    total, magnitude = sum(terms, mpmath.mpf(0)), sum(map(abs, terms))
    if op == "mean":
        return (total / len(terms), c * magnitude / len(terms)) if terms else (mpmath.nan, 0)
    if op == "l2":
        return mpmath.sqrt(total), c * mpmath.sqrt(total)
    if op == "log_sum":
        if abs(total) < c * magnitude:
            return None, None  # The sum's own bound reaches across zero.
        return _log(total), c * magnitude / abs(total) if total else 0
    return total, c * magnitude


def _selected(op, values, last):
    if op in ("all", "any"):
        return {"all": all, "any": any}[op](values)
    places = [i for i, value in enumerate(values) if value != value][:1]
    if not places:
        best = max(values) if op.endswith("max") else min(values)
        places = [i for i, value in enumerate(values) if value == best]
    place = places[-1 if last else 0]
    return place if op.startswith("arg") else values[place]


def _integer(op, values, dtype):
    limits = np.iinfo(dtype)
    squares = sum(value * value for value in values)
    wrapping = {"sum": sum(values), "l1": sum(map(abs, values)), "sum_square": squares}
    wrapping["prod"] = math.prod(values) if op == "prod" else 0
    if op in wrapping:
        return (wrapping[op] - limits.min) % 2**limits.bits + limits.min
    if op == "mean":
        value = int(Fraction(sum(values), len(values))) if values else 0
    elif op == "l2":
        value = math.isqrt(squares)
    elif op == "log_sum":
        value = float(_log(mpmath.mpf(sum(values))))
    else:
        value = float(_real(op, values, np.dtype(np.float64))[0])
    return 0 if value != value else int(min(max(value, limits.min), limits.max))


def _within(got, exact, allowed, dtype):
    if exact is None:
        return True
    if not mpmath.isfinite(exact):
        return math.isnan(got) if mpmath.isnan(exact) else got == exact
    limits = ml_dtypes.finfo(dtype)
    # Infinity stands for everything from the first power of two that does not fit.
    top = mpmath.ldexp(1, limits.maxexp)
    exact = min(max(exact, -top), top)
    exponent = max(mpmath.frexp(exact)[1] - 1, limits.minexp) if exact else limits.minexp
    error = abs(min(max(mpmath.mpf(got), -top), top) - exact)
    return not math.isnan(got) and error <= mpmath.ldexp(1, exponent - limits.nmant) + allowed


def whole_number(op, values):
    """The unwrapped result of a sum or a product of integers. None for any other op."""
    op, values = op.removeprefix("nan"), [int(value) for value in values]
    if op == "prod":
        return math.prod(values)
    term = {"sum": int, "l1": abs, "sum_square": lambda value: value**2}.get(op)
    return term and sum(map(term, values))


def fits_64_bits(value, dtype):
    return 0 <= value < 2**64 if dtype.kind == "u" else -(2**63) <= value < 2**63


def overflows(op, x, axes):
    if x.dtype not in INTEGERS:
        return False
    results = (whole_number(op, values) or 0 for values in sets_of(x, axes))
    return not all(fits_64_bits(result, x.dtype) for result in results)


def check(op, x, axes, result, last=False):
    result = np.asarray(result)
    outputs = [output for (output,) in sets_of(result, ())]
    with mpmath.workprec(_EXACT_BITS):
        for values, got in zip(sets_of(x, axes), outputs, strict=True):
            if op in ARITHMETIC and result.dtype in FLOATS:
                exact, allowed = _real(op, values, x.dtype)
                assert _within(got, exact, allowed, result.dtype), (got, mpmath.nstr(exact, 20))
            else:
                exact = (
                    _integer(op, values, result.dtype)
                    if op in ARITHMETIC
                    else _selected(op, values, last)
                )
                assert got == exact or (got != got and exact != exact), (got, exact)


def nearest(value, dtype):
    """The float of this dtype that is nearest to a fraction, with ties to even."""
    limits = ml_dtypes.finfo(dtype)
    size = abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    rounded = round(size / step) * step
    return (math.inf if rounded >= 2**limits.maxexp else float(rounded)) * (-1 if value < 0 else 1)


def rounded_once(op, values, dtype, initial=0):
    """The right `sum`, `mean` or `l1` of finite values, or a `nan` form of one."""
    terms = [Fraction(value) for value in values if value == value]
    total = sum(map(abs, terms) if op == "l1" else terms) + Fraction(initial)
    if not op.endswith("mean"):
        return nearest(total, dtype)
    return nearest(total / len(terms), dtype) if terms else math.nan


def hard_columns(generator, rows, dtype):
    """Columns that are ordinary, wide, cancelling, and tied but for their last element."""
    dtype = np.dtype(dtype)
    if dtype not in FLOATS:
        limits = np.iinfo(dtype)
        x = generator.integers(limits.min, limits.max, (rows, 6), dtype, endpoint=True)
        x[:, :2] = generator.choice(np.array([limits.min, limits.max, 1], dtype), (rows, 2))
        return x
    limits = ml_dtypes.finfo(dtype)
    reach = np.array([0, 0, 30, 30, limits.maxexp, limits.maxexp]).clip(0, limits.maxexp - 5)
    x = generator.normal(size=(rows, 6)) * 2 ** generator.uniform(-reach, reach, (rows, 6))
    half = (rows - 3) // 2
    x[half : 2 * half, 1::2] = -x[:half, 1::2]
    x[2 * half :, 1::2] = 0
    x[-3:, 3::2] = np.array([[1], [limits.eps / 2], [limits.smallest_subnormal]], float)
    return generator.permutation(x.astype(dtype))
