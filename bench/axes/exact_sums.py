"""Times exact sums beside the other exact ones, and on data that must be read again."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import xsum

import tenfold
from axes.data_kinds import COUNT, GENERATOR, LAYOUTS
from harness import report
from harness.cases import Array
from harness.timing import best_seconds

GROUPS = 1000


def wide(shape: tuple[int, ...], orders: float) -> Array:
    sizes = 10 ** GENERATOR.uniform(-orders / 2, orders / 2, shape)
    return np.asarray(GENERATOR.choice([-1, 1], shape) * sizes)


def defeating(sets: int, length: int, dtype: str, orders: float) -> Array:
    """Each row is a tie, and a term that breaks it, among large terms that cancel."""
    large = wide((sets, length // 2 - 2), orders) * 2.0**60
    deciding = np.broadcast_to([1, np.finfo(dtype).eps / 2, 2.0**-120, 0], (sets, 4))
    return np.concatenate([large, deciding, -large], axis=1)


#: Each makes a row for each set, given their number, their length and the dtype.
KINDS: dict[str, tuple[Callable[[int, int, str], Array], tuple[str, ...]]] = {
    "Squares of normal values": (lambda *size: GENERATOR.normal(size=size[:2]) ** 2, ("f4", "f8")),
    "20 orders of magnitude": (lambda *size: wide(size[:2], 20), ("f4", "f8")),
    "Defeating": (partial(defeating, orders=1), ("f4", "f8")),
    "Defeating, over 400 orders": (partial(defeating, orders=400), ("f8",)),
}


def by_xsum(x: Array) -> float:
    total = xsum.xsum_large_accumulator()
    xsum.xsum_add(total, x)
    return float(xsum.xsum_round(total))


def peer_rows() -> list[list[str]]:
    rows = []
    for name, x in {
        "Normal, 400 KB": GENERATOR.normal(size=50_000),
        "Normal, 160 MB": GENERATOR.normal(size=20_000_000),
        "20 orders of magnitude, 160 MB": wide((20_000_000,), 20),
        "Defeating, 160 MB": defeating(1, 20_000_000, "f8", 1)[0],
        "Defeating, over 400 orders, 160 MB": defeating(1, 20_000_000, "f8", 400)[0],
    }.items():
        exact = [partial(tenfold.sum, x), partial(by_xsum, x), partial(math.fsum, x.tolist())]
        if len({float(call()) for call in exact}) != 1:
            raise AssertionError(f"the exact sums differ on {name}")
        times = best_seconds([*exact, x.sum], 4, 0.02)
        rows.append(report.shown([name, *(f"{seconds / x.size * 1e9:.2f}" for seconds in times)]))
    return rows


def sums_of(make: Callable[[int, int, str], Array], dtype: str) -> list[Callable[[], object]]:
    calls: list[Callable[[], object]] = []
    for shape, axis in LAYOUTS.values():
        x = make(shape[1 - axis], shape[axis], dtype).astype(dtype)
        calls.append(partial(tenfold.sum, np.ascontiguousarray(x if axis == 1 else x.T), axis))
    length = COUNT // GROUPS // 2 * 2
    order = np.random.default_rng(1).permutation(GROUPS * length)
    members = make(GROUPS, length, dtype).astype(dtype).ravel()[order]
    calls.append(partial(tenfold.grouped, "sum", members, order // length, size=GROUPS))
    for along, chunk in ((None, make(1, COUNT, dtype)), (0, make(COUNT // 8, 8, dtype).T)):
        calls.append(partial(streamed, np.ascontiguousarray(chunk, dtype), along))
    return calls


def streamed(chunk: Array, axis: int | None) -> object:
    return tenfold.Accumulator("sum", axis).update(chunk).result()


def hard_rows() -> list[list[str]]:
    rows = []
    for dtype in ("f4", "f8"):
        usual = sums_of(lambda *size: GENERATOR.normal(size=size[:2]), dtype)
        for kind, (make, dtypes) in KINDS.items():
            if dtype not in dtypes:
                continue
            pairs = (
                best_seconds(pair, 4, 0.02)
                for pair in zip(sums_of(make, dtype), usual, strict=True)
            )
            rows.append(
                report.shown(
                    [f"{kind}, {np.dtype(dtype)}", *(f"{own / other:.1f}" for own, other in pairs)]
                )
            )
    return rows


def main() -> None:
    publishes = report.should_publish(__doc__)
    tenfold.set_num_threads(1)
    peers = report.table(
        ["Float64", "Tenfold", "xsum", "`math.fsum`", "NumPy, not exact"], peer_rows()
    )
    header = ["`sum` of", *LAYOUTS, f"{GROUPS} groups", "a stream", "a stream of 8 rows"]
    hard = report.table(header, hard_rows())
    if publishes:
        report.publish("peers", f"{report.setting(['numpy', 'xsum'])}\n\n{peers}", "exact-sums.md")
        report.publish("hard", f"{report.setting(['numpy'])}\n\n{hard}", "exact-sums.md")


if __name__ == "__main__":
    main()
