"""What a converter made, and a peer's answers to it, as they are kept in the work folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from agreement import TOLERANCE, Arrays


@dataclass(frozen=True)
class Run:
    inputs: Arrays
    outputs: Arrays  # the peer's


@dataclass(frozen=True)
class Converted:
    """A model of either format."""

    file: bytes
    # The runs of each signature, or of "" for a model that is loaded without one. They share the model's state.
    runs: dict[str, list[Run]] = field(default_factory=dict)
    tolerance: float = TOLERANCE

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        name = "model.tflite" if self.file[4:8] == b"TFL3" else "model.onnx"  # the driver streams the former
        (folder / name).write_bytes(self.file)
        arrays = {
            json.dumps([signature, index, role, name]): array
            for signature, runs in self.runs.items()
            for index, run in enumerate(runs)
            for role, named in vars(run).items()
            for name, array in named.items()
        }
        np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
        counts = {signature: len(runs) for signature, runs in self.runs.items()}
        (folder / "case.json").write_text(json.dumps({"runs": counts, "tolerance": self.tolerance}))

    @staticmethod
    def is_saved(folder: Path) -> bool:
        return (folder / "case.json").exists()  # which is written last

    @staticmethod
    def path(folder: Path) -> Path:
        return next(folder.glob("model*"))

    @staticmethod
    def read(folder: Path) -> "Converted":
        case = json.loads((folder / "case.json").read_text())
        runs = {signature: [Run({}, {}) for _ in range(count)] for signature, count in case["runs"].items()}
        with np.load(folder / "arrays.npz") as arrays:
            for key, array in arrays.items():
                signature, index, role, name = json.loads(key)
                getattr(runs[signature][index], role)[name] = array
        return Converted(Converted.path(folder).read_bytes(), runs, case["tolerance"])


Recipes = dict[str, Callable[[], Converted]]
