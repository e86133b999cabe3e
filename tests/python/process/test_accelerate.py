import inspect
import subprocess
import sys
import warnings

import numpy as np
import pytest
import xarray as xr
import xarray.computation.nanops
import xarray.computation.weighted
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
        (lambda x: np.cumsum(x)[-1], "running totals of integers"),
        (lambda x: np.nancumprod(x.reshape(64, 4) > 0, 0)[-1, 1], "running totals of integers"),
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
    with (
        pytest.warns(RuntimeWarning, match="Tenfold leaves xarray") as caught,
        tenfold.accelerate(threshold=0) as report,
    ):
        found = [xr.computation.nanops.nancumprod(np.array([2.0, 3])).tolist() for _ in "ab"]
    assert (found, len(caught)) == ([[2, 6]] * 2, 2)
    assert set(report.unhooked) == {"xarray.weighted", "xarray.cumprod"}
    assert "xarray.cumprod" not in report.taken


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


def test_no_hook_runs_xarray_while_it_is_imported(tmp_path):
    """Dask 2025.5 imports xarray half way through its own import, and xarray then looks for it."""
    (tmp_path / "script.py").write_text(
        "import sys, xarray, xarray.computation.rolling, xarray.computation.weighted\n"
        "print(sorted(each for each in sys.modules if each.startswith(('xarray', 'dask'))))\n"
        "print(xarray.namedarray.pycompat._cached_duck_array_modules)\n"
    )
    plain, hooked = (
        subprocess.check_output([sys.executable, *way, tmp_path / "script.py"])
        for way in ((), ("-m", "tenfold"))
    )
    assert hooked == plain


def test_the_filters_of_warnings_are_never_touched():
    """They are the process's, so a change for one call is a race with every other thread."""
    check_script("""
        import warnings, xarray
        weighted = xarray.DataArray([1.0, 2]).weighted(xarray.DataArray([1.0, 1]))
        filters, before, changes = warnings.filters, list(warnings.filters), []
        def look(frame, event, _):
            is_ours = frame.f_globals.get("__name__", "").startswith("tenfold")
            if is_ours and any(each[1] is None for each in warnings.filters if each not in before):
                changes.append(frame.f_code)
        sys.setprofile(look)
        with tenfold.accelerate(threshold=0) as report:
            np.median(np.ones(3, "i2")), weighted.mean()
        sys.setprofile(None)
        assert {"numpy.median", "xarray.weighted"} <= set(report.taken)
        assert not changes, changes[0]
    """)


def test_a_child_can_enter_whenever_it_was_forked():
    check_script("""
        def toggle():
            while True:
                with tenfold.accelerate():
                    pass
        threading.Thread(target=toggle, daemon=True).start()
        for _ in range(5):
            time.sleep(0.02)
            if (pid := os.fork()) == 0:
                signal.alarm(60)
                with tenfold.accelerate(threshold=0) as report:
                    np.std([1.0] * np.ones(3))
                os._exit(report.taken != {"numpy.std": 1})
            assert os.waitpid(pid, 0)[1] == 0
        os._exit(0)
    """)


def test_ctrl_c_at_any_call_leaves_no_hook():
    """Python raises KeyboardInterrupt on entering a function, so each entry is tried in turn."""
    check_script("""
        import random
        def state():
            function = np.nansum._implementation
            return np.sum, np.max, function.__code__, dict(vars(function)), list(sys.meta_path)
        def interrupted_at(last):
            calls = 0
            def count(frame, event, _):
                nonlocal calls
                code = frame.f_code
                # A tracer's error, unlike a signal's, does not reach a generator's own handlers.
                calls += "_accelerate" in code.co_filename and code.co_name != "_stay"
                if calls == last:
                    raise KeyboardInterrupt
            sys.settrace(count)
            try:
                with tenfold.accelerate():
                    pass
            except KeyboardInterrupt:
                pass
            sys.settrace(None)
            return calls
        before, _, total = state(), interrupted_at(-1), interrupted_at(-1)
        some = random.Random(1).sample(range(1, total), 40)
        for last in [*range(1, 5), *some, *range(total - 130, total, 5)]:
            interrupted_at(last)
            assert state() == before, last
    """)


def test_ctrl_c_in_the_blocks_last_operation_leaves_no_hook():
    check_script("""
        import _thread
        class Interrupting:
            # An operator written in C, after which Python does not look for signals.
            __neg__ = staticmethod(_thread.interrupt_main)
        operand = Interrupting()
        try:
            with tenfold.accelerate(threshold=0) as report:
                -operand
        except KeyboardInterrupt:
            np.std(np.ones(3))
            sys.exit(bool(report.taken))
        sys.exit("not interrupted")
    """)


