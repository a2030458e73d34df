"""Cases at the edges of LiteRT's kernels, where the nearest primitive would answer differently."""

from dataclasses import replace
from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from forms import BOOL, COMPLEX, FLOAT, INT8, INT32, OLD_DYNAMIC, RNG, SAME, VALID, const, flags, ints, like, window
from writer import Operator, Tensor, options, record, reject

REAL = Tensor(np.zeros((), np.float32))


def of(values: Any, dtype: Any = np.float32, scale: Any = None, zero: int = 0) -> Tensor:
    return Tensor(np.asarray(values).astype(dtype), scale, zero)


def counting(*shape: int) -> Tensor:
    return of(np.arange(np.prod(shape)).reshape(shape))


def apply(kind: str, inputs: Any, outputs: Tensor | list[Tensor] = REAL, table: str = "", **fields: Any) -> Operator:
    listed = [like(t, 0) for t in (outputs if isinstance(outputs, list) else [outputs])]
    return Operator(kind, inputs, listed, options(table, **fields) if table else None)


def edge(operator: Operator, tuned: bool = False) -> None:
    record(f"edge-{operator.kind}", operator, tuned)


def casts() -> None:
    far = [-3.7, -0.5, 255.9, 300.2, -200.5, 7e4, -7e4, 2**31 - 128, 2**31, -3e9, 5e9, 1e19, np.inf, -np.inf, np.nan]
    for target in (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64):
        edge(apply("CAST", [of(far)], of(0, target)))
    edge(apply("CAST", [of([-3.7, 6e4, np.inf, -np.inf, np.nan], np.float16)], INT32))
    edge(apply("CAST", [of([*far, 2**31 - 1.5], np.float64)], INT32))
    edge(apply("CAST", [of([-1, 256, 300], np.int32)], of(0, np.uint8)))

    edge(apply("QUANTIZE", [of([0, 3, -5, 32767], np.int16, 0.5)], of(0, np.int32, 0.125)))
    edge(apply("QUANTIZE", [of([0, 3000, -127, 10**6], np.int32, 0.01)], of(0, np.int16, 0.125)))


def divisions() -> None:
    edge(
        apply(
            "FLOOR_DIV",
            [of([1, 0.3, 6, 0.7, -1, -1e-30, 6, 1, -1]), of([0.1, 0.1, 0.2, 0.1, 0.1, 1, 3, np.inf, np.inf])],
        )
    )
    edge(apply("DIV", [ints([7, -7, 20], False), ints([2, 2, -3], False)], INT32, "Div"))
    edge(apply("POW", [ints([7, -7, 0], False), ints([2, 3, 0], False)], INT32))
    edge(apply("RSQRT", [of([-9, 0, 100], np.int8, 0.05, -9)], of(0, np.int8, 0.02, -128)))

    for kind, table in (("DIV", "Div"), ("FLOOR_DIV", ""), ("FLOOR_MOD", "")):
        reject("division by zero", apply(kind, [ints([7, 1], False), ints([2, 0], False)], INT32, table))
    reject("division by zero", apply("DIV", [ints([7, 1], False), ints(0)], INT32, "Div"))
    reject("division by zero", apply("FLOOR_DIV", [of([7, 1]), of([0, 0])]))
    levels = of([5, 3], np.int8, 0.1, 3)
    reject("division by zero", apply("DIV", [levels, replace(levels)], levels, "Div"))
    reject("negative integer exponent", apply("POW", [ints([7, 1], False), ints([2, -1], False)], INT32))
    for kind in ("SQRT", "RSQRT"):
        reject("negative operand", apply(kind, [like(levels, [5, 2])], levels))


def comparisons() -> None:
    codes = np.arange(-40, 40)
    for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        edge(apply(kind, [of(3 * codes + 2, np.int8, 0.1, 2), of(codes, np.int8, 0.3)], BOOL))
    edge(apply("LESS", [of(codes[:, None] + 99, np.uint8, 0.0011, 90), of(codes + 50, np.uint8, 0.003, 47)], BOOL))
    for kind in ("EQUAL", "LESS"):
        edge(apply(kind, [of(codes * 9, np.int16, 1e-4), of(codes * 10, np.int16, 1e-4)], BOOL))


def unequal_scales() -> None:
    """These kernels never requantise."""
    x, other, y = INT8.x(1, 4, 3, 2), INT8.x(1, 4, 3, 2, reach=5), INT8.y()
    for kind in ("MAXIMUM", "MINIMUM"):
        edge(apply(kind, [x, other], y))
    for kind in ("SELECT", "SELECT_V2"):
        edge(apply(kind, [flags(1, 4, 3, 2), x, other], y))
    for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        edge(apply(kind, [x], y, "Pool2D", filterHeight=2, filterWidth=2, **window(SAME, 2, 1)))
    edge(apply("RESIZE_NEAREST_NEIGHBOR", [x, ints([8, 3])], y, "ResizeNearestNeighbor"))
    edge(apply("PAD", [of([1, 2], np.int8, 0.1, 3), ints([[1, 1]])], of(0, np.int8, 0.2, -7)))


