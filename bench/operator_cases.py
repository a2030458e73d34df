"""The cases of element-wise functions, reductions, data movement and indexing, for operators.py."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper
from operator_graphs import Array, Case, Constant, Node, Operands, element_type, op, port

SINGLE = "float32"
FLOATS = "float32 float16"
REALS = "float32 float16 float64"
SIGNED = "float32 float16 float64 int32 int64"
NUMBERS = SIGNED + " uint8"
BITS = "uint8 int32 int64"
MOVED = "float32 float16 int64 uint8"
NEWEST = 28  # the opset of operators that the default one lacks


def each(
    kinds: str, types: str, *makers: Callable[[Operands], Any], variant: str = "", **attributes: Any
) -> Iterator[Case]:
    """Yield a case for each of several operators that take the same operands."""
    for kind in kinds.split():

        def make(m: Operands, kind: str = kind) -> Node:
            return op(kind, *(maker(m) for maker in makers), **attributes)

        yield Case(f"{kind}/{variant}" if variant else kind, types, make)


def matrix(m: Operands) -> Array:
    return m.x()


def row(m: Operands) -> Array:
    return m.x(m.matrix[1])


def column(m: Operands) -> Array:
    return m.x(m.matrix[0], 1)


def image(m: Operands) -> Array:
    return m.x(*m.image)


def positive(m: Operands) -> Array:
    return m.positive()


def functions() -> Iterator[Case]:
    yield from each("Abs Neg Sign", SIGNED, matrix)
    yield from each("Ceil Floor Round Exp Sin Cos Tanh Sigmoid Relu IsNaN IsInf", REALS, matrix)
    yield from each("Asinh Atan Cosh Sinh Erf Elu Celu Selu Gelu HardSigmoid HardSwish LeakyRelu", FLOATS, matrix)
    yield from each("Mish Shrink Softplus Softsign ThresholdedRelu Dropout", FLOATS, matrix)
    yield from each("com.microsoft.Gelu com.microsoft.FastGelu com.microsoft.QuickGelu", SINGLE, matrix)
    yield from each("Gelu", SINGLE, matrix, variant="tanh", approximate="tanh")
    yield from each("Swish", FLOATS, matrix, opset=24)
    yield from each("Log Sqrt Reciprocal", REALS, positive)
    yield from each("Acosh", FLOATS, positive)
    yield from each("Acos Asin Atanh Tan", FLOATS, lambda m: m.between(-0.99, 0.99))
    yield from each("Not", "bool", matrix)
    yield from each("BitwiseNot", BITS, matrix)
    yield from each("Clip", NUMBERS, matrix, lambda m: m.scalar(0), lambda m: m.scalar(2))

    for source in ["float32", "float16", "float64", "int64", "int32", "uint8", "bool"]:
        targets = [t for t in ["float32", "float16", "int64", "int32", "uint8", "bool"] if t != source]
        for target in targets:
            yield from each("Cast", source, positive, variant=f"to {target}", to=element_type(target))
    yield from each("CastLike", "int64", matrix, lambda m: m.floats(1))


def arithmetic() -> Iterator[Case]:
    yield from each("Add Sub Mul Max Min Equal Less Greater LessOrEqual GreaterOrEqual", NUMBERS, matrix, matrix)
    yield from each("Add Mul Less", "float32 int64", matrix, row, variant="row")
    yield from each("Add Mul Equal", "float32 int64", matrix, column, variant="column")
    yield from each("Add Equal", "float32 int64", row, column, variant="outer")
    yield from each("Div", NUMBERS, matrix, positive)
    yield from each("Div Mod", "int32 int64", matrix, lambda m: m.scalar(7), variant="by a constant")
    yield from each("Mod", BITS, matrix, positive)
    yield from each("Mod", FLOATS, matrix, positive, variant="fmod", fmod=1)
    yield from each("Pow", REALS, positive, matrix)
    yield from each("Pow", FLOATS, positive, lambda m: m.scalar(0.3), variant="to a constant")
    yield from each("Pow", SIGNED, matrix, lambda m: m.scalar(3), variant="cube")
    yield from each("Sum Mean", FLOATS, matrix, matrix, matrix)
    yield from each("And Or Xor", "bool", matrix, matrix)
    yield from each("BitwiseAnd BitwiseOr BitwiseXor", BITS, matrix, matrix)
    yield from each("BitShift", "uint8 uint32", matrix, lambda m: m.between(0, 8), direction="RIGHT")
    yield from each("Where", NUMBERS, lambda m: m.mask(), matrix, matrix)
    yield from each("PRelu com.microsoft.BiasGelu", SINGLE, matrix, lambda m: Constant(row(m)))

    single = onnx.TensorProto.FLOAT
    yield Case("Equal/one-hot", "int32 int64", lambda m: op("Cast", op("Equal", column(m), row(m)), to=single))
    yield Case("Where/masked", "float32 int64", lambda m: op("Where", op("Less", m.x(), m.x()), m.x(), m.scalar(0)))
    yield Case("Mul/by a mask", "bool", lambda m: op("Mul", op("Cast", op("Not", m.x()), to=single), m.floats()))


def reductions() -> Iterator[Case]:
    for variant, axes in {"rows": [1], "columns": [0], "all": [0, 1]}.items():

        def listed(_: Operands, axes: list[int] = axes) -> list[int]:
            return axes

        yield from each("ReduceSum ReduceMax ReduceMin ReduceMean", SIGNED, matrix, listed, variant=variant)
        yield from each("ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp", SINGLE, matrix, listed, variant=variant)
        yield from each("ReduceLogSum", SINGLE, positive, listed, variant=variant)
        yield from each("ReduceProd", SINGLE, lambda m: m.between(0.999, 1.001), listed, variant=variant)

    def pixels(m: Operands) -> Array:
        return m.x(math.prod(m.matrix) // 4, 4)

    usual, wide = "ReduceSum ReduceMax", "float32 int64"
    yield from each(usual, wide, pixels, lambda m: [1], variant="short rows")
    yield from each(usual, wide, pixels, lambda m: [0], variant="few columns")
    yield from each(usual, wide, image, lambda m: [1, 3], variant="axes apart")
    yield from each(usual, wide, image, lambda m: [2], variant="middle axis")
    yield from each("ArgMax Softmax LogSoftmax", SINGLE, pixels, variant="short rows", axis=1)

    for variant, axis in {"rows": 1, "columns": 0}.items():

        def along(_: Operands, axis: int = axis) -> int:
            return axis

        yield from each("ArgMax ArgMin", "float32 int32 uint8", matrix, variant=variant, axis=axis)
        yield from each("Softmax LogSoftmax", REALS, matrix, variant=variant, axis=axis)
        yield from each("Hardmax LpNormalization", SINGLE, matrix, variant=variant, axis=axis)
        yield from each("CumSum", "float32 float64 int32 int64", matrix, along, variant=variant)
        yield from each("CumProd", SINGLE, lambda m: m.between(0.99, 1.01), along, variant=variant, opset=NEWEST)
        yield from each("TopK", "float32 int64", matrix, lambda m: [5], variant=variant, axis=axis, outputs=2)
    yield Case("TopK/sort", SINGLE, lambda m: op("TopK", m.x(), [m.matrix[1]], outputs=2))
    yield Case("TopK/one long row", SINGLE, lambda m: op("TopK", m.x(math.prod(m.matrix)), [300], outputs=2))


def movement() -> Iterator[Case]:
    yield from each("Identity Flatten Shape Size EyeLike", SINGLE, matrix)
    yield from each("Reshape", SINGLE, matrix, lambda m: [-1])
    yield from each("Squeeze Unsqueeze", SINGLE, image, lambda m: [0])
    yield from each("Transpose Trilu", MOVED, matrix)
    yield from each("Transpose", MOVED, image, variant="to channels-last", perm=[0, 2, 3, 1])
    yield from each("Transpose", MOVED, image, variant="heads", perm=[0, 2, 1, 3])
    yield from each("Transpose", MOVED, lambda m: m.x(*m.matrix, 3), variant="planar", perm=[2, 0, 1])
    yield from each("Concat", MOVED, matrix, matrix, axis=1)
    yield from each("Concat", MOVED, *[lambda m: m.x(*m.matrix, 1)] * 2, variant="interleave", axis=2)
    yield from each("Split", MOVED, matrix, axis=1, num_outputs=3, outputs=3)
    yield from each("SpaceToDepth", "float32 uint8", image, blocksize=2)
    yield from each("DepthToSpace", "float32 uint8", lambda m: m.x(1, 12, *m.image[2:]), blocksize=2, mode="CRD")
    yield from each("Tile", MOVED, image, lambda m: [1, 1, 2, 2])
    yield from each("Expand", MOVED, column, lambda m: list(m.matrix))
    yield from each("CenterCropPad", SINGLE, matrix, lambda m: [m.matrix[0] - 4, m.matrix[1] + 4])
    for mode in ["constant", "reflect", "edge", "wrap"]:
        yield from each("Pad", "float32 uint8", image, lambda m: [0, 0, 2, 2] * 2, variant=mode, mode=mode)
    yield Case("Slice", MOVED, lambda m: op("Slice", m.x(), [1, 2], [-1, -2]))
    yield Case("Slice/strided", MOVED, lambda m: op("Slice", m.x(), [0], [2**31], [1], [2]))
    yield Case("Slice/reversed", MOVED, lambda m: op("Slice", m.x(), [-1], [-(2**31)], [1], [-1]))
    yield from each("ConstantOfShape", "int64", lambda m: np.array(m.matrix))
    yield from each("BitCast", SINGLE, matrix, to=onnx.TensorProto.INT32, opset=NEWEST)

    def counting(m: Operands) -> Node:
        return op("Range", m.scalar(0), np.array(math.prod(m.matrix), m.dtype), m.scalar(1))

    yield Case("Range", "float32 int64", counting)
    for kind in ["RandomNormalLike", "RandomUniformLike", "Bernoulli"]:
        yield from (Case(c.name, c.types, c.make, math.inf) for c in each(kind, SINGLE, lambda m: m.between(0, 1)))
    yield Case("RandomNormal", SINGLE, lambda m: op("RandomNormal", shape=m.matrix), math.inf)
    yield Case("RandomUniform", SINGLE, lambda m: op("RandomUniform", shape=m.matrix), math.inf)
    yield Case("Multinomial", SINGLE, lambda m: op("Multinomial", m.x(), sample_size=4), math.inf)


def indexing() -> Iterator[Case]:
    def some_rows(m: Operands) -> Array:
        return m.distinct(m.matrix[0], m.matrix[0] // 2)

    def shuffled(m: Operands) -> Array:
        return np.argsort(m.floats(), axis=1)

    def points(m: Operands) -> Array:
        count = math.prod(m.matrix)
        return np.stack(np.unravel_index(m.distinct(count, count // 4), m.matrix), axis=1)

    def scatter(m: Operands, indices: Array, **attributes: Any) -> Node:
        return op("ScatterND", m.x(), indices, m.x(len(indices), *m.matrix[indices.shape[1] :]), **attributes)

    def assign_slices(m: Operands) -> Node:
        """Write state[i] = x for several i, as PyTorch exports it: with a constant tuple for each element."""
        tuples = np.moveaxis(np.indices(m.image), 0, -1)
        state = op("Relu", image(m))
        for i in range(4):
            state = op("ScatterND", state, Constant(tuples[0, i]), m.x(*m.image[2:]))
        return state

    def reverse(m: Operands) -> Node:
        return op("ReverseSequence", image(m)[0], 1 + m.indices(m.image[1], m.image[2]))

    def write_cache(m: Operands) -> Node:
        return op("TensorScatter", image(m), image(m)[:, :, :1].copy(), np.array([3]), opset=NEWEST)

    yield from each("Gather", MOVED, matrix, some_rows, variant="rows")
    yield from each("Gather", MOVED, matrix, lambda m: m.indices(m.matrix[1], m.matrix[1]), variant="columns", axis=1)
    yield from each("Gather", SINGLE, matrix, lambda m: 3, variant="one column", axis=1)
    yield from each("Gather", "float32 uint8", lambda m: m.x(256), lambda m: m.indices(256, *m.matrix), variant="table")
    yield from each("GatherElements", MOVED, matrix, shuffled, axis=1)
    yield from each("GatherND", MOVED, matrix, lambda m: some_rows(m)[:, None], variant="rows")
    yield from each("GatherND", MOVED, matrix, points, variant="points")
    yield from each("ScatterElements", MOVED, matrix, shuffled, matrix, axis=1)
    yield from each("ScatterElements", SINGLE, matrix, shuffled, matrix, variant="add", axis=1, reduction="add")
    yield from each("Scatter", SINGLE, matrix, shuffled, matrix, axis=1, opset=10)
    yield Case("ScatterND/rows", MOVED, lambda m: scatter(m, some_rows(m)[:, None]))
    yield Case("ScatterND/points", MOVED, lambda m: scatter(m, points(m)))
    yield Case("ScatterND/add", SINGLE, lambda m: scatter(m, some_rows(m)[:, None], reduction="add"))
    yield Case("ScatterND/slices of a state", SINGLE, assign_slices)
    yield Case("TensorScatter", FLOATS, write_cache)
    yield Case("ReverseSequence", SINGLE, reverse)
    yield from each("NonZero", "bool float32", lambda m: m.mask().astype(m.dtype))
    yield from each("Compress", MOVED, matrix, lambda m: m.mask(m.matrix[0]), variant="rows", axis=0)
    yield from each("Compress", MOVED, matrix, lambda m: m.mask(math.prod(m.matrix)), variant="elements")
    yield from each("Unique", "float32 int64", lambda m: m.x(m.size(1000, 50000)), outputs=4)
    yield Case("OneHot", SINGLE, lambda m: op("OneHot", m.indices(m.matrix[1], m.matrix[0]), m.matrix[1], [0.0, 1.0]))


def body(inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto], *steps: str) -> onnx.GraphProto:
    """Make a graph from steps such as "Add a b > c", which may end with integer attributes such as "axis=0"."""
    nodes = []
    for step in steps:
        call, _, rest = step.partition(" > ")
        kind, *operands = call.split()
        result, *settings = rest.split()
        attributes: dict[str, Any] = {}
        for name, text in (setting.split("=") for setting in settings):
            attributes[name] = [int(n) for n in text.split(",")] if name.endswith("_ints") else int(text)
        nodes.append(helper.make_node(kind, operands, [result], **attributes))
    return helper.make_graph(nodes, "body", inputs, outputs)


def control_flow() -> Iterator[Case]:
    def floats(*names: str) -> list[onnx.ValueInfoProto]:
        return [port(name, np.float32) for name in names]

    def sequence(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_sequence_value_info(name, onnx.TensorProto.FLOAT, None)

    def length(m: Operands) -> int:
        return m.length(10, 1000)

    def loop(m: Operands, start: Any, before: onnx.ValueInfoProto, after: onnx.ValueInfoProto, *steps: str) -> Node:
        inputs, again = [port("i", np.int64, []), port("go", bool, []), before], port("again", bool, [])
        graph = body(inputs, [again, after], "Identity go > again", *steps)
        return op("Loop", np.array(length(m)), m.scalar(True, bool), start, body=graph)

    def append(m: Operands) -> Node:
        start = op("SequenceConstruct", m.x(1, 64))
        steps = "SequenceAt before i > last", "Tanh last > next", "SequenceInsert before next > after"
        return op("ConcatFromSequence", loop(m, start, sequence("before"), sequence("after"), *steps), axis=0)

    def prepend(m: Operands) -> Node:
        steps = "Sub i i > zero", "SequenceAt before zero > first", "Tanh first > next"
        start, state = op("SequenceConstruct", m.x(1, 64)), (sequence("before"), sequence("after"))
        return op(
            "ConcatFromSequence", loop(m, start, *state, *steps, "SequenceInsert before next zero > after"), axis=0
        )

    def rotate(m: Operands) -> Node:
        steps = "Sub i i > zero", "SequenceAt before zero > first", "SequenceErase before zero > rest"
        rotated = loop(m, pieces(m), sequence("before"), sequence("after"), *steps, "SequenceInsert rest first > after")
        return op("ConcatFromSequence", rotated, axis=0)

    def carry(m: Operands, rows: int, *steps: str) -> Node:
        """The steps make after of before. They have the iteration number as the vector at."""
        ports = port("before", np.float32), port("after", np.float32)
        shared = "Constant > first value_ints=0", "Constant > one value_ints=1", "Unsqueeze i first > at"
        return loop(m, m.x(rows, 64), *ports, *shared, *steps)

    def grow(m: Operands) -> Node:
        steps = "Cast at > n to=1", "Constant > s value_ints=1,64", "Expand n s > row"
        return carry(m, 1, *steps, "Concat before row > after axis=0")

    def fill(m: Operands) -> Node:
        steps = "Gather before at > old", "Tanh old > row", "Unsqueeze at first > where"
        return carry(m, length(m), *steps, "ScatterND before where row > after")

    def cut(m: Operands) -> Node:
        steps = "Add at one > end", "Slice before at end > old", "Tanh old > row", "Unsqueeze at first > where"
        return carry(m, length(m), *steps, "ScatterND before where row > after")

    def pieces(m: Operands) -> Node:
        return op("SplitToSequence", m.x(length(m), 64))

    def branch(m: Operands) -> Node:
        then, otherwise = body([], floats("a"), "Relu x1 > a"), body([], floats("b"), "Neg x1 > b")
        return op("Add", op("If", np.array(True), then_branch=then, else_branch=otherwise), m.x())

    running = body(floats("sum", "x"), floats("next", "copy"), "Add sum x > next", "Identity next > copy")
    doubling = body(floats("x"), floats("y"), "Add x x > y")
    yield Case("If", SINGLE, branch)
    yield Case(
        "Loop", SINGLE, lambda m: loop(m, m.x(1, 64), port("x", np.float32), port("y", np.float32), "Tanh x > y")
    )
    yield Case(
        "Scan", SINGLE, lambda m: op("Scan", m.x(64), m.x(length(m), 64), body=running, num_scan_inputs=1, outputs=2)
    )
    yield Case("Loop/that concatenates", SINGLE, grow)
    yield Case("Loop/that scatters", SINGLE, fill)
    yield Case("Loop/that slices", SINGLE, cut)
    yield Case("SequenceInsert/in a loop", SINGLE, append)
    yield Case("SequenceInsert/at the front", SINGLE, prepend)
    yield Case("SequenceErase/in a loop", SINGLE, rotate)
    yield Case("SplitToSequence/and back", SINGLE, lambda m: op("ConcatFromSequence", pieces(m), axis=1))
    yield Case("SequenceErase", SINGLE, lambda m: op("ConcatFromSequence", op("SequenceErase", pieces(m), 2), axis=0))
    yield Case("SequenceAt", SINGLE, lambda m: op("SequenceAt", pieces(m), np.array(3)))
    yield Case("SequenceLength", SINGLE, lambda m: op("SequenceLength", pieces(m)))
    yield Case(
        "SequenceMap", SINGLE, lambda m: op("ConcatFromSequence", op("SequenceMap", pieces(m), body=doubling), axis=0)
    )
    yield Case("OptionalGetElement", SINGLE, lambda m: op("OptionalGetElement", op("Optional", m.x())))


def cases() -> Iterator[Case]:
    for family in (functions, arithmetic, reductions, movement, indexing, control_flow):
        yield from family()
