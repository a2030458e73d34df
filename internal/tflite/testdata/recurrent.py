"""Records LiteRT's answers for the fused recurrent operators over consecutive runs, in recurrent.npz.gz.

Each input and output is stacked along a first axis, with an entry for each run.
"""

import gzip
import io
import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from forms import DYNAMIC, FLOAT, INT8, NONE, OLD_DYNAMIC, RELU, RELU1, RELU6, RNG, TANH, UINT8, Form, const
from writer import ARRAYS, Array, Operator, Tensor, Writer, options, store

SIGN_BIT = 5
ACTIVATIONS = (NONE, RELU, RELU1, RELU6, TANH, SIGN_BIT)
Inputs = list[Tensor | Operator | None]


@dataclass(frozen=True)
class IntegerOperator(Operator):
    intermediates: tuple[Tensor, ...] = ()


class IntermediatesWriter(Writer):
    def apply(self, operator: Operator) -> list[int]:
        outputs = super().apply(operator)
        if isinstance(operator, IntegerOperator):
            self.graph.operators[-1].intermediates = [self.declare(t) for t in operator.intermediates]
        return outputs


def noise_like(x: Array) -> Array:
    if x.dtype == np.float32:
        return FLOAT.x(*x.shape).data
    return RNG.integers(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max + 1, x.shape).astype(x.dtype)


def record(form: Form, operator: Operator, runs: int = 3) -> None:
    writer = IntermediatesWriter()
    file = writer.file(operator)
    interpreter = Interpreter(model_content=file)
    interpreter.allocate_tensors()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    history: dict[str, list[Array]] = {port["name"]: [] for port in inputs + outputs}
    for _ in range(runs):
        for port in inputs:
            history[port["name"]].append(noise_like(writer.inputs[port["name"]]))
            interpreter.set_tensor(port["index"], history[port["name"]][-1])
        interpreter.invoke()
        for port in outputs:
            history[port["name"]].append(interpreter.get_tensor(port["index"]))
    stacked = {name: np.stack(arrays) for name, arrays in history.items()}
    store(f"{operator.kind}-{form.name}", {"model": np.frombuffer(file, np.uint8)} | stacked)


def refuse(cause: str, operator: Operator) -> None:
    """Record a model that must not load, and the words that the error must hold."""
    parts = {"refused": IntermediatesWriter().file(operator), "cause": cause.encode()}
    store(f"refused-{operator.kind}", {part: np.frombuffer(data, np.uint8) for part, data in parts.items()})


def variable(t: Tensor) -> Tensor:
    return replace(t, fields={"isVariable": True})


def symmetric(dtype: Any, reach: float, *shape: int, levels: int = 127) -> Tensor:
    """Return quantised constants of up to about a magnitude, with a scale unlike any other."""
    scale = np.float32(reach / levels * RNG.uniform(0.7, 1))
    return Tensor(RNG.integers(-levels, levels + 1, shape).astype(dtype), scale, constant=True)


def weights(form: Form, *shape: int) -> Tensor:
    reach = 1.5 / np.sqrt(shape[1]) if len(shape) == 2 else 0.5
    if form.weights == np.float32:
        return const(Tensor(FLOAT.x(*shape).data * np.float32(2 ** np.round(np.log2(reach / 2)))))
    return symmetric(form.weights, reach, *shape)


def bias(size: int, scale: Any = None) -> Tensor:
    values = FLOAT.x(size).data / 4
    return const(Tensor(values) if scale is None else Tensor(np.round(values / scale).astype(np.int32), scale))


def sequence(form: Form, batch: int, steps: int, depth: int, time_major: bool) -> Tensor:
    return form.x(steps, batch, depth) if time_major else form.x(batch, steps, depth)


