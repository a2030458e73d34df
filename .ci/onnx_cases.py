"""Writes the cases of ONNX's backend suite into a folder. The package holds their generators, and not their files."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase


def serialise(value: object, port: onnx.ValueInfoProto) -> bytes:
    if isinstance(value, onnx.TensorProto):
        return value.SerializeToString()
    return onnx.numpy_helper.from_array(np.asarray(value), port.name).SerializeToString()


def write(case: TestCase, folder: Path) -> None:
    assert case.model is not None and case.data_sets is not None
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))

    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for side, values, ports in ("input", inputs, graph.input), ("output", outputs, graph.output):
            for i, (value, port) in enumerate(zip(values, ports, strict=False)):
                # A model with a sequence or an optional as a port is refused before its data is read.
                if port.type.HasField("tensor_type"):
                    (data / f"{side}_{i}.pb").write_bytes(serialise(value, port))


def main() -> None:
    root = Path(sys.argv[1])
    shutil.copytree(Path(onnx.__file__).parent / "backend/test/data/simple", root / "simple")

    with np.errstate(all="ignore"):  # some cases overflow on purpose
        cases = node.collect_testcases()
    for case in cases:
        write(case, root / "node" / case.name)


if __name__ == "__main__":
    main()
