"""A pytest plugin that runs NumPy's own tests against Tenfold's functions of the same names.

Only the test modules see the exchange, so `numpy.testing` still checks with NumPy. Objects, strings
and long doubles are no goal of Tenfold's, and go to NumPy. A test counts if it reached Tenfold.
"""

import functools
import json
import os
import types
from pathlib import Path

import numpy as np
import pytest

import tenfold

NAMES = {
    name: name for name in tenfold.__all__ if hasattr(np, name) and name not in ("vecdot", "load")
}
NAMES |= {"amin": "min", "amax": "max"}
reached = set()
outcomes = {}


def is_foreign(value):
    if isinstance(value, type | np.dtype):
        dtype = np.dtype(value)
    else:
        try:
            dtype = np.asarray(value).dtype
        except (TypeError, ValueError):
            return False
    return dtype.kind in "OSUTV" or dtype.char in "gG"


def exchanged(name):
    numpys, ours = getattr(np, name), getattr(tenfold, NAMES[name])

    @functools.wraps(numpys)
    def function(*args, **kwargs):
        arrays = [
            *args[:1],
            *(kwargs.get(key) for key in ("dtype", "out", "weights", "q", "range")),
        ]
        arrays += args[1:2] if name.endswith("ile") else []
        if any(each is not None and is_foreign(each) for each in arrays):
            return numpys(*args, **kwargs)
        reached.add(os.environ.get("PYTEST_CURRENT_TEST", "").removesuffix(" (call)"))
        return ours(*args, **kwargs)

    return function


EXCHANGED = {name: exchanged(name) for name in NAMES}


class NumPyWithTenfold(types.ModuleType):
    def __getattr__(self, name):
        return EXCHANGED[name] if name in EXCHANGED else getattr(np, name)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """The modules put functions into lists as they load, so NumPy has Tenfold's for that long."""
    if not isinstance(collector, pytest.Module):
        return (yield)
    with pytest.MonkeyPatch.context() as patch:
        for name, function in EXCHANGED.items():
            patch.setattr(np, name, function)
        module = collector.obj
    module.np = NumPyWithTenfold("numpy")
    return (yield)


def pytest_runtest_logreport(report):
    if report.when == "call" and report.nodeid in reached and not report.skipped:
        outcomes[report.nodeid] = report.passed


def pytest_sessionfinish():
    Path(os.environ["OUTCOMES"]).write_text(json.dumps(outcomes))
