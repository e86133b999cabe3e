"""ONNX's standard backend interface, on Tenfold's interpreter. It needs `tenfold[onnx]`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from tenfold._models.model import Model, StrPath, load
from tenfold._types import Array, NumPyDType

try:
    import onnx
    from onnx.backend import base
except ImportError as error:
    raise ImportError("tenfold.backend needs onnx: pip install 'tenfold[onnx]'") from error

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

_ModelLike: TypeAlias = "onnx.ModelProto | bytes | StrPath | Model"
_Inputs: TypeAlias = Mapping[str, Array] | Sequence[Array] | Array


def _model_of(model: _ModelLike) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, str | os.PathLike):
        return load(model)
    return Model.from_bytes(model if isinstance(model, bytes) else model.SerializeToString())


def _by_name(names: list[str], inputs: _Inputs) -> Mapping[str, Array]:
    if isinstance(inputs, Mapping):
        return inputs
    arrays = inputs if isinstance(inputs, Sequence) else [inputs]
    if len(arrays) != len(names):
        raise ValueError(f"{len(arrays)} inputs were given for {names}")
    return dict(zip(names, arrays, strict=True))


class BackendRep(base.BackendRep):  # type: ignore[misc]
    """A model that is ready to run."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs = model.inputs
        self._outputs = [port.name for port in model.outputs]
        self._result = base.namedtupledict("Outputs", self._outputs)

    def run(self, inputs: _Inputs, *, reference: bool = False, **_: object) -> tuple[Array, ...]:
        """Takes a dict, one array, or a list: of all the inputs, or of those without a default."""
        everything = isinstance(inputs, Sequence) and len(inputs) == len(self._inputs)
        names = [port.name for port in self._inputs if everything or not port.has_default]
        outputs = self._model.run(_by_name(names, inputs), reference=reference)
        result: tuple[Array, ...] = self._result(*(outputs[name] for name in self._outputs))
        return result


class Backend(base.Backend):  # type: ignore[misc]
    """Models may be a `ModelProto`, its bytes, a path or a `tenfold.Model`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: _ModelLike, device: str = "CPU", **_: object) -> bool:
        try:
            cls.prepare(model, device)
        except (NotImplementedError, TypeError, ValueError):
            return False
        return True

    @classmethod
    def prepare(cls, model: _ModelLike, device: str = "CPU", **_: object) -> BackendRep:
        if not cls.supports_device(device):
            raise ValueError(f"Tenfold runs models on the CPU, not on {device}")
        loaded = _model_of(model)
        loaded.check_runnable()
        return BackendRep(loaded)

    @classmethod
    def run_model(
        cls, model: _ModelLike, inputs: _Inputs, device: str = "CPU", **options: Any
    ) -> tuple[Array, ...]:
        return cls.prepare(model, device).run(inputs, **options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: _Inputs,
        device: str = "CPU",
        outputs_info: Sequence[tuple[NumPyDType, tuple[int, ...]]] | None = None,
        **options: Any,
    ) -> tuple[Array, ...]:
        """Reads the node at `opset_version`, or else at the newest opset."""
        arrays = _by_name([name for name in node.input if name], inputs)
        untyped = onnx.helper.make_empty_tensor_value_info
        outputs = [untyped(name) for name in node.output if name]
        graph = onnx.helper.make_graph([node], "node", [untyped(name) for name in arrays], outputs)
        opset = onnx.helper.make_opsetid(
            "", options.get("opset_version", onnx.defs.onnx_opset_version())
        )
        return cls.run_model(
            onnx.helper.make_model(graph, opset_imports=[opset]), arrays, device, **options
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
