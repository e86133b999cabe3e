"""PyTorch's OpenMP library pins the main thread, which must not confine Tenfold."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import json, os, pathlib
os.sched_setaffinity(0, {cpus})
import {imports}
torch.ones(1_000_000).exp().sum()
pinned = os.sched_getaffinity(0)
default = tenfold.get_num_threads()
tenfold.set_num_threads(3)
tenfold.sum(torch.ones(4_000_000))
threads = pathlib.Path("/proc/self/task").iterdir()
workers = [int(thread.name) for thread in threads if (thread / "comm").read_text() == "tenfold\\n"]
assert os.sched_getaffinity(0) == pinned
placed = [sorted(os.sched_getaffinity(worker)) for worker in workers]
print(json.dumps([len(pinned), default, placed]))
"""


@pytest.mark.parametrize(
    ("imports", "count"), [("torch, tenfold", 2), ("tenfold, torch", 2), ("torch, tenfold", 1)]
)
def test_the_process_keeps_the_cpus_that_it_started_with(imports, count):
    cpus = sorted(os.sched_getaffinity(0))[-count:]
    environment = {
        **os.environ,
        "OMP_PROC_BIND": "true",
        "OMP_PLACES": "threads",
        "TENFOLD_NUM_THREADS": "",
    }
    command = [sys.executable, "-c", SCRIPT.format(cpus=cpus, imports=imports)]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == [1, len(cpus), [cpus, cpus]]