def outcome_of(call):
    """The result or the error, and each warning with the place that it names."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = repr(call())
        except FloatingPointError as error:
            result = str(error)
    return result, [(str(each.message), each.filename, each.lineno) for each in caught]


@pytest.mark.parametrize("modes", [{}, {"all": "raise"}, {"all": "warn"}, {"all": "ignore"}])
@pytest.mark.parametrize(
    "call",
    [
        lambda: np.sum(np.full(4, 3e38, np.float32)),
        lambda: np.ones(70000, np.float16).sum(),
        lambda: np.cumsum([1e308, 1e308, -1e308] * np.ones(3)),
        lambda: np.nansum(np.array([np.inf, np.nan, -np.inf])),
        lambda: np.std(np.array([np.inf, 1])),
        lambda: np.average(np.array([0.0, 1]), weights=np.array([np.inf, 1])),
        lambda: np.var(np.array([1.0, 2]), ddof=2),
        lambda: np.nanvar(np.array([1, 1]), ddof=2),
        lambda: np.mean(np.ones(2), where=np.zeros(2, bool)),
        lambda: np.prod(np.array([1e-200, 1e-200])),
        lambda: np.nanmean(np.array([[np.nan, 1]]), 0),
        lambda: np.nanmax(np.array([[np.nan, np.inf]]), 0),
        lambda: np.nanmean([np.nan]),
        lambda: np.nanmin(np.ones(2), initial=np.nan),
        lambda: np.prod(np.arange(1, 26)),
        lambda: np.prod(np.arange(1, 26, dtype=np.uint8)),
        lambda: np.sum(np.full(3, 2**62)),
        lambda: np.cumsum(np.full(3, 2**62)),
    ],
)
def test_errors_warnings_and_wrapping_are_numpys(call, modes):
    with np.errstate(**modes):
        with tenfold.accelerate(threshold=0):
            found = outcome_of(call)
        assert found == outcome_of(call)


def test_a_nan_in_the_input_is_no_reason_to_pass_a_call_on():
    with tenfold.accelerate(threshold=0) as report:
        assert np.isnan(np.mean(np.array([1, np.nan])))
    assert report.taken == {"numpy.mean": 1}


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.sum(x, 1),
        lambda x: np.sum(x, 1, where=np.ones(x.shape, bool)),
        lambda x: np.average(x, 0, np.ones(x.shape)),
        lambda x: np.argmax(x, 2),
        lambda x: np.cumsum(x, 1),
        lambda x: np.median(x, 0),
        lambda x: np.nanmedian(x, 0),
        lambda x: np.nanmedian(np.repeat(x.T, 300, -1).T, 0),
        lambda x: np.quantile(x, [0.2, 0.7], (1, 3)),
        lambda x: np.nanquantile(x, [0.2, 0.7], 1),
    ],
)
def test_results_are_laid_out_as_numpys(call, order):
    x = np.random.default_rng(1).random((3, 4, 2, 5)).transpose(order)
    with tenfold.accelerate(threshold=0) as report:
        found = call(x)
    assert report.taken
    assert found.strides == call(x).strides
    np.testing.assert_allclose(found, call(x))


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


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("histogram", lambda x: np.histogram(x)),
        ("histogram", lambda x: np.histogram(x.astype("f4"), 7, (-1, 1), True)),
        ("histogram", lambda x: np.histogram(x, [-1, 0, 3], weights=np.round(x * 8))),
        ("bincount", lambda x: [np.bincount((x * x).astype(int).ravel(), minlength=40)]),
        ("bincount", lambda x: [np.bincount(x.ravel() > 0, np.round(x.ravel()))]),
    ],
)
def test_histograms_are_numpys(name, call):
    x = np.random.default_rng(0).normal(size=(200, 300))
    expected = call(x)
    with tenfold.accelerate(threshold=0) as report:
        found = call(x)
    assert report.taken[f"numpy.{name}"] == 1
    for own, right in zip(found, expected, strict=True):
        np.testing.assert_array_equal(own, right, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("cov", lambda cube, series: xr.cov(cube, series, "time")),
        ("cov", lambda cube, series: xr.cov(cube, cube.T * 2, ddof=0)),
        ("cov", lambda cube, series: xr.corr(series, cube, dim=["time"])),
        (
            "cov",
            lambda cube, series: xr.corr(cube, series, "time", weights=abs(series).drop_attrs()),
        ),
        ("weighted.var", lambda cube, series: cube.weighted(abs(series)).std("time")),
    ],
)
def test_xarrays_pairs_and_weighted_spreads(name, call, dtype):
    values = np.random.default_rng(0).normal(size=(5, 40, 6)).astype(dtype)
    values[values > 1.5] = np.nan
    coords = {"time": np.arange(40), "y": np.arange(5) * 2, "height": 2}
    cube = xr.DataArray(values, coords, ("y", "time", "x"), "heat", {"units": "K", "from": "a"})
    series = np.sin(cube.time).astype(dtype).assign_attrs(units="1", kind="index")
    expected = call(cube, series)
    with tenfold.accelerate(threshold=0) as report:
        found = call(cube, series)
    assert report.taken[f"xarray.{name}"] == 1
    xr.testing.assert_allclose(found, expected, atol=1e-6)
    xr.testing.assert_identical(found.copy(data=expected.data), expected)
    assert found.dtype == expected.dtype
