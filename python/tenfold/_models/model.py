"""Models: load, inspect, run, convert, optimize and save."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tenfold import _core
from tenfold._arrays import kind_of
from tenfold._models.agreement import check_same
from tenfold._models.port import Port
from tenfold._types import Array

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Optimization:
    """What `Model.optimize` did."""

    #: For each pass that ran, how many rewrites it made.
    rewrites: dict[str, int]
    nodes_before: int
    nodes_after: int
    #: With `portable`: a message for each reduction that could not be re-spelled.
    not_portable: list[str]
    #: A message for each kind of formula that was found and not rewritten, with the reason.
    left: list[str]


def _ports(rows: list[_core._Port]) -> list[Port]:
    return [
        Port(name, dtype, None if shape is None else tuple(shape), has_default)
        for name, dtype, shape, has_default in rows
    ]


def _encoded(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if isinstance(path, bytes):
        raise TypeError("a path is a str or a Path; for a model's bytes, use Model.from_bytes")
    if b"\0" in encoded:
        raise ValueError("the path has a null byte")
    return encoded


class Model:
    """A model with its shapes inferred. It is immutable, and safe to share between threads.

    Get one from `tenfold.load` or `Model.from_bytes`. In the examples, model.onnx takes the softmax
    of each row of 1000 numbers.

    >>> tenfold.load("model.onnx")
    <tenfold.Model from ['x'] to ['y0']>
    """

    def __init__(self, core: _core.Model) -> None:
        if not isinstance(core, _core.Model):
            raise TypeError("get a model from tenfold.load(path) or Model.from_bytes(data)")
        self._core = core

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        """Read a model from memory.

        >>> with open("model.onnx", "rb") as file:
        ...     Model.from_bytes(file.read())
        <tenfold.Model from ['x'] to ['y0']>

        Parameters
        ----------
        data : bytes
            The contents of a model's file, which must have no external data.
        """
        return cls(_core.Model.from_bytes(bytes(memoryview(data))))

    @property
    def inputs(self) -> list[Port]:
        """The name, the dtype and the shape of each input."""
        return _ports(self._core.inputs())

    @property
    def outputs(self) -> list[Port]:
        """The name, the dtype and the inferred shape of each output."""
        return _ports(self._core.outputs())

    def check_runnable(self) -> None:
        """Raise what `run` would for a node or a type that Tenfold does not run.

        >>> tenfold.load("model.onnx").check_runnable()
        """
        self._core.check_runnable()

    def run(
        self, inputs: Mapping[str, Array] | None = None, *, reference: bool = False
    ) -> dict[str, Array]:
        """Give the outputs by name, in the model's order, as the first input's kind of array.

        >>> model = tenfold.load("model.onnx")
        >>> model.run({"x": np.zeros((2, 1000), np.float32)})["y0"].shape
        (2, 1000)

        Parameters
        ----------
        inputs : dict of arrays by name
            An input that has a default may be left out.
        reference : bool
            Do the reductions with the slow reference implementation, to check a result.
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
        outputs = self._core.run(arrays, bool(reference))
        return {name: kind.from_numpy(array) for name, array in outputs.items()}

    def convert(self, *, opset: int | None = None) -> Model:
        """Give standard ONNX with the same meaning, for a model that Tenfold can run.

        `optimize`, `save` and `to_bytes` convert other formats by themselves.

        >>> tenfold.load("model.onnx").convert(opset=21).inspect()
        'ONNX, opset 21: ...'

        Parameters
        ----------
        opset : int, optional
            13 or later. By default an ONNX model keeps its own, and any other gets the first from
            18 that has its ops.
        """
        return Model(self._core.convert(None if opset is None else operator.index(opset)))

    def optimize(
        self,
        *,
        passes: str | Iterable[str] | None = None,
        portable: bool = False,
        check: bool = False,
        inputs: Mapping[str, Array] | None = None,
        opset: int | None = None,
    ) -> Model:
        """Give a new model with the same meaning, with its reductions removed, merged or fused.

        >>> tenfold.load("model.onnx").optimize().optimization.rewrites["softmax"]
        1

        Parameters
        ----------
        passes : str or list of str, optional
            The names of the passes to run. "default" and "all" stand for several.
        portable : bool
            Run no passes, but rewrite each reduction in the form that all engines read alike.
        check : bool
            Run both models in ONNX Runtime, and raise RuntimeError if their outputs differ.
        inputs : dict of arrays by name, optional
            The inputs for `check`. By default they are random.
        opset : int, optional
            A later opset to raise the model to first.
        """
        if inputs is not None and not check:
            raise ValueError("inputs are for check=True")
        if isinstance(passes, str):
            passes = [name.strip() for name in passes.split(",")]
        optimized = Model(
            self._core.optimize(
                None if passes is None else list(passes),
                bool(portable),
                None if opset is None else operator.index(opset),
            )
        )
        if check:
            check_same(self, optimized, inputs)
        return optimized

    @property
    def optimization(self) -> Optimization | None:
        """What `optimize` did, if this model is its result."""
        done = self._core.optimization()
        return None if done is None else Optimization(dict(done[0]), *done[1:])

    def inspect(self, format: Literal["text", "json", "dot"] = "text") -> str:
        """Give what `tenfold inspect` prints: a list of the reductions, or a drawing.

        >>> print(tenfold.load("model.onnx").inspect())
        ONNX, opset 18: 7 nodes, 2 reductions
        ...

        Parameters
        ----------
        format : str
            "text" or "json" for the list, or "dot" for the graph in Graphviz's language.
        """
        formats = ("text", "json", "dot")
        if format not in formats:
            raise ValueError(f"format must be one of {formats}, not {format!r}")
        return self._core.inspect(formats.index(format))

    def to_bytes(self) -> bytes:
        """Give the file that `save` writes, without the external data.

        >>> Model.from_bytes(tenfold.load("model.onnx").to_bytes())
        <tenfold.Model from ['x'] to ['y0']>
        """
        return self._core.to_bytes()

    def save(self, path: StrPath) -> None:
        """Write ONNX, with any external data beside it. A failure leaves earlier files whole.

        >>> tenfold.load("model.onnx").optimize().save("optimized.onnx")

        Parameters
        ----------
        path : str or Path
            The file to write or replace. Its folder must exist.
        """
        encoded = _encoded(path)
        Path(os.fsdecode(encoded)).parent.stat()
        self._core.save(encoded)

    def __repr__(self) -> str:
        inputs, outputs = ([port.name for port in ports] for ports in (self.inputs, self.outputs))
        return f"<tenfold.Model from {inputs} to {outputs}>"


def load(path: StrPath) -> Model:
    """Read a model in ONNX, TFLite or OpenVINO IR, or a Caffe prototxt.

    Files of up to 1 GiB, or an eighth of memory, are copied. A larger one is mapped, and must not
    be written to while the model lives.

    >>> load("model.onnx").inputs
    [Port(name='x', dtype='float32', shape=('batch', 1000), has_default=False)]

    Parameters
    ----------
    path : str or Path
        The model's file. For OpenVINO IR, that is the .xml.
    """
    encoded = _encoded(path)
    Path(os.fsdecode(encoded)).stat()  # Raises the subclass of OSError that callers expect.
    return Model(_core.Model.load(encoded))
