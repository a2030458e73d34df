"""A model with each element-wise function and each operator that is not a product, for bench/run phones."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from cases import noise
from onnx import TensorProto, helper, numpy_helper

NAME = "operators"
ML = "ai.onnx.ml"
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

    def add_several(self, outputs: int, operator: str, *inputs: str, **attributes: Any) -> None:
        """Add a node with several outputs, of which only the first becomes one of the model's."""
        name = self.add(operator, *inputs, **attributes)
        self.nodes[-1].output.extend(f"{name}_{i}" for i in range(1, outputs))

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, self.constant(np.array(shape)))

    def model(self) -> onnx.ModelProto:
        """Return the model whose outputs are the values that no node reads."""
        read = {name for node in self.nodes for name in node.input}
        names = sorted(name for name in read if name[:1] in TYPES)
        inputs = [helper.make_tensor_value_info(name, TYPES[name[0]], SHAPE) for name in names]
        outputs = [onnx.ValueInfoProto(name=node.output[0]) for node in self.nodes if node.output[0] not in read]
        graph = helper.make_graph(self.nodes, NAME, inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(ML, 3)])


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
    planes, channels = g.add("Transpose", "f0", perm=[0, 3, 1, 2]), g.constant(noise(SHAPE[-1]))
    g.add("Gelu", g.add("InstanceNormalization", planes, channels, channels))
    g.add_several(3, "DynamicQuantizeLinear", "f0")
    g.add("GatherElements", "f0", "l0", axis=1)
    g.add("Resize", "f0", "", g.constant(np.array([1, 1, 2, 2], np.float32)), mode="linear")

    left, right = (g.add("Cast", name, to=TensorProto.INT8) for name in ("i0", "i1"))
    g.add("MatMulInteger", left, g.add("Transpose", right, perm=[0, 1, 3, 2]))


def add_cells(g: Graph) -> None:
    size = 8
    x = g.reshape("f0", -1, 2, SHAPE[-1])
    for operator, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        weights = g.constant(noise(1, gates * size, SHAPE[-1])), g.constant(noise(1, gates * size, size))
        g.add(operator, x, *weights, hidden_size=size)
        if operator == "GRU":
            g.add(operator, x, *weights, hidden_size=size, linear_before_reset=1)
    g.add("LSTM", x, *weights, "", "", "", "", g.constant(noise(1, 3 * size)), hidden_size=size)


def add_indexing(g: Graph) -> None:
    for kind in "fl":
        g.add_several(2, "TopK", f"{kind}0", g.constant(np.array([5])))
        for reduction in ("none", "mul", "max"):
            g.add("ScatterElements", f"{kind}0", "i0", f"{kind}1", reduction=reduction)

    g.add_several(2, "MaxPool", "f0", kernel_shape=[3, 3])
    g.add("Neg", g.nodes[-1].output[1])
    g.add("AveragePool", g.reshape("f0", 2, 8, 3, 4, 4, 4), kernel_shape=[2] * 4)
    g.add("Conv", g.reshape("f0", 2, 8, 3, 4, 4, 4), g.constant(noise(4, 8, 2, 2, 2, 2)))
    g.add("MatMul", "l0", g.add("Transpose", "l1", perm=[0, 1, 3, 2]))


def add_sampling(g: Graph) -> None:
    grid = g.reshape("f1", 2, -1, 4, 2)
    for mode, border in (("nearest", "border"), ("linear", "zeros"), ("cubic", "reflection")):
        g.add("GridSample", "f0", grid, mode=mode, padding_mode=border)
    for mode in ("avg", "max"):
        g.add("RoiAlign", "f0", g.constant(noise(3, 4)), g.constant(np.array([0, 1, 1])), mode=mode)
    g.add("MaxRoiPool", "f0", g.constant(np.zeros((3, 5), np.float32)), pooled_shape=[2, 2])
    g.add("DFT", g.reshape("f0", 2, -1, 2))


def add_classical(g: Graph) -> None:
    rows = g.reshape("f0", -1, SHAPE[-1])
    g.add("Det", g.reshape("f0", -1, 4, 4))
    g.add("LabelEncoder", "f0", domain=ML, keys_floats=[0.5, 2.5], values_int64s=[3, 4])
    nodes = {"nodeids": [0, 1, 2], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0], "values": [0.0] * 3}
    nodes |= {"treeids": [0] * 3, "featureids": [0] * 3}
    votes = {"nodeids": [1, 2], "treeids": [0, 0], "ids": [0, 0], "weights": [1.0, 2.0]}
    tree = {f"nodes_{name}": v for name, v in nodes.items()} | {f"target_{name}": v for name, v in votes.items()}
    g.add("TreeEnsembleRegressor", rows, domain=ML, n_targets=1, nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"], **tree)

    counts = {"ngram_counts": [0, 0], "ngram_indexes": [0, 1], "pool_int64s": [1, 2, 3, 4], "mode": "TF"}
    tokens = g.reshape("l0", 2, -1)
    g.add("TfIdfVectorizer", tokens, min_gram_length=2, max_gram_length=2, max_skip_count=1, **counts)


def save(folder: Path) -> Path:
    g = Graph()
    add_functions(g)
    add_chains(g)
    add_operators(g)
    add_cells(g)
    add_indexing(g)
    add_sampling(g)
    add_classical(g)

    path = folder / f"{NAME}.onnx"
    onnx.save(g.model(), path)
    return path
