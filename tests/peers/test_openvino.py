"""Models that OpenVINO wrote give its results, in Tenfold and, once converted, in ONNX Runtime."""

import itertools
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

import tenfold
from models import networks
from onnx_tools import assert_close, report, run_and_convert

CORE = ov.Core()
X = np.random.default_rng(0).uniform(-4, 4, (2, 3, 4)).astype(np.float32)
AXES = [
    np.int64([]),
    np.int32(1),
    np.int8([-1]),
    np.uint8([2, 0]),
    np.int16([1, -1]),
    np.uint64([0, 1, 2]),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.xml"


def save(path, make, inputs, **options):
    ports = [
        ops.parameter([-1, *x.shape[1:]] if x.ndim > 1 else x.shape, x.dtype, name=name)
        for name, x in inputs.items()
    ]
    # A mapped file may be replaced, but not written to.
    path.with_suffix(".bin").unlink(missing_ok=True)
    ov.save_model(ov.Model(make(*ports), ports), path, **options)


def run_openvino(path, inputs):
    compiled = CORE.compile_model(path, "CPU", {"EXECUTION_MODE_HINT": "ACCURACY"})
    return list(compiled(list(inputs.values())).values())


def compare(path, inputs):
    results = run_and_convert(tenfold.load(path), inputs)
    for got, expected in zip(results, run_openvino(path, inputs), strict=True):
        assert_close(got, expected)


def check(path, make, **inputs):
    save(path, make, inputs)
    compare(path, inputs)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *itertools.product(
            ["sum", "mean", "max", "min", "prod", "l1", "l2"],
            ["float32", "float16", "int32", "int64", "int8", "uint8"],
        ),
        ("logical_and", "bool"),
        ("logical_or", "bool"),
    ],
)
def test_reductions(path, op, dtype):
    # Small enough that no result overflows, since the runtime would saturate it.
    x = np.sign(X) * (1 + (np.abs(X) > 3.5)) if op == "prod" else X
    x = x > 0 if dtype == "bool" else (np.abs(x) if dtype == "uint8" else x).astype(dtype)
    reduce = getattr(ops, f"reduce_{op}")
    check(
        path, lambda x: [reduce(x, axes, keep) for axes in AXES[1:] for keep in (False, True)], x=x
    )
    # For these, the runtime needs constant axes.
    if x.itemsize > 1 and (op != "l2" or x.dtype.kind == "f"):
        check(path, lambda x, axes: [reduce(x, axes, True)], x=x, axes=np.int32([2, 0]))
    check(path, lambda x: [reduce(x, AXES[0], False)], x=x)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_cumsum(path, dtype):
    x = (4 * X).round().astype(dtype)

    def make(x, axis=-2):
        return [
            ops.cum_sum(x, axis, *flags) for flags in itertools.product((False, True), repeat=2)
        ]

    check(path, make, x=x)
    check(path, make, x=x, axis=np.array(2, np.int32))


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8"])
@pytest.mark.parametrize("sort", ["value", "index"])
def test_top_k(path, dtype, sort):
    x = (X.round() % 3).astype(dtype)

    def make(x, k=2):
        return [
            output
            for axis, mode, index in ((1, "max", "i32"), (-1, "min", "i64"), (0, "max", "i64"))
            for output in ops.topk(x, k, axis, mode, sort, index, stable=True).outputs()
        ]

    check(path, make, x=x)
    check(path, make, x=x, k=np.array(2, np.int32))
    check(path, lambda x: ops.topk(x, 3, 1, "max", sort, stable=True).outputs(), x=x)


def f32(*values):
    return np.float32(values)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_layers_of_two_operands(path, dtype):
    names = [
        "add",
        "subtract",
        "multiply",
        "divide",
        "maximum",
        "minimum",
        "floor_mod",
        "squared_difference",
        "equal",
        "not_equal",
        "less",
        "less_equal",
        "greater",
        "greater_equal",
    ]
    check(
        path,
        lambda x, y: [getattr(ops, name)(x, y) for name in names],
        x=(X * 3).astype(dtype),
        y=np.array([-3, 2, 5, -1], dtype),
    )


