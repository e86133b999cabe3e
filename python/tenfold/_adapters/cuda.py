"""Reduces an array where it lies, by its address: the way that CUDA arrays take."""

from __future__ import annotations

import numpy as np

from tenfold import _core
from tenfold._arrays import Kind, dtype_name, kind_of, numpy_dtype, stands_for
from tenfold._call.arguments import as_initial
from tenfold._call.call import Call, Request
from tenfold._call.ops import op_named
from tenfold._types import Array


def _check_out(kind: Kind, out: Array, x: Array, shape: list[int], dtype: str) -> None:
    if kind_of(out) is not kind or out.device != x.device:
        raise TypeError("out must be an array of the input's library, on its device")
    kind.check_writable(out)
    if (list(out.shape), dtype_name(out.dtype)) != (shape, dtype):
        raise ValueError(
            f"out must be {dtype} {shape}, not {dtype_name(out.dtype)} {list(out.shape)}"
        )


def reduce(request: Request, x: Array, where: Array, out: Array) -> Array:
    """An array on the CPU can take this way too, which tests all of it but the kernels."""
    kind = kind_of(x)
    device = kind.cuda_device(x)
    if device is not None:
        _core.require_cuda()
    if where is not True and where is not None:
        raise NotImplementedError(f"{request.op} with a mask runs only on the CPU")
    if len(op_named(request.op).parts) > 1:
        raise NotImplementedError(f"{request.op} runs only on the CPU")
    x = kind.addressable(x)
    # The extension reads the input's shape and dtype from this stand-in, which takes no memory.
    element = np.zeros((), numpy_dtype(dtype_name(x.dtype)))
    like = Call(request, np.broadcast_to(element, tuple(x.shape)))
    extents, (result_dtype,) = _core.describe(like)
    shape, dtype = list(extents), stands_for(result_dtype) or result_dtype.name
    if out is None:
        out = kind.empty_beside(x, shape, dtype)
    else:
        _check_out(kind, out, x, shape, dtype)
    queue = None if device is None else (device, kind.stream(device), kind.waits)
    _core.reduce_memory(like, kind.memory(x), kind.memory(out), queue)
    return kind.written(out)


def run(call: Call) -> Array:
    if call.within is not None:
        raise TypeError("groups run only on the CPU")
    if call.sets is not None:
        raise NotImplementedError("groups, segments, windows and prefixes run only on the CPU")
    if call.op == "summarize":
        raise NotImplementedError("summarize runs only on the CPU; call each op's own function")
    if call.family != "one_operand" or call.mean is not None:
        raise TypeError(
            "this runs on the CPU, and the array is on another device: copy it to the host"
        )
    request = call.request._replace(initial=as_initial(call.request.initial))
    return reduce(request, call.x, call.where, call.out)
