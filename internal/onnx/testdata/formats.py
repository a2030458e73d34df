"""Writes formats.tar.gz: the operators of old exports, and the types that no tensor holds.

The answers are ONNX Runtime's, except for float4 and float6, which it lacks, where they are those of ONNX's reference
evaluator. Needs numpy, onnx and onnxruntime. Run it from anywhere, and commit the result.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from recording import RNG, Array, f, f32, i32, i64, one, record, save

FLOAT8: list[int] = [
    TensorProto.FLOAT8E4M3FN,
    TensorProto.FLOAT8E4M3FNUZ,
    TensorProto.FLOAT8E5M2,
    TensorProto.FLOAT8E5M2FNUZ,
]
FLOAT4 = TensorProto.FLOAT4E2M1
E8M0 = TensorProto.FLOAT8E8M0
ONLY_IN_REFERENCE: dict[int, int] = {FLOAT4: 4, TensorProto.FLOAT6E2M3: 6, TensorProto.FLOAT6E3M2: 6}
INTEGERS: dict[int, int] = {TensorProto.INT4: 4, TensorProto.UINT4: 4, TensorProto.INT2: 2, TensorProto.UINT2: 2}
BITS: dict[int, int] = dict.fromkeys([*FLOAT8, E8M0], 8) | ONLY_IN_REFERENCE | INTEGERS
SPECIALS = f32([np.inf, -np.inf, np.nan, 1e30, -1e30, 1e-30, -1e-30])


def node(operator: str, inputs: str, output: str, **attributes: Any) -> NodeProto:
    """Each letter of inputs names one."""
    return helper.make_node(operator, list(inputs), [output], **attributes)


def case(name: str, kind: int, nodes: list[NodeProto], x: Array, **constants: Array | TensorProto) -> None:
    """A model from x to y that uses one narrow type."""
    initialisers = [numpy_helper.from_array(c) if isinstance(c, np.ndarray) else c for c in constants.values()]
    for key, initialiser in zip(constants, initialisers, strict=True):
        initialiser.name = key
    port = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    graph = helper.make_graph(nodes, name, [port], [helper.make_empty_tensor_value_info("y")], initialisers)
    opset = 28 if kind in ONLY_IN_REFERENCE else 25  # ONNX Runtime 1.32 cannot quantise in a later one
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=13)
    record(name + TensorProto.DataType.Name(kind), model, [x], by_reference=kind in ONLY_IN_REFERENCE)


def every_value(kind: int) -> Array:
    return np.arange(1 << BITS[kind], dtype=np.uint8).view(helper.tensor_dtype_to_np_dtype(kind))


def weights(kind: int, *shape: int) -> Array:
    values = every_value(kind)
    return np.asarray(RNG.choice(values[np.abs(f32(values)) < 16], shape))


def around_every_tie(kind: int) -> Array:
    """The values of a format, the ties between them and past the last, and the float32 on each side of those."""
    values = np.unique(np.abs(f32(every_value(kind))))
    values = values[np.isfinite(values)].astype(np.float64)
    ties = f32([*(values[1:] + values[:-1]) / 2, 1.5 * values[-1] - values[-2] / 2])
    return np.concatenate([f32(values), ties, np.nextafter(ties, f32(0)), np.nextafter(ties, f32(np.inf))])


def casts() -> None:
    widen = node("Cast", "n", "y", to=TensorProto.FLOAT)
    for kind in BITS:
        values = every_value(kind)
        decode = [node("Cast", "w", "n", to=TensorProto.FLOAT), node("Mul", "nx", "y")]
        case("CastFrom", kind, decode, f32([1]), w=values)
        case("CastFrom", kind, decode, f32([1]), w=helper.make_tensor("", kind, [3], values[1:4]))

    for kind in [*FLOAT8, *ONLY_IN_REFERENCE]:
        x = around_every_tie(kind)
        for saturate in 0, 1:
            narrow = node("Cast", "x", "n", to=kind, saturate=saturate)
            given = np.concatenate([x, -x, SPECIALS])
            if kind == TensorProto.FLOAT8E5M2 and not saturate:
                # ONNX Runtime makes NaN of what rounds up to 65536, where ONNX defines an infinity.
                given = given[~((np.abs(given) >= 61440) & (np.abs(given) < 65536))]
            case("CastTo", kind, [narrow, widen], given)
    for mode in "up", "down", "nearest":
        x = np.concatenate([around_every_tie(E8M0), SPECIALS, f32([0, 1e-40])])
        for saturate in 0, 1:
            case("CastTo", E8M0, [node("Cast", "x", "n", to=E8M0, saturate=saturate, round_mode=mode), widen], x)
    for kind in INTEGERS:
        for x in f32(np.arange(-80, 80) / 4), i32(np.arange(-300, 300, 7)):
            case("CastTo", kind, [node("Cast", "x", "n", to=kind), widen], x)


def scales(*shape: int) -> Array:
    return f32(RNG.integers(1, 32, shape) / 64)


def quantisation() -> None:
    granularities: list[tuple[tuple[int, ...], dict[str, Any]]] = [
        ((), {}),
        ((5,), {"axis": 1}),
        ((3,), {"axis": -1}),
        ((2, 3, 3), {"axis": 1, "block_size": 2}),
    ]
    for kind in [*FLOAT8, *ONLY_IN_REFERENCE, *INTEGERS]:
        for shape, how in granularities:
            zero = weights(kind, *shape) if kind in INTEGERS else np.zeros(shape, every_value(kind).dtype)
            dequantise = node("DequantizeLinear", "wsz", "d", **how)
            nodes = [dequantise, node("Add", "dx", "y")]
            case("Dequantise", kind, nodes, f(3), w=weights(kind, 2, 5, 3), s=scales(*shape), z=zero)
            nodes = [node("QuantizeLinear", "xsz", "w", **how), dequantise, node("Identity", "d", "y")]
            case("Quantise", kind, nodes, f(2, 5, 3), s=scales(*shape), z=zero)

    for kind in FLOAT8[0], FLOAT4:
        nodes = [
            node("QuantizeLinear", "xs", "q", output_dtype=kind),
            node("Transpose", "q", "t"),
            node("Reshape", "tp", "r"),
            node("DequantizeLinear", "rs", "y"),
        ]
        case("Move", kind, nodes, f(4, 3), s=scales(), p=i64([2, 6]))


def products() -> None:
    for kind in FLOAT8[0], FLOAT4, TensorProto.INT2:
        by_matrix = node("MatMul", "xd", "y")
        for shape, how in ((), {}), ((7,), {"axis": 1}), ((3, 7), {"axis": 0, "block_size": 16}), ((48,), {"axis": 0}):
            nodes = [node("DequantizeLinear", "ws", "d", **how), by_matrix]
            case("MatMul", kind, nodes, f(2, 3, 48), w=weights(kind, 48, 7), s=scales(*shape))

        rows = node("DequantizeLinear", "ws", "t", axis=1, block_size=32)
        nodes = [rows, node("Transpose", "t", "d"), by_matrix]
        case("MatMul", kind, nodes, f(5, 64), w=weights(kind, 9, 64), s=scales(9, 2))
        nodes = [rows, node("Gemm", "xtc", "y", transB=1, alpha=0.5, beta=2.0)]
        case("Gemm", kind, nodes, f(5, 64), w=weights(kind, 9, 64), s=scales(9, 2), c=f(9))

    # MXFP4 has a power of two for each block, and NVFP4 a float8 that is itself scaled.
    product = node("Gemm", "xd", "y", transB=1)
    blocks = node("DequantizeLinear", "ws", "d", axis=-1, block_size=16, output_dtype=TensorProto.FLOAT)
    powers = RNG.choice(every_value(E8M0)[124:128], (5, 2))
    case("Microscaled", FLOAT4, [blocks, product], f(3, 32), w=weights(FLOAT4, 5, 32), s=powers)
    nodes = [node("DequantizeLinear", "bg", "s"), blocks, product]
    case("TwiceScaled", FLOAT4, nodes, f(3, 32), w=weights(FLOAT4, 5, 32), b=weights(FLOAT8[0], 5, 2), g=scales())


def old_operators() -> None:
    x = f(2, 3, 5, 7)
    for operator in "Affine", "ScaledTanh", "ParametricSoftplus":
        one(operator, x, opset=7, alpha=0.75, beta=-1.5)
    one("Affine", x, opset=9)
    one("Scale", x, opset=7, scale=0.3)
    one("ThresholdedRelu", x, opset=7, alpha=0.5)
    one("ImageScaler", x, opset=7, scale=0.5, bias=[1.0, -2.0, 3.0])
    one("Crop", x, opset=7, border=[1, 2, 3, 0])
    one("Crop", x, opset=7, border=[2, 1, 0, 0], scale=[3, 4])
    one("DynamicSlice", x, i64([1, -4]), i64([9, -1]), i64([1, 3]), opset=9)
    one("DynamicSlice", x, i32([1]), i32([2]), opset=9)
    one("Reshape", x, opset=4, shape=[0, -1], consumed_inputs=[0])
    for across in 0, 1:
        for variance in 0, 1:
            one("MeanVarianceNormalization", x, opset=7, across_channels=across, normalize_variance=variance)

    # The regions are whole, a point, inverted, partly outside and wholly so.
    regions = f32([[0, 0, 0, 6, 4], [1, 3, 2, 3, 2], [1, 5, 4, 1, 1], [0, -3.5, 1.5, 2.5, 9], [1, 20, 20, 30, 30]])
    one("MaxRoiPool", x, regions, pooled_shape=[2, 3])
    regions = f32(np.column_stack([np.zeros(30), RNG.uniform(-9, 40, (30, 2)), RNG.uniform(30, 130, (30, 2))]))
    one("MaxRoiPool", f(1, 1, 29, 31), regions, pooled_shape=[7, 7], spatial_scale=0.25)


def n_grams() -> None:
    pool = {
        "pool_int64s": [3, 0, 2, *(2, 1), *(0, 0), *(1, 3), *(0, 1, 0), *(2, 2, 1)],
        "ngram_counts": [0, 3, 9],
        "ngram_indexes": [4, 0, 7, 1, 3, 2, 6, 5],
        "weights": [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0],
    }
    for mode, shortest, longest, skip, x in (
        ("TF", 1, 3, 0, i64(RNG.integers(0, 4, (3, 40)))),
        ("IDF", 2, 3, 1, i32(RNG.integers(0, 4, (2, 9)))),
        ("TFIDF", 1, 3, 1000, i64(RNG.integers(0, 4, 31))),
        ("TFIDF", 3, 3, 2, i64([[0, 1]])),
    ):
        lengths = {"min_gram_length": shortest, "max_gram_length": longest, "max_skip_count": skip}
        attributes: dict[str, Any] = {**pool, **lengths}
        one("TfIdfVectorizer", x, mode=mode, **attributes)


if __name__ == "__main__":
    with np.errstate(all="ignore"):  # the casts overflow on purpose
        casts()
        quantisation()
        products()
    old_operators()
    n_grams()
    save("formats.tar.gz")