def test_layers_of_one_operand(path):
    names = [
        "abs",
        "negative",
        "sign",
        "exp",
        "erf",
        "sin",
        "cos",
        "floor",
        "ceiling",
        "relu",
        "sigmoid",
        "tanh",
        "hswish",
        "hsigmoid",
        "softplus",
        "mish",
        "swish",
    ]
    check(path, lambda x: [getattr(ops, name)(x) for name in names], x=X)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: ops.log(ops.sqrt(ops.power(ops.abs(x), f32(3)))),
        lambda x: ops.select(ops.logical_not(ops.less(x, f32(0))), x, f32(0.1)),
        lambda x: ops.logical_xor(
            ops.logical_and(ops.less(x, f32(1)), X[0] > 0),
            ops.logical_or(ops.less(x, f32(0)), X[1] > 0),
        ),
        lambda x: ops.convert_like(ops.convert(x, np.int32), x),
        lambda x: ops.clamp(ops.elu(x, 0.5), -0.25, 2),
        lambda x: ops.clamp(ops.convert(x, np.int32), -1.5, 1e30),
        lambda x: ops.gelu(ops.gelu(x, "tanh"), "erf"),
        lambda x: ops.ceiling(ops.floor(ops.convert(x, np.int32))),
        lambda x: ops.unsqueeze(x, np.int32([1, 1])),
        lambda x: ops.swish(x, np.float32(0.5)),
        lambda x: ops.log_softmax(ops.softmax(x, 1), -1),
        lambda x: ops.mvn(x, np.int64([1, 2]), True, 0.1, "inside_sqrt"),
        lambda x: ops.mvn(x, np.int64([2]), True, 0.1, "outside_sqrt"),
        lambda x: ops.normalize_l2(x, np.int64([1]), 0.5, "add"),
        lambda x: ops.normalize_l2(x, np.int64([1]), 9, "max"),
        lambda x: ops.reshape(x, np.int32([0, -1]), True),
        lambda x: ops.reshape(ops.transpose(x, np.int64([2, 0, 1])), ops.shape_of(x, "i32"), False),
        lambda x: ops.squeeze(ops.unsqueeze(x, np.int32([0, -1])), np.int64(0)),
        lambda x: ops.concat([ops.split(x, np.int64(2), 2).output(1), x], -1),
        lambda x: ops.gather(x, np.int32([[2], [-3]]), np.int64(1)),
        lambda x: ops.broadcast(x, np.int64([5, 1, 1, 1]), broadcast_spec="BIDIRECTIONAL"),
        lambda x: ops.slice(x, np.int32([3]), np.int32([0]), np.int32([-2]), np.int32([2])),
        lambda x: ops.strided_slice(
            x,
            np.int64([-1, 0, 0, 2]),
            np.int64([0] * 4),
            np.int64([1, 1, 1, -1]),
            [0] * 4,
            [0, 0, 0, 1],
            [0, 1, 0, 0],
            [1, 0, 0, 0],
            [0, 0, 1, 0],
        ),
    ],
)
def test_other_layers(path, make):
    check(path, lambda x: [make(x)], x=X)


def test_float16_is_normalized_in_float32(path):
    def make(x):
        return [
            ops.normalize_l2(x, np.int64([1]), 1e-12, "add"),
            ops.mvn(x, np.int64([1]), True, 1e-9, "inside_sqrt"),
        ]

    check(path, make, x=np.float16([[0, 300, 900], [0, 0, 0]]))


def save_static(path, make, inputs):
    ports = [ops.parameter(x.shape, x.dtype, name=name) for name, x in inputs.items()]
    ov.save_model(ov.Model(make(*ports), ports), path)


def add_pre_process(path, channels, attributes=""):
    """The channels are listed backwards, so that their ids matter."""
    listed = [f'<channel id="{place}">{each}</channel>' for place, each in enumerate(channels)]
    element = f"<pre-process {attributes}>{''.join(reversed(listed))}</pre-process>"
    path.write_text(path.read_text().replace("</net>", f"{element}</net>"))


