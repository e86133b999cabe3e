"""Times the engines on one case after another, each engine in a process of its own.

The engines take turns within a case, so that the machine's drift falls on all alike, and those that
wait are stopped, so that their spinning threads take no core.
"""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from axes.engines import ENGINES, LIMITS, Calls
from families import domain_engines, fused_engines, order_engines, statistic_engines, window_engines
from harness.cases import Array, Case

PEERS = (
    *fused_engines.PEERS,
    "scipy",
    "numpy_groupies",
    "pandas",
    "polars",
    "fast_histogram",
    "boost_histogram",
)
#: A peer this many times slower than the fastest is not timed again.
HOPELESS = 3


def median_seconds(call: Callable[[], Any], budget: float) -> float:
    """Calls for about `budget` seconds, after a third of that to warm the caches and threads."""
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < budget / 3:
        call()
        calls += 1
    each = (time.perf_counter() - start) / calls
    batch = math.ceil(20e-6 / each)
    samples = []
    for _ in range(max(1, round(budget / (each * batch)))):
        start = time.perf_counter()
        for _ in range(batch):
            call()
        samples.append((time.perf_counter() - start) / batch)
    return statistics.median(samples)


def best_seconds(calls: Sequence[Callable[[], Any]], rounds: int, budget: float) -> list[float]:
    """For calls in this process. They take turns, and each gets the best of its rounds' medians."""
    times = [[median_seconds(call, budget) for call in calls] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]


def _is_right(engine: str, case: Case, result: Any, expected: Array) -> bool:
    """A peer only has to be doing the same job; Tenfold has to be accurate."""
    if isinstance(result, tuple | list):
        return all(_is_right(engine, case, *pair) for pair in zip(result, expected, strict=True))
    got = np.asarray(result.double() if engine == "torch" else result, dtype=np.float64)
    tolerance = {"float16": 2e-3, "bfloat16": 2e-2}.get(case.dtype, 1e-6)
    if case.dtype == "float16":
        expected = np.where(expected < 65520, expected, np.inf)
    if engine != "tenfold":
        tolerance = max(tolerance, 1e-2)
    if "arg" in case.op:
        tolerance = 0
    # A normalized value may be near 0 by cancellation, and a median by chance. PyTorch's median is
    # the lower of the middle two, which is the same work.
    margin = tolerance if case.op in ("layer_norm", *order_engines.OPS) else 0
    if engine == "torch" and case.op.endswith("median"):
        margin = math.inf
    if isinstance(case, domain_engines.DomainCase):
        # Sums of both signs pass near 0, where a peer's float32 is far off. So is the deviation of
        # one element by a peer that subtracts, or that divides by the count less 1.
        margin = 1e-5 if engine == "tenfold" else math.inf
        got, expected = np.nan_to_num(got), np.nan_to_num(expected)
    if isinstance(case, statistic_engines.StatisticCase):
        # A peer may put an element that is near an edge in the bin beside it, or take the lower of
        # two medians.
        is_loose = case.op in ("histogram", "median_abs_deviation")
        margin = 1e-6 if engine == "tenfold" else math.inf if is_loose else 1e-2
        got, expected = np.nan_to_num(got), np.nan_to_num(expected)
    return got.shape == expected.shape and np.allclose(got, expected, tolerance, margin)


def _engines_for(case: Case) -> dict[str, Callable[[Any, Array, int], Calls]]:
    if isinstance(case, window_engines.WindowCase):
        return window_engines.ENGINES
    if isinstance(case, domain_engines.DomainCase):
        return domain_engines.ENGINES
    if isinstance(case, statistic_engines.StatisticCase):
        return statistic_engines.ENGINES
    if case.op in order_engines.OPS:
        return order_engines.ENGINES
    return fused_engines.ENGINES if case.op in fused_engines.OPS else ENGINES


