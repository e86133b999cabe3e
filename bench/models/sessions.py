"""Times models in ONNX Runtime, at its full optimization."""

from __future__ import annotations

import os
import statistics
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tenfold
from harness.cases import Array
from harness.timing import median_seconds

EXPORTS = sorted((Path(__file__).parents[2] / "tests/data/models").glob("*.onnx"))


def session_options(threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Otherwise an idle session's threads would take a core from the one being timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def open_session(model: bytes, threads: int) -> Any:
    options = session_options(threads)
    import onnxruntime

    return onnxruntime.InferenceSession(model, options)


def random_inputs(
    model: tenfold.Model, extents: Mapping[str, int] | None = None
) -> dict[str, Array]:
    """Floats in [0.5, 1.5), and integers that are all 1."""
    random = np.random.default_rng(0)
    inputs = {}
    for port in model.inputs:
        shape = [n if isinstance(n, int) else (extents or {})[str(n)] for n in port.shape or ()]
        values = random.uniform(0.5, 1.5, shape) if "float" in str(port.dtype) else np.ones(shape)
        inputs[port.name] = values.astype(port.dtype)
    return inputs


def time_in_turns(
    sessions: Sequence[Any], inputs: Mapping[str, Array], turns: int = 9
) -> list[float]:
    """Each session's seconds: the median over turns, so that drift falls on all alike."""
    calls = [partial(session.run, None, inputs) for session in sessions]
    samples = [[median_seconds(call, 0.02) for call in calls] for _ in range(turns)]
    return [statistics.median(own) for own in zip(*samples, strict=True)]
