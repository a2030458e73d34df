"""A model with each element-wise function and each operator that is not a product, for bench/run phones."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from cases import noise
from onnx import TensorProto, helper, numpy_helper

NAME = "operators"
SHAPE = (2, 8, 12, 16)
TYPES = {"f": TensorProto.FLOAT, "i": TensorProto.INT32, "l": TensorProto.INT64, "u": TensorProto.UINT64}

UNARY = (
    *("Neg", "Sign", "Round", "Sqrt", "Reciprocal", "Exp", "Log", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan"),
    *("Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Sigmoid", "Softplus", "Gelu", "HardSwish", "Elu", "Mish"),
)
CHAINS = (("Gelu",) * 9, ("Tanh", "Sin", "Erf", "Asinh", "Log", "Exp", "Atan"), ("Tan",))
REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceProd")


class Graph:
    """A graph with up to two inputs of each type, such as f0 and f1."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, array: np.ndarray) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def model(self) -> onnx.ModelProto:
        """Return the model whose outputs are the values that no node reads."""
        read = {name for node in self.nodes for name in node.input}
        names = sorted(name for name in read if name[:1] in TYPES)
        inputs = [helper.make_tensor_value_info(name, TYPES[name[0]], SHAPE) for name in names]
        outputs = [onnx.ValueInfoProto(name=node.output[0]) for node in self.nodes if node.output[0] not in read]
        graph = helper.make_graph(self.nodes, NAME, inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


def add_functions(g: Graph) -> None:
    for operator in UNARY:
        g.add(operator, "f0")
    g.add("Gelu", "f0", approximate="tanh")
    g.add("Mod", "f0", "f1", fmod=1)

    for kind in "fil":
        for operator in ("Mul", "Div", "Pow", "Max"):
            g.add(operator, f"{kind}0", f"{kind}1")
    for kind in "il":
        g.add("Mod", f"{kind}0", f"{kind}1")
        g.add("Mod", f"{kind}0", f"{kind}1", fmod=1)
    g.add("Div", "u0", "u1")
    g.add("BitShift", "u0", "u1", direction="LEFT")

    for kind in "ilu":
        g.add("Cast", "f0", to=TYPES[kind])
        g.add("Cast", f"{kind}0", to=TensorProto.FLOAT)
    g.add("QuantizeLinear", "f0", g.constant(np.array(0.3, np.float32)), g.constant(np.array(3, np.uint8)))


def add_chains(g: Graph) -> None:
    """Add long formulas, alone and after convolutions that store quads and single elements."""
    for chain, filters in product(CHAINS, (0, 16, 15)):
        value = "f1"
        if filters:
            value = g.add("Conv", value, g.constant(noise(filters, SHAPE[1], 3, 3)), pads=[1] * 4)
        for operator in chain:
            value = g.add(operator, value)

    # As many operands in memory as a formula may have.
    for value in ("f0", g.add("Conv", "f0", g.constant(noise(SHAPE[1], SHAPE[1], 1, 1)))):
        for operator in ("Add", "Mul", "Div", "Sub", "Div", "Max", "Div"):
            value = g.add(operator, value, g.constant(noise(*SHAPE)))
        g.add("Sigmoid", value)


def add_operators(g: Graph) -> None:
    second = g.constant(np.array([1]))
    for operator in REDUCTIONS:
        g.add(operator, "f0", second)
        g.add(operator, "l0", second)
    g.add("ReduceMean", "i0", second)
    for kind in "fl":
        g.add("ArgMax", f"{kind}0", axis=1)
        g.add("CumSum", f"{kind}0", g.constant(np.array(1)))

    g.add("Softmax", "f0")
    g.add("LogSoftmax", "f0")
    g.add("LayerNormalization", "f0", g.constant(noise(SHAPE[-1])), g.constant(noise(SHAPE[-1])))
    g.add("GatherElements", "f0", "l0", axis=1)
    g.add("Resize", "f0", "", g.constant(np.array([1, 1, 2, 2], np.float32)), mode="linear")

    left, right = (g.add("Cast", name, to=TensorProto.INT8) for name in ("i0", "i1"))
    g.add("MatMulInteger", left, g.add("Transpose", right, perm=[0, 1, 3, 2]))


def save(folder: Path) -> Path:
    g = Graph()
    add_functions(g)
    add_chains(g)
    add_operators(g)

    path = folder / f"{NAME}.onnx"
    onnx.save(g.model(), path)
    return path
