"""The programs that anylane builds for a model on a phone's GPU, as the driver in pose.c saves them."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from folders import ROOT
from mesa import Gpu
from ours import Refusal
from programs import Program


@dataclass(frozen=True)
class Target:
    gpu: Gpu
    precision: str
    buffers: bool = False  # the device makes no image from a buffer

    def __str__(self) -> str:
        return f"{self.precision}, buffers" if self.buffers else self.precision


class Poser:
    """The command anylane from this checkout, with pose.c as its only driver. It builds both in a folder."""

    def __init__(self, folder: Path) -> None:
        self.anylane, self.driver = folder / "anylane", folder / "libpose.so"
        subprocess.run(["go", "build", "-o", self.anylane, "./cmd/anylane"], cwd=ROOT, check=True)
        subprocess.run(["cc", "-shared", "-fPIC", "-o", self.driver, ROOT / "bench" / "pose.c"], check=True)

    def programs(self, arguments: list[str], target: Target) -> list[Program]:
        """Load and run a model, which the arguments describe as for anylane bench, and return all that it built."""
        command = [str(self.anylane), "bench", *arguments, "--runs=1", "--threads=1", "--device=gpu"]
        command.append(f"--precision={target.precision}")
        with tempfile.TemporaryDirectory() as folder:
            settings = {"ANYLANE_OPENCL": str(self.driver), "ANYLANE_CACHE": folder}  # which has no tuning
            settings |= {"POSE_NAME": target.gpu.device_name, "POSE_FOLDER": folder}
            if target.buffers:
                settings["POSE_BUFFERS"] = "1"

            done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise Refusal(done.stderr.strip())
            return [Program(path.read_text()) for path in sorted(Path(folder).glob("*.cl"))]
