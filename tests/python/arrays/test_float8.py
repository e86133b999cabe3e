import json
import pickle
from pathlib import Path

import dask.array
import ml_dtypes
import numpy as np
import onnx
import pytest
import xarray

import tenfold
from command import output_of, refusal_of
from float8_calls import CALLS, NAMES, check_alike, sample

pytestmark = pytest.mark.parametrize("name", NAMES)


def test_every_code_has_its_value(name):
    x = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, name))
    np.testing.assert_array_equal(tenfold.max(x, ()), x.astype(np.float32), strict=True)
    ranked = tenfold.top_k(x, 256, mode="smallest").values
    np.testing.assert_array_equal(ranked, np.sort(x.astype(np.float32)), strict=True)


def test_a_long_array_is_summed_and_ranked_exactly(name):
    x = np.random.default_rng(1).normal(0, 9, 3_000_001).astype(getattr(ml_dtypes, name))
    wide = x.astype(np.float64)
    assert tenfold.sum(x) == np.float32(wide.sum())
    q = [0, 0.25, 0.5, 0.9, 1]
    np.testing.assert_array_equal(tenfold.quantile(x, q), np.quantile(wide, q))


@pytest.mark.parametrize("call", CALLS)
def test_arrays_of_numpy(name, call):
    check_alike(call, sample(name), sample(name).astype(np.float32))


@pytest.mark.parametrize("call", CALLS)
def test_arrays_of_dask(name, call):
    x = dask.array.from_array(sample(name), chunks=(2, 3))
    check_alike(call, x, x.astype(np.float32))


@pytest.mark.parametrize("call", ["sum", "nanmax", "var", "median", "cumsum", "windows"])
def test_masked_arrays(name, call):
    x = np.ma.MaskedArray(sample(name), np.eye(5, 6, dtype=bool))
    check_alike(call, x, np.ma.MaskedArray(x.data.astype(np.float32), x.mask))


def test_labelled_arrays(name):
    x = xarray.Dataset({"w": (("row", "column"), sample(name))})
    expected = tenfold.nanmean(x.astype(np.float32), dim="row")
    xarray.testing.assert_identical(tenfold.nanmean(x, dim="row"), expected)


def test_a_given_mean(name):
    x = sample(name)
    np.testing.assert_allclose(
        tenfold.nanvar(x, mean=0.5), tenfold.nanvar(x.astype(np.float32), mean=0.5), rtol=1e-6
    )


@pytest.mark.parametrize(("op", "options"), [("nanvar", {}), ("nanmin", {"initial": -0.1})])
def test_an_accumulator_is_stored_and_goes_on(name, op, options):
    x = sample(name)
    accumulator = tenfold.Accumulator(op, 0, **options)
    accumulator.update(x[:2])
    accumulator = pickle.loads(pickle.dumps(accumulator))
    accumulator.update(x[2:])
    expected = getattr(tenfold, op)(x.astype(np.float32), 0, **options)
    np.testing.assert_allclose(accumulator.result(), expected, rtol=1e-6, strict=True)


def test_no_result_has_one(name, tmp_path):
    x = sample(name)
    with pytest.raises(TypeError, match="ask for float32"):
        tenfold.sum(x, dtype=x.dtype)
    for function in (tenfold.sum, tenfold.max, tenfold.median, tenfold.softmax, tenfold.cumsum):
        out = np.zeros_like(function(x, axis=0), x.dtype)
        with pytest.raises(TypeError, match="ask for float32"):
            function(x, axis=0, out=out)
    np.save(tmp_path / "x.npy", [1.0])
    assert "ask for float32" in refusal_of("reduce", "sum", tmp_path / "x.npy", "--dtype", name)


@pytest.mark.parametrize("is_raw", [True, False])
def test_the_weights_of_an_onnx_model(name, is_raw, tmp_path):
    x = sample(name)
    weight = onnx.numpy_helper.from_array(x, "w")
    if not is_raw:
        weight.ClearField("raw_data")
        weight.int32_data.extend(x.view(np.uint8).flat)
    result = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, x.shape)
    cast = onnx.helper.make_node("Cast", ["w"], ["y"], to=onnx.TensorProto.FLOAT)
    path = tmp_path / "model.onnx"
    onnx.save(
        onnx.helper.make_model(onnx.helper.make_graph([cast], "g", [], [result], [weight])), path
    )
    (found,) = tenfold.describe(path)["tensors"]
    assert found == {**tenfold.describe(x)["tensors"][0], "file": str(path), "name": "w"}
    assert float(output_of("reduce", "nansum", path)) == pytest.approx(np.nansum(x.astype(float)))


@pytest.mark.parametrize("op", ["nanmedian", "nanaverage", "nanmax", "top_k"])
def test_the_command_on_shards(name, op, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = sample(name)
    for shard, rows in {"a": x[:2], "b": x[2:]}.items():
        code = "F8_E5M2" if name == "float8_e5m2" else "F8_E4M3"
        entry = {"dtype": code, "shape": rows.shape, "data_offsets": [0, rows.size]}
        header = json.dumps({"x": entry}).encode()
        Path(f"{shard}.safetensors").write_bytes(
            len(header).to_bytes(8, "little") + header + rows.tobytes()
        )
    arguments = ["reduce", op, "a.safetensors", "b.safetensors", "--axis", "0", "-o", "out.npy"]
    if op == "top_k":
        output_of(*arguments, "-o", "places.npy", "-k", "3")
        expected = tenfold.top_k(x, 3, axis=0).values
    else:
        output_of(*arguments)
        expected = getattr(tenfold, op)(x, 0)
    np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)
