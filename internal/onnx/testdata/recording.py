"""Records small models with ONNX Runtime's answers, in the layout of ONNX's own suite."""

import gzip
import io
import tarfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]
MS = "com.microsoft."
ML = "ai.onnx.ml."
IR_VERSION = 10
RNG = np.random.default_rng(1)
FILES: dict[str, bytes] = {}
COUNTS: Counter[str] = Counter()


def f(*shape: int) -> Array:
    """Random floats of few bits, which compress well."""
    return np.asarray(RNG.integers(-64, 64, shape) / 32, np.float32)


def i64(values: Any) -> Array:
    return np.asarray(values, np.int64)


def i32(values: Any) -> Array:
    return np.asarray(values, np.int32)


def f32(values: Any) -> Array:
    return np.asarray(values, np.float32)


def u8(*shape: int) -> Array:
    return np.asarray(RNG.integers(0, 256, shape), np.uint8)


def s8(*shape: int) -> Array:
    """Seven bits, because ONNX Runtime's AVX2 products saturate on eight."""
    return np.asarray(RNG.integers(-64, 64, shape), np.int8)


def record(name: str, model: onnx.ModelProto, *feeds: list[Array], by_reference: bool = False) -> str:
    """With by_reference, the answers are those of ONNX's reference evaluator."""
    COUNTS[name] += 1
    folder = f"{name}_{COUNTS[name]}"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    FILES[f"{folder}/model.onnx"] = model.SerializeToString()
    session: Any
    if by_reference:
        session = ReferenceEvaluator(model)
        names = [port.name for port in model.graph.input]
    else:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        names = [port.name for port in session.get_inputs()]
    for number, inputs in enumerate(feeds):
        outputs = session.run(None, dict(zip(names, inputs, strict=True)))
        for kind, arrays in (("input", inputs), ("output", outputs)):
            for place, array in enumerate(arrays):
                data = numpy_helper.from_array(array).SerializeToString()
                FILES[f"{folder}/test_data_set_{number}/{kind}_{place}.pb"] = data
    return folder


def one(
    operator: str, *inputs: Array | None, opset: int = 21, ml_opset: int = 3, outputs: str = "y", **attributes: Any
) -> None:
    """A model of one node. Each letter of outputs names one, and a dash leaves one out."""
    domain, _, kind = operator.rpartition(".")
    attributes = {name.rstrip("_"): value for name, value in attributes.items()}
    given = {f"x{place}": x for place, x in enumerate(inputs) if x is not None}
    names = ["" if x is None else f"x{place}" for place, x in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(kind, names, [o.strip("-") for o in outputs], domain=domain, **attributes)],
        kind,
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for k, x in given.items()],
        [helper.make_empty_tensor_value_info(o) for o in outputs if o != "-"],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    if operator.startswith(ML):
        opsets.append(helper.make_opsetid(domain, ml_opset))
    record(operator, helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), list(given.values()))


def save(file: str) -> None:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in FILES.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    Path(__file__).with_name(file).write_bytes(gzip.compress(archive.getvalue(), mtime=0))
