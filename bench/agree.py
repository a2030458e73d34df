"""Checks that anylane gives ONNX Runtime's answers on trained models, at many sizes."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from agreement import HALF_TOLERANCE, TOLERANCE, Arrays, Disagreement, compare
from cases import CACHE, cache, continuation, exported, noise, sentences, shared
from ours import PRECISIONS, Anylane, Driver, Refusal
from peer import OnnxRuntime, Settings
from photos import photos

# A trial runs both engines, holds them to a tolerance, and yields the error of each comparison.
Trial = Callable[[Anylane, OnnxRuntime, float], Iterator[float]]


@dataclass(frozen=True)
class Check:
    model: Callable[[], Path]
    trial: Trial
    carry: dict[str, str] = field(default_factory=dict)


def each(inputs: Callable[[], Iterable[Arrays]], classifier: bool = False) -> Trial:
    def trial(ours: Anylane, theirs: OnnxRuntime, tolerance: float) -> Iterator[float]:
        for arrays in inputs():
            try:
                yield compare(ours.run(arrays), theirs.run(arrays), classifier, tolerance)
            except (Disagreement, Refusal) as failure:
                shapes = ", ".join(f"{name}{list(array.shape)}" for name, array in arrays.items())
                raise type(failure)(f"given {shapes}: {failure}") from failure

    return trial


def padded_batches() -> Iterator[Arrays]:
    for length in (1, 2, 3, 7, 16, 17, 33, 64, 127, 255, 511, 512):
        yield sentences(length)
    for lengths in ((1, 1), (5, 1, 3), (9, 31, 20, 2, 30), (512, 1), (100, 128, 77)):
        yield sentences(*lengths)


def transcripts() -> Iterator[Arrays]:
    for batch, length in ((1, 1), (2, 5), (1, 37)):
        tokens = np.random.default_rng(length).integers(0, 50000, (batch, length))
        yield {"input_ids": tokens, "encoded": noise(batch, 1500, 384)}


def chunks() -> Iterator[Arrays]:
    for batch, samples, rate in ((1, 288, 8000), (3, 576, 16000), (2, 288, 8000), (1, 576, 16000)):
        yield {"input": noise(batch, samples) / 4, "state": noise(2, batch, 128) / 4, "sr": np.array(rate, np.int64)}


def generate(ours: Anylane, theirs: OnnxRuntime, tolerance: float) -> Iterator[float]:
    """Choose 32 tokens greedily. Each engine keeps its own cache, which starts empty."""
    tokens, past = [464, 2068, 7586, 21831, 18045, 625], 0  # "The quick brown fox jumps over"
    their_cache = cache(0)
    for _ in range(32):
        inputs = continuation(tokens, past)
        got, want = ours.run(inputs if past else inputs | cache(0)), theirs.run(inputs | their_cache)
        yield compare(got, {"logits": want["logits"]}, tolerance=tolerance)
        our_token, their_token = (int(outputs["logits"][0, -1].argmax()) for outputs in (got, want))
        past += len(tokens)
        if our_token != their_token:
            raise Disagreement(f"token {past} is {our_token}, want {their_token}")
        tokens, their_cache = [our_token], {name: want[output] for output, name in CACHE.items()}


def both_exports(name: str, trial: Trial, carry: dict[str, str] | None = None) -> dict[str, Check]:
    names = (f"{name}-torchscript", f"{name}-dynamo")
    return {n: Check(partial(exported, n), trial, carry or {}) for n in names}


def resized(name: str, trial: Trial) -> dict[str, Check]:
    return {name: Check(lambda: shared(name).model, trial)}


CHECKS: dict[str, Check] = {
    **resized("silero-vad", each(chunks)),
    **resized("ppocr-orientation", each(partial(photos, (3, 48, 192), (2, 33, 71), (1, 48, 321)))),
    **resized("yunet", each(partial(photos, (1, 32, 32), (2, 96, 160), (1, 480, 640), name="input", low=0, high=255))),
    "resnet50-trained": Check(
        partial(exported, "resnet50-trained"), each(partial(photos, (3, 97, 131), (1, 224, 224)), classifier=True)
    ),
    **{name: Check(partial(exported, name), each(padded_batches)) for name in ("minilm", "minilm-optimised")},
    **both_exports("minilm", each(padded_batches)),
    **both_exports("vit-base", each(partial(photos, (3, 224, 224), (1, 224, 224)), classifier=True)),
    **both_exports("mel", each(lambda: [{"samples": noise(*shape) / 10} for shape in ((1, 48000), (3, 1001))])),
    **both_exports("whisper-encoder", each(lambda: [{"features": noise(1, 80, 3000) / 2}])),
    "whisper-decoder-dynamo": Check(partial(exported, "whisper-decoder-dynamo"), each(transcripts)),
    **both_exports("distilgpt2", generate, CACHE),
}


def print_profile(ours: Anylane, theirs: OnnxRuntime) -> None:
    """Print the kernels that take at least 1% of the last run, and for untuned ones the operators."""
    nanoseconds: Counter[str] = Counter()
    for step in ours.profile(theirs.inputs):
        kernel = step["Kernel"]
        nanoseconds[f"plain {step['Node'].split()[0]}" if kernel == "plain" else kernel] += step["Duration"]
    for kernel, time in nanoseconds.most_common():
        if time >= nanoseconds.total() / 100:
            print(f"    {time / nanoseconds.total():4.0%} {time / 1e6:9.3f} ms  {kernel}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run agree", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"default: all of {', '.join(CHECKS)}")
    parser.add_argument("--device", default="cpu", help="anylane's device: cpu, gpu or opencl:N")
    parser.add_argument("--precision", default="f32", choices=PRECISIONS, help="anylane's precision mode")
    parser.add_argument("--strict", action="store_true", help="fail if any arithmetic falls back to the CPU")
    parser.add_argument("--profile", action="store_true", help="show where each model's last run spends its time")
    options = parser.parse_args()
    if unknown := [name for name in options.models if name not in CHECKS]:
        parser.error(f"no model is called {', '.join(unknown)}; there are {', '.join(CHECKS)}")
    driver = Driver(options.device, options.precision, options.strict)
    status = 0
    for name in options.models or CHECKS:
        check = CHECKS[name]
        model = check.model()
        theirs = OnnxRuntime(Settings(model, entries={"session.intra_op.allow_spinning": "0"}))
        try:
            with driver.load(model, carry=check.carry) as ours:
                errors = list(check.trial(ours, theirs, TOLERANCE if options.precision == "f32" else HALF_TOLERANCE))
                note = f", {len(ours.fallbacks)} nodes on the CPU" if ours.fallbacks else ""
                print(f"{name:<28} ok: {len(errors)} runs on {ours.device}{note}, error {max(errors):.0e}", flush=True)
                if options.profile:
                    print_profile(ours, theirs)
        except (Disagreement, Refusal) as failure:
            print(f"{name:<28} FAILED: {failure}", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
