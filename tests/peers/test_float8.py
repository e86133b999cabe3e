"""The 8-bit floats of PyTorch and JAX, and those in OpenVINO's and LiteRT's files."""

import jax.numpy
import numpy as np
import openvino
import pytest
import tflite_files
import torch

import tenfold
import tenfold.torch
from float8_calls import CALLS, NAMES, check_alike, sample

pytestmark = pytest.mark.parametrize("name", NAMES)


def tensor_of(name):
    return torch.from_numpy(sample(name).view(np.uint8)).view(getattr(torch, name))


@pytest.mark.parametrize("call", CALLS)
def test_tensors(name, call):
    check_alike(call, tensor_of(name), tensor_of(name).float())


@pytest.mark.parametrize("call", CALLS)
def test_arrays_of_jax(name, call):
    x = jax.numpy.asarray(sample(name))
    check_alike(call, x, x.astype("float32"))


def test_dlpack_passes_them(name):
    class Foreign:
        __dlpack__ = staticmethod(jax.numpy.asarray(sample(name)).__dlpack__)

    assert tenfold.nansum(Foreign()) == np.nansum(sample(name).astype(float))


def test_a_gradient_comes_back_in_the_dtype_of_the_tensor(name):
    x = tensor_of(name)[2:].clone().requires_grad_()
    wide = x.detach().float().requires_grad_()
    for each in (x, wide):
        tenfold.torch.logsumexp(each, 1).sum().backward()
    assert x.grad.dtype == x.dtype
    assert torch.equal(x.grad.float(), wide.grad.to(x.dtype).float())


def test_the_weights_of_an_openvino_model(name, tmp_path):
    x = sample(name)
    element = openvino.Type.f8e5m2 if name == "float8_e5m2" else openvino.Type.f8e4m3
    weight = openvino.op.Constant(
        element, openvino.Shape(x.shape), x.astype(float).ravel().tolist()
    )
    model = openvino.Model([openvino.opset13.convert(weight, "f32")], [])
    openvino.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    (found,) = tenfold.describe(tmp_path / "model.xml")["tensors"]
    assert {**found, "file": None, "name": None} == tenfold.describe(x)["tensors"][0]


def test_the_weights_of_a_tflite_model(name, tmp_path):
    x = sample(name)
    model, _ = tflite_files.describe("CAST", [x], [x.astype(np.float32)])
    (tmp_path / "model.tflite").write_bytes(tflite_files.pack(model))
    (found,) = tenfold.describe(tmp_path / "model.tflite")["tensors"]
    assert {**found, "file": None, "name": None} == tenfold.describe(x)["tensors"][0]
