"""Runs the tests that NumPy and xarray install, against Tenfold and inside `accelerate`.

docs/reference/numpy-differences.md gives the reason for each difference that is listed here.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import xarray

NUMPY_FILES = [
    Path(numpy.__file__).parent / name
    for name in (
        "lib/tests/test_nanfunctions.py",
        "lib/tests/test_function_base.py",
        "lib/tests/test_histograms.py",
        "_core/tests/test_numeric.py",
        "_core/tests/test_multiarray.py",
        "_core/tests/test_datetime.py",
        "matrixlib/tests/test_interaction.py",
        "matrixlib/tests/test_defmatrix.py",
    )
]
NUMPY_TESTS = (
    "nanfunctions or matrixlib or test_datetime or count_nonzero or TestAny or TestAll or "
    "TestAverage or TestAmax or TestAmin or TestCum or TestProd or TestPercentile or TestQuantile "
    "or TestMedian or TestNonarrayArgs or TestStdVar or TestArgm or TestMinMax or TestStats "
    "or TestBincount or (TestHistogram and not TestHistogramdd)"
)
XARRAY_FILES = [
    Path(xarray.__file__).parent / f"tests/test_{name}.py"
    for name in (
        "rolling",
        "groupby",
        "weighted",
        "duck_array_ops",
        "dataarray",
        "dataset",
        "computation",
        "coarsen",
    )
]
# Dask's arrays are passed on, and their tests take minutes.
XARRAY_TESTS = (
    "(rolling or groupby or weighted or reduce or quantile or min_count or cumsum or cumprod "
    "or cov or corr or coarsen) and not dask and not rechunk"
)
ONE_WARNING = "TestNanFunctions_Median::test_allnans"
#: The plugin, the files, the choice of tests, and those whose failure is meant.
SUITES = {
    "functions": (
        "as_numpy",
        NUMPY_FILES,
        NUMPY_TESTS,
        {
            ONE_WARNING,
            "TestMedian::test_empty",
            "TestMedian::test_subclass",
            "TestAverage::test_weight_and_input_dims_different",
            "TestQuantile::test_inf_zeroes_err",
            "test_memmap_takes_fast_route",
            "test_average_matrix",
            "TestBincount::test_with_incorrect_minlength",
            "TestBincount::test_error_not_1d",
            "TestHistogram::test_arr_weights_mismatch",
        },
    ),
    "accelerated numpy": ("accelerated", NUMPY_FILES, NUMPY_TESTS, {ONE_WARNING}),
    "accelerated xarray": ("accelerated", XARRAY_FILES, XARRAY_TESTS, set()),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """All start at once, each in a folder of its own, away from this project's settings."""
    started = {}
    for name, (plugin, files, chosen, _) in SUITES.items():
        folder = tmp_path_factory.mktemp(plugin)
        (folder / "pytest.ini").touch()
        command = [sys.executable, "-m", "pytest", "-q", "-c", "pytest.ini", "--tb=short"]
        command += ["-p", plugin, "-m", "not slow", "-k", chosen, "--disable-warnings", *files]
        paths = filter(None, [str(Path(__file__).parent / "suites"), os.environ.get("PYTHONPATH")])
        added = {"PYTHONPATH": os.pathsep.join(paths), "OUTCOMES": "outcomes.json"}
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=folder, env=os.environ | added, stdout=log)
        started[name] = process, folder
    yield started
    for process, _ in started.values():
        process.kill()
        process.wait()


@pytest.mark.parametrize("name", SUITES)
def test_only_the_listed_differences_fail(name, runs):
    process, folder = runs[name]
    process.wait(timeout=1200)
    outcomes = json.loads((folder / "outcomes.json").read_text())
    failed = [test for test, passed in outcomes.items() if not passed]
    print(f"{name}: {len(outcomes) - len(failed)} of {len(outcomes)} pass")
    unlisted = {test.split("::", 1)[-1].split("[")[0] for test in failed} - SUITES[name][3]
    assert not unlisted, (folder / "log").read_text()[-20000:]
    assert len(outcomes) > 1000
    assert len(failed) <= 0.02 * len(outcomes)
