import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import exact
import tenfold

BASE = np.random.default_rng(0).integers(0, 4, (6, 50))


def as_numpy(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(exact.FLOATS[1])
    return tensor.numpy()


@pytest.mark.parametrize("op", exact.OPS)
@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
def test_tensors_in_give_tensors_out(op, dtype):
    x = torch.from_numpy(BASE).to(getattr(torch, dtype.name)).T[::2]
    for axes in ((0,), (1,), (0, 1)):
        result = getattr(tenfold, op)(x, axes)
        assert type(result) is torch.Tensor
        assert as_numpy(result).dtype == getattr(tenfold, op)(BASE.astype(dtype), axes).dtype
        exact.check(op, as_numpy(x), axes, as_numpy(result))


def test_a_tensor_is_not_copied():
    huge = torch.ones(1, dtype=torch.bfloat16).expand(2**20, 2**30)
    assert "(stride 0)" in tenfold.explain("sum", huge, 1)


def test_dtype_and_out():
    x = torch.tensor([[1, 2], [3, 4]])
    assert tenfold.mean(x, dtype=torch.bfloat16).dtype == torch.bfloat16
    assert tenfold.mean(x, dtype=np.float32).item() == 2.5
    out = torch.zeros(2, dtype=torch.bfloat16)
    assert tenfold.sum(x, 0, dtype=torch.bfloat16, out=out) is out
    assert out.tolist() == [4, 6]
    tenfold.sum(x, 0, out=x[:, 1])
    assert x.tolist() == [[1, 4], [3, 6]]
    assert tenfold.max(x, initial=torch.tensor(9)).item() == 9


def test_autograd_notices_a_write_to_out():
    saved = torch.ones(3)
    loss = (torch.ones(3, requires_grad=True) * saved).sum()
    tenfold.sum(torch.ones(2, 3), 0, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_lazily_negated_view_keeps_its_sign():
    negated = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert negated.is_neg()
    assert tenfold.sum(negated).item() == -6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(2, dtype=torch.complex64, requires_grad=True), "view_as_real"),
        (lambda: torch.nested.as_nested_tensor([torch.ones(2)], layout=torch.jagged), "unbind"),
        (lambda: torch.ones(2).to_sparse(), "dense"),
        (lambda: torch.ones(2).to(torch.float8_e5m2fnuz), "float of 16"),
    ],
)
def test_what_is_not_supported_says_what_to_do(make, message):
    with pytest.raises(TypeError, match=message):
        tenfold.sum(make())


