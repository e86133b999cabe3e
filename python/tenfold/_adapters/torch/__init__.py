"""Calls on tensors that PyTorch must see: to differentiate, transform, compile or export them.

`torch.compile` traces this module, so it reads only shapes and constants, and calls no extension.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from tenfold._adapters.torch import autograd, onnx, ops
from tenfold._arrays import TORCH, as_numpy, broadcast, dtype_name
from tenfold._call import operands as laying
from tenfold._call.arguments import as_initial
from tenfold._call.call import Call, as_tuple
from tenfold._types import Array, DTypeLike, Tensors


def _as_tensor(name: str, operand: Array, like: Tensor) -> Tensor:
    if isinstance(operand, torch.Tensor):
        tensor = operand
    elif type(operand) in (bool, int, float):
        dtype = torch.bool if type(operand) is bool else torch.result_type(like, operand)
        tensor = torch.full((), operand, dtype=dtype, device=like.device)
    elif isinstance(operand, (list, tuple)) and name in ("labels", "where"):
        tensor = torch.tensor(operand, dtype=torch.bool if name == "where" else None)
    else:
        tensor = TORCH.from_numpy(as_numpy(operand).copy())
    if name == "where" and tensor.is_floating_point():
        raise TypeError(f"a mask must be bool or integers, not {dtype_name(tensor.dtype)}")
    if tensor.dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        # The derivatives are made of PyTorch's own arithmetic, which has no 8-bit floats.
        return tensor.float()
    return tensor != 0 if name == "where" and tensor.dtype != torch.bool else tensor


def _name_of(dtype: DTypeLike) -> str | None:
    if dtype is None or (isinstance(dtype, str) and dtype[-1:].isdigit() and len(dtype) > 3):
        return dtype
    return np.dtype(dtype).name


def _with_total_weight(call: Call) -> tuple[Tensor, Tensor]:
    """A custom op has a fixed number of results, so the sum of the weights is an op of its own."""
    mean, where = _run(call._replace(returned=False)), call.where
    if call.row.skips_nan:
        where = ~call.x.isnan() if where is None else where & ~call.x.isnan()
    weights = broadcast(call.other, call.x.shape)
    return mean, _run(call.sibling("sum", weights, where, dtype=dtype_name(mean.dtype)))


def _run(call: Call) -> Array:
    if call.returned:
        return _with_total_weight(call)
    if call.op == "summarize" or (call.has_parts() and call.sets is not None):
        return tuple(_run(part) for part in call.parts())
    return onnx.spelled(call) if onnx.is_exporting() else autograd.apply(call)


def run(call: Call) -> Tensors:
    if call.mean is not None:
        raise TypeError(f"{call.op} takes no mean= for a tensor that PyTorch tracks: leave it out")
    operands, out = call.operands(), call.out
    like = next(each for each in operands.values() if isinstance(each, torch.Tensor))
    like = _as_tensor("x", like, like)
    tensors = {name: _as_tensor(name, each, like) for name, each in operands.items()}
    call = laying.by_shapes(call._replace(out=None, **tensors))
    if call.sets is not None:
        fill_value = as_initial(call.sets.fill_value, "fill_value")
        call = call._replace(sets=call.sets._replace(fill_value=fill_value))
    if call.has_arrays_along:
        own = (e if e is None else _as_tensor("labels", e, like) for e in ops.tensors_along(call))
        call = ops.with_tensors_along(call, *own)
    if call.within is not None:
        fill_value = as_initial(call.within.fill_value, "fill_value")
        call = call._replace(within=call.within._replace(fill_value=fill_value))
    dtype, initial = _name_of(call.request.dtype), as_initial(call.request.initial)
    result = _run(call.asking(axis=call.axes, dtype=dtype, initial=initial))
    if out is None:
        return result
    for own, each in zip(as_tuple(out), as_tuple(result), strict=False):
        if not isinstance(own, torch.Tensor):
            raise TypeError("the result is a tensor that PyTorch tracks, so out must be a tensor")
        if own.shape != each.shape:
            raise ValueError(f"out has shape {[*own.shape]}, but the result has {[*each.shape]}")
        if not torch.can_cast(each.dtype, own.dtype):
            raise TypeError(f"out has dtype {own.dtype}, but the result is {each.dtype}")
        own.copy_(each)
    return (out, result[1]) if call.returned else out