def norms_and_reductions() -> None:
    edge(apply("L2_NORMALIZATION", [of([[1e-8, -2e-8, 0], [0, 0, 0], [3e-6, 4e-6, 0]])], REAL, "L2Norm"))
    edge(apply("L2_NORMALIZATION", [of([[1, 2, 3], [0, 0, 0]], np.int8, 1e-9)], of(0, np.int8, 1 / 128), "L2Norm"))
    edge(apply("COMPLEX_ABS", [Operator("RFFT2D", [of([[1e25, 2e25, 0, 5e25]]), ints([1, 4])], [COMPLEX])]))

    for kind in ("SUM", "REDUCE_MAX"):
        edge(apply(kind, [of(2.5), ints([0])], REAL, "Reducer"))
    edge(apply("MEAN", [counting(2, 3), ints([])], REAL, "Reducer"))
    edge(apply("TOPK_V2", [of([1, 2, 2, 0, 2]), const(of(2, np.int16))], [REAL, of(0, np.int16)]))

    for dtype in (np.int8, np.uint8):
        x = of(RNG.integers(-128, 128, (1, 4, 6, 2)), dtype)
        edge(apply("AVERAGE_POOL_2D", [x], x, "Pool2D", filterHeight=2, filterWidth=2, **window(SAME, 1, 1)))


def resizes() -> None:
    for before, after, fields in (
        ((14, 26), (46, 22), {}),
        ((14, 8), (23, 47), {"alignCorners": True}),
        ((14, 2), (23, 41), {"halfPixelCenters": True}),
    ):
        x = counting(1, *before, 1)
        edge(apply("RESIZE_NEAREST_NEIGHBOR", [x, ints(after)], x, "ResizeNearestNeighbor", **fields))
        x = of(RNG.integers(-32768, 32768, (1, 3, 4, 1)), np.int16, 0.1)
        edge(apply("RESIZE_BILINEAR", [x, ints([7, 23])], x, "ResizeBilinear", **fields))

    x = of(5 * np.arange(11).reshape(1, 11, 1, 1), np.uint8, 0.1)
    edge(apply("RESIZE_NEAREST_NEIGHBOR", [x, ints([274, 1])], x, "ResizeNearestNeighbor"), tuned=True)
    x = of(RNG.integers(0, 256, (1, 3, 4, 1)), np.uint8)
    edge(apply("RESIZE_BILINEAR", [x, ints([6, 8])], x, "ResizeBilinear"))


def slices() -> None:
    x = counting(6, 2)

    def strided(start: int, end: int, step: int, constant: bool = True, **fields: Any) -> None:
        lists = [ints([start, 0], constant), ints([end, 2], constant), ints([step, 1])]
        edge(apply("STRIDED_SLICE", [x, *lists], x, "StridedSlice", **fields))

    for constant in (True, False):
        strided(-9, -20, -1, constant)
        strided(-6, -7, -1, constant)
    strided(-2, 2, 1, offset=True)
    strided(9, -9, -2)
    strided(-7, 0, -1, endMask=1)
    strided(-7, 0, 1, shrinkAxisMask=1)
    strided(2, 3, 1, offset=True, beginMask=1)
    strided(-1, -3, -1, offset=True)

    for start, size in ((-2, 1), (4, 3), (7, -1), (1, -2)):
        reject("cannot take a slice", apply("SLICE", [x, ints([start, 0]), ints([size, 2])]))
    reject("cannot take a slice", apply("SLICE", [x, ints([4, 0], False), ints([3, 2])]))
    reject("cannot unpack an axis of 6", apply("UNPACK", [x], [x] * 5, "Unpack", num=5))
    reject("cannot split axis 0", apply("SPLIT", [ints(0), x], [x] * 4, "Split", numSplits=4))
    for sizes in ([2, 2], [-1, -1], [-1, 7], [-2, 2]):
        reject(
            "cannot split axis 0", apply("SPLIT_V", [x, ints(sizes, False), ints(0)], [x] * 2, "SplitV", numSplits=2)
        )


