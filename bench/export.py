"""Makes an ONNX file: export.py NAME PATH."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torchvision


def untrained(architecture: str, path: Path) -> None:
    """Export one of torchvision's classifiers with random weights, which take as long as trained ones."""
    model = torchvision.models.get_model(architecture)
    # With the initial statistics the signal dies out or blows up. These are the statistics of one batch.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(torch.randn(4, 3, 224, 224))
    example = (torch.randn(1, 3, 224, 224),)
    torch.onnx.export(model.eval(), example, path, input_names=["x"], output_names=["logits"], dynamo=False)


RECIPES: dict[str, Callable[[Path], None]] = {
    "resnet50": partial(untrained, "resnet50"),
    "mobilenet-v2": partial(untrained, "mobilenet_v2"),
    "efficientnet-b0": partial(untrained, "efficientnet_b0"),
}


def main() -> None:
    name, path = sys.argv[1], Path(sys.argv[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    torch.manual_seed(0)
    with torch.no_grad():
        RECIPES[name](unfinished)
    unfinished.replace(path)


if __name__ == "__main__":
    main()
