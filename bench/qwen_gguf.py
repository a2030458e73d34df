"""The sizes of qwen.py as a GGUF file, in the types that llama.cpp's quantiser chooses for Q4_0."""

import math
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
import qwen
from folders import WORK

ALIGNMENT = 32  # bytes; the format's default, and a factor of the size of every tensor here


class Type(IntEnum):
    """ggml's numbers for the types of tensors."""

    F32 = 0
    Q4_0 = 2
    Q8_0 = 8


BITS = {Type.Q4_0: 4, Type.Q8_0: 8}

METADATA: dict[str, str | int | float] = {
    "general.architecture": "qwen2",
    "qwen2.block_count": qwen.LAYERS,
    "qwen2.context_length": qwen.CONTEXT,
    "qwen2.embedding_length": qwen.WIDTH,
    "qwen2.feed_forward_length": qwen.MLP_WIDTH,
    "qwen2.attention.head_count": qwen.HEADS,
    "qwen2.attention.head_count_kv": qwen.KV_HEADS,
    "qwen2.attention.layer_norm_rms_epsilon": qwen.EPSILON,
    "qwen2.rope.freq_base": qwen.ROPE_BASE,
    "qwen2.vocab_size": qwen.VOCABULARY,
    "tokenizer.ggml.model": "none",
}


@dataclass(frozen=True)
class Tensor:
    name: str
    type: Type
    shape: tuple[int, ...]  # with the fastest axis first, which for a matrix is its depth

    def size(self) -> int:
        if self.type == Type.F32:
            return 4 * math.prod(self.shape)
        return math.prod(self.shape) // qwen.BLOCK * (2 + qwen.BLOCK * BITS[self.type] // 8)

    def contents(self, random: np.random.Generator) -> bytes:
        if self.type == Type.F32:
            mean = 0 if self.name.endswith(".bias") else 1
            return random.normal(mean, 0.1, self.shape).astype(np.float32).tobytes()
        depth, columns = self.shape
        packed, scales = qwen.random_blocks(random, columns, depth, BITS[self.type])
        return np.concatenate([scales[..., None].view(np.uint8), packed], axis=-1).tobytes()


def tensors() -> Iterator[Tensor]:
    # The table is also the output layer, for which the quantiser wants Q6_K. That needs a width that is a multiple of
    # 256, so it falls back to Q8_0.
    yield Tensor("token_embd.weight", Type.Q8_0, (qwen.WIDTH, qwen.VOCABULARY))
    yield Tensor("output_norm.weight", Type.F32, (qwen.WIDTH,))
    for layer in (f"blk.{i}" for i in range(qwen.LAYERS)):
        yield Tensor(f"{layer}.attn_norm.weight", Type.F32, (qwen.WIDTH,))
        for part, columns in {"q": qwen.WIDTH, "k": qwen.KV_WIDTH, "v": qwen.KV_WIDTH}.items():
            yield Tensor(f"{layer}.attn_{part}.weight", Type.Q4_0, (qwen.WIDTH, columns))
            yield Tensor(f"{layer}.attn_{part}.bias", Type.F32, (columns,))
        yield Tensor(f"{layer}.attn_output.weight", Type.Q4_0, (qwen.WIDTH, qwen.WIDTH))
        yield Tensor(f"{layer}.ffn_norm.weight", Type.F32, (qwen.WIDTH,))
        yield Tensor(f"{layer}.ffn_gate.weight", Type.Q4_0, (qwen.WIDTH, qwen.MLP_WIDTH))
        yield Tensor(f"{layer}.ffn_up.weight", Type.Q4_0, (qwen.WIDTH, qwen.MLP_WIDTH))
        yield Tensor(f"{layer}.ffn_down.weight", Type.Q4_0, (qwen.MLP_WIDTH, qwen.WIDTH))


def string(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def typed(value: str | float) -> bytes:
    uint32, float32, text = 4, 6, 8  # the format's numbers for the types of metadata
    if isinstance(value, str):
        return struct.pack("<I", text) + string(value)
    if isinstance(value, int):
        return struct.pack("<II", uint32, value)
    return struct.pack("<If", float32, value)


def header(listed: list[Tensor]) -> bytes:
    version = 3
    data = b"GGUF" + struct.pack("<IQQ", version, len(listed), len(METADATA))
    data += b"".join(string(key) + typed(value) for key, value in METADATA.items())
    offset = 0
    for tensor in listed:
        rank = len(tensor.shape)
        data += string(tensor.name) + struct.pack(f"<I{rank}QIQ", rank, *tensor.shape, tensor.type, offset)
        offset += tensor.size()
    return data + bytes(-len(data) % ALIGNMENT)


def model() -> Path:
    path = WORK / "models" / "qwen-0.5b-q4_0.gguf"
    if not path.exists():
        print(f"writing {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        listed, random = list(tensors()), np.random.default_rng(0)
        unfinished = path.with_suffix(".part")
        with unfinished.open("wb") as file:
            file.write(header(listed))
            for tensor in listed:
                file.write(tensor.contents(random))
        unfinished.replace(path)
    return path
