"""A context manager whose clean-up Ctrl-C cannot skip."""

from __future__ import annotations

import io
from collections.abc import Generator
from typing import TypeVar

_Self = TypeVar("_Self", bound="Scope")


class Scope(io.IOBase):
    """Calls `_begin` and `_end`. `_end` must cope with half a beginning, and with a second call.

    A Ctrl-C during the block's last operation, such as `a @ b`, is raised on entering the next
    Python function. An `__exit__` in Python would thus not run at all. That of `IOBase` is in C and
    calls `close`, which here resumes a generator that is already inside its `try`.
    """

    def _begin(self, entry: object) -> None:
        raise NotImplementedError

    def _end(self, entry: object) -> None:
        raise NotImplementedError

    def _stay(self) -> Generator[None, None, None]:
        entry, outer_close = object(), self.close
        try:
            self._begin(entry)
            yield
        finally:
            self.close = outer_close  # type: ignore[method-assign]
            try:
                self._end(entry)
            except BaseException:
                self._end(entry)
                raise

    def __enter__(self: _Self) -> _Self:
        stay = self._stay()
        try:
            next(stay)
            self.close = stay.close  # type: ignore[method-assign]
        except BaseException:
            stay.close()
            raise
        return self
