"""Trained models of text and speech, as ONNX Runtime GenAI's builder and optimum export them."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
from folders import WORK

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

# Each exporter has a virtual environment of its own, since they need different versions of transformers.
EXPORTERS = {
    "builder": ["onnxruntime-genai", "onnx_ir", "torch", "transformers"],
    "optimum": ["optimum-onnx", "onnxruntime", "onnx_ir"],
}

QUANTISE = """
import sys, onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
quantiser = MatMulNBitsQuantizer(onnx.load(sys.argv[1]), block_size=32, is_symmetric=True)
quantiser.process()
onnx.save(quantiser.model.model, sys.argv[2])
"""


def run_python(exporter: str, *arguments: str | Path) -> None:
    environment = WORK / f"venv-{exporter}"
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *EXPORTERS[exporter]], stdout=sys.stderr, check=True)
    subprocess.run([python, *arguments], stdout=sys.stderr, check=True)


def with_builder(precision: str, folder: Path) -> None:
    options: list[str | Path] = ["-m", SMOL, "-p", precision, "-e", "cpu", "-o", folder, "-c", WORK / "builder-cache"]
    run_python("builder", "-m", "onnxruntime_genai.models.builder", *options, "--extra_options", "hf_token=false")


def with_optimum(repository: str, task: str, folder: Path) -> None:
    run_python("optimum", "-m", "optimum.exporters.onnx", "--model", repository, "--task", task, folder)


def quantised_optimum(folder: Path) -> None:
    source = exported("smol-optimum-float32")
    shutil.copy(source / "tokenizer.json", folder)
    run_python("optimum", "-c", QUANTISE, source / "model.onnx", folder / "model.onnx")


def with_float_activations(folder: Path) -> None:
    """Copy the builder's int4 model, with products that do not round their activations to int8."""
    shutil.copytree(exported("smol-builder-int4"), folder, dirs_exist_ok=True)
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    (folder / "model.onnx").write_bytes(model.SerializeToString())


RECIPES: dict[str, Callable[[Path], None]] = {
    "smol-builder-float32": partial(with_builder, "fp32"),
    "smol-builder-int4": partial(with_builder, "int4"),
    "smol-builder-int4-level1": with_float_activations,
    "smol-optimum-float32": partial(with_optimum, SMOL, "text-generation-with-past"),
    "smol-optimum-4bit": quantised_optimum,
    "whisper-optimum": partial(with_optimum, "openai/whisper-tiny", "automatic-speech-recognition-with-past"),
}
ENCODER_RECIPES: dict[str, Callable[[Path], None]] = {
    "reranker-optimum": partial(with_optimum, RERANKER, "text-classification"),
    "classifier-optimum": partial(with_optimum, CLASSIFIER, "text-classification"),
}


def exported(name: str) -> Path:
    """Return the folder of a model in RECIPES or ENCODER_RECIPES."""
    folder = WORK / "models" / name
    if not folder.exists():
        print(f"exporting {folder}", file=sys.stderr)
        unfinished = folder.with_name(f"{name}.part")
        unfinished.mkdir(parents=True, exist_ok=True)
        (RECIPES | ENCODER_RECIPES)[name](unfinished)
        unfinished.replace(folder)
    return folder
