"""Sends NumPy's and xarray's reductions to Tenfold, with no change to the code that calls them.

The hooks are private to those libraries. So each is tested before it takes a call, and one that
does not hold takes none. `hooks` is the machinery, and the `*_hooks` modules say where they lie.
"""

from __future__ import annotations

import collections
import operator
import os
import threading
from typing import SupportsIndex

from tenfold._accelerate import hooks, imports, numpy_hooks, xarray_hooks
from tenfold._accelerate.scope import Scope

_lock = threading.RLock()
#: The record of each context that is open, the innermost last.
_active: dict[object, hooks.Record] = {}
#: While any context is open: all the hooks, whether or not their modules have been imported.
_hooks: list[hooks.Hook] = []

# A child must inherit neither a lock whose thread is gone, nor hooks that are half set.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class Acceleration(Scope):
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

    def _begin(self, entry: object) -> None:
        with _lock:
            hooks.State.record = _active[entry] = self._record
            if not _hooks:
                _hooks.extend([*numpy_hooks.of_numpy(), *xarray_hooks.of_xarray()])
                imports.watch({name for each in _hooks for name in each.modules()}, _on_import)

    def _end(self, entry: object) -> None:
        with _lock:
            _active.pop(entry, None)
            if _active:
                hooks.State.record = [*_active.values()][-1]
                return
            imports.stop_watching()
            for hook in reversed(_hooks):
                hook.remove()
            _hooks.clear()

    def __str__(self) -> str:
        lines = [f"{count:8} taken   {name}" for name, count in self.taken.most_common()]
        lines += [f"{n:8} passed  {name}: {why}" for (name, why), n in self.passed.most_common()]
        lines += [f"not hooked: {name}: {why}" for name, why in self.unhooked.items()]
        return "\n".join(lines) or "There were no reductions."


def _on_import(module: str) -> None:
    with _lock:
        for hook in _hooks:
            library, own = hook.modules()
            if module == own:
                hook.set()
            elif module == library and imports.is_missing(own):
                hook.give_up(f"there is no module {own}")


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
