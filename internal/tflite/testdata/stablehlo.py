"""Cases of the StableHLO operators that LiteRT runs."""

import itertools
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from edges import apply, counting, edge, of
from forms import FLOAT, const, ints, like
from writer import Graph, Operator, Tensor, options


def shaped(
    kind: str, inputs: Any, result: Tensor, table: str, graphs: tuple[Graph, ...] = (), **fields: Any
) -> Operator:
    return Operator(kind, inputs, [result], options(table, **fields), graphs)


def body(kind: str, x: Tensor) -> tuple[Graph]:
    """Return the graph that applies an operator to two elements like those of x, or else returns the second."""
    a, b = like(x, 0), like(x, 0)
    return (Graph([a, b], [Operator(kind, [a, b], [a]) if kind else b]),)


def gathers() -> None:
    x = counting(4, 5, 3)
    for indices, offsets, collapsed, mapped, vector, sizes in (
        ([[3], [0]], [1, 2], [0], [0], 1, [1, 5, 3]),  # rows
        ([[[1], [7]], [[2], [0]]], [0, 3], [1], [1], 2, [4, 1, 2]),  # a start is too large
        ([[1], [2]], [0, 2], [1], [1], 1, [4, 1, 3]),  # along the middle axis
        ([[0, 2, 1], [3, 1, 9]], [1, 2], [2], [2, 0], 0, [2, 3, 1]),  # the vectors are columns
        ([1, 2, 0], [0, 1, 2], [], [0, 1, 2], 0, [2, 2, 2]),  # a dynamic slice
    ):
        fields: dict[str, Any] = {
            "offsetDims": offsets,
            "collapsedSliceDims": collapsed,
            "startIndexMap": mapped,
            "sliceSizes": sizes,
        }
        inputs = [x, of(indices, np.int64 if vector else np.int32)]
        rank = len(offsets) + np.ndim(indices) - 1  # which LiteRT takes from the file
        edge(
            shaped(
                "STABLEHLO_GATHER", inputs, counting(*[1] * rank), "StablehloGather", indexVectorDim=vector, **fields
            )
        )


def scatters() -> None:
    x = counting(4, 5)

    def scatter(kind: str, indices: Any, shape: tuple[int, ...], **fields: Any) -> None:
        inputs, fields = [x, ints(indices, False), FLOAT.x(*shape)], fields | {"updateComputationSubgraphIndex": 1}
        edge(shaped("STABLEHLO_SCATTER", inputs, x, "StablehloScatter", body(kind, x), **fields))

    rows = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0], "indexVectorDim": 1}
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        scatter(f"STABLEHLO_{name}", [[2], [0], [2], [4], [-1]], (5, 5), **rows)
    scatter("", [[3], [1]], (2, 3), **rows)
    # The windows overlap, and two of them lie partly outside.
    fields = {"updateWindowDims": [0, 2], "insertedWindowDims": [], "scatterDimsToOperandDims": [1, 0]}
    scatter("STABLEHLO_ADD", [[0, 3, 1], [0, 1, 3]], (2, 3, 3), indexVectorDim=0, **fields)


def windows() -> None:
    x = FLOAT.x(2, 5, 4)
    for constant in (True, False):
        edge(apply("DILATE", [x, ints([1, 3, 2], constant), of(-9)], x, "Dilate"))
    for before, after, between in (([0, 1, 2], [1, 0, 3], [0, 0, 0]), ([0, -2, 1], [0, 2, -3], [1, 2, 1])):
        fields: dict[str, Any] = {"edgePaddingLow": before, "edgePaddingHigh": after, "interiorPadding": between}
        edge(shaped("STABLEHLO_PAD", [x, of(7)], x, "StablehloPad", **fields))

    functions = schema.ReduceWindowFunction
    lists = [const(of(numbers, np.int64)) for numbers in ([1, 2, 3], [1, 2, 1], [1, 2, 1])]
    for code in (functions.ADD, functions.MUL, functions.MINIMUM, functions.MAXIMUM):
        edge(apply("REDUCE_WINDOW", [x, const(of(0.5)), *lists], x, "ReduceWindow", reduceFunction=code))
    for code, initial in ((functions.ALL, True), (functions.ANY, False)):
        truths = of((x.data > -1.5) == initial, np.bool_)
        edge(
            apply(
                "REDUCE_WINDOW",
                [truths, const(like(truths, initial)), *lists],
                truths,
                "ReduceWindow",
                reduceFunction=code,
            )
        )

    plain = {"windowDimensions": [1, 3, 2], "windowStrides": [1, 2, 2], "padding": [0, 0, 1, 1, 0, 1]}
    dilated = plain | {"baseDilations": [1, 2, 1], "windowDilations": [1, 1, 3], "padding": [0, 0, -1, 2, 1, 0]}
    for kind, fields in itertools.product(("STABLEHLO_MAXIMUM", "STABLEHLO_ADD"), (plain, dilated)):
        inputs, graphs = [x, const(of(-0.5))], body(kind, x)
        edge(
            shaped("STABLEHLO_REDUCE_WINDOW", inputs, x, "StablehloReduceWindow", graphs, bodySubgraphIndex=1, **fields)
        )


def random_bits() -> None:
    algorithms = schema.RngAlgorithm
    for algorithm, length, result in (
        (algorithms.DEFAULT, 2, of(np.zeros((3, 3)), np.uint32)),
        (algorithms.PHILOX, 3, of(np.zeros(5), np.int64)),
        (algorithms.THREEFRY, 2, of(np.zeros(7), np.int32)),
    ):
        state = Tensor(np.asarray([0x9E3779B97F4A7C15, 2**32 - 2, 77][:length], np.uint64))
        table = options("StablehloRngBitGenerator", algorithm=algorithm)
        edge(Operator("STABLEHLO_RNG_BIT_GENERATOR", [state], [state, result], table))


def calls() -> None:
    x, weights = FLOAT.x(2, 3), FLOAT.x(4, 3)
    product = Operator("FULLY_CONNECTED", [x, weights, None], [FLOAT.x(2, 4)], options("FullyConnected"))
    results = [Operator("TANH", [product], product.outputs), Operator("NEG", [x], [x])]
    table = options("StableHLOComposite", name="example.layer", decompositionSubgraphIndex=1, compositeAttributes=[])
    outputs = [result.outputs[0] for result in results]
    edge(Operator("STABLEHLO_COMPOSITE", [x, const(weights)], outputs, table, (Graph([x, weights], [*results]),)))

    branches = tuple(Graph([x], [Operator(kind, [x], [x])]) for kind in ("NEG", "RELU", "SQUARE"))
    for index in (0, 1, 2, 3, -1):
        inputs = [ints(index, False), x]
        edge(shaped("STABLEHLO_CASE", inputs, x, "StablehloCase", branches, branchSubgraphIndices=[1, 2, 3]))


def stablehlo() -> None:
    for add in (gathers, scatters, windows, random_bits, calls):
        add()
