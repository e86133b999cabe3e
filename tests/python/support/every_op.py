"""Calls every op of the table, in every domain that it allows, on the same small data.

A new row is covered here without being named: its arguments follow from what the row declares.
"""

import functools
import itertools
import warnings
from typing import NamedTuple

import numpy as np
import pytest

import tenfold
from tenfold._call.ops import OPS, Op

SHAPE = (12, 5)
#: Group 2 has no element, and group 3 has one. So do the second and the third segment.
LABELS = np.array([0, 1, 0, 4, 1, -1, 0, 3, 4, 1, 0, 4])
OFFSETS = np.array([1, 5, 5, 6, 12])
#: Some are equal, and there is a gap longer than any window.
KEYS = np.array([0, 1, 1, 2, 4, 5, 5, 5, 6, 20, 21, 23])
_rng = np.random.default_rng(29)
NUMBERS = _rng.integers(-40, 90, SHAPE)
SECOND = _rng.integers(1, 9, SHAPE)
#: Column 0 has no gap, column 1 is all gaps, and column 2 has just one element.
GAPS = _rng.random(SHAPE) < 0.3
GAPS[:, 0], GAPS[:, 1], GAPS[:, 2] = False, True, np.arange(SHAPE[0]) != 7

#: With weights of at least 2, a set lacks a result only if it has no element.
WEIGHTS = _rng.integers(2, 7, SHAPE)

DOMAINS = {
    "axes": [{"axis": 0}, {"axis": 1}],
    "groups": [{"size": 6}, {"size": 6, "fill_value": 1}],
    "segments": [{}, {"min_count": 2}],
    "windows": [
        {"min_count": 2},
        {"min_count": 1, "center": True, "fill_value": 1},
        {"min_count": 2, "by": KEYS},
        {"min_count": 1, "groups": abs(LABELS)},
        {"min_count": 1, "by": KEYS, "center": True, "groups": abs(LABELS), "fill_value": 1},
    ],
    "prefixes": [{}, {"reverse": True}, {"reverse": True, "groups": abs(LABELS)}],
    "boxes": [{"min_count": 2}],
    "blocks": [{"boundary": "pad"}, {"boundary": "trim", "min_count": 3}],
    "decays": [
        {"min_count": 2, "alpha": 0.3},
        {"min_count": 2, "halflife": 3, "by": KEYS, "groups": abs(LABELS), "ignore_na": True},
    ],
}


def function_of(op):
    """The parts of a fit have no function of their own."""
    if hasattr(tenfold, op.name):
        return getattr(tenfold, op.name)
    pair = next(each for each in OPS.values() if op.name in each.parts and each is not op)
    return lambda *args, **options: function_of(pair)(*args, **options)[pair.parts.index(op.name)]


