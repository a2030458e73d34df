"""Counts the instructions of a warm run on emulated Arm cores, beside the peers. A count is not a time."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import arm_peers
from agreement import Arrays, Disagreement, compare
from arm_peers import PEERS, Count
from cases import Case, chosen, some_of
from emulator import CORES, Core, Emulator
from folders import ROOT
from litert import LiteRT
from ours import Driver, Refusal
from peer import OnnxRuntime, Settings
from speed import CASES, revision
from sysroots import TRIXIE, Sysroot

# Of each kind a model that is small enough to emulate, and that a phone would run.
DEFAULT_MODELS = [
    *(f"tflite-mobilenet-v2-{form}" for form in ("float", "int8", "uint8")),
    "tflite-blazeface",
    "mobilenet-v2",
    "mobilenet-v2-int8",
    "squeezenet",
    "ultraface",
    "minilm-1x16",
    "minilm-int8-1x16",
    "silero-vad",
]

OURS = {"anylane": "f32", "anylane-f16": "f16"}  # each with its precision
TITLES = {"anylane": "anylane", "anylane-f16": "anylane F16"} | {peer.name: peer.title for peer in PEERS}

Row = dict[str, Count]  # by engine


def build_driver(core: Core, folder: str) -> str:
    program = Path(folder, core.architecture)
    if program.exists():
        return str(program)

    command = ["go", "build", "-o", str(program)]
    target = {"GOOS": "linux", "GOARCH": "arm64", "CGO_ENABLED": "0"}
    if core.architecture == "armhf":
        command.append("-ldflags=-I=/lib/ld-linux-armhf.so.3")  # Go's default is the loader of the soft-float ABI
        target |= {"GOARCH": "arm", "GOARM": "7"}
    subprocess.run([*command, "./bench/driver"], cwd=ROOT, env=os.environ | target, check=True)
    return str(program)


def count_ours(program: str, precision: str, core: Core, case: Case, want: Arrays) -> Count:
    emulator = Emulator(core, Sysroot("libc", TRIXIE, core.architecture, ("libc6",)))
    driver = Driver("cpu", precision, program=program)
    # Emulation makes a run long enough for Go to preempt it many times, which a real core would not see.
    driver.command = [*emulator.command, "-E", "GOMAXPROCS=1", "-E", "GODEBUG=asyncpreemptoff=1", *driver.command]
    try:
        with driver.load(case.model, threads=1) as ours:
            compare(ours.run(case.inputs), want, case.classifier, case.tolerance_in(precision))
            ours.mark_run()
    except (Refusal, Disagreement) as error:
        print(f"anylane in {precision} on {core.name}, {case.model}: {error}", file=sys.stderr)
        return Count(failure="refused" if isinstance(error, Refusal) else "differs")
    return Count(emulator.instructions())


def expected(case: Case) -> Arrays:
    """Return the outputs of the peer for the model's format, on this machine."""
    engine = LiteRT if case.model.suffix == ".tflite" else OnnxRuntime
    return engine(Settings(case.model), 1).run(case.inputs)


def count_row(name: str, case: Case, core: Core, options: argparse.Namespace, drivers: str) -> Row:
    want = expected(case)
    row: Row = {}
    for engine, precision in OURS.items():
        if engine in options.engines and (precision == "f32" or core.has_halves):
            row[engine] = count_ours(build_driver(core, drivers), precision, core, case, want)

    for peer in PEERS:
        count = arm_peers.recall(peer, core, name)
        if peer.name in options.engines and (count is None or count.failure or options.recount):
            count = arm_peers.count_and_keep(peer, core, name, case, want)
        if count:
            row[peer.name] = count
    return row


def cell(count: Count | None) -> str:
    if count is None:
        return ""
    millions = count.instructions / 1e6
    return count.failure or (f"{millions:,.0f}" if millions >= 100 else f"{millions:#.3g}")


def ratio(row: Row) -> str:
    counted = {engine: count.instructions for engine, count in row.items() if not count.failure}
    theirs = [instructions for engine, instructions in counted.items() if engine not in OURS]
    return f"{counted['anylane'] / min(theirs):.2f}" if theirs and "anylane" in counted else ""


LINE = "| {:<10} | {:<25} | {:>7} | {:>11} | {:>12} | {:>6} | {:>15} | {:>5} |"
HEADER = LINE.format("Core", "Model", *TITLES.values(), "Ratio") + "\n|---|---|" + "--:|" * (len(TITLES) + 1)


def count_all(options: argparse.Namespace) -> int:
    cases = {name: CASES[name]() for name in options.models}
    versions = {f"anylane {revision()}"}
    status = 0
    print(HEADER)
    with tempfile.TemporaryDirectory() as drivers:
        for core in (CORES[name] for name in options.cores):
            for name, case in cases.items():
                row = count_row(name, case, core, options, drivers)
                print(LINE.format(core.name, name, *(cell(row.get(e)) for e in TITLES), ratio(row)), flush=True)
                versions |= {f"{TITLES[e]} {c.version} ({core.architecture})" for e, c in row.items() if c.version}
                if any(row[engine].failure for engine in OURS if engine in row):
                    status = 1
    print(f"\nMillions of instructions. {'; '.join(sorted(versions))}")
    return status


def time_all(models: list[str]) -> int:
    """Run the comparison of speed on one thread and on all, and again in F16 if this processor has it."""
    threads = ",".join(str(n) for n in sorted({1, os.cpu_count() or 1}))
    speed = [sys.executable, str(ROOT / "bench" / "speed.py"), f"--threads={threads}", *models]
    status = subprocess.run(speed, check=False).returncode

    try:
        with Driver("cpu", "f16").load(CASES["mnist"]().model):
            print("\nanylane in F16, and the peers as before:", flush=True)
    except Refusal as refusal:
        print(f"\nF16 is left out: {refusal}")
        return status
    return subprocess.run([*speed, "--precision=f16"], check=False).returncode or status


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run arm", description=__doc__)
    models_help = f"any that bench/run speed has (default: {', '.join(DEFAULT_MODELS)})"
    parser.add_argument("models", nargs="*", metavar="MODEL", default=DEFAULT_MODELS, help=models_help)
    parser.add_argument("--cores", type=some_of(CORES), default=list(CORES), help=f"default: {','.join(CORES)}")
    engines_help = f"those to count; the table also has the peers' earlier counts (default: {','.join(TITLES)})"
    parser.add_argument("--engines", type=some_of(TITLES), default=list(TITLES), help=engines_help)
    parser.add_argument("--recount", action="store_true", help="count the peers again")
    parser.add_argument("--time", action="store_true", help="count nothing, and time the models on this machine")
    options = parser.parse_args()
    options.models = chosen(parser, options, CASES)
    return time_all(options.models) if options.time else count_all(options)


if __name__ == "__main__":
    sys.exit(main())