@pytest.mark.parametrize("shape", [(3, 2), (2, 3, 4), (3, 2, 2, 4), (1, 2, 3, 2, 4)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
@pytest.mark.parametrize("images", [False, True])
def test_pre_process_subtracts_the_means(path, shape, dtype, images):
    inputs = {"x": np.resize(X * 9, shape).astype(dtype)}
    save_static(path, lambda x: [ops.reduce_mean(x, np.int64([-1])), x], inputs)
    # The runtime passes over a scale.
    means = [f'<mean value="{value}"/><scale value="2"/>' for value in (100.75, -10)]
    if images:
        plane = np.resize(X.T * 20, shape[1 if len(shape) == 3 else 2 :]).astype(dtype)
        with path.with_suffix(".bin").open("ab") as weights:
            means = []
            for image in (plane, plane + 7):
                means.append(f'<mean offset="{weights.tell()}" size="{image.nbytes}"/>')
                weights.write(image.tobytes())
    add_pre_process(path, means)
    compare(path, inputs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_pre_process_saturates_bytes(path, dtype):
    inputs = {"x": np.uint8([[3, 130], [200, 250]]).view(dtype)}
    save_static(path, lambda x: [x, ops.reduce_sum(ops.convert(x, "f32"), np.int64([0]))], inputs)
    add_pre_process(path, ['<mean value="100"/>', '<mean value="10"/>'])
    compare(path, inputs)


@pytest.mark.parametrize("attributes", ["", 'reference-layer-name=" a "'])
def test_pre_process_takes_the_named_input_or_the_first_image(path, attributes):
    inputs = {"a": X, "b": X[None]}
    save_static(path, lambda a, b: [ops.subtract(a, b)], inputs)
    add_pre_process(path, ['<mean value="100"/>', '<mean value="10"/>'], attributes)
    compare(path, inputs)


@pytest.mark.parametrize("extents", [[0, -1], [0, 2, -1], [0, 0, -1], [-1, 0], [0, -1, 0]])
@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 3, 4), (2, 0, 4), (0, 3, 0)])
def test_reshape_of_an_empty_batch(path, shape, extents):
    inputs = {"x": np.resize(X, shape)}

    def make(x):
        return [ops.reshape(x, np.int64(extents), True)]

    for write in (save, save_static):
        write(path, make, inputs)
        compare(path, inputs)


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 3, 4), (2, 0, 4)])
def test_reshape_with_all_extents_at_run_time(path, shape):
    x, extents = ops.parameter([-1] * 3, name="x"), ops.parameter([2], np.int64, name="extents")
    ov.save_model(ov.Model([ops.reshape(x, extents, True)], [x, extents]), path)
    compare(path, {"x": np.resize(X, shape), "extents": np.int64([0, -1])})


def test_reshape_to_an_extent_of_zero_itself(path):
    save_static(path, lambda x: [ops.reshape(x, np.int64([0, -1]), False)], {"x": X[:0]})
    compare(path, {"x": X[:0]})


def test_squeeze_keeps_an_axis_of_another_extent(path):
    check(path, lambda x: [ops.squeeze(x, np.int64(axes)) for axes in ([1, 2], [2])], x=X[:, :1])


def test_flags_that_are_absent_or_empty(path):
    def make(x):
        centred = ops.mvn(x, np.int64([2]), True, 0.1, "inside_sqrt")
        return [ops.reduce_max(centred, np.int64([1]), True)]

    save(path, make, {"x": X})
    path.write_text(
        path.read_text().replace('normalize_variance="true"', "").replace('"true"', '""')
    )
    compare(path, {"x": X})


def test_a_flag_that_is_no_truth_is_passed_over_and_pointed_out(path):
    save(path, lambda x: [ops.reduce_max(x, np.int64([1]), True)], {"x": X})
    path.write_text(path.read_text().replace('keep_dims="true"', 'keep_dims="yes"'))
    compare(path, {"x": X})
    assert "odd_keepdims" in tenfold.load(path).inspect()


@pytest.mark.parametrize(
    "edges",
    [
        "",
        '<edge from-layer="90" from-port="2" to-layer="90" to-port="0"/>',
        '<edge from-layer="77" from-port="0" to-layer="90" to-port="1"/>',
        '<edge from-layer="0" from-port="0" to-layer="77" to-port="0"/>',
        '<edge from-layer="0" from-port="0" to-layer="90" to-port="0"/>' * 2,
    ],
)
def test_a_layer_that_leads_to_no_result_may_be_broken(path, edges):
    dead = """<layer id="90" name="dead" type="ReduceSum" version="opset1">
        <input><port id="0"/><port id="1"/></input>
        <output><port id="2" precision="FP32"/></output></layer>"""
    save(path, lambda x: [ops.reduce_max(x, np.int64([1]))], {"x": X})
    text = path.read_text().replace("</layers>", f"{dead}</layers>")
    path.write_text(text.replace("</edges>", f"{edges}</edges>"))
    compare(path, {"x": X})
    assert "dead" not in tenfold.load(path).inspect()


def test_a_constant_with_spare_bytes(path):
    save(path, lambda x: [ops.reduce_sum(x, np.int64([1]))], {"x": X})
    path.write_text(path.read_text().replace('size="8"', 'size="16"'))
    with path.with_suffix(".bin").open("ab") as weights:
        weights.write(bytes(8))
    compare(path, {"x": X})


def test_constants_are_compressed_by_default(path):
    check(path, lambda x: [ops.reduce_sum(ops.multiply(x, X), np.int64([1]))], x=X)
    assert 'element_type="f16"' in path.read_text()


