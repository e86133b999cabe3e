import array
import collections
import sys
import tracemalloc

import array_api_strict
import ml_dtypes
import numpy as np
import pytest

import tenfold

MATRIX = np.random.default_rng(1).random((700, 600), np.float32)


def unaligned(x):
    raw = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    raw[...] = x
    assert not raw.flags.aligned
    return raw


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def byte_swapped(x):
    return x.byteswap().view(x.dtype.newbyteorder())


def field_of_records(x):
    records = np.zeros(x.shape, [("tag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


class OnlyDLPack:
    def __init__(self, x, device=(1, 0)):
        self._array, self._device = x, device

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._device


@pytest.mark.parametrize("stored", [unaligned, read_only, byte_swapped, field_of_records])
@pytest.mark.parametrize("dtype", [np.float32, np.int16, ml_dtypes.bfloat16])
def test_arrays_are_read_in_place(stored, dtype):
    plain = (MATRIX * 9).astype(dtype)
    x = stored(plain)
    tracemalloc.start()
    result = tenfold.sum(x, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20
    assert result.dtype.isnative
    assert result.tobytes() == tenfold.sum(plain, 1).tobytes()


def test_whatever_numpy_converts(tmp_path):
    class Convertible:
        def __array__(self, dtype=None, copy=None):
            return np.array([1, 2, 3])

    np.save(tmp_path / "x.npy", [1, 2, 3])
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for x in (
        [1, 2, 3],
        ((1,), (5,)),
        range(4),
        array.array("h", [2, 4]),
        6,
        6.0,
        np.float16(6),
        Convertible(),
        mapped,
        memoryview(b"\x01\x05"),
        np.array([6], np.longlong),
    ):
        assert tenfold.sum(x) == 6


def test_dlpack_arrays_come_back_in_kind():
    x = array_api_strict.asarray(MATRIX)[::2, ::-1]
    result = tenfold.mean(x, 0, dtype=array_api_strict.float64)
    assert type(result) is type(x)
    np.testing.assert_allclose(np.from_dlpack(result), MATRIX[::2, ::-1].mean(0, np.float64))
    assert tenfold.argmax(x).shape == ()
    assert tenfold.sum(array_api_strict.zeros((0, 2)), 0).shape == (2,)
    assert tenfold.max(OnlyDLPack(read_only(MATRIX))) == MATRIX.max()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (OnlyDLPack(np.ones(2, complex)), "x.real and x.imag"),
        (OnlyDLPack(np.ones(2), device=(10, 0)), "another device"),
        (np.ones(2, object), "numpy.asarray"),
        ([2**70], "object"),
        (None, "object"),
        ([[np.ma.array([1, 2], mask=[0, 1])]], "getmaskarray"),
        (collections.deque([np.ma.array([1, 2], mask=[0, 1])]), "getmaskarray"),
        (np.array(["1"]), "astype"),
        (np.ones(2, np.longdouble), "astype"),
        (np.ones(2, ml_dtypes.float8_e5m2fnuz), "astype"),
        (np.zeros(2, "V2"), "astype"),
    ],
)
def test_what_is_not_supported_says_what_to_do(x, message):
    with pytest.raises(TypeError, match=message):
        tenfold.sum(x)


def test_rank_is_limited():
    assert tenfold.sum(np.ones((1,) * 32)) == 1
    with pytest.raises(ValueError, match="at most 32 axes"):
        tenfold.sum(np.ones((1,) * 33))


def test_calls_leak_no_references():
    x, out = MATRIX[:4, :4].copy(), np.zeros(4, np.float32)
    watched = (x, out, np.dtype(ml_dtypes.bfloat16))
    before = [sys.getrefcount(item) for item in watched]
    for _ in range(100):
        tenfold.sum(x, 0, out=out)
        tenfold.sum(OnlyDLPack(x), dtype=ml_dtypes.bfloat16)
    assert [sys.getrefcount(item) for item in watched] == before


def test_a_cuda_array_says_that_the_back_end_is_missing():
    class OnCuda:
        def __dlpack_device__(self):
            return (2, 0)

    with pytest.raises(RuntimeError, match="without its CUDA back end") as raised:
        tenfold.sum(OnCuda())
    assert str(raised.value).endswith(tenfold.cuda_status())


def test_the_advice_for_a_masked_mask_gives_the_arrays_own_values():
    x = np.ma.array([1.0, 9, 5], mask=[0, 1, 0])
    assert tenfold.mean(x.data, where=~np.ma.getmaskarray(x)) == x.mean()
    with pytest.raises(TypeError, match=r"where.filled\(False\)"):
        tenfold.mean(x.data, where=x > 2)
    assert tenfold.mean(x.data, where=(x > 2).filled(False)) == x[x > 2].mean()


def test_a_mask_of_objects_is_not_advised_to_become_floats():
    with pytest.raises(TypeError, match=r"a mask must be bool, not object$"):
        tenfold.sum([1, 2], where=np.array([True, None]))
