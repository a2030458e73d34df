"""Networks of many kinds, with random weights and fixed shapes: architectures.py NAME [--int8] makes the files of one."""

import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import export
import numpy as np
import quantise
import torch
import torchvision
import transformers
from agreement import Arrays
from export import Network
from folders import WORK
from torch import nn


def with_input(model: nn.Module, call: Callable[..., Any], x: torch.Tensor) -> Network:
    return Network(model, call, {"x": (x, [])}, ["y"])


def settle(model: nn.Module, side: int) -> nn.Module:
    """Give a convolutional network what training would: the statistics of a batch, and small residual branches."""
    for name, layer in model.named_modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            if name.endswith("bn3"):
                layer.weight.fill_(0.2)
    model.train()(torch.randn(2, 3, side, side))
    return model.eval()


def classifier(architecture: str, side: int = 224, **options: object) -> Network:
    model = settle(torchvision.models.get_model(architecture, **options), side)
    return with_input(model, lambda m, x: m(x), torch.randn(1, 3, side, side))


def vit() -> Network:
    network = classifier("vit_b_16")
    nn.init.normal_(network.model.get_parameter("heads.head.weight"), std=0.02)  # it starts as zeros
    return network


def segmenter(architecture: str, side: int) -> Network:
    model = settle(torchvision.models.get_model(architecture, weights_backbone=None), side)
    return with_input(model, lambda m, x: m(x)["out"], torch.randn(1, 3, side, side))


class UNet(nn.Module):
    """An encoder and a decoder with skip connections, and the group norms of a diffusion model."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(self.block, (3, *widths), widths))
        self.up = nn.ModuleList(self.block(3 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for channels in (inputs, outputs):
            layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.SiLU()]
        return nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> Any:
        skips: list[torch.Tensor] = []
        for block in self.down:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for block in self.up:
            x = block(torch.cat([nn.functional.interpolate(x, scale_factor=2.0), skips.pop()], 1))
        return self.head(x)


def unet() -> Network:
    return with_input(UNet(), lambda m, x: m(x), torch.randn(1, 3, 256, 256))


def bert() -> Network:
    model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    return with_input(model, lambda m, x: m(x).last_hidden_state, torch.randint(30_000, (1, 128)))


def gpt2() -> Network:
    """Return six layers of GPT-2, with the logits of every position."""
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config.from_dict({"n_layer": 6}))

    def call(model: Any, tokens: torch.Tensor) -> Any:
        # Left to make the mask, the library would look at values on the host, which neither a trace nor a CUDA graph can.
        hidden = torch.full((1, 1, 128, 128), -1e4, dtype=model.dtype, device=tokens.device).triu(1)
        return model(tokens, attention_mask=hidden, use_cache=False).logits

    return with_input(model, call, torch.randint(50_000, (1, 128)))


def wav2vec2() -> Network:
    """Return the base model, on three seconds of sound."""
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config())
    return with_input(model, lambda m, x: m(x).logits, torch.randn(1, 48_000))


def whisper_encoder() -> Network:
    model = transformers.WhisperModel(transformers.WhisperConfig.from_dict({"vocab_size": 51_000})).encoder
    return with_input(model, lambda m, x: m(x).last_hidden_state, torch.randn(1, 80, 3000))


def recurrent(kind: Callable[..., nn.Module], units: int, steps: int, bidirectional: bool) -> Network:
    model = kind(128, units, num_layers=2, bidirectional=bidirectional)
    return with_input(model, lambda m, x: m(x)[0], torch.randn(steps, 1, 128))


ARCHITECTURES: dict[str, Callable[[], Network]] = {
    "resnet50": partial(classifier, "resnet50"),
    "mobilenet-v2": partial(classifier, "mobilenet_v2"),
    "efficientnet-b0": partial(classifier, "efficientnet_b0"),
    "convnext-tiny": partial(classifier, "convnext_tiny", layer_scale=0.1),
    "googlenet": partial(classifier, "googlenet", aux_logits=False, init_weights=True),
    "densenet121": partial(classifier, "densenet121"),
    "deeplab-v3": partial(segmenter, "deeplabv3_mobilenet_v3_large", 512),
    "unet": unet,
    "bert-base": bert,
    "gpt2": gpt2,
    "vit-base": vit,
    "swin-tiny": partial(classifier, "swin_t"),
    "wav2vec2": wav2vec2,
    "whisper-encoder": whisper_encoder,
    "bilstm": partial(recurrent, nn.LSTM, 256, 128, True),
    "gru": partial(recurrent, nn.GRU, 512, 100, False),
}

# How ONNX Runtime's tools advise that each kind be quantised.
STATIC_INT8 = {"resnet50", "mobilenet-v2", "googlenet"}
DYNAMIC_INT8 = {"bert-base", "vit-base"}


def network_of(name: str) -> Network:
    """Return a network whose weights and input are the same in every process."""
    torch.manual_seed(0)
    with torch.no_grad():
        network = ARCHITECTURES[name]()
        for vector in (each for each in network.model.parameters() if each.dim() == 1):
            vector += 0.01 * torch.randn_like(vector)  # an engine may drop a bias of zeros, or a scale of ones
    network.model.eval()
    return network


def path_of(name: str, suffix: str = ".onnx") -> Path:
    return WORK / "architectures" / f"{name}{suffix}"


def int8_path_of(name: str) -> Path | None:
    return path_of(name, "-int8.onnx") if name in STATIC_INT8 | DYNAMIC_INT8 else None


def inputs_of(name: str) -> Arrays:
    return {"x": np.load(path_of(name, ".npy"))}


def make_files(names: Iterable[str], int8: bool = False) -> None:
    """Make those that are missing, side by side."""

    def make(name: str) -> None:
        if not (int8 and int8_path_of(name) or path_of(name)).exists():
            command = [sys.executable, __file__, name] + ["--int8"] * int8
            subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | {"OMP_NUM_THREADS": "1"})

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(make, names))


def main() -> None:
    name = sys.argv[1]
    warnings.simplefilter("ignore")  # tracing warns of every test of a size
    logging.disable(logging.WARNING)
    torch.backends.mha.set_fastpath_enabled(False)  # its fused operator cannot be exported

    network, path, unfinished = network_of(name), path_of(name), path_of(name, ".part")
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path_of(name, ".npy"), network.inputs["x"][0].numpy())
    with torch.no_grad():
        export.export(lambda: network, False, unfinished)
    unfinished.replace(path)

    if "--int8" in sys.argv and (quantised := int8_path_of(name)):
        quantise.RECIPES["qdq-u8s8" if name in STATIC_INT8 else "dynamic"](path, unfinished)
        unfinished.replace(quantised)


if __name__ == "__main__":
    main()
