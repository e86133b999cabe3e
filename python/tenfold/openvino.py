"""Runs unmodified models in OpenVINO, with their reductions on Tenfold."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal, cast

from tenfold import _core
from tenfold._models import openvino_onnx
from tenfold._models import placement as placing
from tenfold._models.placement import Declined, Node

if TYPE_CHECKING:
    import openvino
    from openvino.utils.node_factory import NodeFactory

__all__ = ["Declined", "Node", "compile_model", "declined", "library_path", "placement"]

_PACKAGE = Path(_core.__file__).parent
_SOURCES = _PACKAGE / "_openvino_extension"


def _runtime() -> ModuleType:
    try:
        import openvino
    except ImportError as error:
        raise ImportError("tenfold.openvino needs: pip install 'tenfold[openvino]'") from error
    return cast("ModuleType", openvino)


def _compiler_options(root: Path) -> list[str]:
    """For the headers and libraries of OpenVINO's wheel. The source comes on standard input."""
    settings = root / "cmake/OpenVINOConfig.cmake"
    libraries = [*root.glob("libs/libopenvino.so.*"), *root.glob("libs/libtbb.so.*")]
    if not (settings.exists() and libraries and (root / "include").exists()):
        raise ImportError(
            f"the OpenVINO in {root} has no headers to build Tenfold's extension with; its own "
            "wheel has them: pip install --force-reinstall openvino"
        )
    is_old_abi = re.search(r'set\(OpenVINO_GLIBCXX_USE_CXX11_ABI "0"', settings.read_text("utf-8"))
    return [
        *("-std=c++17", "-O1", "-shared", "-fPIC", "-w"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(not is_old_abi)}",
        *(f"-I{_SOURCES}", f"-I{root / 'include'}", "-xc++", "-", "-xnone"),
        *map(str, [*sorted(libraries), _PACKAGE / "libtenfold_openvino_bridge.so"]),
        *(word for each in (_PACKAGE, root / "libs") for word in ("-Xlinker", f"-rpath={each}")),
    ]


def _build(options: list[str], path: Path) -> None:
    command = [*shlex.split(os.environ.get("CXX") or "c++"), *options]
    whole = "".join(f'#include "{each.name}"\n' for each in sorted(_SOURCES.glob("*.cpp")))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        made = Path(folder, path.name)
        try:
            subprocess.run(
                [*command, "-o", made], input=whole, text=True, capture_output=True, check=True
            )
        except FileNotFoundError:
            raise ImportError(
                "Tenfold compiles its extension once for each release of OpenVINO, and there is no "
                f"compiler {command[0]!r}. On Debian and Ubuntu: sudo apt install g++"
            ) from None
        except subprocess.CalledProcessError as error:
            raise ImportError(
                f"Tenfold's extension does not compile for OpenVINO {_runtime().__version__}. It "
                f"does after: pip install 'openvino==2026.5.*'\n{error.stderr[-2000:]}"
            ) from None
        made.replace(path)


def library_path() -> str:
    """Give the path of the extension for the installed release of OpenVINO.

    The first call for a release compiles it, which takes a C++ compiler and a few seconds. It is
    kept in the folder `tenfold` of XDG_CACHE_HOME, which is ~/.cache by default.

    >>> library_path()
    '.../libtenfold_openvino.so'
    """
    runtime = _runtime()
    options = _compiler_options(Path(str(runtime.__file__)).parent)
    sources = [each.read_bytes() for each in sorted(_SOURCES.iterdir())]
    # The compiler is no part of the key: where the extension is deployed, there may be none.
    key = hashlib.sha256(repr((runtime.__version__, options, sources)).encode()).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    # The specification says to ignore a relative path.
    cache = cache if cache.is_absolute() else Path.home() / ".cache"
    path = cache / "tenfold" / key[:16] / "libtenfold_openvino.so"
    if not path.exists():
        _build(options, path)
    return str(path)


@functools.cache
def _factory(library: str) -> NodeFactory:
    from openvino.utils.node_factory import NodeFactory

    factory = NodeFactory()
    factory.add_extension(library)
    return factory


def compile_model(
    model: str | bytes | os.PathLike[str] | openvino.Model,
    device_name: str | None = "CPU",
    config: Mapping[str, object] | None = None,
    *,
    take: Literal["faster", "all"] = "faster",
) -> openvino.CompiledModel:
    """Make an `openvino.CompiledModel` in which Tenfold runs the reductions.

    >>> compile_model("model.onnx")({"x": np.zeros((2, 1000), np.float32)})["y0"].shape
    (2, 1000)

    Parameters
    ----------
    model : path or openvino.Model
        The model, which is left as it is.
    device_name : str
        "CPU", or a choice such as "AUTO" that includes it. Tenfold's op runs only on the CPU.
    config : dict, optional
        The properties for `openvino.Core.compile_model`.
    take : str
        "faster" gives Tenfold only the reductions where it is measured to pay. "all" gives it every
        one that it can run, for its accuracy.
    """
    if take not in ("faster", "all"):
        raise ValueError(f"take must be 'faster' or 'all', not {take!r}")
    runtime = _runtime()
    core, library = runtime.Core(), library_path()
    core.add_extension(library)
    if take == "all":
        core.add_extension(openvino_onnx.conversions())
    own = model.clone() if isinstance(model, runtime.Model) else core.read_model(model)
    device = device_name or "AUTO"
    if not (device.startswith("AUTO") or "CPU" in device):
        raise ValueError(f"Tenfold's op runs on the CPU: for {device}, use openvino.compile_model")
    ends = [
        value for node in (*own.get_results(), *own.get_sinks()) for value in node.input_values()
    ]
    trigger = _factory(library).create("TenfoldSubstitute", ends, {"take": take})
    report = trigger.get_attributes()["report"].encode()
    # It reads the model's results, and must not be seen among their readers.
    del trigger
    compiled = core.compile_model(own, device, config)
    placing.attach(compiled, report)
    return compiled


def placement(compiled: openvino.CompiledModel) -> list[list[Node]]:
    """List the nodes that Tenfold runs, as one list for each call that it makes.

    >>> len(placement(tenfold.openvino.compile_model("model.onnx")))
    1

    Parameters
    ----------
    compiled : openvino.CompiledModel
        What `tenfold.openvino.compile_model` gave.
    """
    own = placing.attached(compiled)
    return [] if own is None else own.taken


def declined(compiled: openvino.CompiledModel) -> list[Declined]:
    """List the reductions that Tenfold left to OpenVINO, each with the reason.

    >>> declined(tenfold.openvino.compile_model("model.onnx"))
    []

    Parameters
    ----------
    compiled : openvino.CompiledModel
        What `tenfold.openvino.compile_model` gave.
    """
    own = placing.attached(compiled)
    if own is None:
        raise TypeError("only a model from tenfold.openvino.compile_model knows what Tenfold left")
    return own.declined
