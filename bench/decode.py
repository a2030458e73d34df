"""Times a language model's prompt and its tokens, beside llama.cpp and ONNX Runtime. It needs Linux."""

import argparse
import multiprocessing
import os
import resource
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Protocol

import decode_agree
import llamacpp
import peer
import qwen
import qwen_gguf
from agreement import Arrays, Disagreement, compare
from decode_engines import CachedDecoder, OnnxRuntimeDecoder, OurDecoder
from ours import PRECISIONS, Driver, Refusal
from turns import count, counts, megabytes, processor

OURS, LLAMA, ORT = "anylane", "llama.cpp", "onnxruntime"

# The lengths of prompts, and of what comes before the tokens that are decoded.
CPU_PROMPT, GPU_PROMPT = 256, 512
PASTS = {"short": 64, "long": 2048}
MEMORY_PAST = 2000
MEASURES = ["prompt", *PASTS, "memory"]

# Before anything is timed, anylane's logits after so many tokens are held to ONNX Runtime's. The tolerance allows for
# its activations being rounded to int8.
CHECKED_PAST, CHECKED_TOKENS = 20, 2
TOLERANCE = 0.1


class Decoder(Protocol):
    def prompt(self, tokens: int) -> float:
        """Return the seconds for a prompt."""

    def decode(self, past: int, tokens: int) -> float:
        """Return the seconds for so many tokens, one at a time, after past others."""


@dataclass
class Timing:
    """The rounds of one measure. A run is a prompt, or one token."""

    title: str
    tokens_in_a_run: int
    seconds: dict[str, list[float]] = field(default_factory=dict)  # for a run, by engine
    allocations: list[tuple[float, float]] = field(default_factory=list)  # anylane's in a run, and their bytes

    def add(self, name: str, engine: Decoder, seconds: float, runs: int) -> None:
        self.seconds.setdefault(name, []).append(seconds / runs)
        if isinstance(engine, OurDecoder):
            self.allocations.append((engine.allocations / runs, engine.allocated_bytes / runs))


def time_prompt(engines: dict[str, Decoder], tokens: int, rounds: int) -> Timing:
    for engine in engines.values():
        if isinstance(engine, CachedDecoder):  # llama-bench warms itself up
            engine.prompt(tokens)
    timing = Timing(f"prompt of {tokens}", tokens)
    for _ in range(rounds):
        for name, engine in engines.items():
            timing.add(name, engine, engine.prompt(tokens), 1)
    return timing


def time_tokens(engines: dict[str, Decoder], past: int, tokens: int, rounds: int) -> Timing:
    """Each round goes on from the one before, after a token that warms up."""
    timing = Timing(f"after {past}", 1)
    for i in range(rounds):
        for name, engine in engines.items():
            timing.add(name, engine, engine.decode(past + i * (tokens + 1), tokens), tokens)
    return timing


LINE = "{:<14} {:>7} {:>9} {:>8} {:>7} {:>9}" + 2 * " {:>11} {:>6} {:>9}"
HEADING = ["measure", "threads", "tokens/s", "ms", "allocs", "bytes"]


def print_timing(timing: Timing, threads: int) -> None:
    ours = timing.seconds[OURS]
    cells = [f"{timing.tokens_in_a_run / median(ours):.1f}", f"{1e3 * median(ours):.2f}"]
    allocations, size = (median(column) for column in zip(*timing.allocations, strict=True))
    cells += [f"{allocations:.1f}", f"{size:.0f}"]
    for name in (LLAMA, ORT):
        if theirs := timing.seconds.get(name):
            ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
            cells += [f"{timing.tokens_in_a_run / median(theirs):.1f}", f"{median(ours) / median(theirs):.2f}"]
            cells += [f"{min(ratios):.2f}-{max(ratios):.2f}"]
        else:
            cells += ["", "", ""]
    print(LINE.format(timing.title, threads, *cells).rstrip(), flush=True)


def onnxruntime_peak(model: Path, threads: int, tokens: int) -> float:
    """Return how far the peak is above what Python and its modules had taken before."""
    before = megabytes(os.getpid(), "VmRSS")
    OnnxRuntimeDecoder(model, threads, tokens + 1).decode(MEMORY_PAST, tokens)
    return megabytes(os.getpid(), "VmHWM") - before


def llama_peak(engine: llamacpp.LlamaBench, tokens: int) -> float:
    engine.seconds([engine.threads], 0, MEMORY_PAST, tokens)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def in_new_process(measure: Callable[..., float], *arguments: object) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        return fresh.apply(measure, arguments)


def checked_logits(engine: CachedDecoder) -> Arrays:
    engine.decode(CHECKED_PAST, CHECKED_TOKENS)
    return engine.logits()


