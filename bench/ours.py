"""anylane, in a process of its own."""

import base64
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from agreement import Arrays
from folders import ROOT

GPU_PRECISIONS = ["f32", "mixed", "f16"]
PRECISIONS = [*GPU_PRECISIONS, "bf16"]  # in the order of anylane.PrecisionMode


class Refusal(Exception):
    """anylane returned an error, or crashed."""


def encode(arrays: Arrays) -> dict[str, object]:
    return {
        name: {"Type": a.dtype.name, "Shape": a.shape, "Data": base64.b64encode(a.tobytes()).decode()}
        for name, a in arrays.items()
    }


def decode(arrays: dict[str, Any]) -> Arrays:
    return {
        name: np.frombuffer(base64.b64decode(a["Data"] or ""), a["Type"]).reshape(a["Shape"] or ())
        for name, a in arrays.items()
    }


class Anylane:
    """A loaded model. The options are other fields of the driver's Model.

    A number in place of a file stands for the product c = a·b of square matrices with that side.
    """

    def __init__(self, driver: subprocess.Popen[str], model: Path | int, options: dict[str, object]) -> None:
        self.driver = driver
        source = {"Side": model} if isinstance(model, int) else {"Path": str(model)}
        loaded = self.call("Load", {**source, **options})
        self.device: str = loaded["Device"]
        self.go: str = loaded["Go"]
        self.fallbacks: list[dict[str, str]] = loaded["Fallbacks"] or []
        self.load_seconds: float = loaded["Seconds"]
        self.run_seconds = 0.0

    def call(self, method: str, argument: object) -> Any:
        assert self.driver.stdin and self.driver.stdout
        request = json.dumps({"method": f"Engine.{method}", "params": [argument], "id": 0})
        print(request, file=self.driver.stdin, flush=True)
        line = self.driver.stdout.readline()
        if not line:
            raise Refusal(f"the driver ended with status {self.driver.wait()}")
        reply = json.loads(line)
        if reply["error"]:
            raise Refusal(reply["error"])
        return reply["result"]

    def run(self, inputs: Arrays) -> Arrays:
        result = self.call("Run", encode(inputs))
        self.run_seconds = result["Seconds"]
        return decode(result["Outputs"])

    def outputs(self) -> Arrays:
        """Return those of the last run."""
        return decode(self.call("Outputs", {}))

    def time(self, seconds: float) -> list[float]:
        """Repeat the last run for so long, and return the time of each."""
        return list(self.call("Time", seconds))

    def mark_run(self) -> None:
        """Repeat the last run once, between two of the marks that counter.c looks for."""
        self.call("MarkRun", {})

    def throughput(self, goroutines: int, seconds: float) -> float:
        """Let goroutines repeat the last run for so long, and return the runs in a second."""
        return float(self.call("Throughput", {"Goroutines": goroutines, "Seconds": seconds}))

    def profile(self, inputs: Arrays) -> list[dict[str, Any]]:
        """Run once, outside any stream, and return the steps as anylane.Step has them."""
        return list(self.call("Profile", encode(inputs)))

    def device_times(self, runs: int) -> list[list[dict[str, Any]]]:
        """Profile the last run so many times."""
        return list(self.call("Profiles", runs))


class Driver:
    """The program in driver/: the given build, or else one from this checkout."""

    def __init__(self, device: str, precision: str = "f32", strict: bool = False, program: str | None = None) -> None:
        self.folder = tempfile.TemporaryDirectory()
        program = program or os.environ.get("ANYLANE_BENCH_DRIVER")
        if not program:
            program = str(Path(self.folder.name, "driver"))
            subprocess.run(["go", "build", "-o", program, "./bench/driver"], cwd=ROOT, check=True)
        self.command = [program, f"-device={device}", f"-precision={PRECISIONS.index(precision)}"]
        self.command += ["-strict"] * strict

    @contextmanager
    def load(
        self,
        model: Path | int,
        threads: int = 0,
        carry: dict[str, str] | None = None,
        last_position: list[str] | None = None,
        signature: str = "",
    ) -> Iterator[Anylane]:
        """With carry, which maps outputs to inputs, the model runs as a stream."""
        with subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            options: dict[str, object] = {
                "Threads": threads,
                "Carry": carry,
                "LastPosition": last_position,
                "Signature": signature,
            }
            yield Anylane(process, model, options)
