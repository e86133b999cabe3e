"""What `torch.compile` and the transforms take without compiling again, or losing a derivative."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script", "ignore:.*get_attr")


@pytest.fixture(autouse=True)
def _nothing_compiled():
    torch._dynamo.reset()


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize(
    ("given", "most"), [(float, 2), (lambda q: [q, 1 - q], 2), (torch.tensor, 1)]
)
def test_a_quantile_takes_a_new_q(backend, given, most):
    def threshold(p, q):
        return tenfold.quantile(p, q, axis=-1, weights=p.detach(), method="inverted_cdf")

    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(threshold, fullgraph=True, backend=counter)
    p = torch.rand(2, 50, generator=torch.Generator().manual_seed(0), requires_grad=True)
    for step in range(1, 13):
        found, wanted = compiled(p, given(step / 20)), threshold(p, given(step / 20))
        assert torch.equal(found, wanted)
        assert torch.equal(*(torch.autograd.grad(e.sum(), p)[0] for e in (found, wanted)))
    assert counter.frame_count <= most
    with pytest.raises(ValueError, match=r"1\.5"):
        compiled(p, given(1.5))


@pytest.mark.parametrize("op", ["sum", "std", "softmax", "max", "layer_norm", "cumsum", "median"])
def test_linearize_gives_the_tangent(op):
    x, tangent = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(0))

    def function(x):
        return getattr(tenfold, op)(x * x, 1)

    _, linear = torch.func.linearize(function, x)
    torch.testing.assert_close(linear(tangent), torch.func.jvp(function, (x,), (tangent,))[1])


@pytest.mark.parametrize("transform", [torch.func.grad, torch.func.jacfwd])
def test_a_transform_can_be_compiled(transform):
    compiled = torch.compile(transform(lambda x: tenfold.sum(x * x)), backend="aot_eager")
    assert compiled(torch.tensor([1.0, 2, 4])).tolist() == [2, 4, 8]
