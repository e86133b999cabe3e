"""Times reductions of a 4 GB Dask array through Tenfold and by Dask's own functions."""

from __future__ import annotations

import time
from typing import Any

import dask.array as da
import numpy as np

import report
import tenfold
from cases import Case

SHAPE, CHUNKS = (262_144, 4096), (8192, 4096)


def seconds(lazy: Any) -> float:
    start = time.perf_counter()
    lazy.compute(scheduler="threads", num_workers=2)
    return time.perf_counter() - start


def main() -> None:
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
    report.publish("dask", f"{report.setting(['dask', 'numpy'])}\n\n{table}")


if __name__ == "__main__":
    main()
