import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import exact
import tenfold

DATA = np.random.default_rng(2).normal(size=(1500, 700))


def run_python(script, **variables):
    environment = {**os.environ, **variables}
    command = [sys.executable, "-c", f"import numpy, os, tenfold\n{script}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("op", exact.OPS)
def test_same_bits_at_any_thread_count(op):
    for axis in (None, 0, 1):
        results = set()
        for threads in (1, 2, 3, 8):
            tenfold.set_num_threads(threads)
            results.add(getattr(tenfold, op)(DATA, axis).tobytes())
        assert len(results) == 1


def test_settings():
    default = tenfold.get_num_threads()
    tenfold.set_num_threads(5)
    assert tenfold.get_num_threads() == 5
    tenfold.set_num_threads(0)
    assert tenfold.get_num_threads() == default
    for unfit in (-1, 5000, 2**70):
        with pytest.raises(ValueError, match="from 1 to 1024"):
            tenfold.set_num_threads(unfit)


def test_environment_variables():
    show = "print(tenfold.get_num_threads())"
    assert run_python(show, TENFOLD_NUM_THREADS="7").stdout == "7\n"
    assert "TENFOLD_NUM_THREADS is 'many'" in run_python(show, TENFOLD_NUM_THREADS="many").stderr
    assert "TENFOLD_ISA is 'mmx'" in run_python("tenfold.sum([1])", TENFOLD_ISA="mmx").stderr


def test_concurrent_callers():
    expected = [tenfold.l2(DATA, i % 2).tobytes() for i in range(64)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda i: tenfold.l2(DATA, i % 2).tobytes(), range(64))) == expected


def test_the_gil_is_released():
    """With forced switches turned off, the waiting thread only runs if a reduction lets it."""
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    other.start()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(tenfold.logsumexp(DATA) and ran for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_use_after_fork():
    script = """
tenfold.set_num_threads(4)
x = numpy.ones(2_000_000)
assert tenfold.sum(x) == x.size
if os.fork() == 0:
    os._exit(0 if tenfold.sum(x) == x.size else 1)
assert os.wait()[1] == 0 and tenfold.sum(x) == x.size
"""
    finished = run_python(script)
    assert finished.returncode == 0, finished.stderr