@dataclass(frozen=True)
class Cell:
    """The variant of an LSTM."""

    size: int = 5
    coupled: bool = False
    peepholes: bool = False
    norms: bool = False
    projection: int = 0
    projection_bias: bool = True
    diagonal: bool = False

    @property
    def state_size(self) -> int:
        return self.projection or self.size

    def gates(self, tensors: list[Tensor], present: bool = True) -> Inputs:
        return [t if present and (i > 0 or not self.coupled) else None for i, t in enumerate(tensors)]

    def input_weights(self, form: Form, depth: int) -> Inputs:
        return self.gates([weights(form, self.size, depth) for _ in range(4)])

    def parameters(self, form: Form, depth: int) -> Inputs:
        shape = [self.size] if self.diagonal else [self.size, self.state_size]
        return [
            *self.input_weights(form, depth),
            *self.gates([weights(FLOAT if self.diagonal else form, *shape) for _ in range(4)]),
            *self.gates([weights(form, self.size) for _ in range(3)], self.peepholes),
            *self.gates([bias(self.size) for _ in range(4)]),
            weights(form, self.projection, self.size) if self.projection else None,
            bias(self.projection) if self.projection and self.projection_bias else None,
        ]

    def states(self, batch: int) -> Inputs:
        return [variable(FLOAT.x(batch, self.state_size)), variable(FLOAT.x(batch, self.size))]


def lstm_kind(x: Tensor, fields: dict[str, Any]) -> tuple[str, Any]:
    if x.data.ndim == 2:
        return "LSTM", options("LSTM", **fields)
    return "UNIDIRECTIONAL_SEQUENCE_LSTM", options("UnidirectionalSequenceLSTM", **fields)


def batch_of(x: Tensor, fields: dict[str, Any]) -> int:
    return int(x.data.shape[1 if fields.get("timeMajor") else 0])


def float_lstm(form: Form, cell: Cell, x: Tensor, **fields: Any) -> Operator:
    norms = cell.gates([weights(FLOAT, cell.size) for _ in range(4)], cell.norms)
    inputs = [x, *cell.parameters(form, x.data.shape[-1]), *cell.states(batch_of(x, fields)), *norms]
    kind, table = lstm_kind(x, {"fusedActivationFunction": TANH} | fields)
    return Operator(kind, inputs, [FLOAT.y()], table)


def integer_lstm(cell: Cell, x: Tensor, cell_bits: int = 4, **fields: Any) -> IntegerOperator:
    size, batch = cell.size, batch_of(x, fields)
    state = INT8.x(batch, cell.state_size, reach=0.9)
    hidden = INT8.x(0, reach=0.8) if cell.projection else replace(state, data=state.data[:0, 0])
    matrices = [weights(INT8, size, x.data.shape[-1]) for _ in range(4)]
    norms = [symmetric(np.int16, 1.5, size, levels=32767) for _ in range(4)]
    scales = [n.scale / 1024 if cell.norms else w.scale * x.scale for n, w in zip(norms, matrices, strict=True)]
    projection = weights(INT8, cell.state_size, size)
    inputs = [
        x,
        *cell.gates(matrices),
        *cell.gates([weights(INT8, size, cell.state_size) for _ in range(4)]),
        *cell.gates([symmetric(np.int16, 0.5, size, levels=32767) for _ in range(3)], cell.peepholes),
        *cell.gates([bias(size, scale) for scale in scales]),
        projection if cell.projection else None,
        bias(cell.state_size, projection.scale * hidden.scale) if cell.projection and cell.projection_bias else None,
        variable(state),
        variable(Tensor(np.zeros((batch, size), np.int16), 2.0 ** (cell_bits - 15))),
        *cell.gates(norms, cell.norms),
    ]
    gates = [Tensor(np.zeros(0, np.int16), RNG.uniform(2e-4, 4e-4) if cell.norms else None) for _ in range(4)]
    kind, table = lstm_kind(x, {"fusedActivationFunction": TANH} | fields)
    return IntegerOperator(kind, inputs, [state], table, intermediates=(*gates, hidden))


