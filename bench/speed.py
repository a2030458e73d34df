"""Times anylane, ONNX Runtime and OpenVINO in turn, and checks their outputs. A ratio is our time over ORT's."""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from statistics import geometric_mean, median

import litert
import peer
import vino
from agreement import Arrays, Disagreement, compare
from cases import STREAMING, TIMED, TINY, Case, add_models, chosen
from folders import ROOT
from litert import LiteRT
from ours import PRECISIONS, Anylane, Driver, Refusal
from peer import OnnxRuntime, Settings
from quantised_cases import QUANTISED
from tree_cases import TREES
from turns import Timed, add_turn_options, processor, turn, wait_until_idle
from varied_cases import VARIED, VARIED_QUANTISED

FLOAT32 = TIMED | VARIED
CASES = FLOAT32 | QUANTISED | VARIED_QUANTISED | TREES


@dataclass(frozen=True)
class Row:
    model: str
    threads: int
    anylane_ms: float
    onnxruntime_ms: float
    ratio: float
    lowest_ratio: float
    highest_ratio: float
    openvino_ms: float | None
    error: float
    onnxruntime_settings: str


def alternatives(default: OnnxRuntime, case: Case, threads: int) -> list[Settings]:
    """Return the settings that make ONNX Runtime faster on some models."""
    found = [default.settings]
    if dimensions := default.named_dimensions():
        found.append(replace(default.settings, name="fixed shapes", dimensions=dimensions))
    found += [Settings(model, name) for name, model in case.forms.items()]
    if threads > 1:
        blocks = {"session.dynamic_block_base": "4"}
        found += [replace(s, name=f"{s.name}, dynamic blocks", entries=blocks) for s in found]
    return found[1:]


def fastest(default: OnnxRuntime, case: Case, threads: int, seconds: float) -> OnnxRuntime:
    engines = [default] + [OnnxRuntime(settings, threads) for settings in alternatives(default, case, threads)]
    if len(engines) == 1:
        return default
    for engine in engines[1:]:
        got, want = case.compared(engine.run(case.inputs)), case.compared(default.outputs)
        compare(got, want, tolerance=max(case.tolerance, case.forms_tolerance))
    wait_until_idle()
    trials = [[turn(engine, seconds / 2) for engine in engines] for _ in range(2)]
    best = [min(times) for times in zip(*trials, strict=True)]
    return engines[best.index(min(best))]


def second_peer(case: Case, threads: int, want: Arrays) -> list[Timed]:
    """Return OpenVINO, if it runs the model and gives the right answer."""
    try:
        engine = vino.OpenVino(case, threads)
        compare(case.compared(engine.outputs), case.compared(want), case.classifier, case.tolerance)
    except (RuntimeError, Disagreement) as failure:
        print(f"OpenVINO is left out: {str(failure).strip().splitlines()[-1]}", file=sys.stderr)
        return []
    return [engine]


def answer(engine: Anylane | OnnxRuntime | LiteRT, case: Case) -> Arrays:
    for inputs in case.earlier:
        engine.run(inputs)
    return case.compared(engine.run(case.inputs))


def measure(name: str, case: Case, ours: Anylane, threads: int, options: argparse.Namespace) -> Row:
    got = answer(ours, case)
    theirs: OnnxRuntime | LiteRT
    if case.model.suffix == ".tflite":
        theirs = LiteRT(Settings(case.model, f"LiteRT {litert.VERSION} with XNNPACK"), threads)
    else:
        theirs = OnnxRuntime(Settings(case.model), threads)
    want = {key: array.copy() for key, array in answer(theirs, case).items()}
    tolerance = case.tolerance_in(options.precision)
    error = compare(got, want, case.classifier, tolerance)
    if isinstance(theirs, OnnxRuntime) and not options.default_settings:
        theirs = fastest(theirs, case, threads, options.seconds)
    engines: list[Timed] = [ours, theirs]
    if name in FLOAT32 and not options.no_openvino:
        engines += second_peer(case, threads, theirs.outputs)
    wait_until_idle()
    rounds = [[turn(engine, options.seconds) for engine in engines] for _ in range(options.rounds)]
    error = max(error, compare(answer(ours, case), want, case.classifier, tolerance))
    our_ms, their_ms, *others = (median(times) for times in zip(*rounds, strict=True))
    ratios = [a / b for a, b, *_ in rounds]
    return Row(
        model=name,
        threads=threads,
        anylane_ms=our_ms,
        onnxruntime_ms=their_ms,
        ratio=our_ms / their_ms,
        lowest_ratio=min(ratios),
        highest_ratio=max(ratios),
        openvino_ms=others[0] if others else None,
        error=error,
        onnxruntime_settings=theirs.settings.name,
    )


