"""Cases of scatters, segments and suppression, of complex and random numbers, and of operands that a run computes."""

import itertools
import struct
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from edges import REAL, apply, counting, edge, of
from forms import COMPLEX, FLOAT, INT8, INT32, INT64, RELU, RNG, SAME, VALID, const, flags, ints, like, window
from writer import Operator, Tensor, Writer, record, record_file, reject


def given(values: Any) -> Tensor:
    """Return integers that only a run knows."""
    return ints(values, constant=False)


def scatters() -> None:
    edge(apply("SCATTER_ND", [given([[[2, 0]], [[0, 1]], [[2, 0]]]), FLOAT.x(3, 1, 4), ints([3, 2, 4])]))
    edge(apply("SCATTER_ND", [ints([[1], [3]]), FLOAT.x(2), given([5])]))
    reject("a negative index", apply("SCATTER_ND", [given([[-1]]), FLOAT.x(1), ints([5])]))
    reject("index 5 is outside", apply("SCATTER_ND", [given([[5]]), FLOAT.x(1), ints([5])]))

    for positions, shape, values in (([[0, 2], [1, 0]], [2, 3], [4, 5]), ([1, 4], [6], 7), (2, [3], 7)):
        edge(apply("SPARSE_TO_DENSE", [given(positions), ints(shape), of(values), of(-1)], REAL, "SparseToDense"))

    x = counting(3, 5, 4)
    for sides, starts in (
        ((3, 1, 4), [0, 2, 0]),
        ((2, 3, 4), [-1, 9, 1]),
        ((3, 5, 4), [1, 1, 1]),
        ((1, 2, 2), [1, 1, 1]),
    ):
        edge(apply("DYNAMIC_UPDATE_SLICE", [x, FLOAT.x(*sides), given(starts)]))
    edge(apply("DYNAMIC_UPDATE_SLICE", [x, FLOAT.x(3, 0, 4), of([0, 2, 0], np.int64)]))
    reject("does not fit", apply("DYNAMIC_UPDATE_SLICE", [x, FLOAT.x(3, 6, 4), given([0, 0, 0])]))

    edge(apply("MATRIX_DIAG", [of([[1, np.inf, 3], [4, 5, 6]])]))
    for rows, columns in ((3, 3), (2, 4), (4, 2)):
        edge(apply("MATRIX_SET_DIAG", [counting(2, rows, columns), FLOAT.x(2, min(rows, columns))]))


def segments() -> None:
    edge(apply("SEGMENT_SUM", [FLOAT.x(5, 3), given([0, 0, 1, 2, 2])]))
    reject("a negative index", apply("SEGMENT_SUM", [FLOAT.x(2), given([-1, 0])]))
    for name in ("SUM", "PROD", "MAX", "MIN"):
        kind = f"UNSORTED_SEGMENT_{name}"
        edge(apply(kind, [FLOAT.x(2, 3, 2), given([[2, 0, -1], [1, 2, -7]]), ints(3)]))
        edge(apply(kind, [FLOAT.x(2), given([2, 0]), given([4])]))  # the result for an empty segment hides the others
    reject("not below the number of segments", apply("UNSORTED_SEGMENT_SUM", [FLOAT.x(2), given([0, 3]), ints(3)]))


def searches() -> None:
    x = counting(3, 4, 2)
    edge(apply("REVERSE_SEQUENCE", [x, given([4, 0, 3])], x, "ReverseSequence", seqDim=1, batchDim=0))
    edge(apply("REVERSE_SEQUENCE", [x, of([2, 3], np.int64)], x, "ReverseSequence", seqDim=0, batchDim=2))
    reject("is outside", apply("REVERSE_SEQUENCE", [x, given([5, 0, 3])], x, "ReverseSequence", seqDim=1))

    edge(apply("UNIQUE", [of([3, -1, 3, 0.5, -1])], [REAL, INT64], "Unique", idxOutType=schema.TensorType.INT64))
    numbers = of([[-np.inf, -2, -1, 0, 0.5, 1, 2, 6, 7, 8, np.inf, np.nan]])
    for boundaries in ([0], [-1, 0, 0, 2], [-1, 0, 1, 2, 3, 4, 7]):
        edge(apply("BUCKETIZE", [numbers], INT32, "Bucketize", boundaries=boundaries))
    reject("ascending order", apply("BUCKETIZE", [numbers], INT32, "Bucketize", boundaries=[1, 0]))


