"""Small ONNX graphs, written as nested calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from agreement import Arrays
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]

DEFAULT_OPSET = 21  # ONNX Runtime lacks some operators in the next one
OTHER_OPSETS = {"com.microsoft": 1, "ai.onnx.ml": 3}
IR_VERSION = 10


@dataclass(frozen=True, eq=False)
class Constant:
    data: Array


@dataclass(frozen=True, eq=False)
class Node:
    kind: str  # with its domain, as in com.microsoft.Gelu
    operands: tuple["Operand", ...]
    outputs: int
    opset: int
    attributes: dict[str, Any]


# An array is an input of the model, and a list or a number a constant of int64 or float32.
Operand = Array | Constant | Node | list[Any] | int | float | None


def op(kind: str, *operands: Operand, outputs: int = 1, opset: int = DEFAULT_OPSET, **attributes: Any) -> Node:
    return Node(kind, operands, outputs, opset, attributes)


@dataclass
class Graph:
    """The model of a node and of all that it reads."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    inputs: Arrays = field(default_factory=dict)
    constants: list[onnx.TensorProto] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)  # by the operand's identity

    def name(self, operand: Operand) -> str:
        if operand is None:
            return ""
        if id(operand) not in self.names:
            self.names[id(operand)] = self.add(operand)[0] if isinstance(operand, Node) else self.declare(operand)
        return self.names[id(operand)]

    def declare(self, operand: Array | Constant | list[Any] | float) -> str:
        if isinstance(operand, np.ndarray):
            name = f"x{len(self.inputs)}"
            self.inputs[name] = operand
            return name

        data = operand.data if isinstance(operand, Constant) else np.array(operand)
        if not isinstance(operand, Constant) and data.dtype == np.float64:
            data = data.astype(np.float32)
        self.constants.append(numpy_helper.from_array(data, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, node: Node) -> list[str]:
        inputs = [self.name(operand) for operand in node.operands]
        outputs = [f"y{len(self.nodes)}_{i}" for i in range(node.outputs)]
        domain, _, kind = node.kind.rpartition(".")
        self.nodes.append(helper.make_node(kind, inputs, outputs, domain=domain, **node.attributes))
        return outputs


def model(last: Node) -> tuple[onnx.ModelProto, Arrays]:
    """Return a model whose outputs are those of a node, at that node's opset, and inputs for it."""
    graph = Graph()
    outputs = [helper.make_empty_tensor_value_info(name) for name in graph.add(last)]
    inputs = [port(name, array.dtype, array.shape) for name, array in graph.inputs.items()]
    opsets = [helper.make_opsetid("", last.opset), *(helper.make_opsetid(*pair) for pair in OTHER_OPSETS.items())]
    proto = helper.make_graph(graph.nodes, last.kind, inputs, outputs, graph.constants)
    return helper.make_model(proto, opset_imports=opsets, ir_version=IR_VERSION), graph.inputs


def port(name: str, dtype: Any, shape: Sequence[int] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Operands:
    """Makes the operands of one case, in its type and at its size."""

    def __init__(self, dtype: str, is_large: bool, stretch: int = 1) -> None:
        self.dtype = np.dtype(dtype)
        self.is_large = is_large
        self.stretch = stretch
        self.has_length = False
        self.random = np.random.default_rng(0)

    def size(self, small: int, large: int) -> int:
        return large if self.is_large else small

    def length(self, small: int, large: int) -> int:
        """A size that the time should follow, and that --growth multiplies."""
        self.has_length = True
        return self.stretch * self.size(small, large)

    @property
    def matrix(self) -> tuple[int, int]:
        """About a thousand elements, or a quarter of a million."""
        return self.size(15, 500), self.size(67, 520)

    @property
    def image(self) -> tuple[int, int, int, int]:
        return 1, self.size(6, 48), self.size(14, 70), self.size(12, 74)

    def between(self, low: float, high: float, *shape: int, dtype: Any = None) -> Array:
        """Without a shape, return a matrix."""
        return self.random.uniform(low, high, shape or self.matrix).astype(dtype or self.dtype)

    def x(self, *shape: int) -> Array:
        """Return usual values of the type."""
        if self.dtype == bool:
            return self.mask(*shape)
        if self.dtype.kind == "f":
            return self.between(-3, 3, *shape)
        return self.between(0 if self.dtype.kind == "u" else -100, 100, *shape)

    def positive(self, *shape: int) -> Array:
        return self.between(1, 10, *shape)

    def floats(self, *shape: int) -> Array:
        return self.between(-3, 3, *shape, dtype=np.float32)

    def mask(self, *shape: int) -> Array:
        return np.asarray(self.random.random(shape or self.matrix) < 0.5)

    def indices(self, limit: int, *shape: int) -> Array:
        return self.random.integers(0, limit, shape)

    def distinct(self, limit: int, count: int) -> Array:
        """Return indices that differ, since a scatter to one place twice has no defined result."""
        return self.random.permutation(limit)[:count]

    def weights(self, *shape: int, dtype: Any = None) -> Constant:
        if np.dtype(dtype or self.dtype).kind == "f":
            return Constant(self.between(-0.1, 0.1, *shape, dtype=dtype))
        # Within 7 bits, so that the peer's sums of pairs do not saturate on AVX2.
        return Constant(self.between(0 if np.dtype(dtype or self.dtype).kind == "u" else -63, 63, *shape, dtype=dtype))

    def scalar(self, value: float, dtype: Any = None) -> Constant:
        return Constant(np.array(value, dtype or self.dtype))


@dataclass(frozen=True)
class Case:
    """The name is an operator's, and may have a variant after a slash."""

    name: str
    types: str  # with spaces between them
    make: Callable[[Operands], Node]
    tolerance: float = 1e-3  # infinite for random numbers
