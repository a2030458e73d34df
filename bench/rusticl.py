"""The reference models on Mesa's OpenCL for the processor, llvmpipe. Unlike the phones' stand-ins, it gives answers."""

import json
import os
from pathlib import Path

import numpy as np
from agreement import HALF_TOLERANCE, Disagreement, compare
from cases import shared
from folders import SHARED
from mesa import NATIVE, chroot, version
from ours import Driver, Refusal

# LLVM's optimiser would take most of the time.
SETTINGS = ["RUSTICL_ENABLE=llvmpipe", "GALLIVM_PERF=nopt", "ANYLANE_OPENCL=libRusticlOpenCL.so.1"]


def start(precision: str) -> Driver:
    driver = Driver("opencl:0", precision)
    program = Path(driver.command[0]).resolve()
    enter = chroot(NATIVE, {"job": program.parent, "models": SHARED / "models"})
    # With no home folder, neither anylane nor Mesa keeps programs in the sysroot.
    environment = ["env", "-i", f"PATH={os.environ['PATH']}", "MESA_SHADER_CACHE_DISABLE=true", *SETTINGS]
    driver.command = [*environment, *enter, f"/job/{program.name}", *driver.command[1:]]
    return driver


def outcome(driver: Driver, name: str, precision: str) -> str:
    """Run a model, and hold it to its recorded outputs."""
    case = shared(name)
    folder = case.model.parent
    tolerance = json.loads((folder / "case.json").read_text())["tolerance"]
    if precision != "f32":
        tolerance = max(tolerance, HALF_TOLERANCE)

    with driver.load(Path("/models", name, case.model.name)) as ours:
        error = compare(ours.run(case.inputs), dict(np.load(folder / "expected.npz")), case.classifier, tolerance)
        return f"error {error:.1e}, {len(ours.fallbacks)} nodes on the CPU"


def run_all(names: list[str], precisions: list[str]) -> int:
    status = 0
    print(f"Rusticl on llvmpipe, Mesa {version(NATIVE)}")
    for precision in precisions:
        driver = start(precision)
        for name in names:
            try:
                verdict = f"ok: {outcome(driver, name, precision)}"
            except (Refusal, Disagreement) as error:
                verdict, status = f"FAILED: {error}", 1
            print(f"{name:<20} {precision:<6} {verdict}", flush=True)
    return status
