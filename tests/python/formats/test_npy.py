"""A .npy header may name its dtype in any way that NumPy reads."""

import itertools

import numpy as np
import pytest

from command import output_of, refusal_of

NAMES = sorted(
    name
    for name, kind in np.sctypeDict.items()
    if isinstance(name, str) and kind.__module__ == "numpy"
    if np.dtype(kind).kind in "biuf" and np.dtype(kind).itemsize <= 8
)
CODES = [*"?bhilqnpBHILQNPefd", "b1", "u1", "f08", "i+4"]


def write(path, descr, data):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': (3,)}}\n".encode()
    path.write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + data)


@pytest.mark.parametrize(
    "descr",
    [
        *(repr(order + code) for order, code in itertools.product(("<", ">"), CODES)),
        *map(repr, ["d", "=l", "|?", "|f4", *NAMES]),
        "u'<f8'",
    ],
)
def test_every_spelling_of_a_dtype(tmp_path, descr):
    source, result = tmp_path / "x.npy", tmp_path / "y.npy"
    write(source, descr, np.array([1, 0, 100], descr.lstrip("u").strip("'")).tobytes())
    output_of("reduce", "max", source, "--no-axes", "-o", result)
    expected = np.load(source)
    native = expected.astype(expected.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load(result), native, strict=True)


@pytest.mark.parametrize(
    ("descr", "cause"),
    [
        ("<D", "complex"),
        ("c", "text"),
        ("<g", "up to 64 bits"),
        ("<double", "not supported"),
        ("<f80", "not supported"),
        ("<", "not supported"),
        ("", "not supported"),
    ],
)
def test_another_dtype_is_named(tmp_path, descr, cause):
    write(tmp_path / "x.npy", repr(descr), bytes(48))
    refusal = refusal_of("reduce", "sum", tmp_path / "x.npy")
    assert f"its dtype {descr!r} is" in refusal
    assert cause in refusal
