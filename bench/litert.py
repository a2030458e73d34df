"""LiteRT, on the CPU with XNNPACK."""

import time
from importlib.metadata import version

from agreement import Arrays
from ai_edge_litert.interpreter import Interpreter
from peer import Settings
from turns import wait_until_idle

VERSION = version("ai-edge-litert")


class LiteRT:
    """A loaded model."""

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings = settings
        start = time.perf_counter()
        self.interpreter = Interpreter(str(settings.model), num_threads=threads)
        self.interpreter.allocate_tensors()
        self.load_seconds = time.perf_counter() - start
        if not any(operator["op_name"] == "DELEGATE" for operator in self.interpreter._get_ops_details()):
            raise RuntimeError(f"LiteRT does not give {settings.model} to XNNPACK")
        self.run_seconds = 0.0
        self.outputs: Arrays = {}

    def run(self, inputs: Arrays) -> Arrays:
        for port in self.interpreter.get_input_details():
            self.interpreter.set_tensor(port["index"], inputs[port["name"]])
        start = time.perf_counter()
        self.interpreter.invoke()
        self.run_seconds = time.perf_counter() - start
        ports = self.interpreter.get_output_details()
        self.outputs = {port["name"]: self.interpreter.get_tensor(port["index"]) for port in ports}
        return self.outputs

    def time(self, seconds: float) -> list[float]:
        """Repeat the last run for so long, and return the time of each once the workers have stopped spinning."""
        # Straight into the extension module, since its Python wrapper would show in the time of a tiny model.
        invoke, clock = self.interpreter._interpreter.Invoke, time.perf_counter
        times, spent = [], 0.0
        while spent < seconds:
            start = clock()
            invoke()
            took = clock() - start
            times.append(took)
            spent += took
        wait_until_idle()
        return times
