"""Modules that call Tenfold are exported in standard ops, which the plugin takes back."""

import io

import numpy as np
import onnx
import pytest
import torch

import tenfold
import tenfold.ort
import tenfold.torch
from onnx_tools import session

pytestmark = pytest.mark.filterwarnings("ignore")

LABELS = torch.tensor([2, -1, 0, 2, 0])
MASKED = [
    "sum",
    "mean",
    "l1",
    "l2",
    "linf",
    "sum_square",
    "logsumexp",
    "var",
    "std",
    "count",
    "count_nonzero",
    "any",
    "all",
    "softmax",
    "log_softmax",
    "layer_norm",
    "rms_norm",
    "l2_normalize",
]
CALLS = {
    **{op: lambda x, m, op=op: getattr(tenfold, op)(x, (1, 2)) for op in MASKED},
    **{f"masked {op}": lambda x, m, op=op: getattr(tenfold, op)(x, 1, where=m) for op in MASKED},
    **{
        op: lambda x, m, op=op: getattr(tenfold, op)(torch.where(m, x, torch.nan), 1)
        for op in ("min", "max", "nanmin", "nanmax", "nansum", "nanmean", "nanstd")
    },
    "pair": lambda x, m: tenfold.mean_var(x, 0, correction=1, keepdims=True),
    "argmax": lambda x, m: tenfold.argmax(x, 1),
    "top_k": lambda x, m: tenfold.top_k(x, 2, axis=1, mode="smallest"),
    "cumsum": lambda x, m: tenfold.cumulative("sum", x, 1, where=m, reverse=True),
    "vecdot": lambda x, m: tenfold.vecdot(x, x[0].sin()),
    "distance": lambda x, m: tenfold.squared_distance(x, x[0].sin()),
    "average": lambda x, m: tenfold.average(x, 1, x.exp()),
    "groups": lambda x, m: tenfold.grouped("sum", x, LABELS, 1, size=4),
    "half groups": lambda x, m: tenfold.grouped("sum", (x * 9).round().half(), LABELS, 1, size=4),
    "half prefixes": lambda x, m: tenfold.cumsum((x * 9).round().half(), 1),
    "half norm": lambda x, m: tenfold.rms_norm(x.sign().half(), weight=torch.ones(4), eps=0),
    "integers": lambda x, m: tenfold.mean((x * 9).int(), 1),
    "spelling": lambda x, m: tenfold.torch.var(x, -1),
}


class Calls(torch.nn.Module):
    def __init__(self, *calls):
        super().__init__()
        self.calls = calls

    def forward(self, x, mask):
        found = [call(x, mask) for call in self.calls]
        return [each for own in found for each in (own if isinstance(own, tuple) else [own])]


def arguments(batch):
    x = torch.randn(batch, 5, 4, generator=torch.Generator().manual_seed(batch))
    return x, x[..., :1] >= x[:, :1, :1]


def exported(module, example, dynamo):
    names = {"input_names": ["x", "mask"]}
    if dynamo:
        shapes = [{0: torch.export.Dim("batch")}] * 2
        model = torch.onnx.export(module.eval(), example, dynamic_shapes=shapes, **names)
        return model.model_proto
    file, axes = io.BytesIO(), {"x": {0: "batch"}, "mask": {0: "batch"}}
    torch.onnx.export(module, example, file, dynamo=False, dynamic_axes=axes, **names)
    return onnx.load_from_string(file.getvalue())


def assert_runs_alike(runner, module, given):
    feed = dict(zip(["x", "mask"], (each.numpy() for each in given), strict=True))
    found = runner.run(None, {each.name: feed[each.name] for each in runner.get_inputs()})
    for got, wanted in zip(found, module(*given), strict=True):
        np.testing.assert_allclose(got, wanted.detach().numpy(), 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_call_gives_its_results_at_another_batch_size(call):
    model = exported(Calls(call), arguments(2), dynamo=False)
    assert {node.domain for node in model.graph.node} == {""}
    assert_runs_alike(session(model), Calls(call), arguments(3))


def test_the_newer_exporter_takes_them_all():
    module = Calls(*CALLS.values())
    assert_runs_alike(session(exported(module, arguments(2), dynamo=True)), module, arguments(3))


def test_a_call_without_standard_ops_is_named():
    with pytest.raises(NotImplementedError, match="median has no spelling"):
        exported(Calls(lambda x, m: tenfold.median(x, 1)), arguments(2), dynamo=False)


class Embedder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Linear(4, 32)
        self.gain, self.shift = (torch.nn.Parameter(torch.rand(5, 1)) for _ in range(2))

    def forward(self, x, mask):
        tokens = tenfold.layer_norm(self.mix(x), 1, weight=self.gain, bias=self.shift)
        return [tenfold.l2_normalize(tenfold.mean(tokens, 1, where=mask))]


@pytest.mark.parametrize("dynamo", [False, True])
def test_train_export_and_run_with_the_plugin(dynamo):
    torch.manual_seed(0)
    module, losses = Embedder(), []
    optimizer = torch.optim.Adam(module.parameters(), 0.05)
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(1 - module(*arguments(16))[0][:, 0].mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2
    plugin = tenfold.ort.session(exported(module, arguments(2), dynamo).SerializeToString())
    assert_runs_alike(plugin, module, arguments(7))
    assert tenfold.ort.declined(plugin) == []
    groups = [{node.op_type for node in group} for group in tenfold.ort.placement(plugin)]
    assert any({"ReduceMean", "Sqrt", "Div", "Mul"} <= each for each in groups), groups
    assert any({"ReduceSum", "Where"} <= each for each in groups), groups
    assert any({"Div", "Clip"} <= each for each in groups), groups