def test_version_10(path):
    x = ops.parameter([ov.Dimension(1, 8), ov.Dimension(3), ov.Dimension(4)], np.float32, name="x")
    ov.serialize(
        ov.Model([ops.reduce_l1(x, np.int64([1]), name="norm")], [x]), path, version="IR_V10"
    )
    model = tenfold.load(path)
    assert model.inspect().startswith("OpenVINO IR, version 10: 1 node, 1 reduction")
    assert model.outputs[0].shape == (None, 4)
    assert model.outputs[0].name in CORE.read_model(path).output().names
    assert_close(run_and_convert(model, {"x": X})[0], run_openvino(path, {"x": X})[0])


def test_ports_have_their_tensors_names(path):
    def make(x):
        x.output(0).set_names({"a,b"})
        total = ops.reduce_sum(x, np.int64([1]))
        total.output(0).set_names({"total"})
        return [total]

    save(path, make, {"x": X})
    assert list(tenfold.load(path).run({"a,b": X})) == ["total"]


def test_a_short_bin(path):
    save(path, lambda x: [ops.add(x, X)], {"x": X})
    weights = path.with_suffix(".bin")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(
        ValueError, match=r"\(Const\): it needs 48 bytes from offset 0 .* has only 47"
    ):
        tenfold.load(path)
    with pytest.raises(ValueError, match=r"give the \.xml beside it"):
        tenfold.load(weights)


@pytest.mark.parametrize(
    ("lack", "error", "message"),
    [
        ("file", OSError, r"model\.bin, which is missing"),
        ("path", ValueError, "must be loaded from a path"),
        ("download", ValueError, "Git LFS"),
    ],
)
def test_without_its_bin_a_model_is_inspected(path, lack, error, message):
    def make(x):
        turned = ops.reshape(ops.transpose(x, np.int64([0, 2, 1])), np.int64([0, 2, -1]), True)
        return [ops.reduce_sum(turned, np.int64([1]))]

    save(path, make, {"x": X})
    path.with_suffix(".bin").unlink()
    if lack == "download":
        path.with_suffix(".bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    model = tenfold.Model.from_bytes(path.read_bytes()) if lack == "path" else tenfold.load(path)
    (found,) = report(model)["reductions"]
    assert (found["input_shape"], found["axes"]) == ([None, 2, 6], None)
    assert model.outputs[0].shape == (None, 6)
    assert "at run time" not in model.inspect()
    for attempt in (lambda: model.run({"x": X}), model.convert):
        with pytest.raises(error, match=message):
            attempt()


def test_a_reduction_in_a_branch_is_listed(path):
    def make(x, condition):
        choice, inner = (
            ops.if_op(condition.output(0)),
            [ops.parameter([-1, 3, 4]) for _ in range(2)],
        )
        results = [
            ops.result(ops.reduce_max(inner[0], np.int64([1]))),
            ops.result(ops.reduce_min(inner[1], np.int64([1]))),
        ]
        choice.set_then_body(ov.Model([results[0]], [inner[0]]))
        choice.set_else_body(ov.Model([results[1]], [inner[1]]))
        choice.set_input(x.output(0), *inner)
        return [choice.set_output(*results)]

    save(path, make, {"x": X, "condition": np.array(True)})
    found = report(tenfold.load(path))["reductions"]
    assert [(each["scope"].split("/")[1], each["op"], each["output_shape"]) for each in found] == [
        ("then_body", "max", [None, 4]),
        ("else_body", "min", [None, 4]),
    ]


@pytest.mark.parametrize("name", ["mobilenet_v3", "convnext_v2"])
def test_inspecting_a_whole_network(path, name):
    mobilenet = Path(__file__).parents[1] / "data/tflite/mobilenet_v3.tflite"
    ov.save_model(
        CORE.read_model(mobilenet if name == "mobilenet_v3" else networks.convnext_v2()), path
    )

    def shape_of(port):
        return [dim.get_length() if dim.is_static else None for dim in port.get_partial_shape()]

    def spelling_of(op):
        """The file and the runtime name this op differently."""
        return op.get_type_name().replace("Softmax", "SoftMax")

    expected = {
        op.friendly_name: (spelling_of(op), shape_of(op.input(0)), shape_of(op.output(0)))
        for op in CORE.read_model(path).get_ordered_ops()
        if op.get_type_name().startswith(("Reduce", "Softmax"))
    }
    model = tenfold.load(path)
    found = {
        each["node"]: (each["op_type"], each["input_shape"], each["output_shape"])
        for each in report(model)["reductions"]
        if each["op_type"] != "MVN"
    }
    assert found == expected
    assert len(found) >= 10
    with pytest.raises(NotImplementedError, match=r"\((Convolution|Pad)\)"):
        model.convert()
