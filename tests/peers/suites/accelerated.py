"""A pytest plugin that runs another library's tests inside `accelerate`, with no threshold.

A test counts if Tenfold took one of its calls.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import tenfold

acceleration = tenfold.accelerate(threshold=0)
outcomes = {}


def pytest_collection_finish():
    acceleration.__enter__()


def pytest_runtest_setup():
    # Some tests draw unseeded numbers and demand equal bits of a grouped mean and a plain one.
    np.random.seed(0)  # noqa: NPY002


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if call.when == "call" and acceleration.taken and not report.skipped:
        outcomes[report.nodeid] = report.passed
    acceleration.taken.clear()
    return report


def pytest_sessionfinish():
    acceleration.__exit__()
    outcomes.update(dict.fromkeys(acceleration.unhooked, False))
    Path(os.environ["OUTCOMES"]).write_text(json.dumps(outcomes))
