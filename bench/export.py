"""Makes an ONNX file: export.py NAME PATH."""

import shutil
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model


@dataclass(frozen=True)
class Network:
    """A call of a PyTorch model. An input's axes are given names where they may vary, and "" where they may not."""

    model: torch.nn.Module
    call: Callable[..., Any]
    inputs: dict[str, tuple[torch.Tensor, list[str]]]
    outputs: list[str]


class Positional(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.model, self.call = network.model, network.call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


def export(make: Callable[[], Network], dynamo: bool, path: Path) -> None:
    network = make()
    axes = {name: {i: axis for i, axis in enumerate(names) if axis} for name, (_, names) in network.inputs.items()}
    torch.onnx.export(
        Positional(network).eval(),
        tuple(example for example, _ in network.inputs.values()),
        path,
        input_names=list(network.inputs),
        output_names=network.outputs,
        dynamo=dynamo,
        dynamic_shapes=(tuple(axes.values()),) if dynamo else None,
        dynamic_axes=None if dynamo else axes,
        external_data=False,
        verbose=False,
    )


def untrained(architecture: str) -> Network:
    """Return one of torchvision's classifiers with random weights, which take as long as trained ones."""
    model = torchvision.models.get_model(architecture)
    # With the initial statistics the signal dies out or blows up. These are the statistics of one batch.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(torch.randn(4, 3, 224, 224))
    return Network(model, lambda m, x: m(x), {"x": (torch.randn(1, 3, 224, 224), [])}, ["logits"])


# No example below has a varying size of 0 or 1, which an exporter would take for a constant.


def ids(batch: int, length: int) -> torch.Tensor:
    return torch.ones(batch, length, dtype=torch.int64)


def trained_resnet() -> Network:
    model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    return Network(model, lambda m, x: m(x), {"x": (torch.randn(2, 3, 64, 96), ["batch", "", "h", "w"])}, ["logits"])


def vit() -> Network:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Network(model, lambda m, x: m(x).logits, {"x": (torch.randn(2, 3, 224, 224), ["batch"])}, ["logits"])


def minilm() -> Network:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    inputs = {name: (ids(2, 5), ["batch", "length"]) for name in ("input_ids", "attention_mask", "token_type_ids")}
    inputs["attention_mask"][0][1, -1] = 0  # a mask that hides nothing would be left out of the trace
    return Network(model, lambda m, *x: m(*x).last_hidden_state, inputs, ["last_hidden_state"])


def whisper() -> Any:
    return transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")


def whisper_encoder() -> Network:
    inputs = {"features": (torch.randn(2, 80, 3000), ["batch"])}
    return Network(whisper().model.encoder, lambda m, x: m(x).last_hidden_state, inputs, ["encoded"])


def log_mel(is_complex: bool) -> Network:
    """Return Whisper's front end. The older exporter has no complex numbers, and takes their parts on a last axis."""
    window = torch.hann_window(400)
    filters = torch.tensor(transformers.WhisperFeatureExtractor().mel_filters.T, dtype=torch.float32)

    def call(_: Any, samples: torch.Tensor) -> Any:
        spectrum = torch.stft(samples, 400, 160, window=window, return_complex=is_complex)[:, :, :-1]
        power = spectrum.abs() ** 2 if is_complex else (spectrum**2).sum(-1)
        levels = (filters @ power).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.max() - 8) + 4) / 4

    return Network(torch.nn.Identity(), call, {"samples": (torch.randn(2, 4000), ["batch", "length"])}, ["features"])


def whisper_decoder() -> Network:
    def call(model: Any, tokens: torch.Tensor, encoded: torch.Tensor) -> Any:
        return model(decoder_input_ids=tokens, encoder_outputs=(encoded,), use_cache=False).logits

    inputs = {"input_ids": (ids(2, 5), ["batch", "length"]), "encoded": (torch.randn(2, 1500, 384), ["batch"])}
    return Network(whisper(), call, inputs, ["logits"])