def gathers() -> None:
    x, codes = counting(2, 3, 4), [[1, 200, 3], [130, 5, 255]]
    for indices in ([[[0, 3]], [[1, 2]]], [0, 3]):
        edge(apply("GATHER", [x, ints(indices, False)], x, "Gather", axis=2, batchDims=1))
    for kind, table in (("GATHER", "Gather"), ("GATHER_ND", "")):
        edge(apply(kind, [x, of([1], np.int16)], x, table))
        for constant in (True, False):
            reject("index -1 is outside", apply(kind, [x, ints([-1], constant)], x, table))

    rows = ints([1, 0, 1], False)
    for values in (const(of(codes, np.uint8, 0.1)), of(codes, np.uint8, 0.1), const(of(codes, np.uint8, [0.1, 0.3]))):
        edge(apply("EMBEDDING_LOOKUP", [rows, values]))
    edge(apply("EMBEDDING_LOOKUP", [rows, const(of(codes, np.int8, 0.25))], of(0, np.float16)))
    for values in (x, of(codes, np.int8, [0.1, 0.3])):
        reject("index -1 is outside", apply("EMBEDDING_LOOKUP", [ints([0, -1], False), const(values)]))


def movements() -> None:
    x = counting(3, 2)
    edge(apply("RESHAPE", [counting(0, 3, 2), ints([0, -1])]))
    edge(apply("SQUEEZE", [counting(1, 2, 1)], x, "Squeeze", squeezeDims=[0, -3]))
    edge(apply("CONCATENATION", [const(of(1)), const(of(2))], x, "Concatenation"))
    edge(apply("PAD", [x, const(of([[1, 0], [0, 1]], np.int8))]))
    edge(apply("MIRROR_PAD", [x, ints([[3, 0], [1, 2]], False)], x, "MirrorPad", mode=1))

    reject("does not broadcast", apply("BROADCAST_TO", [x, ints([1, 2])]))
    reject("none below 0", apply("PAD", [x, ints([[-1, 1], [0, 0]], False)]))
    for mode in (0, 1):
        reject("cannot mirror", apply("MIRROR_PAD", [x, ints([[0, 3 + mode], [0, 0]])], x, "MirrorPad", mode=mode))
    x = counting(2, 3, 2, 1)
    reject("into blocks of 2", apply("SPACE_TO_DEPTH", [x], x, "SpaceToDepth", blockSize=2))
    for cause, crops in (("none below 0", [-1, 0]), ("cannot crop", [0, 8])):
        reject(cause, apply("BATCH_TO_SPACE_ND", [x, ints([2, 1]), ints([crops, [0, 0]])]))


def constants() -> None:
    for numbers in ((0, 0.3, 0.1), (0.6, 0, -0.2), (2, 2, 1)):
        edge(apply("RANGE", [of(number) for number in numbers]))
    edge(apply("ONE_HOT", [ints(1, False), ints([3]), of([[5]]), of([-1])], REAL, "OneHot", axis=-1))

    for dtype in (np.int32, np.float32):
        reject("leads away", apply("RANGE", [of(number, dtype) for number in (3, 0, 1)], of(0, dtype)))
    reject("the depth is -1", apply("ONE_HOT", [ints([1], False), ints(-1), of(1), of(0)], REAL, "OneHot", axis=-1))


def layers() -> None:
    x = FLOAT.x(3, 4)
    edge(apply("FULLY_CONNECTED", [x, const(FLOAT.x(3, 4)), const(FLOAT.x(3, 1))], x, "FullyConnected"))
    weights, bias = OLD_DYNAMIC.layer(x, 3, 4)
    assert isinstance(weights, Tensor)
    inputs = [x, replace(weights, constant=False), bias]
    record("edge-FULLY_CONNECTED-dynamic", apply("FULLY_CONNECTED", inputs, x, "FullyConnected"))

    x = FLOAT.x(1, 3, 4, 2)
    inputs = [x, *FLOAT.layer(x, 2, 2, 2, 2, axis=3)]
    reject("the filter has shape", apply("DEPTHWISE_CONV_2D", inputs, x, "DepthwiseConv2D", **window(SAME, 1, 1)))
    weights, bias = FLOAT.layer(x, 2, 3, 3, 2)
    for cause, padding, shape in (
        ("the input has shape", SAME, ints([1, 8, 8, 2])),
        ("the input has shape", VALID, ints([1, 6, 9, 2])),
        ("its result has shape", SAME, ints([2, 6, 8, 2])),
        ("the input has shape", SAME, ints([1, 8, 6, 2], False)),
    ):
        reject(cause, apply("TRANSPOSE_CONV", [shape, weights, x, bias], x, "TransposeConv", **window(padding, 2, 2)))

    settings = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 3, "nms_score_threshold": 0.1}
    scales = dict.fromkeys(("nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"), 0.5)
    for classes in (2, 5):
        inputs = [FLOAT.x(1, 4, 4), FLOAT.x(1, 4, classes), const(of(np.ones((4, 4))))]
        operator = Operator(
            "TFLite_Detection_PostProcess", inputs, [x] * 4, bytes(flexbuffers.Dumps(settings | scales))
        )
        reject(f"scores for {classes} classes", operator)


def edges() -> None:
    for add in (
        casts,
        divisions,
        comparisons,
        unequal_scales,
        norms_and_reductions,
        resizes,
        slices,
        gathers,
        movements,
        constants,
        layers,
    ):
        add()
