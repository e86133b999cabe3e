import inspect
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from numpy import sum as imported_earlier

import tenfold
from child import check_script

#: NumPy's own sum of its columns stops growing at 2**24.
LOSSY = np.float32([[2**24] * 2, [1] * 2, [1] * 2])
X = xr.DataArray(
    np.where(np.eye(6, 4), np.nan, np.arange(24.0).reshape(6, 4) ** 2),
    {"kind": ("t", list("abaabc"))},
    ("t", "s"),
    "x",
    {"units": "m"},
)


def test_functions_and_methods_are_taken_and_given_back():
    calls = [
        lambda: LOSSY.sum(0),
        lambda: np.sum(LOSSY, 0),
        lambda: imported_earlier(LOSSY, axis=0),
        lambda: np.nansum(LOSSY, 0),
    ]
    signature = inspect.signature(np.sum)
    with tenfold.accelerate(threshold=0) as report:
        found = [int(call()[0]) for call in calls]
        assert inspect.signature(np.sum) == signature
    assert found == [2**24 + 2] * 4
    assert [int(call()[0]) for call in calls] == [2**24] * 4
    assert report.taken == {"numpy.ndarray.sum": 1, "numpy.sum": 2, "numpy.nansum": 1}
    assert report.unhooked == {}


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x: np.sum(x[:2]), "below the threshold"),
        (lambda x: np.sum(x, dtype=np.float32), "dtype"),
        (lambda x: np.sum(x, out=np.zeros(())), "out"),
        (lambda x: np.sum(x.tolist()), "not a plain NumPy array"),
        (lambda x: np.sum(a=x), "by position"),
        (lambda x: np.sum(x.astype(object)), "the dtype is object"),
        (lambda x: np.sum(x, initial=0.5), "refuses"),
        (lambda x: np.any(x > 0), "first bool"),
        (lambda x: np.var(np.float32(x), mean=np.array([3.5])), "another type"),
        (lambda x: np.quantile(x, np.float32(0.29), method="lower"), "narrow dtype"),
    ],
)
def test_what_is_passed_on_says_why(call, reason):
    x = np.arange(256)
    with tenfold.accelerate(threshold=4) as report:
        found = call(x)
    assert (found, type(found)) == (call(x), type(call(x)))
    assert not report.taken
    assert reason in str(report)


def test_errors_are_numpys_and_undo_the_hooks():
    with pytest.raises(TypeError, match="unexpected keyword"), tenfold.accelerate(threshold=0):
        np.nanmax(LOSSY, last=True)
    assert LOSSY.sum(0)[0] == 2**24


def test_contexts_nest():
    with tenfold.accelerate(threshold=0) as outer:
        with tenfold.accelerate() as inner:
            LOSSY.mean()
        LOSSY.mean()
    assert (outer.taken, inner.taken, len(inner.passed)) == ({"numpy.mean": 1}, {}, 1)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("xarray.mean", lambda: X.mean("t")),
        ("xarray.sum", lambda: X.sum("t", min_count=6)),
        ("xarray.quantile", lambda: X.astype("f4").quantile([0.2, 0.7], "t")),
        ("xarray.count", lambda: X.count()),
        ("xarray.rolling", lambda: X.rolling(t=4, center=True, min_periods=2).std()),
        ("xarray.rolling", lambda: X.to_dataset().rolling(s=2).max().x),
        ("xarray.weighted", lambda: X.weighted(xr.DataArray([1.0, 2, 3, 0], dims="s")).mean("s")),
        ("xarray.max", lambda: X.groupby("kind").max()),
    ],
)
def test_xarray(name, call):
    with xr.set_options(use_flox=False, use_numbagg=False):
        with tenfold.accelerate(threshold=0) as report:
            found = call()
        expected = call()
    assert (report.unhooked, name in report.taken) == ({}, True)
    assert (found.dtype, found.name, found.attrs) == (expected.dtype, expected.name, expected.attrs)
    xr.testing.assert_allclose(found, expected)


def test_a_hook_that_does_not_hold_is_left_alone(monkeypatch):
    monkeypatch.delattr(xr.computation.weighted.Weighted, "_weighted_mean")
    monkeypatch.setattr(xr.DataArray, "cumprod", lambda self, dim: self)
    before = xr.computation.nanops.nancumprod.__code__, xr.computation.nanops.nancumprod
    with (
        pytest.warns(RuntimeWarning, match="Tenfold leaves xarray"),
        tenfold.accelerate() as report,
    ):
        assert (
            xr.computation.nanops.nancumprod.__code__,
            xr.computation.nanops.nancumprod,
        ) == before
    assert set(report.unhooked) == {"xarray.weighted", "xarray.cumprod"}


def test_a_name_is_rebound_if_its_code_is_never_run(monkeypatch):
    """NumPy 2.6 goes from C to the ufunc, past the function's Python."""

    class Shortcut:
        _implementation = staticmethod(lambda a, axis=None: None)

        def __call__(self, a, axis=None):
            return np.add.reduce(a, axis)

    monkeypatch.setattr(np, "sum", Shortcut())
    with tenfold.accelerate(threshold=0):
        assert np.sum(LOSSY, 0)[0] == 2**24 + 2
    assert type(np.sum) is Shortcut


def test_importing_hooks_nothing_and_loads_no_other_library():
    check_script("""
        assert np.float32([[2**24] * 2, [1] * 2, [1] * 2]).sum(0)[0] == 2**24
        with tenfold.accelerate():
            assert not {"xarray", "pandas", "torch", "dask"} & set(sys.modules)
    """)


def test_a_script_is_run_as_it_is(tmp_path):
    (tmp_path / "beside.py").write_text("import xarray\n")
    (tmp_path / "script.py").write_text(
        "import sys\nfrom beside import xarray\n"
        "print(__name__, sys.argv[1:], float(xarray.DataArray([1.0, 2]).mean()))\nsys.exit(3)\n"
    )
    command = [
        sys.executable,
        "-m",
        "tenfold",
        "--report",
        "--threshold",
        "0",
        tmp_path / "script.py",
        "--report",
    ]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (3, "__main__ ['--report'] 1.5\n")
    assert "1 taken   xarray.mean" in ran.stderr
