"""The peers' instruction counts, which are kept in the work folder."""

import json
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from agreement import Arrays, Disagreement, compare
from cases import Case
from emulator import Core, Emulator
from folders import ROOT, WORK
from sysroots import BOOKWORM, TRIXIE, Sysroot


@dataclass(frozen=True)
class Count:
    """The instructions of a run, or the word that says why there is no count."""

    instructions: int = 0
    failure: str = ""
    version: str = ""


@dataclass(frozen=True)
class Peer:
    name: str
    title: str
    suffix: str  # of the files that it reads
    sysroots: tuple[Sysroot, ...]

    def sysroot(self, core: Core) -> Sysroot | None:
        return next((s for s in self.sysroots if s.architecture == core.architecture), None)


NUMPY = ("python3", "python3-numpy", "libstdc++6")
WHEELS = Sysroot("wheels", TRIXIE, "arm64", NUMPY, ("onnxruntime", "ai-edge-litert"))
# PyPI has no ONNX Runtime for 32 bits, and no tflite-runtime for a Python after 3.11. Debian builds Arm NN's back end for
# the Compute Library for 64 bits alone.
DEBIAN_ONNXRUNTIME = Sysroot("onnxruntime", TRIXIE, "armhf", ("python3-onnxruntime",))
TFLITE = Sysroot("tflite", BOOKWORM, "armhf", NUMPY, ("tflite-runtime",))
ARMNN = Sysroot("armnn", TRIXIE, "arm64", ("python3-pyarmnn", "armnn-latest-cpu"))

PEERS = (
    Peer("onnxruntime", "ONNX Runtime", ".onnx", (WHEELS, DEBIAN_ONNXRUNTIME)),
    Peer("litert", "LiteRT", ".tflite", (WHEELS, TFLITE)),
    Peer("acl", "Compute Library", ".tflite", (ARMNN,)),
)


class GuestFailure(Exception):
    """A peer refused a model, or crashed."""


def run_guest(peer: Peer, core: Core, sysroot: Sysroot, model: Path, inputs: Arrays) -> tuple[Count, Arrays]:
    emulator = Emulator(core, sysroot)
    given, made = emulator.root / "inputs.npz", emulator.root / "outputs.npz"
    np.savez(given, **inputs)  # type: ignore[arg-type]

    home = sysroot.folder() / "usr"
    python = ["-E", f"PYTHONHOME={home}", "-U", "PYTHONPATH", str(home / "bin" / "python3"), "-s"]
    guest = [str(ROOT / "bench" / "arm_guest.py"), peer.name, str(model), str(given), str(made)]
    ended = subprocess.run(emulator.command + python + guest, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise GuestFailure(ended.stderr.strip() or f"status {ended.returncode}")
    return Count(emulator.instructions(), version=ended.stdout.splitlines()[-1]), dict(np.load(made))


def count_best_form(peer: Peer, core: Core, sysroot: Sysroot, case: Case, want: Arrays) -> Count:
    """Return the least count among the model's files that give the right answer."""
    counts, failure = [], ""
    for model in (case.model, *case.forms.values()):
        tolerance = case.tolerance if model == case.model else max(case.tolerance, case.forms_tolerance)
        try:
            count, got = run_guest(peer, core, sysroot, model, case.inputs)
            compare(got, want, case.classifier, tolerance)
            counts.append(count)
        except (GuestFailure, Disagreement) as error:
            print(f"{peer.title} on {core.name}, {model}: {error}", file=sys.stderr)
            failure = "fails" if isinstance(error, GuestFailure) else "differs"
    return min(counts, key=lambda count: count.instructions, default=Count(failure=failure))


def record(peer: Peer, core: Core, name: str) -> Path:
    return WORK / "arm" / "counts" / peer.name / core.name / f"{name}.json"


def recall(peer: Peer, core: Core, name: str) -> Count | None:
    path = record(peer, core, name)
    return Count(**json.loads(path.read_text())) if path.exists() else None


def count_and_keep(peer: Peer, core: Core, name: str, case: Case, want: Arrays) -> Count | None:
    """Return None if the peer has no build for the core, or does not read the model's format."""
    sysroot = peer.sysroot(core)
    if sysroot is None or case.model.suffix != peer.suffix:
        return None

    count = count_best_form(peer, core, sysroot, case, want)
    path = record(peer, core, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(count)))
    return count
