import os

import pytest

import tenfold

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def _default_threads():
    yield
    tenfold.set_num_threads(0)
