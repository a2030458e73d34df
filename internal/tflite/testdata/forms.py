"""Makes the tensors and options from which the cases are built."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from writer import Operator, Tensor, options, record

RNG = np.random.default_rng(1)
SAME, VALID = 0, 1
NONE, RELU, RELU1, RELU6, TANH = range(5)


@dataclass(frozen=True)
class Form:
    """A way to store a model's activations and its weights."""

    name: str
    activations: Any
    weights: Any

    def levels(self, reach: float) -> tuple[Any, int]:
        """Return a scale and a zero point for about the numbers from -reach to reach."""
        if self.activations == np.float32:
            return None, 0
        if self.activations == np.int16:
            return reach / 32768, 0
        return reach / 128, int(np.iinfo(self.activations).min + RNG.integers(110, 146))

    def x(self, *shape: int, reach: float = 2.1) -> Tensor:
        if self.activations == np.float32:
            return Tensor(np.asarray(RNG.integers(-64, 64, shape) / 32, np.float32))  # few bits compress well
        limits = np.iinfo(self.activations)
        return Tensor(
            np.asarray(RNG.integers(limits.min, limits.max + 1, shape), self.activations), *self.levels(reach)
        )

    def y(self, reach: float = 4.3) -> Tensor:
        return self.x(reach=reach)

    def fixed(self, scale: float, zero: int) -> Tensor:
        """Return an output whose quantisation the operator prescribes, with the zero point as for uint8."""
        if self.activations == np.float32:
            return self.y()
        return replace(self.y(), scale=scale, zero=zero + np.iinfo(self.activations).min)

    def layer(self, x: Tensor, *shape: int, axis: int = 0, each: bool = True) -> list[Tensor | Operator | None]:
        """Return weights and a bias."""
        channels = shape[axis]
        bias, size = const(FLOAT.x(channels)), 0.02 / np.sqrt(np.prod(shape) / channels)
        if self.weights == np.float32:
            return [const(FLOAT.x(*shape)), bias]
        if self.weights == np.float16:
            halves = (const(Tensor(t.data.astype(np.float16))) for t in (FLOAT.x(*shape), bias))
            return [Operator("DEQUANTIZE", [t], [Tensor(t.data.astype(np.float32))]) for t in halves]
        codes = RNG.integers(-127, 128, shape)
        if self.weights == np.uint8:
            weights = Tensor(codes.astype(np.uint8), size, 0 if x.scale is None else 119, constant=True)
        else:
            scale = size * RNG.uniform(0.5, 1, channels if each else 1)
            weights = Tensor(codes.astype(np.int8), scale, 0, axis % len(shape), constant=True)
        if x.scale is None:
            return [weights, bias]
        scale = np.float32(weights.scale) * np.float32(x.scale)
        wide = np.int64 if self.activations == np.int16 else np.int32
        return [weights, Tensor(np.round(bias.data / scale).astype(wide), scale, constant=True)]


FLOAT, HALF = Form("float32", np.float32, np.float32), Form("float16", np.float32, np.float16)
INT8, UINT8, INT16 = Form("int8", np.int8, np.int8), Form("uint8", np.uint8, np.uint8), Form("int16", np.int16, np.int8)
DYNAMIC, OLD_DYNAMIC = Form("dynamic", np.float32, np.int8), Form("dynamic-uint8", np.float32, np.uint8)
USUAL = (FLOAT, INT8, UINT8)
BOOL, INT32, INT64, COMPLEX = (Tensor(np.zeros((), t)) for t in (np.bool_, np.int32, np.int64, np.complex64))


def const(t: Tensor) -> Tensor:
    return replace(t, constant=True)


def ints(values: Any, constant: bool = True) -> Tensor:
    return Tensor(np.asarray(values, np.int32), constant=constant)


def flags(*shape: int) -> Tensor:
    return Tensor(RNG.integers(0, 2, shape).astype(np.bool_))


def like(x: Tensor, data: Any) -> Tensor:
    return replace(x, data=np.asarray(data, x.data.dtype))


def one(form: Form, kind: str, inputs: Any, outputs: Tensor | list[Tensor], table: str = "", **fields: Any) -> None:
    listed = [like(t, 0) for t in (outputs if isinstance(outputs, list) else [outputs])]  # LiteRT finds their shapes
    record(f"{kind}-{form.name}", Operator(kind, inputs, listed, options(table, **fields) if table else None))


def window(padding: int, down: int, across: int, activation: int = NONE) -> dict[str, Any]:
    return {"padding": padding, "strideH": down, "strideW": across, "fusedActivationFunction": activation}