class _Engine:
    """The worker's side: holds the calls that gave the right answer for the current case."""

    def __init__(self, name: str, threads: int) -> None:
        self._name, self._threads = name, threads
        self._calls: list[Callable[[], Any]] = []

    def prepare(self, case: Case, expected: Array | None) -> str | None:
        """Returns why the engine sits this case out, if it does."""
        self._calls = []
        reason = "wrong"
        try:
            for call in _engines_for(case)[self._name](case, case.stored(), self._threads):
                if expected is None or _is_right(self._name, case, call(), expected):
                    self._calls.append(call)
        except Exception as error:
            # Each peer has its own exception for a dtype or an op that it lacks.
            if self._name not in PEERS or isinstance(error, ImportError):
                raise
            reason = "n/a"
        return None if self._calls else reason

    def measure(self, budget: float) -> float:
        times = [median_seconds(call, budget) for call in self._calls]
        self._calls = [c for c, t in zip(self._calls, times, strict=True) if t < 1.5 * min(times)]
        return min(times)


def _serve(name: str, threads: int, connection: Connection) -> None:
    engine = _Engine(name, threads)
    with np.errstate(all="ignore"):
        while True:
            method, arguments = connection.recv()
            connection.send(getattr(engine, method)(*arguments))


class _Worker:
    def __init__(self, name: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(name, threads, theirs), name=name)
        self.process.start()
        theirs.close()

    def send(self, method: str, *arguments: Any) -> None:
        self._signal(signal.SIGCONT)
        self._connection.send((method, arguments))

    def receive(self) -> Any:
        answer = self._connection.recv()
        self._signal(signal.SIGSTOP)
        return answer

    def _signal(self, number: int) -> None:
        assert self.process.pid is not None
        os.kill(self.process.pid, number)


@dataclass
class Result:
    case: Case
    seconds: dict[str, float]
    #: The peers that lack the case ("n/a") or get it wrong ("wrong").
    excused: dict[str, str]

    @property
    def has_peer(self) -> bool:
        return any(peer in self.seconds for peer in PEERS)

    @property
    def fastest_peer(self) -> str:
        return min((peer for peer in PEERS if peer in self.seconds), key=self.seconds.__getitem__)

    @property
    def speedup(self) -> float:
        return self.seconds[self.fastest_peer] / self.seconds["tenfold"]

    @property
    def share(self) -> float:
        return self.seconds["ceiling"] / self.seconds["tenfold"]

    @property
    def share_of_floor(self) -> float:
        return self.seconds["floor"] / self.seconds["tenfold"]


class Harness:
    def __init__(self, workers: dict[str, _Worker]) -> None:
        self._workers = workers

    def run(self, case: Case, rounds: int, budget: float, checked: bool = True) -> Result:
        """Each engine's time is the best of its rounds' medians."""
        expected = case.expected() if checked else None
        for name, worker in self._workers.items():
            worker.send("prepare", case, None if name in LIMITS else expected)
        answers = {name: worker.receive() for name, worker in self._workers.items()}
        if answers["tenfold"]:
            raise AssertionError(f"Tenfold's result is wrong for {case}")
        result = Result(case, {}, {name: why for name, why in answers.items() if why})
        active = [name for name, why in answers.items() if not why]
        for _ in range(rounds):
            for name in active:
                self._workers[name].send("measure", budget)
                seconds = self._workers[name].receive()
                result.seconds[name] = min(seconds, result.seconds.get(name, math.inf))
            if result.has_peer:
                limit = HOPELESS * result.seconds[result.fastest_peer]
                active = [n for n in active if n not in PEERS or result.seconds[n] < limit]
        return result


@contextmanager
def started(threads: int, engines: Iterable[str] = ENGINES) -> Iterator[Harness]:
    """The workers inherit an affinity of `threads` CPUs, which is how JAX sizes its pool."""
    allowed = os.sched_getaffinity(0)
    if threads > len(allowed):
        raise SystemExit(f"{threads} threads were asked for, but there are {len(allowed)} CPUs")
    os.environ.update(OMP_NUM_THREADS=str(threads), OPENBLAS_NUM_THREADS=str(threads))
    os.sched_setaffinity(0, sorted(allowed)[-threads:])
    workers: dict[str, _Worker] = {}
    try:
        for name in engines:
            workers[name] = _Worker(name, threads)
        yield Harness(workers)
    finally:
        for worker in workers.values():
            worker.process.kill()
            worker.process.join()
        os.sched_setaffinity(0, allowed)
