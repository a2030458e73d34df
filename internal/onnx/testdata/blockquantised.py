"""Writes blockquantised.tar.gz: block-quantised products at each accuracy and with shared weights, with ONNX Runtime's answers.

Needs numpy, onnx and onnxruntime, on a processor for which that has int8 kernels.
"""

import itertools
from typing import Any

import numpy as np
from onnx import NodeProto, helper, numpy_helper
from recording import IR_VERSION, MS, RNG, Array, f, f32, i64, record, save, u8

COLUMNS = 19


def weights(bits: int, depth: int, block: int, skewed: bool, kind: Any = np.float32) -> dict[str, Array]:
    count = -(-depth // block)
    scales = RNG.uniform(0.5, 1, (COLUMNS, count)) / 2**bits
    constants = {"codes": u8(COLUMNS, count, block * bits // 8), "scales": scales.astype(kind)}
    if skewed:
        constants["zeros"] = u8(COLUMNS, -(-count * bits // 8))
    return constants


def product(x: str, constants: dict[str, Array], depth: int, block: int, bits: int = 4, level: int = 4) -> NodeProto:
    sizes: dict[str, Any] = {"K": depth, "N": COLUMNS, "bits": bits, "block_size": block, "accuracy_level": level}
    return helper.make_node("MatMulNBits", [x, *constants], ["y"], domain=MS[:-1], **sizes)


def model(name: str, nodes: list[NodeProto], constants: dict[str, Array], *inputs: Array) -> None:
    shape = ["rows", *inputs[0].shape[1:]]
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(inputs[0].dtype), shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(array, key) for key, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MS[:-1], 1)]
    record(name, helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), *([x] for x in inputs))


def int8_activations() -> None:
    sizes = ((40, 16), (64, 32), (100, 64), (300, 256))
    for bits, (depth, block), skewed in itertools.product((4, 8), sizes, (False, True)):
        constants = weights(bits, depth, block, skewed)
        model("Int8", [product("x", constants, depth, block, bits)], constants, f(1, depth), f(7, depth))


def float_activations() -> None:
    constants = weights(4, 64, 32, False)
    for level in (1, 2, 3):
        model("Level", [product("x", constants, 64, 32, level=level)], constants, f(3, 64))
    constants["zeros"] = f32(RNG.integers(0, 16, (COLUMNS, 2)))
    model("FloatZeroPoints", [product("x", constants, 64, 32)], constants, f(3, 64))


def halves() -> None:
    for level in (0, 4):
        constants = weights(4, 64, 32, True, np.float16)
        model("Float16", [product("x", constants, 64, 32, level=level)], constants, f(3, 64).astype(np.float16))


def tied_embeddings() -> None:
    for level, skewed in itertools.product((0, 4), (False, True)):
        constants = weights(4, 64, 32, skewed)
        nodes = [
            helper.make_node("Reshape", ["codes", "shape"], ["table"]),
            helper.make_node(
                "GatherBlockQuantized", ["table", "x", *list(constants)[1:]], ["e"], domain=MS[:-1], block_size=32
            ),
            helper.make_node("Add", ["e", "noise"], ["h"]),
            product("h", constants, 64, 32, level=level),
        ]
        noise = f32(RNG.normal(size=64))
        model("Tied", nodes, constants | {"shape": i64([COLUMNS, 32]), "noise": noise}, i64([18, 0, 7]))


def codebooks() -> None:
    for codebook, block in ((0, 16), (1, 64)):
        constants = {"codes": u8(COLUMNS * 64), "scales": f32(RNG.uniform(0.05, 0.1, COLUMNS * 128 // block))}
        sizes: dict[str, Any] = {"K": 128, "N": COLUMNS, "block_size": block, "quant_type": codebook}
        node = helper.make_node("MatMulBnb4", ["x", *constants], ["y"], domain=MS[:-1], **sizes)
        model("Bnb4", [node], constants, f(1, 128), f(5, 128))


if __name__ == "__main__":
    for add in (int8_activations, float_activations, halves, tied_embeddings, codebooks):
        add()
    save("blockquantised.tar.gz")
