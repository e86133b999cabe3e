"""The command's statistics of two series, deviations and histograms, whole and in shards."""

import numpy as np
import pytest

import tenfold
from command import output_of, refusal_of, run

RNG = np.random.default_rng(1)
X, Y, TIME = RNG.normal(size=(9, 4)), RNG.normal(size=(9, 4)), np.arange(9.0)
LEVELS = RNG.integers(0, 5, (9, 4))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in {"x": X, "y": Y, "time": TIME, "levels": LEVELS}.items():
        for suffix, part in {"": array, "0": array[:4], "1": array[4:]}.items():
            np.save(f"{name}{suffix}.npy", part)


@pytest.mark.parametrize("shards", [[""], ["0", "1"]])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("covariance x --other y.npy", lambda a: [tenfold.covariance(X, Y, a)]),
        ("covariance x --other y.npy --ddof 0", lambda a: [tenfold.covariance(X, Y, a, ddof=0)]),
        ("linear_fit x --other y.npy", lambda a: tenfold.linear_fit(X, Y, a)),
        ("linear_fit x --x y.npy", lambda a: tenfold.linear_fit(Y, X, a)),
        ("vecdot x --other y.npy", lambda a: [tenfold.vecdot(X, Y, a)]),
        ("mean_var x --weights levels.npy", lambda a: tenfold.mean_var(X, a, weights=LEVELS)),
        (
            "median_abs_deviation x --scale 2",
            lambda a: [tenfold.median_abs_deviation(X, a, scale=2)],
        ),
        ("histogram x --bins 4", lambda a: tenfold.histogram(X, 4, axis=a)),
        ("histogram x --range=-1,1", lambda a: tenfold.histogram(X, 10, (-1, 1), axis=a)[:1]),
        (
            "histogram x --edges=-1,0,2.5 --weights y.npy",
            lambda a: tenfold.histogram(X, [-1, 0, 2.5], weights=Y, axis=a),
        ),
        ("bincount levels --minlength 7", lambda a: [tenfold.bincount(LEVELS, None, 7, axis=a)]),
    ],
)
def test_the_command_gives_what_python_does(command, expected, axis, shards):
    (op, name, *options), right = command.split(), expected(axis)
    outputs = [f"-oout{i}.npy" for i in range(len(right))]
    output_of(
        "reduce", op, *(f"{name}{e}.npy" for e in shards), *options, f"--axis={axis}", *outputs
    )
    for i, each in enumerate(right):
        np.testing.assert_allclose(np.load(f"out{i}.npy"), each, rtol=1e-12, strict=True)


def test_a_series_lies_along_the_axis():
    output_of(
        "reduce", "slope", "x0.npy", "x1.npy", "--x", "time.npy", "--axis", "0", "-o", "out.npy"
    )
    np.testing.assert_allclose(np.load("out.npy"), np.polyfit(TIME, X, 1)[0])


def test_a_printed_histogram_shows_its_edges():
    printed = output_of("reduce", "histogram", "time.npy", "--bins", "2")
    assert [line.split(":")[0] for line in printed.splitlines()] == ["counts", "edges"]


def test_refusals():
    assert "monotonically" in refusal_of("reduce", "histogram", "x.npy", "--edges", "1,0")
    assert "not finite" in refusal_of("reduce", "histogram", "x.npy", "--range", "0,inf")
    assert "too many" in refusal_of("reduce", "histogram", "x.npy", "--bins", str(10**13))
    assert "integers" in refusal_of("reduce", "bincount", "x.npy")
    assert "negative" in refusal_of("reduce", "var", "x.npy", "--weights", "y.npy")
    for command in ("correlation x.npy", "sum x.npy --other y.npy", "sum x.npy --bins 3"):
        assert run("reduce", *command.split()).returncode == 2
