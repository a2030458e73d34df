"""Compares loading plus the first run, and the memory that they take, with ONNX Runtime. It needs Linux."""

import argparse
import multiprocessing
import os
from statistics import median

from cases import TIMED, Case, add_models, chosen
from ours import Driver
from peer import OnnxRuntime, Settings
from turns import count, counts, megabytes, processor


def ours(driver: Driver, case: Case, threads: int) -> tuple[float, float]:
    """Return milliseconds, and the peak of the whole process."""
    with driver.load(case.model, threads) as engine:
        engine.run(case.inputs)
        return 1e3 * (engine.load_seconds + engine.run_seconds), megabytes(engine.driver.pid, "VmHWM")


def theirs(case: Case, threads: int) -> tuple[float, float]:
    """Return milliseconds, and how far the peak is above what Python and its modules had taken before."""
    before = megabytes(os.getpid(), "VmRSS")
    engine = OnnxRuntime(Settings(case.model), threads)
    engine.run(case.inputs)
    return 1e3 * (engine.load_seconds + engine.run_seconds), megabytes(os.getpid(), "VmHWM") - before


LINE = "{:<20} {:>7} {:>10} {:>8} {:>6} {:>10} {:>8} {:>6}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run start", description=__doc__)
    add_models(parser)
    parser.add_argument("--threads", type=counts, default=[1, 2], help="default: 1,2")
    parser.add_argument("--rounds", type=count, default=5, help="new processes for each engine (default: 5)")
    options = parser.parse_args()
    driver = Driver("cpu")
    print(LINE.format("model", "threads", "anylane ms", "ORT ms", "ratio", "anylane MB", "ORT MB", "ratio"))
    for name in chosen(parser, options):
        case = TIMED[name]()
        case.model.read_bytes()  # so that neither engine waits for the disk
        for threads in options.threads:
            rounds = []
            for _ in range(options.rounds):
                with multiprocessing.get_context("spawn").Pool(1) as fresh:
                    peer = fresh.apply(theirs, (case, threads))
                rounds.append((*ours(driver, case, threads), *peer))
            our_ms, our_mb, their_ms, their_mb = (median(column) for column in zip(*rounds, strict=True))
            times = f"{our_ms:.1f}", f"{their_ms:.1f}", f"{our_ms / their_ms:.2f}"
            sizes = f"{our_mb:.0f}", f"{their_mb:.0f}", f"{our_mb / their_mb:.2f}"
            print(LINE.format(name, threads, *times, *sizes), flush=True)
    print(f"processor: {processor()}")


if __name__ == "__main__":
    main()
