"""Writes quantised.tar.gz: each quantised operator alone, in each form, with ONNX Runtime's answers.

Needs numpy, onnx, onnxruntime and a processor with VNNI or Arm's: elsewhere ONNX Runtime's products saturate.
"""

import itertools
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from recording import IR_VERSION, MS, RNG, Array, f, f32, i32, i64, one, record, save

SIGNS = (np.uint8, np.int8)
PAIRS = ((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))  # of activations and weights
WINDOWS: list[tuple[tuple[int, ...], dict[str, Any]]] = [
    ((5, 6, 1, 1), {}),
    ((4, 3, 3, 2), {"group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1]}),
    ((6, 1, 3, 3), {"group": 6, "pads": [2, 2, 2, 2], "dilations": [2, 1]}),
]


def codes(kind: Any, *shape: int) -> Array:
    return np.asarray(RNG.integers(np.iinfo(kind).min, np.iinfo(kind).max + 1, shape), kind)


def levels(kind: Any, scale: float = 0.037) -> list[Array]:
    """Return a scale and a zero point near the middle."""
    return [f32(scale), np.asarray(np.iinfo(kind).min + RNG.integers(100, 156), kind)]


def real(kind: Any, *shape: int, scale: float = 0.021) -> list[Array]:
    return [codes(kind, *shape), *levels(kind, scale)]


def weights(kind: Any, each: bool, axis: int, *shape: int) -> list[Array]:
    """Return weights whose sums are about as large as their inputs. ONNX Runtime wants one zero point for all."""
    count = shape[axis : axis + 1] if each else ()
    scale = RNG.uniform(0.5, 1, count) / 60 / np.sqrt(np.prod(shape) / shape[axis])
    return [codes(kind, *shape), f32(scale), np.full(count, 0 if kind == np.int8 else 119, kind)]


def bias(x: list[Array], w: list[Array], count: int) -> list[Array]:
    return [i32(f(count) * 2000), f32(np.broadcast_to(x[1] * w[1], count))]


def qdq(kind: str, inputs: list[list[Array]], result: list[Array], along: int = 0, **attributes: Any) -> None:
    """Record an operator between DequantizeLinear and QuantizeLinear. A list of one array is not quantised.

    The scales of the second input lie along an axis, and all but the first input are constants.
    """
    nodes, constants, names = [], {"scale": result[0], "zero": result[1]}, []
    for place, arrays in enumerate(inputs):
        parts = {f"x{place}_{i}": array for i, array in enumerate(arrays)}
        constants |= parts
        names.append(f"real{place}" if len(arrays) > 1 else f"x{place}_0")
        if len(arrays) > 1:
            nodes.append(helper.make_node("DequantizeLinear", list(parts), names[-1:], axis=along * (place == 1)))
    nodes.append(helper.make_node(kind, names, ["real"], **attributes))
    nodes.append(helper.make_node("QuantizeLinear", ["real", "scale", "zero"], ["y"]))
    x = constants.pop("x0_0")
    graph = helper.make_graph(
        nodes,
        kind,
        [helper.make_tensor_value_info("x0_0", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    record(
        f"QDQ-{kind}", helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=IR_VERSION), [x]
    )


def convolutions() -> None:
    for (a, b), each, (shape, window) in itertools.product(PAIRS, (False, True), WINDOWS):
        x, w = real(a, 1, 6, 4, 5), weights(b, each, 0, *shape)
        shift = bias(x, w, shape[0])
        one("QLinearConv", *x, *w, *levels(a), shift[0], **window)
        qdq("Conv", [x, w, shift], levels(a), **window)
        if each:
            one(
                MS + "QLinearConv", x[0].transpose(0, 2, 3, 1).copy(), *x[1:], *w, *levels(a), channels_last=1, **window
            )
        else:
            one("ConvInteger", x[0], w[0], x[2], codes(b), **window)
    for a, each in itertools.product(SIGNS, (False, True)):
        qdq("ConvTranspose", [real(a, 1, 3, 3, 2), weights(a, each, 1, 3, 4, 3, 3)], levels(a), 1, strides=[2, 2])


def products() -> None:
    for (a, b), each in itertools.product(PAIRS, (False, True)):
        x, w, turned = real(a, 3, 13), weights(b, each, 1, 13, 7), weights(b, each, 0, 7, 13)
        zeros = codes(b, *w[2].shape)
        one("QLinearMatMul", *x, *w, *levels(a))
        one(MS + "QGemm", *x, *turned, bias(x, turned, 7)[0], *levels(a), transB=1)
        qdq("MatMul", [x, w], levels(a), 1)
        qdq("Gemm", [x, turned, bias(x, turned, 7)], levels(a), transB=1)
        one("MatMulInteger", x[0], w[0], x[2], zeros)
        one(MS + "MatMulIntegerToFloat", x[0], w[0], x[1], w[1], x[2], zeros, f(7))
        one(MS + "DynamicQuantizeMatMul", f(3, 13), w[0], w[1], zeros, f(7))
    for a, b in PAIRS:
        one("QLinearMatMul", *real(a, 2, 3, 5), *real(b, 2, 5, 4), *levels(a, 0.1))
        low = [np.full(shape, np.iinfo(kind).min or 255, kind) for kind, shape in ((a, (2, 300)), (b, (300, 3)))]
        one("MatMulInteger", *low)


def blocks() -> None:
    columns = 5
    for bits, (depth, block), skewed in itertools.product((4, 8), ((64, 32), (40, 16)), (False, True)):
        count = -(-depth // block)
        zeros = codes(np.uint8, columns, -(-count * bits // 8)) if skewed else None
        scales = f32(RNG.uniform(0.5, 1, (columns, count)) / 2**bits)
        inputs = [codes(np.uint8, columns, count, block * bits // 8), scales, zeros, None, f(columns)]
        constants = {f"c{i}": array for i, array in enumerate(inputs) if array is not None}
        names = ["x", *("" if array is None else f"c{i}" for i, array in enumerate(inputs))]
        node = helper.make_node(
            "MatMulNBits", names, ["y"], domain=MS[:-1], K=depth, N=columns, bits=bits, block_size=block
        )
        graph = helper.make_graph(
            [node],
            "blocks",
            [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(scales.dtype), [1, "rows", depth])],
            [helper.make_empty_tensor_value_info("y")],
            [numpy_helper.from_array(array, name) for name, array in constants.items()],
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MS[:-1], 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        record(MS + "MatMulNBits", model, [f(1, 1, depth)], [f(1, 3, depth)])


def functions() -> None:
    pool: dict[str, Any] = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    for a in SIGNS:
        x, other, y = real(a, 1, 3, 4, 5), real(a, 4, 1, scale=0.013), levels(a)
        chances = [f32(1 / 256), np.asarray(np.iinfo(a).min, a)]
        for kind in ("Add", "Mul"):
            one(MS + f"QLinear{kind}", *x, *other, *y)
            qdq(kind, [x, other], y)
        one(MS + "QLinearSigmoid", *x, *chances)
        one(MS + "QLinearLeakyRelu", *x, *y, alpha=0.2)
        one(MS + "QLinearSoftmax", *x, *chances, axis=-1, opset_=13)
        one(MS + "QLinearConcat", *y, *x, *real(a, 1, 2, 4, 5, scale=0.05), axis=1)
        one(MS + "QLinearWhere", f(3, 1, 5) > 0, *x, *other, *y)
        one(MS + "NhwcMaxPool", x[0], **pool)
        for last in (0, 1):
            one(MS + "QLinearGlobalAveragePool", *x, *levels(a, 0.006), channels_last=last)
            one(MS + "QLinearAveragePool", *x, *y, channels_last=last, count_include_pad=last, **pool)
        for kind in ("Relu", "HardSwish", "Tanh", "GlobalAveragePool", "Transpose"):
            qdq(kind, [x], levels(a, 0.011))
        for kind in ("Sigmoid", "Softmax"):
            qdq(kind, [x], chances)
        for kind, result in itertools.product(("MaxPool", "AveragePool"), (x[1:], y)):
            qdq(kind, [x], result, **pool)
        qdq("Clip", [x, [f32(0)], [f32(1.5)]], y)
        qdq("Concat", [x, real(a, 1, 2, 4, 5, scale=0.05)], x[1:], axis=1)
        qdq("Pad", [x, [i64([0, 0, 1, 0, 0, 0, 1, 2])]], x[1:])
        qdq("Resize", [x, [f32([])], [f32([1, 1, 2, 1.5])]], x[1:], mode="linear")
        for scale, zero in (y, (f32([0.01, 0.02, 0.03]), codes(a, 3))):
            one("QuantizeLinear", f(2, 3, 5), scale, zero)
            one("DequantizeLinear", codes(a, 2, 3, 5), scale, zero)
    one("DynamicQuantizeLinear", f(3, 11), outputs="ysz")


def layers() -> None:
    for b, each in itertools.product(SIGNS, (False, True)):
        x, w = real(np.uint8, 2, 3, 8), weights(b, each, 1, 8, 24)
        one(MS + "QAttention", x[0], w[0], f(24), x[1], w[1], i32([3, 2]), x[2], w[2], num_heads=2)
        count = (2, 12) if each else (2,)
        scales = [a for _ in "WR" for a in (f32(RNG.uniform(0.003, 0.006, count)), np.full(count, w[2].flat[0]))]
        inputs = [f(4, 2, 5), codes(b, 2, 5, 12), codes(b, 2, 3, 12), f(2, 24), *[None] * 4, *scales]
        one(MS + "DynamicQuantizeLSTM", *inputs, outputs="yhc", hidden_size=3, direction="bidirectional")
    tables = [real(np.uint8, *shape) for shape in ((7, 6), (4, 6), (2, 6), (6,), (6,))]
    stored, scale, zero = zip(*tables, strict=True)
    words, segments, mask = i32([[6, 0, 3]]), i32([[0, 1, 1]]), i32([[1, 1, 0]])
    one(MS + "QEmbedLayerNormalization", words, segments, *stored, mask, *scale, *zero, outputs="ym")


if __name__ == "__main__":
    for add in (convolutions, products, blocks, functions, layers):
        add()
    save("quantised.tar.gz")
