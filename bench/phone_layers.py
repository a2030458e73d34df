"""A model with every class of convolution and pool, so that bench/run phones --check holds those that real models lack."""

from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from cases import noise
from onnx import helper, numpy_helper

NAME = "layers"


@dataclass(frozen=True)
class Layer:
    operator: str
    channels: int
    filters: int
    size: tuple[int, ...]
    attributes: dict[str, int | list[int]] = field(default_factory=dict)


def depthwise(channels: int, size: tuple[int, ...], **attributes: list[int]) -> Layer:
    return Layer("Conv", channels, channels, size, {"group": channels, **attributes})


LAYERS = [
    *(Layer("Conv", channels, 32, (3, 3)) for channels in (1, 2, 3, 32, 58)),
    Layer("Conv", 128, 128, (3, 3)),
    Layer("Conv", 64, 255, (1, 1)),
    Layer("Conv", 64, 3, (3, 3)),
    Layer("Conv", 64, 64, (3, 3), {"dilations": [2, 2]}),
    Layer("Conv", 64, 64, (3, 3), {"group": 8}),
    Layer("Conv", 80, 64, (5,)),
    Layer("Conv", 32, 32, (3, 3, 3)),
    Layer("ConvTranspose", 64, 32, (4, 4), {"strides": [2, 2]}),
    Layer("ConvTranspose", 32, 32, (2, 2, 2), {"strides": [2, 2, 2]}),
    Layer("ConvTranspose", 32, 32, (4, 4), {"strides": [2, 2], "group": 32}),
    *(depthwise(96, (size, size), strides=[stride] * 2) for size, stride in product((3, 5, 7), (1, 2))),
    depthwise(96, (3, 3), dilations=[2, 2]),
    depthwise(58, (3, 3)),
    depthwise(96, (31,)),
    depthwise(32, (3, 3, 3)),
    Layer("Conv", 32, 64, (3, 3), {"group": 32}),
    *(Layer(pool, channels, 0, (3, 3)) for pool, channels in product(("MaxPool", "AveragePool"), (32, 58))),
    Layer("AveragePool", 32, 0, (2, 2, 2)),
]

# The side of the input, by its number of spatial axes. The first fills a phone's GPU, and the second has to be split.
SIDES = {1: (2048, 8), 2: (56, 4), 3: (16, 4)}


def model(small: bool) -> onnx.ModelProto:
    """Return the layers side by side. Each reads a softmax, which is half in 16 bits, and ends in an activation."""
    nodes, weights, inputs, outputs = [], [], [], []
    for i, layer in enumerate(LAYERS):
        axes = len(layer.size)
        shape = [1, layer.channels, *[SIDES[axes][small]] * axes]
        inputs.append(helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, shape))
        outputs.append(helper.make_tensor_value_info(f"y{i}", onnx.TensorProto.FLOAT, None))

        operands = [f"h{i}"]
        if layer.filters:
            operands += [f"w{i}", f"b{i}"]
            weights += [numpy_helper.from_array(filters_of(layer), f"w{i}")]
            weights += [numpy_helper.from_array(noise(layer.filters), f"b{i}")]

        pads = [(size - 1) // 2 for size in layer.size] * 2
        attributes: dict[str, Any] = {"kernel_shape": layer.size, "pads": pads, **layer.attributes}
        nodes += [
            helper.make_node("Softmax", [f"x{i}"], [f"h{i}"], axis=1),
            helper.make_node(layer.operator, operands, [f"s{i}"], **attributes),
            helper.make_node("HardSwish", [f"s{i}"], [f"y{i}"]),
        ]

    graph = helper.make_graph(nodes, "layers", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def filters_of(layer: Layer) -> np.ndarray:
    groups = layer.attributes.get("group", 1)
    assert isinstance(groups, int)
    if layer.operator == "ConvTranspose":
        return noise(layer.channels, layer.filters // groups, *layer.size)
    return noise(layer.filters, layer.channels // groups, *layer.size)


def save(folder: Path) -> list[Path]:
    paths = [folder / "layers-large.onnx", folder / "layers-small.onnx"]
    for small, path in enumerate(paths):
        onnx.save(model(bool(small)), path)
    return paths
