"""Cases of weights that have under 8 bits, or a scale for each block."""

from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from edges import REAL, apply, edge, of
from forms import FLOAT, RELU, RNG, const, ints
from writer import Blocks, Graph, Operator, Tensor, options, record, reject

BITS = {"INT2": 2, "INT4": 4, "UINT4": 4, "INT8": 8, "UINT8": 8, "INT16": 16}


def stored(kind: str, *shape: int, **quantisation: Any) -> Tensor:
    size = -(-int(np.prod(shape)) * BITS[kind] // 8)
    fields = {"type": getattr(schema.TensorType, kind), "shape": shape}
    return Tensor(RNG.integers(0, 256, size).astype(np.uint8), constant=True, fields=fields, **quantisation)


def scales(*shape: int, dtype: Any = np.float16) -> Tensor:
    return const(of(RNG.integers(8, 32, shape) / 256, dtype))


def zeros(*shape: int) -> Tensor:
    return const(of(RNG.integers(-2, 3, shape), np.int32))


def products() -> None:
    """LiteRT rounds the activations."""

    def connect(x: Tensor, weights: Tensor, **fields: Any) -> Operator:
        return apply("FULLY_CONNECTED", [x, weights, const(FLOAT.x(4))], REAL, "FullyConnected", **fields)

    x = FLOAT.x(2, 3, 64)
    for weights in (
        stored("INT4", 4, 64, blocks=Blocks(32, scales(4, 2))),
        stored("INT4", 4, 64, scale=scales(4).data),
        stored("INT2", 4, 64, scale=scales(4).data),
    ):
        record("blockwise-dynamic", connect(x, weights, fusedActivationFunction=RELU), tuned=True)
    for kind, sides in (("INT2", (1, 16)), ("INT4", (2, 32)), ("INT8", (1, 64))):
        blocks = Blocks(sides, scales(4 // sides[0], 64 // sides[1], dtype=np.float32))
        record("blockwise-dynamic", connect(x, stored(kind, 4, 64, blocks=blocks), keepNumDims=True))

    # The decomposition of a composite is given its weights.
    weights = stored("INT4", 4, 64, blocks=Blocks((2, 32), scales(2, 2)))
    x, inside, y = FLOAT.x(2, 64), replace(weights, constant=False), FLOAT.x(2, 4)
    decomposition = Graph([x, inside], [replace(connect(x, inside), outputs=[y])])
    table = options("StableHLOComposite", name="example.layer", decompositionSubgraphIndex=1, compositeAttributes=[])
    record("blockwise-dynamic", Operator("STABLEHLO_COMPOSITE", [x, weights], [y], table, (decomposition,)))


def lookups() -> None:
    rows = ints([3, 0, 3, 4], False)
    for table in (
        stored("INT4", 5, 64, blocks=Blocks(32, scales(5, 2))),
        stored("INT2", 5, 24, blocks=Blocks(12, scales(5, 2))),
        stored("UINT4", 5, 12, blocks=Blocks((2, 6), scales(3, 2), zeros(3, 1))),
        stored("UINT8", 5, 6, blocks=Blocks((1, 3), scales(5, 2), zeros(5, 2))),
        stored("INT4", 5, 7, blocks=Blocks((1, 3), scales(5, 3))),
        stored("INT4", 5, 10, scale=scales(5).data),
        stored("INT2", 5, 8, scale=0.25),
    ):
        record("blockwise-lookup", apply("EMBEDDING_LOOKUP", [rows, table]))
    for row in (-1, 5):
        reject("outside the table", apply("EMBEDDING_LOOKUP", [ints([row], False), table]))


def constants() -> None:
    for kind in BITS:
        edge(apply("DEQUANTIZE", [stored(kind, 2, 5, 7, blocks=Blocks((1, 2, 3), scales(1, 3, 3), zeros(2, 3, 1)))]))
    for kind in ("INT2", "INT4", "UINT4"):
        edge(apply("DEQUANTIZE", [stored(kind, 3, 3, scale=[0.5, 1, 2], zero=1)]))
    edge(apply("CAST", [stored("INT4", 5)]))


def blockwise() -> None:
    for add in (products, lookups, constants):
        add()