def float_lstms() -> None:
    variants = [
        (Cell(), {"cellClip": 10.0}),
        (Cell(coupled=True), {"cellClip": 0.3}),
        (Cell(peepholes=True, projection=3), {"projClip": 0.4}),
        (Cell(coupled=True, peepholes=True, norms=True, projection=6, projection_bias=False), {}),
        (Cell(norms=True), {}),
    ]
    for form, (i, (cell, fields)) in itertools.product((FLOAT, DYNAMIC), enumerate(variants)):
        major = i % 2 == 1
        record(form, float_lstm(form, cell, sequence(form, 2, 3, 4, major), timeMajor=major, **fields))
    for form, (cell, fields) in zip((FLOAT, DYNAMIC, OLD_DYNAMIC, FLOAT), variants, strict=False):
        record(form, float_lstm(form, cell, form.x(2, 3), **fields))
    for activation in ACTIVATIONS[1:]:  # without one, LiteRT reads a buffer that it has not written
        record(FLOAT, float_lstm(FLOAT, Cell(3), FLOAT.x(1, 3, 2), fusedActivationFunction=activation))
    for form in (FLOAT, DYNAMIC):
        record(form, float_lstm(form, Cell(diagonal=True), form.x(2, 3, 4), diagonalRecurrentTensors=True))
    # These weights are too many for constant folding to dequantise.
    record(DYNAMIC, float_lstm(DYNAMIC, Cell(41), DYNAMIC.x(1, 2, 1)))

    # The first files had no inputs for norms, and only the number of a state's elements counts.
    old = float_lstm(FLOAT, Cell(3), FLOAT.x(2, 2))
    record(FLOAT, replace(old, inputs=[*old.inputs[:18], variable(FLOAT.x(6)), variable(FLOAT.x(6))]))


def integer_lstms() -> None:
    # LiteRT's peepholes are right only where the hidden state is as long as the cell state.
    variants = [
        (Cell(9), 4, {"cellClip": 10.0}),
        (Cell(coupled=True), 0, {"cellClip": 0.3}),
        (Cell(projection=3), 3, {"projClip": 0.4}),
        (Cell(peepholes=True, norms=True, projection=5, projection_bias=False), 6, {}),
        (Cell(8, coupled=True, peepholes=True, norms=True), 1, {}),
    ]
    for i, (cell, bits, fields) in enumerate(variants):
        major = i % 2 == 1
        record(INT8, integer_lstm(cell, sequence(INT8, 2, 3, 4, major), bits, timeMajor=major, **fields), runs=12)
        record(INT8, integer_lstm(cell, INT8.x(1, 7), (bits + 2) % 7, **fields), runs=36)


def basic_lstm(form: Form, batch: int, depth: int, size: int) -> Operator:
    if form == FLOAT:
        x, hidden, cell, gates = form.x(batch, depth), form.x(batch, size), form.x(batch, size), form.y()
        parameters = [weights(form, 4 * size, depth + size), bias(4 * size)]
    else:
        x, hidden = (replace(form.x(batch, n), scale=1 / 128, zero=128) for n in (depth, size))
        cell, gates = (Tensor(np.zeros((batch, size), np.int16), 2.0**exponent) for exponent in (-11, -12))
        matrix = replace(const(form.x(4 * size, depth + size)), scale=0.008, zero=119)
        parameters = [matrix, bias(4 * size, matrix.scale / 128)]
    table = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    return Operator("LSTM", [x, variable(hidden), *parameters, variable(cell)], [hidden, cell, x, gates], table)


