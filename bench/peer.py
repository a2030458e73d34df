"""ONNX Runtime, on the CPU."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime as ort
from agreement import Arrays
from turns import wait_until_idle

VERSION: str = ort.__version__

ort.set_default_logger_severity(3)


@dataclass(frozen=True)
class Settings:
    """One way to run a model. Every graph optimisation is on in all of them."""

    model: Path
    name: str = "default"
    entries: dict[str, str] = field(default_factory=dict)
    dimensions: dict[str, int] = field(default_factory=dict)


class OnnxRuntime:
    """A loaded model."""

    def __init__(self, settings: Settings, threads: int = 0) -> None:
        self.settings = settings
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        for key, value in settings.entries.items():
            options.add_session_config_entry(key, value)
        for name, size in settings.dimensions.items():
            options.add_free_dimension_override_by_name(name, size)
        start = time.perf_counter()
        self.session = ort.InferenceSession(settings.model, options, providers=["CPUExecutionProvider"])
        self.load_seconds = time.perf_counter() - start
        self.run_seconds = 0.0
        self.inputs: Arrays = {}
        self.outputs: Arrays = {}

    def run(self, inputs: Arrays) -> Arrays:
        names = [port.name for port in self.session.get_outputs()]
        start = time.perf_counter()
        outputs = self.session.run(names, inputs)
        self.run_seconds = time.perf_counter() - start
        self.inputs, self.outputs = inputs, dict(zip(names, outputs, strict=True))
        return self.outputs

    def time(self, seconds: float) -> list[float]:
        """Repeat the last run for so long, and return the time of each once the workers have stopped spinning."""
        binding = self.session.io_binding()
        for name, array in self.inputs.items():
            binding.bind_cpu_input(name, array)
        outputs = {name: np.empty_like(array) for name, array in self.outputs.items()}
        for name, array in outputs.items():
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        # Straight into the extension module, since its Python wrapper would show in the time of a tiny model.
        run, bound, clock = self.session._sess.run_with_iobinding, binding._iobinding, time.perf_counter
        times, spent = [], 0.0
        while spent < seconds:
            start = clock()
            run(bound, None)
            took = clock() - start
            times.append(took)
            spent += took
        wait_until_idle()
        return times

    def named_dimensions(self) -> dict[str, int]:
        """Return the sizes that the last run gave to the inputs' symbolic dimensions."""
        return {
            name: size
            for port in self.session.get_inputs()
            for name, size in zip(port.shape, self.inputs[port.name].shape, strict=True)
            if isinstance(name, str)
        }