class Comparison:
    def __init__(self, driver: Driver, options: argparse.Namespace) -> None:
        self.driver, self.options = driver, options
        self.is_on_cpu = options.device == "cpu"
        self.dtype = options.dtype or ("float32" if self.is_on_cpu else "float16")
        self.peers = options.peers
        if self.peers is None:
            self.peers = [LLAMA, ORT] if self.is_on_cpu else []
        self.their_model = qwen.model("float32", last_only=True)
        self.expected = checked_logits(OnnxRuntimeDecoder(self.their_model, 0, CHECKED_TOKENS + 1))
        self.llama_bench = llamacpp.program() if LLAMA in self.peers else None
        self.device, self.error = "", 0.0

    @contextmanager
    def ours(self, threads: int) -> Iterator[OurDecoder]:
        with self.driver.load(qwen.model(self.dtype), threads, qwen.CACHE, last_position=["logits"]) as engine:
            self.device = engine.device + (f", {len(engine.fallbacks)} nodes on the CPU" if engine.fallbacks else "")
            yield OurDecoder(engine, self.dtype)

    def print_times(self, threads: int) -> None:
        rounds, tokens = self.options.rounds, self.options.tokens
        with self.ours(threads) as ours:
            self.error = compare(checked_logits(ours), self.expected, tolerance=TOLERANCE)
            engines: dict[str, Decoder] = {OURS: ours}
            if self.llama_bench:
                engines[LLAMA] = llamacpp.LlamaBench(self.llama_bench, qwen_gguf.model(), threads)
            if ORT in self.peers:
                engines[ORT] = OnnxRuntimeDecoder(self.their_model, threads, rounds * (tokens + 1))

            if "prompt" in self.options.measures:
                print_timing(time_prompt(engines, CPU_PROMPT if self.is_on_cpu else GPU_PROMPT, rounds), threads)
            for measure, past in PASTS.items():
                if measure in self.options.measures:
                    print_timing(time_tokens(engines, past, tokens, rounds), threads)

    def print_memory(self, threads: int) -> None:
        tokens = self.options.tokens
        with self.ours(threads) as ours:
            ours.decode(MEMORY_PAST, tokens)
            peaks = {OURS: megabytes(ours.engine.driver.pid, "VmHWM")}
        if self.llama_bench:
            # A child's peak starts at its parent's, so the parent must be small.
            engine = llamacpp.LlamaBench(self.llama_bench, qwen_gguf.model(), threads)
            peaks[LLAMA] = in_new_process(llama_peak, engine, tokens)
        if ORT in self.peers:
            peaks[ORT] = in_new_process(onnxruntime_peak, self.their_model, threads, tokens)

        listed = [f"{name} {peak:.0f} (ratio {peaks[OURS] / peak:.2f})" for name, peak in peaks.items() if name != OURS]
        print(
            f"peak MB at {MEMORY_PAST} tokens, on {threads} threads:", ", ".join([f"{OURS} {peaks[OURS]:.0f}", *listed])
        )

    def print_all(self) -> None:
        threads = self.options.threads or ([1, 2] if self.is_on_cpu else [len(os.sched_getaffinity(0))])
        if set(self.options.measures) - {"memory"}:
            print(LINE.format(*HEADING, LLAMA, "ratio", "by round", ORT, "ratio", "by round"))
            for each in threads:
                self.print_times(each)
            print(f"a ratio is anylane's time over the peer's; its logits are {self.error:.0e} from ONNX Runtime's")
        if "memory" in self.options.measures:
            self.print_memory(max(threads))
        print(f"device: {self.device}; a {self.dtype} model in {self.options.precision}")
        print(f"processor: {processor()}; ONNX Runtime {peer.VERSION}")


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [] if text == "none" else text.split(",")
        if not set(names) <= set(choices):
            raise argparse.ArgumentTypeError(f"expected some of {','.join(choices)}, or none")
        return names

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run decode", description=__doc__)
    parser.add_argument("--device", default="cpu", help="anylane's device: cpu, gpu or opencl:N")
    parser.add_argument("--precision", default="f32", choices=PRECISIONS, help="anylane's precision mode")
    parser.add_argument("--strict", action="store_true", help="fail if any arithmetic falls back to the CPU")

    add = parser.add_argument_group("timing").add_argument
    add("--measures", type=some_of(MEASURES), default=MEASURES, help=f"default: {','.join(MEASURES)}")
    add("--peers", type=some_of([LLAMA, ORT]), help=f"default: {LLAMA},{ORT} on the CPU, and otherwise none")
    add("--threads", type=counts, help="default: 1,2 on the CPU, and otherwise all")
    add("--rounds", type=count, default=5, help="turns for each engine (default: 5)")
    add("--tokens", type=count, default=16, help="tokens that are decoded in a turn (default: 16)")
    add(
        "--dtype", choices=["float32", "float16"], help="of anylane's model (default: float32 on the CPU, else float16)"
    )

    add = parser.add_argument_group("agreement").add_argument
    add("--agree", action="store_true", help="time nothing, and hold trained models to ONNX Runtime's logits")
    forms = list(decode_agree.FORMS)
    add("--forms", type=some_of(forms), default=forms, help=f"default: {','.join(forms)}")
    add("--prompts", type=counts, default=[50, 2000], help="the lengths of SmolLM2's prompts (default: 50,2000)")
    add("--steps", type=count, default=64, help="tokens after each prompt (default: 64)")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    driver = Driver(options.device, options.precision, options.strict)
    if options.agree:
        return decode_agree.check_all(driver, options)
    try:
        Comparison(driver, options).print_all()
    except (Disagreement, Refusal) as failure:
        print(f"FAILED: {failure}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
