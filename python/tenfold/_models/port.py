"""What a model takes and gives."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Port:
    """An input or an output of a model. None stands for what is unknown."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None
    has_default: bool = False
