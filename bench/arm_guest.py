"""A peer on one thread, as it runs under qemu: arm_guest.py ENGINE MODEL INPUTS.npz OUTPUTS.npz.

It runs the model twice, marks the second run for counter.c, and prints the peer's version. No sysroot has every peer, so
each is imported where it is used.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from agreement import Arrays


@dataclass(frozen=True)
class Loaded:
    version: str
    run: Callable[[], object]
    outputs: Callable[[], Arrays]


def onnx_runtime(model: str, inputs: Arrays) -> Loaded:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    names = [port.name for port in session.get_outputs()]
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name in names:
        binding.bind_output(name)
    return Loaded(
        ort.__version__,
        lambda: session._sess.run_with_iobinding(binding._iobinding, None),
        lambda: dict(zip(names, binding.copy_outputs_to_cpu(), strict=True)),
    )


def litert(model: str, inputs: Arrays) -> Loaded:
    try:
        import ai_edge_litert.interpreter as package
        from ai_edge_litert import __version__ as version
    except ModuleNotFoundError:  # LiteRT has wheels for 32 bits only under its former name
        import tflite_runtime.interpreter as package  # type: ignore[no-redef]
        from tflite_runtime import __version__ as version  # type: ignore[no-redef]

    interpreter = package.Interpreter(model, num_threads=1)
    interpreter.allocate_tensors()
    if not any(operator["op_name"] == "DELEGATE" for operator in interpreter._get_ops_details()):
        version += " without XNNPACK"
    ports = [(port["index"], inputs[port["name"]]) for port in interpreter.get_input_details()]

    def run() -> None:
        for index, array in ports:  # a run may overwrite its inputs
            interpreter.set_tensor(index, array)
        interpreter.invoke()

    def outputs() -> Arrays:
        return {port["name"]: interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()}

    return Loaded(version, run, outputs)


def compute_library(model: str, inputs: Arrays) -> Loaded:
    import pyarmnn as armnn

    parser, runtime = armnn.ITfLiteParser(), armnn.IRuntime(armnn.CreationOptions())
    network = parser.CreateNetworkFromBinaryFile(model)
    backend = armnn.BackendId("CpuAcc")  # alone, so that no layer falls back to Arm NN's reference code
    settings = armnn.BackendOptions(backend)
    settings.AddOption(armnn.BackendOption("NumberOfThreads", 1))
    settings.AddOption(armnn.BackendOption("FastMathEnabled", True))  # allows Winograd, which the others use too
    options = armnn.OptimizerOptions(False, False, False, armnn.ShapeInferenceMethod_ValidateOnly, False, [settings])
    optimised, _ = armnn.Optimize(network, [backend], runtime.GetDeviceSpec(), options)
    loaded, _ = runtime.LoadNetwork(optimised)

    names = parser.GetSubgraphOutputTensorNames(0)
    input_ports = [parser.GetNetworkInputBindingInfo(0, name) for name in inputs]
    sources = armnn.make_input_tensors(input_ports, list(inputs.values()))
    results = armnn.make_output_tensors([parser.GetNetworkOutputBindingInfo(0, name) for name in names])
    return Loaded(
        f"under Arm NN {armnn.GetVersion()}",
        lambda: runtime.EnqueueWorkload(loaded, sources, results),
        lambda: dict(zip(names, armnn.workload_tensors_to_ndarray(results), strict=True)),
    )


LOADERS = {"onnxruntime": onnx_runtime, "litert": litert, "acl": compute_library}


def main(engine: str, model: str, inputs: str, outputs: str) -> None:
    arrays = dict(np.load(inputs))
    loaded = LOADERS[engine](model, arrays)
    loaded.run()

    os.getppid()
    loaded.run()
    os.getppid()

    np.savez(outputs, **loaded.outputs())  # type: ignore[arg-type]
    print(loaded.version, flush=True)
    os._exit(0)  # Arm NN's objects do not survive being freed in Python's order


if __name__ == "__main__":
    main(*sys.argv[1:])
