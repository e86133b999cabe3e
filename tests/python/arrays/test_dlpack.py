"""Capsules that no installed library gives, made by editing NumPy's."""

import ctypes
import sys

import numpy as np
import pytest

import tenfold

X = np.arange(6.0).reshape(2, 3)
# Where fields lie in DLPack's DLManagedTensorVersioned.
MAJOR_VERSION, MINOR_VERSION, DEVICE_TYPE = 0, 4, 40

address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Edited:
    def __init__(self, field, value):
        self._field, self._value = field, value

    def __dlpack__(self, **_):
        capsule = X.__dlpack__(max_version=(1, 0))
        address = address_in(capsule, b"dltensor_versioned")
        ctypes.c_int32.from_address(address + self._field).value = self._value
        return capsule

    def __dlpack_device__(self):
        return (self._value if self._field == DEVICE_TYPE else 1, 0)


@pytest.mark.parametrize("major", [0, 2])
def test_another_major_version_is_refused_and_freed(major):
    before = sys.getrefcount(X)
    with pytest.raises(TypeError, match=f"this array has version {major}"):
        tenfold.sum(Edited(MAJOR_VERSION, major))
    assert sys.getrefcount(X) == before


def test_a_later_minor_version_is_read():
    assert tenfold.sum(Edited(MINOR_VERSION, 99)) == 15


@pytest.mark.parametrize("device", [3, 11], ids=["CUDA", "ROCm"])
def test_pinned_host_memory_is_read(device):
    pinned = Edited(DEVICE_TYPE, device)
    assert tenfold.sum(pinned, 0).tolist() == [3, 5, 7]
    assert tenfold.vecdot(X, pinned, None) == 55


def test_a_library_from_before_versions_is_read():
    class Old(Edited):
        def __dlpack__(self, stream=None):
            return X.T.__dlpack__()

    assert tenfold.sum(Old(None, None), 1).tolist() == [3, 5, 7]


def test_a_numpy_array_over_managed_memory_stays_on_the_cpu():
    managed = np.from_dlpack(Edited(DEVICE_TYPE, 13))
    assert managed.__dlpack_device__()[0] == 13
    assert tenfold.sum(managed, dtype=np.float32, where=X > 0) == 15
