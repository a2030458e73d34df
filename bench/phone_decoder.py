"""A model with each class of a language model's kernels, for bench/run phones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from cases import noise
from onnx import TensorProto, helper
from phone_operators import Graph

NAME = "decoder"
MICROSOFT = "com.microsoft"
TOKENS = (1, 40)  # in decoding, and in a prompt
PAST, HEADS, KV_HEADS = 500, 14, 2


@dataclass(frozen=True)
class Product:
    bits: int
    depth: int
    columns: int
    has_zero_points: bool
    block: int = 32

    def weights(self, g: Graph) -> list[str]:
        blocks = -(-self.depth // self.block)
        random = np.random.default_rng(0)
        codes = random.integers(0, 256, (self.columns, blocks, self.block * self.bits // 8), np.uint8)
        operands = [codes, noise(self.columns * blocks)]
        if self.has_zero_points:
            operands.append(random.integers(0, 256, self.columns * -(-blocks * self.bits // 8), np.uint8))
        return [g.constant(array) for array in operands]

    def add(self, g: Graph, x: str) -> str:
        sizes = {"K": self.depth, "N": self.columns, "bits": self.bits, "block_size": self.block}
        return g.add("MatMulNBits", x, *self.weights(g), domain=MICROSOFT, **sizes)


# The second has so few columns that its depth is split, and the last is ragged in every way.
PRODUCTS = (
    Product(4, 896, 1024, False),
    Product(4, 896, 64, True),
    Product(8, 896, 1024, True),
    Product(4, 99, 1023, True),
)


class Decoder(Graph):
    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.tokens = tokens
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, *shape: int, element: int = TensorProto.FLOAT) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def activations(self, width: int) -> str:
        """Return a value that is half in 16 bits."""
        return self.add("Softmax", self.input(1, self.tokens, width))

    def add_gated(self, product: Product) -> None:
        gate = product.add(self, self.activations(product.depth))
        self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), self.activations(product.columns))

    def add_embedding(self, table: Product) -> None:
        codes = self.constant(np.zeros((table.columns, table.depth * table.bits // 8), np.uint8))
        scales = self.constant(noise(table.columns, table.depth // table.block))
        tokens = self.input(1, self.tokens, element=TensorProto.INT64)
        self.add("GatherBlockQuantized", codes, tokens, scales, domain=MICROSOFT, block_size=table.block)

    def add_attention(self, size: int, dtype: str, is_biased: bool, **attributes: Any) -> None:
        total = PAST + self.tokens
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        caches = [self.input(1, KV_HEADS, PAST, size, element=element) for _ in "kv"]
        lengths = [self.constant(np.array([total - 1], np.int32)), self.constant(np.array(total, np.int32))]
        tables = [self.constant(noise(total, size // 2).astype(dtype)) for _ in "cs"]
        packed = self.input(1, self.tokens, (HEADS + 2 * KV_HEADS) * size, element=element)
        inputs = [packed, "", "", *caches, *lengths, *tables]
        if is_biased:
            inputs += [
                "",
                self.input(1, 1, self.tokens, total, element=element),
                self.constant(noise(HEADS).astype(dtype)),
            ]

        attributes |= {"num_heads": HEADS, "kv_num_heads": KV_HEADS, "do_rotary": 1}
        name = self.add("GroupQueryAttention", *inputs, domain=MICROSOFT, **attributes)
        self.nodes[-1].output.extend([f"{name}.key", f"{name}.value"])

    def model(self) -> onnx.ModelProto:
        read = {name for node in self.nodes for name in node.input}
        outputs = [onnx.ValueInfoProto(name=name) for node in self.nodes for name in node.output if name not in read]
        graph = helper.make_graph(self.nodes, NAME, self.inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(MICROSOFT, 1)])


def save(folder: Path) -> list[Path]:
    paths = [folder / f"{NAME}-{tokens}.onnx" for tokens in TOKENS]
    for tokens, path in zip(TOKENS, paths, strict=True):
        g = Decoder(tokens)
        for product in PRODUCTS:
            g.add_gated(product)
        g.add_embedding(PRODUCTS[1])
        g.add_attention(64, "float16", False)
        g.add_attention(64, "float32", True, softcap=30.0, local_window_size=128)
        g.add_attention(22, "float16", True)
        onnx.save(g.model(), path)
    return paths
