"""Sends NumPy's and xarray's reductions to Tenfold, with no change to the code that calls them.

The hooks are private to those libraries. So each is tested when it is set, and one that does not
hold is taken out again. `hooks` is the machinery, and the other modules say where the hooks lie.
"""

from __future__ import annotations

import collections
import operator
import threading
from typing import SupportsIndex

from tenfold._accelerate import hooks, imports, numpy_hooks, xarray_hooks

#: The functions that give each library's hooks, by the module whose import makes them possible.
_LIBRARIES = {
    "numpy": numpy_hooks.of_numpy,
    "xarray": xarray_hooks.of_xarray,
    "flox.xarray": xarray_hooks.of_flox,
}
_lock = threading.RLock()
_active: list[Acceleration] = []
_set: list[hooks.Hook] = []


class Acceleration:
    """A context in which reductions go to Tenfold, and the record of what became of them."""

    #: How many calls of each function Tenfold ran.
    taken: collections.Counter[str]
    #: How many calls went to the original, for each pair of a function and a reason.
    passed: collections.Counter[tuple[str, str]]
    #: Why each hook that failed its test did so.
    unhooked: dict[str, str]

    def __init__(self, threshold: SupportsIndex) -> None:
        self._record = hooks.Record(operator.index(threshold))
        self.taken, self.passed = self._record.taken, self._record.passed
        self.unhooked = self._record.unhooked

    def __enter__(self) -> Acceleration:
        with _lock:
            _active.append(self)
            hooks.State.record = self._record
            if len(_active) == 1:
                try:
                    imports.watch(_LIBRARIES, _hook)
                except BaseException:
                    self.__exit__()
                    raise
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            _active.remove(self)
            if _active:
                hooks.State.record = _active[-1]._record
                return
            imports.stop_watching()
            while _set:
                _set.pop().remove()

    def __str__(self) -> str:
        lines = [f"{count:8} taken   {name}" for name, count in self.taken.most_common()]
        lines += [f"{n:8} passed  {name}: {why}" for (name, why), n in self.passed.most_common()]
        lines += [f"not hooked: {name}: {why}" for name, why in self.unhooked.items()]
        return "\n".join(lines) or "There were no reductions."


def _hook(module: str) -> None:
    with _lock:
        for hook in _LIBRARIES[module]() if _active else ():
            if hook.name not in (each.name for each in _set) and hook.set_and_test():
                _set.append(hook)


def accelerate(*, threshold: SupportsIndex = 16384) -> Acceleration:
    """Within `with accelerate():`, send NumPy's and xarray's reductions to Tenfold.

    It holds for all threads, and is undone on exit. A call stays with its library unless Tenfold
    would run it faster, and give the same shape and dtype. `with accelerate() as report:` gives a
    record of what was taken, which prints as a table.

    >>> with accelerate() as report:
    ...     spread = np.std(np.ones(1_000_000))
    >>> print(report)
           1 taken   numpy.std

    Parameters
    ----------
    threshold : int
        Arrays of fewer elements stay with their library. For NumPy's quickest reductions, such as
        sums, an array must also have 64 times this many bytes.
    """
    return Acceleration(threshold)
