"""The cases of network layers, resampling, signals and quantised operators, for operators.py."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from operator_cases import FLOATS, NEWEST, REALS, SINGLE, each, image, matrix, row
from operator_graphs import Array, Case, Constant, Node, Operand, Operands, op

BYTES = "uint8 int8"
REQUANTISED = 0.03  # a tolerance, where two engines may round a result to neighbouring integers
HEADS, HEAD_SIZE = 4, 32
WINDOW: dict[str, Any] = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}


def channels(m: Operands) -> Constant:
    return Constant(m.positive(m.image[1]))


def features(m: Operands) -> Constant:
    return Constant(row(m))


def filters(m: Operands, *window: int, dtype: Any = None) -> Constant:
    return m.weights(m.image[1], m.image[1], *window, dtype=dtype)


def layer(m: Operands, dtype: Any = None) -> Constant:
    return m.weights(m.matrix[1], m.size(48, 256), dtype=dtype)


def tokens(m: Operands, heads: int = HEADS) -> Array:
    return m.between(-1, 1, 1, m.size(9, 300), heads * HEAD_SIZE)


def convolutions() -> Iterator[Case]:
    def depthwise(m: Operands) -> Node:
        return op("Conv", image(m), m.weights(m.image[1], 1, 3, 3), group=m.image[1], pads=[1] * 4)

    def signal(m: Operands) -> Array:
        return m.x(1, m.image[1], m.size(100, 4000))

    def volume(m: Operands) -> Array:
        return m.x(1, m.image[1], *[m.size(5, 14)] * 3)

    def deformed(m: Operands) -> Node:
        return op("DeformConv", image(m), filters(m, 3, 3), m.x(1, 18, *m.image[2:]), pads=[1] * 4)

    def folded(m: Operands) -> Node:
        _, count, height, width = m.image
        return op("Col2Im", m.x(1, 4 * count, (height - 1) * (width - 1)), [height, width], [2, 2])

    def overlapped(m: Operands) -> Node:
        length, hop, frames = m.size(64, 1024), m.size(16, 256), m.size(10, 200)
        return op("Col2Im", m.x(1, length, frames), [1, (frames - 1) * hop + length], [1, length], strides=[1, hop])

    def taps(m: Operands, count: int) -> Constant:
        return m.weights(m.image[1], 1, count)

    def upsampled(m: Operands) -> Node:
        return op(
            "ConvTranspose", signal(m), taps(m, 3), group=m.image[1], strides=[2], pads=[1, 1], output_padding=[1]
        )

    def synthesised(m: Operands) -> Node:
        return op("ConvTranspose", signal(m), taps(m, 20), strides=[5])

    def unpooled(m: Operands) -> Node:
        small = image(m)
        places = 4 * np.arange(small.size).reshape(small.shape)
        return op("MaxUnpool", small, places, kernel_shape=[2, 2], strides=[2, 2])

    yield from each("Conv", FLOATS, image, lambda m: filters(m, 3, 3), channels, pads=[1] * 4)
    yield from each("Conv", SINGLE, image, lambda m: filters(m, 1, 1), variant="1x1")
    yield from each("Conv", SINGLE, signal, lambda m: filters(m, 7), variant="1-D", dilations=[3])
    yield from each("Conv", SINGLE, volume, lambda m: filters(m, 3, 3, 3), variant="3-D")
    yield Case("Conv/depthwise", FLOATS, depthwise)
    yield from each("com.microsoft.FusedConv", SINGLE, image, lambda m: filters(m, 3, 3), activation="Relu")
    yield from each("ConvTranspose", SINGLE, image, lambda m: filters(m, 4, 4), strides=[2, 2], pads=[1] * 4)
    yield from each("ConvTranspose", SINGLE, signal, lambda m: filters(m, 16), variant="1-D", strides=[8])
    yield Case("Conv/1-D depthwise", SINGLE, lambda m: op("Conv", signal(m), taps(m, 7), group=m.image[1], pads=[3, 3]))
    yield Case("ConvTranspose/1-D depthwise", SINGLE, upsampled)
    yield Case("ConvTranspose/1-D to one channel", SINGLE, synthesised)
    yield Case("DeformConv", SINGLE, deformed)
    yield Case("Col2Im", SINGLE, folded)
    yield Case("Col2Im/frames", SINGLE, overlapped)

    yield from each("MaxPool", "float32 float16 uint8", image, **WINDOW)
    yield from each("MaxPool", SINGLE, image, variant="indices", outputs=2, **WINDOW)
    yield from each("AveragePool LpPool", SINGLE, image, **WINDOW)
    yield from each("MaxPool AveragePool", SINGLE, signal, variant="1-D", kernel_shape=[4], strides=[2])
    yield from each("GlobalAveragePool GlobalMaxPool GlobalLpPool", SINGLE, image)
    yield Case("MaxUnpool", SINGLE, unpooled)


def products() -> Iterator[Case]:
    def points(m: Operands) -> Constant:
        return m.weights(m.size(20, 50), m.matrix[1])

    def stack(m: Operands) -> Array:
        return m.between(-2, 2, m.size(3, 12), m.size(9, 100), m.size(9, 100))

    yield from each("MatMul", REALS + " int32 int64", matrix, layer)
    yield from each("MatMul", "float32 float64", stack, stack, variant="batched")
    yield from each("MatMul", "float32 float64", row, layer, variant="vector")
    yield from each("MatMul", "float32 float64", matrix, lambda m: m.weights(m.matrix[1], 1), variant="one column")
    yield from each("Gemm", REALS, matrix, layer, lambda m: m.weights(1))
    yield from each("com.microsoft.FusedGemm", SINGLE, matrix, layer, activation="Relu")
    yield from each("com.microsoft.FusedMatMul com.microsoft.TransposeMatMul", SINGLE, stack, stack, transB=1)
    yield from each("Einsum", SINGLE, stack, stack, equation="bik,bjk->bij")
    yield from each("Einsum", SINGLE, matrix, matrix, variant="dot", equation="ij,ij->i")
    yield from each("Det", SINGLE, lambda m: m.x(m.size(10, 2000), 4, 4))
    yield from each("com.microsoft.CDist", "float32 float64", matrix, points, metric="sqeuclidean")


def norms() -> Iterator[Case]:
    def embedded(m: Operands) -> Node:
        count, size = m.matrix
        ids = m.indices(1000, 1, count).astype(np.int32)
        tables = m.weights(1000, size), m.weights(count, size), m.weights(2, size)
        kind = "com.microsoft.EmbedLayerNormalization"
        return op(kind, ids, ids % 2, *tables, features(m), features(m), ids * 0 + 1, outputs=2)

    def sequence(m: Operands) -> Array:
        return m.x(1, *m.matrix)

    def targets(m: Operands) -> Array:
        return m.indices(m.matrix[1], m.matrix[0])

    yield from each("BatchNormalization", FLOATS, image, channels, channels, channels, channels)
    yield from each("InstanceNormalization", FLOATS, image, channels, channels)
    yield from each("GroupNormalization", SINGLE, image, channels, channels, num_groups=2)
    yield from each("LayerNormalization", REALS, matrix, features, features)
    yield from each("RMSNormalization", FLOATS, matrix, features, opset=NEWEST)
    yield from each("SimplifiedLayerNormalization", SINGLE, matrix, features, axis=-1, epsilon=1e-5)
    yield from each("com.microsoft.SkipLayerNormalization", FLOATS, sequence, sequence, features, features)
    yield from each("com.microsoft.SkipSimplifiedLayerNormalization", FLOATS, sequence, sequence, features)
    yield from each("MeanVarianceNormalization", SINGLE, image)
    yield from each("LRN", SINGLE, image, size=5)
    yield Case("com.microsoft.EmbedLayerNormalization", SINGLE, embedded)
    yield from each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", SINGLE, matrix, targets)


def resampling() -> Iterator[Case]:
    def doubled(_: Operands) -> list[float]:
        return [1.0, 1.0, 2.0, 2.0]

    def shrunk(_: Operands) -> list[float]:
        return [1.0, 1.0, 0.6, 0.6]

    def nothing(_: Operands) -> None:
        return None

    def boxes(m: Operands, count: int) -> Array:
        corners = m.between(0, m.image[3] - 6, count, 2)
        return np.concatenate([corners, corners + m.between(1, 5, count, 2)], axis=1)

    def aligned(m: Operands) -> Node:
        count = m.size(4, 100)
        return op("RoiAlign", image(m), boxes(m, count), np.zeros(count, np.int64), output_height=7, output_width=7)

    def pooled(m: Operands) -> Node:
        count = m.size(4, 100)
        regions = np.concatenate([np.zeros((count, 1), np.float32), boxes(m, count)], axis=1)
        return op("MaxRoiPool", image(m), regions, pooled_shape=[7, 7])

    def photo(m: Operands) -> Array:
        return m.x(1, m.size(20, 300), m.size(16, 280), 3)

    def suppressed(m: Operands) -> Node:
        count = m.size(100, 5000)
        return op("NonMaxSuppression", boxes(m, count)[None], m.between(0, 1, 1, 4, count), [100], [0.5], [0.3])

    for mode in ["nearest", "linear", "cubic"]:
        types = SINGLE if mode == "cubic" else "float32 float16 uint8"
        for case in each("Resize", types, image, nothing, doubled, variant=mode, mode=mode):
            yield Case(case.name, case.types, case.make, REQUANTISED)
        yield from each("Resize", SINGLE, image, nothing, shrunk, variant=f"{mode}, smaller", mode=mode)
        yield from each(
            "GridSample", SINGLE, image, lambda m: m.between(-1, 1, 1, *m.image[2:], 2), variant=mode, mode=mode
        )
    yield from each("Resize", SINGLE, image, nothing, shrunk, variant="antialias", mode="linear", antialias=1)
    for case in each("Resize", "float32 uint8", photo, nothing, lambda m: [1, 0.75, 0.75, 1], mode="linear"):
        yield Case("Resize/linear, channels last", case.types, case.make, REQUANTISED)
    yield from each("Upsample", SINGLE, image, doubled, opset=9)
    yield from each("AffineGrid", SINGLE, lambda m: m.x(1, 2, 3), lambda m: [1, 1, *m.matrix])
    yield Case("RoiAlign", SINGLE, aligned)
    yield Case("MaxRoiPool", SINGLE, pooled)
    yield Case("NonMaxSuppression", SINGLE, suppressed)


def attention() -> Iterator[Case]:
    def packed(m: Operands) -> Node:
        size = HEADS * HEAD_SIZE
        return op("com.microsoft.Attention", tokens(m), m.weights(size, 3 * size), m.weights(3 * size), num_heads=HEADS)

    def grouped(m: Operands) -> Node:
        length = tokens(m).shape[1]
        lengths = np.array([length - 1], np.int32), np.array(length, np.int32)
        operands = tokens(m), tokens(m, 2), tokens(m, 2), None, None, *lengths
        return op("com.microsoft.GroupQueryAttention", *operands, num_heads=HEADS, kv_num_heads=2, outputs=3)

    def angles(m: Operands) -> Constant:
        return m.weights(tokens(m).shape[1], HEAD_SIZE // 2)

    def positions(m: Operands) -> Array:
        return np.arange(tokens(m).shape[1])[None]

    yield from each("Attention", FLOATS, tokens, tokens, tokens, q_num_heads=HEADS, kv_num_heads=HEADS, opset=23)
    yield from each("com.microsoft.MultiHeadAttention", SINGLE, tokens, tokens, tokens, num_heads=HEADS)
    yield Case("com.microsoft.Attention", SINGLE, packed)
    yield Case("com.microsoft.GroupQueryAttention", FLOATS, grouped)
    yield from each("RotaryEmbedding", FLOATS, tokens, angles, angles, positions, num_heads=HEADS, opset=23)
    yield from each("com.microsoft.RotaryEmbedding", FLOATS, tokens, positions, angles, angles)


def recurrent() -> Iterator[Case]:
    def cell(m: Operands, kind: str, gates: int, directions: int = 1, batch: int = 1) -> Node:
        size = m.size(16, 128)
        weights = [m.weights(directions, gates * size, size) for _ in range(2)]
        direction = "bidirectional" if directions == 2 else "forward"
        return op(kind, m.x(m.size(4, 100), batch, size), *weights, hidden_size=size, direction=direction, outputs=2)

    def quantised(m: Operands, directions: int = 1) -> Node:
        size = directions * m.size(16, 128)
        weights = [m.weights(directions, size, 4 * size, dtype=np.int8) for _ in range(2)]
        scales: list[Operand] = [[0.002] * directions, Constant(np.zeros(directions, np.int8))]
        direction = "bidirectional" if directions == 2 else "forward"
        operands = m.x(m.size(4, 100), 1, size), *weights, *[None] * 5, *scales, *scales
        return op("com.microsoft.DynamicQuantizeLSTM", *operands, hidden_size=size, direction=direction, outputs=2)

    yield Case("LSTM", SINGLE, lambda m: cell(m, "LSTM", 4))
    yield Case("LSTM/both ways, batched", SINGLE, lambda m: cell(m, "LSTM", 4, directions=2, batch=8))
    yield Case("GRU", SINGLE, lambda m: cell(m, "GRU", 3))
    yield Case("RNN", SINGLE, lambda m: cell(m, "RNN", 1))
    yield Case("com.microsoft.DynamicQuantizeLSTM", SINGLE, quantised, REQUANTISED)
    yield Case("com.microsoft.DynamicQuantizeLSTM/both ways", SINGLE, lambda m: quantised(m, 2), REQUANTISED)


def signals() -> Iterator[Case]:
    for variant, length in {"power of two": 512, "mixed": 400, "prime": 509}.items():

        def frames(m: Operands, length: int = length) -> Array:
            return m.x(m.size(1, 100), length, 2)

        def samples(m: Operands, length: int = length) -> Array:
            return m.x(1, m.size(4, 100) * length, 1)

        def window(m: Operands, length: int = length) -> Constant:
            return Constant(m.positive(length))

        def real_frames(m: Operands, length: int = length) -> Array:
            return m.x(m.size(1, 100), length, 1)

        def half_spectra(m: Operands, length: int = length) -> Node:
            return op("DFT", op("DFT", real_frames(m, length), onesided=1), length, inverse=1, onesided=1)

        yield from each("DFT", "float32 float64", frames, variant=variant)
        yield from each("DFT", SINGLE, frames, variant=f"{variant}, inverse", inverse=1)
        yield from each("DFT", SINGLE, real_frames, variant=f"{variant}, real", onesided=1)
        yield Case(f"DFT/{variant}, real and back", SINGLE, half_spectra)
        yield from each("STFT", "float32 float64", samples, lambda m: 160, window, variant=variant)

    # Unless the length is a power of two, the peer's error grows with it, and is near 1% at 100,000.
    signal_lengths = {"power of two": (1 << 10, 1 << 17), "mixed": (1000, 10000), "prime": (1009, 10007)}
    for variant, lengths in signal_lengths.items():

        def signal(m: Operands, lengths: tuple[int, int] = lengths) -> Array:
            return m.x(1, m.length(*lengths), 1)

        yield from each("DFT", SINGLE, signal, variant=f"one real signal, {variant}", onesided=1)
    yield Case("DFT/padded", SINGLE, lambda m: op("DFT", m.x(m.size(1, 100), 400, 1), 512, onesided=1))
    yield Case("DFT/columns", SINGLE, lambda m: op("DFT", m.x(1, m.size(16, 256), m.size(9, 129), 2), None, 1))
    yield Case("STFT/one frame", SINGLE, lambda m: op("STFT", m.x(1, 512, 1), 128, Constant(m.positive(512))))
    yield from each("BlackmanWindow HammingWindow HannWindow", "int64", lambda m: np.array(m.size(400, 40000)))
    yield Case(
        "MelWeightMatrix", "int64", lambda m: op("MelWeightMatrix", np.array(40), m.size(512, 8192), 16000, 0.0, 8e3)
    )


def quantised() -> Iterator[Case]:
    def scaled(m: Operands, x: Operand, scale: float = 0.05) -> list[Operand]:
        return [x, scale, m.scalar(3)]

    def result(m: Operands, scale: float) -> list[Operand]:
        return [scale, m.scalar(100 if m.dtype == np.uint8 else 0)]

    def weights(values: Constant) -> list[Operand]:
        return [values, 0.01, Constant(np.array(0, np.int8))]

    def unary(kind: str, scale: float, **attributes: Any) -> Case:
        kind = f"com.microsoft.{kind}"
        return Case(kind, BYTES, lambda m: op(kind, *scaled(m, image(m)), *result(m, scale), **attributes), REQUANTISED)

    def binary(kind: str) -> Case:
        kind = f"com.microsoft.{kind}"
        return Case(kind, BYTES, lambda m: op(kind, *scaled(m, m.x()), *scaled(m, m.x()), *result(m, 0.2)), REQUANTISED)

    def blocks(m: Operands, level: int) -> Node:
        depth, columns = m.size(64, 512), m.size(48, 512)
        packed = Constant(m.between(0, 256, columns, depth // 32, 16, dtype=np.uint8))
        operands = m.x(m.size(1, 64), depth), packed, m.weights(columns * depth // 32)
        return op(
            "com.microsoft.MatMulNBits", *operands, K=depth, N=columns, bits=4, block_size=32, accuracy_level=level
        )

    def softmax(m: Operands) -> Node:
        operands = *scaled(m, m.x(m.size(100, 20000), 10)), 1 / 256, m.scalar(np.iinfo(m.dtype).min)
        node = op("com.microsoft.QLinearSoftmax", *operands, axis=-1)
        node.attributes["opset"] = 13
        return node

    def int8(m: Operands) -> Constant:
        return layer(m, np.int8)

    def channels_last(m: Operands) -> Node:
        x = m.x(1, *m.image[2:], m.image[1])
        operands = *scaled(m, x), *weights(filters(m, 3, 3, dtype=np.int8)), *result(m, 0.5)
        return op("com.microsoft.QLinearConv", *operands, channels_last=1)

    def attended(m: Operands) -> Node:
        size = HEADS * HEAD_SIZE
        x, bias = m.x(1, m.size(9, 300), size), m.weights(3 * size, dtype=np.float32)
        operands = x, m.weights(size, 3 * size, dtype=np.int8), bias, 0.01, 0.002, None, m.scalar(3)
        return op("com.microsoft.QAttention", *operands, Constant(np.array(0, np.int8)), num_heads=HEADS)

    def embedded(m: Operands) -> Node:
        count, size = m.matrix
        ids = m.indices(1000, 1, count).astype(np.int32)
        tables = m.weights(1000, size), m.weights(count, size), m.weights(2, size), m.weights(size), m.weights(size)
        parameters: list[Operand] = [0.01] * 5 + [m.scalar(3)] * 5
        return op("com.microsoft.QEmbedLayerNormalization", ids, ids % 2, *tables, ids * 0 + 1, *parameters, outputs=2)

    def looked_up(m: Operands) -> Node:
        size = m.size(64, 512)
        operands = Constant(m.between(0, 256, 1000, size, dtype=np.uint8)), m.indices(1000, m.matrix[0])
        return op("com.microsoft.GatherBlockQuantized", *operands, m.weights(1000, size // 32), bits=8, block_size=32)

    def codebook(m: Operands) -> Node:
        depth, columns = m.size(64, 512), m.size(48, 512)
        packed = Constant(m.between(0, 256, columns * depth // 2, dtype=np.uint8))
        operands = m.x(m.size(1, 64), depth), packed, m.weights(columns * depth // 64)
        return op("com.microsoft.MatMulBnb4", *operands, K=depth, N=columns, block_size=64, quant_type=1)

    makers = {
        "QuantizeLinear": lambda m: op("QuantizeLinear", *scaled(m, m.floats())),
        "DequantizeLinear": lambda m: op("DequantizeLinear", *scaled(m, m.x())),
        "MatMulInteger": lambda m: op("MatMulInteger", m.x(), int8(m), m.scalar(3)),
        "ConvInteger": lambda m: op("ConvInteger", image(m), filters(m, 3, 3), m.scalar(3)),
        "QLinearMatMul": lambda m: op("QLinearMatMul", *scaled(m, m.x()), *weights(int8(m)), *result(m, 0.5)),
        "QLinearConv": lambda m: op(
            "QLinearConv", *scaled(m, image(m)), *weights(filters(m, 3, 3, dtype=np.int8)), *result(m, 0.5)
        ),
        "com.microsoft.QGemm": lambda m: op("com.microsoft.QGemm", *scaled(m, m.x()), *weights(int8(m))),
        "com.microsoft.MatMulIntegerToFloat": lambda m: op(
            "com.microsoft.MatMulIntegerToFloat", m.x(), int8(m), 0.1, 0.2
        ),
        "com.microsoft.QLinearConcat": lambda m: op(
            "com.microsoft.QLinearConcat", *result(m, 0.1), *scaled(m, m.x()), *scaled(m, m.x(), 0.1), axis=1
        ),
        "com.microsoft.QLinearWhere": lambda m: op(
            "com.microsoft.QLinearWhere", m.mask(), *scaled(m, m.x()), *scaled(m, m.x(), 0.1), *result(m, 0.1)
        ),
        "com.microsoft.NhwcMaxPool": lambda m: op("com.microsoft.NhwcMaxPool", image(m), **WINDOW),
        "com.microsoft.QLinearSoftmax": softmax,
        "com.microsoft.QLinearConv": channels_last,
    }
    yield from (Case(name, BYTES, make, REQUANTISED) for name, make in makers.items())
    yield from (binary("QLinearAdd"), binary("QLinearMul"))
    yield from (unary("QLinearSigmoid", 0.01), unary("QLinearLeakyRelu", 0.05))
    yield from (unary("QLinearAveragePool", 0.05, **WINDOW), unary("QLinearGlobalAveragePool", 0.05))
    yield Case("com.microsoft.QAttention", "uint8", attended, REQUANTISED)
    yield Case("com.microsoft.QEmbedLayerNormalization", "uint8", embedded)
    yield Case("com.microsoft.GatherBlockQuantized", SINGLE, looked_up)
    yield Case("com.microsoft.MatMulBnb4", SINGLE, codebook)
    yield from each("DynamicQuantizeLinear", SINGLE, matrix, outputs=3)
    yield from each("com.microsoft.DynamicQuantizeMatMul", SINGLE, matrix, int8, lambda m: 0.01)
    yield Case("com.microsoft.MatMulNBits", FLOATS, lambda m: blocks(m, 0))
    yield Case("com.microsoft.MatMulNBits/int8", SINGLE, lambda m: blocks(m, 4), REQUANTISED)


def cases() -> Iterator[Case]:
    for family in (convolutions, products, norms, resampling, attention, recurrent, signals, quantised):
        yield from family()
