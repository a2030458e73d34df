"""Writes cases.npz.gz: small models with LiteRT's answers.

Needs numpy and ai-edge-litert. Run it from anywhere, and commit the result.
"""

import gzip
import io
import itertools
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from blockwise import blockwise
from edges import edges
from element_types import element_types
from flatbuffers import flexbuffers
from forms import (
    BOOL,
    COMPLEX,
    DYNAMIC,
    FLOAT,
    HALF,
    INT8,
    INT16,
    INT32,
    INT64,
    OLD_DYNAMIC,
    RELU,
    RELU1,
    RELU6,
    RNG,
    SAME,
    TANH,
    UINT8,
    USUAL,
    VALID,
    const,
    flags,
    ints,
    like,
    one,
    window,
)
from indexing import indexing
from stablehlo import stablehlo
from valid_files import valid_files
from writer import ARRAYS, Graph, Operator, Tensor, keep, options, record


def convolutions() -> None:
    for form in (*USUAL, HALF, DYNAMIC, INT16):
        for fields in (window(SAME, 2, 1, RELU6), window(VALID, 1, 2) | {"dilationHFactor": 2}):
            x = form.x(2, 6, 5, 4)
            one(form, "CONV_2D", [x, *form.layer(x, 5, 3, 2, 4)], form.y(), "Conv2D", **fields)
            times = 1 + fields["padding"]
            inputs = [x, *form.layer(x, 1, 3, 2, 4 * times, axis=3)]
            one(form, "DEPTHWISE_CONV_2D", inputs, form.y(), "DepthwiseConv2D", depthMultiplier=times, **fields)
    for form in (FLOAT, INT8):
        x = form.x(1, 4, 5, 6)
        one(form, "CONV_2D", [x, *form.layer(x, 4, 3, 3, 3)], form.y(), "Conv2D", **window(SAME, 1, 1, RELU1))
    x = FLOAT.x(1, 4, 5, 4, 2)
    fields = window(SAME, 2, 1, RELU) | {"strideD": 3, "dilationWFactor": 2}
    one(FLOAT, "CONV_3D", [x, *FLOAT.layer(x, 2, 3, 2, 2, 3, axis=4)], FLOAT.y(), "Conv3D", **fields)
    for form, (padding, sides) in itertools.product(USUAL, ((SAME, (6, 12)), (SAME, (5, 10)), (VALID, (8, 13)))):
        x = form.x(1, 3, 4, 3)
        weights, bias = form.layer(x, 2, 3, 4, 3)
        inputs = [ints([1, *sides, 2]), weights, x, bias][: 4 - padding]
        one(form, "TRANSPOSE_CONV", inputs, form.y(), "TransposeConv", **window(padding, 2, 3, RELU * padding))
    for padding, size, sides in ((SAME, 2, (8, 12)), (SAME, 4, (8, 12)), (VALID, 3, (9, 13))):
        x, kind = FLOAT.x(1, 4, 6, 3), "Convolution2DTransposeBias"
        inputs = [x, *FLOAT.layer(x, 2, size, size, 3)]
        record(
            f"{kind}-float32",
            Operator(kind, inputs, [FLOAT.x(1, *sides, 2)], struct.pack("<3i", padding + 1, 2, 2)),
            tuned=True,
        )
    for kind, forms in (("AVERAGE_POOL_2D", USUAL), ("MAX_POOL_2D", USUAL), ("L2_POOL_2D", [FLOAT])):
        for form, fields in itertools.product(forms, (window(SAME, 2, 1), window(VALID, 1, 2, RELU1))):
            x = form.x(1, 6, 5, 3)
            one(form, kind, [x], x, "Pool2D", filterHeight=3, filterWidth=2, **fields)


