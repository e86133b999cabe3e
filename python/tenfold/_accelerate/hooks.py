"""Puts a route in front of another library's function, tests it, and takes it out again."""

from __future__ import annotations

import builtins
import collections
import contextvars
import dataclasses
import functools
import inspect
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tenfold._call.settings import quietly
from tenfold._types import Array

TOO_SMALL = "the array is below the threshold"

_Result = TypeVar("_Result")
#: A result and None, or None and the original to call.
_Routed: TypeAlias = tuple[object, Callable[..., object] | None]
_Route: TypeAlias = Callable[[tuple[object, ...], dict[str, object]], _Routed]


class Declined(Exception):
    """The original is to run this call, for the reason given."""


class Record:
    def __init__(self, threshold: int) -> None:
        self.threshold = threshold
        self.taken: collections.Counter[str] = collections.Counter()
        self.passed: collections.Counter[tuple[str, str]] = collections.Counter()
        self.unhooked: dict[str, str] = {}


class State:
    """The state that all the hooks share."""

    #: The record of the innermost `accelerate()` block.
    record = Record(0)


_aside: contextvars.ContextVar[Record | None] = contextvars.ContextVar("aside", default=None)


def aside(record: Record, trial: Callable[[], _Result]) -> _Result:
    """Tenfold's own trial calls are not the user's: they count apart, and warn of nothing."""

    def run() -> _Result:
        _aside.set(record)
        with quietly(), np.errstate(all="ignore"):
            return trial()

    return contextvars.copy_context().run(run)


def _trampoline(*args, **kwargs):  # type: ignore[no-untyped-def]  # noqa: ANN002, ANN003, ANN202
    """Its code runs among another module's names, so it finds its route among its constants."""
    route: Any = "route"
    result, original = route(args, kwargs)
    return result if original is None else original(*args, **kwargs)


def _code_for(route: _Route, name: str) -> types.CodeType:
    code = _trampoline.__code__
    constants = tuple(route if each == "route" else each for each in code.co_consts)
    # `warnings` passes over the frames of a file with these two words in its name. So the
    # original's warnings still point at its caller, on whose place the filters depend.
    file = "<tenfold.accelerate, which warnings skip like importlib._bootstrap>"
    return code.replace(co_consts=constants, co_name=name, co_filename=file)


def _copy_of(function: types.FunctionType) -> types.FunctionType:
    copy = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@dataclasses.dataclass
class Hook:
    """`take` has the original's parameters, and `test` must reach it and give True."""

    name: str
    #: A module, and the attributes that lead from it to the function.
    path: tuple[str, ...]
    take: Callable[..., object]
    test: Callable[[], object]
    #: Whether the first argument must be a NumPy array of at least the threshold's size.
    starts_with_array: bool = True
    #: It must also have this many bytes for each element of the threshold.
    least_bytes: int = 0
    #: Whether the test waits for the first call. A test of xarray makes it look for Dask, and keep
    #: the answer, which is wrong if Dask is half imported.
    is_tested_late: bool = False
    #: Whether the function also serves other modules, whose calls must not come here.
    is_shared: bool = False

    _is_set: bool = False
    _is_tested: bool = False
    _undo: Callable[[], None] = lambda: None

    def modules(self) -> tuple[str, str]:
        """The library, and its module that has the function."""
        return self.path[0].partition(".")[0], self.path[0]

    def _route_to(self, original: Callable[..., object]) -> _Route:
        small, array_type, is_first = (self.name, TOO_SMALL), np.ndarray, self.starts_with_array
        trial, least_bytes, passing = _aside.get, self.least_bytes, (None, original)

        def route(args: tuple[Array, ...], kwargs: dict[str, object]) -> _Routed:
            # Whoever imported a rebound name keeps this route after its removal.
            if not self._is_set:
                return passing
            record = trial() or State.record
            if not is_first or (args and type(args[0]) is array_type):
                least = record.threshold
                if is_first and (args[0].size < least or args[0].nbytes < least * least_bytes):
                    key = small
                elif not (self._is_tested or trial() or self._passes_late_test()):
                    return passing
                else:
                    try:
                        result = self.take(record, original, *args, **kwargs)
                    except Declined as reason:
                        key = (self.name, str(reason))
                    except (TypeError, ValueError, ArithmeticError):
                        # The original has its own result for this call, or its own error.
                        key = (self.name, "Tenfold refuses these arguments")
                    else:
                        record.taken[self.name] += 1
                        return result, None
            else:
                key = (self.name, "the input is not a plain NumPy array, given by position")
            passed = record.passed
            passed[key] = passed.get(key, 0) + 1
            return passing

        return route

    def _swap_code(self, function: types.FunctionType) -> None:
        """This reaches the callers that hold the function already, those written in C too."""
        route, code = self._route_to(_copy_of(function)), function.__code__
        attributes = dict(vars(function))

        def undo() -> None:
            function.__code__, function.__dict__ = code, attributes

        self._undo = undo
        vars(function)["__signature__"] = inspect.signature(function)
        function.__code__ = _code_for(route, code.co_name)

    def _rebind(self, owner: object, name: str) -> None:
        original = getattr(owner, name)
        # NumPy's C code imports through the builtins of whichever frame called it.
        scope = {"__builtins__": builtins}
        stand_in = types.FunctionType(_code_for(self._route_to(original), name), scope)
        self._undo = functools.partial(setattr, owner, name, original)
        setattr(owner, name, functools.wraps(original)(stand_in))

    def _ways(self) -> list[Callable[[], None]]:
        module, *inner, name = self.path
        owner = functools.reduce(getattr, inner, sys.modules[module])
        function = getattr(owner, name)
        function = getattr(function, "_implementation", function)
        rebind = functools.partial(self._rebind, owner, name)
        can_swap = isinstance(function, types.FunctionType) and function.__closure__ is None
        if can_swap and not self.is_shared:
            return [functools.partial(self._swap_code, function), rebind]
        return [rebind]

    def _fault(self) -> str | None:
        record = Record(0)
        try:
            self._is_tested = bool(aside(record, self.test)) and record.taken[self.name] > 0
        except Exception as error:
            # A private function may take other arguments, in any way at all.
            return f"{type(error).__name__}: {error}"
        return None if self._is_tested else "its test gave a wrong result, or did not reach it"

    def _passes_late_test(self) -> bool:
        """It takes no lock, since the test may import. Each thread that comes early repeats it."""
        if not self.is_tested_late:
            return False
        # The test also fails if the last context ends meanwhile, which is no fault.
        if (fault := self._fault()) is not None and self._is_set:
            self.give_up(fault)
        return fault is None

    def set(self) -> None:
        """A module that is loaded again gets its hook again."""
        self.remove()
        try:
            ways = self._ways()
        except AttributeError as error:
            self.give_up(f"AttributeError: {error}")
            return
        for way in ways:
            self._is_set = True
            way()
            if self.is_tested_late or (fault := self._fault()) is None:
                return
            self.remove()
        self.give_up(str(fault))

    def remove(self) -> None:
        """It can be called again, wherever it or `set` was interrupted."""
        self._is_set = False
        self._undo()
        self._undo = lambda: None

    def give_up(self, fault: str) -> None:
        self._is_set = False
        State.record.unhooked[self.name] = fault
        message = f"Tenfold leaves {self.name} alone in this version of its library: {fault}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
