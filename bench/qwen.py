"""A decoder of Qwen2.5-0.5B's sizes with random 4-bit weights, in the form that ONNX Runtime GenAI's builder writes."""

import math
import sys
from pathlib import Path
from typing import IO, Any

import numpy as np
import onnx
from agreement import Arrays
from folders import WORK
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

LAYERS = 24
WIDTH = 896
HEADS = 14
KV_HEADS = 2
HEAD_SIZE = 64
KV_WIDTH = KV_HEADS * HEAD_SIZE
MLP_WIDTH = 4864
VOCABULARY = 151_936
CONTEXT = 32_768
ROPE_BASE = 1e6
EPSILON = 1e-6
BLOCK = 32  # weights that share a scale

# Each output that a stream carries, and the input that it becomes.
CACHE = {f"present.{i}.{part}": f"past_key_values.{i}.{part}" for part in ("key", "value") for i in range(LAYERS)}

MICROSOFT = "com.microsoft"
BATCH, SEQUENCE, TOTAL = "batch_size", "sequence_length", "total_sequence_length"


def empty_cache(dtype: str) -> Arrays:
    return {name: np.zeros((1, KV_HEADS, 0, HEAD_SIZE), dtype) for name in CACHE.values()}


def random_blocks(
    random: np.random.Generator, columns: int, depth: int, bits: int = 4
) -> tuple[NDArray[np.uint8], NDArray[np.float16]]:
    """Return the bytes [columns, blocks, bytes] and the scales [columns, blocks] of a product that keeps its variance."""
    shape = (columns, depth // BLOCK)
    packed = np.frombuffer(random.bytes(columns * depth * bits // 8), np.uint8).reshape(*shape, -1)
    deviation = 2**bits / math.sqrt(12)  # of a uniform integer
    # A quantiser's scales have either sign too. That cancels the integers' mean, which is −½.
    scales = random.uniform(0.75, 1.25, shape) * random.choice([-1, 1], shape) / (deviation * math.sqrt(depth))
    return packed, scales.astype(np.float16)


class Writer:
    """Collects the nodes of a model, and writes its weights to a file as they come. Every dtype gets the same ones."""

    def __init__(self, weights: IO[bytes], dtype: str) -> None:
        self.file, self.dtype = weights, dtype
        self.element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.values: list[onnx.ValueInfoProto] = []

    def weight(self, name: str, array: NDArray[Any]) -> str:
        if array.dtype != np.uint8:
            array = array.astype(np.float16).astype(self.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": Path(self.file.name).name, "offset": self.file.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.file.write(array.data)
        self.weights.append(tensor)
        return name

    def node(self, op: str, name: str, inputs: list[str], width: int = 0, **attributes: Any) -> str:
        """Add a node, and return its first output. A width declares that as [batch, sequence, width]."""
        outputs = attributes.pop("outputs", [name])
        self.nodes.append(helper.make_node(op, inputs, outputs, name, **attributes))
        if width:
            self.values.append(helper.make_tensor_value_info(outputs[0], self.element, [BATCH, SEQUENCE, width]))
        return str(outputs[0])

    def constant(self, name: str, value: int | list[int]) -> str:
        return self.node("Constant", name, [], value=numpy_helper.from_array(np.array(value, np.int64)))

    def blocks(self, name: str, columns: int, depth: int) -> list[str]:
        packed, scales = random_blocks(self.random, columns, depth)
        return [self.weight(f"{name}.weight_Q4", packed), self.weight(f"{name}.weight_scales", scales)]

    def matmul(self, name: str, x: str, columns: int, depth: int, weights: list[str] | None = None) -> str:
        inputs = [x, *(weights or self.blocks(name, columns, depth))]
        level = 4 if self.dtype == "float32" else 0  # the builder lets a CPU round activations to int8, but not a GPU
        sizes: dict[str, Any] = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK}
        declared = 0 if name == "logits" else columns
        return self.node("MatMulNBits", name, inputs, declared, domain=MICROSOFT, accuracy_level=level, **sizes)

    def norm_scale(self, name: str) -> str:
        return self.weight(f"{name}.weight", self.random.uniform(0.75, 1.25, WIDTH))

    def skip_norm(self, name: str, residual: str, x: str, is_final: bool = False) -> tuple[str, str]:
        """Return the norm of residual + x, and that sum."""
        total = f"{name}.sum"
        outputs = [name] if is_final else [name, "", "", total]
        inputs = [residual, x, self.norm_scale(name)]
        op = "SkipSimplifiedLayerNormalization"
        return self.node(op, name, inputs, WIDTH, outputs=outputs, domain=MICROSOFT, epsilon=EPSILON), total

    def lengths(self) -> list[str]:
        """Return what attention takes from the mask: each sequence's length less one, and the greatest length."""
        one = self.constant("mask.one", [1])
        counts = self.node("ReduceSum", "mask.counts", ["attention_mask", one], keepdims=0)
        last = self.node("Sub", "mask.last", [counts, one])
        shape = self.node("Shape", "mask.shape", ["attention_mask"])
        total = self.node("Gather", "mask.total", [shape, self.constant("mask.axis", 1)], axis=0)
        return [self.node("Cast", f"{value}.int32", [value], to=TensorProto.INT32) for value in (last, total)]

    def rotary_tables(self) -> list[str]:
        angles = np.outer(np.arange(CONTEXT), ROPE_BASE ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE))
        return [self.weight("cos_cache", np.cos(angles)), self.weight("sin_cache", np.sin(angles))]

    def embed(self, table: list[str]) -> str:
        rows = self.node("Reshape", "embed.rows", [table[0], self.constant("embed.shape", [VOCABULARY, WIDTH // 2])])
        layout: dict[str, Any] = {"bits": 4, "block_size": BLOCK, "gather_axis": 0, "quantize_axis": 1}
        inputs = [rows, "input_ids", table[1]]
        return self.node("GatherBlockQuantized", "embed", inputs, WIDTH, domain=MICROSOFT, **layout)

    def attention(self, layer: int, x: str, positional: list[str]) -> str:
        name, packed_width = f"layers.{layer}.attn", WIDTH + 2 * KV_WIDTH
        qkv = self.matmul(f"{name}.qkv_proj", x, packed_width, WIDTH)
        bias = self.weight(f"{name}.qkv_proj.bias", self.random.normal(0, 0.1, packed_width))
        qkv = self.node("Add", f"{name}.qkv", [qkv, bias], packed_width)

        present = [f"present.{layer}.key", f"present.{layer}.value"]
        attended = self.node(
            "GroupQueryAttention",
            name,
            [qkv, "", "", *(CACHE[output] for output in present), *positional, "", "", ""],
            WIDTH,
            outputs=[name, *present],
            domain=MICROSOFT,
            num_heads=HEADS,
            kv_num_heads=KV_HEADS,
            scale=HEAD_SIZE**-0.5,
            local_window_size=-1,
            softcap=0.0,
            do_rotary=1,
            rotary_interleaved=0,
        )
        return self.matmul(f"{name}.o_proj", attended, WIDTH, WIDTH)

    def mlp(self, layer: int, x: str) -> str:
        name = f"layers.{layer}.mlp"
        gate = self.matmul(f"{name}.gate_proj", x, MLP_WIDTH, WIDTH)
        up = self.matmul(f"{name}.up_proj", x, MLP_WIDTH, WIDTH)
        sigmoid = self.node("Sigmoid", f"{name}.sigmoid", [gate], MLP_WIDTH)
        silu = self.node("Mul", f"{name}.silu", [gate, sigmoid], MLP_WIDTH)
        gated = self.node("Mul", f"{name}.gated", [silu, up], MLP_WIDTH)
        return self.matmul(f"{name}.down_proj", gated, WIDTH, MLP_WIDTH)

    def body(self, table: list[str]) -> str:
        """Add everything before the output layer."""
        positional = self.lengths() + self.rotary_tables()
        residual = self.embed(table)
        name = "layers.0.input_norm"
        inputs = [residual, self.norm_scale(name)]
        x = self.node("SimplifiedLayerNormalization", name, inputs, WIDTH, epsilon=EPSILON, axis=-1, stash_type=1)
        for layer in range(LAYERS):
            x, residual = self.skip_norm(f"layers.{layer}.mlp_norm", residual, self.attention(layer, x, positional))
            is_final = layer == LAYERS - 1
            name = "final_norm" if is_final else f"layers.{layer + 1}.input_norm"
            x, residual = self.skip_norm(name, residual, self.mlp(layer, x), is_final)
        return x

    def model(self, hidden: str, table: list[str], last_only: bool) -> onnx.ModelProto:
        """Return the body with an output layer, which with last_only is as the builder's prune_lm_head makes it."""
        body_nodes = len(self.nodes)
        if last_only:
            hidden = self.node("Gather", "last", [hidden, self.constant("last.index", -1)], axis=1)
            hidden = self.node("Unsqueeze", "last.kept", [hidden, self.constant("last.axes", [1])])
        self.matmul("logits", hidden, VOCABULARY, WIDTH, table)

        def caches(names: list[str], length: str) -> list[onnx.ValueInfoProto]:
            shape: list[int | str] = [BATCH, KV_HEADS, length, "kv_cache_dim"]
            return [helper.make_tensor_value_info(name, self.element, shape) for name in names]

        inputs = [
            helper.make_tensor_value_info("input_ids", TensorProto.INT64, [BATCH, SEQUENCE]),
            helper.make_tensor_value_info("attention_mask", TensorProto.INT64, [BATCH, TOTAL]),
            *caches(list(CACHE.values()), "past_sequence_length"),
        ]
        logits = helper.make_tensor_value_info(
            "logits", self.element, [BATCH, 1 if last_only else SEQUENCE, VOCABULARY]
        )
        outputs = [logits, *caches(list(CACHE), TOTAL)]
        graph = helper.make_graph(self.nodes, "qwen", inputs, outputs, self.weights, value_info=self.values)
        del self.nodes[body_nodes:]
        opsets = [helper.make_opsetid("", 22), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def model(dtype: str, last_only: bool = False) -> Path:
    """Return the model for a CPU (float32) or a GPU (float16). With last_only, it gives only the last logits."""
    folder = WORK / "models" / f"qwen-0.5b-int4-{dtype}"
    names = {False: "model.onnx", True: "last-only.onnx"}
    if not folder.exists():
        print(f"writing {folder}", file=sys.stderr)
        unfinished = folder.with_name(f"{folder.name}.part")
        unfinished.mkdir(parents=True, exist_ok=True)
        with (unfinished / "model.onnx.data").open("wb") as weights:
            writer = Writer(weights, dtype)
            table = writer.blocks("lm_head", VOCABULARY, WIDTH)
            hidden = writer.body(table)
        for is_pruned, name in names.items():
            (unfinished / name).write_bytes(writer.model(hidden, table, is_pruned).SerializeToString())
        unfinished.replace(folder)
    return folder / names[last_only]
