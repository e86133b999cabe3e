"""`tenfold reduce` with a mask, weights or a mean gives the bits that Python's functions give."""

import resource
import warnings
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import exact
import tenfold
from command import output_of, refusal_of, run

RANDOM = np.random.default_rng(5)
X = RANDOM.normal(3, 1, (40, 6, 70)).astype(np.float32)
GAPPY = np.where(RANDOM.random(X.shape) < 0.1, np.float32(np.nan), X)
MASK = RANDOM.random(X.shape) < 0.8
WEIGHTS = RANDOM.random(X.shape)

# The second has an empty shard, and one with fewer rows than the tests' k.
cuts = pytest.mark.parametrize("cuts", [[], [1, 1, 25]], ids=["whole", "shards"])
axes = pytest.mark.parametrize("axis", [None, 0, -1, (2, 0)], ids=str)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(x, cuts=()):
    shards = np.split(x, cuts) if cuts else [x]
    for i, shard in enumerate(shards):
        np.save(f"{i}.npy", shard)
    return [f"{i}.npy" for i in range(len(shards))]


def flags_for(keywords):
    for name, value in keywords.items():
        if isinstance(value, np.ndarray):
            np.save(name, value)
            yield f"--{name}={name}.npy"
        elif name == "sorted":
            yield "--unsorted"
        elif value is True:
            yield f"--{name}"
        elif value is not None:
            yield f"--{name}=" + ",".join(map(str, np.atleast_1d(value)))


def assert_gives(expected, op, x, cuts, keywords, **options):
    results = [
        np.asarray(each) for each in (expected if isinstance(expected, tuple) else [expected])
    ]
    paths = [f"out{i}.npy" for i in range(len(results))]
    outputs = [f"--output={path}" for path in paths]
    finished = run("reduce", op, *saved(x, cuts), *flags_for(keywords), *outputs, **options)
    assert (finished.returncode, finished.stderr) == (0, "")
    for path, result in zip(paths, results, strict=True):
        got = np.load(path)
        if op.endswith("average") and cuts:
            # Shards are accumulated, so the two may each be off by the bound, in other ways.
            bound = 2.0**-48 * (np.nanmax(np.abs(x)) + 2 * np.abs(result)) + np.spacing(
                np.abs(result)
            )
            assert (got.dtype, got.shape) == (result.dtype, result.shape)
            assert np.all((np.abs(got - result) <= bound) | (np.isnan(got) & np.isnan(result)))
            continue
        np.testing.assert_array_equal(got, result, strict=True)
        assert (np.signbit(got) == np.signbit(result))[got == got].all()