def test_bfloat16_needs_no_ml_dtypes_and_loader_workers_can_reduce():
    script = """
import sys
sys.modules["ml_dtypes"] = None
import tenfold, torch
x = torch.ones(2**21, dtype=torch.bfloat16)
assert tenfold.sum(x) == x.sum() == 2**21
loader = torch.utils.data.DataLoader(
    range(4),
    num_workers=2,
    collate_fn=lambda _: tenfold.sum(x).item(),
    multiprocessing_context="fork"
)
assert list(loader) == [2**21] * 4
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_statistics_and_fused_functions_give_tensors(dtype):
    x = torch.rand(6, 40, generator=torch.Generator().manual_seed(0)).to(dtype)
    stream = pickle.loads(pickle.dumps(tenfold.Accumulator("var").update(x[:2]).update(x[2:])))
    for got, expected in [
        (tenfold.mean_var(x, 1), torch.var_mean(x, 1, correction=0)[::-1]),
        (tenfold.max_argmax(x, 0), tuple(x.max(0))),
        (tenfold.sum(x, 1, where=x > 0.5), (x * (x > 0.5)).sum(1)),
        (tenfold.vecdot(x, x), torch.linalg.vecdot(x, x)),
        (tenfold.softmax(x), x.softmax(-1)),
        (tenfold.layer_norm(x, weight=x[0]), torch.nn.functional.layer_norm(x, [40], x[0])),
        (stream.result(), x.var(0, correction=0)),
    ]:
        torch.testing.assert_close(got, expected)


def test_a_python_number_becomes_bfloat16():
    got = tenfold.squared_distance(0.5, torch.ones(3, dtype=torch.bfloat16))
    torch.testing.assert_close(got, torch.tensor(0.75, dtype=torch.bfloat16))


PLAIN = np.ones(3, np.float32)
#: Each passes a tensor of three float32 in another place.
USES = {
    "input": tenfold.sum,
    "item": lambda t: tenfold.sum([[t], [PLAIN]]),
    "second operand": lambda t: tenfold.vecdot(PLAIN, t),
    "weights": lambda t: tenfold.average(PLAIN, weights=t),
    "weight": lambda t: tenfold.rms_norm(PLAIN, weight=t),
    "bias": lambda t: tenfold.layer_norm(PLAIN, bias=t),
    "out": lambda t: tenfold.softmax(PLAIN, out=t),
    "initial": lambda t: tenfold.max(PLAIN, initial=t[0]),
    "eps": lambda t: tenfold.l2_normalize(PLAIN, eps=t[0]),
    "chunk": lambda t: tenfold.Accumulator("sum").update(t).result(),
}
#: These places have no derivative, and no place in a graph.
REFUSING = {name: USES[name] for name in ("item", "out", "initial", "eps", "chunk")}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_tensor_can_be_resized_after_a_call(use):
    tensor = torch.ones(3)
    use(tensor)
    assert tensor.resize_(1000).shape == (1000,)


@pytest.mark.parametrize("use", REFUSING.values(), ids=REFUSING)
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_tangent_is_not_dropped(use):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(3), torch.ones(3))
        with pytest.raises(TypeError, match=r"tangent.*detach"):
            use(dual)
        use(dual.detach())


@pytest.mark.parametrize("use", REFUSING.values(), ids=REFUSING)
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_trace_does_not_record_a_constant(use):
    with pytest.raises(TypeError, match="cannot be traced"):
        torch.jit.trace(lambda t: use(t), torch.ones(3))
    with pytest.raises(TypeError, match="cannot be traced"):
        make_fx(lambda t: use(t))(torch.ones(3))


@pytest.mark.parametrize("name", sorted(USES.keys() - REFUSING.keys()))
def test_a_tensor_beside_numpys_arrays_gets_its_gradient(name):
    tensor = torch.ones(3, requires_grad=True)
    USES[name](tensor).sum().backward()
    assert tensor.grad.shape == (3,)


def test_a_tensor_that_needs_no_gradient_now_is_read_directly():
    with torch.no_grad():
        assert not tenfold.sum(
            torch.ones(3, requires_grad=True), where=torch.tensor([1, 0, 2])
        ).requires_grad


def test_tensors_without_data_give_such_results():
    assert tenfold.argmax(torch.ones(2, 3, device="meta"), 1).shape == (2,)
    with FakeTensorMode():
        found = tenfold.quantile(torch.ones(2, 3, dtype=torch.int8), [0.1, 0.5], 0)
    assert (found.shape, found.dtype) == ((2, 3), torch.float64)


def test_complex_tensors():
    z = torch.tensor([[1 + 2j, 3], [-1j, 4 + 1j]]).T.conj()
    torch.testing.assert_close(tenfold.mean(z, 0), z.mean(0))
    torch.testing.assert_close(tenfold.var(z, 1, ddof=1), z.var(1))


@pytest.mark.parametrize("kept", [0, 32])
@pytest.mark.parametrize("part", [slice(None), slice(3, None), slice(None, None, 2)])
def test_a_freed_or_shrunk_storage_is_refused(kept, part):
    tensor = torch.ones(9)[part]
    tensor.untyped_storage().resize_(kept)
    with pytest.raises(TypeError, match="no data"):
        tenfold.sum(tensor)
    with pytest.raises(TypeError, match="no data"):
        tenfold.cumsum(np.ones(len(tensor), np.float32), out=tensor)


@pytest.mark.parametrize("name", sorted(USES.keys() - {"out"}))
@pytest.mark.parametrize("start", [0, 1])
def test_an_efficient_zero_tensor_is_read_as_zeros(name, start):
    use = USES[name] if name != "weights" else lambda t: tenfold.average(t, weights=PLAIN)
    zeros = torch._efficientzerotensor(4)[start : start + 3]
    np.testing.assert_array_equal(use(zeros), use(torch.zeros(3)))
    with pytest.raises(TypeError, match="no data"):
        USES["out"](zeros)


def test_a_fake_tensor_is_not_read_outside_its_mode():
    with FakeTensorMode():
        fake = torch.ones(4)[1:]
    with pytest.raises(TypeError, match="cannot read"):
        USES["chunk"](fake)


def test_a_numpy_result_has_a_real_bfloat16():
    got = tenfold.vecdot(np.ones(3, bool), torch.ones(3, dtype=torch.bfloat16))
    assert (type(got), got) == (exact.FLOATS[1].type, 3)
