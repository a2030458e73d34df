"""Writes the models that have signatures and metadata. It needs ai-edge-litert, and mediapipe for the metadata's schema."""

import io
import zipfile
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from mediapipe.tasks.metadata import metadata_schema_py_generated as metadata
from writer import Operator, Tensor, Writer, options

FOLDER = Path(__file__).parent


def filled(table: Any, **fields: Any) -> Any:
    for name, value in fields.items():
        getattr(table, name)
        setattr(table, name, value)
    return table


def packed(table: Any, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(table.Pack(builder), identifier)
    return bytes(builder.Output())


def description(mean: list[float], std: list[float]) -> bytes:
    unit = filled(
        metadata.ProcessUnitT(),
        optionsType=metadata.ProcessUnitOptions.NormalizationOptions,
        options=filled(metadata.NormalizationOptionsT(), mean=mean, std=std),
    )
    kind = metadata.AssociatedFileType.TENSOR_AXIS_LABELS
    files = [filled(metadata.AssociatedFileT(), name=name, type=kind) for name in ("en.txt", "fr.txt")]
    graph = filled(
        metadata.SubGraphMetadataT(),
        inputTensorMetadata=[filled(metadata.TensorMetadataT(), processUnits=[unit])],
        outputTensorMetadata=[filled(metadata.TensorMetadataT(), associatedFiles=files)],
    )
    model = filled(metadata.ModelMetadataT(), name="Colours", version="v2", license="CC0", subgraphMetadata=[graph])
    return packed(model, b"M001")


def colours(name: str, image: Tensor, mean: list[float], std: list[float]) -> None:
    """Write a classifier whose scores are the means of an image's channels."""
    writer = Writer()
    axes = Tensor(np.array([1, 2], np.int32), constant=True)
    scores = Tensor(np.zeros((1, 3), image.data.dtype), image.scale, image.zero)
    writer.file(Operator("MEAN", [image, axes], [scores], options("Reducer")))

    writer.model.metadata = []
    buffers = {"min_runtime_version": b"1.5.0\0\0\0", "binary": b"\1\2", "TFLITE_METADATA": description(mean, std)}
    for key, data in buffers.items():
        writer.model.metadata.append(filled(schema.MetadataT(), name=key, buffer=len(writer.model.buffers)))
        writer.model.buffers.append(filled(schema.BufferT(), data=np.frombuffer(data, np.uint8)))

    file = io.BytesIO(packed(writer.model, b"TFL3"))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo("fr.txt"), "rouge\nvert\nbleu\n")
        archive.writestr(zipfile.ZipInfo("en.txt"), "red\ngreen\nblue\n")
    (FOLDER / f"{name}.tflite").write_bytes(file.getvalue())


def signature(key: str, graph: int, inputs: dict[str, int], outputs: dict[str, int]) -> Any:
    def ports(tensors: dict[str, int]) -> list[Any]:
        return [filled(schema.TensorMapT(), name=name, tensorIndex=index) for name, index in tensors.items()]

    table = schema.SignatureDefT()
    return filled(table, signatureKey=key, subgraphIndex=graph, inputs=ports(inputs), outputs=ports(outputs))


def signatures() -> None:
    """Write a model whose first graph negates two numbers and reshapes them, and whose second subtracts."""
    x, y = Tensor(np.zeros((1, 2), np.float32)), Tensor(np.zeros((1, 2), np.float32))
    first = Writer()
    size = Tensor(np.array([2], np.int32), constant=True)
    first.file(Operator("RESHAPE", [Operator("NEG", [x], [x]), size], [Tensor(np.zeros(2, np.float32))]))
    Writer(first.model).file(Operator("SUB", [x, y], [x], options("Sub")))

    first.model.signatureDefs = [
        signature("negate", 0, {"x": 0}, {"flat": 3}),
        signature("subtract", 1, {"amount": 1, "from": 0}, {"difference": 2, "again": 2, "echo": 0}),
        signature("no graph", 2, {}, {}),
        signature("no tensor", 0, {"x": 0}, {"y": 9}),
        signature("too few", 1, {"from": 0}, {"difference": 2}),
    ]
    (FOLDER / "signatures.tflite").write_bytes(packed(first.model, b"TFL3"))


if __name__ == "__main__":
    shape = (1, 2, 2, 3)
    colours("colours", Tensor(np.zeros(shape, np.float32)), [10, 20, 30], [100, 50, 25])
    colours("colours-int8", Tensor(np.zeros(shape, np.int8), 1 / 64, -64), [0], [127.5])
    colours("colours-uint8", Tensor(np.zeros(shape, np.uint8), 1, 0), [127.5], [127.5])
    signatures()
