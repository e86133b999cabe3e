"""Models: load, inspect, run and save."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tenfold import _core
from tenfold._interop import kind_of

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Port:
    """An input or an output of a model. None stands for what is unknown."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None
    has_default: bool = False


def _ports(rows: list[Any]) -> list[Port]:
    return [
        Port(name, dtype, None if shape is None else tuple(shape), has_default)
        for name, dtype, shape, has_default in rows
    ]


def _encoded(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("the path has a null byte; for a model's bytes, use Model.from_bytes")
    return encoded


class Model:
    """A model with its shapes inferred. It is immutable, and safe to share between threads."""

    def __init__(self, core: _core.Model) -> None:
        if not isinstance(core, _core.Model):
            raise TypeError("get a model from tenfold.load(path) or Model.from_bytes(data)")
        self._core = core

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        """Reads a serialized model that has no external data."""
        return cls(_core.Model.from_bytes(bytes(memoryview(data))))

    @property
    def inputs(self) -> list[Port]:
        return _ports(self._core.inputs())

    @property
    def outputs(self) -> list[Port]:
        """With the shapes that were inferred."""
        return _ports(self._core.outputs())

    def check_runnable(self) -> None:
        """Raises what `run` would for a node or a type that Tenfold does not run."""
        self._core.check_runnable()

    def run(
        self, inputs: Mapping[str, Any] | None = None, *, reference: bool = False
    ) -> dict[str, Any]:
        """The outputs by name, in the model's order, as the first input's kind of array.

        With `reference`, the slow reference implementation does the reductions.
        """
        if inputs is None:
            inputs = {}
        if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
            raise TypeError("the inputs must be a dict of arrays by name, such as {'x': x}")
        arrays = {}
        for name, value in inputs.items():
            try:
                arrays[name] = kind_of(value).to_numpy(value)
                _core.check_dtype(arrays[name])
            except TypeError as error:
                raise TypeError(f"input {name!r}: {error}") from error
        kind = kind_of(next(iter(inputs.values()), None))
        return {
            name: kind.from_numpy(
                array.view(kind.bfloat16()) if array.dtype is _core.raw_bfloat16 else array
            )
            for name, array in self._core.run(arrays, bool(reference)).items()
        }

    def inspect(self) -> str:
        """The reductions as a table: what `tenfold inspect` prints."""
        return self._core.inspect()

    def to_json(self) -> str:
        """What `tenfold inspect --json` prints."""
        return self._core.to_json()

    def to_dot(self) -> str:
        """The graph for Graphviz, with the reductions highlighted."""
        return self._core.to_dot()

    def to_bytes(self) -> bytes:
        """The file that `save` writes, without the external data."""
        return self._core.to_bytes()

    def save(self, path: StrPath) -> None:
        """Writes ONNX, with any external data beside it. A failure leaves earlier files whole."""
        self._core.save(_encoded(path))

    def __repr__(self) -> str:
        inputs, outputs = ([port.name for port in ports] for ports in (self.inputs, self.outputs))
        return f"<tenfold.Model from {inputs} to {outputs}>"


def load(path: StrPath) -> Model:
    """Reads a model and infers its shapes. The weights stay in their files, which are mapped."""
    encoded = _encoded(path)
    Path(os.fsdecode(encoded)).stat()  # Raises the subclass of OSError that callers expect.
    return Model(_core.Model.load(encoded))
