"""Rewrites a TFLite convolutional network from the older uint8 form: retype.py float|int8 SOURCE PATH."""

import sys
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Type, Operator = schema.TensorType, schema.BuiltinOperator

# The axis of the weights that counts an operator's output channels.
CHANNELS = {Operator.CONV_2D: 0, Operator.DEPTHWISE_CONV_2D: 3}


def real(model: Any, tensor: Any) -> Any:
    """Return the numbers that a constant stands for."""
    stored = model.buffers[tensor.buffer].data.view(np.uint8 if tensor.type == Type.UINT8 else np.int32)
    return (stored.reshape(tensor.shape) - tensor.quantization.zeroPoint[0]) * tensor.quantization.scale[0]


def store(model: Any, tensor: Any, values: Any) -> None:
    model.buffers[tensor.buffer].data = np.frombuffer(values.tobytes(), np.uint8)


def to_float(model: Any) -> None:
    graph = model.subgraphs[0]
    for operator in graph.operators:
        output = graph.tensors[operator.outputs[0]].quantization
        # The converter leaves a ReLU6 to the range of its output.
        if output.zeroPoint[0] == 0 and hasattr(operator.builtinOptions, "fusedActivationFunction"):
            operator.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.RELU6
    for tensor in graph.tensors:
        if tensor.quantization and tensor.quantization.scale is not None:
            if model.buffers[tensor.buffer].data is not None:
                store(model, tensor, real(model, tensor).astype(np.float32))
            tensor.type, tensor.quantization = Type.FLOAT32, None


def to_int8(model: Any) -> None:
    """Give each channel of weights a scale of its own, as today's converter does."""
    graph = model.subgraphs[0]
    for operator in graph.operators:
        axis = CHANNELS.get(model.operatorCodes[operator.opcodeIndex].deprecatedBuiltinCode)
        if axis is None:
            continue
        x, weights, bias = (graph.tensors[i] for i in operator.inputs)
        w, b = real(model, weights), real(model, bias)
        largest = np.abs(w).max(tuple(i for i in range(4) if i != axis), keepdims=True)
        scale = np.maximum(largest / 127, weights.quantization.scale[0] / 127)
        bias_scale = scale.ravel() * x.quantization.scale[0]
        store(model, weights, np.round(w / scale).astype(np.int8))
        store(model, bias, np.round(b / bias_scale).astype(np.int32))
        weights.type, weights.quantization.quantizedDimension = Type.INT8, axis
        for tensor, scales in ((weights, scale.ravel()), (bias, bias_scale)):
            tensor.quantization.scale = scales.astype(np.float32)
            tensor.quantization.zeroPoint = np.zeros(len(scales), np.int64)
    for tensor in graph.tensors:
        if tensor.type == Type.UINT8:
            tensor.type, tensor.quantization.zeroPoint = Type.INT8, tensor.quantization.zeroPoint - 128


def main() -> None:
    form, source, path = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    model = schema.ModelT.InitFromPackedBuf(source.read_bytes(), 0)
    {"float": to_float, "int8": to_int8}[form](model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


if __name__ == "__main__":
    main()
