"""The quantised and the TFLite models that are timed."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from cases import Case, cache, continuation, exported, sentences, shared
from folders import ROOT, SHARED, WORK
from photos import photos

# Two engines that round one activation differently go on to differ in many, each by a whole quantum.
STATIC_TOLERANCE = 0.15
# On MiniLM with 128 tokens, ONNX Runtime differs by 0.13 from itself with its optimisations off.
DYNAMIC_TOLERANCE = 0.2
# The peer's other files quantise other values, and so differ from its own result for the first as two models do.
FORMS_TOLERANCE = 0.3


def derived(script: str, recipe: str, name: str, source: Path) -> Path:
    """Return the file that a script makes from another, in a process of its own."""
    path = WORK / "models" / f"{name}-{recipe}{source.suffix}"
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, ROOT / "bench" / script, recipe, source, path], stdout=sys.stderr, check=True)
    return path


def quantised(name: str, recipe: str) -> Path:
    return derived("quantise.py", recipe, name, exported(name))


def classifier(name: str, trained: bool) -> Case:
    """Random weights leave no clear top class."""
    forms = {form: quantised(name, form) for form in ("qdq-s8s8", "qoperator-u8s8", "qoperator-s8s8")}
    return Case(quantised(name, "qdq-u8s8"), next(photos((1, 224, 224))), trained, forms, STATIC_TOLERANCE)


def minilm(batch: int, length: int) -> Case:
    forms = {"fused offline": quantised("minilm-optimised", "dynamic")}
    inputs = sentences(*[length] * batch)
    return Case(quantised("minilm", "dynamic"), inputs, False, forms, DYNAMIC_TOLERANCE, FORMS_TOLERANCE)


def distilgpt2() -> Case:
    model, other = (quantised("distilgpt2-dynamo", recipe) for recipe in ("4bit-float", "4bit-int8"))
    inputs = continuation([464], 64) | cache(64)
    return Case(model, inputs, False, {"int8 activations": other}, forms_tolerance=FORMS_TOLERANCE)


def tflite_mobilenet(form: str) -> Case:
    folder = SHARED / "models" / "mobilenet-v2-uint8"
    model, pixels = folder / "model.tflite", np.load(folder / "inputs.npz")["input"]
    if form != "uint8":
        model = derived("retype.py", form, "mobilenet-v2", model)
    centred = pixels.astype(np.float32) - 128
    if form == "float":
        return Case(model, {"input": centred / 128}, True)
    if form == "int8":  # a zero point of -128 makes the same scores 25 times as long a vector
        return Case(model, {"input": centred.astype(np.int8)}, True, {}, STATIC_TOLERANCE / 25)
    return Case(model, {"input": pixels}, True, {}, STATIC_TOLERANCE)


QUANTISED: dict[str, Callable[[], Case]] = {
    "resnet50-int8": partial(classifier, "resnet50-trained", True),
    "mobilenet-v2-int8": partial(classifier, "mobilenet-v2", False),
    **{f"minilm-int8-{b}x{n}": partial(minilm, b, n) for b, n in ((1, 16), (1, 128))},
    "distilgpt2-4bit-step": distilgpt2,
    **{f"tflite-mobilenet-v2-{form}": partial(tflite_mobilenet, form) for form in ("float", "uint8", "int8")},
    "tflite-blazeface": partial(shared, "blazeface"),
}