def products() -> None:
    for form, each in itertools.product((*USUAL, HALF, DYNAMIC, OLD_DYNAMIC, INT16), (False, True)):
        x = form.x(2, 3, 9) if each else form.x(2, 2, 3, 3)
        inputs = [x, *form.layer(x, 5, 9, each=each)]
        one(form, "FULLY_CONNECTED", inputs, form.y(), "FullyConnected", keepNumDims=each, fusedActivationFunction=each)
    x = INT8.x(3, 6)
    one(INT8, "FULLY_CONNECTED", [x, INT8.layer(x, 4, 6)[0], None], INT8.y(), "FullyConnected")
    nibbles = Tensor(RNG.integers(0, 256, 12).astype(np.uint8), 0.07, 0, 0, True)
    nibbles = replace(nibbles, fields={"type": schema.TensorType.INT4, "shape": [4, 6]})
    one(INT8, "FULLY_CONNECTED", [x, nibbles, None], INT8.y(), "FullyConnected")
    for form, turn in itertools.product((FLOAT, INT8), (False, True)):
        a, b = (form.x(2, 5, 3), form.x(1, 4, 5)) if turn else (form.x(2, 1, 3, 5), form.x(2, 5, 4))
        one(form, "BATCH_MATMUL", [a, b], form.y(9), "BatchMatMul", adjX=turn, adjY=turn)
    for form in (INT8, DYNAMIC):
        x = form.x(2, 3, 5)
        one(form, "BATCH_MATMUL", [x, form.layer(x, 4, 5, each=False)[0]], form.y(), "BatchMatMul", adjY=True)


