"""Calls of every family, each of which must treat an 8-bit float as the float32 of its value."""

import ml_dtypes
import numpy as np

import tenfold

NAMES = ["float8_e4m3fn", "float8_e5m2"]
MASK = np.arange(6) != 2
FOLDS = [
    *("sum", "mean", "prod", "min", "max", "argmin", "argmax", "all", "any", "l1", "l2", "linf"),
    *("logsumexp", "var", "std", "count", "count_nonzero", "mean_var", "min_max", "max_argmax"),
    *("nansum", "nanmean", "nanmax", "nanargmin", "nanstd", "median", "nanmedian"),
    *("softmax", "log_softmax", "layer_norm", "rms_norm", "l2_normalize", "cumsum", "nancumprod"),
]
CALLS = {name: lambda x, name=name: getattr(tenfold, name)(x, axis=1) for name in FOLDS} | {
    "scalar": tenfold.nansum,
    "mask": lambda x: tenfold.mean(x, 1, where=MASK),
    "dtype": lambda x: tenfold.sum(x, 0, dtype="float16"),
    "initial term": lambda x: tenfold.sum(x, 0, initial=0.1),
    "initial extreme": lambda x: tenfold.nanmax(x, 0, initial=0.1),
    "quantiles": lambda x: tenfold.nanquantile(x, np.float32([0.1, 0.6]), 0),
    "picked": lambda x: tenfold.percentile(x, 30, 1, method="lower"),
    "top": lambda x: tuple(tenfold.top_k(x, 2)),
    "summary": lambda x: tuple(tenfold.summarize(x, ["mean", "std", "min", "argmax"], 1).values()),
    "dot": lambda x: tenfold.vecdot(x, x),
    "distance to a number": lambda x: tenfold.squared_distance(x, 0.1),
    "weights": lambda x: tenfold.nanaverage(x[:2], 1, weights=x[3:5], returned=True),
    "affine": lambda x: tenfold.layer_norm(x, weight=x[3], bias=x[4]),
    "groups": lambda x: tenfold.grouped("nanmin", x, [0, 2, 0, 2, 0]),
    "segments": lambda x: tenfold.segmented("median", x, [0, 2, 5]),
    "windows": lambda x: tenfold.moving("max", x, 3),
    "prefixes": lambda x: tenfold.cumulative("var", x),
}


def sample(name):
    x = np.random.default_rng(0).normal(0, 3, (5, 6))
    x[0, 1], x[1, 3] = np.nan, 0
    return x.astype(getattr(ml_dtypes, name))


def check_alike(call, narrow, wide):
    found, expected = CALLS[call](narrow), CALLS[call](wide)
    pairs = zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
    for ours, theirs in pairs:
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=1e-6)