def suppression() -> None:
    corners = RNG.uniform(0, 1, (30, 2))
    boxes, scores = of(np.hstack([corners + 0.5, corners])), of(RNG.permutation(30) / 30)

    def suppress(limit: Tensor, *numbers: float, among: tuple[Tensor, Tensor] = (boxes, scores)) -> Operator:
        kind, outputs = ("V5", [INT32, REAL, INT32]) if len(numbers) == 3 else ("V4", [INT32, INT32])
        return apply(f"NON_MAX_SUPPRESSION_{kind}", [*among, limit, *map(of, numbers)], outputs)

    for limit, least in ((ints(4), 0.0), (ints(20), 0.5), (given(9), 2.0), (given(0), 0.0)):
        edge(suppress(limit, 0.3, least))
        edge(suppress(limit, 0.7, least, 0.25))
    edge(suppress(ints(9), 0.3, 0.1, 0))
    edge(suppress(ints(9), 1, 0.1, 0.5))
    # The second box overlaps the first by just the threshold, and the third has just the least score.
    edge(suppress(ints(3), 0.5, 0.25, among=(of([[0, 0, 2, 2], [0, 0, 1, 2], [5, 5, 6, 6]]), of([1, 0.5, 0.25]))))
    reject("negative sigma", suppress(ints(4), 0.5, 0, -1))
    reject("the limit is -1", suppress(ints(-1), 0.5, 0))


def bits_and_angles() -> None:
    special = [0.0, -0.0, 1, -3, 1e-30, -1e30, np.inf, -np.inf, np.nan]
    edge(apply("ATAN2", [of(grid) for grid in np.meshgrid(special, special)]))
    edge(apply("RIGHT_SHIFT", [given([[-100], [100]]), given([-1, 0, 3, 31, 32, 99])], INT32))
    for source, target, shape in (
        (np.float32, np.int32, (2, 3)),
        (np.float32, np.uint8, (2, 3)),
        (np.int64, np.int16, (3,)),
        (np.int8, np.uint32, (2, 4)),
        (np.int32, np.int64, (3, 2)),
    ):
        edge(apply("BITCAST", [of(RNG.integers(-120, 120, shape) * 1001, source)], of(0, target)))
    reject("the input has shape", apply("BITCAST", [of([1, 2, 3], np.int8)], INT32))
    for low, high, bits in ((-1, 1.3, 8), (0.2, 1.5, 3), (-2, -0.5, 16)):
        edge(apply("FAKE_QUANT", [FLOAT.x(40)], REAL, "FakeQuant", min=low, max=high, numBits=bits))


def complex_numbers() -> None:
    def parts(z: Operator) -> None:
        writer = Writer()
        record_file(f"edge-complex-{z.kind}", writer, writer.file(apply("REAL", [z]), apply("IMAG", [z])))

    spectrum = apply("RFFT2D", [FLOAT.x(3, 1, 8), ints([1, 8])], COMPLEX)
    stored = const(of(FLOAT.x(5).data + 1j * FLOAT.x(5).data, np.complex64))
    for target in (REAL, INT32):
        edge(apply("CAST", [spectrum], target))
    parts(apply("CAST", [given([1, -2])], COMPLEX))
    parts(apply("MUL", [spectrum, stored], COMPLEX, "Mul"))
    parts(apply("SELECT_V2", [flags(3, 1, 1), spectrum, stored], COMPLEX))
    parts(apply("FILL", [given([2]), like(stored, 1 - 2j)], COMPLEX))
    parts(apply("DYNAMIC_UPDATE_SLICE", [spectrum, like(stored, [[[1j, 2]]]), given([1, 0, 2])], COMPLEX))
    parts(apply("RFFT2D", [FLOAT.x(2, 3, 7), given([4, 8])], COMPLEX))


def random_numbers() -> None:
    """The numbers are not LiteRT's, so each result is a mean, times a factor, rounded. It is over 8σ from the next."""

    def expectation(name: str, factor: float, *terms: Operator) -> None:
        product = terms[0] if len(terms) == 1 else apply("MUL", terms, REAL, "Mul")
        mean = apply("MEAN", [product, ints([1])], REAL, "Reducer")
        record(name, apply("ROUND", [apply("MUL", [mean, of(factor)], REAL, "Mul")]))

    count = 5000
    first, second = (apply("RANDOM_UNIFORM", [given([2, count])], REAL, "Random", seed=i) for i in (1, 2))
    expectation("RANDOM_UNIFORM", 8, first)
    expectation("RANDOM_UNIFORM", 12, first, first)
    expectation("RANDOM_UNIFORM", 12, first, second)
    normal = apply("RANDOM_STANDARD_NORMAL", [ints([2, count])], REAL, "Random", seed=1)
    expectation("RANDOM_STANDARD_NORMAL", 4, normal)
    expectation("RANDOM_STANDARD_NORMAL", 3, normal, normal)
    classes = apply("MULTINOMIAL", [of(np.log([[6, 3, 1], [1, 1, 8]])), ints(count)], INT64, "Random", seed=1)
    expectation("MULTINOMIAL", 4.1, apply("CAST", [classes]))


