"""The tree ensembles that are timed."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cases import Case, noise
from folders import ROOT, WORK

# The features and the classes of each model in trees.py.
MODELS = {
    "lightgbm": (28, 2),
    "lightgbm-wide": (100, 2),
    "lightgbm-10-classes": (28, 10),
    "xgboost": (28, 2),
    "random-forest": (28, 5),
}


def path_of(name: str) -> Path:
    return WORK / "models" / f"{name}.onnx"


def ensemble(name: str, batch: int) -> Case:
    if not path_of(name).exists():
        print(f"training {path_of(name)}", file=sys.stderr)
        subprocess.run([ROOT / "bench" / "run", "trees", name], stdout=sys.stderr, check=True)
    features, _ = MODELS[name]
    return Case(path_of(name), {"X": noise(batch, features)})


TREES: dict[str, Callable[[], Case]] = {
    f"{name}-x{batch}": partial(ensemble, name, batch) for name in MODELS for batch in (1, 1000)
}
