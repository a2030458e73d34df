"""Times goroutines that share one model against one thread and against separate processes. It needs Linux."""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from cases import TIMED, Case, add_models, chosen
from ours import Anylane, Driver
from turns import count, duration, processor


def cpu_seconds(process: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process}/task").glob("*/schedstat")) / 1e9


LINE = "{:<20} {:>16} {:>17} {:>13} {:>11} {:>14} {:>15}"


def measure(driver: Driver, case: Case, options: argparse.Namespace) -> tuple[list[float], float]:
    """Return the runs in a second of one process, of one on each core and of the crowd, and the CPU time when idle."""
    cores = os.cpu_count() or 1
    with ExitStack() as processes, ThreadPoolExecutor(cores) as pool:
        singles = [processes.enter_context(driver.load(case.model, threads=1)) for _ in range(cores)]
        shared = processes.enter_context(driver.load(case.model))
        for engine in (*singles, shared):
            engine.run(case.inputs)

        def rate(engines: list[Anylane], goroutines: int) -> float:
            return sum(pool.map(lambda engine: engine.throughput(goroutines, options.seconds), engines))

        crowds = [(singles[:1], 1), (singles, 1), ([shared], options.goroutines)]
        rate(*crowds[-1])  # each run in progress gets its memory
        rounds = [[rate(*crowd) for crowd in crowds] for _ in range(options.rounds)]

        shared.time(options.seconds / 2)  # a caller who is alone has helpers, which must then fall asleep
        before = cpu_seconds(shared.driver.pid)
        time.sleep(options.seconds)
        idle = (cpu_seconds(shared.driver.pid) - before) / options.seconds
    return [median(rates) for rates in zip(*rounds, strict=True)], idle


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run crowd", description=__doc__)
    add_models(parser)
    parser.add_argument(
        "--goroutines", type=count, default=4 * (os.cpu_count() or 1), help="default: four for each core"
    )
    parser.add_argument("--rounds", type=count, default=3, help="turns for each (default: 3)")
    parser.add_argument("--seconds", type=duration, default=0.5, help="the length of a turn (default: 0.5)")
    options = parser.parse_args()
    driver = Driver("cpu")
    rates = ("1 thread: runs/s", "processes: runs/s", "crowd: runs/s")
    print(LINE.format("model", *rates, "over thread", "over processes", "idle: CPU ms/s"))
    for name in chosen(parser, options):
        (alone, apart, crowd), idle = measure(driver, TIMED[name](), options)
        ratios = (f"{crowd / alone:.2f}", f"{crowd / apart:.2f}")
        print(
            LINE.format(name, f"{alone:.1f}", f"{apart:.1f}", f"{crowd:.1f}", *ratios, f"{1e3 * idle:.2f}"), flush=True
        )
    print(f"processor: {processor()}; cores: {os.cpu_count()}")


if __name__ == "__main__":
    main()
