"""Times single operators beside ONNX Runtime, and lists the worst. A ratio is anylane's time over the peer's."""

import argparse
import json
import math
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain, product
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import operator_cases
import operator_classical
import operator_layers
from agreement import HALF_TOLERANCE, Disagreement, compare
from folders import ROOT
from onnxruntime.capi import onnxruntime_pybind11_state as peer_errors
from operator_graphs import Case, Operands, model
from ours import Driver, Refusal
from peer import VERSION, OnnxRuntime, Settings
from turns import count, duration, processor, turn

SIZES = ["small", "large"]
NO_PEER_KERNEL = (peer_errors.NotImplemented, peer_errors.InvalidGraph)
LINE = "{:<48} {:<8} {:<6} {:>11} {:>11} {:>7}  {}"


@dataclass(frozen=True)
class Row:
    case: str
    type: str
    size: str
    microseconds: float
    peer_microseconds: float
    ratio: float
    kernels: list[str]

    def __str__(self) -> str:
        times = f"{self.microseconds:.1f}", f"{self.peer_microseconds:.1f}", f"{self.ratio:.2f}"
        return LINE.format(self.case, self.type, self.size, *times, ", ".join(self.kernels))


def all_cases() -> Iterator[Case]:
    return chain(operator_cases.cases(), operator_layers.cases(), operator_classical.cases())


def label(step: dict[str, Any]) -> str:
    return f"{step['Kernel']} (scalar)" if step["Scalar"] else str(step["Kernel"])


def measure(driver: Driver, case: Case, dtype: str, size: str, options: argparse.Namespace) -> Row:
    proto, inputs = model(case.make(Operands(dtype, is_large=size == "large")))
    tolerance = max(case.tolerance, HALF_TOLERANCE) if dtype == "float16" else case.tolerance
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(proto.SerializeToString())
        try:
            theirs = OnnxRuntime(Settings(path), options.threads)
        except peer_errors.Fail as failure:  # as for an opset that is newer than it is
            raise peer_errors.NotImplemented(str(failure)) from failure
        expected = theirs.run(inputs)
        with driver.load(path, options.threads) as ours:
            got = ours.run(inputs)
            if math.isfinite(tolerance):
                compare(got, expected, tolerance=tolerance)
            kernels = list(dict.fromkeys(map(label, ours.device_times(1)[0])))
            rounds = [(turn(ours, options.seconds), turn(theirs, options.seconds)) for _ in range(options.rounds)]

    our_time, their_time = (1e3 * median(times) for times in zip(*rounds, strict=True))
    return Row(case.name, dtype, size, our_time, their_time, our_time / their_time, kernels)


def growth(driver: Driver, case: Case, dtype: str, size: str, options: argparse.Namespace) -> None:
    """Print anylane's time at the case's length and at ten times that, if it has one."""
    times = []
    for stretch in (1, 10):
        operands = Operands(dtype, is_large=size == "large", stretch=stretch)
        proto, inputs = model(case.make(operands))
        if not operands.has_length:
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(proto.SerializeToString())
            with driver.load(path, options.threads) as ours:
                ours.run(inputs)
                times.append(1e3 * median(turn(ours, options.seconds) for _ in range(options.rounds)))
    short, long = times
    print(LINE.format(case.name, dtype, size, f"{short:.1f}", f"{long:.1f}", f"{long / short:.1f}", ""))


def untimed(rows: list[Row]) -> list[str]:
    """Return the operators of the manual's table that no row has."""
    table = (ROOT / "docs" / "operators.md").read_text().split("\n## ")[0]
    supported = set()
    for standard, contributed in re.findall(r"^\| [^|]+ \|([^|]*)\|([^|]*)\|", table, re.MULTILINE)[1:]:
        supported |= set(standard.replace(",", " ").split())
        supported |= {f"com.microsoft.{name}" for name in contributed.replace(",", " ").split()}
    return sorted(supported - {row.case.partition("/")[0].removeprefix("ai.onnx.ml.") for row in rows})


def report(rows: list[Row], options: argparse.Namespace) -> None:
    print(LINE.format("case", "type", "size", "anylane µs", "peer µs", "ratio", "anylane's kernels"))
    for row in sorted(rows, key=lambda row: -row.ratio)[: options.worst]:
        print(row)
    for size in options.sizes:
        if ratios := [row.ratio for row in rows if row.size == size]:
            slower = sum(ratio > 1 for ratio in ratios)
            print(f"{size}: geometric mean {geometric_mean(ratios):.2f}; slower in {slower} of {len(ratios)}")
    if not options.patterns:
        print(f"not timed by themselves: {', '.join(untimed(rows))}")
    print(f"processor: {processor()}; ONNX Runtime: {VERSION}; threads: {options.threads}")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run operators", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="a regular expression for cases, such as 'Gather.*int64'")
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--threads", type=count, default=1, help="default: 1")
    add("--rounds", type=count, default=3, help="turns for each engine (default: 3)")
    add("--seconds", type=duration, default=0.01, help="the length of a turn (default: 0.01)")
    add("--worst", type=count, default=40, help="how many rows to list (default: 40)")
    add("--growth", action="store_true", help="time anylane alone, at each case's length and at ten times that")
    add("--json", action="store_true", help="print every row as JSON")
    return parser.parse_args()


def main() -> int:
    options = parse()
    driver = Driver("cpu")
    rows, failures = [], 0
    if options.growth:
        print(LINE.format("case", "type", "size", "µs", "10 times µs", "ratio", ""))
    for case in all_cases():
        for dtype, size in product(case.types.split(), options.sizes):
            title = f"{case.name} {dtype} {size}"
            if options.patterns and not any(re.search(pattern, title) for pattern in options.patterns):
                continue
            try:
                if options.growth:
                    growth(driver, case, dtype, size, options)
                else:
                    rows.append(measure(driver, case, dtype, size, options))
            except NO_PEER_KERNEL as reason:
                print(f"{title}: ONNX Runtime does not run it: {reason}", file=sys.stderr)
            except (Refusal, Disagreement) as reason:
                print(f"FAILED {title}: {reason}", file=sys.stderr)
                failures += 1

    if options.json:
        print(json.dumps([asdict(row) for row in rows], indent=1))
    elif not options.growth:
        report(rows, options)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