def arithmetic() -> None:
    for form in USUAL:
        for kind, activation in (("ADD", RELU), ("SUB", RELU1), ("MUL", RELU6)):
            pair = [form.x(2, 3, 5), form.x(3, 1, reach=1.3)]
            one(form, kind, pair, form.y(), kind.title(), fusedActivationFunction=activation)
        x = form.x(3, 7)
        for kind in ("MAXIMUM", "MINIMUM"):
            one(form, kind, [x, like(x, x.data[0, ::-1])], x)
        for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
            one(form, kind, [x, like(x, x.data[1])], BOOL)
        one(form, "SELECT", [flags(3), x, like(x, x.data[::-1])], x)
        one(form, "SELECT_V2", [flags(7), x, like(x, x.data[::-1, :1])], x)
    for form in (FLOAT, INT8):
        one(form, "SQUARED_DIFFERENCE", [form.x(3, 7), form.x(7)], form.y(17))
        one(form, "ABS", [form.x(3, 7)], form.y())
        one(form, "EXP", [form.x(3, 7)], form.y(9))
    x, positive = FLOAT.x(3, 7), Tensor(abs(FLOAT.x(3, 7).data) + np.float32(0.25))
    one(INT8, "RSQRT", [Tensor(np.arange(-100, 127, 7, dtype=np.int8), 0.02, -128)], INT8.fixed(0.006, 0))
    for kind in ("NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "SQUARE", "SIN", "COS"):
        one(FLOAT, kind, [like(x, np.round(x.data * 4) / 2)], x)
    for kind in ("SQRT", "RSQRT", "LOG"):
        one(FLOAT, kind, [positive], x)
    one(FLOAT, "POW", [positive, x], x)
    one(FLOAT, "ADD_N", [x, positive, x], x)
    one(FLOAT, "DIV", [x, positive], x, "Div", fusedActivationFunction=RELU6)
    for kind in ("FLOOR_DIV", "FLOOR_MOD"):
        one(FLOAT, kind, [x, like(x, [0.5, -0.25] * 3 + [2])], x)
        one(FLOAT, kind, [ints([7, -7, 6, -6], False), ints([[2], [-3]])], INT32)
    for dtype in (np.int8, np.int16, np.int32):
        ends = Tensor(np.asarray([np.iinfo(dtype).min, np.iinfo(dtype).max, -7, 0], dtype))
        one(FLOAT, "FLOOR_DIV", [ends, like(ends, [[3], [-3], [1]])], ends)
    for kind in ("LOGICAL_AND", "LOGICAL_OR"):
        one(FLOAT, kind, [flags(3, 7), flags(7)], BOOL)
    one(FLOAT, "LOGICAL_NOT", [flags(7)], BOOL)
    for source, target in ((x, INT32), (x, BOOL), (UINT8.x(9), x), (flags(5), x)):
        one(FLOAT, "CAST", [source], target)
    for form in (INT8, UINT8, INT16):
        one(form, "DEQUANTIZE", [form.x(3, 7)], x)
        for before in (FLOAT, INT8) if form == INT16 else USUAL:
            one(form, "QUANTIZE", [before.x(3, 7)], form.y(1.7))
    one(INT8, "DEQUANTIZE", INT8.layer(x, 3, 4, 2, axis=1)[:1], x)


def activations() -> None:
    for form in USUAL:
        x, chances = form.x(2, 2, 3, 7, reach=7.3), form.fixed(1 / 256, 0)
        x = like(x, x.data * 4) if form == FLOAT else x
        for kind in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"):
            one(form, kind, [x], form.y(7))
        one(form, "LEAKY_RELU", [x], form.y(), "LeakyRelu", alpha=0.2)
        one(form, "PRELU", [x, const(form.x(1, 1, 7, reach=0.6))], form.y())
        one(form, "LOGISTIC", [x], chances)
        one(form, "TANH", [x], form.fixed(1 / 128, 128))
        one(form, "SOFTMAX", [x], chances, "Softmax", beta=0.5)
        one(form, "LOG_SOFTMAX", [x], form.fixed(1 / 16, 255))
        one(form, "L2_NORMALIZATION", [x], form.fixed(1 / 128, 128), "L2Norm")
        for approximate in (False, True):
            one(form, "GELU", [x], form.y(), "Gelu", approximate=approximate)
        if form != UINT8:
            one(form, "ELU", [x], form.y())
    fields = {"radius": 2, "bias": 1.5, "alpha": 0.1, "beta": 0.75}
    kind, table = "LOCAL_RESPONSE_NORMALIZATION", options("LocalResponseNormalization", **fields)
    # The reference kernel leaves out the last channel of each window.
    record(f"{kind}-float32", Operator(kind, [FLOAT.x(1, 2, 3, 7)], [FLOAT.y()], table), tuned=True)


def reductions() -> None:
    for form in USUAL:
        x = form.x(2, 3, 4, 5)
        for kind, y in (("MEAN", form.y(1.1)), ("SUM", form.y(12)), ("REDUCE_MAX", x), ("REDUCE_MIN", x)):
            one(form, kind, [x, ints([1, 2])], y, "Reducer", keepDims=True)
        one(form, "MEAN", [x, ints([-1, 0, 3])], form.y(), "Reducer")
        one(form, "ARG_MAX", [x, ints(-1)], INT64, "ArgMax", outputType=schema.TensorType.INT64)
        one(form, "ARG_MIN", [x, ints([1])], INT32, "ArgMin", outputType=schema.TensorType.INT32)
        one(form, "TOPK_V2", [x, ints(2)], [x, INT32])
    x = FLOAT.x(3, 4)
    one(FLOAT, "REDUCE_PROD", [x, ints(1)], x, "Reducer")
    for kind in ("REDUCE_ANY", "REDUCE_ALL"):
        one(FLOAT, kind, [flags(9, 2), ints([1])], BOOL, "Reducer")
    for exclusive, reverse in ((False, True), (True, False)):
        one(FLOAT, "CUMSUM", [x, ints(1)], x, "Cumsum", exclusive=exclusive, reverse=reverse)


def movements() -> None:
    for form in (FLOAT, INT8):
        x = form.x(2, 1, 3, 4)
        one(form, "RESHAPE", [x, ints([4, -1])], x)
        one(form, "RESHAPE", [x], x, "Reshape", newShape=[-1, 2, 2])
        one(form, "SQUEEZE", [x], x, "Squeeze", squeezeDims=[-3])
        one(form, "SQUEEZE", [replace(x, varying=(0,))], x, "Squeeze")
        one(form, "EXPAND_DIMS", [x, ints(-1)], x)
        one(form, "TRANSPOSE", [x, ints([3, 0, -2, 1])], x)
        one(form, "BROADCAST_TO", [x, ints([2, 2, 2, 3, 4])], x)
        one(form, "TILE", [x, ints([1, 3, 2, 1])], x)
        one(form, "PACK", [x, like(x, x.data[::-1])], x, "Pack", valuesCount=2, axis=-2)
        one(form, "CONCATENATION", [x, like(x, x.data[..., :1, :])], x, "Concatenation", axis=-2)
        pads = ints([[0, 0], [0, 0], [2, 1], [0, 3]])
        one(form, "PAD", [x, pads], x)
        one(form, "PADV2", [x, pads, const(like(x, 3))], x)
        for mode in (0, 1):
            one(form, "MIRROR_PAD", [x, pads], x, "MirrorPad", mode=mode)
        x = form.x(4, 2, 4, 4)
        one(form, "SPACE_TO_DEPTH", [x], x, "SpaceToDepth", blockSize=2)
        one(form, "DEPTH_TO_SPACE", [x], x, "DepthToSpace", blockSize=2)
        one(form, "SPACE_TO_BATCH_ND", [x, ints([2, 3]), ints([[1, 1], [2, 0]])], x)
        one(form, "BATCH_TO_SPACE_ND", [x, ints([2, 2]), ints([[1, 0], [2, 1]])], x)
        x = form.x(6, 5, 2)
        one(form, "SPACE_TO_BATCH_ND", [x, ints([3]), ints([[0, 1]])], x)
        one(form, "BATCH_TO_SPACE_ND", [x, ints([3]), ints([[0, 1]])], x)
    one(UINT8, "CONCATENATION", [UINT8.x(2, 7), UINT8.x(2, 5, reach=3)], UINT8.y(), "Concatenation", axis=1)


def sparse() -> None:
    """A matrix whose rows list their blocks of 2 by 2."""
    rows, columns, *block = (schema.DimensionMetadataT() for _ in range(4))
    rows.denseSize, block[0].denseSize, block[1].denseSize = 3, 2, 2
    columns.format = schema.DimensionType.SPARSE_CSR
    columns.arraySegmentsType, columns.arraySegments = schema.SparseIndexVector.Uint16Vector, schema.Uint16VectorT()
    columns.arrayIndicesType, columns.arrayIndices = schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT()
    columns.arraySegments.values, columns.arrayIndices.values = [0, 2, 2, 3], [0, 3, 1]
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [0, 1, 2, 3], [0, 1], [rows, columns, *block]
    stored = replace(FLOAT.x(12), constant=True, fields={"shape": [6, 8], "sparsity": sparsity})
    one(FLOAT, "DENSIFY", [stored], FLOAT.y())


def slices() -> None:
    for form in (FLOAT, UINT8):
        x = form.x(3, 4, 6)
        one(form, "SLICE", [x, ints([1, 0, 2]), ints([2, -1, 3])], x)
        one(form, "REVERSE_V2", [x, ints([1])], x)
        one(form, "SPLIT", [ints(-1), x], [x] * 3, "Split", numSplits=3)
        one(form, "SPLIT_V", [x, ints([1, -1, 2]), ints(2)], [x] * 3, "SplitV", numSplits=3)
        one(form, "UNPACK", [x], [x] * 4, "Unpack", num=4, axis=-2)
        one(form, "GATHER", [x, ints([[3, 0], [1, 1]], False)], x, "Gather", axis=1)
        one(form, "GATHER", [x, ints([[3, 0], [1, 1], [2, 0]], False)], x, "Gather", axis=1, batchDims=1)
        one(form, "GATHER_ND", [x, ints([[2, 3], [0, 1]], False)], x)
        for starts, ends, steps, masks in (
            ([0, -1, 1], [2, 0, -1], [1, -2, 3], {}),
            ([1, 1, 1], [2, 2, 2], [-1, 1, -2], {"beginMask": 3, "endMask": 5}),
            ([-1, 2], [0, 3], [1, 1], {"shrinkAxisMask": 3}),
            ([0, 0, 0, 4], [0, 0, 0, 5], [1] * 4, {"newAxisMask": 5, "ellipsisMask": 2, "shrinkAxisMask": 8}),
            ([1, 1, 2], [2, 2, 3], [1] * 3, {"offset": True}),
        ):
            one(form, "STRIDED_SLICE", [x, ints(starts), ints(ends), ints(steps)], x, "StridedSlice", **masks)
    x = FLOAT.x(3, 4)
    one(FLOAT, "SLICE", [x, ints([1, 2], False), ints([-1, 1], False)], x)
    for table in (const(x), DYNAMIC.layer(x, 3, 4, each=False)[0], DYNAMIC.layer(x, 3, 4)[0]):
        one(FLOAT, "EMBEDDING_LOOKUP", [ints([2, 0, 2, 1], False), table], x)


def shapes() -> None:
    x = FLOAT.x(2, 3)
    one(FLOAT, "SHAPE", [x], INT32, "Shape", outType=schema.TensorType.INT32)
    one(FLOAT, "RANK", [x], INT32)
    one(FLOAT, "FILL", [ints([2, 3], False), FLOAT.x()], x)
    one(FLOAT, "ZEROS_LIKE", [x], x)
    one(FLOAT, "RANGE", [ints(7), ints(-3, False), ints(-2)], INT32)
    one(FLOAT, "WHERE", [flags(3, 4)], INT64)
    one(FLOAT, "BROADCAST_ARGS", [ints([2, 1, 3]), ints([4, 1])], INT32)
    for axis in (-1, 0):
        one(FLOAT, "ONE_HOT", [ints([[0, 2], [-1, 5]], False), ints(3), FLOAT.x(), FLOAT.x()], x, "OneHot", axis=axis)
    # As Keras writes a transposed convolution of an image of any size.
    for padding in (SAME, VALID):
        x = replace(FLOAT.x(2, 3, 4, 3), varying=(0, 1, 2))
        shape = Operator("SHAPE", [x], [INT32], options("Shape", outType=schema.TensorType.INT32))
        picking = options("StridedSlice", shrinkAxisMask=1)
        sizes = [
            Operator("STRIDED_SLICE", [shape, ints([i]), ints([i + 1]), ints([1])], [INT32], picking) for i in range(3)
        ]
        sides = [Operator("MUL", [size, ints(2)], [INT32], options("Mul")) for size in sizes[1:]]
        packed = Operator("PACK", [sizes[0], *sides, ints(2)], [ints([0] * 4)], options("Pack", valuesCount=4))
        weights, bias = FLOAT.layer(x, 2, 3 - padding, 3 - 2 * padding, 3)
        one(FLOAT, "TRANSPOSE_CONV", [packed, weights, x, bias], x, "TransposeConv", **window(padding, 2, 2))


def resizes() -> None:
    for form, fields, sides in itertools.product(
        USUAL, ({}, {"alignCorners": True}, {"halfPixelCenters": True}), ([9, 3], [4, 10])
    ):
        x = form.x(1, 4, 5, 2)
        one(form, "RESIZE_BILINEAR", [x, ints(sides)], x, "ResizeBilinear", **fields)
        one(form, "RESIZE_NEAREST_NEIGHBOR", [x, ints(sides)], x, "ResizeNearestNeighbor", **fields)


def signals() -> None:
    for kind, (shape, lengths) in itertools.product(
        ("REAL", "IMAG", "COMPLEX_ABS"), (((3, 1, 13), [1, 16]), ((2, 3, 9), [4, 8]))
    ):
        spectrum = Operator("RFFT2D", [FLOAT.x(*shape), ints(lengths)], [COMPLEX])
        one(FLOAT, kind, [Operator("RESHAPE", [spectrum, ints([shape[0], -1])], [COMPLEX])], FLOAT.y())


def recurrent() -> None:
    for form, major, clip in ((FLOAT, False, 0.0), (FLOAT, True, 0.4), (DYNAMIC, False, 10.0)):
        x = form.x(2, 2, 5) if major else form.x(2, 6, 5)
        layers = [form.layer(x, 3, depth, each=False) for depth in [5] * 4 + [3] * 4]
        states = [replace(form.x(2, 3), fields={"isVariable": True}) for _ in range(2)]
        weights, biases = zip(*layers, strict=True)
        inputs = [x, *weights, *[None] * 3, *biases[:4], None, None, *states, *[None] * 4]
        fields = {"fusedActivationFunction": TANH, "timeMajor": major, "cellClip": clip}
        one(form, "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, form.y(), "UnidirectionalSequenceLSTM", **fields)


def detections() -> None:
    kind, count = "TFLite_Detection_PostProcess", 24
    for form, regular, (least, background, each) in itertools.product(
        (FLOAT, UINT8), (False, True), ((0.25, 1, 1), (0.9375, 0, 1), (2.0, 1, 1), (0.8, 1, 2))
    ):
        settings = {
            "max_detections": 7,
            "max_classes_per_detection": each,
            "num_classes": 3,
            "use_regular_nms": regular,
        }
        thresholds = {"detections_per_class": 3, "nms_score_threshold": least, "nms_iou_threshold": 0.3}
        scales = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
        scores = 240 - 2 * RNG.permutation(count * (3 + background)).reshape(1, count, -1)  # none is equal to another
        anchors = RNG.integers(60, 200, (count, 4))
        levels = [
            Tensor((codes / 256).astype(np.float32)) if form == FLOAT else Tensor(codes.astype(np.uint8), 1 / 256)
            for codes in (scores, anchors)
        ]
        inputs: Any = [form.x(1, count, 4), levels[0], const(levels[1])]
        packed = bytes(flexbuffers.Dumps(settings | thresholds | scales))
        record(f"{kind}-{form.name}", Operator(kind, inputs, [FLOAT.y()] * 4, packed), counted=1 if regular else each)


def control_flow() -> None:
    """The loop is a recurrent layer as converters write it: it takes a row, and lengthens its result, in each turn."""
    flag, rows, weights = like(BOOL, False), FLOAT.x(4, 2, 3), FLOAT.x(3, 3)
    turn, state, states = ints(0, False), FLOAT.x(2, 3), FLOAT.x(1, 2, 3)
    row = Operator("GATHER", [rows, turn], [state], options("Gather"))
    recalled = Operator("FULLY_CONNECTED", [state, weights, None], [state], options("FullyConnected"))
    new = Operator("TANH", [Operator("ADD", [row, recalled], [state], options("Add"))], [state])
    longer = Operator(
        "CONCATENATION", [states, Operator("EXPAND_DIMS", [new, ints(0)], [states])], [states], options("Concatenation")
    )
    carried = [turn, state, states, rows, weights]
    body = Graph(carried, [Operator("ADD", [turn, ints(1)], [turn], options("Add")), new, longer, rows, weights])
    for turns in (0, 4):
        going = Graph(carried, [Operator("LESS", [turn, ints(turns)], [flag])])
        inputs: Any = [const(turn), state, states, rows, const(weights)]
        record(
            "WHILE-float32",
            Operator(
                "WHILE", inputs, carried, options("While", condSubgraphIndex=1, bodySubgraphIndex=2), (going, body)
            ),
        )
    branches = (
        Graph([state], [Operator("RELU", [state], [state])]),
        Graph([state], [Operator("NEG", [state], [state])]),
    )
    for taken in (False, True):
        table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
        record("IF-float32", Operator("IF", [like(flag, [taken]), state], [state], table, branches))
    keep("endless", Operator("IF", [flag, flag], [flag], options("If")))
    branches = (Graph([state], [Operator("SKIP_GRAM", [state], [state])]), branches[1])
    keep("nested", Operator("RELU", [Operator("IF", [flag, state], [state], table, branches)], [state]))


def refusals() -> None:
    x = FLOAT.x(2, 3)
    after = Operator("RELU", [Operator("LSH_PROJECTION", [x], [x])], [x])
    text = replace(x, fields={"type": schema.TensorType.STRING})
    keep(
        "unsupported",
        Operator("LSH_PROJECTION", [after], [x]),
        Operator("FlexErf", [x], [x], b""),
        Operator("SPACE_TO_BATCH_ND", [Tensor(x.data[None]), ints([1], False), ints([[0, 0]])], [x]),
        Operator("RESHAPE", [text, ints([6])], [text]),
    )
    for name, operator in {
        "short weights": Operator("ADD", [x, replace(const(x), fields={"shape": [2, 4]})], [x]),
        "no buffer": Operator("ADD", [x, replace(const(x), fields={"buffer": 9})], [x]),
        "no data": Operator("ADD", [x, replace(const(x), fields={"buffer": 0})], [x]),
        "no input": Operator("CONV_2D", [x], [x]),
        "wrong shape": Operator("ADD", [x, FLOAT.x(4)], [x]),
        "bad scale": Operator("DEQUANTIZE", [replace(INT8.x(2), scale=np.nan)], [x]),
        "bad zero point": Operator("DEQUANTIZE", [replace(INT8.x(2), zero=128)], [x]),
    }.items():
        keep(name, operator)


def main() -> None:
    for add in (
        convolutions,
        products,
        arithmetic,
        activations,
        reductions,
        movements,
        sparse,
        slices,
        shapes,
        resizes,
        signals,
        recurrent,
        detections,
        control_flow,
        refusals,
        edges,
        indexing,
        stablehlo,
        blockwise,
        element_types,
        valid_files,
    ):
        add()
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **ARRAYS)  # compressed as a whole, since the arrays are small and alike
    Path(__file__).with_name("cases.npz.gz").write_bytes(gzip.compress(archive.getvalue(), mtime=0))


if __name__ == "__main__":
    main()
