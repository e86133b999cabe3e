"""Puts a route in front of another library's function, tests it, and takes it out again."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import importlib
import inspect
import threading
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

TOO_SMALL = "the array is below the threshold"


class Declined(Exception):
    """The original is to run this call, for the reason given."""


class Record:
    def __init__(self, threshold: int) -> None:
        self.threshold = threshold
        self.taken: collections.Counter[str] = collections.Counter()
        self.passed: collections.Counter[tuple[str, str]] = collections.Counter()
        self.unhooked: dict[str, str] = {}


class State:
    """What all the routes read."""

    #: That of the innermost context.
    record = Record(0)
    #: The records of the threads that are inside `aside`.
    asides: ClassVar[dict[int, Record]] = {}


@contextlib.contextmanager
def aside(threshold: int) -> Iterator[Record]:
    """Tenfold's own trial calls on this thread are not the user's, and count apart."""
    thread = threading.get_ident()
    outer, State.asides[thread] = State.asides.get(thread), Record(threshold)
    try:
        yield State.asides[thread]
    finally:
        del State.asides[thread]
        State.asides.update({} if outer is None else {thread: outer})


def _trampoline(*args, **kwargs):  # type: ignore[no-untyped-def]  # noqa: ANN002, ANN003, ANN202
    """Its code runs among another module's names, so it finds its route among its constants."""
    route: Any = "route"
    return route(args, kwargs)


def _copy_of(function: Any) -> Any:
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
    take: Callable[..., Any]
    test: Callable[[], Any]
    #: Whether the first argument must be a NumPy array of at least the threshold's size.
    starts_with_array: bool = True
    #: It must also have this many bytes for each element of the threshold.
    least_bytes: int = 0
    remove: Callable[[], None] = lambda: None

    def _route_to(self, original: Callable[..., Any]) -> Callable[[Any, Any], Any]:
        small, array_type, is_first = (self.name, TOO_SMALL), np.ndarray, self.starts_with_array
        asides, least_bytes = State.asides, self.least_bytes

        def route(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            record = asides.get(threading.get_ident(), State.record) if asides else State.record
            if not is_first or (args and type(args[0]) is array_type):
                least = record.threshold
                if is_first and (args[0].size < least or args[0].nbytes < least * least_bytes):
                    key = small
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
                        return result
            else:
                key = (self.name, "the input is not a plain NumPy array, given by position")
            passed = record.passed
            passed[key] = passed.get(key, 0) + 1
            return original(*args, **kwargs)

        return route

    def _swap_code(self, function: Any) -> None:
        """This reaches the callers that hold the function already, those written in C too."""
        route, code, template = self._route_to(_copy_of(function)), function.__code__, _trampoline
        constants = [route if each == "route" else each for each in template.__code__.co_consts]
        attributes = dict(vars(function))

        def remove() -> None:
            function.__code__, function.__dict__ = code, attributes

        function.__signature__ = inspect.signature(function)
        self.remove = remove
        function.__code__ = template.__code__.replace(
            co_consts=tuple(constants), co_name=code.co_name
        )

    def _rebind(self, owner: Any, name: str) -> None:
        original = getattr(owner, name)
        route = self._route_to(original)
        self.remove = functools.partial(setattr, owner, name, original)
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: route(args, kwargs)))

    def _ways(self) -> list[Callable[[], None]]:
        module, *inner, name = self.path
        owner = functools.reduce(getattr, inner, importlib.import_module(module))
        function = getattr(owner, name)
        function = getattr(function, "_implementation", function)
        rebind = functools.partial(self._rebind, owner, name)
        if isinstance(function, types.FunctionType) and function.__closure__ is None:
            return [functools.partial(self._swap_code, function), rebind]
        return [rebind]

    def _holds(self) -> bool:
        with aside(0) as record:
            return bool(self.test()) and record.taken[self.name] > 0

    def set_and_test(self) -> bool:
        why = "its test gave a wrong result, or did not reach it"
        try:
            for way in self._ways():
                way()
                if self._holds():
                    return True
                self.remove()
        except Exception as error:
            # A private name may be gone, or take other arguments, in any way at all.
            self.remove()
            why = f"{type(error).__name__}: {error}"
        State.record.unhooked[self.name] = why
        message = f"Tenfold leaves {self.name} alone in this version of its library: {why}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return False