class Case(NamedTuple):
    op: Op
    domain: str
    arguments: dict
    is_weighted: bool = False

    def __call__(self, x, convert=np.asarray, **more):
        """`convert` gives the second operand the container of the first."""
        op, options = self.op, {**self.arguments, **more}
        options |= {"q": [0.3, 0.5]} if "q" in op.options else {}
        options |= {"ddof": 1} if "correction" in op.options else {}
        options |= {"k": 1} if op.family == "top_k" else {}
        options |= {"weights": convert(SECOND)} if op.second == "weights" else {}
        options |= {"weights": convert(WEIGHTS)} if self.is_weighted else {}
        if self.domain == "axes":
            if "where" in options and "initial" in op.options and len(op.parts) == 1:
                # NumPy's functions want it with a mask, even where no set is wholly hidden.
                options |= {"initial": 10**6 * (op.plain == "min") - 999} if op.is_extreme else {}
            partners = [convert(SECOND)] if op.second == "partner" else []
            return function_of(op)(x, *partners, **options)
        options |= {"other": convert(SECOND)} if op.second == "partner" else {}
        function, *sets = {
            "groups": (tenfold.grouped, LABELS),
            "segments": (tenfold.segmented, OFFSETS),
            "windows": (tenfold.moving, 3),
            "prefixes": (tenfold.cumulative,),
            "boxes": (tenfold.moving, (3, 1)),
            "blocks": (tenfold.blocks, 5),
            "decays": (tenfold.ewm,),
        }[self.domain]
        return function(op.name, x, *sets, axis=(0, 1) if self.domain == "boxes" else 0, **options)

    def sets(self, series):
        """The places of each set of one series, written out plainly."""
        places = np.arange(len(series))
        if self.domain == "groups":
            return [places[each == LABELS] for each in range(self.arguments["size"])]
        if self.domain == "segments":
            return [places[a:b] for a, b in itertools.pairwise(OFFSETS)]
        if self.domain == "blocks":
            return [places[i : i + 5] for i in (0, 5, 10)][
                : 2 + (self.arguments["boundary"] == "pad")
            ]
        groups = self.arguments.get("groups", 0 * places)
        return [self._within(places[groups == groups[i]], i) for i in places]

    def _within(self, own, place):
        """The set at one place, among the places of its own group."""
        is_centred = self.arguments.get("center", False)
        if self.domain in ("prefixes", "decays"):
            return own[own >= place] if self.arguments.get("reverse") else own[own <= place]
        if "by" in self.arguments:
            gaps = KEYS[place] - KEYS[own]
            return own[abs(gaps) < 1.5] if is_centred else own[(own <= place) & (gaps < 3)]
        end = np.searchsorted(own, place) + 1 + is_centred
        return own[max(end - 3, 0) : end]

    def counts(self, kept):
        if self.domain == "axes":
            return kept.sum(self.arguments["axis"])
        return np.array([kept[each].sum(0) for each in self.sets(kept)])


def may_have_weights(op):
    return "weights" in op.options and op.second != "weights" and op.family != "quantiles"


def cases(is_wanted=lambda op: True):
    return pytest.mark.parametrize(
        "case",
        [
            pytest.param(
                Case(op, domain, arguments, weighs),
                id=f"{op.name}-{domain}-{number}{'-weighted' * weighs}",
            )
            for op in OPS.values()
            # A histogram has arguments and an axis of its own. test_histograms.py has its cases.
            if op.family != "histogram"
            for weighs in (False, True)[: 1 + may_have_weights(op)]
            for domain in DOMAINS
            for number, arguments in enumerate(DOMAINS[domain])
            if domain in op.domains and is_wanted(op) and not (weighs and domain == "decays")
        ],
    )


def outcome(compute, to_numpy=lambda result: result):
    """A list of the results, or else the kind of error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            found = compute()
            return [to_numpy(each) for each in (found if isinstance(found, tuple) else [found])]
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        return type(error)


def assert_same(found, expected):
    """The same error, or the same dtypes, the same missing results and the same values."""
    if isinstance(found, type) or isinstance(expected, type):
        assert found is expected
        return
    for own, wanted in zip(found, expected, strict=True):
        assert (own.dtype, own.shape) == (wanted.dtype, wanted.shape)
        is_missing = np.ma.getmaskarray(wanted)
        np.testing.assert_array_equal(np.ma.getmaskarray(own), is_missing)
        compare = np.testing.assert_array_equal
        if own.dtype.kind == "f":
            bound = 64 * np.finfo(own.dtype).eps
            compare = functools.partial(np.testing.assert_allclose, rtol=bound, atol=bound)
        compare(np.asarray(own)[~is_missing], np.asarray(wanted)[~is_missing])


def plain_inputs():
    """Each with the options of a call on it."""
    yield NUMBERS, {}
    yield NUMBERS.astype(np.int16), {"where": ~GAPS}
    yield np.where(GAPS, np.nan, NUMBERS), {}
    yield (
        np.where(GAPS & (NUMBERS > 50), np.nan, NUMBERS).astype(np.float32),
        {"where": ~GAPS.T.reshape(SHAPE)},
    )
