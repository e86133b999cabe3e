"""Times each optimizer pass in stock ONNX Runtime, on the patterns that it rewrites."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator

import onnx.parser

import tenfold
from harness import report
from models.sessions import open_session, random_inputs, time_in_turns

TOKENS, IMAGES, TINY = "[8, 128, 768]", "[8, 256, 28, 28]", "[2, 4, 4, 4]"
CONSTANTS = """<int64[1] last = {-1}, int64[1] a1 = {1}, int64[1] a2 = {2}, int64[2] a23 = {2, 3},
    int64[3] wide = {8, 128, 768}, float eps = {0.00001}, float two = {2}, float n = {768}>"""
SHIFTED = "m = ReduceMax(x, A)  s = Sub(x, m)  e = Exp(s)  t = ReduceSum(e, A)"
SOFTMAXES = [f"{SHIFTED}  y = Div(e, t)", f"{SHIFTED}  l = Log(t)  y = Sub(s, l)"]
ROOT = "q = Pow(d, two)  v = ReduceMean(q, last)  u = Add(v, eps)  r = Sqrt(u)  z = Div(d, r)"
BOTH_WAYS = [(TOKENS, "last"), (IMAGES, "a1")]

#: For each pass: graphs from x to y, each with shapes of x and the axes that A stands for.
PATTERNS: dict[str, list[tuple[str, list[tuple[str, str]]]]] = {
    "constants": [("t = ReduceL2(table, A)  y = Mul(x, t)", [("[768, 1]", "last")])],
    "share": [("a = ReduceSum(x, A)  b = ReduceSum(x, A)  y = Add(a, b)", BOTH_WAYS)],
    "softmax": [(body, [(TOKENS, "last"), (TINY, "a1")]) for body in SOFTMAXES],
    "softmax_any": [(body, BOTH_WAYS[1:]) for body in SOFTMAXES],
    "layer_norm": [
        (
            f"m = ReduceMean(x, A)  d = Sub(x, m)  {ROOT}  g = Mul(z, w)  y = Add(g, w)",
            BOTH_WAYS[:1],
        )
    ],
    "rms_norm": [(f"d = Neg(x)  {ROOT}  y = Mul(z, w)", BOTH_WAYS[:1])],
    "logsumexp": [(f"{SHIFTED}  l = Log(t)  y = Add(l, m)", BOTH_WAYS)],
    "l2": [("q = Mul(x, x)  t = ReduceSum(q, A)  y = Sqrt(t)", BOTH_WAYS)],
    "l1": [("q = Abs(x)  y = ReduceSum(q, A)", BOTH_WAYS)],
    "sum_square": [("q = Mul(x, x)  y = ReduceSum(q, A)", BOTH_WAYS)],
    "log_sum": [("t = ReduceSum(x, A)  y = Log(t)", BOTH_WAYS)],
    "mean": [
        ("t = ReduceSum(x, A)  y = Div(t, n)", [(TOKENS, "last"), ("[8, 768, 14, 14]", "a1")])
    ],
    "expand": [
        (
            "e = Expand(x, wide)  y = ReduceSum(e, A)",
            [("[8, 128, 1]", "last"), ("[8, 128, 1]", "a1")],
        )
    ],
    "transpose": [
        (
            "t = Transpose<perm = [0, 2, 1]>(x)  y = ReduceMax<keepdims = 0>(t, A)",
            [("[1, 80, 8400]", "last"), (TOKENS, "a1")],
        ),
        (
            "t = Transpose<perm = [0, 2, 1]>(x)  y = ArgMax<axis = 2>(t)",
            [("[1, 80, 8400]", "last")],
        ),
    ],
    "merge": [
        ("t = ReduceMean(x, last)  y = ReduceMean(t, A)", [(IMAGES, "a2"), (TINY, "a1")]),
        ("t = ReduceSum(x, a2)  y = ReduceSum(t, A)", [(IMAGES, "last")]),
    ],
    "merge_any": [
        ("t = ReduceSum(x, a1)  y = ReduceSum(t, A)", [(IMAGES, "a2"), (IMAGES, "last")])
    ],
    "keepdims": [("t = ReduceSum<keepdims = 0>(x, A)  y = Unsqueeze(t, A)", BOTH_WAYS)],
    "unit_axes": [
        ("t = ReduceL2(x, A)  y = Neg(t)", [("[8, 1, 224, 224]", "a1"), ("[64, 8400, 1]", "last")])
    ],
    "average_pool": [
        (
            "c = Conv(x, kernel)  m = ReduceMean(c, A)  y = Conv(m, kernel)",
            [("[8, 32, 56, 56]", "a23")],
        ),
    ],
    "average_pool_any": [("y = ReduceMean(x, A)", [(IMAGES, "a23")])],
    "max_pool": [
        ("y = ReduceMax(x, A)", [(IMAGES, "a23")]),
        (
            "c = Conv(x, kernel)  m = ReduceMax(c, A)  y = Conv(m, kernel)",
            [("[8, 32, 56, 56]", "a23")],
        ),
    ],
}
WEIGHTS = {"w": [768], "table": [768, 768], "kernel": [32, 32, 1, 1]}


def build(body: str, shape: str, axes: str) -> tenfold.Model:
    nodes = body.replace(" A)", f" {axes})")
    header = '<ir_version: 10, opset_import: ["": 23]>'
    model = onnx.parser.parse_model(f"{header} g (float{shape} x) => (y) {CONSTANTS} {{ {nodes} }}")
    for name, dims in WEIGHTS.items():
        weights = model.graph.initializer.add(
            name=name, data_type=onnx.TensorProto.FLOAT, dims=dims
        )
        weights.float_data.extend([0.5] * math.prod(dims))
    return tenfold.Model.from_bytes(model.SerializeToString())


def speed_ups(name: str, threads: int) -> Iterator[str]:
    for body, settings in PATTERNS[name]:
        for shape, axes in settings:
            before = build(body, shape, axes)
            after = before.optimize(passes=[name])
            if after.to_bytes() == before.to_bytes():
                raise RuntimeError(f"{name} left {body} as it was")
            sessions = [open_session(model.to_bytes(), threads) for model in (before, after)]
            old, new = time_in_turns(sessions, random_inputs(before))
            yield f"{old / new:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passes", nargs="*", help="measure only these, and publish nothing")
    chosen = parser.parse_args().passes
    rows = []
    for name in chosen or PATTERNS:
        rows.append([f"`{name}`", *(", ".join(speed_ups(name, threads)) for threads in (1, 2))])
        print(report.table_row(rows[-1]), flush=True)
    if not chosen:
        table = report.table(["Pass", "1 thread", "2 threads"], rows)
        report.publish("passes", f"{report.setting(['onnxruntime'])}\n\n{table}", "models.md")


if __name__ == "__main__":
    main()
