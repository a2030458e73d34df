"""Times networks of many kinds beside ONNX Runtime, on more and more threads. A ratio is our time over ORT's."""

import argparse
import json
import os
import sys
from dataclasses import asdict, dataclass
from statistics import geometric_mean, median

import numpy as np
import peer
from agreement import Arrays, Disagreement, compare
from architectures import ARCHITECTURES, inputs_of, make_files, path_of
from cases import add_models, chosen
from ours import Driver, Refusal
from peer import OnnxRuntime, Settings
from turns import Timed, add_turn_options, processor, turn, wait_until_idle


@dataclass(frozen=True)
class Row:
    model: str
    threads: int
    anylane_ms: float
    onnxruntime_ms: float
    ratio: float


def peers_of(name: str, threads: int) -> list[OnnxRuntime]:
    """Return ONNX Runtime with each of its two ways to divide work."""
    settings = [Settings(path_of(name))]
    if threads > 1:
        settings.append(Settings(path_of(name), "dynamic blocks", {"session.dynamic_block_base": "4"}))
    return [OnnxRuntime(each, threads) for each in settings]


def measure(driver: Driver, name: str, threads: int, options: argparse.Namespace) -> tuple[Row, Arrays]:
    inputs = inputs_of(name)
    with driver.load(path_of(name), threads) as ours:
        peers = peers_of(name, threads)
        got = ours.run(inputs)
        for each in peers:
            compare(got, each.run(inputs))
        wait_until_idle()
        engines: list[Timed] = [ours, *peers]
        rounds = [[turn(engine, options.seconds) for engine in engines] for _ in range(options.rounds)]
    our_ms, *others = (median(times) for times in zip(*rounds, strict=True))
    return Row(name, threads, our_ms, min(others), our_ms / min(others)), got


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run scaling", description=__doc__)
    add_models(parser, ARCHITECTURES)
    add_turn_options(parser, [2**i for i in range((os.cpu_count() or 1).bit_length())])
    parser.add_argument("--json", action="store_true", help="print JSON, and the table to standard error")
    options = parser.parse_args()
    options.models = chosen(parser, options, ARCHITECTURES)
    return options


LINE = "{:<20} {:>7} {:>10} {:>10} {:>6}"


def main() -> int:
    options = arguments()
    make_files(options.models)
    driver, table = Driver("cpu"), sys.stderr if options.json else sys.stdout
    rows: list[Row] = []
    failures: dict[str, str] = {}
    print(LINE.format("model", "threads", "anylane ms", "ORT ms", "ratio"), file=table)
    for name in options.models:
        first: Arrays = {}
        try:
            for threads in options.threads:
                row, got = measure(driver, name, threads, options)
                first = first or got
                if not all(np.array_equal(got[key], first[key]) for key in first):
                    raise Disagreement(f"the result on {threads} threads is not that on {options.threads[0]}")
                rows.append(row)
                times = (f"{row.anylane_ms:.4g}", f"{row.onnxruntime_ms:.4g}")
                print(LINE.format(name, threads, *times, f"{row.ratio:.2f}"), file=table, flush=True)
        except (Disagreement, Refusal) as failure:
            failures[name] = str(failure)
            print(f"{name:<20} FAILED: {failure}", file=table, flush=True)

    for threads in sorted({row.threads for row in rows}):
        mean = geometric_mean(row.ratio for row in rows if row.threads == threads)
        print(LINE.format("geometric mean", threads, "", "", f"{mean:.2f}"), file=table)
    about = {"processor": processor(), "onnxruntime": peer.VERSION}
    print("; ".join(f"{key}: {value}" for key, value in about.items()), file=table)
    if options.json:
        print(json.dumps(about | {"rows": [asdict(row) for row in rows], "failures": failures}, indent=2))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
