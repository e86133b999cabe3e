"""`tenfold compare`. The command hands it to Python, where the two runtimes are installed."""

from __future__ import annotations

import argparse
import sys

import numpy as np

from tenfold._models.timing import compare


def main() -> int:
    description = "Time a model with and without Tenfold, and compare the outputs."
    parser = argparse.ArgumentParser("tenfold compare", description=description)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--runtime", choices=["onnxruntime", "openvino"], default="onnxruntime")
    parser.add_argument(
        "--take", choices=["faster", "all"], default="faster", help="what OpenVINO gives Tenfold"
    )
    parser.add_argument("--threads", type=int, default=0, help="0 leaves it to the runtime")
    parser.add_argument("--seconds", type=float, default=2.0, help="about how long to time them")
    parser.add_argument(
        "--input", action="append", default=[], metavar="NAME=FILE.npy", help="the rest are made up"
    )
    options = vars(parser.parse_args())
    pairs = [each.partition("=") for each in options.pop("input")]
    if not all(path.lower().endswith(".npy") for _, _, path in pairs):
        parser.error("an input is given as NAME=FILE.npy")
    try:
        found = compare(inputs={name: np.load(path) for name, _, path in pairs}, **options)
    except Exception as error:  # The runtimes' errors have no base class of their own.
        print(f"tenfold: {error}", file=sys.stderr)
        return 1
    print(found)
    return int(bool(found.differences))
