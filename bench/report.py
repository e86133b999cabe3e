"""Writes measurements into the manual."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import tenfold
from engines import PEERS

DOCS = Path(__file__).resolve().parent.parent / "docs"
NAMES = {
    "numpy": "NumPy",
    "torch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "jax": "JAX",
    "openvino": "OpenVINO",
}


def table_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    rule = "|---|" + "--:|" * (len(header) - 1)
    return "\n".join([table_row(header), rule, *map(table_row, rows)])


def threads_label(threads: int) -> str:
    return f"{threads} thread{'' if threads == 1 else 's'}"


def setting(packages: Iterable[str] = PEERS) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    peers = ", ".join(f"{NAMES.get(peer, peer)} {version(peer)}" for peer in packages)
    return (
        f"Measured on {model[1] if model else platform.machine()} ({tenfold.instruction_set()}), "
        f"with Python {platform.python_version()}, {peers}."
    )


def publish(section: str, text: str, name: str = "performance.md") -> None:
    """Replaces what stands between a section's two marks in a page of the manual."""
    page = DOCS / name
    before, rest = page.read_text(encoding="utf-8").split(begin := f"<!-- {section} -->\n")
    _, after = rest.split(end := f"<!-- /{section} -->\n")
    page.write_text(f"{before}{begin}{text}\n{end}{after}", encoding="utf-8")