def assert_as_python(op, x, cuts=(), **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        expected = getattr(tenfold, op)(x, **keywords)
    assert_gives(expected, op, x, cuts, keywords)


@pytest.mark.parametrize("op", [*exact.OPS, "nanvar", "count", "max_argmax", "average"])
def test_every_op_takes_a_mask(op):
    more = {"initial": 3} if op in ("min", "max") else {}
    assert_as_python(op, X, axis=2, where=MASK, **more)


@cuts
@pytest.mark.parametrize("op", ["sum", "nanargmax", "nanmedian"])
@pytest.mark.parametrize(
    "mask",
    [MASK, np.asfortranarray(MASK), MASK[0, 0], MASK[:, :1, :1], np.array(True)],
    ids=["full", "fortran", "last", "first", "scalar"],
)
def test_a_mask_broadcasts_to_the_joined_shards(op, mask, cuts):
    x = X if op == "sum" else GAPPY
    assert_as_python(op, x, cuts, where=mask)
    assert_as_python(op, x, cuts, axis=(0, 2), where=mask, keepdims=True)
    if op != "nanargmax":
        assert_as_python(op, x, cuts, axis=1, where=mask)


@pytest.mark.parametrize("op", ["sum", "var", "logsumexp"])
def test_masked_shards_give_what_an_accumulator_does(op):
    x = X.astype(np.float64) / 3
    accumulator = tenfold.Accumulator(op, 0)
    for shard, mask in zip(np.split(x, [7]), np.split(MASK, [7]), strict=True):
        accumulator.update(shard, where=mask)
    assert_gives(accumulator.result(), op, x, [7], {"axis": 0, "where": MASK})


@cuts
@pytest.mark.parametrize("op", ["sum", "nansum", "prod", "nanprod"])
def test_the_initial_of_a_sum_or_a_product(op, cuts):
    whole = (9 * X).astype(np.int8)
    assert_as_python(op, GAPPY, cuts, axis=1, where=MASK, initial=0.1)
    assert_as_python(op, whole, cuts, axis=0, initial=-(2**62) - 1, dtype="int64")
    assert_as_python(op, np.sign(whole), cuts, axis=0, initial=-7)
    assert_as_python(op, whole, cuts, axis=2, initial=-3, dtype="int8")
    assert_as_python(op, whole[:0], initial=5, dtype="uint16")
    assert "0.5" in refusal_of("reduce", op, *saved(whole, cuts), "--initial", "0.5")


def test_a_list_of_ops_shares_the_mask():
    keywords = {"axis": 2, "where": MASK, "ddof": 1}
    expected = tuple(tenfold.summarize(X, ["mean", "std", "count"], **keywords).values())
    assert_gives(expected, "mean,std,count", X, [], keywords)


def test_a_maximum_of_hidden_elements_is_refused():
    np.save("none.npy", False)
    assert "--initial" in refusal_of("reduce", "max", *saved(X), "--where", "none.npy")
    assert "argmax" in refusal_of("reduce", "argmax", *saved(X), "--where", "none.npy")


@cuts
@axes
@pytest.mark.parametrize(("op", "x"), [("average", X), ("nanaverage", GAPPY)], ids=["plain", "nan"])
def test_weighted_means(op, x, axis, cuts):
    assert_as_python(op, x, cuts, axis=axis, weights=WEIGHTS)
    assert_as_python(op, x, cuts, axis=axis, weights=WEIGHTS, where=MASK, returned=True)
    assert_as_python(op, x, cuts, axis=axis, returned=True, keepdims=True)
    assert_as_python(op, x, axis=axis, dtype="float64")


@cuts
@pytest.mark.parametrize(
    ("axis", "weights"),
    [
        (0, WEIGHTS[:, 0, 0]),
        (-2, np.arange(6, dtype=">i2")),
        ((2, 0), WEIGHTS[:, 0].T),
        (1, WEIGHTS[0].astype(np.float16)),
        (None, WEIGHTS[:, :1]),
        (0, np.array(2.5)),
    ],
    ids=["first", "middle", "turned", "trailing", "unit", "scalar"],
)
def test_weights_lie_as_in_python(axis, weights, cuts):
    assert_as_python("average", X, cuts, axis=axis, weights=weights)
    assert_as_python("average", (9 * X).astype(np.int8), cuts, axis=axis, weights=weights)
    assert_as_python("quantile", X, cuts, q=0.3, axis=axis, weights=weights, method="inverted_cdf")


def test_a_vector_of_weights_follows_the_axis_of_a_square():
    assert_as_python("average", X[:6, :, 0], axis=0, weights=np.arange(6.0))


@cuts
@axes
def test_weighted_percentiles(axis, cuts):
    keywords = {"axis": axis, "weights": WEIGHTS, "where": MASK, "method": "inverted_cdf"}
    assert_as_python("nanpercentile", GAPPY, cuts, q=[10, 75], **keywords)


@cuts
@pytest.mark.parametrize("axis", [0, 2])
def test_top_k(axis, cuts):
    assert_as_python("top_k", X.round(), cuts, k=3, axis=axis, where=MASK)
    assert_as_python("top_k", X.round(1), cuts, k=3, axis=axis, sorted=False)


@cuts
@axes
@pytest.mark.parametrize(("op", "x"), [("var", X), ("nanstd", GAPPY)], ids=["var", "nanstd"])
def test_a_given_mean(op, x, axis, cuts):
    # So far from zero, a rounded mean gives another variance than the one before rounding.
    x = x + 10_000
    own = tenfold.nanmean(x, axis, keepdims=True, where=MASK)
    nearly_own = own.copy()
    nearly_own.flat[-1] += 1
    for mean in (own, nearly_own, np.array(10_000)):
        assert_as_python(op, x, cuts, axis=axis, mean=mean, where=MASK, ddof=1)
    assert_as_python(op, np.asfortranarray(x), axis=axis, mean=own + 1, dtype="float64")


@pytest.mark.parametrize("op", ["std", "nanvar"])
def test_a_given_mean_with_too_few_elements(op):
    assert_as_python(op, X[:2], axis=0, mean=np.array(1.0), where=MASK[:2], ddof=1)
    assert_as_python(op, X[:0], axis=0, mean=X[:1])
    assert_as_python(op, np.array(3), mean=np.array(1))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("order_of_mask", "CF")
@pytest.mark.parametrize("shape", [(30, 20), (300, 2000)], ids=str)
def test_the_last_bits_in_each_layout(order, order_of_mask, shape):
    random = np.random.default_rng(0)
    x, weights, chance = random.random((3, *shape))
    x = np.asarray(np.where(x < 0.05, np.nan, x), order=order)
    keywords = {"axis": 0, "where": np.asarray(chance < 0.9, order=order_of_mask)}
    assert_as_python("nanvar", x, mean=np.array(1.5), **keywords)
    for each in (x, x > 0.5):
        assert_as_python("nanaverage", each, weights=weights, returned=True, **keywords)


def test_long_shards_need_little_memory():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    x = RANDOM.random(9_000_000)
    mask, weights = x > 0.1, x[::-1].astype(np.float32)
    for op, keywords in {
        "count": {"where": mask},
        "nanaverage": {"where": mask, "weights": weights, "returned": True},
        "nanvar": {"mean": np.array(0.5)},
        "quantile": {"q": 0.3, "where": mask, "weights": weights, "method": "inverted_cdf"},
        "top_k": {"k": 2, "where": ~mask},
    }.items():
        expected = getattr(tenfold, op)(x, **keywords)
        keywords["threads"] = 2
        assert_gives(expected, op, x, [1000, 5_000_000], keywords, preexec_fn=limit_memory)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    arguments = ("reduce", "var", "0.npy", "1.npy", "--mean=mean.npy")
    refusal = refusal_of(*arguments, preexec_fn=limit_file_size)
    assert "the 2 shards, joined" in refusal
    assert "room for a temporary file" in refusal


@pytest.mark.parametrize("path", ["all.npz", "all.safetensors"])
def test_operands_are_named_inside_a_file(path):
    tensors = {"x": np.float32([1, 2, 9]), "w": np.float32([3, 1, 5]), "m": np.arange(3) < 2}
    np.savez_compressed("all.npz", **tensors)
    save_file(tensors, "all.safetensors")
    given = (path, "--tensor", "x", "--where", path, "--where-tensor", "m")
    printed = output_of(
        "reduce", "average", *given, "--weights", path, "--weights-tensor", "w", "--returned"
    )
    assert printed == "average: 1.25\nsum_of_weights: 4\n"
    assert output_of("reduce", "var", *given, "--mean", path, "--mean-tensor", "w") == "2.5\n"
    assert "--weights-tensor NAME" in refusal_of("reduce", "average", *given, "--weights", path)


@pytest.mark.parametrize(
    ("arguments", "operand", "cause"),
    [
        ("sum --where", WEIGHTS, "side.npy: a mask must be bool, not float64"),
        ("sum --where", MASK[:20], "side.npy: the mask"),
        ("median --where", MASK[None], "side.npy: the mask"),
        ("var --mean", X[:, 0], "side.npy: the mean"),
        ("average --weights", WEIGHTS[0, 0], "side.npy: weights of shape [70] need --axis"),
        ("average --axis 0 --weights", WEIGHTS[0, 0], "side.npy: weights of shape [70] need"),
        ("average --axis 0 --weights", WEIGHTS[:, 0], "side.npy: the array of weights"),
        ("average --axis 7 --weights", WEIGHTS[0, 0], "0.npy: axis 7"),
        ("average --weights", WEIGHTS + 1j, "side.npy: "),
        ("average --weights", 0 * WEIGHTS, "add to zero"),
        ("average --dtype int8 --weights", WEIGHTS, "cannot give int8"),
        ("quantile -q 0.5 --method inverted_cdf --weights", -WEIGHTS, "negative"),
        ("top_k -k 1 --axis 0 --output more.npy --where", np.array(False), "mask"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_operand_that_does_not_fit(arguments, operand, cause):
    np.save("side.npy", operand)
    op, *options = arguments.split()
    assert cause in refusal_of("reduce", op, *saved(X, [20]), *options, "side.npy", "-o", "out.npy")
    assert sorted(path.name for path in Path().iterdir()) == ["0.npy", "1.npy", "side.npy"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("mean --weights side.npy", "only average"),
        ("median --weights side.npy", "only average"),
        ("quantile -q 0.5 --weights side.npy", "--method inverted_cdf"),
        ("sum --mean side.npy", "only var"),
        ("mean_var --mean side.npy", "only var"),
        ("var,std --mean side.npy", "not in a list"),
        ("mean --returned", "only average"),
        ("average --returned -o a.npy", "give -o twice"),
        ("average,sum", "cannot share a reading"),
        ("median --unsorted", "only top_k"),
        ("sum --where-tensor m", "requires --where"),
        ("sum --ddof 1", "only the variances"),
        ("var --ddof 1 --correction 1", "--correction"),
        ("var --ddof nan --mean side.npy", "finite"),
        ("sum --where side.npy -o ./side.npy", "which --where reads"),
        ("average --weights side.npy -o link.npy", "which --weights reads"),
        ("var --mean link.npy -o side.npy", "which --mean reads"),
    ],
)
def test_bad_usage(arguments, cause):
    np.save("side.npy", MASK)
    Path("link.npy").symlink_to("side.npy")
    op, *options = arguments.split()
    finished = run("reduce", op, *saved(X), *options)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert cause in finished.stderr
    assert np.array_equal(np.load("side.npy"), MASK)
