"""The models that are timed, each with its inputs."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from agreement import Arrays
from folders import ROOT, SHARED, WORK


@dataclass(frozen=True)
class Case:
    model: Path
    inputs: Arrays
    classifier: bool = False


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
    return Case(folder / "model.onnx", dict(np.load(folder / "inputs.npz")), "classifier" in task)


def noise(*shape: int) -> np.typing.NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def classifier(name: str, batch: int = 1) -> Case:
    return Case(exported(name), {"x": noise(batch, 3, 224, 224)}, classifier=True)


TIMED: dict[str, Callable[[], Case]] = {
    **{name: partial(classifier, name) for name in ("resnet50", "mobilenet-v2", "efficientnet-b0")},
    **{name: partial(shared, name) for name in ("squeezenet", "yolox-nano", "ultraface", "yunet", "vittrack")},
    **{name: partial(shared, name) for name in ("mnist", "silero-vad", "ppocr-orientation")},
}
