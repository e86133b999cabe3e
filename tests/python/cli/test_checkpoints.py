"""`tenfold describe` on whole checkpoints: folders, `--check` and `--against`."""

import argparse
import json
import random
import resource
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import tenfold
from command import output_of, refusal_of, run

NAN, INF = np.nan, np.inf


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names_in(source):
    return [each["name"] for each in tenfold.describe(source)["tensors"]]


def difference(a, b):
    (found,) = tenfold.describe(a, against=b)["tensors"]
    return found["max_abs_diff"], found["relative_l2"]


def test_a_folder_is_its_index_and_the_files_that_the_index_leaves_out():
    Path("run").mkdir()
    save_file({"a": np.int8([1]), "b": np.int8([9])}, "run/1.safetensors")
    save_file({"b": np.int8([2])}, "run/2.safetensors")
    save_file({"c": np.int8([3])}, "run/adapter.safetensors")
    places = {"a": "./1.safetensors", "b": "2.safetensors"}
    Path("run/model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    for other in ("config.json", "training_args.bin", "._1.safetensors"):
        Path("run", other).write_text("{}")
    for path in ("run", "run/", "./run/."):
        found = tenfold.describe(path)["tensors"]
        assert [(each["name"], each["max"]) for each in found] == [("a", 1), ("b", 2), ("c", 3)]
    assert output_of("reduce", "sum", "run", "--tensor", "b") == "2\n"
    assert "no .safetensors, .npz or .npy file" in refusal_of("describe", ".")


@pytest.mark.parametrize(
    ("odd", "summary"),
    [
        (np.float16([1, NAN]), "2 tensors: 1 with NaN"),
        (np.float32([-INF]), "2 tensors: 0 with NaN, 1 with an infinity"),
        (np.ones(2, complex), "2 tensors: 0 with NaN, 1 not read"),
    ],
)
def test_check_fails_for_what_is_not_known_to_be_finite(odd, summary):
    np.savez("a.npz", good=[1.0], odd=odd)
    table = output_of("describe", "a.npz")
    assert table.splitlines()[-1] == summary
    checked = run("describe", "a.npz", "--check")
    assert (checked.returncode, checked.stdout) == (1, table)
    assert f"first at 'odd'; {summary}" in checked.stderr
    assert run("describe", "a.npz", "--check", "--json").returncode == 1
    assert output_of("describe", "a.npz", "--check", "--match", "good")
    for source in ("a.npz", {"good": [1.0], "odd": odd}):
        with pytest.raises(ValueError, match=f"first at 'odd'; {summary}"):
            tenfold.describe(source, check=True)


def test_an_odd_value_is_listed_and_the_rest_go_on():
    saved = {
        "rng": random.Random(0).getstate(),
        "ema": [np.ones((2, 2)), np.float32([1, 2])],
        "groups": [{"lr": 0.1, "params": [0, 1]}],
        "seed": 2**100,
        "best": None,
        "args": argparse.Namespace(lr=0.1, dtype=np.dtype("f4")),
    }
    assert names_in(saved) == ["rng", "ema.0", "ema.1", "groups", "seed", "best", "args"]
    assert tenfold.describe(saved, check=True) == tenfold.describe(saved)
    for hidden in (object(), [{"lr": NAN}], [np.ones(1), np.float32([1, NAN])]):
        with pytest.raises(ValueError, match="first at 'hidden"):
            tenfold.describe(saved | {"hidden": hidden}, check=True)


def test_a_mapping_that_holds_itself():
    saved = {}
    saved["self"] = saved
    with pytest.raises(ValueError, match="holds itself"):
        tenfold.describe(saved)


def test_a_name_fits_itself():
    assert tenfold.describe({"b[0]": [1], "c": [2]}, match="b[0]")["tensors"][0]["max"] == 1


def test_against_pairs_by_name():
    old = {"w": np.float32([3, 4]), "same": np.int8([1]), "grown": np.ones(2), "gone": np.ones(1)}
    new = {"w": np.float16([3, 6]), "same": np.int8([1]), "grown": np.ones(3), "new": np.ones(1)}
    save_file(old, "old.safetensors")
    np.savez("new.npz", **new)
    printed = json.loads(output_of("describe", "new.npz", "--against", "old.safetensors", "--json"))
    assert printed == tenfold.describe("new.npz", against="old.safetensors")
    assert printed == tenfold.describe("new.npz", against=old)
    for found in (printed, tenfold.describe(new, against="old.safetensors")):
        gaps = [
            [each.get(key, "-") for key in ("max_abs_diff", "relative_l2")]
            for each in found["tensors"]
        ]
        assert gaps == [[2, 0.4], [0, 0], [None, None], ["-", "-"]]
        assert (found["only_here"], found["only_in_other"]) == (["new"], ["gone"])
    assert tenfold.describe(new, against=old, match="w")["only_in_other"] == []
    lines = output_of("describe", "new.npz", "--against", "old.safetensors").splitlines()
    assert [line.split()[-2:] for line in lines[:2]] == [
        ["max_abs_diff", "relative_l2"],
        ["2", "0.4"],
    ]
    assert lines[3].endswith("not compared: the other has shape [2]")
    assert lines[5:7] == ["not in old.safetensors: new", "only in old.safetensors: gone"]


def test_files_without_names_pair_by_their_own():
    for folder, value in (("new", 5), ("old", 1)):
        Path(folder).mkdir()
        np.save(f"{folder}/w.npy", [value])
        np.save(f"{folder}/{folder}.npy", [-value])
    found = tenfold.describe("new", against="old")
    assert (found["tensors"][1]["max_abs_diff"], found["only_here"]) == (4, ["new.npy"])
    assert difference("new/new.npy", "old/w.npy") == difference([-5], "old/w.npy") == (6, 6)
    assert difference({"w": [3]}, [1]) == (2, 2)


def test_a_name_that_the_other_has_twice_is_not_guessed():
    Path("old").mkdir()
    np.savez("old/a.npz", w=[1])
    np.savez("old/b.npz", w=[2])
    np.savez("b.npz", w=[2])
    assert difference("b.npz", "old") == (0, 0)
    with pytest.raises(ValueError, match="several of the other tensors are named 'w'"):
        difference({"w": [2]}, "old")


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([NAN, INF, 2], [NAN, INF, 4], (2, 0.5)),
        ([NAN, 1], [1, 1], (None, None)),
        ([INF], [-INF], (None, None)),
        ([1], [0], (1, None)),
        ([0], [0], (0, 0)),
        ([], [], (0, 0)),
        (np.int64([2**62 + 1]), np.uint64([2**62]), (1, 2.0**-62)),
        (np.int64([2**62 + 1]), [2.0**62], (1, 2.0**-62)),
        ([2.0**1022] * 16, [2.0**1023] * 16, (2.0**1022, pytest.approx(0.5, rel=1e-15))),
        ([2.0**-1073], [2.0**-1074], (2.0**-1074, 1)),
        (np.ma.array([1, 2], mask=[1, 0]), np.ma.array([2, 1], mask=[0, 1]), (None, None)),
    ],
)
def test_hard_differences(a, b, expected):
    assert difference(a, b) == expected


def test_differences_across_dtypes_and_layouts():
    b = np.random.default_rng(0).normal(size=(300, 7, 50)).astype(np.float32)
    a = b.astype(ml_dtypes.bfloat16)
    gaps = a.astype(float) - b
    squares = [sum(Fraction(x) ** 2 for x in each.ravel().tolist()) for each in (gaps, b)]
    assert difference(a, np.asfortranarray(b.astype(">f4"))) == (
        abs(gaps).max(),
        pytest.approx(float(squares[0] / squares[1]) ** 0.5, rel=1e-14),
    )


def test_tensors_larger_than_the_heap():
    x = np.zeros(2**24, np.float32)
    np.save("old.npy", x)
    x[-1] = 3
    np.save("new.npy", x)

    def limit_heap():
        resource.setrlimit(resource.RLIMIT_DATA, (48 << 20, 48 << 20))

    options = ("--against", "old.npy", "--check", "--json", "--threads", "1")
    ended = run("describe", "new.npy", *options, preexec_fn=limit_heap)
    assert json.loads(ended.stdout)["tensors"][0]["max_abs_diff"] == 3
