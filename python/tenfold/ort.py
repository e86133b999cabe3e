"""Runs unmodified ONNX models in ONNX Runtime, with their reductions on Tenfold."""

from __future__ import annotations

import contextlib
import ctypes
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, cast

from tenfold import _core
from tenfold._models import placement as placing
from tenfold._models.model import Model
from tenfold._models.placement import Declined, Node

if TYPE_CHECKING:
    import onnxruntime

__all__ = ["PROVIDER", "Declined", "Node", "declined", "library_path", "placement", "session"]

PROVIDER = "TenfoldExecutionProvider"
_CPU = "CPUExecutionProvider"
_ADDED = "tenfold.provider_added"
_SINGLE_NODES = "ep.tenfold.single_nodes"
_registering = threading.Lock()


# Pickles name each by its public place.
Node.__module__ = Declined.__module__ = __name__


def library_path() -> str:
    """Give the path of the plugin's shared library, for any host to register with ONNX Runtime.

    >>> library_path()
    '.../libtenfold_onnxruntime.so'
    """
    path = Path(_core.__file__).with_name("libtenfold_onnxruntime.so")
    if not path.exists():
        raise ImportError(
            "this Tenfold was built without its ONNX Runtime plugin: `tenfold info` says how to "
            "get it"
        )
    return str(path)


def _runtime() -> ModuleType:
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError("tenfold.ort needs onnxruntime: pip install 'tenfold[onnx]'") from error
    if not hasattr(onnxruntime.InferenceSession, "get_provider_graph_assignment_info"):
        raise ImportError(
            f"tenfold.ort needs onnxruntime 1.24 or later, not {onnxruntime.__version__}"
        )
    return cast("ModuleType", onnxruntime)


def _devices(runtime: ModuleType, library: str) -> list[onnxruntime.OrtEpDevice]:
    with _registering:
        if not any(device.ep_name == PROVIDER for device in runtime.get_ep_devices()):
            runtime.register_execution_provider_library(PROVIDER, library)
        return [device for device in runtime.get_ep_devices() if device.ep_name == PROVIDER]


def _add_providers(
    runtime: ModuleType,
    library: str,
    options: onnxruntime.SessionOptions,
    providers: Sequence[str | tuple[str, Mapping[str, object]]],
) -> None:
    """The runtime ignores a plugin in the options if it is given a list too, so all go there."""
    if isinstance(providers, str):
        raise TypeError(f"providers must be a list, such as [{providers!r}]")
    listed = dict((each, {}) if isinstance(each, str) else each for each in providers)
    if unknown := listed.keys() - {PROVIDER, *runtime.get_available_providers()}:
        raise ValueError(f"this ONNX Runtime has no provider {unknown.pop()!r}")
    last = listed.pop(_CPU, None)
    for name, given in (
        listed | {PROVIDER: listed.get(PROVIDER, {})} | ({_CPU: last} if last else {})
    ).items():
        own = {key: str(value) for key, value in given.items()}
        known = _devices(runtime, library) if name == PROVIDER else runtime.get_ep_devices()
        if devices := [each for each in known if each.ep_name == name]:
            options.add_provider_for_devices(devices, own)
        else:
            options.add_provider(name, own)


def _entry(options: onnxruntime.SessionOptions, key: str) -> str:
    with contextlib.suppress(RuntimeError):
        return str(options.get_session_config_entry(key))
    return ""


def session(
    path: str | os.PathLike[str] | bytes | Model,
    sess_options: onnxruntime.SessionOptions | None = None,
    providers: Sequence[str | tuple[str, Mapping[str, object]]] | None = None,
) -> onnxruntime.InferenceSession:
    """Make an `onnxruntime.InferenceSession` in which Tenfold runs the reductions.

    >>> session("model.onnx").run(None, {"x": np.zeros((2, 1000), np.float32)})[0].shape
    (2, 1000)

    Parameters
    ----------
    path : str, Path, bytes or tenfold.Model
        The model, its file, or the file's contents.
    sess_options : onnxruntime.SessionOptions, optional
        The plugin is added to them, so any later session made with them has it too.
    providers : list, optional
        As for `onnxruntime.InferenceSession`: names, or pairs of a name and its options, in the
        order in which they choose their nodes. Tenfold comes just before the CPU's, unless listed.
    """
    library, runtime = library_path(), _runtime()
    options = runtime.SessionOptions() if sess_options is None else sess_options
    if _entry(options, _ADDED) and providers is not None:
        raise ValueError(
            "these options have their providers already: give new ones with providers="
        )
    if not _entry(options, _ADDED):
        _add_providers(runtime, library, options, providers or [])
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        options.add_session_config_entry(_ADDED, "1")
    if sess_options is None:
        # Otherwise it warns that it runs some of the nodes itself, which is the point.
        options.log_severity_level = 3
    # The runtime cannot save a pattern that a plugin has compiled.
    is_saved = bool(options.optimized_model_filepath)
    if is_saved != (_entry(options, _SINGLE_NODES) == "1"):
        options.add_session_config_entry(_SINGLE_NODES, str(int(is_saved)))
    # With fallback, an error would silently swap the plugin for the runtime's own kernels.
    made = runtime.InferenceSession(
        path.to_bytes() if isinstance(path, Model) else path, options, enable_fallback=0
    )
    report = ctypes.CDLL(library).tenfold_onnxruntime_report
    report.restype = ctypes.c_char_p
    placing.attach(made, report())
    return made


def placement(session: onnxruntime.InferenceSession) -> list[list[Node]]:
    """List the nodes that Tenfold took, as one list for each call that it makes.

    >>> (call,) = placement(tenfold.ort.session("model.onnx"))
    >>> sorted(node.op_type for node in call)
    ['Div', 'Exp', 'ReduceMax', 'ReduceSum', 'Sub']

    Parameters
    ----------
    session : onnxruntime.InferenceSession
        What `tenfold.ort.session` gave.
    """
    recorded = [
        [Node(node.name, node.op_type) for node in group.get_nodes()]
        for group in session.get_provider_graph_assignment_info()
        if group.ep_name == PROVIDER
    ]
    # The runtime records nothing for a model in its own format.
    own = placing.attached(session)
    is_unrecorded = not recorded and PROVIDER in session.get_providers()
    return own.taken if is_unrecorded and own is not None else recorded


def declined(session: onnxruntime.InferenceSession) -> list[Declined]:
    """List the reductions that Tenfold left to the runtime, each with the reason.

    >>> declined(tenfold.ort.session("model.onnx"))
    []

    Parameters
    ----------
    session : onnxruntime.InferenceSession
        What `tenfold.ort.session` gave.
    """
    own = placing.attached(session)
    if own is None:
        raise TypeError("only a session from tenfold.ort.session knows what Tenfold left")
    return own.declined
