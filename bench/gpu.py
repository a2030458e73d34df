"""Times anylane on an NVIDIA card beside CLBlast and PyTorch, and checks every result against PyTorch's."""

import argparse
import copy
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from pathlib import Path
from statistics import median

import clblast
import export
import numpy as np
import torch
import transformers
from agreement import HALF_TOLERANCE, Arrays, Disagreement, compare
from export import Network, Positional
from folders import WORK
from ours import Anylane, Driver, Refusal

# Rounding the operands to halves or to TF32 errs by 3e-4, so f32 must do far better.
TOLERANCES = {"f32": 1e-4, "mixed": HALF_TOLERANCE}
TYPES = {"f32": torch.float32, "mixed": torch.float16}
RUNS = 10  # in a turn that is timed on the device


def product(m: int, n: int, k: int) -> Network:
    inputs: dict[str, tuple[torch.Tensor, list[str]]] = {"a": (torch.randn(m, k), []), "b": (torch.randn(k, n), [])}
    return Network(torch.nn.Identity(), lambda _, a, b: a @ b, inputs, ["c"])


def series(side: int, length: int) -> Network:
    """Products in a row, so that the device never waits for a launch. The right operand keeps the size of a row."""
    inputs: dict[str, tuple[torch.Tensor, list[str]]] = {
        "a": (torch.randn(side, side), []),
        "b": (torch.linalg.qr(torch.randn(side, side))[0].contiguous(), []),
    }
    return Network(torch.nn.Identity(), lambda _, a, b: reduce(torch.matmul, [b] * length, a), inputs, ["c"])


def classifier(architecture: str, batch: int) -> Network:
    network = export.untrained(architecture)
    # Without training, a deep stack of branches magnifies any rounding many times. Training makes the branches small.
    for name, layer in network.model.named_modules():
        if name.endswith("bn3"):
            layer.weight.fill_(0.2)
    network.model(torch.randn(4, 3, 224, 224))
    return replace(network, inputs={"x": (torch.randn(batch, 3, 224, 224), [])})


