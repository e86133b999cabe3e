"""The custom ops, `torch.ops.tenfold.<op>`, with their fake tensors and their rule for `vmap`.

All have one schema, which is a `Call` laid flat. Their results are contiguous. Exported
programs name these arguments, so a new one goes last and has a default, and `third` is `bias`.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from tenfold._adapters import cuda
from tenfold._adapters import numpy as numpy_adapter
from tenfold._arrays import TORCH, dtype_name, numpy_dtype
from tenfold._call import along, settings
from tenfold._call.call import Call, Quantiles, Request, Runner, Sets, TopK, Within, as_tuple
from tenfold._call.ops import OPS
from tenfold._types import Array, NumPyArray, Tensors

if TYPE_CHECKING:
    from torch._functorch.autograd_function import VmapInfo

#: The fields of a call that are the first arguments of an op. The first three can have gradients.
TENSORS = ("x", "other", "third", "where", "labels")
_ARGUMENTS = (
    "Tensor x, Tensor? other, Tensor? bias, Tensor? where, Tensor? labels, "
    "int[] axes, bool keepdims, str? dtype, Scalar? initial, bool last, float correction, "
    "float? eps, float[] q, bool has_axis_of_q, str method, SymInt k, bool smallest, bool sorted, "
    "str? domain, SymInt? size, SymInt? min_count, bool center, bool reverse, "
    "bool include_initial, Scalar? fill_value, bool nan_is_greatest=False, bool quiet=False, "
    "bool unbiased=False, bool pearson=False, float? scale=None, Tensor? by=None, "
    "Tensor? groups=None, int[] sizes=[], str boundary='exact', Scalar? width=None, "
    "str closed='right', float alpha=0.0, bool adjust=True, bool ignore_na=False, "
    "Tensor? traced_q=None"
)
_NO_SETS = Sets(None, None)  # type: ignore[arg-type]
#: The dispatcher leaves out the last arguments, where they have their defaults.
_DEFAULTS = (
    False,
    False,
    False,
    False,
    None,
    None,
    None,
    (),
    "exact",
    None,
    "right",
    0.0,
    True,
    False,
    None,
)
#: The bins of a histogram follow from the elements, which a traced tensor lacks.
REGISTERED = {name: row for name, row in OPS.items() if row.family != "histogram"}

LIBRARY = torch.library.Library("tenfold", "DEF")


def _arguments_of(call: Call) -> tuple[object, ...]:
    request, asked, sets, within = call.request, call.quantiles, call.sets or _NO_SETS, call.within
    fill_value = within.fill_value if within and sets.fill_value is None else sets.fill_value
    q, traced_q = ([], asked.q) if isinstance(asked.q, Tensor) else (list(asked.q), None)
    return (
        *(call.x, call.other, call.third, call.where, call.labels),
        *(list(call.axes), request.keepdims, request.dtype, request.initial, request.last),
        *(float(request.correction), request.eps, q, asked.has_axis, asked.method),
        *call.top_k[:3],
        *sets[:6],
        fill_value,
        call.top_k.nan_is_greatest,
        *(call.quiet, request.unbiased, request.pearson, request.scale),
        *(sets.by, within and within.labels, list(sets.sizes), sets.boundary, *sets[10:]),
        traced_q,
    )


def call_of(op: str, arguments: tuple[Any, ...]) -> Call:
    x, other, third, where, labels, axes, *rest = arguments
    rest += _DEFAULTS[len(rest) - 19 :]
    keepdims, dtype, initial, last, correction, eps = rest[:6]
    by, groups, sizes, boundary, *more, traced_q = rest[24:]
    sets = (
        None if rest[12] is None else Sets._make([*rest[12:19], tuple(sizes), boundary, by, *more])
    )
    request = Request(
        op,
        tuple(axes),
        keepdims,
        dtype,
        initial,
        last,
        correction,
        eps,
        unbiased=rest[21],
        pearson=rest[22],
        scale=rest[23],
    )
    return Call(
        request,
        x,
        where,
        other=other,
        third=third,
        labels=labels,
        quantiles=Quantiles(tuple(rest[6]) if traced_q is None else traced_q, *rest[7:9]),
        top_k=TopK._make([*rest[9:12], rest[19]]),
        sets=sets,
        quiet=rest[20],
        within=None if groups is None else Within(groups, None, None if sets else rest[18]),
    )


def quietly(run: Runner, call: Call) -> Tensors:
    """Runs a call that must not warn: one of Tenfold's own, or one that stands in for PyTorch's."""
    call = call._replace(quiet=True)
    if torch.compiler.is_compiling():
        return run(call)
    # A tensor that PyTorch does not track reaches the engine without passing through `compute`.
    with settings.quietly():
        return run(call)


def through_dispatcher(call: Call) -> Tensors:
    return getattr(torch.ops.tenfold, call.op).default(*_arguments_of(call))


def _one_or_several(results: Iterable[Tensor]) -> Tensors:
    found = tuple(results)
    return found if len(found) > 1 else found[0]


def tensors_along(call: Call) -> tuple[Tensor | None, Tensor | None]:
    """The keys, and the labels of separate groups."""
    return call.sets and call.sets.by, call.within and call.within.labels


def with_tensors_along(call: Call, by: Array, labels: Array) -> Call:
    if call.sets is None and call.within is None:
        return call
    return call._replace(
        sets=call.sets and call.sets._replace(by=by),
        within=call.within and call.within._replace(labels=labels, size=None),
    )


def compute(call: Call, is_traced: bool = False) -> Tensors:
    """Runs the engine on the tensors' memory, unseen by PyTorch."""
    if isinstance(q := call.quantiles.q, Tensor):
        call = call._replace(quantiles=call.quantiles._replace(q=tuple(q.tolist())))
    if call.has_arrays_along:
        own = (
            each if each is None else TORCH.to_numpy(each.detach()) for each in tensors_along(call)
        )
        call = along.settled(with_tensors_along(call, *own))
    if call.within is not None and is_traced:
        # The dtype of a traced result cannot follow the labels.
        call = call._replace(within=call.within._replace(has_strays=False))
    tensors = {name: each.detach() for name, each in call.operands().items()}
    with settings.quietly() if call.quiet else contextlib.nullcontext():
        if call.x.is_cuda:
            return cuda.run(call.having(tensors))
        arrays = {name: TORCH.to_numpy(each) for name, each in tensors.items()}
        return _one_or_several(
            map(TORCH.from_numpy, as_tuple(numpy_adapter.run(call.having(arrays))))
        )


