"""Writes small TFLite models with LiteRT's own schema, and runs them in LiteRT."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema


@dataclass
class Tensor:
    value: np.ndarray
    fed: bool = False
    quantization: tuple | None = None
    signature: list | None = None


def filled(table, **fields):
    vars(table).update(fields)
    return table


def describe(op, inputs, outputs, options=None, **fields):
    """One operator. A plain array is a constant. An output's value gives its type and shape."""
    tensors, buffers = [], [schema.BufferT()]
    given = [
        each if isinstance(each, Tensor) else Tensor(np.asarray(each))
        for each in (*inputs, *outputs)
    ]
    for place, tensor in enumerate(given):
        table = filled(
            schema.TensorT(),
            name=f"t{place}",
            shape=list(tensor.value.shape),
            shapeSignature=tensor.signature,
            hasRank=True,
        )
        table.type = getattr(schema.TensorType, tensor.value.dtype.name.upper())
        if tensor.quantization:
            scale, zero = (np.atleast_1d(each).tolist() for each in tensor.quantization)
            table.quantization = filled(
                schema.QuantizationParametersT(), scale=scale, zeroPoint=zero
            )
        if place < len(inputs) and not tensor.fed:
            table.buffer = len(buffers)
            buffers.append(
                filled(schema.BufferT(), data=np.frombuffer(tensor.value.tobytes(), np.uint8))
            )
        tensors.append(table)
    results = list(range(len(inputs), len(given)))
    operator = filled(schema.OperatorT(), inputs=list(range(len(inputs))), outputs=results)
    if options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        operator.builtinOptions = filled(getattr(schema, f"{options}T")(), **fields)
    number = getattr(schema.BuiltinOperator, op)
    code = filled(
        schema.OperatorCodeT(), builtinCode=number, deprecatedBuiltinCode=min(number, 127)
    )
    code.version = 2 if op == "BROADCAST_TO" else 1
    fed = [place for place, tensor in enumerate(given) if tensor.fed]
    graph = filled(
        schema.SubGraphT(), tensors=tensors, inputs=fed, outputs=results, operators=[operator]
    )
    model = filled(
        schema.ModelT(), version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers
    )
    return model, {f"t{place}": given[place].value for place in fed}


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def open_litert(content):
    """With the runtime's own kernels, which define the format."""
    resolver = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return interpreter.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def run_litert(content, inputs):
    runtime = open_litert(content)
    for port in runtime.get_input_details():
        if tuple(port["shape"]) != inputs[port["name"]].shape:
            runtime.resize_tensor_input(port["index"], inputs[port["name"]].shape)
    runtime.allocate_tensors()
    for port in runtime.get_input_details():
        if inputs[port["name"]].size:
            runtime.set_tensor(port["index"], inputs[port["name"]])
    runtime.invoke()
    return [np.asarray(runtime.get_tensor(port["index"])) for port in runtime.get_output_details()]