def revision() -> str:
    described = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, check=False)
    return described.stdout.decode().strip()


LINE = "{:<26} {:>7} {:>10} {:>10} {:>6} {:>11} {:>11} {:>7}  {}"
HEADER = LINE.format(
    "model", "threads", "anylane ms", "ORT ms", "ratio", "by round", "OpenVINO ms", "error", "ORT settings"
)


def line(row: Row) -> str:
    return LINE.format(
        row.model,
        row.threads,
        f"{row.anylane_ms:.4g}",
        f"{row.onnxruntime_ms:.4g}",
        f"{row.ratio:.2f}",
        f"{row.lowest_ratio:.2f}-{row.highest_ratio:.2f}",
        f"{row.openvino_ms:.4g}" if row.openvino_ms else "",
        f"{row.error:.0e}",
        row.onnxruntime_settings,
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run speed", description=__doc__)
    add_models(parser, CASES | STREAMING)
    add_turn_options(parser)
    parser.add_argument("--device", default="cpu", help="anylane's device: cpu, gpu or opencl:N")
    parser.add_argument("--precision", default="f32", choices=PRECISIONS, help="anylane's precision mode")
    parser.add_argument("--default-settings", action="store_true", help="do not look for ONNX Runtime's best settings")
    parser.add_argument("--no-openvino", action="store_true", help="leave OpenVINO out")
    parser.add_argument("--json", action="store_true", help="print JSON, and the table to standard error")
    options = parser.parse_args()
    options.models = chosen(parser, options, CASES | STREAMING)
    return options


def main() -> int:
    options = arguments()
    cases = {name: (CASES | STREAMING)[name]() for name in options.models}
    driver = Driver(options.device, options.precision)
    table = sys.stderr if options.json else sys.stdout
    about = {"processor": processor(), "anylane": revision(), "onnxruntime": peer.VERSION, "openvino": vino.VERSION}
    rows: list[Row] = []
    failures: dict[str, str] = {}
    print(HEADER, file=table)
    for name, case in cases.items():
        case.model.read_bytes()  # so that neither engine waits for the disk
        try:
            for threads in options.threads:
                with driver.load(case.model, threads) as ours:
                    about |= {"device": ours.device, "go": ours.go}
                    rows.append(measure(name, case, ours, threads, options))
                print(line(rows[-1]), file=table, flush=True)
        except (Disagreement, Refusal) as failure:
            failures[name] = str(failure)
            print(f"{name:<26} FAILED: {failure}", file=table, flush=True)
    counted = [row for row in rows if row.model in FLOAT32 and row.model not in TINY]
    means = {
        n: geometric_mean(r.ratio for r in counted if r.threads == n) for n in sorted({r.threads for r in counted})
    }
    for threads, mean in means.items():
        print(LINE.format("geometric mean", threads, "", "", f"{mean:.2f}", *[""] * 4).rstrip(), file=table)
    print("; ".join(f"{key}: {value}" for key, value in about.items()), file=table)
    if options.json:
        report = {"rows": [asdict(row) for row in rows], "geometric_means": means, "failures": failures}
        print(json.dumps(about | report, indent=2))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