@torch._disable_dynamo  # type: ignore[untyped-decorator]
def _kernel(op: str, *arguments: object) -> Tensors:
    # The tangents have been dealt with above, and down here a tensor cannot be asked for its own.
    with torch.autograd.forward_ad._set_fwd_grad_enabled(False):
        results = compute(call_of(op, arguments), is_traced=True)
    return _one_or_several(each.contiguous() for each in as_tuple(results))


def _result_dtypes(call: Call) -> list[torch.dtype]:
    """Finds the results' dtypes by a trial on one element, which also reports bad arguments."""

    def one(tensor: Tensor) -> NumPyArray:
        return np.ones((1,) * tensor.ndim, numpy_dtype(dtype_name(tensor.dtype)))

    sample = call.having({name: one(each) for name, each in call.operands().items()})
    # With an element of 0, the largest `initial` still fits.
    sample = sample._replace(x=np.zeros_like(sample.x))
    if isinstance(call.quantiles.q, Tensor):
        sample = sample._replace(quantiles=call.quantiles._replace(q=(0.5,)))
    if (sets := call.sets) is not None:
        min_count = None if sets.min_count is None else int(sets.min_count > 0)
        labels = np.arange(2) if sets.kind == "segments" else sample.labels
        labels = labels * 0 if sets.kind == "groups" else labels
        by = None if sets.by is None else one(sets.by)
        sets = sets._replace(size=1, min_count=min_count, sizes=(1,) * len(sets.sizes), by=by)
        sample = sample._replace(sets=sets, labels=labels)
    if call.within is not None:
        sample = sample._replace(within=Within(np.zeros(1, int), 1, call.within.fill_value))
    with settings.quietly():
        found = numpy_adapter.run(sample._replace(top_k=TopK(1)).asking(correction=0.0))
    return [TORCH.from_numpy(each).dtype for each in as_tuple(found)]


