"""Calibrates, pools and trains a small classifier of padded sequences. Tenfold does each reduction.

The data is generated: the tokens of a sequence are noisy copies of its class's vector.
"""

from __future__ import annotations

import argparse
from typing import Any

import torch

import tenfold
import tenfold.torch

CLASSES, TOKENS, FEATURES = 8, 24, 32


def sequences(count: int, centres: Any) -> tuple[Any, Any, Any]:
    """Tokens, an attention mask of integers, and classes. The padding is far out of range."""
    classes = torch.randint(CLASSES, (count,))
    mask = (torch.arange(TOKENS) < torch.randint(4, TOKENS, (count, 1))).long()
    tokens = 50 + centres[classes, None] + 2 * torch.randn(count, TOKENS, FEATURES)
    return torch.where(mask[..., None] > 0, tokens, 1e6), mask, classes


class Classifier(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, tokens: Any, mask: Any) -> None:
        """Calibrates each feature's range and scale on the tokens that are not padding."""
        super().__init__()
        real = mask[..., None]
        self.low, self.high = tenfold.quantile(tokens, [0.001, 0.999], (0, 1), where=real)
        self.centre, self.variance = tenfold.mean_var(tokens, (0, 1), where=real)
        self.gain = torch.nn.Parameter(torch.ones(FEATURES))
        self.attention = torch.nn.Parameter(torch.zeros(FEATURES))
        self.prototypes = torch.nn.Parameter(torch.randn(CLASSES, FEATURES))

    def forward(self, tokens: Any, mask: Any) -> Any:
        scaled = (tokens.clamp(self.low, self.high) - self.centre) / self.variance.sqrt()
        hidden = tenfold.torch.layer_norm(scaled, [FEATURES], self.gain)
        shares = tenfold.softmax(tenfold.vecdot(hidden, self.attention), 1, where=mask)
        pooled = tenfold.l2_normalize(tenfold.vecdot(hidden, shares[..., None], 1))
        return 10 * tenfold.vecdot(pooled[:, None], tenfold.l2_normalize(self.prototypes))


def loss_of(logits: Any, classes: Any) -> Any:
    return -tenfold.torch.mean(tenfold.torch.log_softmax(logits, dim=1).gather(1, classes[:, None]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compile", metavar="BACKEND", help="such as inductor")
    backend = parser.parse_args().compile
    torch.manual_seed(0)
    centres = torch.randn(CLASSES, FEATURES)
    model = Classifier(*sequences(512, centres)[:2])
    forward = torch.compile(model, fullgraph=True, backend=backend) if backend else model
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for step in range(60):
        tokens, mask, classes = sequences(64, centres)
        loss = loss_of(forward(tokens, mask), classes)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    tokens, mask, classes = sequences(512, centres)
    with torch.no_grad():
        hits = tenfold.torch.topk(model(tokens, mask), 2).indices == classes[:, None]
    print(f"top-1 accuracy {tenfold.mean(hits[:, 0]):.3f}")
    print(f"top-2 accuracy {tenfold.mean(tenfold.any(hits, 1)):.3f}")
    print(f"worst class {tenfold.min(tenfold.grouped('mean', hits[:, 0], classes)):.3f}")


if __name__ == "__main__":
    main()
