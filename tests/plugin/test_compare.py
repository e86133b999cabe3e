"""`compare` and `check` tell a fault from a model that disagrees with itself."""

import numpy as np
import onnx
import pytest

import tenfold
import tenfold.ort
from command import refusal_of, run
from onnx_tools import load, parse
from tenfold._models import agreement

NOISY = """(float[4, 256] x) => (float[4, 256] y) {
    s = ReduceMax(x) noise = RandomNormalLike(x) y = Add(noise, s) }"""
CHAOTIC = """(float[4, 9000] x) => (float[4, 1] y) <float large = {1e6}, int64[1] last = {1}> {
    s = ReduceSum(x, last) t = Mul(s, large) y = Sin(t) }"""
PLAIN = "(float[n, 256] x) => (float[1, 1] y) { y = ReduceMax(x) }"


def test_a_random_op_is_not_blamed_on_tenfold():
    assert tenfold.compare(load(parse(NOISY)), seconds=0.02).differences == {}


def test_a_chaotic_model_is_called_so():
    found = tenfold.compare(load(parse(CHAOTIC)), seconds=0.02)
    assert (found.differences, list(found.undecided)) == ({}, ["y"])
    assert "'y' is chaotic" in str(found)


@pytest.mark.parametrize(("noise", "verdict"), [(0, "differences"), (1, "undecided")])
def test_the_control_excuses_only_as_much_as_it_moves(noise, verdict):
    random, inputs = np.random.default_rng(0), {"x": np.ones(50, np.float32)}

    def stock(own):
        return [own["x"] + np.float32(noise) * random.random(50, np.float32)]

    found = agreement.judge(["y"], inputs, stock(inputs), [inputs["x"] + 0.5], stock)
    assert list(getattr(found, verdict)) == ["y"]
    assert all(why.startswith("is random") for why in found.undecided.values())


def test_refused_inputs_are_explained():
    model = load(parse(PLAIN))
    with pytest.raises(TypeError, match="'x' is float64, but the model takes float32"):
        tenfold.compare(model, {"x": np.ones((4, 256))})
    with pytest.raises(ValueError, match="Got: 5 Expected: 256"):
        tenfold.compare(model, {"x": np.ones((4, 5), np.float32)})


def test_the_command(tmp_path):
    onnx.save(parse(PLAIN), path := tmp_path / "a model.onnx")
    np.save(tmp_path / "x.npy", np.ones((3, 256), np.float32))
    finished = run("compare", path, "--seconds", "0.02", "--input", f"x={tmp_path / 'x.npy'}")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.startswith("Inputs: x [3, 256]")
    assert "give or take" in finished.stdout
    assert "absent.onnx" in refusal_of("compare", tmp_path / "absent.onnx")
    assert "take is for OpenVINO" in refusal_of("compare", path, "--take", "all")


def test_a_session_takes_a_model_and_providers():
    model = load(parse(PLAIN))
    made = tenfold.ort.session(model, providers=["CPUExecutionProvider"])
    assert made.get_providers() == [tenfold.ort.PROVIDER, "CPUExecutionProvider"]
    assert made.run(None, {"x": np.eye(256, dtype=np.float32)})[0].tolist() == [[1]]
    with pytest.raises(ValueError, match="no provider 'Abacus'"):
        tenfold.ort.session(model, providers=["Abacus"])
