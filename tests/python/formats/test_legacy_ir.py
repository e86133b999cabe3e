"""No OpenVINO reads versions 5 to 7 any more, so the values follow from the definitions."""

import itertools

import numpy as np
import pytest

import tenfold
from onnx_tools import assert_close, run_and_convert

X = np.float32([[[1, 2], [0, 4], [3, 5]], [[0, 0], [0, 0.5], [0, 7]]])
DEFINITIONS = {
    "And": np.all,
    "Or": np.any,
    "Sum": np.sum,
    "Mean": np.mean,
    "Prod": np.prod,
    "Min": np.min,
    "Max": np.max,
    "L1": lambda x, axis, keepdims: np.abs(x).sum(axis, keepdims=keepdims),
    "L2": lambda x, axis, keepdims: np.sqrt((x * x).sum(axis, keepdims=keepdims)),
    "SumSquare": lambda x, axis, keepdims: (x * x).sum(axis, keepdims=keepdims),
    "LogSum": lambda x, axis, keepdims: np.log(x.sum(axis, keepdims=keepdims)),
    "LogSumExp": lambda x, axis, keepdims: np.log(np.exp(x).sum(axis, keepdims=keepdims)),
}
NET = """<?xml version="1.0"?>
<net name="n" version="{version}" batch="1">
  <layers>
    <layer id="2" name="y" type="Reduce{op}" precision="FP32">{data}
      <input><port id="0"/><port id="1"/></input><output><port id="2"/></output>
    </layer>
    <layer id="0" name="x" type="Input" precision="FP32">
      <output><port id="0"><dim>2</dim><dim> 3 </dim><dim>2</dim></port></output>
    </layer>
    <layer id="1" name="axes" type="Const" precision="I32">
      <output><port id="1"><dim>{count}</dim></port></output>
      <blobs><custom offset="4" size="{size}"/></blobs>
    </layer>
  </layers>
  <edges>
    <edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
    <edge from-layer="1" from-port="1" to-layer="2" to-port="1"/>
  </edges>
</net>"""


def write(folder, op="Sum", axes=(1,), data="", version=7):
    (folder / "m.bin").unlink(missing_ok=True)
    (folder / "m.bin").write_bytes(np.int32([99, *axes]).tobytes())
    path = folder / "m.xml"
    path.write_text(
        NET.format(op=op, data=data, version=version, count=len(axes), size=4 * len(axes))
    )
    return path


@pytest.mark.parametrize("op", DEFINITIONS)
def test_the_twelve_reductions(tmp_path, op):
    flags = {"": True, '<data keep_dims="False"/>': False, '<data keep_dims="1"/>': True}
    for axes, (version, data) in itertools.product(
        [(), (1,), (-1, 0), (0, 1, 2)], enumerate(flags, 5)
    ):
        (got,) = run_and_convert(tenfold.load(write(tmp_path, op, axes, data, version)), {"x": X})
        with np.errstate(divide="ignore"):
            assert_close(got, np.float32(DEFINITIONS[op](X, axes, keepdims=flags[data])))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_editors_save_it(tmp_path, encoding):
    path = write(tmp_path)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert_close(tenfold.load(path).run({"x": X})["y"], X.sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('version="7"', 'version="4"', "version 4 of OpenVINO IR"),
        ("</edges>", "", "not XML: on line 19"),
        ("net", "svg", "not OpenVINO IR"),
        ("<dim> 3 </dim>", "<dim>3x</dim>", r"'x' \(Input\): its extent is '3x'"),
        ("<dim>2</dim>", "<dim>1</dim>" * 16, "rank 33; the limit is 32"),
        ("<dim>2</dim>", "<dim>4000000000</dim>", "over 2.63"),
        ('size="4"', 'size="2"', r"it is int32 \[1\], but has 2 bytes"),
        ('offset="4"', 'offset="0"', "axis 99 is out of range"),
        ('offset="4"', 'offset="8"', "which has only 8"),
        ('from-layer="1"', 'from-layer="7"', "no such port"),
        ('from-layer="0" from-port="0"', 'from-layer="2" from-port="2"', "on a cycle"),
        ('to-port="1"', 'to-port="0"', "two edges"),
        ('<edge from-layer="1"', '<gone from-layer="1"', "no edge leads"),
        ("<input>", '<data keep_dims="yes"/><input>', "neither true nor false"),
        (
            "<input>",
            '<body><layers><layer id="0">' * 33 + "</layer></layers></body>" * 33 + "<input>",
            "nested over 32 deep",
        ),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, old, new, message):
    path = write(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises((ValueError, IndexError), match=message):
        tenfold.load(path)


def with_pre_process(folder, channels, attributes=""):
    path = write(folder)
    listed = "".join(f"<channel>{each}</channel>" for each in channels)
    element = f"<pre-process {attributes}>{listed}</pre-process>"
    path.write_text(path.read_text().replace("</net>", f"{element}</net>"))
    return path


def test_a_mean_image_has_its_own_precision(tmp_path):
    means = [f'<mean offset="{8 + 12 * channel}" size="12"/>' for channel in range(2)]
    path = with_pre_process(tmp_path, means, 'mean-precision="FP16"')
    image = np.arange(12, dtype=np.float16).reshape(X.shape)
    with path.with_suffix(".bin").open("ab") as weights:
        weights.write(image.tobytes())
    (got,) = run_and_convert(tenfold.load(path), {"x": X})
    assert_close(got, (X - image).sum(1, keepdims=True))


def test_a_scale_other_than_one_is_refused(tmp_path):
    channel = '<mean value="3"/><scale value="{}"/>'
    path = with_pre_process(tmp_path, [channel.format(1)] * 2)
    assert_close(tenfold.load(path).run({"x": X})["y"], (X - 3).sum(1, keepdims=True))
    model = tenfold.load(with_pre_process(tmp_path, [channel.format(2)] * 2))
    assert "axes [1]\n    float32 [2, 3, 2]" in model.inspect()
    with pytest.raises(NotImplementedError, match=r"\(pre-process\).*scales"):
        model.convert()


@pytest.mark.parametrize(
    ("channels", "attributes", "message"),
    [
        (['<mean value="1"/>'], "", "one mean for each channel"),
        (['<mean value="1"/>', '<mean offset="0" size="24"/>'], "", "must all have a value"),
        (['<mean offset="0" size="4"/>'] * 2, "", "but has 4 bytes"),
        (['<mean value="1"/>'] * 2, 'reference-layer-name="y"', "'y', which is no input"),
    ],
)
def test_a_wrong_pre_process_names_the_cause(tmp_path, channels, attributes, message):
    with pytest.raises(ValueError, match=f"pre-process.*{message}"):
        tenfold.load(with_pre_process(tmp_path, channels, attributes))


def test_the_body_of_a_loop_has_no_input_layers(tmp_path):
    path = write(tmp_path)
    text = path.read_text()
    body = text[text.index("<layers>") : text.index("</net>")]
    body = body.replace('<edge from-layer="0"', '<gone from-layer="0"')
    outer = text.replace('"ReduceSum"', '"TensorIterator"')
    path.write_text(outer.replace("<input>", f"<body>{body}</body><input>"))
    assert ", in y/body" in tenfold.load(path).inspect()
