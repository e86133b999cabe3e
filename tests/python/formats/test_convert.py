"""Conversion, and the commands on files of the other formats."""

import collections
import contextlib
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenfold
from command import output_of, refusal_of, run
from onnx_tools import (
    EXPORTS,
    NEWEST_OPSET,
    as_array,
    assert_close,
    load,
    node_cases,
    parse,
    random_inputs,
    run_and_convert,
)

TFLITE = Path(__file__).parents[2] / "data/tflite"


@pytest.mark.parametrize("opset", [13, 17, 18, 21])
def test_to_other_opsets(opset):
    for path in [*EXPORTS, TFLITE / "reductions.tflite", TFLITE / "quantized_int8.tflite"]:
        if not path.name.startswith("se_"):
            model = tenfold.load(path)
            run_and_convert(model, random_inputs(model), opset)
            assert (
                onnx.load_from_string(model.convert(opset=opset).to_bytes()).opset_import[0].version
                == opset
            )


@pytest.mark.parametrize("opset", [13, 19, NEWEST_OPSET])
def test_onnx_own_cases_keep_their_meaning(opset):
    outcomes = collections.Counter()
    for name, case in node_cases().items():
        try:
            model = load(case.model)
            inputs = {
                port.name: as_array(x)
                for port, x in zip(model.inputs, case.data_sets[0][0], strict=True)
            }
            expected = model.run(inputs)
        except (NotImplementedError, TypeError, ValueError):
            continue
        try:
            converted = model.convert(opset=opset)
        except NotImplementedError as error:
            outcomes["needs opset" in str(error) or str(error)] += 1
            continue
        outcomes["converted"] += 1
        # An older opset may not have the types.
        if opset == NEWEST_OPSET:
            onnx.checker.check_model(converted.to_bytes(), full_check=True)
        with np.errstate(all="ignore"):
            for got, own in zip(converted.run(inputs).values(), expected.values(), strict=True):
                np.testing.assert_allclose(
                    np.float64(got), np.float64(own), 1e-6, strict=True, err_msg=name
                )
    assert outcomes.keys() <= {"converted", True}
    assert outcomes["converted"] > 600


@pytest.mark.parametrize(
    ("opset", "text"),
    [
        (
            9,
            "(float[2, 3, 4] x) => (y)"
            "{ t = Softmax(x)  u = Clip<max = 0.1>(t)  y = Unsqueeze<axes = [0]>(u) }",
        ),
        (
            9,
            "(double[4, 3] x) => (y, z){ t = Slice<starts = [1], ends = [3]>(x)  y, z = Split(t) }",
        ),
        (11, "(float[2, 3, 4] x) => (y) { y = GlobalLpPool<p = 3>(x) }"),
        (13, "(int16[2, 0] x) => (y) { y = ReduceMax<axes = [1]>(x) }"),
        (
            13,
            "(float[2] x, float[2] w) => (y, x, c) <float[2] w = {1, 2}, float c = {3}>"
            "{ y = Add(x, w) }",
        ),
    ],
)
def test_old_spellings(opset, text):
    model = load(parse(text, opset))
    run_and_convert(model, random_inputs(model), 18)


def test_what_an_opset_cannot_say_is_named():
    model = load(parse("(float[2] x) => (y) { [smooth] y = Gelu(x) }", 20))
    with pytest.raises(NotImplementedError, match=r"'smooth' \(Gelu\): it needs opset 20 or later"):
        model.convert(opset=18)
    with pytest.raises(ValueError, match="from 13 to"):
        model.convert(opset=12)
    assert model.convert().to_bytes() == model.to_bytes()


def test_the_commands(tmp_path):
    source, x = TFLITE / "reductions.tflite", np.ones((2, 3, 4), np.float32)
    np.save(tmp_path / "x.npy", x)
    assert output_of("inspect", source).startswith("TFLite: 16 nodes, 12 reductions")
    assert "ARG_MAX" in output_of("inspect", source, "--dot")
    assert output_of("convert", source, "-o", tmp_path / "converted.onnx", "--opset", "13") == ""
    output_of("optimize", source, "-o", tmp_path / "optimized.onnx")
    for model in (source, tmp_path / "converted.onnx", tmp_path / "optimized.onnx"):
        output_of("run", model, "--input", tmp_path / "x.npy", "-o", tmp_path / model.stem)
        assert_close(np.load(tmp_path / model.stem / "Identity.npy"), x.sum((0, 2)))
    assert "(CONV_2D)" in refusal_of(
        "convert", TFLITE / "mobilenet_v3.tflite", "-o", tmp_path / "no.onnx"
    )
    assert not (tmp_path / "no.onnx").exists()
    assert run("convert", source, "-o", tmp_path / "no.onnx", "--opset", "7").returncode == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.tflite", b"<html>", "lacks the identifier TFL3"),
        ("m.TFLITE", (TFLITE / "reductions.tflite").read_bytes()[:900], "truncated or damaged"),
        ("m.xml", b"<net version='11'><layers>", "not XML"),
        ("m.prototxt", "layer {}".encode("utf-16"), "must be UTF-8"),
        ("m.prototxt", b"# nothing", "no layer"),
        ("m.caffemodel", b"\n\x03net", "give the network's .prototxt"),
    ],
    ids=range(6),
)
def test_a_wrong_file_gets_one_message(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in refusal_of("inspect", tmp_path / name)


def test_damage_to_a_flatbuffer_is_an_error_or_harmless():
    whole, random, refused = (TFLITE / "formulas.tflite").read_bytes(), np.random.default_rng(0), 0
    for _ in range(2000):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(8, len(whole), 3)] = random.integers(0, 256, 3)
        refused += 1
        with contextlib.suppress(ValueError, IndexError, TypeError, NotImplementedError):
            tenfold.Model.from_bytes(damaged.tobytes()).convert()
            refused -= 1
    assert 0 < refused < 2000