def computed_operands() -> None:
    x = counting(2, 3, 4)
    for keep, axes in itertools.product((False, True), (-1, [2, 0], [0, 1, 2])):
        edge(apply("SUM", [x, given(axes)], x, "Reducer", keepDims=keep))
    for axis in (0, -2):
        edge(apply("ARG_MIN", [FLOAT.x(2, 3, 4), given(axis)], INT32, "ArgMin", outputType=schema.TensorType.INT32))
        edge(apply("EXPAND_DIMS", [x, given(axis)]))
    edge(apply("REVERSE_V2", [x, given([1])]))
    edge(apply("TRANSPOSE", [x, given([2, 0, -2])]))
    edge(apply("SPLIT", [given(-1), x], [x] * 2, "Split", numSplits=2))
    edge(apply("SPLIT_V", [x, ints([-1, 1]), given(1)], [x] * 2, "SplitV", numSplits=2))
    for steps, masks in itertools.product(([1, 2, 3], [-1, 1, -2]), (0, 7)):
        lists = [given([1, 0, -1]), given([-3, 3, 0]), given(steps)]
        edge(apply("STRIDED_SLICE", [x, *lists], x, "StridedSlice", beginMask=masks, endMask=masks))
    reject("axis 3 is outside", apply("SUM", [x, given(3)], x, "Reducer"))

    for form, (padding, size, sides) in itertools.product(
        (FLOAT, INT8), ((SAME, 4, (5, 12)), (SAME, 2, (6, 10)), (VALID, 3, (8, 12)))
    ):
        x = form.x(1, 3, 4, 3)
        weights, bias = form.layer(x, 2, size, size, 3)
        inputs = [given([1, *sides, 2]), weights, x, bias]
        edge(apply("TRANSPOSE_CONV", inputs, form.y(), "TransposeConv", **window(padding, 2, 3, RELU)))


def layers() -> None:
    x = FLOAT.x(2, 2, 3, 2, 3)
    for constant, (padding, sides) in itertools.product((True, False), ((SAME, (4, 3, 5)), (VALID, (5, 7, 6)))):
        inputs = [ints([2, *sides, 4], constant), const(FLOAT.x(2, 3, 3, 4, 3)), x, const(FLOAT.x(4))]
        fields = window(padding, 1, 3, RELU * padding) | {"strideD": 2, "dilationHFactor": 2}
        edge(apply("CONV_3D_TRANSPOSE", inputs, x, "Conv3D", **fields))
    inputs = [ints([2, 9, 3, 5, 4]), *inputs[1:]]
    reject("the input has shape", apply("CONV_3D_TRANSPOSE", inputs, x, "Conv3D", **fields))

    for turn, constant in itertools.product((False, True), repeat=2):
        pair = [INT8.x(2, 5, 5), replace(INT8.x(5, 5), constant=constant)]
        edge(apply("BATCH_MATMUL", pair, INT32, "BatchMatMul", adjX=turn, adjY=turn))

    # XNNPACK has its own form of the positions, so that only what is unpooled can be compared.
    for height, width in ((2, 2), (3, 2)):
        x, table = of(RNG.permutation(72).reshape(1, 6, 4, 3)), struct.pack("<10i", 2, *(width, height) * 2, *[0] * 5)
        writer, pooled = Writer(), FLOAT.x(1, 6 // height, 2, 3)
        results = [pooled, replace(pooled)]
        places = writer.apply(Operator("MaxPoolingWithArgmax2D", [x], results, table))
        writer.places |= {id(t): place for t, place in zip(results, places, strict=True)}
        file = writer.file(Operator("MaxUnpooling2D", [*results], [x], table))
        record_file("edge-MaxUnpooling2D", writer, file, tuned=True)


def indexing() -> None:
    for add in (
        scatters,
        segments,
        searches,
        suppression,
        bits_and_angles,
        complex_numbers,
        random_numbers,
        computed_operands,
        layers,
    ):
        add()