def bidirectional_lstm(form: Form, cells: list[Cell], auxiliary: str, major: bool, merge: bool) -> Operator:
    """The auxiliary input is "weighed" by both cells, takes the place of the "backward" input, or is left out."""
    depth = 3
    inputs: Inputs = [sequence(form, 2, 3, depth, major)]
    inputs += [t for cell in cells for t in cell.parameters(form, depth)]
    inputs += [t for cell in cells for t in cell.states(2)]
    inputs += [sequence(form, 2, 3, depth, major) if auxiliary else None]
    inputs += [t if auxiliary == "weighed" else None for cell in cells for t in cell.input_weights(form, depth)]
    fields = {"cellClip": 0.8, "projClip": 0.5, "timeMajor": major, "mergeOutputs": merge}
    table = options("BidirectionalSequenceLSTM", fusedActivationFunction=TANH, **fields)
    return Operator("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, [FLOAT.y()] * (1 if merge else 2), table)


def rnn_cell(form: Form, batch: int, depth: int, size: int) -> Inputs:
    return [weights(form, size, depth), weights(form, size, size), bias(size), variable(FLOAT.x(batch, size))]


def rnn(form: Form, x: Tensor, size: int, **fields: Any) -> Operator:
    inputs = [x, *rnn_cell(form, batch_of(x, fields), x.data.shape[-1], size)]
    kind, table = ("RNN", "RNN") if x.data.ndim == 2 else ("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN")
    return Operator(kind, inputs, [FLOAT.y()], options(table, **fields))


def bidirectional_rnn(form: Form, auxiliary: str, major: bool, merge: bool) -> Operator:
    depth, sizes = 3, (5, 4)
    inputs: Inputs = [sequence(form, 2, 3, depth, major)]
    inputs += [t for size in sizes for t in rnn_cell(form, 2, depth, size)]
    inputs += [sequence(form, 2, 3, depth, major) if auxiliary else None]
    inputs += [weights(form, size, depth) if auxiliary == "weighed" else None for size in sizes]
    table = options("BidirectionalSequenceRNN", fusedActivationFunction=TANH, timeMajor=major, mergeOutputs=merge)
    return Operator("BIDIRECTIONAL_SEQUENCE_RNN", inputs, [FLOAT.y()] * (1 if merge else 2), table)


def bidirectionals() -> None:
    plain, varied = [Cell(3), Cell(3)], [Cell(3, coupled=True, peepholes=True), Cell(3, coupled=True, projection=3)]
    for form, cells, auxiliary, major, merge in (
        (FLOAT, plain, "", True, False),
        (FLOAT, varied, "weighed", False, True),
        (FLOAT, plain, "backward", True, True),
        (DYNAMIC, plain, "weighed", False, False),
        (OLD_DYNAMIC, varied, "", True, True),
    ):
        # LiteRT misplaces the states of a batch-major LSTM whose outputs are merged.
        record(form, bidirectional_lstm(form, cells, auxiliary, major, merge and major))
        # With dynamic-range weights, LiteRT crashes on a time-major sequence.
        record(form, bidirectional_rnn(form, auxiliary, major and form == FLOAT, merge))


def rnns() -> None:
    for activation in ACTIVATIONS:
        record(FLOAT, rnn(FLOAT, FLOAT.x(2, 3), 5, fusedActivationFunction=activation))
    for form in (DYNAMIC, OLD_DYNAMIC):
        record(form, rnn(form, form.x(2, 3), 5, fusedActivationFunction=RELU))
    for form, major in itertools.product((FLOAT, DYNAMIC), (False, True)):
        record(form, rnn(form, sequence(form, 2, 3, 4, major), 5, fusedActivationFunction=TANH, timeMajor=major))


def svdf(form: Form, x: Tensor, units: int, rank: int, memory: int, activation: int, biased: bool = True) -> Operator:
    (batch, depth), filters = x.data.shape, units * rank
    state, by_age, offsets = FLOAT.x(batch, filters * memory), weights(form, filters, memory), bias(units)
    if form == INT8:
        state = Tensor(state.data.astype(np.int16), 4.1 / 512)
        by_age = symmetric(np.int16, 1 / np.sqrt(rank * memory), filters, memory, levels=512)
        offsets = bias(units, state.scale * by_age.scale)
    inputs: Inputs = [x, weights(form, filters, depth), by_age, offsets if biased else None, variable(state)]
    return Operator("SVDF", inputs, [form.y(2.5)], options("SVDF", rank=rank, fusedActivationFunction=activation))


def svdfs() -> None:
    for activation in ACTIVATIONS:
        record(FLOAT, svdf(FLOAT, FLOAT.x(2, 3), 3, 1 + activation % 2, 3, activation), runs=5)
    record(FLOAT, svdf(FLOAT, FLOAT.x(1, 3), 3, 2, 1, NONE, biased=False))
    for form in (DYNAMIC, OLD_DYNAMIC):
        record(form, svdf(form, form.x(2, 5), 3, 2, 4, RELU), runs=6)
    record(INT8, svdf(INT8, INT8.x(2, 5), 5, 1, 7, RELU), runs=24)
    record(INT8, svdf(INT8, INT8.x(1, 9), 3, 2, 4, RELU, biased=False), runs=24)


def with_input(operator: Operator, i: int, t: Tensor | None) -> Operator:
    return replace(operator, inputs=[*operator.inputs[:i], t, *operator.inputs[i + 1 :]])


def refusals() -> None:
    lstm = float_lstm(FLOAT, Cell(3, peepholes=True), FLOAT.x(1, 2, 2))
    refuse("input 3 (weights) has shape [2 2], expected [3 2]", with_input(lstm, 3, weights(FLOAT, 2, 2)))
    refuse("input 7 (recurrent weights) has shape [3], expected [3 3]", with_input(lstm, 7, weights(FLOAT, 3)))
    refuse("input 10 is missing", with_input(lstm, 10, None))
    refuse("input 19 (a state) has shape [1 4], expected [1 3]", with_input(lstm, 19, variable(FLOAT.x(1, 4))))
    refuse("the bias of a projection needs its weights", with_input(lstm, 17, bias(3)))
    refuse("input 0 has shape [2 2], expected 3 dimensions", with_input(lstm, 0, FLOAT.x(2, 2)))
    refuse("int16 activations are not supported", with_input(lstm, 0, Tensor(np.zeros((1, 2, 2), np.int16), 0.1)))

    integer = integer_lstm(Cell(2), INT8.x(1, 2))
    refuse("0 intermediate tensors, expected 5", replace(integer, intermediates=()))
    refuse("rounded to 8 bits are not supported", replace(integer, intermediates=integer.intermediates[:4] * 3))
    refuse("expected a power of 2", with_input(integer, 19, variable(Tensor(np.zeros((1, 2), np.int16), 0.001))))
    refuse("a scale for each channel", with_input(integer, 2, replace(weights(INT8, 2, 2), scale=[0.1, 0.2])))
    refuse("a ratio of its scales", with_input(integer, 2, replace(weights(INT8, 2, 2), scale=1e30)))

    step = rnn(FLOAT, FLOAT.x(1, 2), 3)
    refuse("input 3 (a bias) has shape [1], expected [3]", with_input(step, 3, bias(1)))
    refuse("the fused activation 9 is not supported", rnn(FLOAT, FLOAT.x(1, 2), 3, fusedActivationFunction=9))
    refuse("the auxiliary input", with_input(bidirectional_rnn(FLOAT, "weighed", True, True), 9, FLOAT.x(1, 2, 3)))
    refuse("input 2 (weights) has shape [7 4]", with_input(basic_lstm(FLOAT, 1, 2, 2), 2, weights(FLOAT, 7, 4)))

    filters = svdf(FLOAT, FLOAT.x(1, 2), 3, 1, 2, NONE)
    refuse("its rank is 0", replace(filters, options=options("SVDF", rank=0)))
    refuse("expected a multiple of its rank, 2", replace(filters, options=options("SVDF", rank=2)))


def main() -> None:
    for add in (float_lstms, integer_lstms, bidirectionals, rnns, svdfs, refusals):
        add()
    record(FLOAT, basic_lstm(FLOAT, 2, 3, 5))
    record(UINT8, basic_lstm(UINT8, 2, 3, 5), runs=24)
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **ARRAYS)
    Path(__file__).with_name("recurrent.npz.gz").write_bytes(gzip.compress(archive.getvalue(), mtime=0))


if __name__ == "__main__":
    main()
