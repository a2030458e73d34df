"""Writes decoders.tar.gz: the operators of ONNX Runtime's language models, in each form, with its answers.

Needs numpy, onnx and onnxruntime.
"""

import itertools
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from recording import IR_VERSION, MS, RNG, Array, f, f32, i32, i64, one, record, save, u8

HEADS, KV_HEADS, SIZE = 4, 2, 16
INPUTS = [
    "q",
    "k",
    "v",
    "past_k",
    "past_v",
    "lengths",
    "total",
    "cos",
    "sin",
    "positions",
    "bias",
    "sinks",
    "k_scale",
    "v_scale",
    "q_norm",
    "k_norm",
    "added",
]


def grouped(tokens: int, rows: int | None, lengths: list[int], packed: bool = False, **more: Any) -> None:
    """Record some new tokens after a cache of so many rows. The rest are inputs and attributes, by name."""
    batch = len(lengths)
    given: dict[str, Array] = {"lengths": i32(lengths) - 1, "total": i32(max(lengths))}
    if packed:
        given["q"] = f(batch, tokens, (HEADS + 2 * KV_HEADS) * SIZE)
    else:
        given["q"] = f(batch, tokens, HEADS * SIZE)
        given["k"], given["v"] = f(2, batch, tokens, KV_HEADS * SIZE)
    if rows is not None:
        given["past_k"], given["past_v"] = f(2, batch, KV_HEADS, rows, SIZE)
    given |= {name: more.pop(name) for name in INPUTS if name in more}

    inputs = [given.get(name) for name in INPUTS[: 1 + max(map(INPUTS.index, given))]]
    one(MS + "GroupQueryAttention", *inputs, outputs="ykv", num_heads=HEADS, kv_num_heads=KV_HEADS, **more)


def group_query_attention() -> None:
    # A prompt without and with an empty cache, a later chunk, and one token each for entries of different lengths.
    steps = [(3, None, [3, 3]), (3, 0, [3]), (2, 3, [5]), (1, 4, [5, 3]), (1, 7, [4, 2])]
    for step, packed in itertools.product(steps, (False, True)):
        grouped(*step, packed=packed)
    for step in steps[1:4]:
        grouped(*step, do_rotary=1, cos=f(6, 8), sin=f(6, 8), packed=True)
        grouped(*step, do_rotary=1, rotary_interleaved=1, cos=f(6, 8), sin=f(6, 8))
        grouped(*step, local_window_size=2)
        grouped(*step, scale=0.4, softcap=1.5, bias=f(1, HEADS, step[0], max(step[2])))
        grouped(*step, smooth_softmax=1)
        grouped(*step, sinks=f(HEADS))
        grouped(*step, causal=0)
    grouped(1, 7, [4, 2], bias=f(2, 1, 1, 4))
    grouped(2, 3, [5], do_rotary=1, cos=f(9, 8), sin=f(9, 8), positions=i64([[8, 2]]))
    grouped(3, 0, [3], do_rotary=1, cos=f(9, 8), sin=f(9, 8), positions=i64([[4, 5, 6]]))
    grouped(2, 3, [5, 4], added=i32([2, 2]))


def with_constants(kind: str, x: Array, operands: list[TensorProto | None], **attributes: Any) -> None:
    """Record one node. Its input x takes the place of the operand that is None."""
    constants = [tensor for tensor in operands if tensor is not None]
    for place, tensor in enumerate(constants):
        tensor.name = f"c{place}"
    names = ["x" if tensor is None else tensor.name for tensor in operands]
    graph = helper.make_graph(
        [helper.make_node(kind, names, ["y"], domain=MS[:-1], **attributes)],
        kind,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        constants,
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MS[:-1], 1)]
    record(MS + kind, helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), [x])


def int4(element: int, *shape: int) -> TensorProto:
    return helper.make_tensor("", element, shape, u8((int(np.prod(shape)) + 1) // 2).tobytes(), raw=True)


def scales(*shape: int) -> TensorProto:
    return numpy_helper.from_array(f32(RNG.integers(1, 64, shape) / 64))


def gather_block_quantised() -> None:
    kind = "GatherBlockQuantized"
    for bits, skewed in itertools.product((2, 4, 8), (False, True)):
        operands = [numpy_helper.from_array(u8(7, 48 * bits // 8)), None, scales(7, 3)]
        if skewed:
            operands.append(numpy_helper.from_array(u8(7, -(-3 * bits // 8))))
        with_constants(kind, i64([[6, 0, -2], [3, 7, -8]]), operands, bits=bits, block_size=16)

    forms = itertools.product((TensorProto.INT4, TensorProto.UINT4), ((0, 2), (2, 0), (0, 0), (1, -1)), (False, True))
    for element, (axis, block_axis), skewed in forms:
        shape, blocks = [19, 3, 21], [19, 3, 21]
        blocks[block_axis] = 2
        operands = [int4(element, *shape), None, scales(*blocks), *([int4(element, *blocks)] if skewed else [])]
        indices = i32([[2], [-1]]) if skewed else i32(shape[axis] - 1)
        with_constants(kind, indices, operands, gather_axis=axis, quantize_axis=block_axis, block_size=16)


def bnb4() -> None:
    for codebook in (0, 1):
        operands = [None, numpy_helper.from_array(u8(53)), scales(7)]
        with_constants("MatMulBnb4", f(2, 3, 21), operands, K=21, N=5, block_size=16, quant_type=codebook)


if __name__ == "__main__":
    for add in (group_query_attention, gather_block_quantised, bnb4):
        add()
    save("decoders.tar.gz")
