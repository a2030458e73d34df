"""For each simple operator, one model that applies it to the types of element that LiteRT takes without scales."""

from collections.abc import Callable
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from edges import REAL, apply, of
from forms import BOOL, INT32, INT64, const, flags, ints, like
from writer import Operator, Tensor, Writer, record_file

INTEGERS = "int8 int16 int32 int64 uint8"
EVERY = f"float16 float64 {INTEGERS} uint16 uint32 uint64 bool"
NUMBERS = [[7, -3, 1], [-8, 0, 5]]  # the means of the rows and of the columns have fractions of both signs


def positive(x: Tensor) -> Tensor:
    return like(x, [[2, 3, 1], [1, 2, 4]])


def image(x: Tensor) -> Tensor:
    return like(x, x.data.reshape(1, 2, 3, 1))


def unary(kind: str, x: Tensor) -> Operator:
    return apply(kind, [x], x)


def binary(kind: str, x: Tensor) -> Operator:
    return apply(kind, [x, positive(x)], x, kind.title() if kind in ("ADD", "SUB", "MUL", "DIV") else "")


def comparison(kind: str, x: Tensor) -> Operator:
    return apply(kind, [x, positive(x)], BOOL)


def reduction(kind: str, x: Tensor) -> Operator:
    return apply(kind, [x, ints([0])], x, "Reducer")


# A row has the function that makes an operator from its name and an input, the operators, and the types.
ALIKE: list[tuple[Callable[[str, Tensor], Operator], str, str]] = [
    (unary, "COS FLOOR GELU LOGISTIC ROUND SIN TANH", "float16"),
    (unary, "ABS", "int16 int32"),
    (unary, "NEG", "float16 int32 int64"),
    (unary, "SIGN", "float64 int32"),
    (unary, "ZEROS_LIKE", "int32 int64"),
    (unary, "MATRIX_DIAG", INTEGERS),
    (binary, "ADD", "float16 int16 int32 int64"),
    (binary, "SUB", "int32 int64"),
    (binary, "MUL", "float16 int16 int32 int64 uint32"),
    (binary, "ADD_N POW SQUARED_DIFFERENCE", "int32"),
    (binary, "ATAN2", "float16 float64"),
    (binary, "BITWISE_XOR RIGHT_SHIFT", "int8 int16 int32 uint8 uint16 uint32"),
    (binary, "FLOOR_MOD", "int8 int16 int32 int64"),
    (binary, "MAXIMUM MINIMUM", f"float16 {INTEGERS}"),
    (binary, "STABLEHLO_ADD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY", f"float32 {EVERY}"),
    (binary, "STABLEHLO_AND", f"{INTEGERS} uint64 bool"),
    (binary, "STABLEHLO_SHIFT_LEFT", "int8 int16 int32"),
    (comparison, "EQUAL NOT_EQUAL", "float16 int32 int64 bool"),
    (comparison, "GREATER LESS_EQUAL", "float16 int16 int32 int64"),
    (reduction, "MEAN", "int32 int64"),
    (reduction, "REDUCE_MAX REDUCE_MIN", f"{INTEGERS} bool"),
    (reduction, "REDUCE_PROD SUM", "int32 int64 bool"),
]

OTHERS: list[tuple[Callable[[Tensor], Operator], str]] = [
    (lambda x: apply("ARG_MAX", [x, ints(1)], INT32, "ArgMax", outputType=schema.TensorType.INT32), "int32 bool"),
    (lambda x: apply("BUCKETIZE", [x], INT32, "Bucketize", boundaries=[-3, 0.5, 5]), "float64 int32 int64"),
    (lambda x: apply("CONCATENATION", [x, positive(x)], x, "Concatenation"), "float16 int64 uint32 bool"),
    (lambda x: apply("CUMSUM", [x, ints(1)], x, "Cumsum"), "int32 int64"),
    (lambda x: apply("DYNAMIC_UPDATE_SLICE", [x, like(x, [[1, 0]]), ints([1, 0])], x), EVERY),
    (lambda x: apply("FILL", [ints([2]), like(x, 1)], x), EVERY),
    (lambda x: apply("MATRIX_SET_DIAG", [x, like(x, [0, 9])], x), INTEGERS),
    (lambda x: apply("MIRROR_PAD", [x, ints([[1, 0], [0, 2]])], x, "MirrorPad"), EVERY),
    (lambda x: apply("ONE_HOT", [ints([1], False), ints(2), like(x, 3), like(x, 0)], x, "OneHot"), "int8 int64 bool"),
    (lambda x: apply("PAD", [x, ints([[1, 0], [0, 2]])], x), f"float16 {INTEGERS} bool"),
    (
        lambda x: apply("RESIZE_NEAREST_NEIGHBOR", [image(x), ints([4, 6])], x, "ResizeNearestNeighbor"),
        "float16 int16 int32 uint16 uint32",
    ),
    (lambda x: apply("SCATTER_ND", [ints([[1], [1]], False), x, ints([3, 3])], x), "int8 int32 int64 uint8 bool"),
    (lambda x: apply("SELECT_V2", [flags(2, 3), x, positive(x)], x), EVERY),
    (lambda x: apply("TOPK_V2", [x, ints(2)], [x, INT32]), INTEGERS),
    (lambda x: apply("UNIQUE", [like(x, [4, 0, 4, 1])], [x, INT32], "Unique"), INTEGERS),
    (lambda x: apply("UNSORTED_SEGMENT_MAX", [x, ints([2, 2], False), ints(3)], x), "int32"),
    (lambda x: apply("WHERE", [x], INT64), "int8 int32 int64 uint8 uint32"),
]


def element_types() -> None:
    rows = OTHERS + [(partial(make, kind), types) for make, kinds, types in ALIKE for kind in kinds.split()]
    for apply_to, types in rows:
        writer, operators = Writer(), [apply_to(of(NUMBERS, name)) for name in types.split()]
        record_file(f"types-{operators[0].kind}", writer, writer.file(*operators))

    # NumPy has no bfloat16, and so it lies between two casts.
    brain = Tensor(np.zeros((), np.uint16), fields={"type": schema.TensorType.BFLOAT16})
    writer, rounded = Writer(), apply("CAST", [of([[1.00390625, -3.3, 1e30]])], brain)
    stored = const(like(brain, [[0x3F80, 0xC049, 0]]))
    joined = apply("CONCATENATION", [rounded, stored], brain, "Concatenation")
    record_file("types-bfloat16", writer, writer.file(apply("CAST", [joined], REAL)))
