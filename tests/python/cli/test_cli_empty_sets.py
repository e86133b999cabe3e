"""`tenfold reduce` gives no minimum or maximum of nothing, unless `--initial` supplies one."""

import json

import numpy as np
import pytest

from command import output_of, refusal_of

X = np.arange(6).reshape(2, 3)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("ops", ["min", "nanmax", "sum,max"])
def test_an_empty_array(ops):
    np.save("x.npy", X[:0])
    assert "--initial" in refusal_of("reduce", ops, "x.npy")
    assert output_of("reduce", ops, "x.npy", "--initial", "7").endswith("7\n")
    assert output_of("reduce", ops, "x.npy", "--axis", "1").endswith("[]\n")


@pytest.mark.parametrize("mask", [False, True, [True, False, True], [[True], [False]], X % 2 == 0])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_mask_in_shards(mask, axis):
    np.save("0.npy", X[:1])
    np.save("1.npy", X[1:])
    np.save("mask.npy", mask)
    command = ["reduce", "max", "0.npy", "1.npy", f"--axis={axis}", "--where=mask.npy"]
    expected = X.max(axis, where=mask, initial=-1).tolist()
    assert json.loads(output_of(*command, "--initial=-1")) == expected
    if -1 in expected:
        assert "--initial" in refusal_of(*command)
    else:
        assert json.loads(output_of(*command)) == expected


def test_a_nan_form_gives_nan_for_a_hidden_set():
    np.save("x.npy", [1.0])
    np.save("mask.npy", False)
    assert output_of("reduce", "nanmax", "x.npy", "--where=mask.npy") == "nan\n"
