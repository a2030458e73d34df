"""OpenVINO, on the CPU and held to float32."""

import sys
import time
from typing import Any

from agreement import Arrays
from cases import Case
from turns import wait_until_idle

# Importing OpenVINO's converter reports to a server. The package does without it when it cannot be imported.
modules: dict[str, Any] = sys.modules
modules["openvino.tools.ovc"] = None

import openvino

VERSION: str = openvino.__version__.split("-")[0]


class OpenVino:
    """A model that is compiled for the shapes of a case, and has run once."""

    def __init__(self, case: Case, threads: int) -> None:
        core = openvino.Core()
        model = core.read_model(case.model)
        model.reshape({name: list(array.shape) for name, array in case.inputs.items()})
        # Left to itself it computes in bfloat16 wherever the processor can.
        settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        self.request = core.compile_model(model, "CPU", settings).create_infer_request()
        results = self.request.infer(case.inputs)
        self.outputs: Arrays = {name: array for port, array in results.items() for name in port.get_names()}

    def time(self, seconds: float) -> list[float]:
        """Repeat the last run for so long, and return the time of each as OpenVINO itself measures it."""
        times: list[float] = []
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self.request.infer(share_outputs=True)
            times.append(self.request.latency / 1e3)
        wait_until_idle()
        return times
