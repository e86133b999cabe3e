"""Writes measurements into the manual."""

from __future__ import annotations

import argparse
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import tenfold
from axes.engines import PEERS

_Cell = TypeVar("_Cell")

ROOT = Path(__file__).resolve().parents[2]
MEASUREMENTS = ROOT / "docs/measurements"
NAMES = {
    "numpy": "NumPy",
    "torch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "jax": "JAX",
    "openvino": "OpenVINO",
    "scipy": "SciPy",
    "polars": "Polars",
    "fast_histogram": "fast-histogram",
    "boost_histogram": "boost-histogram",
}


def table_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    rule = "|---|" + "--:|" * (len(header) - 1)
    return "\n".join([table_row(header), rule, *map(table_row, rows)])


def shown(row: list[_Cell]) -> list[_Cell]:
    """Prints a table's row as soon as it is measured."""
    print(table_row(row), flush=True)
    return row


def losses(speedups: Iterable[tuple[str, float]], separator: str = ", ") -> str:
    """The rows where a peer is faster, the worst first."""
    lost = sorted((row for row in speedups if round(row[1], 2) < 1), key=lambda row: row[1])
    return separator.join(f"{name} ({speedup:.2f})" for name, speedup in lost) or "none"


def should_publish(description: str | None) -> bool:
    """Reads the command line of a benchmark that has no other option."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--print-only", action="store_true", help="leave the manual alone")
    return not parser.parse_args().print_only


def threads_label(threads: int) -> str:
    return f"{threads} thread{'' if threads == 1 else 's'}"


def _cpu(field: str) -> str:
    text = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    found = re.search(rf"^{field}\s*: (.*)", text, re.M)
    return found[1] if found else platform.machine()


def cpu_family() -> str:
    """A virtual machine may hide its CPU's name, but not these numbers."""
    return f"{_cpu('vendor_id')} family {_cpu('cpu family')} model {_cpu('model')}"


def setting(packages: Iterable[str] = PEERS) -> str:
    peers = ", ".join(f"{NAMES.get(peer, peer)} {version(peer)}" for peer in packages)
    return (
        f"Measured on {_cpu('model name')} of family {_cpu('cpu family')} "
        f"({tenfold.instruction_set()}), "
        f"with Python {platform.python_version()}, {peers}."
    )


def publish(section: str, text: str, name: str) -> None:
    """Replaces what stands between a section's two marks in a page, or adds it at the end."""
    page = MEASUREMENTS / name
    begin, end = f"<!-- {section} -->\n", f"<!-- /{section} -->\n"
    old = page.read_text(encoding="utf-8")
    before, rest = (old if begin in old else f"{old}\n{begin}{end}").split(begin)
    _, after = rest.split(end)
    page.write_text(f"{before}{begin}{text}\n{end}{after}", encoding="utf-8")
