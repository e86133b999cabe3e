"""Times the rows on a GPU, scaled to 1 GB or more, beside PyTorch, CuPy, CUB and a plain read."""

from __future__ import annotations

import argparse
import ctypes
import dataclasses
import itertools
import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import torch

import tenfold
from harness.cases import Case, apply, workloads

LEAST_BYTES = 1 << 30


def seconds(call: Callable[[], object]) -> float:
    """By events on the default stream, with the queue kept full: the median of 15 calls."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(19)]
    for event in events:
        call()
        event.record()
    events[-1].synchronize()
    return float(
        statistics.median(a.elapsed_time(b) for a, b in itertools.pairwise(events[3:])) / 1e3
    )


def scaled(case: Case) -> tuple[Case, Any]:
    """The case with a longer first axis, and the dense tensor of which its input is a view."""
    dtype = getattr(torch, case.dtype)
    factor = math.ceil(LEAST_BYTES / (math.prod(case.shape) * dtype.itemsize))
    case = dataclasses.replace(case, shape=(case.shape[0] * factor, *case.shape[1:]))
    unit = torch.rand(case.stored_shape, device="cuda")
    return case, (
        unit < 1 / 60_000
        if dtype == torch.bool
        else unit + 0.5
        if dtype.is_floating_point
        else unit * 100
    ).to(dtype)


def torch_call(case: Case, x: Any) -> Callable[[], Any]:
    norm = partial(torch.linalg.vector_norm, x, dim=case.axes)
    special: dict[str, Callable[[], Any]] = {
        "l1": partial(norm, 1),
        "l2": norm,
        "sum_square": lambda: norm().square_(),
        "log_sum": lambda: x.sum(case.axes).log_(),
        "prod": lambda: x.prod(case.axes[0]),
        "argmax": lambda: x.argmax(case.axes[0]),
    }
    name = {"max": "amax", "min": "amin"}.get(case.op, case.op)
    return special.get(case.op, lambda: getattr(x, name)(case.axes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ceiling", help="the library built from gpu_ceiling.cu")
    library = ctypes.CDLL(parser.parse_args().ceiling)
    scratch = torch.zeros(1 << 20, device="cuda")

    def yardstick(name: str, *arguments: int) -> None:
        if status := getattr(library, name)(*map(ctypes.c_int64, arguments)):
            raise RuntimeError(f"{name} failed with CUDA error {status}")

    print(f"{tenfold.cuda_status()}\n\n| Row | Tenfold, ms | PyTorch | CuPy | Speed-up | Of read |")
    gains, shares = [], []
    for case, stored in map(scaled, workloads()):
        x = case.view(stored)
        own = partial(getattr(tenfold, case.op), x, case.axes)
        if case.dtype in ("float32", "float64"):
            expected = torch_call(case, x.double())()
            torch.testing.assert_close(own().double(), expected.double(), rtol=1e-6, atol=0)
        peers = [seconds(torch_call(case, x)), math.inf]
        if case.dtype != "bfloat16":
            peers[1] = seconds(partial(apply, cupy, case.op, cupy.from_dlpack(x), case.axes))
        time = seconds(own)
        gains.append(min(peers) / time)
        shares.append(
            seconds(
                partial(
                    yardstick, "plain_read", stored.data_ptr(), stored.nbytes, scratch.data_ptr()
                )
            )
            / time
        )
        print(
            f"| {case.name} | {time * 1e3:.3f} | {peers[0] * 1e3:.3f} | {peers[1] * 1e3:.3f} "
            f"| {gains[-1]:.2f} | {shares[-1]:.0%} |",
            flush=True,
        )
    whole = torch.rand(LEAST_BYTES // 4, device="cuda")
    cub = seconds(
        partial(
            yardstick,
            "cub_sum",
            whole.data_ptr(),
            whole.numel(),
            scratch.data_ptr(),
            scratch.data_ptr() + 1024,
            1 << 20,
        )
    )
    print(
        f"\nGeometric means: {statistics.geometric_mean(gains):.2f} times the faster peer, and "
        f"{statistics.geometric_mean(shares):.0%} of the read. The lowest row is {min(gains):.2f}. "
        f"A whole sum takes {seconds(partial(tenfold.sum, whole)) / cub:.3f} of CUB's time."
    )


if __name__ == "__main__":
    main()
