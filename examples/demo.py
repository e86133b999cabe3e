"""Everyday reductions, with their time and error beside NumPy's."""

import math
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tenfold


def norm(x: Any, axis: int) -> Any:
    return np.linalg.norm(x, axis=axis)


def logsumexp(x: Any, axis: int) -> Any:
    top = x.max(axis, keepdims=True)
    return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def moving_mean(x: Any, axis: int) -> Any:
    return tenfold.moving("mean", x, 25, axis)[:, 24:]


def mean_of_windows(x: Any, axis: int) -> Any:
    return np.lib.stride_tricks.sliding_window_view(x, 25, axis).mean(-1)


LABELS = np.random.default_rng(1).integers(12, size=1200)


def grouped_sum(x: Any, axis: int) -> Any:
    return tenfold.grouped("sum", x, LABELS, axis)


def sum_of_each_group(x: Any, axis: int) -> Any:
    return np.stack([x[label == LABELS].sum(axis) for label in range(12)])


JOBS: list[tuple[str, tuple[int, ...], Any, Callable[..., Any], Callable[..., Any]]] = [
    ("centroid of points", (20_000_000, 3), 0, tenfold.mean, np.mean),
    ("length of each point", (4_000_000, 3), 1, tenfold.l2, norm),
    ("column sums", (4096, 4096), 0, tenfold.sum, np.sum),
    ("row sums", (4096, 4096), 1, tenfold.sum, np.sum),
    ("mean of each channel", (32, 64, 56, 56), (0, 2, 3), tenfold.mean, np.mean),
    ("logsumexp of logits", (128, 50257), 1, tenfold.logsumexp, logsumexp),
    ("median of each row", (1024, 4096), 1, tenfold.median, np.median),
    ("running sums", (1024, 4096), 1, tenfold.cumsum, np.cumsum),
    ("moving mean of 25", (256, 4096), 1, moving_mean, mean_of_windows),
    ("sums of 12 groups", (1200, 4096), 0, grouped_sum, sum_of_each_group),
]


def time_and_error(call: Callable[[], Any], truth: Any) -> tuple[float, float]:
    error = float(np.max(np.abs(call() - truth) / np.abs(truth)))
    return min(timeit.repeat(call, number=1, repeat=5)), error


def show_a_hard_sum() -> None:
    """The small terms lie just past the midpoint of 1 and the next float32."""
    x = np.array([1e30, 1, 2.0**-24, 2.0**-100, -1e30], np.float32)
    print("\nThe float32 sum of [1e30, 1, 2^-24, 2^-100, -1e30], whose right value is 1.0000001:")
    for name, total in [
        ("Tenfold", tenfold.sum(x)),
        ("NumPy", x.sum()),
        ("NumPy, in float64", np.float32(x.sum(dtype=np.float64))),
        ("math.fsum, then float32", np.float32(math.fsum(x))),
    ]:
        print(f"  {name:25}{total!s}")


def main() -> None:
    print(
        f"Tenfold {tenfold.__version__} ({tenfold.instruction_set()}, "
        f"{tenfold.get_num_threads()} threads) beside NumPy {np.__version__}, on float32.\n"
        "The error is the largest relative one, against the same job in float64.\n"
    )
    print(f"{'':43}{'milliseconds':^18}{'':8}{'error':^18}")
    print(f"{'':43}{'Tenfold':>9}{'NumPy':>9}{'faster':>8}{'Tenfold':>9}{'NumPy':>9}")
    generator = np.random.default_rng(0)
    for name, shape, axis, ours, numpys in JOBS:
        x = generator.random(shape, np.float32) + np.float32(0.5)
        truth = numpys(x.astype(np.float64), axis)
        our_time, our_error = time_and_error(partial(ours, x, axis), truth)
        their_time, their_error = time_and_error(partial(numpys, x, axis), truth)
        print(
            f"{name:23}{list(shape)!s:20}{our_time * 1e3:9.1f}{their_time * 1e3:9.1f}"
            f"{their_time / our_time:7.1f}x{our_error:9.0e}{their_error:9.0e}"
        )
    show_a_hard_sum()


if __name__ == "__main__":
    main()
