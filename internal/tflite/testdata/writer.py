"""Writes small TFLite models, and records what LiteRT makes of them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

Array = NDArray[Any]
ARRAYS: dict[str, Array] = {}
COUNTS: Counter[str] = Counter()


@dataclass(frozen=True)
class Tensor:
    """An input or a constant. For an output, only the type and the quantisation count."""

    data: Array
    scale: Any = None
    zero: Any = 0
    axis: int = 0
    constant: bool = False
    varying: tuple[int, ...] = ()  # the axes whose sizes the file leaves open
    fields: dict[str, Any] = field(default_factory=dict)  # of the schema, in place of what the data says
    blocks: "Blocks | None" = None


@dataclass(frozen=True)
class Blocks:
    """A block-wise quantisation. A number for the sides is the first form, whose blocks lie along the last axis."""

    sides: int | tuple[int, ...]
    scales: Tensor
    zeros: Tensor | None = None


@dataclass(frozen=True)
class Operator:
    kind: str
    inputs: "list[Tensor | Operator | None]"
    outputs: list[Tensor]
    options: Any = None  # a table, or a custom operator's bytes
    graphs: "tuple[Graph, ...]" = ()  # that it calls; a model has at most one such operator


@dataclass(frozen=True)
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor | Operator]


def options(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        getattr(made, name)
        setattr(made, name, value)
    return made


class Writer:
    """Adds a graph to a model, or to a new one."""

    def __init__(self, model: Any = None) -> None:
        self.model, self.graph = model or schema.ModelT(), schema.SubGraphT()
        if not model:
            self.model.version, self.model.subgraphs = 3, []
            self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.model.subgraphs.append(self.graph)
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.inputs: dict[str, Array] = {}
        self.places: dict[int, int] = {}

    def declare(self, t: Tensor) -> int:
        entry = schema.TensorT()
        entry.shape = list(t.data.shape)
        entry.type = getattr(schema.TensorType, t.data.dtype.name.upper())
        if t.varying:
            entry.shapeSignature = [-1 if i in t.varying else d for i, d in enumerate(entry.shape)]
        if t.scale is not None:
            q = entry.quantization = schema.QuantizationParametersT()
            q.scale, q.quantizedDimension = np.ravel(t.scale).astype(np.float32), t.axis
            q.zeroPoint = np.full(len(q.scale), t.zero, np.int64)
        if t.blocks:
            q = entry.quantization = schema.QuantizationParametersT()
            q.detailsType, q.details = schema.QuantizationDetails.BlockwiseQuantization, schema.BlockwiseQuantizationT()
            q.details.scales, q.details.zeroPoints = self.operand(t.blocks.scales), self.operand(t.blocks.zeros)
            setattr(q.details, "blockSize" if isinstance(t.blocks.sides, int) else "blockShape", t.blocks.sides)
        if t.constant:
            entry.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(t.data.tobytes(), np.uint8)
        entry.name = f"t{len(self.graph.tensors)}"
        for name, value in t.fields.items():
            setattr(entry, name, value)
        self.graph.tensors.append(entry)
        return len(self.graph.tensors) - 1

    def operand(self, x: Tensor | Operator | None) -> int:
        if x is None:
            return -1
        if id(x) not in self.places:
            self.places[id(x)] = self.apply(x)[0] if isinstance(x, Operator) else self.declare(x)
            if isinstance(x, Tensor) and not x.constant and "isVariable" not in x.fields:
                self.graph.inputs.append(self.places[id(x)])
                self.inputs[self.graph.tensors[-1].name] = x.data
        return self.places[id(x)]

    def apply(self, operator: Operator) -> list[int]:
        for graph in operator.graphs:
            inner = Writer(self.model)
            for x in graph.inputs:
                inner.operand(x)
            inner.graph.outputs = [inner.operand(y) for y in graph.outputs]
        entry, code = schema.OperatorT(), schema.OperatorCodeT()
        entry.inputs = [self.operand(x) for x in operator.inputs]
        entry.outputs = [self.declare(replace(t, constant=False, varying=())) for t in operator.outputs]
        if isinstance(operator.options, bytes):
            code.builtinCode, code.customCode = schema.BuiltinOperator.CUSTOM, operator.kind
            entry.customOptions = list(operator.options)
        else:
            code.builtinCode = getattr(schema.BuiltinOperator, operator.kind)
            table = type(operator.options).__name__[:-1]
            if hasattr(schema.BuiltinOptions2, table):
                entry.builtinOptions2, entry.builtinOptions2Type = (
                    operator.options,
                    getattr(schema.BuiltinOptions2, table),
                )
            elif operator.options:
                entry.builtinOptions, entry.builtinOptionsType = operator.options, getattr(schema.BuiltinOptions, table)
        code.version = 2 if operator.kind == "BROADCAST_TO" else 1  # LiteRT has dropped its first
        code.deprecatedBuiltinCode, entry.opcodeIndex = min(code.builtinCode, 127), len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(entry)
        return list(entry.outputs)

    def file(self, *last: Operator) -> bytes:
        self.graph.outputs = [place for operator in last for place in self.apply(operator)]
        return self.pack()

    def pack(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def keep(name: str, *last: Operator) -> None:
    """Record a model that is not meant to run."""
    ARRAYS[f"{name}:file"] = np.frombuffer(Writer().file(*last), np.uint8)


def interpret(writer: Writer, file: bytes, tuned: bool) -> dict[str, Array]:
    """Return the outputs of the reference kernels, or of the tuned ones that LiteRT usually runs."""
    kernels = OpResolverType.AUTO if tuned else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=file, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], writer.inputs[port["name"]])
    interpreter.invoke()
    outputs = {}
    for place, port in zip(writer.graph.outputs, interpreter.get_output_details(), strict=True):
        empty = 0 in port["shape"]  # get_tensor refuses some of these
        outputs[f"t{place}"] = np.zeros(port["shape"], port["dtype"]) if empty else interpreter.get_tensor(place)
    return outputs


def store(name: str, arrays: dict[str, Array]) -> None:
    COUNTS[name] += 1
    ARRAYS.update({f"{name}-{COUNTS[name]}:{part}": array for part, array in arrays.items()})


def record(name: str, operator: Operator, tuned: bool = False, counted: int = 0) -> None:
    """Record a model with its inputs and outputs.

    With counted, LiteRT has written only so many rows of the other outputs for each that the last one counts.
    """
    writer = Writer()
    file = writer.file(operator)
    outputs = interpret(writer, file, tuned)
    if counted:
        *lists, count = outputs.values()
        for rows in lists:
            rows[:, counted * int(count[0]) :] = 0
    store(name, {"model": np.frombuffer(file, np.uint8)} | writer.inputs | outputs)


def record_file(name: str, writer: Writer, file: bytes, tuned: bool = False) -> None:
    """Record a model that has several last operators, or that was changed after they were written."""
    store(name, {"model": np.frombuffer(file, np.uint8)} | writer.inputs | interpret(writer, file, tuned))


def reject(cause: str, operator: Operator) -> None:
    """Record a model with inputs for which LiteRT fails, and the words that anylane's error must hold."""
    writer = Writer()
    file = writer.file(operator)
    try:
        interpret(writer, file, tuned=False)
    except RuntimeError:
        parts = {"rejected": np.frombuffer(file, np.uint8), "cause": np.frombuffer(cause.encode(), np.uint8)}
        store(f"rejected-{operator.kind}", parts | writer.inputs)
    else:
        raise ValueError(f"LiteRT runs the {operator.kind} that should fail with {cause!r}")
