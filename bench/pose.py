"""The programs that anylane builds for a model on a phone's GPU, as the driver in pose.c saves them."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from folders import ROOT, TOOLS
from mesa import Gpu
from ours import Refusal
from programs import Program

INTEL = TOOLS / "intel/lib/intel-ocl-cpu/libintelocl.so"


@dataclass(frozen=True)
class Target:
    gpu: Gpu
    precision: str
    buffers: bool = False  # the device makes no image from a buffer

    def __str__(self) -> str:
        return f"{self.precision}, buffers" if self.buffers else self.precision


class Poser:
    """The command anylane from this checkout, with pose.c as its only driver. What it builds goes in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.anylane = folder, folder / "anylane"
        # The driver runs no kernel, so that a check of its answers could only fail.
        unchecked = "-ldflags=-X=github.com/anylane/anylane/internal/selfcheck.unchecked=yes"
        subprocess.run(["go", "build", unchecked, "-o", self.anylane, "./cmd/anylane"], cwd=ROOT, check=True)

    def library(self, name: str, source: str, *flags: str) -> Path:
        path = self.folder / name
        subprocess.run(["cc", "-shared", "-fPIC", "-o", path, ROOT / "bench" / source, *flags], check=True)
        return path

    def pose(self, driver: Path) -> Path:
        flags = ["-Wl,--no-as-needed", f"-Wl,-rpath,{driver.parent}", str(driver), "-ldl"]
        return self.library(f"pose-{driver.name}", "pose.c", *flags)

    @cached_property
    def over_nothing(self) -> Path:
        return self.pose(self.library("libnull.so", "null_driver.c"))

    @cached_property
    def over_intel(self) -> Path:
        if not INTEL.exists():
            raise Refusal(f"running the kernels needs {INTEL}, which .ci/install fetches")
        return self.pose(INTEL)

    def programs(self, arguments: list[str], target: Target, execute: bool) -> list[Program]:
        """Load and run a model, which the arguments describe as for anylane bench, and return all that it built.

        Unless execute is set no kernel runs, so that a branch or a shape that depends on a result sees zeros.
        """
        driver = self.over_intel if execute else self.over_nothing
        command = [str(self.anylane), "bench", *arguments, "--runs=1", "--threads=1", "--device=gpu"]
        command.append(f"--precision={target.precision}")
        with tempfile.TemporaryDirectory() as folder:
            settings = {"ANYLANE_OPENCL": str(driver), "ANYLANE_CACHE": folder}  # which has no tuning
            settings |= {"POSE_NAME": target.gpu.device_name, "POSE_FOLDER": folder}
            if target.buffers:
                settings["POSE_BUFFERS"] = "1"

            done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise Refusal(" ".join(done.stderr.split()))
            return [Program(path.read_text()) for path in sorted(Path(folder).glob("*.cl"))]