def _extent_along_axis(call: Call, axis: int, own: int | torch.SymInt) -> int | torch.SymInt:
    sets = call.sets
    if sets is None:
        return call.top_k.k if call.op == "top_k" else own if call.family == "normalization" else 1
    if sets.kind == "blocks":
        return sets.count_of_blocks(own, sets.sizes[call.axes.index(axis)])
    if sets.kind == "groups":
        return torch.library.get_ctx().new_dynamic_size() if sets.size is None else sets.size
    return call.labels.shape[0] - 1 if sets.kind == "segments" else own + int(sets.include_initial)


def common_shape(call: Call) -> torch.Size:
    if call.broadcasts_both:
        return torch.broadcast_shapes(call.x.shape, call.other.shape)
    return call.x.shape


def _fake(op: str, *arguments: object) -> Tensors:
    call = call_of(op, arguments)
    axes = call.axes
    if call.sets is not None:
        staying = list(axes) if call.sets.sizes else [min(axes)]
    else:
        stays = call.request.keepdims or call.family in ("normalization", "top_k")
        staying = list(axes) if stays else []
    shape = [len(call.quantiles.q)] * call.quantiles.has_axis + [
        _extent_along_axis(call, axis, own) if axis in axes else own
        for axis, own in enumerate(common_shape(call))
        if axis not in axes or axis in staying
    ]
    return _one_or_several(call.x.new_empty(shape, dtype=dtype) for dtype in _result_dtypes(call))


def _batched(
    op: str, info: VmapInfo, in_dims: tuple[int | None, ...], *arguments: object
) -> tuple[Tensors, int | tuple[int, int]]:
    call, places = call_of(op, arguments), dict(zip(TENSORS, in_dims, strict=False))
    if any(isinstance(each, int) for each in in_dims[len(TENSORS) :]):
        raise NotImplementedError("vmap cannot map over q, by= or groups=")
    first = {
        name: each[None] if places[name] is None else each.movedim(places[name], 0)
        for name, each in call.operands().items()
    }
    place = int(call.quantiles.has_axis)
    rank = first["x"].ndim
    if places["labels"] is not None:
        # Each item has sets of its own.
        results = []
        for i in range(info.batch_size):
            item = {name: each[min(i, len(each) - 1)] for name, each in first.items()}
            results.append(as_tuple(through_dispatcher(call.having(item))))
        found = tuple(torch.stack(each, place) for each in zip(*results, strict=True))
    else:
        first.pop("labels", None)
        padded = {
            name: each[(slice(None), *[None] * (rank - each.ndim))] for name, each in first.items()
        }
        padded["x"] = padded["x"].expand(info.batch_size, *padded["x"].shape[1:])
        axes = tuple(axis + 1 for axis in as_tuple(call.request.axis))
        found = as_tuple(through_dispatcher(call.having(padded).asking(axis=axes)))
    return (found, (place, place)) if len(found) > 1 else (found[0], place)


for _op, _row in REGISTERED.items():
    _is_pair = len(_row.parts) > 1
    LIBRARY.define(
        f"{_op}({_ARGUMENTS}) -> {'(Tensor, Tensor)' if _is_pair else 'Tensor'}",
        tags=[torch.Tag.pt2_compliant_tag],
    )
    LIBRARY.impl(_op, functools.partial(_kernel, _op), "CompositeExplicitAutograd")
    torch.library.register_fake(f"tenfold::{_op}", functools.partial(_fake, _op), lib=LIBRARY)
    torch.library.register_vmap(f"tenfold::{_op}", functools.partial(_batched, _op), lib=LIBRARY)
