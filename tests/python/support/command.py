import os
import subprocess
import sys
import sysconfig
from pathlib import Path

# TENFOLD_TEST_PROGRAM names another build of the command, which saves installing it after a change.
PROGRAM = Path(
    os.environ.get("TENFOLD_TEST_PROGRAM") or Path(sysconfig.get_path("scripts")) / "tenfold"
).absolute()


def run(*arguments, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(
        [PROGRAM, *arguments], stderr=subprocess.PIPE, text=True, timeout=600, **options
    )


def output_of(*arguments):
    finished = run(*arguments)
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


def refusal_of(*arguments, **options):
    """The one line that the command gives for bad input."""
    finished = run(*arguments, **options)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert len(finished.stderr.splitlines()) == 1
    return finished.stderr


def run_in_little_memory(code, path, megabytes):
    """What Python code prints when its heap may grow only so much. Mapped files do not count."""
    script = f"""
import re, resource, sys, numpy as np, tenfold
tenfold.set_num_threads(1)
path = sys.argv[1]
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + ({megabytes} << 20), -1))
{code}"""
    finished = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout
