"""Converts Keras models and TensorFlow functions to TFLite, and records LiteRT's answers."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from agreement import TOLERANCE, Arrays
from ai_edge_litert.interpreter import Interpreter
from converted import Converted, Run
from numpy.typing import NDArray

# What a dimension that is None is in each run. State lasts only while the shapes stay the same.
SIZES = (1, 3, 2, 5)

# LiteRT rounds the activations of a dynamic-range model to 8 bits, and anylane does not. In an integer model, one
# rounding that differs moves all that follows by a quantum.
TOLERANCES = {"": TOLERANCE, "float16": TOLERANCE, "dynamic": 0.03, "int8": 0.03, "uint8": 0.03, "int16": 0.003}


@dataclass(frozen=True)
class Input:
    """Numbers that are spread evenly from low up to high."""

    shape: tuple[int | None, ...]
    dtype: str = "float32"
    low: float = -2
    high: float = 2
    step: int = 1  # a dimension that is None is a multiple of this

    def spec(self, name: str) -> Any:
        return tf.TensorSpec(self.shape, self.dtype, name)

    def draw(self, random: np.random.Generator, size: int) -> NDArray[Any]:
        numbers = random.uniform(self.low, self.high, [size * self.step if d is None else d for d in self.shape])
        return np.asarray(numbers if "float" in self.dtype else np.floor(numbers)).astype(self.dtype)


def real(*shape: int | None, low: float = -2, high: float = 2, step: int = 1) -> Input:
    return Input(shape, "float32", low, high, step)


def whole(*shape: int | None, low: int = 0, high: int, dtype: str = "int32") -> Input:
    return Input(shape, dtype, low, high)


def samples(inputs: Sequence[Input], seed: int, sizes: Sequence[int] = SIZES) -> list[Arrays]:
    random = np.random.default_rng(seed)
    return [{f"x{i}": x.draw(random, size) for i, x in enumerate(inputs)} for size in sizes]


def quantise(converter: Any, form: str, inputs: Sequence[Input]) -> None:
    """The form "uint8" is int8 with quantised inputs and outputs."""
    if form:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if form in ("int8", "uint8", "int16"):
        converter.representative_dataset = lambda: iter(samples(inputs, 1, [2] * 16))
    if form == "uint8":
        converter.inference_input_type = converter.inference_output_type = tf.uint8
    if form == "int16":
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, tf.lite.OpsSet.TFLITE_BUILTINS]


def answers(file: bytes, signature: str, inputs: Sequence[Input]) -> list[Run]:
    """Run LiteRT's default kernels. Without a signature, the arrays go by the names of the tensors."""
    interpreter = Interpreter(model_content=file)
    runner = interpreter.get_signature_runner(signature or None)
    ports = runner.get_input_details()

    def named(arrays: Arrays, details: dict[str, Any]) -> Arrays:
        return arrays if signature else {details[name]["name"]: array for name, array in arrays.items()}

    runs = []
    for arrays in samples(inputs, 2):
        for name, port in ports.items():
            scale, zero_point = port["quantization"]
            if scale:
                arrays[name] = np.clip(np.round(arrays[name] / scale) + zero_point, 0, 255).astype(port["dtype"])
        outputs = runner(**arrays)
        runs.append(Run(named(arrays, ports), named(outputs, runner.get_output_details())))
    return runs


Function = tuple[Callable[..., Any], Sequence[Input]]


def from_functions(functions: dict[str, Function], owner: Any = None, form: str = "", **settings: Any) -> Converted:
    """Convert by way of a saved model. The owner holds the variables, and the settings are the converter's."""
    signatures = {
        name or "serving_default": tf.function(function).get_concrete_function(
            *(x.spec(f"x{i}") for i, x in enumerate(inputs))
        )
        for name, (function, inputs) in functions.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(owner or tf.Module(), folder, signatures)
        return finish(tf.lite.TFLiteConverter.from_saved_model(folder), functions, form, settings)


def from_keras(model: Any, inputs: Sequence[Input], form: str) -> Converted:
    return finish(tf.lite.TFLiteConverter.from_keras_model(model), {"": (model, inputs)}, form, {})


def finish(converter: Any, functions: dict[str, Function], form: str, settings: dict[str, Any]) -> Converted:
    quantise(converter, form, next(iter(functions.values()))[1])
    vars(converter).update(settings)
    with contextlib.redirect_stdout(io.StringIO()):  # where Keras describes each export
        file = converter.convert()
    return Converted(file, {name: answers(file, name, f[1]) for name, f in functions.items()}, TOLERANCES[form])
