"""Writes state.npz.gz: small models with variables, and LiteRT's answers over consecutive runs.

Needs numpy and ai-edge-litert. Run it from anywhere, and commit the result.
"""

import gzip
import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from writer import Array, Operator, Tensor, Writer, options

RUNS = 5
RNG = np.random.default_rng(7)
ARRAYS: dict[str, Array] = {}
HANDLE = Tensor(np.zeros((), np.int32), fields={"type": schema.TensorType.RESOURCE})
COUNT = Tensor(np.zeros((), np.int32))
ANY_SHAPE = Tensor(np.zeros((), np.float32))  # LiteRT resizes what it reads only if the file declares no dimensions
FLAG = Tensor(np.zeros((), np.bool_))


def floats(*shape: int) -> Tensor:
    return Tensor(RNG.uniform(-1, 1, shape).astype(np.float32))


def quantised(*shape: int, scale: float = 0.05, zero: int = -20) -> Tensor:
    return Tensor(RNG.integers(-127, 128, shape).astype(np.int8), scale, zero)


def const(x: Tensor) -> Tensor:
    return replace(x, constant=True)


def ints(values: Any) -> Tensor:
    return Tensor(np.array(values, np.int32), constant=True)


class Program(Writer):
    """A graph whose operators run in the order in which they are written, as those on variables must."""

    def __init__(self, outer: "Program | None" = None) -> None:
        super().__init__(outer.model if outer else None)
        self.index = len(self.model.subgraphs) - 1
        self.graph.outputs = []
        self.alive: list[Tensor | None] = []  # the writer knows tensors by their addresses

    def input(self, like: Tensor) -> Tensor:
        x = replace(like, constant=False)
        self.alive.append(x)
        self.operand(x)
        return x

    def several(self, kind: str, inputs: list[Any], like: list[Tensor], table: Any = None) -> list[Tensor]:
        results = [replace(y) for y in like]
        self.alive += inputs + results
        for y, place in zip(results, self.apply(Operator(kind, inputs, like, table)), strict=True):
            self.places[id(y)] = place
        return results

    def one(self, kind: str, inputs: list[Any], like: Tensor | None = None, table: Any = None) -> Tensor:
        return self.several(kind, inputs, [like or inputs[0]], table)[0]

    def handle(self, name: str, container: str = "") -> Tensor:
        return self.one("VAR_HANDLE", [], HANDLE, options("VarHandle", sharedName=name, container=container))

    def read(self, variable: str | Tensor, like: Tensor) -> Tensor:
        return self.one("READ_VARIABLE", [self.handle(variable) if isinstance(variable, str) else variable], like)

    def assign(self, variable: str | Tensor, y: Tensor) -> None:
        self.several("ASSIGN_VARIABLE", [self.handle(variable) if isinstance(variable, str) else variable, y], [])

    def add(self, variable: str | Tensor, x: Tensor) -> Tensor:
        total = self.one("ADD", [self.read(variable, x), x])
        self.assign(variable, total)
        return total

    def append(self, variable: str, x: Tensor, axis: int) -> Tensor:
        longer = self.one("CONCATENATION", [self.read(variable, ANY_SHAPE), x], x, options("Concatenation", axis=axis))
        self.assign(variable, longer)
        return longer

    def initialise(self, **values: Tensor) -> "Program":
        once = Program(self)
        self.several("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=once.index))
        for name, value in values.items():
            once.assign(name, const(value))
        return once

    def nested(self, like: list[Tensor], body: Callable[..., list[Tensor]]) -> int:
        inner = Program(self)
        inner.output(*body(inner, *(inner.input(x) for x in like)))
        return inner.index

    def loop(self, start: list[Tensor], condition: Callable[..., Any], body: Callable[..., Any]) -> list[Tensor]:
        graphs = {"condSubgraphIndex": self.nested(start, condition), "bodySubgraphIndex": self.nested(start, body)}
        return self.several("WHILE", start, start, options("While", **graphs))

    def branch(self, inputs: list[Tensor], like: list[Tensor], *branches: Callable[..., Any]) -> list[Tensor]:
        then, otherwise = (self.nested(inputs[1:], body) for body in branches)
        return self.several("IF", inputs, like, options("If", thenSubgraphIndex=then, elseSubgraphIndex=otherwise))

    def output(self, *results: Tensor) -> None:
        self.graph.outputs += [self.operand(y) for y in results]

    def finish(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def record(build: Callable[[Program], None]) -> None:
    """Record a model's answers. Integers count up from run to run, a flag alternates, and the rest is noise."""
    p = Program()
    build(p)
    name, file = build.__name__, p.finish()
    ARRAYS[f"{name}:model"] = np.frombuffer(file, np.uint8)
    interpreter = Interpreter(model_content=file, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for run in range(RUNS):
        for port in interpreter.get_input_details():
            choices = {"float32": floats, "int8": quantised}
            make = choices.get(np.dtype(port["dtype"]).name)
            count = run % 2 if port["dtype"] == np.bool_ else run
            x = make(*port["shape"]).data if make else np.full(port["shape"], count, port["dtype"])
            interpreter.set_tensor(port["index"], x)
            ARRAYS[f"{name}:inputs:{run}/{port['name']}"] = x
        interpreter.invoke()
        for port in interpreter.get_output_details():
            ARRAYS[f"{name}:expected:{run}/{port['name']}"] = interpreter.get_tensor(port["index"])


def keep(build: Callable[[Program], None]) -> None:
    """Record a model that anylane refuses."""
    p = Program()
    build(p)
    ARRAYS[f"{build.__name__}:refused"] = np.frombuffer(p.finish(), np.uint8)


def count_down(p: Program, turns: Tensor, *_: Tensor) -> list[Tensor]:
    return [p.one("GREATER", [turns, ints(0)], FLAG)]


def less_one(p: Program, turns: Tensor) -> Tensor:
    return p.one("SUB", [turns, ints(1)])


@record
def two_sums(p: Program) -> None:
    """Each output has a variable of its own, and the two differ only in their containers."""
    x = p.input(floats(2, 3))
    once = p.initialise(sum=floats(2, 3))
    once.assign(once.handle("sum", "other"), const(floats(2, 3)))
    p.add("sum", x)
    p.output(p.read("sum", x), p.add(p.handle("sum", "other"), p.one("MUL", [x, x])))


@record
def counter(p: Program) -> None:
    p.initialise(total=Tensor(np.array([100], np.float32)))
    p.output(p.add("total", p.input(floats(1))))


@record
def lookup(p: Program) -> None:
    """An index past the table fails the run after the variable has been assigned."""
    x, index = p.input(floats(RUNS, 3)), p.input(COUNT)
    p.initialise(table=floats(RUNS, 3))
    p.output(p.one("GATHER", [p.add("table", x), index], floats(3), options("Gather")))


@record
def moves(p: Program) -> None:
    """Variables take each other's values, an input and a constant, with no arithmetic."""
    x = p.input(floats(4))
    p.initialise(a=floats(4), b=floats(4), last=floats(4), started=floats(4), unread=floats(4))
    a, b, last, started = (p.read(name, x) for name in ("a", "b", "last", "started"))
    for name, value in {"a": b, "b": a, "last": x, "started": const(floats(4)), "unread": x}.items():
        p.assign(name, value)
    p.output(a, last, started)


@record
def delay(p: Program) -> None:
    """The first output depends on the variable newer only by way of an earlier run."""
    x = p.input(floats(4))
    p.initialise(newer=floats(4), older=floats(4), apart=floats(4))
    p.output(p.one("NEG", [p.read("older", x)]), p.add("apart", x))
    p.assign("older", p.read("newer", x))
    p.assign("newer", x)


def streaming(p: Program, x: Tensor, name: str, frames: int) -> Tensor:
    """Return x after so many earlier frames, which a variable keeps."""
    _, new, _, channels = x.data.shape
    state, joined = (replace(x, data=np.zeros((1, n, 1, channels), x.data.dtype)) for n in (frames, frames + new))
    joined = p.one("CONCATENATION", [p.read(name, state), x], joined, options("Concatenation", axis=1))
    table = options("StridedSlice", beginMask=13, endMask=15)
    p.assign(
        name, p.one("STRIDED_SLICE", [joined, ints([0, -frames, 0, 0]), ints([0] * 4), ints([1] * 4)], state, table)
    )
    return joined


def convolution(p: Program, kind: str, x: Tensor, weights: Tensor, y: Tensor) -> Tensor:
    channels = y.data.shape[-1]
    bias = Tensor(np.array(RNG.integers(-500, 500, channels), np.int32), x.scale * weights.scale, constant=True)
    fields = {"padding": schema.Padding.VALID, "strideH": 1, "strideW": 1}
    table = (
        options("Conv2D", **fields) if kind == "CONV_2D" else options("DepthwiseConv2D", depthMultiplier=1, **fields)
    )
    return p.one(kind, [x, const(weights), bias], y, table)


@record
def wake_word(p: Program) -> None:
    """Streaming int8 convolutions, whose variables are also an output."""
    x = p.input(quantised(1, 3, 1, 11))
    hidden = quantised(1, 1, 1, 19, scale=0.2, zero=5)
    p.initialise(first=quantised(1, 2, 1, 11), second=replace(hidden, data=quantised(1, 3, 1, 19).data))
    y = convolution(p, "CONV_2D", streaming(p, x, "first", 2), quantised(19, 5, 1, 11, scale=0.003, zero=0), hidden)
    y = convolution(
        p, "DEPTHWISE_CONV_2D", streaming(p, y, "second", 3), quantised(1, 4, 1, 19, scale=0.002, zero=0), hidden
    )
    p.output(
        y, p.read("first", quantised(1, 2, 1, 11)), p.read("second", replace(hidden, data=quantised(1, 3, 1, 19).data))
    )


@record
def only_read(p: Program) -> None:
    """The order of a transpose must be a constant. Its handle is passed to a loop, which could assign it."""
    x = p.input(floats(3, 3))
    order = ints([1, 0])
    p.initialise(order=order, weights=floats(3, 3))

    def body(q: Program, turns: Tensor, handle: Tensor, y: Tensor) -> list[Tensor]:
        turned = q.one("TRANSPOSE", [y, q.read(handle, order)])
        return [less_one(q, turns), handle, q.one("MUL", [turned, q.read("weights", y)])]

    p.output(p.loop([ints(3), p.handle("order"), x], count_down, body)[2])


@record
def local(p: Program) -> None:
    """A variable without an initial value, which both branches assign, is no state."""
    flag, x = p.input(FLAG), p.input(floats(3))

    def assigning(kind: str) -> Callable[..., list[Tensor]]:
        def body(q: Program, y: Tensor) -> list[Tensor]:
            q.assign("local", q.one(kind, [y]))
            return [q.one("ABS", [y])]

        return body

    p.output(*p.branch([flag, x], [x], assigning("NEG"), assigning("EXP")), p.read("local", x))


@record
def computed_start(p: Program) -> None:
    """Initial values that are larger than their operands, dequantised, and read back."""
    x = p.input(floats(4))
    once, wide = p.initialise(), floats(300, 300, 4)
    once.assign("wide", once.one("FILL", [ints(wide.data.shape), const(floats())], wide))
    once.assign("sum", once.one("DEQUANTIZE", [const(quantised(4))], x))
    once.add("sum", const(floats(4)))
    grown = p.one("ADD", [p.read("wide", wide), x])
    p.assign("wide", grown)
    p.output(p.add("sum", x), p.one("REDUCE_MAX", [grown, ints([0, 1])], x, options("Reducer")))


@record
def in_loop(p: Program) -> None:
    """A body makes a handle and is passed one, and the condition counts its own calls. The first run has no turn."""
    turns, x = p.input(COUNT), p.input(floats(3))
    p.initialise(made=floats(3), passed=floats(3), step=floats(3), calls=COUNT)
    p.add("step", x)

    def condition(q: Program, left: Tensor, *_: Tensor) -> list[Tensor]:
        q.add("calls", ints(1))
        return count_down(q, left)

    def body(q: Program, left: Tensor, handle: Tensor) -> list[Tensor]:
        q.add(handle, q.add("made", q.read("step", x)))
        return [less_one(q, left), handle]

    _, passed = p.loop([turns, p.handle("passed")], condition, body)
    p.output(p.read("made", x), p.read(passed, x), p.read("calls", COUNT))


@record
def one_turn(p: Program) -> None:
    """A recurrent layer that takes a frame at a time, whose loop needs no control flow."""
    x = p.input(floats(3))
    p.initialise(outside=floats(3), inside=floats(3))

    def body(q: Program, left: Tensor, state: Tensor, frame: Tensor) -> list[Tensor]:
        return [less_one(q, left), q.one("TANH", [q.one("ADD", [state, q.add("inside", frame)])]), frame]

    _, state, _ = p.loop([ints(1), p.read("outside", x), x], count_down, body)
    p.assign("outside", state)
    p.output(state)


@record
def in_branch(p: Program) -> None:
    """Each branch assigns another variable, one of them in a loop."""
    flag, x = p.input(FLAG), p.input(floats(3))
    p.initialise(odd=floats(3), even=floats(3))

    def body(q: Program, left: Tensor, y: Tensor) -> list[Tensor]:
        q.add("even", y)
        return [less_one(q, left), y]

    def odd(q: Program, handle: Tensor, y: Tensor) -> list[Tensor]:
        return [q.one("MUL", [q.add(handle, y), q.read("even", y)])]

    def even(q: Program, _: Tensor, y: Tensor) -> list[Tensor]:
        return [q.one("NEG", [q.loop([ints(2), y], count_down, body)[1]])]

    p.output(*p.branch([flag, p.handle("odd"), x], [x], odd, even), p.read("odd", x), p.read("even", x))


@record
def growing(p: Program) -> None:
    """One variable grows as a KV cache does, and another follows it a run later."""
    x = p.input(floats(1, 2, 1, 8))
    p.initialise(keys=floats(1, 2, 1, 8), earlier=floats(1, 2, 1, 8))
    p.output(p.one("NEG", [p.read("earlier", ANY_SHAPE)]))
    p.assign("earlier", p.read("keys", ANY_SHAPE))
    p.output(p.one("SUM", [p.append("keys", x, 2), ints([2])], floats(1, 2, 8), options("Reducer")))


@record
def growing_in_loop(p: Program) -> None:
    turns, x = p.input(COUNT), p.input(floats(1, 3))
    p.initialise(rows=floats(1, 3))

    def body(q: Program, left: Tensor, y: Tensor) -> list[Tensor]:
        q.append("rows", y, 0)
        return [less_one(q, left), y]

    p.loop([turns, x], count_down, body)
    p.output(p.one("NEG", [p.read("rows", ANY_SHAPE)]))


@record
def lists(p: Program) -> None:
    """A loop reads a row in each turn, and writes it to lists in the ways that converters do."""
    x, turns = p.input(floats(RUNS, 2, 3)), p.input(COUNT)
    row, vector = floats(2, 3), Tensor(np.zeros(3, np.int32))

    def triple(q: Program, *parts: Tensor) -> Tensor:
        return q.one("PACK", list(parts), vector, options("Pack", valuesCount=3))

    def body(q: Program, left: Tensor, x: Tensor, joined: Tensor, first: Tensor, inner: Tensor) -> list[Tensor]:
        at, zero, rest = less_one(q, left), ints(0), ints(-1)
        bounds = [triple(q, at, zero, zero), triple(q, left, zero, zero), ints([1, 1, 1])]
        masks = options("StridedSlice", beginMask=6, endMask=6, shrinkAxisMask=1)
        y = q.one("TANH", [q.one("STRIDED_SLICE", [x, *bounds], row, masks)])
        piece = q.one("EXPAND_DIMS", [y, zero], floats(1, 2, 3))
        head = q.one("SLICE", [joined, ints([0, 0, 0]), triple(q, at, rest, rest)], ANY_SHAPE)
        tail = q.one("SLICE", [joined, triple(q, left, zero, zero), ints([-1, -1, -1])], ANY_SHAPE)
        return [
            at,
            x,
            q.one("CONCATENATION", [head, piece, tail], joined, options("Concatenation")),
            q.one("DYNAMIC_UPDATE_SLICE", [first, piece, triple(q, at, zero, zero)]),
            q.one("DYNAMIC_UPDATE_SLICE", [inner, piece, triple(q, ints(1), at, zero)]),
        ]

    results = p.loop([turns, x, p.input(x), p.input(x), p.input(floats(2, 4, 3))], count_down, body)
    p.output(*results[2:])


@keep
def uninitialised(p: Program) -> None:
    p.output(p.add("sum", p.input(floats(3))))


@keep
def changing_rank(p: Program) -> None:
    p.initialise(any=floats())
    p.assign("any", p.input(floats(3)))
    p.output(p.read("any", floats(3)))


@keep
def chosen_handle(p: Program) -> None:
    p.initialise(a=floats(3), b=floats(3))
    inputs = [p.input(FLAG), p.handle("a"), p.handle("b")]
    (chosen,) = p.branch(inputs, [HANDLE], lambda _, a, b: [a], lambda _, a, b: [b])
    p.output(p.read(chosen, floats(3)))


@keep
def late_start(p: Program) -> None:
    x = p.input(floats(3))
    p.assign("sum", x)
    p.initialise(sum=floats(3))
    p.output(p.read("sum", x))


@keep
def huge_start(p: Program) -> None:
    once = p.initialise()
    once.assign("sum", once.one("FILL", [ints([1 << 14, 1 << 14]), const(floats())], floats(1, 1)))
    p.output(p.add("sum", p.input(floats(1, 1))))


def main() -> None:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **ARRAYS)
    Path(__file__).with_name("state.npz.gz").write_bytes(gzip.compress(archive.getvalue(), mtime=0))


if __name__ == "__main__":
    main()
