"""Times Kokoro-82M, a published model of speech, with and without each plugin."""

from __future__ import annotations

import argparse

import numpy as np
from huggingface_hub import hf_hub_download

import tenfold
from harness import report

THREADS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="for each runtime")
    seconds = parser.parse_args().seconds
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    random = np.random.default_rng(0)
    inputs = {
        "input_ids": np.pad(random.integers(43, 69, 30), 1)[None],
        "style": random.normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }
    rows = []
    for runtime in ("onnxruntime", "openvino"):
        found = tenfold.compare(path, inputs, runtime=runtime, threads=THREADS, seconds=seconds)
        print(found, flush=True)
        rows.append(
            [
                report.NAMES[runtime],
                str(sum(map(len, found.taken))),
                f"{found.stock_seconds * 1e3:.0f}",
                f"{found.reduction_share:.0%}",
                f"**{found.speedup:.2f}** ± {found.margin:.2f}",
            ]
        )
    header = ["Runtime", "Nodes taken", "Stock, ms", "Share of reductions", "Speed-up"]
    setting = report.setting(["onnxruntime", "openvino"])
    report.publish("kokoro", f"{setting}\n\n{report.table(header, rows)}", "models.md")


if __name__ == "__main__":
    main()
