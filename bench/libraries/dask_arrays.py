"""Times reductions of a 4 GB Dask array through Tenfold and by Dask's own functions."""

from __future__ import annotations

import itertools
import multiprocessing
import re
import time
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

import tenfold
from harness import report
from harness.cases import Case

SHAPE, CHUNKS = (262_144, 4096), (8192, 4096)


def seconds(lazy: Any) -> float:
    start = time.perf_counter()
    lazy.compute(scheduler="threads", num_workers=2)
    return time.perf_counter() - start


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def shallow_sum(dtype: str, is_held: bool, is_ours: bool) -> tuple[float, float]:
    """The seconds, and the peak memory beyond the input. Each needs a process of its own."""
    x = da.ones((32, 2_000_000), dtype=dtype, chunks=(2, -1)).map_blocks(np.copy)
    if is_held:
        x = x.persist()
    lazy = (tenfold if is_ours else da).sum(x, 0)
    # This makes the peak start again from what is in use now.
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
    before = megabytes("VmRSS")
    return min(seconds(lazy) for _ in range(5)), megabytes("VmHWM") - before


def shallow_table() -> str:
    rows = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for dtype, is_held in itertools.product(("float32", "float64"), (True, False)):
            sides = [
                pool.apply(shallow_sum, (dtype, is_held, is_ours)) for is_ours in (True, False)
            ]
            name = f"{dtype}, {'in memory' if is_held else 'made as it is read'}"
            rows.append([name, *(f"{took:.2f} s, {peak:.0f} MB" for took, peak in sides)])
            print(report.table_row(rows[-1]), flush=True)
    return report.table(["`sum` of shallow chunks", "Tenfold", "Dask"], rows)


def main() -> None:
    shallow = shallow_table()
    rows = []
    for op in ("var", "nanmean"):
        block = Case("", op, "float32", CHUNKS, (0,)).stored()
        x = da.concatenate(
            [da.from_array(block.copy(), CHUNKS, name=False) for _ in range(SHAPE[0] // CHUNKS[0])]
        ).persist()
        for axis in (None, 0, 1):
            ours, theirs = (getattr(module, op)(x, axis) for module in (tenfold, da))
            np.testing.assert_allclose(ours.compute(), theirs.compute(), rtol=1e-3)
            fast, slow = map(
                min, zip(*((seconds(ours), seconds(theirs)) for _ in range(2)), strict=True)
            )
            rows.append([f"`{op}`", axis, f"{fast:.2f} s", f"{slow:.2f} s", f"{slow / fast:.1f}"])
            print(report.table_row(rows[-1]), flush=True)
    table = report.table(["Op", "Axis", "Tenfold", "Dask", "Speed-up"], rows)
    setting = report.setting(["dask", "numpy"])
    report.publish("dask", f"{setting}\n\n{table}\n\n{shallow}", "libraries.md")


if __name__ == "__main__":
    main()
