import pytest

import tenfold


@pytest.fixture(autouse=True)
def _default_threads():
    yield
    tenfold.set_num_threads(0)
