import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(example, *arguments):
    ran = subprocess.run(
        [sys.executable, EXAMPLES / example, *arguments], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_tenfold_takes_each_reduction_of_the_climate_analysis():
    """The example itself compares the results with xarray's own."""
    output = output_of("climate.py", "--years=2", "--latitudes=8", "--rounds=1")
    assert output.endswith(
        "Taken: xarray.groupby, xarray.quantile, xarray.rolling, xarray.std, xarray.weighted\n"
    )


def test_the_compiled_classifier_learns():
    output = output_of("training.py", "--compile=aot_eager")
    assert float(re.search(r"top-1 accuracy (.*)", output)[1]) > 0.95


def test_the_analysis_of_ticks_is_that_of_pandas_and_of_polars(monkeypatch):
    assert "z-score    (389, 500)" in output_of("ticks.py")
    monkeypatch.syspath_prepend(EXAMPLES.parent / "bench")
    from libraries import ticks

    assert list(ticks.checked_calls(50_000, 40)) == ["Tenfold", "pandas", "Polars"]
