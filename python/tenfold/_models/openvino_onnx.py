"""Converts the ONNX reductions whose formula OpenVINO's own reader drops when they have no axes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from tenfold._types import NumPyArray

if TYPE_CHECKING:
    from openvino import Node, Output
    from openvino.frontend import NodeContext
    from openvino.frontend.onnx import ConversionExtension


def _axes(ops: ModuleType, node: NodeContext) -> Output | Node | NumPyArray:
    """The axes in OpenVINO's terms, where an empty list always means none."""
    listed = node.get_input(1) if node.get_input_size() > 1 else None
    if listed is not None and listed.get_node().get_type_name() != "NullNode":
        # The reader gives some empty lists as scalars. Like it, this refuses an unknown length.
        if list(listed.get_partial_shape().to_shape()) not in ([], [0]):
            return listed
    elif attribute := node.get_attribute("axes", []):
        return np.array(attribute, np.int64)
    if node.get_attribute("noop_with_empty_axes", 0):
        return np.zeros(0, np.int64)
    rank = ops.squeeze(ops.shape_of(ops.shape_of(node.get_input(0))), np.int64(0))
    return ops.range(np.int64(0), rank, np.int64(1), "i64")


def _convert(ops: ModuleType, formula: Callable[..., Node], node: NodeContext) -> list[Output]:
    keeps = bool(node.get_attribute("keepdims", 1))
    outputs: list[Output] = formula(node.get_input(0), _axes(ops, node), keeps).outputs()
    return outputs


def conversions() -> list[ConversionExtension]:
    """Give the extensions to add to an `openvino.Core` before it reads a model."""
    import openvino.opset13 as ops
    from openvino.frontend.onnx import ConversionExtension

    formulas = {
        "ReduceL1": ops.reduce_l1,
        "ReduceL2": ops.reduce_l2,
        "ReduceLogSum": lambda *arguments: ops.log(ops.reduce_sum(*arguments)),
    }
    return [
        ConversionExtension(op_type, functools.partial(_convert, ops, formula))
        for op_type, formula in formulas.items()
    ]
