"""What Tenfold needs to know about a kind of array, with the answers for NumPy's own."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from tenfold import _core
from tenfold._arrays.meaning import check_arithmetic, has_named_dims, is_masked, without_mask
from tenfold._arrays.meaning import is_instance as is_instance
from tenfold._types import Array, DTypeLike, NumPyArray, NumPyDType

#: An address, and strides in bytes. No strides stand for a dense, row-major array.
Memory = tuple[int, list[int]]

_STOOD_FOR = {id(dtype): name for name, dtype in _core.stand_ins.items()}


def dtype_name(dtype: object) -> str:
    """Such as "float32", for a dtype of NumPy, PyTorch, CuPy or JAX."""
    return str(dtype).removeprefix("torch.")


def numpy_dtype(name: str) -> NumPyDType:
    """The dtype in which the engine sees another library's array with a dtype of this name."""
    return _core.stand_ins[name] if name in _core.stand_ins else np.dtype(name)


def stands_for(dtype: object) -> str | None:
    """The inverse of `numpy_dtype` for a stand-in, and None for any other dtype."""
    return _STOOD_FOR.get(id(dtype))


def is_float8(dtype: object) -> bool:
    return (stands_for(dtype) or dtype_name(dtype)) in ("float8_e4m3fn", "float8_e5m2")


def read_as(dtype: NumPyDType) -> NumPyDType:
    """The dtype that the elements count as: float32 for an 8-bit float, and otherwise their own."""
    return np.dtype(np.float32) if is_float8(dtype) else dtype


def is_bfloat16(array: NumPyArray) -> bool:
    """Of the dtypes that the engine gives, only the two spellings of bfloat16 have this kind."""
    return array.dtype.kind == "V"


def check_survives(xp: ModuleType, wide: Array, narrow: Array, library: str) -> None:
    """A float may be rounded to its library's widest type, but must stay in its range."""
    if wide.dtype.kind == "f":
        kept = (xp.isfinite(wide) == xp.isfinite(narrow)) & ((wide == 0) == (narrow == 0))
    else:
        kept = wide == narrow
    if not xp.all(kept):
        raise OverflowError(
            f"the {wide.dtype} result does not fit the {narrow.dtype} that {library} turns it "
            "into: enable its 64-bit types, or pass numpy.asarray(x)"
        )


class Kind:
    """The answers for whatever `numpy.asarray` takes. Each kind overrides what differs.

    On the CPU the engine sees NumPy's views of arrays, in which a dtype that NumPy lacks has its
    stand-in from `_core.stand_ins`. On a GPU it is given addresses.
    """

    #: The module that makes this kind's results.
    library = "numpy"

    def check_readable(self, x: Array) -> None:
        """Raises if the values of `x` are not all that its library expects a function to use."""
        check_arithmetic(x)
        if isinstance(x, np.ndarray) or has_named_dims(x):
            without_mask(x[()] if isinstance(x, np.ndarray) else x, "a number cannot be masked")

    def engine_dtype(self, dtype: DTypeLike) -> DTypeLike:
        """The `dtype` argument, in a spelling that the extension reads."""
        return dtype_name(dtype) if is_instance(dtype, "torch", "dtype") else dtype

    def to_numpy(self, x: Array) -> NumPyArray:
        return without_mask(
            x,
            "a masked array cannot be taken here: with m = numpy.asanyarray(x), pass m.data, and "
            "where=~numpy.ma.getmaskarray(m) to leave out what is masked",
        )

    def to_masked(self, x: Array) -> NumPyArray:
        """The same for a place that takes a masked array."""
        return self.to_numpy(x)

    def to_mask(self, where: Array) -> NumPyArray:
        return self.to_numpy(where)

    def to_labels(self, labels: Array) -> NumPyArray:
        return self.to_numpy(labels)

    def from_numpy(self, result: NumPyArray | np.generic) -> Array:
        name = stands_for(result.dtype)
        if name is None:
            return result
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError(f"a {name} NumPy array needs the package ml_dtypes") from None
        return result.view(getattr(ml_dtypes, name))

    def writable_view(self, out: Array) -> NumPyArray:
        if not isinstance(out, np.ndarray):
            raise TypeError(
                f"out must be a NumPy array or a PyTorch tensor, not {type(out).__name__}"
            )
        check_arithmetic(out)
        return out if is_masked(out) else np.asarray(out)

    def written(self, result: Array) -> Array:
        """What the caller gets for an array of this kind that the engine has written to."""
        return result

    def cuda_device(self, x: Array) -> int | None:
        """The index of the GPU that holds `x`, or None if it is not on one."""
        return None

    # The rest is asked only of a kind whose arrays can lie on a GPU.

    #: Whether a call must wait for the GPU, because the library's arrays carry no stream.
    waits = False

    def addressable(self, x: Array) -> Array:
        """`x`, or an equal array, whose `memory` holds its values."""
        raise TypeError(
            f"Tenfold takes CUDA arrays of PyTorch, CuPy and JAX, not {type(x).__name__}"
        )

    def memory(self, array: Array) -> Memory:
        raise NotImplementedError

    def stream(self, device: int) -> int:
        raise NotImplementedError

    def empty_beside(self, x: Array, shape: list[int], dtype: str) -> Array:
        raise NotImplementedError

    def check_writable(self, out: Array) -> None:
        """Raises unless the engine may write to the `memory` of `out`."""
