"""The limits to which bench/run phones --check holds each program, and the small models that some of them need."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from cases import noise
from disassembly import Figures
from onnx import helper, numpy_helper
from programs import Program, control

MAX_INSTRUCTIONS = 1200
MAX_POINTWISE_RATIO = 1.5  # to the control for the same block
MAX_DEPTHWISE_INSTRUCTIONS = 650  # for a 3×3 window
MIN_MULTIPLY_ADD_SHARE = 0.6  # of a float product's hot loop

# Half arithmetic also adds its runs to the 32-bit sums, of which the control has nothing.
MAX_HALF_POINTWISE_RATIO = 1.7
# Mesa's Mali converts each half with an instruction of its own, and multiplies two with one.
MIN_HALF_SHARE_ON_MALI = 0.4
# Some loops of half arithmetic take about ten more instructions there than on 7xx.
MIN_HALF_SHARE_ON_ADRENO_6XX = 0.57

# Of the loop of a block-quantised product in whole steps. Each weight also has to be extracted and converted.
MIN_QUANTISED_SHARES = {"gemm_block_quantised": 0.4, "gemv_block_quantised": 0.23}

PRODUCT, DEPTHWISE = "gemm_direct", "depthwise"


@dataclass(frozen=True)
class Probe:
    """Models with one kind of layer, so that their programs for a kernel are known to be of that kind."""

    name: str
    kernel: str
    # For each model, the side of its input, the channels of the input and of each layer, and the stride.
    models: tuple[tuple[int, tuple[int, ...], int], ...]

    def save(self, folder: Path) -> list[Path]:
        paths = [folder / f"{self.name}-{number}.onnx" for number in range(len(self.models))]
        for path, (side, channels, stride) in zip(paths, self.models, strict=True):
            onnx.save(convolutions(side, channels, stride, self.kernel == DEPTHWISE), path)
        return paths


# The sizes are from the start, the middle and the end of MobileNetV2, since blocks shrink with the layer.
POINTWISE_PROBE = Probe(
    "aligned-1x1", PRODUCT, ((112, (32, 16, 96, 24), 1), (14, (64, 384, 96, 576), 1), (7, (160, 960, 320, 1280), 1))
)
DEPTHWISE_PROBE = Probe(
    "depthwise-3x3", DEPTHWISE, ((112, (32,) * 4, 1), (112, (96,) * 4, 2), (14, (384,) * 4, 1), (7, (960,) * 4, 1))
)
PROBES = {probe.name: probe for probe in (POINTWISE_PROBE, DEPTHWISE_PROBE)}


def convolutions(side: int, channels: tuple[int, ...], stride: int, depthwise: bool) -> onnx.ModelProto:
    """Return a chain of 1×1 or 3×3 depthwise layers with bias and ReLU6. Its input and output have channels last."""
    constants = {"low": np.array(0, np.float32), "high": np.array(6, np.float32)}
    nodes = [helper.make_node("Transpose", ["x"], ["x0"], perm=[0, 3, 1, 2])]
    for i, filters in enumerate(channels[1:]):
        constants[f"w{i}"] = noise(filters, 1, 3, 3) if depthwise else noise(filters, channels[i], 1, 1)
        constants[f"b{i}"] = noise(filters)
        group, pad = (filters, 1) if depthwise else (1, 0)
        inputs = [f"x{i}", f"w{i}", f"b{i}"]
        nodes.append(helper.make_node("Conv", inputs, [f"s{i}"], group=group, pads=[pad] * 4, strides=[stride] * 2))
        nodes.append(helper.make_node("Clip", [f"s{i}", "low", "high"], [f"x{i + 1}"]))
    nodes.append(helper.make_node("Transpose", nodes[-1].output, ["y"], perm=[0, 2, 3, 1]))

    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, side, side, channels[0]])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "probe", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def control_for(program: Program, models: set[str]) -> Program | None:
    """Return the control for a program that these models build, if it is an aligned 1×1 convolution."""
    if program.kernel != PRODUCT or POINTWISE_PROBE.name not in models:
        return None
    return control(int(program.macros["M0"]), int(program.macros["N0"]))


def min_share(program: Program, gpu: str) -> float:
    """Return the least share of multiply-adds for a product's hot loop.

    There is none for a step of fewer than 64, which matrix-vector products, the smallest layers and first layers take.
    """
    macros = program.macros
    if program.kernel != PRODUCT:
        return MIN_QUANTISED_SHARES.get(program.kernel, 0) if macros.get("ALIGNED") == "1" else 0
    if int(macros["M0"]) * int(macros["N0"]) * int(macros["LANES"]) < 64:
        return 0
    if gpu.startswith("mali") and "half" in (program.operands["A"], program.operands["B"]):
        return MIN_HALF_SHARE_ON_MALI
    if gpu.startswith("adreno-6") and macros.get("HALF_MATH") == "1":
        return MIN_HALF_SHARE_ON_ADRENO_6XX
    return MIN_MULTIPLY_ADD_SHARE


def breaches(program: Program, models: set[str], figures: Figures, ratio: float | None, gpu: str) -> list[str]:
    """Return a phrase for each limit that a program breaks. The ratio is that of its length to its control's."""
    found = []
    if figures.private:
        found.append(f"{figures.private} spills, fills or accesses to private memory")
    if figures.instructions > MAX_INSTRUCTIONS:
        found.append(f"{figures.instructions} instructions, want at most {MAX_INSTRUCTIONS}")
    max_ratio = MAX_HALF_POINTWISE_RATIO if program.macros.get("HALF_MATH") == "1" else MAX_POINTWISE_RATIO
    if ratio and ratio > max_ratio:
        found.append(f"a 1×1 convolution {ratio:.2f} times as long as the control, want at most {max_ratio}")

    three_by_three = DEPTHWISE_PROBE.name in models or program.macros.get("SIZE") == "3"
    if program.kernel == DEPTHWISE and three_by_three and figures.instructions > MAX_DEPTHWISE_INSTRUCTIONS:
        found.append(
            f"a 3×3 depthwise of {figures.instructions} instructions, want at most {MAX_DEPTHWISE_INSTRUCTIONS}"
        )

    if program.kernel == PRODUCT and program.macros["WHOLE_QUADS"] != "0" and not figures.loop:
        found.append("a product in which no loop was found")
    if figures.loop and figures.loop.share < (least := min_share(program, gpu)):
        found.append(f"{figures.loop.share:.1%} multiply-adds in the loop, want at least {least:.0%}")
    return found
