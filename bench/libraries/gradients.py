"""Times forward plus backward beside PyTorch's own ops, on the rows that have a gradient.

Both run in one process, as they do in training.
"""

from __future__ import annotations

import argparse
import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

import tenfold
from harness import report
from harness.cases import Case, workloads
from harness.timing import median_seconds

THREADS = 2
FUSED = [
    Case(f"{op}, {name}", op, "float32", (4096, 2048), (axis,))
    for op in ("var", "softmax", "log_softmax", "layer_norm", "rms_norm", "l2_normalize")
    for name, axis in (("last axis", 1), ("outer axis", 0))
    if axis == 1 or not op.endswith("_norm")
]

Function = Callable[..., Any]


def pytorchs(case: Case) -> list[Function]:
    axes, norm, functional = case.axes, torch.linalg.vector_norm, torch.nn.functional
    ways: dict[str, list[Function]] = {
        "sum": [lambda x: x.sum(axes)],
        "mean": [lambda x: x.mean(axes)],
        "prod": [lambda x: x.prod(axes[0])],
        "min": [lambda x: x.amin(axes)],
        "max": [lambda x: x.amax(axes)],
        "l1": [lambda x: norm(x, 1, axes), lambda x: x.abs().sum(axes)],
        "l2": [lambda x: norm(x, 2, axes), lambda x: x.square().sum(axes).sqrt()],
        "sum_square": [lambda x: x.square().sum(axes), lambda x: norm(x, 2, axes).square()],
        "log_sum": [lambda x: x.sum(axes).log()],
        "logsumexp": [lambda x: x.logsumexp(axes)],
        "var": [lambda x: x.var(axes, correction=0)],
        "softmax": [lambda x: x.softmax(axes[0])],
        "log_softmax": [lambda x: x.log_softmax(axes[0])],
        "layer_norm": [lambda x: functional.layer_norm(x, x.shape[1:])],
        "rms_norm": [lambda x: functional.rms_norm(x, x.shape[1:], eps=1e-5)],
        "l2_normalize": [lambda x: functional.normalize(x, dim=axes[0])],
    }
    return ways[case.op]


def leaf_of(case: Case) -> Any:
    stored = torch.from_numpy(case.stored().astype(np.float64)).to(getattr(torch, case.dtype))
    return case.view(stored).detach().requires_grad_()


def best_seconds(calls: Sequence[Sequence[Callable[[], Any]]], rounds: int) -> Iterator[float]:
    """For each engine, the best median of its ways. The engines take turns."""
    times = [
        [min(median_seconds(way, 0.05) for way in own) for own in calls] for _ in range(rounds)
    ]
    return map(min, zip(*times, strict=True))


def measure(case: Case, rounds: int) -> tuple[float, float, float]:
    """The speed-up forward, the seconds forward plus backward, and the speed-up of that."""
    x = leaf_of(case)
    engines: list[list[Function]] = [
        [functools.partial(getattr(tenfold, case.op), axis=case.axes)],
        pytorchs(case),
    ]
    seed = torch.rand_like(engines[0][0](x))

    def both(function: Function) -> Any:
        x.grad = None
        function(x).backward(seed)

    plain = x.detach()
    forward = [[functools.partial(each, plain) for each in own] for own in engines]
    ours, theirs = best_seconds(forward, rounds)
    trained = [[functools.partial(both, each) for each in own] for own in engines]
    seconds, their_seconds = best_seconds(trained, rounds)
    return theirs / ours, seconds, their_seconds / seconds


