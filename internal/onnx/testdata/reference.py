"""Writes reference.tar.gz: models with the answers of ONNX's reference evaluator, for operators that ONNX Runtime lacks.

Needs numpy and onnx. Run it from anywhere, and commit the result.
"""

import gzip
import io
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]
RNG = np.random.default_rng(1)
FILES: dict[str, bytes] = {}

# The elements and the bytes in a block of each format.
GGUF = {
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24),
    "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176),
    "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54),
    "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


def floats(*shape: int) -> Array:
    return np.asarray(RNG.integers(-64, 64, shape) / 32, np.float32)


def record(name: str, operator: str, *inputs: Array | None, outputs: str = "y", **attributes: Any) -> None:
    """A model of one node. Each letter of outputs names one."""
    given = {f"x{place}": x for place, x in enumerate(inputs) if x is not None}
    names = ["" if x is None else f"x{place}" for place, x in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, list(outputs), **attributes)],
        operator,
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for k, x in given.items()],
        [helper.make_empty_tensor_value_info(output) for output in outputs],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 29)])

    folder = f"{operator}_{name}"
    FILES[f"{folder}/model.onnx"] = model.SerializeToString()
    answers = [np.asarray(answer) for answer in ReferenceEvaluator(model).run(None, given)]
    for side, arrays in ("input", list(given.values())), ("output", answers):
        for place, array in enumerate(arrays):
            FILES[f"{folder}/test_data_set_0/{side}_{place}.pb"] = numpy_helper.from_array(array).SerializeToString()


def packed() -> None:
    for name, (elements, size) in GGUF.items():
        blocks = RNG.integers(0, 256, 2 * size).astype(np.uint8)
        record(name, "DequantizePacked", blocks, format=f"gguf:{name}", shape=[2, elements])

    digits = RNG.integers(0, 7, (2, 50, 3)).astype(np.uint8)
    record("wide_groups", "Pack", digits, radix=7, group_size=22, axis=1, output_type=12)
    record("wide_groups", "Unpack", np.full((2, 8), 0x15, np.uint8), np.asarray(20), radix=7, group_size=22)
    record("float16", "BitCast", floats(5).astype(np.float16), to=5)


def means() -> None:
    indices = np.asarray([0, 0, 0, 1, 1])
    for kind in np.int8, np.int64, np.uint64:
        low, high = np.iinfo(kind).min, np.iinfo(kind).max
        data, updates = np.asarray([high, low, 5], kind), np.asarray([high, high - 1, high, low, low + 2], kind)
        record(kind.__name__, "ScatterElements", data, indices, updates, reduction="mean")


def layers() -> None:
    q, k, v, mask = floats(2, 4, 3, 2), floats(2, 2, 5, 2), floats(2, 2, 5, 3), floats(3, 5)
    # In mode 0 the evaluator applies the softcap, where the specification, its function and ONNX Runtime do not.
    for mode, cap in (0, 0.0), (1, 0.0), (1, 0.5), (2, 0.5), (3, 0.5):
        record(f"{mode}_{cap}", "Attention", q, k, v, mask, outputs="ykvs", qk_matmul_output_mode=mode, softcap=cap)
    for tokens in 1, 5:
        selected = RNG.integers(0, 4, (tokens, 2))
        record(f"{tokens}", "GroupedMatMul", floats(tokens, 3), floats(4, 3, 2), selected, floats(4, 2))


if __name__ == "__main__":
    with np.errstate(all="ignore"):  # random bytes make scales of any size
        packed()
    means()
    layers()

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, contents in FILES.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(contents)
            tar.addfile(entry, io.BytesIO(contents))
    Path(__file__).with_name("reference.tar.gz").write_bytes(gzip.compress(archive.getvalue(), mtime=0))
