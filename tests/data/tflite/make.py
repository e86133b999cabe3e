"""Writes the models beside it with TensorFlow's converter. It needs the package tensorflow-cpu."""

from pathlib import Path

import numpy as np
import tensorflow as tf

RANDOM = np.random.default_rng(0)
INT16 = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


def converter_of(function, *specs):
    traced = tf.function(function).get_concrete_function(*specs)
    return tf.lite.TFLiteConverter.from_concrete_functions([traced], traced)


def save(name, converter):
    Path(__file__).with_name(f"{name}.tflite").write_bytes(converter.convert())


def reductions(x):
    return [
        tf.reduce_sum(x, [0, 2]),
        tf.reduce_mean(x, -1, keepdims=True),
        tf.reduce_prod(x, 1),
        tf.reduce_max(x),
        tf.reduce_min(x, [2, 1]),
        tf.reduce_any(x > 1, 2),
        tf.reduce_all(x > -1, 1, keepdims=True),
        tf.argmax(x, 1),
        tf.argmin(x, -1, tf.int32),
        tf.math.l2_normalize(x, -1),
        tf.nn.softmax(x, 1),
        tf.nn.log_softmax(x),
    ]


def formulas(x):
    mean, variance = tf.nn.moments(x, [1], keepdims=True)
    rows = tf.reshape(x, [tf.shape(x)[0], -1])
    return [
        tf.nn.relu6((x - mean) * tf.math.rsqrt(variance + 1e-5) + 2),
        tf.reduce_logsumexp(rows, 1),
        tf.norm(x[:, ::-1, tf.newaxis, 1:], axis=-1),
        tf.reduce_sum(tf.stack([tf.abs(x[..., 0]), tf.sigmoid(x[..., -1])], 1), 2),
        tf.reduce_max(tf.concat(tf.split(x, 2, 2), 1), 1),
    ]


def quantized(x):
    return [
        tf.reduce_mean(x, [1, 2], keepdims=True),
        tf.reduce_sum(x, -1),
        tf.reduce_max(x, 1),
        tf.reduce_min(x, [0, 3]),
    ]


def main():
    for function in (reductions, formulas):
        save(function.__name__, converter_of(function, tf.TensorSpec([None, 3, 4], name="x")))
    for name, ports in (("int8", tf.int8), ("uint8", tf.uint8), ("int16", tf.int16)):
        converter = converter_of(quantized, tf.TensorSpec([1, 5, 6, 4], name="x"))
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: (
            [RANDOM.uniform(-1, 2, (1, 5, 6, 4)).astype(np.float32)] for _ in range(20)
        )
        converter.target_spec.supported_ops = [
            INT16 if name == "int16" else tf.lite.OpsSet.TFLITE_BUILTINS_INT8
        ]
        converter.inference_input_type = converter.inference_output_type = ports
        save(f"quantized_{name}", converter)
    tf.keras.utils.set_random_seed(0)
    network = tf.keras.applications.MobileNetV3Small(
        (96, 96, 3), alpha=0.25, weights=None, classes=4
    )
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    save("mobilenet_v3", converter)


if __name__ == "__main__":
    main()