def layers() -> Iterator[tuple[str, list[tuple[int, ...]], Function, Function]]:
    """A name, the shapes of the tensors that get gradients, Tenfold's layer and PyTorch's."""
    functional, generator = torch.nn.functional, torch.Generator().manual_seed(0)
    yield (
        "LayerNorm",
        [(4096, 768), (768,), (768,)],
        lambda x, w, b: tenfold.layer_norm(x, weight=w, bias=b),
        lambda x, w, b: functional.layer_norm(x, (768,), w, b),
    )
    yield (
        "RMSNorm",
        [(4096, 768), (768,)],
        lambda x, w: tenfold.rms_norm(x, weight=w),
        lambda x, w: functional.rms_norm(x, (768,), w, 1e-5),
    )
    yield (
        "GroupNorm",
        [(16, 128, 32, 32), (128,), (128,)],
        lambda x, w, b: tenfold.layer_norm(
            x.view(16, 32, 4, -1), (2, 3), weight=w.view(32, 4, 1), bias=b.view(32, 4, 1)
        ).view(x.shape),
        lambda x, w, b: functional.group_norm(x, 32, w, b),
    )
    words = torch.randint(50257, (128,), generator=generator)
    yield (
        "Cross-entropy",
        [(128, 50257)],
        lambda x: functional.nll_loss(tenfold.log_softmax(x), words, reduction="none"),
        lambda x: functional.cross_entropy(x, words, reduction="none"),
    )
    yield "Variance", [(4096, 768)], lambda x: tenfold.var(x, 1), lambda x: x.var(1, correction=0)
    nodes = torch.randint(10_000, (100_000,), generator=generator)

    def sum_by_node(x: Any) -> Any:
        return x.new_zeros(10_000, *x.shape[1:]).index_add(0, nodes, x)

    yield (
        "Mean of groups",
        [(100_000, 64)],
        lambda x: tenfold.grouped("mean", x, nodes, size=10_000),
        lambda x: sum_by_node(x) / nodes.bincount(minlength=10_000)[:, None],
    )

    def attention(x: Any) -> Any:
        places = nodes[:, None].expand_as(x)
        top = x.new_zeros(10_000, 8).scatter_reduce(
            0, places, x.detach(), "amax", include_self=False
        )
        terms = (x - top.index_select(0, nodes)).exp()
        return terms / sum_by_node(terms).index_select(0, nodes)

    yield (
        "Attention in a graph",
        [(100_000, 8)],
        lambda x: tenfold.softmax(x, 0, groups=nodes),
        attention,
    )


def time_layers(rounds: int) -> str:
    def step(layer: Function, tensors: list[Any], seed: Any) -> Any:
        return torch.autograd.grad(layer(*tensors), tensors, seed)

    cells, speedups = [], []
    for name, shapes, *both in layers():
        cells.append([name])
        for dtype in (torch.float32, torch.bfloat16):
            tensors = [torch.randn(each).to(dtype).requires_grad_() for each in shapes]
            seed = torch.randn_like(both[1](*tensors))
            calls = [[functools.partial(step, each, tensors, seed)] for each in both]
            ours, theirs = best_seconds(calls, rounds)
            speedups.append(theirs / ours)
            cells[-1].append(f"{ours * 1e3:.2f}; **{theirs / ours:.2f}**")
        print(report.table_row(cells[-1]), flush=True)
    tiny = [torch.randn(4, 64, requires_grad=True)]
    ways = (tenfold.layer_norm, lambda x: torch.nn.functional.layer_norm(x, (64,)))
    ours, theirs = best_seconds(
        [[functools.partial(step, e, tiny, tiny[0].detach())] for e in ways], rounds
    )
    means = [statistics.geometric_mean(speedups[first::2]) for first in (0, 1)]
    summary = (
        f"Geometric mean: **{means[0]:.2f} times** PyTorch in float32, and **{means[1]:.2f}** in "
        f"bfloat16. A tiny `layer_norm` takes {ours * 1e6:.0f} µs, and PyTorch's "
        f"{theirs * 1e6:.0f}."
    )
    print(summary)
    table = report.table(["Layer", "float32", "bfloat16"], cells)
    return "\n\n".join([report.setting(["torch"]), summary, table])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="only these rows, which are not published; or layers"
    )
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    torch.set_num_threads(THREADS)
    tenfold.set_num_threads(THREADS)
    if arguments.names in ([], ["layers"]):
        report.publish("layers", time_layers(arguments.rounds), "libraries.md")
    if arguments.names == ["layers"]:
        return
    rows, speedups = [], {}
    for case in [*workloads(), *FUSED]:
        has_gradient = "float" in case.dtype and "arg" not in case.op
        if not has_gradient or case.name not in (arguments.names or [case.name]):
            continue
        forward, seconds, speedup = measure(case, arguments.rounds)
        row = [case.name, f"{forward:.2f}", f"{seconds * 1e3:.2f}", f"**{speedup:.2f}**"]
        print(report.table_row(row), flush=True)
        if forward > 1:
            rows.append(row)
            speedups[case.name] = speedup
    lost = [f"{name} ({each:.2f})" for name, each in speedups.items() if round(each, 2) < 1]
    summary = (
        f"On the {len(rows)} rows that Tenfold wins forward, forward plus backward is "
        f"**{statistics.geometric_mean(speedups.values()):.2f} times** as fast (geometric mean). "
        f"PyTorch is faster on: {'; '.join(lost) or 'none'}."
    )
    print(summary)
    if not arguments.names:
        header = ["Row", "Speed-up forward", "Forward plus backward, ms", "Speed-up"]
        parts = [report.setting(["torch"]), summary, report.table(header, rows)]
        report.publish("gradients", "\n\n".join(parts), "libraries.md")


if __name__ == "__main__":
    main()
