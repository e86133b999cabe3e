"""Whole networks, as ONNX files' bytes."""

from __future__ import annotations

import io
import warnings
from typing import Any

import onnx
import onnx.parser
import torch
from huggingface_hub import hf_hub_download
from torch import nn

# As PyTorch exports sentence-transformers' pooling and normalisation, at MiniLM's opset.
_POOLING = """pooling () => (float[batch_size, 384] embedding)
    <float tiny = {1e-9}, float eps = {1e-12}> {
    column = Unsqueeze<axes = [-1]>(attention_mask)
    extents = Shape(last_hidden_state)
    expanded = Expand(column, extents)
    mask = Cast<to = 1>(expanded)
    masked = Mul(last_hidden_state, mask)
    total = ReduceSum<axes = [1], keepdims = 0>(masked)
    count = ReduceSum<axes = [1], keepdims = 0>(mask)
    some = Clip(count, tiny)
    pooled = Div(total, some)
    norm = ReduceL2<axes = [1]>(pooled)
    floored = Clip(norm, eps)
    pooled_extents = Shape(pooled)
    divisor = Expand(floored, pooled_extents)
    embedding = Div(pooled, divisor)
}"""


def minilm_embedder() -> bytes:
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    pooling = onnx.parser.parse_graph(_POOLING)
    model.graph.node.extend(pooling.node)
    model.graph.initializer.extend(pooling.initializer)
    model.graph.output[0].CopyFrom(pooling.output[0])
    return bytes(model.SerializeToString())


class _ChannelNorm(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale, self.shift = (nn.Parameter(torch.rand(width, 1, 1) + 0.5) for _ in range(2))

    def forward(self, x: Any) -> Any:
        centred = x - x.mean(1, keepdim=True)
        deviation = torch.sqrt(centred.pow(2).mean(1, keepdim=True) + 1e-6)
        return self.scale * (centred / deviation) + self.shift


class _Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.widen = nn.Sequential(
            nn.LayerNorm(width, 1e-6), nn.Linear(width, 4 * width), nn.GELU()
        )
        self.gain, self.shift = (nn.Parameter(torch.rand(4 * width)) for _ in range(2))
        self.narrow = nn.Linear(4 * width, width)

    def forward(self, x: Any) -> Any:
        wide = self.widen(self.mix(x).permute(0, 2, 3, 1))
        response = wide.norm(dim=(1, 2), keepdim=True)
        share = response / (response.mean(-1, keepdim=True) + 1e-6)
        return x + self.narrow(self.gain * (wide * share) + self.shift + wide).permute(0, 3, 1, 2)


class _Head(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return super().forward(x.mean((-2, -1)))


def convnext_v2() -> bytes:
    """The Atto size, with random weights."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 40, 4, 4), _ChannelNorm(40)]
    for width, depth in ((40, 2), (80, 2), (160, 6), (320, 2)):
        if width > 40:
            layers += [_ChannelNorm(width // 2), nn.Conv2d(width // 2, width, 2, 2)]
        layers += [_Block(width) for _ in range(depth)]
    network = nn.Sequential(*layers, _Head(nn.LayerNorm(320, 1e-6), nn.Linear(320, 1000))).eval()
    return _exported(network, torch.rand(1, 3, 224, 224))


class _EdgeConvolution(nn.Module):  # type: ignore[misc]
    """Each point takes the greatest response among the edges to its 20 nearest neighbours."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.of_point, self.of_neighbour = (nn.Linear(features, width) for _ in range(2))

    def forward(self, x: Any) -> Any:
        squares = x.pow(2).sum(-1, keepdim=True)
        nearness = 2 * x @ x.transpose(1, 2) - squares - squares.transpose(1, 2)
        clouds = torch.arange(x.shape[0])[:, None, None] * x.shape[1]
        responses = self.of_neighbour(x).flatten(0, 1)[nearness.topk(20).indices + clouds]
        return nn.functional.leaky_relu(responses.amax(2) + self.of_point(x), 0.2)


class _Dgcnn(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        widths = ((3, 64), (64, 64), (64, 128), (128, 256))
        self.edges = nn.ModuleList(_EdgeConvolution(*each) for each in widths)
        self.widen = nn.Sequential(nn.Linear(512, 1024), nn.LeakyReLU(0.2))
        self.head = nn.Sequential(nn.Linear(2048, 512), nn.LeakyReLU(0.2), nn.Linear(512, 40))

    def forward(self, x: Any) -> Any:
        stages = [x]
        for layer in self.edges:
            stages.append(layer(stages[-1]))
        wide = self.widen(torch.cat(stages[1:], -1))
        return self.head(torch.cat([wide.amax(1), wide.mean(1)], -1))


def dgcnn() -> bytes:
    """A classifier of clouds of 1024 points in the form of DGCNN, with random weights."""
    torch.manual_seed(0)
    return _exported(_Dgcnn().eval(), torch.rand(1, 1024, 3))


def _exported(network: Any, example: Any) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (example,),
            file,
            input_names=["x"],
            dynamic_axes={"x": {0: "batch_size"}},
            opset_version=17,
            dynamo=False,
        )
    return file.getvalue()


#: By their names in the manual.
NETWORKS = {
    "MiniLM with pooling, 128 tokens": minilm_embedder,
    "ConvNeXt V2 Atto, 224 x 224": convnext_v2,
    "DGCNN, 1024 points": dgcnn,
}
