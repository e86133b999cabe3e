"""Runs a script in a Python of its own, for what may hang or end the process."""

import subprocess
import sys
import textwrap

PRELUDE = """
import os, pickle, signal, sys, threading, time
import numpy as np, tenfold

# Reducing this would take days, so a script ends only if the call is cut short.
ENDLESS = np.broadcast_to(np.ones(2**16, np.float32), (2**36, 2**16))

def after(seconds, handler=signal.default_int_handler, every=0):
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds, every)

def is_interrupted(call, seconds=0.05):
    try:
        after(seconds)
        call()
    except KeyboardInterrupt:
        return True
    return False
"""


def check_script(script, *arguments):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
