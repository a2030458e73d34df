"""Train the demo's 2x upscaler and write it as upscaler.onnx beside this script.

Needs torch, onnx, pillow and scikit-image. It learns from the public-domain and CC0 photos that ship inside
scikit-image. The photo that the demo shows, coffee, is only ever used to report the final score.
"""

import argparse
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import skimage.data
import torch
from onnx import helper, numpy_helper
from PIL import Image
from torch import nn
from torch.nn import functional

PHOTOS = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "grass.png",
    "gravel.png",
    "rocket.jpg",
    "text.png",
]
HELD_OUT = "coffee.png"
WIDTHS = [3, 32, 32, 32, 32, 32, 32, 32, 12]  # 60,000 weights: about 240 KB
PATCH = 32  # side of a low-resolution patch; the network sees 17 pixels across
BATCH = 16


class Upscaler(nn.Module):
    """Convolutions at the low resolution that predict what bilinear scaling misses."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(WIDTHS))
        for weight in [p for p in self.parameters() if p.dim() == 4][:-1]:
            nn.init.kaiming_normal_(weight)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = image - 0.5
        for layer in self.layers[:-1]:
            x = functional.relu(layer(x))
        detail = functional.pixel_shuffle(self.layers[-1](x), 2)
        return functional.interpolate(image, scale_factor=2, mode="bilinear") + 0.1 * detail


def pair(name: str, scale: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a photo at half size and at full size, as CHW values from 0 to 1."""
    photo = Image.open(Path(skimage.data.__file__).parent / name).convert("RGB")
    width, height = int(photo.width * scale) // 2, int(photo.height * scale) // 2
    large = photo.resize((2 * width, 2 * height), Image.Resampling.LANCZOS)
    small = large.resize((width, height), Image.Resampling.BICUBIC)
    low, high = (torch.from_numpy(np.array(p)).permute(2, 0, 1) / 255 for p in (small, large))
    return low, high


def sample(photo: tuple[torch.Tensor, torch.Tensor], random: np.random.Generator) -> list[torch.Tensor]:
    """Cut matching patches, then turn, mirror and recolour both alike, since the photos are few."""
    low, high = photo
    y, x = (int(random.integers(side - PATCH + 1)) for side in low.shape[1:])
    patches = [low[:, y : y + PATCH, x : x + PATCH], high[:, 2 * y : 2 * (y + PATCH), 2 * x : 2 * (x + PATCH)]]
    order, turns = random.permutation(3).tolist(), int(random.integers(4))
    patches = [p[order].rot90(turns, (1, 2)) for p in patches]
    if random.random() < 0.5:
        patches = [p.flip(2) for p in patches]
    if random.random() < 0.5:
        dark, light = (torch.from_numpy(random.random((3, 1, 1), dtype=np.float32)) * 0.4 for _ in range(2))
        patches = [dark + p * (1 - light - dark) for p in patches]
    return patches


def train(steps: int) -> Upscaler:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    photos = [pair(name, scale) for name in PHOTOS for scale in (1.0, 0.8, 0.6)]
    model = Upscaler()
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.05)
    for step in range(steps):
        batch = [sample(photos[i], random) for i in random.integers(len(photos), size=BATCH)]
        low, high = (torch.stack(side).contiguous(memory_format=torch.channels_last) for side in zip(*batch))
        loss = functional.l1_loss(model(low), high)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: mean error {255 * loss.item():.2f} grey levels", flush=True)
    return model


def export(model: Upscaler) -> onnx.ModelProto:
    constants = {"half": np.array(0.5, np.float32), "scales": np.array([1, 1, 2, 2], np.float32)}
    constants |= {name: value.numpy() for name, value in model.state_dict().items()}
    last = len(model.layers) - 1
    for kind in ("weight", "bias"):
        constants[f"layers.{last}.{kind}"] = constants[f"layers.{last}.{kind}"] * np.float32(0.1)
    nodes = [helper.make_node("Sub", ["image", "half"], ["x0"], "centre")]
    for i in range(last + 1):
        operands = [f"x{i}", f"layers.{i}.weight", f"layers.{i}.bias"]
        nodes.append(helper.make_node("Conv", operands, [f"y{i}"], f"conv{i}", kernel_shape=[3, 3], pads=[1] * 4))
        if i < last:
            nodes.append(helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"], f"relu{i}"))
    nodes += [
        helper.make_node("DepthToSpace", [f"y{last}"], ["detail"], "shuffle", blocksize=2, mode="CRD"),
        helper.make_node("Resize", ["image", "", "scales"], ["smooth"], "bilinear", mode="linear"),
        helper.make_node("Add", ["smooth", "detail"], ["upscaled"], "sum"),
    ]
    graph = helper.make_graph(
        nodes,
        "upscaler",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, "height", "width"])],
        [helper.make_tensor_value_info("upscaled", onnx.TensorProto.FLOAT, ["batch", 3, "2*height", "2*width"])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, producer_name="anylane", ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8000)
    model = train(parser.parse_args().steps)
    low, high = pair(HELD_OUT, 1.0)
    with torch.no_grad():
        error = functional.mse_loss(model(low[None]).clamp(0, 1)[0], high).item()
    print(f"PSNR on {HELD_OUT}: {-10 * math.log10(error):.2f} dB")
    onnx.save(export(model), Path(__file__).with_name("upscaler.onnx"))


if __name__ == "__main__":
    main()
