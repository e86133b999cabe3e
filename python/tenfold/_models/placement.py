"""What a plugin took of a model and what it left, from the lines of JSON that it reports."""

from __future__ import annotations

import json
from typing import NamedTuple

_KEPT_AS = "_tenfold_report"


class Node(NamedTuple):
    name: str
    op_type: str


class Declined(NamedTuple):
    """A reduction that the runtime runs itself, and why."""

    name: str
    op_type: str
    reason: str


class Report(NamedTuple):
    taken: list[list[Node]]
    declined: list[Declined]


def attach(runnable: object, lines: bytes) -> None:
    report = Report([], [])
    for entry in map(json.loads, lines.splitlines()):
        if "taken" in entry:
            report.taken.append([Node(*node) for node in entry["taken"]])
        else:
            name, op_type = entry["declined"]
            report.declined.append(Declined(name, op_type, entry["reason"]))
    setattr(runnable, _KEPT_AS, report)


def attached(runnable: object) -> Report | None:
    return getattr(runnable, _KEPT_AS, None)
