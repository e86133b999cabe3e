"""An accumulator's state, as a value that never changes.

Each update makes a new state, which then replaces the old one in a single step. So whatever comes
between, be it Ctrl-C, a signal handler, another thread or a fork, finds a whole state.
"""

from __future__ import annotations

from typing import NamedTuple

from tenfold import _core
from tenfold._types import NumPyArray

#: Up to this size, copying a state costs about as little as the rest of a small update.
_ALWAYS_COPIED_BYTES = 2**16
#: This bounds the time to extend the list of recent chunks, and to replay it.
_MOST_RECENT_CHUNKS = 256


class Chunk(NamedTuple):
    values: NumPyArray
    offset: list[int] | None
    mask: NumPyArray | None
    #: As `Call.beside_a_chunk` gives them.
    other: NumPyArray | None
    weights: NumPyArray | None

    def size(self) -> int:
        return sum(each.nbytes for each in (self.values, *self[2:]) if each is not None)

    def copy(self) -> Chunk:
        beside = (None if each is None else each.copy("K") for each in self[2:])
        return Chunk(self.values.copy("K"), self.offset, *beside)


class State:
    """A base, which is an engine's accumulator that nothing changes, and the chunks since then.

    The engine changes an accumulator in place, so an update needs one of its own. Copying the base
    each time would be slow for chunks that are much smaller than it. Such chunks are copied
    instead, and one draft, which has taken them all in, is handed from each state to the next. If
    a call fails and the draft is lost, the base and the chunks make it again.
    """

    def __init__(
        self,
        base: _core.Accumulator,
        recent: tuple[Chunk, ...] = (),
        recent_bytes: int = 0,
        draft: _core.Accumulator | None = None,
    ) -> None:
        self._history = (base, recent, recent_bytes)
        # Popping from a list is atomic, so only one caller can ever get the draft.
        self._drafts = [] if draft is None else [draft]

    def _private_copy(self) -> _core.Accumulator:
        try:
            return self._drafts.pop()
        except IndexError:
            base, recent, _ = self._history
        copy = base.copy()
        for chunk in recent:
            copy.update(*chunk, False)
        return copy

    def read(self) -> _core.Accumulator:
        """An engine's accumulator with every chunk so far, which the caller must not change."""
        if self._history[1]:
            self._history = (self._private_copy(), (), 0)
        return self._history[0]

    def updated(self, chunk: Chunk) -> tuple[State, list[int]]:
        """The state after one more chunk, and its result's shape with the reduced axes kept."""
        base, recent, recent_bytes = self._history
        recent_bytes += chunk.size()
        # The chunks that are held never take more than a quarter of the base's memory.
        room = base.state_bytes() // 4 if base.state_bytes() > _ALWAYS_COPIED_BYTES else 0
        holds_chunk = recent_bytes < room and len(recent) < _MOST_RECENT_CHUNKS
        if holds_chunk:
            chunk = chunk.copy()
        draft = self._private_copy()
        draft.update(*chunk, False)
        state = State(base, (*recent, chunk), recent_bytes, draft) if holds_chunk else State(draft)
        return state, draft.result_extents()

    def merged(self, other: State) -> State:
        theirs = other.read()
        draft = self._private_copy()
        draft.merge(theirs)
        return State(draft)

    def listed_axes(self) -> list[int]:
        return self._history[0].listed_axes()

    def op(self) -> str:
        return self._history[0].op()

    def size(self) -> int:
        base, _, recent_bytes = self._history
        return base.state_bytes() * (1 + len(self._drafts)) + recent_bytes