def distilgpt2() -> Network:
    def call(model: Any, tokens: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor) -> Any:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = model(tokens, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        layers: list[Any] = cache.layers
        return logits, *(part for layer in layers for part in (layer.keys, layer.values))

    parts = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    inputs = {
        "input_ids": (ids(2, 3), ["batch", "length"]),
        "attention_mask": (ids(2, 8), ["batch", "total"]),
        "position_ids": (ids(2, 3), ["batch", "length"]),
        **{f"past.{part}": (torch.randn(2, 12, 5, 64), ["batch", "", "past"]) for part in parts},
    }
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    return Network(model, call, inputs, ["logits", *(f"present.{part}" for part in parts)])


def detr() -> Network:
    def call(model: Any, pixels: torch.Tensor) -> Any:
        result = model(pixel_values=pixels)
        return result.logits, result.pred_boxes

    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return Network(model, call, {"pixels": (torch.randn(2, 3, 64, 96), ["batch", "", "h", "w"])}, ["logits", "boxes"])


def deberta() -> Network:
    """Return DeBERTa-v3-xsmall with random weights, and a quarter of its words."""
    sizes = {"vocab_size": 32000, "hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6}
    relative = {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    others = {"norm_rel_ebd": "layer_norm", "share_att_key": True, "position_biased_input": False}
    config = transformers.AutoConfig.for_model("deberta-v2", intermediate_size=1536, **sizes, **relative, **others)
    inputs = {name: (ids(2, 5), ["batch", "length"]) for name in ("input_ids", "attention_mask")}
    model = transformers.AutoModel.from_config(config)
    return Network(model, lambda m, *x: m(*x).last_hidden_state, inputs, ["last_hidden_state"])


def download(repository: str, name: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, name), path)


def published_minilm() -> str:
    return str(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def optimised_minilm(path: Path) -> None:
    """Fuse MiniLM into com.microsoft operators. Level 0 leaves out what is particular to this machine."""
    model = optimize_model(published_minilm(), "bert", num_heads=12, hidden_size=384, opt_level=0)
    model.save_model_to_file(str(path))


KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"

TRANSFORMERS = {
    "minilm": minilm,
    "vit-base": vit,
    "whisper-encoder": whisper_encoder,
    "distilgpt2": distilgpt2,
}

RECIPES: dict[str, Callable[[Path], object]] = {
    "mel-dynamo": partial(export, partial(log_mel, True), True),
    "mel-torchscript": partial(export, partial(log_mel, False), False),
    "resnet50": partial(export, partial(untrained, "resnet50"), False),
    "mobilenet-v2": partial(export, partial(untrained, "mobilenet_v2"), False),
    "efficientnet-b0": partial(export, partial(untrained, "efficientnet_b0"), False),
    "resnet50-trained": partial(export, trained_resnet, False),
    "minilm": lambda path: shutil.copyfile(published_minilm(), path),
    "minilm-optimised": optimised_minilm,
    "kokoro": partial(download, KOKORO, "onnx/model.onnx"),
    "kokoro-int8": partial(download, KOKORO, "onnx/model_quantized.onnx"),
    "piper": partial(download, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "detr": partial(export, detr, False),
    "deberta": partial(export, deberta, False),
    "whisper-decoder-dynamo": partial(export, whisper_decoder, True),  # the other exporter lacks aten::diff
    **{f"{name}-torchscript": partial(export, make, False) for name, make in TRANSFORMERS.items()},
    **{f"{name}-dynamo": partial(export, make, True) for name, make in TRANSFORMERS.items()},
}


def main() -> None:
    name, path = sys.argv[1], Path(sys.argv[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    warnings.simplefilter("ignore")  # tracing warns of every test of a size
    torch.manual_seed(0)
    with torch.no_grad():
        RECIPES[name](unfinished)
    unfinished.replace(path)


if __name__ == "__main__":
    main()
