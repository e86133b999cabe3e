import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnx_tools import as_array, build, load, node_cases, parse, session

LAYERS = {
    *("Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "MaxPool", "AveragePool", "LpPool"),
    *("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm", "Gather", "GatherND", "GatherElements"),
    *("Concat", "Split", "Slice", "Pad", "TopK", "Tile", "Expand", "Reshape", "Upsample"),
    *("LSTM", "GRU", "RNN", "GridSample"),
    *("DepthToSpace", "SpaceToDepth", "GroupNormalization", "LayerNormalization", "Gelu", "Range"),
}


def with_constant_inputs(case):
    """The case's model with no declared output, and all but its first input made constant."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    for output in graph.output:
        output.ClearField("type")
    first = 0 if graph.node[0].op_type == "Range" else 1
    for port, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[first:]:
        if port.type.HasField("tensor_type"):
            graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
            graph.input.remove(port)
    return model


def test_onnx_node_cases_are_never_wrong_and_layers_are_known():
    wrong, unknown, known = [], [], 0
    for case in node_cases().values():
        ports = load(with_constant_inputs(case)).outputs
        for port, value in zip(ports, case.data_sets[0][1], strict=True):
            if not isinstance(value, np.ndarray | np.generic | onnx.TensorProto):
                continue
            real = as_array(value)
            told = real.shape if port.shape is None else port.shape
            pairs = itertools.zip_longest(told, real.shape, fillvalue=-1)
            if port.dtype not in (None, real.dtype.name) or any(
                a not in (None, b) for a, b in pairs
            ):
                wrong.append((case.name, port))
            known += port.shape == real.shape
            if (
                port.shape != real.shape
                and {node.op_type for node in case.model.graph.node} <= LAYERS
            ):
                unknown.append(case.name)
    assert (wrong, unknown) == ([], [])
    assert known > 1800


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool", "Conv", "ConvTranspose"])
def test_windows_agree_with_onnx_runtime(op_type):
    random = np.random.default_rng(0)
    for _ in range(60):
        x = np.zeros((1, 2, *random.integers(7, 12, 2)), np.float32)
        kernel = random.integers(2, 4, 2).tolist()
        attributes = {"kernel_shape": kernel, "strides": random.integers(1, 3, 2).tolist()}
        if random.random() < 0.3:
            attributes["auto_pad"] = random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        else:
            attributes["pads"] = random.integers(0, 2, 4).tolist()
            attributes["dilations"] = random.integers(1, 3, 2).tolist()
            attributes["ceil_mode"] = int(random.integers(2)) if "Pool" in op_type else None
        weights = {} if "Pool" in op_type else {"w": np.zeros((2, 2, *kernel), np.float32)}
        node = helper.make_node(op_type, ["x", *weights], ["y"], **attributes)
        model = build([node], {"x": x}, constants=weights, opset=22)
        assert load(model).outputs[0].shape == session(model).run(None, {"x": x})[0].shape, node


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("s = Shape(x)  y = Reshape(x, s)", ("n", "m", 6)),
        ("s = Constant<value_ints = [0, -1, 2]>()  y = Reshape(x, s)", ("n", "3*m", 2)),
        ("y = Flatten<axis = 2>(x)", ("n*m", 6)),
        ("y = Concat<axis = 1>(x, x)", ("n", "2*m", 6)),
        (
            (
                "s = Shape<end = 2>(x)  p = ReduceProd(s)  r "
                "= Concat<axis = 0>(p, rest)  y = Reshape(x, r)"
            ),
            ("n*m", 6),
        ),
        ("s = Shape(x)  m = Gather(s, one)  y = Range(zero, m, one)", ("m",)),
        ("s = Shape(x)  m = Gather(s, one)  e = Sub(m, one)  y = Range(zero, e, one)", (None,)),
        (
            (
                "s = Shape(x)  a, b, c = Split<num_outputs = 3>(s) "
                " t = Concat<axis = 0>(c, a)  y = ConstantOfShape(t)"
            ),
            (6, "n"),
        ),
        (
            (
                "s = Shape<start = -1>(x)  f = Cast<to = 1>(s)  r = Sqrt(f) "
                " c = Ceil(r)  i = Cast<to = 7>(c)  y = ConstantOfShape(i)"
            ),
            (3,),
        ),
        ("s = Constant<value_floats = [1.0, 2.0, 1.5]>()  y = Resize(x, , s)", ("n", "2*m", 9)),
        ("s = Shape(x)  y = Resize(x, , , s)", ("n", "m", 6)),
        ("t = Transpose<perm = [1, 0, 2]>(x)  y = Add(x, t)", (None, None, 6)),
        ("t = Transpose<perm = [0, 2, 1]>(x)  y = MatMul(x, t)", ("n", "m", "m")),
        ('y = Einsum<equation = "abc,adc->bd">(x, x)', ("m", "m")),
        ('y = Einsum<equation = "...c,...c->c...">(x, x)', (6, "n", "m")),
        ("y = Squeeze(x)", None),
        ("y = ReduceSum(x, axes)", (None, None, None)),
        ("y = ReduceSum<keepdims = 0>(x, axes)", None),
        ("u = custom.Mystery(x)  y = Relu(u)", None),
        ("u = custom.Mystery(x)  y = ReduceSum<keepdims = 0>(u)", ()),
        ("t = custom.Relu(x)  y = Identity(t)", None),
    ],
)
def test_symbolic_shapes(body, shape):
    constants = "<int64 zero = {0}, int64 one = {1}, int64[1] rest = {-1}>"
    model = parse(f"(float[n, m, 6] x, int64[2] axes) => (y) {constants} {{ {body} }}")
    assert load(model).outputs[0].shape == shape


def test_value_info_fills_in_what_the_rules_do_not_know():
    model = parse(
        "(float[n] x) => (y) <double[n, 5] u> { u = custom.Mystery(x)  y = ArgMax<axis = 1>(u) }"
    )
    assert load(model).outputs[0].shape == ("n", 1)


def test_stale_value_info_does_not_override_the_inputs():
    model = parse("(float[n, 3] x) => (y) <float[1, 3] u> { u = Relu(x)  y = Neg(u) }")
    assert load(model).outputs[0].shape == ("n", 3)


def test_an_input_with_a_default_is_no_constant():
    text = "(float[2, 3] x, int64[1] axes = {0}) => (y) { y = ReduceSum(x, axes) }"
    model = load(parse(text))
    x = np.ones((2, 3), np.float32)
    assert model.outputs[0].shape == (None, None)
    assert model.run({"x": x})["y"].shape == (1, 3)
    assert model.run({"x": x, "axes": np.array([1])})["y"].shape == (2, 1)
    # Until IR version 4, every initializer had to be listed as an input.
    old = load(parse(text, ir_version=3))
    assert ([port.name for port in old.inputs], old.outputs[0].shape) == (["x"], (1, 3))


def test_branches_keep_what_they_share():
    model = parse("""(float[n, 4] x, bool c) => (y) { y = If(c) <
        then_branch = a () => (p) { p = Relu(x) },
        else_branch = b () => (q) { q = Concat<axis = 1>(x, x) }> }""")
    assert load(model).outputs[0].shape == ("n", None)


def test_an_empty_constant_with_a_long_axis_is_not_computed():
    # Were it folded, the reshape would have its extents.
    model = parse("""(float[n] x) => (y) <int64[300, 0] w = {}> {
        r = ReduceSum<keepdims = 0>(w)  s = Unsqueeze(r, zero)
            zero = Constant<value_ints = [0]>()  y = ConstantOfShape(s) }""")
    assert load(model).outputs[0].shape == (None,)


def test_a_known_condition_picks_its_branch():
    for condition, shape in [(1, ("n",)), (0, ("n", 1))]:
        model = parse(f"""(float[n, 1] x) => (y) <bool c = {{{condition}}}, int64[1] a = {{1}}> {{
            y = If(c) <else_branch = b () => (q) {{ q = Relu(x) }}, then_branch = a () => (p)
                {{ p = Squeeze(x, a) }}> }}""")
        assert load(model).outputs[0].shape == shape


def test_stale_declarations_refuse_nothing():
    model = parse(
        "(float[n, 3] x) => (y) <float[n] u> { u = custom.Same(x)  y = ArgMax<axis = 1>(u) }"
    )
    assert load(model).outputs[0].shape is None
    model = parse("(float[] x) => (y) <float[1, 3] x> { y = Neg(x) }")
    assert load(model).run({"x": np.ones((2, 3), np.float32)})["y"].shape == (2, 3)


def test_a_node_that_always_fails_is_reported():
    model = load(parse("(float[2, 3] x) => (y) { [s] y = Softmax<axis = 5>(x) }"))
    message = "node 's' (Softmax): axis 5 is out of range for rank 2"
    assert f"fault: {message}" in model.inspect()
    with pytest.raises(ValueError, match="axis 5 is out of range"):
        model.check_runnable()
