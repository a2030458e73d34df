"""Times networks of many kinds in each precision, beside PyTorch in 16 bits.

A result is held to PyTorch's in float32, or in int8 to ONNX Runtime's.
"""

import argparse
import copy
import sys
import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median

import torch
from agreement import TOLERANCE, Arrays, Disagreement, compare
from architectures import ARCHITECTURES, inputs_of, int8_path_of, make_files, network_of, path_of
from cases import add_models, chosen
from export import Network, Positional
from ours import Anylane, Driver, Refusal
from peer import OnnxRuntime, Settings
from turns import Timed, add_turn_options, processor, turn, wait_until_idle

# Random weights magnify a rounding error more than trained ones do. `agree` holds trained models to a tighter bound.
TOLERANCES = {"f32": TOLERANCE, "int8": 0.2, "mixed": 0.05, "bf16": 0.15}


class PyTorch:
    """A network in 16 bits with its channels last, which is its fastest form on both kinds of device."""

    def __init__(self, network: Network, device: str, dtype: torch.dtype) -> None:
        self.model = copy.deepcopy(Positional(network)).eval().to(device, dtype)
        self.dtype, self.input = dtype, network.inputs["x"][0]
        for x in self.model.parameters():
            x.data = self.arranged(x)

    def arranged(self, x: torch.Tensor) -> torch.Tensor:
        x = x.to(self.dtype) if x.is_floating_point() else x
        return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x

    def run(self) -> None:
        self.model(self.arranged(self.input)).float()

    def time(self, seconds: float) -> list[float]:
        times: list[float] = []
        while sum(times) < seconds:
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        wait_until_idle()
        return times


class ReplayedPyTorch(PyTorch):
    """A CUDA graph. As for anylane, the float32 input and output are in the host's ordinary memory."""

    def __init__(self, network: Network) -> None:
        super().__init__(network, "cuda", torch.float16)
        self.given = self.input.cuda()
        self.output = self.model(self.arranged(self.given)).float().contiguous().cpu()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.result = self.model(self.arranged(self.given)).float().contiguous()

    def run(self) -> None:
        self.given.copy_(self.input)
        self.graph.replay()
        self.output.copy_(self.result)


Started = dict[str, Future[tuple[Anylane, Arrays]]]  # by precision, with int8 last


def file_of(name: str, precision: str) -> Path:
    return precision == "int8" and int8_path_of(name) or path_of(name)


def measure(name: str, started: Started, options: argparse.Namespace) -> dict[str, float]:
    """Return the milliseconds in each precision, and PyTorch's."""
    network = network_of(name)
    want = {"y": Positional(network)(network.inputs["x"][0]).numpy()}
    engines: dict[str, Timed] = {}
    for precision, future in started.items():
        engines[precision], got = future.result()
        if precision == "int8":
            want = OnnxRuntime(Settings(file_of(name, precision)), 1).run(inputs_of(name))
        compare(got, want, tolerance=TOLERANCES[precision])

    torch.set_num_threads(options.threads[0])
    engines["PyTorch"] = (
        PyTorch(network, "cpu", torch.bfloat16) if options.device == "cpu" else ReplayedPyTorch(network)
    )
    wait_until_idle()
    rounds = [[turn(engine, options.seconds) for engine in engines.values()] for _ in range(options.rounds)]
    return dict(zip(engines, map(median, zip(*rounds, strict=True)), strict=True))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run precisions", description=__doc__)
    add_models(parser, ARCHITECTURES)
    add_turn_options(parser, [1])
    parser.add_argument("--device", default="cpu", choices=["cpu", "gpu"], help="gpu needs an NVIDIA card")
    options = parser.parse_args()
    options.models = chosen(parser, options, ARCHITECTURES)
    if len(options.threads) > 1:
        parser.error("--threads takes one number")
    return options


LINE = "{:<20} {:>8} {:>8} {:>9} {:>8} {:>9} {:>10} {:>6}"


def line(name: str, ms: dict[str, float], narrow: str) -> str:
    cells = [f"{ms['f32']:.4g}"]
    for precision in ("int8", narrow):
        cells += [f"{ms[precision]:.4g}", f"{ms[precision] / ms['f32']:.2f}"] if precision in ms else ["", ""]
    return LINE.format(name, *cells, f"{ms['PyTorch']:.4g}", f"{ms[narrow] / ms['PyTorch']:.2f}")


def main() -> int:
    options = arguments()
    make_files(options.models, int8=True)
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    narrow = "bf16" if options.device == "cpu" else "mixed"
    drivers = {precision: Driver(options.device, precision, strict=True) for precision in ("f32", narrow)}
    ratios, failures = [], 0
    with ExitStack() as processes, ThreadPoolExecutor() as pool:

        def start(name: str, precision: str) -> tuple[Anylane, Arrays]:
            driver = drivers.get(precision, drivers["f32"])
            ours = processes.enter_context(driver.load(file_of(name, precision), options.threads[0]))
            return ours, ours.run(inputs_of(name))

        # The processes build their programs side by side, and nothing is timed until all have.
        started: dict[str, Started] = {}
        for name in options.models:
            precisions = ["f32", narrow] + ["int8"] * bool(int8_path_of(name))
            started[name] = {precision: pool.submit(start, name, precision) for precision in precisions}
        pool.shutdown()

        print(LINE.format("model", "f32 ms", "int8 ms", "over f32", f"{narrow} ms", "over f32", "PyTorch ms", "ratio"))
        for name in options.models:
            try:
                ms = measure(name, started[name], options)
            except (Disagreement, Refusal) as failure:
                failures += 1
                print(f"{name:<20} FAILED: {failure}", flush=True)
                continue
            ratios.append(ms[narrow] / ms["PyTorch"])
            print(line(name, ms, narrow), flush=True)

    if ratios:
        print(LINE.format("geometric mean", *[""] * 6, f"{geometric_mean(ratios):.2f}"))
    print(f"{processor() if options.device == 'cpu' else torch.cuda.get_device_name()}; PyTorch {torch.__version__}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