def minilm(batch: int, length: int) -> Network:
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    model = transformers.BertModel(transformers.BertConfig.from_dict(sizes), add_pooling_layer=False)
    mask = (torch.arange(length) < torch.randint(length // 2, length, (batch, 1))).long()

    def call(model: torch.nn.Module, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        # Given a mask of two axes, the library would look at it on the host, which a CUDA graph cannot.
        hidden = (1 - mask[:, None, None, :].to(next(model.parameters()).dtype)) * -1e4
        return torch.as_tensor(model(tokens, hidden).last_hidden_state)

    tokens = torch.randint(model.config.vocab_size, (batch, length))
    return Network(model, call, {"input_ids": (tokens, []), "attention_mask": (mask, [])}, ["last_hidden_state"])


PRODUCTS = {
    f"gemm-{m}x{n}x{k}": (m, n, k)
    for m, n, k in [(256, 256, 256), (1024, 1024, 1024), (1000, 1001, 1003), (4096, 4096, 4096), (1, 4096, 4096)]
}
SERIES = {"gemm-256-series": 200}  # the products in a run, for each of which the time is given
CASES: dict[str, Callable[[], Network]] = {
    **{name: partial(product, *sizes) for name, sizes in PRODUCTS.items()},
    "gemm-256-series": partial(series, 256, SERIES["gemm-256-series"]),
    "resnet50-1": partial(classifier, "resnet50", 1),
    "resnet50-32": partial(classifier, "resnet50", 32),
    "mobilenet-v2-1": partial(classifier, "mobilenet_v2", 1),
    "minilm-1x128": partial(minilm, 1, 128),
    "minilm-32x128": partial(minilm, 32, 128),
}


@dataclass
class Case:
    name: str
    network: Network
    path: Path
    inputs: Arrays
    ours: dict[str, Anylane] = field(default_factory=dict)


def make(name: str) -> Case:
    torch.manual_seed(0)
    network, path = CASES[name](), WORK / "gpu" / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    export.export(lambda: network, False, path)
    return Case(name, network, path, {port: x.numpy() for port, (x, _) in network.inputs.items()})


class PyTorch:
    """A network as a CUDA graph, with its inputs on the card already."""

    def __init__(self, network: Network, dtype: torch.dtype, runs: int) -> None:
        # Tensor cores want the channels last, and float32 is faster without.
        layout = torch.channels_last if dtype == torch.float16 else torch.contiguous_format
        self.model = copy.deepcopy(Positional(network)).eval().cuda().to(dtype)
        self.inputs = [x.cuda().to(dtype) if x.is_floating_point() else x.cuda() for x, _ in network.inputs.values()]
        for x in [*self.model.parameters(), *self.inputs]:
            x.data = x.contiguous(memory_format=layout) if x.dim() == 4 else x
        self.output, self.runs = self.model(*self.inputs).float().cpu().numpy(), runs
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            for _ in range(runs):
                self.model(*self.inputs)

    def time(self) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        self.graph.replay()
        start.record()
        self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / self.runs


@cache
def blast(device: str) -> clblast.Product:
    """Return a product that keeps the device busy for some milliseconds."""
    square = np.ones((4096, 4096), np.float32)
    return clblast.Product(clblast.CLBlast(device), square, square)


def device_time(ours: Anylane) -> float:
    return 1e-9 * median(sum(float(step["Duration"]) for step in steps) for steps in ours.device_times(RUNS))


def host_time(ours: Anylane) -> float:
    return median(ours.time(0.1))


LINE = "{:<20} {:<6} {:>10} {:>8} {:>10} {:>6} {:>10} {:>6} {:>7}"


def measure(case: Case, precision: str, got: Arrays, want: Arrays, theirs: PyTorch, rounds: int) -> str:
    ours, sizes = case.ours[precision], PRODUCTS.get(case.name)
    error = compare(got, want, tolerance=TOLERANCES[precision])
    turns: list[Callable[[], float]] = [partial(device_time if sizes else host_time, ours), theirs.time]
    if length := SERIES.get(case.name):
        turns = [lambda: host_time(ours) / length, lambda: theirs.time() / length]
    if (sizes or length) and precision == "f32":
        busy = blast(ours.device)
        other = clblast.Product(busy.on, case.inputs["a"], case.inputs["b"])
        compare({"c": other.run()}, {"c": case.inputs["a"] @ case.inputs["b"]}, tolerance=TOLERANCES[precision])
        turns.append(partial(other.time, length or RUNS, busy))
    times = [median(each) for each in zip(*([turn() for turn in turns] for _ in range(rounds)), strict=True)]
    rate = f"{2e-12 * np.prod(sizes, dtype=float) / times[0]:.1f}" if sizes else ""
    peers = [text for t in times[1:] for text in (f"{1e3 * t:.4g}", f"{t / times[0]:.2f}")] + ["", ""]
    return LINE.format(case.name, precision, f"{1e3 * times[0]:.4g}", rate, *peers[:4], f"{error:.0e}")


def print_profile(ours: Anylane) -> None:
    times: Counter[str] = Counter()
    steps = ours.device_times(3)[-1]
    for step in steps:
        times[step["Kernel"]] += step["Duration"]
    for kernel, nanoseconds in times.most_common():
        print(f"    {nanoseconds / 1e3:8.1f} µs in {sum(step['Kernel'] == kernel for step in steps):3} of {kernel}")


def first_result(driver: Driver, case: Case) -> float:
    start = time.perf_counter()
    with driver.load(case.path) as ours:
        ours.run(case.inputs)
        return time.perf_counter() - start


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run gpu", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each engine (default: 3)")
    parser.add_argument("--profile", action="store_true", help="list the device's time in each of anylane's kernels")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"no case is called {', '.join(unknown)}; there are {', '.join(CASES)}")
    if options.rounds <= 0:
        parser.error("--rounds must be above zero")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no NVIDIA card")
    return options


def main() -> int:
    options = arguments()
    warnings.simplefilter("ignore")  # tracing warns of every test of a size
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    drivers, failures = {precision: Driver("gpu", precision, strict=True) for precision in TYPES}, 0
    with ExitStack() as processes, ThreadPoolExecutor() as pool:

        def start(case: Case, precision: str) -> Arrays:
            case.ours[precision] = processes.enter_context(drivers[precision].load(case.path))
            return case.ours[precision].run(case.inputs)

        # The processes build their programs side by side, and nothing is timed until all have.
        started = [(c, {p: pool.submit(start, c, p) for p in TYPES}) for c in map(make, options.cases or CASES)]
        pool.shutdown()
        print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}; a ratio is their time over anylane's")
        print(LINE.format("case", "", "anylane ms", "TFLOP/s", "PyTorch ms", "ratio", "CLBlast ms", "ratio", "error"))
        for case, results in started:
            peers = {p: PyTorch(case.network, TYPES[p], RUNS if case.name in PRODUCTS else 1) for p in TYPES}
            want = {case.network.outputs[0]: peers["f32"].output}
            for precision, result in results.items():
                try:
                    print(measure(case, precision, result.result(), want, peers[precision], options.rounds), flush=True)
                    if options.profile:
                        print_profile(case.ours[precision])
                except (Disagreement, Refusal, OSError) as failure:
                    failures += 1
                    print(f"{case.name:<20} {precision:<6} FAILED: {failure}", flush=True)
    for case in [case for case, _ in started if case.name == "resnet50-1" and not failures]:
        for precision, driver in drivers.items():
            seconds = median(first_result(driver, case) for _ in range(options.rounds))
            print(f"{case.name} in {precision}, from process start to first result with a warm cache: {seconds:.2f} s")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
