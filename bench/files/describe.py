"""Times `tenfold.describe` of checkpoints, and the same statistics by NumPy and by PyTorch."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open

import tenfold
from harness import report


def by_numpy(path: Path) -> object:
    found = []
    with safe_open(path, "pt") as file:
        for name in file.offset_keys():
            # This reader maps the file, where the one for NumPy copies it.
            x = file.get_tensor(name).numpy()
            is_finite = np.isfinite(x)
            zeros, nan = x.size - np.count_nonzero(x), 0
            if not is_finite.all():
                nan, x = int(np.count_nonzero(np.isnan(x))), x[is_finite]
            found.append((zeros, nan, x.min(), x.max(), x.mean(), x.std(), np.median(x)))
    return found


def by_torch(path: Path) -> object:
    found = []
    with safe_open(path, "pt") as file:
        for name in file.offset_keys():
            x = file.get_tensor(name)
            is_finite = x.isfinite()
            zeros, nan = x.numel() - x.count_nonzero(), 0
            if not is_finite.all():
                nan, x = x.isnan().count_nonzero(), x[is_finite]
            found.append((zeros, nan, x.aminmax(), torch.std_mean(x, correction=0), x.median()))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help=".safetensors files of float32")
    files = parser.parse_args().files
    engines: dict[str, Callable[[Path], object]] = {
        "Tenfold": tenfold.describe,
        "NumPy": by_numpy,
        "PyTorch": by_torch,
    }
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(3):
        for name, describe in engines.items():
            start = time.perf_counter()
            for path in files:
                describe(path)
            seconds[name].append(time.perf_counter() - start)
    gigabytes = sum(path.stat().st_size for path in files) / 1e9
    table = report.table(
        [f"{gigabytes:.1f} GB of float32", "Time"],
        [[name, f"{min(each):.2f} s"] for name, each in seconds.items()],
    )
    print(table)
    report.publish("describe", f"{report.setting(['numpy', 'torch'])}\n\n{table}", "data-files.md")


if __name__ == "__main__":
    main()
