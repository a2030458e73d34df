"""The models that are timed, each with its inputs."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from agreement import HALF_TOLERANCE, TOLERANCE, Arrays
from folders import ROOT, SHARED, WORK


@dataclass(frozen=True)
class Case:
    model: Path
    inputs: Arrays
    classifier: bool = False
    forms: dict[str, Path] = field(default_factory=dict)  # other files of the model, which the peer may run instead
    tolerance: float = TOLERANCE
    forms_tolerance: float = 0.0  # for the forms, if they are further from the model than that
    earlier: tuple[Arrays, ...] = ()  # for a model with state, the runs that come first, and fill all that it remembers
    compared: Callable[[Arrays], Arrays] = dict  # what of the outputs is compared, where they themselves cannot be

    def tolerance_in(self, precision: str) -> float:
        """Return the tolerance for anylane in one of its precision modes."""
        return self.tolerance if precision == "f32" else max(self.tolerance, HALF_TOLERANCE)


def exported(name: str) -> Path:
    """Return the file of a model in export.py, which runs apart so that PyTorch never shares a process with a clock."""
    path = WORK / "models" / f"{name}.onnx"
    if not path.exists():
        print(f"exporting {path}", file=sys.stderr)
        subprocess.run([sys.executable, ROOT / "bench" / "export.py", name, path], stdout=sys.stderr, check=True)
    return path


def shared(name: str) -> Case:
    folder = SHARED / "models" / name
    task = json.loads((folder / "case.json").read_text())["task"]
    (model,) = folder.glob("model.*")
    return Case(model, dict(np.load(folder / "inputs.npz")), "classifier" in task)


def noise(*shape: int) -> np.typing.NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def classifier(name: str) -> Case:
    return Case(exported(name), {"x": noise(1, 3, 224, 224)}, classifier=True)


def sentences(*lengths: int) -> Arrays:
    """Return MiniLM's inputs for random words, padded to the longest length."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    words = np.random.default_rng(lengths).integers(1000, 30000, mask.shape)
    return {"input_ids": words * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def minilm(batch: int, length: int) -> Case:
    return Case(exported("minilm"), sentences(*[length] * batch), forms={"fused offline": exported("minilm-optimised")})


# distilgpt2's outputs that become its next inputs.
CACHE = {f"present.{layer}.{part}": f"past.{layer}.{part}" for layer in range(6) for part in ("key", "value")}


def continuation(tokens: list[int], past: int) -> Arrays:
    """Return distilgpt2's inputs, but for the cache, for tokens that follow so many others."""
    total = past + len(tokens)
    return {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, total), np.int64),
        "position_ids": np.arange(past, total, dtype=np.int64)[None],
    }


def cache(past: int) -> Arrays:
    return {name: noise(1, 12, past, 64) for name in CACHE.values()}


# These measure the cost of a step more than arithmetic, and stay out of the geometric mean.
TINY = ("mnist", "silero-vad", "ppocr-orientation")

TIMED: dict[str, Callable[[], Case]] = {
    **{name: partial(classifier, name) for name in ("resnet50", "mobilenet-v2", "efficientnet-b0")},
    **{name: partial(shared, name) for name in ("squeezenet", "yolox-nano", "ultraface", "yunet", "vittrack")},
    "vit-base": partial(classifier, "vit-base-dynamo"),
    **{f"minilm-{b}x{n}": partial(minilm, b, n) for b, n in ((1, 16), (1, 128), (16, 128))},
    "whisper-encoder": lambda: Case(exported("whisper-encoder-dynamo"), {"features": noise(1, 80, 3000)}),
    "distilgpt2-step": lambda: Case(exported("distilgpt2-dynamo"), continuation([464], 64) | cache(64)),
    **{name: partial(shared, name) for name in TINY},
}


def wake_word() -> Case:
    """Return a step of microWakeWord's voice detector, whose score is compared where it is highest."""
    folder = SHARED / "cases" / "wake-word-vad"
    about = json.loads((folder / "case.json").read_text())
    inputs, expected = (runs_in(folder / f"{part}.npz", about["runs"]) for part in ("inputs", "expected"))
    scores = [int(score.item()) for run in expected for score in run.values()]
    peak = int(np.argmax(scores))
    return Case(folder / "model.tflite", inputs[peak], tolerance=about["quanta"] / scores[peak], earlier=inputs[:peak])


def runs_in(path: Path, count: int) -> tuple[Arrays, ...]:
    """Return the arrays of consecutive runs, which are named RUN/NAME."""
    runs: tuple[Arrays, ...] = tuple({} for _ in range(count))
    for key, array in np.load(path).items():
        run, name = key.split("/", 1)
        runs[int(run)][name] = array
    return runs


# Models with variables. They are tiny too, and only speed runs them.
STREAMING: dict[str, Callable[[], Case]] = {"wake-word-vad": wake_word}


def add_models(parser: argparse.ArgumentParser, names: Collection[str] = TIMED) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"default: all of {', '.join(names)}")


def chosen(parser: argparse.ArgumentParser, options: argparse.Namespace, names: Collection[str] = TIMED) -> list[str]:
    if unknown := [name for name in options.models if name not in names]:
        parser.error(f"no model is called {', '.join(unknown)}; there are {', '.join(names)}")
    return list(options.models or names)


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"there is no {unknown[0]!r}; there are {', '.join(known)}")
        return text.split(",")

    return parse
