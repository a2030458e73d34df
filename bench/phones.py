"""Prints what Mesa's compilers for Mali and Adreno make of a model's programs. The figures are static: nothing runs."""

import argparse
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import phone_decoder
import phone_layers
import phone_operators
import rusticl
from cases import TIMED, shared, some_of
from folders import SHARED
from mesa import GPUS, PANFROST, Compiler, Gpu
from ours import GPU_PRECISIONS, Refusal
from phone_limits import PROBES
from phone_report import Report, Uses
from pose import Poser, Target
from programs import Program, read_program
from quantised_cases import QUANTISED

REFERENCE_MODELS = sorted(path.parent.name for path in SHARED.glob("models/*/case.json"))
CASES = TIMED | QUANTISED | {name: partial(shared, name) for name in REFERENCE_MODELS}
BRANCHING_MODELS = ["silero-vad"]  # in which a kernel computes the condition of an If
BUILT_IN_MODELS = [*PROBES, phone_layers.NAME, phone_operators.NAME, phone_decoder.NAME]
CHECKED_MODELS = [
    *BUILT_IN_MODELS,
    *REFERENCE_MODELS,
    "resnet50",
    "mobilenet-v2",
    "mobilenet-v2-int8",
    "tflite-mobilenet-v2-float",
    "tflite-mobilenet-v2-int8",
    "minilm-1x128",
]


@dataclass
class Collection:
    """The programs for each GPU, and a line for each model that gave none."""

    programs: dict[Gpu, dict[Program, Uses]] = field(default_factory=lambda: defaultdict(dict))
    failures: list[str] = field(default_factory=list)

    def add(self, gpu: Gpu, program: Program, model: str, setting: str) -> None:
        uses = self.programs[gpu].setdefault(program, Uses())
        uses.models.add(model)
        uses.settings.add(setting)


def bench_arguments(model: str, shapes: list[str], folder: Path) -> list[list[str]]:
    """Return the arguments of anylane bench for each file that a name stands for."""
    if model in PROBES:
        return [[str(path)] for path in PROBES[model].save(folder)]
    if model == phone_layers.NAME:
        return [[str(path)] for path in phone_layers.save(folder)]
    if model == phone_operators.NAME:
        return [[str(phone_operators.save(folder))]]
    if model == phone_decoder.NAME:
        return [[str(path)] for path in phone_decoder.save(folder)]
    if model not in CASES:
        return [[model, *(f"--shape={shape}" for shape in shapes)]]

    case, inputs = CASES[model](), folder / "inputs.npz"
    np.savez(inputs, allow_pickle=False, **case.inputs)
    return [[str(case.model), str(inputs)]]


def targets(options: argparse.Namespace) -> list[Target]:
    gpus = [GPUS[name] for name in options.gpu]
    found = [Target(gpu, precision, options.buffers) for gpu, precision in product(gpus, options.precision)]
    if options.check and not options.buffers:  # Mesa's own driver for Mali makes no image from a buffer
        found += [Target(t.gpu, t.precision, buffers=True) for t in found if t.gpu.driver is PANFROST]
    return found


def collect(options: argparse.Namespace, folder: Path) -> Collection:
    collection = Collection()
    sources = [name for name in options.models if name.endswith(".cl")]
    for source, name in product(sources, options.gpu):
        collection.add(GPUS[name], read_program(Path(source)), Path(source).name, "")

    models = [name for name in options.models if name not in sources]
    if not models:
        return collection

    poser = Poser(folder)
    for model in models:
        for arguments, target in product(bench_arguments(model, options.shape, folder), targets(options)):
            where = f"{target.gpu.name}: {model} ({target})"
            try:
                built = poser.programs(arguments, target, options.execute or model in BRANCHING_MODELS)
            except Refusal as refusal:
                collection.failures.append(f"{where}: {refusal}")
                continue

            if model in PROBES and all(program.kernel != PROBES[model].kernel for program in built):
                collection.failures.append(f"{where}: no program has the kernel {PROBES[model].kernel}")
            for program in built:
                if not options.kernel or program.kernel in options.kernel.split(","):
                    collection.add(target.gpu, program, model, str(target))
    return collection


def report_all(options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as folder:
        collection = collect(options, Path(folder))
    failures = collection.failures

    reports = [Report(Compiler(gpu), uses) for gpu, uses in collection.programs.items()]
    with ThreadPoolExecutor(options.jobs) as pool:
        for report in pool.map(Report.compile, reports):
            print(report.table(), flush=True)
            failures += report.failures(options.check)
            if options.keep:
                report.save(options.keep)

    print("Static figures from Mesa's compilers, which are not Arm's or Qualcomm's. Nothing was run.")
    for failure in failures:
        print(f"FAILED {failure}")
    if options.check and not failures:
        print(f"All {sum(map(len, collection.programs.values()))} builds are within the limits.")
    return 1 if failures else 0


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run phones", description=__doc__)
    add = parser.add_argument
    names = ", ".join([*BUILT_IN_MODELS, *CASES])
    add("models", nargs="*", metavar="MODEL", help=f"a model's file, a .cl file, or one of {names}")
    add("--gpu", type=some_of(GPUS), default=list(GPUS), help=f"default: {','.join(GPUS)}")
    add("--precision", type=some_of(GPU_PRECISIONS), help=f"default: f32, or with --check {','.join(GPU_PRECISIONS)}")
    add("--shape", action="append", default=[], metavar="NAME=SIZES", help="for a model's file, as in anylane bench")
    add("--buffers", action="store_true", help="pose as a device that makes no image from a buffer")
    add("--execute", action="store_true", help="run the kernels on Intel's runtime, if their results choose a branch")
    add("--kernel", metavar="NAME,...", help="only a model's programs for these kernels")
    add("--keep", type=Path, metavar="FOLDER", help="save the sources and the disassembly")
    add("--jobs", type=int, default=1, help="how many GPUs' compilers run at once (default: 1)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="fail if a program breaks a limit")
    mode.add_argument("--rusticl", action="store_true", help="run reference models on llvmpipe, and check the answers")
    options = parser.parse_args()

    if options.jobs < 1:
        parser.error(f"--jobs is {options.jobs}, want at least 1")
    if (options.check or options.rusticl) and not options.models and not REFERENCE_MODELS:
        parser.error(f"there are no reference models in {SHARED / 'models'}; set ANYLANE_TEST_SHARED")
    for name in options.models:
        if options.rusticl and name not in REFERENCE_MODELS:
            parser.error(f"no reference model is called {name}; there are {', '.join(REFERENCE_MODELS)}")
        if name not in CASES and name not in BUILT_IN_MODELS and not Path(name).is_file():
            parser.error(f"{name} is neither a file nor one of {names}")

    options.precision = options.precision or (GPU_PRECISIONS if options.check else ["f32"])
    if options.rusticl:
        options.models = options.models or REFERENCE_MODELS
    options.models = options.models or (CHECKED_MODELS if options.check else ["mobilenet-v2"])
    return options


def main() -> int:
    options = parse()
    return rusticl.run_all(options.models, options.precision) if options.rusticl else report_all(options)


if __name__ == "__main__":
    sys.exit(main())
